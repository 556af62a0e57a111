PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: demo test lint docs kafka chaos bench compose-test pins

demo: .venv/base  ## A simulated plant and its dashboard, with no Kafka
	$(BIN)/bayestream demo $(ARGS)

test: .venv/dev  ## Every test, against a real broker if Java and Maven are there
	$(BIN)/pytest $(ARGS)

lint: .venv/dev  ## Style, types and the import rules
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/dev  ## Write the reference pages again from the schemas
	$(BIN)/python -m tests.docs.reference

kafka: .venv/base  ## A broker on 127.0.0.1:9092, without Docker
	$(BIN)/python -m tests.broker

chaos: .venv/dev  ## A million readings under 100 faults; ARGS="--client confluent-kafka --seed 2"
	$(BIN)/python -m tests.broker.chaos $(ARGS)

bench: .venv/bench  ## Side by side with the peers
	for name in worker embedded classifier features monitoring; do \
		$(BIN)/python -m benchmarks.$$name || exit; done

compose-test: .venv/dev  ## docker-compose.yml on a real Docker engine
	$(BIN)/pytest -m engine tests/test_compose.py

pins:  ## Pin the newest versions; needs uv
	uv pip compile --quiet --universal --python-version 3.11 --all-extras --upgrade \
		--no-header --no-annotate pyproject.toml --output-file constraints.txt

.venv/base: pyproject.toml constraints.txt
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(INSTALL) --editable .
	touch $@

.venv/dev .venv/bench: .venv/base
	$(INSTALL) --editable '.[$(@F)]'
	touch $@
