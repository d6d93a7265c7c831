PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test lint

install: .venv/installed

# uv installs in a third of pip's time. It does not read pip's settings, so pip takes over where it fails.
define install
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --editable $(1) || $(BIN)/pip install --quiet --editable $(1)
endef

.venv/installed: pyproject.toml
	$(call install,.)
	touch $@

.venv/installed-dev: pyproject.toml
	$(call install,".[dev]")
	touch .venv/installed $@

PARCELS := examples/parcels/parcels
RELOCATION := examples/relocation/relocation

demo: .venv/installed
	@printf '\n1. A policy file decides a case with no model, and gives its reasons.\n\n'
	$(BIN)/code-prompting ask $(RELOCATION).policy --fact contract=permanent --fact distance_km=45
	@printf '\n2. The policy is reviewed against its document and 20 decided cases.\n\n'
	@mkdir -p runs
	$(BIN)/code-prompting review $(RELOCATION).policy --document $(RELOCATION).md \
		--cases examples/relocation/cases.csv --out runs/demo-review.html --overwrite
	@printf '\n3. A small model prices parcels in three ways: by reasoning in text, by reasoning in code, and\n'
	@printf 'by reading the facts for a policy. The first run downloads 6.2 GB.\n\n'
	$(BIN)/code-prompting compare $(PARCELS).csv --document $(PARCELS).md \
		--programs text,code,policy --policy $(PARCELS).policy \
		--train-size 1 --dev-size 1 --test-size 4 --trials 1 --out runs/demo --overwrite
	@printf '\nOpen runs/demo/report.html to read each case, and runs/demo-review.html for the review.\n'
	@printf 'Then let a policy interview you:\n\n  $(BIN)/code-prompting ask $(RELOCATION).policy --interactive\n\n'
	@printf 'The tutorials are in docs/tutorials/.\n'

# Tests start many processes, which must not each compile their imports again.
# A third worker uses the time in which others wait for a server. They fill both cores, so
# NumPy's own threads would only spin.
test: .venv/installed-dev
	PYTHONDONTWRITEBYTECODE= OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q --numprocesses 3 --dist worksteal

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/pyright --pythonpath $(BIN)/python
