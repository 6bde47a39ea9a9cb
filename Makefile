# Every target sets up what it needs, in .venv. `make test ISAS=all` builds every instruction set.
PYTHON ?= python3
ISAS ?=

BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check
BUILT := .venv/built-$(or $(ISAS),default)
CXX_FILES := $(shell find cpp bench python -name '*.cc' -o -name '*.h' -o -name '*.cl')
# Prints a list from pyproject.toml, one requirement on each line.
listed = $(BIN)/python -c "import tomllib; p = tomllib.load(open('pyproject.toml', 'rb')); print(*p$(1), sep='\n')"

.PHONY: demo test install lint format stub docs clean

demo: install
	@$(BIN)/shoal demo --figures figures

test: install .venv/extra-test
	$(BIN)/python -m pytest -n auto --maxprocesses 4 --dist worksteal

install: $(BUILT)

lint: install .venv/extra-lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	@$(BIN)/clang-format --dry-run --Werror $(CXX_FILES)

format: .venv/extra-lint
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format
	@$(BIN)/clang-format -i $(CXX_FILES)

# The stub lets mypy see into the C++ core. Every instruction set's module has the same names.
stub: install .venv/extra-lint
	$(BIN)/pybind11-stubgen shoal._core_baseline -o build/stub --exit-code \
	  --enum-class-locations SweepKernel:shoal._core_baseline
	cp build/stub/shoal/_core_baseline/*.pyi python/shoal/_core/
	$(BIN)/ruff check --quiet --fix-only python/shoal/_core
	$(BIN)/ruff format --quiet python/shoal/_core

docs: .venv/extra-docs
	$(BIN)/mkdocs build --quiet
	@echo "Open build/site/index.html"

clean:
	rm -rf .venv build dist

# The build tools stay in the venv, so that a rebuild compiles only what changed. The dependencies
# are installed here too, because one of them comes as source and needs pip's isolated build.
.venv/tools: pyproject.toml
	@$(PYTHON) -c "import sys; sys.exit(sys.version_info < (3, 11) and 'shoal needs Python 3.11 or later. Try: make PYTHON=python3.11')"
	$(PYTHON) -m venv .venv
	@$(call listed,['build-system']['requires']) > $@.txt
	@$(call listed,['project']['dependencies']) >> $@.txt
	$(PIP) cmake ninja -r $@.txt
	@touch $@

.venv/extra-%: .venv/tools
	@$(call listed,['project']['optional-dependencies']['$*']) > $@.txt
	$(PIP) -r $@.txt
	@touch $@

$(BUILT): .venv/tools CMakeLists.txt $(filter cpp/%,$(CXX_FILES))
	@echo "Compiling the kernels. The first time takes about two minutes."
	@rm -f .venv/built-*
	PATH="$(CURDIR)/$(BIN):$$PATH" SHOAL_ISAS=$(ISAS) $(PIP) --no-build-isolation -C build-dir=build/editable -e .
	@touch $@
