PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

# Compiling every installed module takes minutes, so only those that get imported are compiled.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo docs test test-slow lint install

demo: $(INSTALLED)
	$(BIN)/geo train quick --out runs/demo

# A test process for each core, with one thread each.
test: lint
	OMP_NUM_THREADS=1 $(BIN)/pytest -m 'not slow' --numprocesses auto --maxprocesses 4 --dist loadfile

test-slow: $(INSTALLED)
	$(BIN)/pytest -m slow

docs: $(INSTALLED)
	$(BIN)/mkdocs build --strict

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or newer is needed: try make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-compile --constraint constraints.txt --editable '.[dev]'
	touch $@
