PYTHON ?= python3
BIN := .venv/bin
PROTOC = PATH="$(CURDIR)/$(BIN):$$PATH" $(BIN)/python -m grpc_tools.protoc -Ievenhand_proto/v1=proto/v1 proto/v1/*.proto \
	--python_out=$(1) --grpc_python_out=$(1) --mypy_out=quiet:$(1) --mypy_grpc_out=quiet:$(1)

.PHONY: demo slow-tests test tests lint proto

demo: .venv/installed
	$(BIN)/evenhand demo

test: lint tests

# Three workers suit two cores, since the network's tests mostly wait. tests/conftest.py orders the files.
tests: .venv/installed-dev
	$(BIN)/pytest -n 3 --dist loadfile --no-loadscope-reorder --durations 20

slow-tests: .venv/installed-dev
	$(BIN)/pytest -n 2 --dist loadfile -m slow

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	fresh=$$(mktemp -d) && trap 'rm -r "$$fresh"' EXIT && $(call PROTOC,$$fresh) && \
		diff -r -x __pycache__ -x __init__.py "$$fresh/evenhand_proto/v1" proto/evenhand_proto/v1

proto: .venv/installed-dev
	$(call PROTOC,proto)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet $(PIP_OPTIONS) --editable '.[dev]'
	touch $@ .venv/installed
