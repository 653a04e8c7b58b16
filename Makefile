VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint addon

demo: $(VENV)/.farm
	$(BIN)/lumifarm render scenes/demo.toml --out out/demo
	$(BIN)/lumifarm sheet out/demo --out out/demo/sheet.jpg
	$(BIN)/lumifarm report out/demo

test: $(VENV)/.all
	$(BIN)/pytest --numprocesses 2 --dist loadfile --quiet $(PYTEST_ARGS)

lint: $(VENV)/.all
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

addon:
	$(or $(PYTHON),python3) tools/build_addon.py

$(VENV)/.farm: pyproject.toml
	tools/setup_venv.sh $(VENV) farm
	@touch $@

$(VENV)/.all: pyproject.toml
	tools/setup_venv.sh $(VENV) farm,s3,retrieve,train,dev
	@touch $@ $(VENV)/.farm
