PYTHON ?= python3
BIN := .venv/bin
UV := $(BIN)/uv

# Many images set this. Each of the hundreds of processes that tests start would then compile
# Remit and its libraries anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-slow lint bench chaos constraints

demo: .venv/installed
	$(BIN)/remit demo

test: .venv/installed
	$(BIN)/pytest -n 3 --dist loadfile -m "not slow"

test-slow: .venv/installed
	$(BIN)/pytest -m slow

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/installed
	$(BIN)/python -m bench

# CHAOS=short, CHAOS=broken or CHAOS="full --seed 2": see docs/faults.md.
chaos: .venv/installed
	$(BIN)/python -m tests.chaos $(CHAOS)

# Pins whatever pyproject.toml newly asks for. To upgrade everything, delete constraints.txt first.
constraints: $(UV)
	$(UV) pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate \
		--group dev pyproject.toml sdk/pyproject.toml --output-file constraints.txt

$(UV):
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv

.venv/installed: $(UV) pyproject.toml sdk/pyproject.toml constraints.txt
	$(UV) pip install --quiet --python $(BIN)/python --constraint constraints.txt --group dev \
		--editable . --editable sdk
	touch $@
