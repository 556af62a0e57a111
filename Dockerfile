FROM python:3.11-slim AS build
WORKDIR /build
COPY . .
RUN python -m venv /opt/bayestream \
    && /opt/bayestream/bin/pip install --no-cache-dir --constraint constraints.txt '.[fast]'

FROM python:3.11-slim
RUN useradd --create-home --uid 10001 bayestream
COPY --from=build /opt/bayestream /opt/bayestream
USER 10001
WORKDIR /home/bayestream
ENV PATH=/opt/bayestream/bin:$PATH NUMBA_CACHE_DIR=/home/bayestream/.cache/numba
# Compile now, so that a container on this kind of processor starts in seconds.
RUN python -c 'from bayestream.service.learner import warm_up; warm_up()'
ENTRYPOINT ["bayestream"]
CMD ["--help"]
