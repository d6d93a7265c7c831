PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test lint

install: .venv/installed

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

# Compiling every installed module takes longer than compiling, on first use, the few that are imported.
.venv/installed-dev: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-compile --editable ".[dev]"
	touch .venv/installed $@

demo: .venv/installed
	$(BIN)/code-prompting compare example --train-size 12 --dev-size 3 --test-size 6 --trials 1 --out runs/demo --overwrite

# Tests start many processes, which must not each compile their imports again.
# The workers fill both cores, so NumPy's own threads would only spin.
test: .venv/installed-dev
	PYTHONDONTWRITEBYTECODE= OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q --numprocesses 2 --dist worksteal

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/pyright --pythonpath $(BIN)/python
