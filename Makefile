PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: install demo test lint bench

install: $(VENV)/installed

demo: $(VENV)/installed
	$(BIN)/fairrec reproduce --synthetic

test: $(VENV)/installed-dev
	$(BIN)/python -m pytest -n auto --dist loadfile

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# make bench DATA=FOLDER, where the folder holds ml-1m.zip, clicks/ and grocer/
bench: $(VENV)/installed-bench
	$(BIN)/python -m benchmarks --data "$(DATA)"

$(VENV)/installed: EXTRAS = [papers]
$(VENV)/installed-dev: EXTRAS = [test,lint]
$(VENV)/installed-bench: EXTRAS = [bench]
$(VENV)/installed $(VENV)/installed-dev $(VENV)/installed-bench: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable ".$(EXTRAS)"
	touch $@
