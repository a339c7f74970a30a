# Every target creates the environment in .venv first. To choose its Python: make test PYTHON=python3.12
PYTHON ?= python3
BIN := .venv/bin
STAMP := .venv/.installed
PAGE := src/b3seg/editor/static/index.html

.PHONY: page demo test lint check-install

demo: $(STAMP)
	$(BIN)/b3seg demo

# The editor's page. An install builds it too; this follows changes in web/.
page: $(PAGE)

test: $(STAMP) $(if $(shell command -v npm),$(PAGE))
	$(BIN)/python -m pytest

lint: $(STAMP) web/node_modules/typescript
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	npm --prefix web run lint

check-install: $(STAMP)
	scripts/check-install.sh

$(PAGE): web/node_modules/typescript web/build.mjs web/index.html $(wildcard web/src/*.* web/src/*/*.*)
	npm --prefix web run build

web/node_modules/typescript: web/package-lock.json
	npm --prefix web ci --ignore-scripts --no-audit
	touch $@

$(STAMP): pyproject.toml | $(BIN)/pip
	$(BIN)/python -m pip install --editable ".[dev]"
	touch $@

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null || { \
		echo "b3seg needs Python 3.11 or newer, and '$(PYTHON)' is older or missing." \
			"Install one and name it, as in: make $(MAKECMDGOALS) PYTHON=python3.12" >&2; exit 1; }
	$(PYTHON) -m venv .venv
