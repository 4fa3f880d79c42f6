PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint bench gallery reference validation

demo: $(VENV)/.installed
	$(BIN)/taichi-phys run drape -o drape.mp4

test: $(VENV)/.dev
	$(BIN)/python -m pytest -n auto --maxprocesses 4 --dist worksteal

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.dev
	$(BIN)/python -m benchmarks

gallery: $(VENV)/.installed
	$(BIN)/python renders/make.py

reference: $(VENV)/.dev
	PYTHONPATH=. $(BIN)/python tests/public_names.py

validation: $(VENV)/.dev
	PYTHONPATH=. $(BIN)/python tests/validation.py

$(VENV)/.installed: pyproject.toml
	@$(PYTHON) tools/check_machine.py
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable .
	@touch $@

$(VENV)/.dev: $(VENV)/.installed constraints.txt
	$(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt --editable '.[dev]'
	@touch $@
