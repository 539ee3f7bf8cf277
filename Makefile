# Each target creates .venv, installs what it needs there, and builds what is stale.
PYTHON ?= python3
BIN := .venv/bin
C_FILES = $(shell find include src_c benchmarks examples fuzz tests tools -name '*.[ch]')
CYTHON_FILES = $(shell find thnn -name '*.pyx' -o -name '*.px[di]')
PYTEST := $(BIN)/python -m pytest -q -n auto
# Python compiles the few modules that are imported, which is quicker than compiling them all.
INSTALL := $(BIN)/python -m pip install -q --no-compile --disable-pip-version-check
LIBRARY_AT := $(BIN)/python -m tools.native
SANITIZERS := -Og -g1 -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all
ASAN := detect_leaks=0:allocator_may_return_null=1:malloc_context_size=2:quarantine_size_mb=32
COVERAGE := -fsanitize=fuzzer-no-link -fno-sanitize-coverage=trace-cmp
FUZZ_SECONDS ?= 900
# The ops' tests that reach routines which tests/routines does not.
SANITIZED_OPS := attention elementary higher_order row_norm

# For programs that call every routine by its number.
DRIVER := -std=gnu11 -Wall -Wextra -I. -Iinclude build/routine_table.c
link_to = -L$(1) -Wl,-rpath,'$(CURDIR)/$(1)' -lthnn -lm

# These run more threads than there are cores, where idle threads must not spin.
sanitize fuzz: export OMP_WAIT_POLICY := passive

.DELETE_ON_ERROR:
.PHONY: drivers demo test bench bench-native build library install docs lint format clean
.PHONY: sanitize sanitized-library fuzz platforms platform-clang platform-aarch64 platform-sse2 dist-check

# It compiles for this CPU alone. The other targets add the remaining ISAs.
demo:
	@$(MAKE) --no-print-directory build THNN_ONE_ISA=1
	$(BIN)/thnn demo

test: build .venv/.has-test
	$(PYTEST) $(ARGS)

# The interpreter leaks by design, so leaks are left to the fuzzer. pytest must not hold back
# standard error, where the report goes as the process dies.
sanitize: build .venv/.has-test sanitized-library
	LD_PRELOAD="$$($(CC) -print-file-name=libasan.so) build/sanitized/libthnn.so" \
		ASAN_OPTIONS=$(ASAN) \
		UBSAN_OPTIONS=print_stacktrace=1 $(PYTEST) --capture=sys tests/routines \
		tests/graph/test_training.py $(patsubst %,tests/ops/test_%.py,$(SANITIZED_OPS)) $(ARGS)

# Without inlining, GCC takes a buffer that a pass never reads for an uninitialized one.
sanitized-library:
	THNN_CFLAGS="$(SANITIZERS) -Wno-maybe-uninitialized" $(PYTHON) -m tools.native build/sanitized

# Only the library is instrumented, so that only its branches guide the fuzzer.
fuzz: build/routine_table.c
	CC=clang THNN_CFLAGS="$(SANITIZERS) $(COVERAGE)" $(LIBRARY_AT) build/fuzzed
	clang $(DRIVER) -O2 -g1 -r fuzz/routines/*.c -o build/fuzz-routines.o
	clang $(SANITIZERS) -fsanitize=fuzzer build/fuzz-routines.o $(call link_to,build/fuzzed) \
		-o build/fuzz-routines
	@mkdir -p build/corpus
	ASAN_OPTIONS=allocator_may_return_null=1:max_allocation_size_mb=256 \
		build/fuzz-routines -max_total_time=$(FUZZ_SECONDS) -max_len=600 -len_control=0 \
		-use_cmp=0 -print_funcs=0 -timeout=60 -artifact_prefix=build/ build/corpus $(ARGS)

# CI runs neither the fuzzer nor the emulators, but sees to it that their drivers still link.
drivers: build build/routine_table.c
	$(CC) $(DRIVER) tests/c/runner.c $(call link_to,thnn/lib) -o build/run-x86_64
	$(CC) $(DRIVER) -shared -fPIC -Wl,--no-undefined fuzz/routines/*.c $(call link_to,thnn/lib) \
		-o build/fuzz-routines.so

platforms: platform-clang platform-aarch64 platform-sse2

platform-clang: build .venv/.has-test
	CC=clang THNN_OPENMP=0 THNN_CFLAGS=-Werror $(LIBRARY_AT) build/clang
	LD_PRELOAD=build/clang/libthnn.so $(PYTEST) tests/routines tests/test_vector_math.py $(ARGS)

platform-aarch64: build .venv/.has-test build/routine_table.c
	CC=aarch64-linux-gnu-gcc THNN_CFLAGS=-Werror $(LIBRARY_AT) build/aarch64
	aarch64-linux-gnu-gcc $(DRIVER) tests/c/runner.c $(call link_to,build/aarch64) \
		-o build/run-aarch64
	THNN_EMULATOR='qemu-aarch64 -L /usr/aarch64-linux-gnu build/run-aarch64' \
		$(PYTEST) tests/routines/test_recorded.py $(ARGS)

platform-sse2: drivers .venv/.has-test
	THNN_EMULATOR='qemu-x86_64 -cpu qemu64 build/run-x86_64' \
		$(PYTEST) tests/routines/test_recorded.py $(ARGS)

build/routine_table.c: tools/routine_table.py $(wildcard include/thnn/*.h) src_c/routines/steps.h .venv/.has-pip
	@mkdir -p build
	$(BIN)/python -m tools.routine_table > $@

dist-check: .venv/.has-dist
	PATH="$(CURDIR)/$(BIN):$$PATH" tools/dist_check.sh

bench: build .venv/.has-bench .venv/.has-openvino
	$(BIN)/python -m benchmarks $(ARGS)

bench-native: build
	@$(MAKE) --silent build/bench-native
	OMP_PROC_BIND=spread build/bench-native $(ARGS)

# Contraction is what turns the loop that measures the peak into FMAs.
build/bench-native: $(wildcard benchmarks/native/* include/thnn/*.h)
	$(CC) -std=gnu11 -O3 -ffp-contract=fast -fopenmp -Wall -Wextra -Iinclude $(filter %.c,$^) \
		$(call link_to,thnn/lib) -o $@

# The C library needs no packages, and so compiles while they are installed.
build:
	@$(MAKE) --no-print-directory --silent -j 2 library .venv/.has-build
	$(BIN)/python setup.py -q build_ext --inplace
	@$(MAKE) --no-print-directory --silent .venv/.has-thnn

library:
	$(PYTHON) -m tools.native

# The C libraries alone. They need a Python to be built, but no package of it.
PREFIX ?= /usr/local
install:
	$(PYTHON) -m tools.install '$(DESTDIR)$(PREFIX)'

# What is derived from the sources and yet kept in git.
docs: build .venv/.has-test
	$(BIN)/python -m tools.reference
	$(BIN)/python -m tests.test_public_api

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
	@touch $@

# pip's own --group would first cost an upgrade of pip.
group = $(shell $(PYTHON) -c "import shlex, tomllib; \
	print(shlex.join(tomllib.load(open('pyproject.toml', 'rb'))['dependency-groups']['$(1)']))")

$(addprefix .venv/.has-,build test lint bench dist): .venv/.has-%: pyproject.toml .venv/.has-pip
	$(INSTALL) $(call group,$*)
	@touch $@

# Its dependencies would bring telemetry.
.venv/.has-openvino: .venv/.has-bench
	$(INSTALL) --no-deps openvino
	@touch $@

.venv/.has-thnn: .venv/.has-build
	$(INSTALL) -q --no-build-isolation -e .
	@touch $@
