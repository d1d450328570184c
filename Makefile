PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test test-frameworks lint docs

run: .venv/installed
	$(BIN)/sortir run examples/topk.mlir --target all

test: .venv/installed-dev
	$(BIN)/pytest -q -n auto --dist worksteal

# PyTorch, ONNX and Hugging Face's models are heavy, so they have an environment of their own.
test-frameworks: .venv-frameworks/installed
	OMP_NUM_THREADS=1 .venv-frameworks/bin/pytest -q -n auto tests/frameworks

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

.venv-frameworks/installed: pyproject.toml
	$(PYTHON) -m venv .venv-frameworks
	.venv-frameworks/bin/pip install -q --no-compile -e '.[onnx,test,test-frameworks]'
	touch $@
