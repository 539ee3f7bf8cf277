# Each target creates .venv, installs what it needs there, and builds what is stale.
PYTHON ?= python3
BIN := .venv/bin
C_FILES = $(shell find include src_c benchmarks tests $(wildcard examples) -name '*.[ch]')
CYTHON_FILES = $(shell find thnn -name '*.pyx' -o -name '*.pxd' -o -name '*.pxi')

.PHONY: demo test bench bench-native build docs lint format clean

demo: build
	$(BIN)/thnn demo

test: build .venv/.has-test
	$(BIN)/python -m pytest -q $(ARGS)

bench: build .venv/.has-bench
	$(BIN)/python -m benchmarks $(ARGS)

bench-native: build
	@$(MAKE) --silent build/bench-native
	OMP_PROC_BIND=spread build/bench-native $(ARGS)

# Contraction is what turns the loop that measures the peak into FMAs.
build/bench-native: $(wildcard benchmarks/native/* include/thnn/*.h)
	$(CC) -std=gnu11 -O3 -ffp-contract=fast -fopenmp -Wall -Wextra -Iinclude $(filter %.c,$^) \
		-Lthnn/lib -Wl,-rpath,'$(CURDIR)/thnn/lib' -lthnn -lm -o $@

build: .venv/.has-thnn
	$(BIN)/python setup.py -q build_ext --inplace

docs: .venv/.has-build
	$(BIN)/python -m tools.reference

lint: build .venv/.has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	PATH="$(BIN):$$PATH" cython-lint $(CYTHON_FILES)
	@$(BIN)/clang-format --dry-run --Werror $(C_FILES)

format: .venv/.has-lint
	$(BIN)/ruff check -q --fix-only .
	$(BIN)/ruff format -q .
	@$(BIN)/clang-format -i $(C_FILES)

clean:
	rm -rf build thnn/include thnn/lib thnn/backend/_routines.pyi thnn/*.so thnn/backend/*.so

.venv/.has-pip:
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install -q 'pip>=25.1'
	@touch $@

.venv/.has-build .venv/.has-test .venv/.has-lint .venv/.has-bench: .venv/.has-%: pyproject.toml .venv/.has-pip
	$(BIN)/python -m pip install -q --group $*
	@touch $@

.venv/.has-thnn: .venv/.has-build
	$(BIN)/python setup.py -q build_ext --inplace
	$(BIN)/python -m pip install -qq --no-build-isolation -e .
	@touch $@
