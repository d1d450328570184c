PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test lint docs

run: .venv/installed
	$(BIN)/sortir run examples/topk.mlir --target all

test: .venv/installed-dev
	$(BIN)/pytest -q -n auto

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/pyright
	$(BIN)/lint-imports

docs: .venv/installed
	$(BIN)/python -m sortir.tools.reference docs/reference

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -e .
	touch $@

.venv/installed-dev: .venv/installed
	$(BIN)/pip install -q -e '.[jax,test,lint]'
	touch $@
