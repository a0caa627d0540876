PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint docs

demo: .venv/installed
	$(BIN)/tb-export --model bert-base-multilingual-cased examples/ambiguity.tsv --serve

test: .venv/installed-dev
	$(BIN)/pytest

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	npm ci --silent
	npx tsc
	npx prettier --check tb_plugin/static scripts

docs: .venv/installed-dev
	$(BIN)/python -m scripts.write_reference

$(BIN)/pip:
	$(PYTHON) -m venv .venv

# --use-pep517 builds each source package in an environment of its own, whatever this one already holds.
.venv/installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --use-pep517 --constraint constraints.txt --editable ".[tensorflow]"
	touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --use-pep517 --constraint constraints.txt --editable ".[tensorflow,japanese,umap,dev]"
	touch $@ .venv/installed
