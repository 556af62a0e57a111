PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: demo test lint docs kafka chaos bench compose-test pins

demo: $(VENV)/base  ## A simulated plant and its dashboard, with no Kafka
	$(BIN)/bayestream demo $(ARGS)

test: $(VENV)/dev  ## Every test, against a real broker if Java and Maven are there
	$(BIN)/pytest $(ARGS)

lint: $(VENV)/dev  ## Style, types and the import rules
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/dev  ## Write the reference pages again from the schemas
	$(BIN)/python -m tests.docs.reference

kafka: $(VENV)/base  ## A broker on 127.0.0.1:9092, without Docker
	$(BIN)/python -m tests.broker

chaos: $(VENV)/dev  ## A million readings under 100 faults; ARGS="--client confluent-kafka --seed 2"
	$(BIN)/python -m tests.broker.chaos $(ARGS)

bench: $(VENV)/bench  ## Side by side with the peers
	for name in worker embedded classifier features monitoring; do \
		$(BIN)/python -m benchmarks.$$name || exit; done

compose-test: $(VENV)/dev  ## docker-compose.yml on a real Docker engine
	$(BIN)/pytest -m engine tests/test_compose.py

pins:  ## Pin the newest versions; needs uv
	uv pip compile --quiet --universal --python-version 3.11 --all-extras --upgrade \
		--no-header --no-annotate pyproject.toml --output-file constraints.txt

$(VENV)/base: pyproject.toml constraints.txt
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	$(INSTALL) --editable .
	touch $@

$(VENV)/dev $(VENV)/bench: $(VENV)/base
	$(INSTALL) --editable '.[$(@F)]'
	touch $@
