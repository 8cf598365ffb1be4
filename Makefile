# Each target first installs what this machine lacks, and builds what it needs.
#
#   make                      build/tenon and build/tenon-run
#   make run [ARGS=1234]      compile and run a small trained model
#   make gpt2 [ARGS=--help]   write text with GPT-2
#   make chat [ARGS=--help]   chat with a Llama-family or Gemma model
#   make finetune             train a small GPT-2
#   make python               the Python package, for .venv/bin/python to import
#   make install [PREFIX=DIR] the programs, libraries and headers; /usr/local by default
#   make wheel                dist/*.whl, which needs none of the build's libraries
#   make cross-aarch64        a static build/aarch64/tenon-run, for Arm Linux
#   make test [CASES=DIR]     the tests, with samples of the big suites; DIR holds outside cases
#   make test-full            the big suites whole, and again under the sanitizers
#   make fuzz [ARGS=--help]   fuzz each reader for a minute; without ARGS, random programs too
#   make lint                 clang-format, clang-tidy, ruff and mypy
#   make bench [ARGS=--help]  race Tenon against its peers

PYTHON := .venv/bin/python
PREFIX ?= /usr/local

# A build folder remembers WERROR=ON or OFF, since changing it compiles everything again.
ANY_CMAKE := cmake -S . -G Ninja --log-level=WARNING -DCMAKE_CXX_COMPILER_LAUNCHER=ccache \
  $(if $(WERROR),-DTENON_WERROR=$(WERROR))
CMAKE := $(ANY_CMAKE) -DCMAKE_C_COMPILER=clang-22 -DCMAKE_CXX_COMPILER=clang++-22 \
  -DCMAKE_EXE_LINKER_FLAGS=-fuse-ld=lld-22 -DCMAKE_MODULE_LINKER_FLAGS=-fuse-ld=lld-22 \
  -DCMAKE_SHARED_LINKER_FLAGS=-fuse-ld=lld-22 -DTENON_PYTHON=ON \
  -DPython_EXECUTABLE="$(CURDIR)/$(PYTHON)"
CTEST := ctest --output-on-failure --no-tests=error --parallel $(shell nproc)

# The libraries that read users' files. `make test` repeats their tests under ASan and UBSan.
READERS := tenon_runtime;tenon_import_mlir;tenon_import_onnx;tenon_loops;tenon_tools;tenon_compiler_tools
READER_TESTS := runtime robustness embed import/mlir loops

# Lets checkouts in different folders share their cached objects.
export CCACHE_BASEDIR ?= $(CURDIR)

ifdef CASES
  export TENON_CASES := $(shell realpath -e -- "$(CASES)")
  $(if $(TENON_CASES),,$(error CASES names no folder))
endif

.PHONY: all setup configure python everything run gpt2 chat finetune lint bench clean
.PHONY: install wheel cross-aarch64
.PHONY: test test-plain test-full sanitize-readers sanitize-all fuzz
.NOTPARALLEL:

all: configure
	@ninja -C build tenon tenon-run tenon_compiler

setup:
	@scripts/install.sh

configure: setup
	@$(CMAKE) -B build >/dev/null

python: configure
	@ninja -C build tenon_python

everything: configure
	@ninja -C build

install: all
	@cmake --install build --prefix "$(PREFIX)"

wheel: setup
	@scripts/install.sh scripts/wheel-requirements.txt
	@scripts/build_wheel.sh dist $(if $(WERROR),--config-settings=cmake.define.TENON_WERROR=$(WERROR))

cross-aarch64: setup
	@$(ANY_CMAKE) -B build/aarch64 --toolchain "$(CURDIR)/cmake/toolchains/aarch64-linux-gnu.cmake" \
	  -DCMAKE_EXE_LINKER_FLAGS=-static >/dev/null
	@ninja -C build/aarch64 tenon-run

run: all
	@examples/speller/run.sh $(ARGS)

gpt2: python
	@$(PYTHON) -m examples.gpt2.generate $(ARGS)

chat: python
	@$(PYTHON) -m examples.llm.chat $(ARGS)

finetune: python
	@$(PYTHON) -m examples.gpt2.finetune $(ARGS)

test-plain: everything cross-aarch64
	$(CTEST) --test-dir build
	$(PYTHON) -m pytest

sanitize-readers: setup
	@$(CMAKE) -B build-sanitize -DTENON_PYTHON=OFF -DTENON_SANITIZE="$(READERS)" >/dev/null
	@ninja -C build-sanitize tenon tenon-run fuzzers $(subst /,_,$(READER_TESTS:%=test_%))

sanitize-all: setup
	@$(CMAKE) -B build-sanitize-all -DTENON_PYTHON=OFF -DTENON_SANITIZE=all >/dev/null
	@ninja -C build-sanitize-all all fuzzers

test: test-plain sanitize-readers
	$(CTEST) --test-dir build-sanitize -R '^($(subst $() ,|,$(READER_TESTS)))$$'
	TENON_BUILD=build-sanitize $(PYTHON) -m pytest tests/tools -m 'not unsanitized'
	$(PYTHON) tests/fuzz/fuzz.py --build build-sanitize --seconds 0

# The sanitizers get the samples, since they make the suites several times slower.
test-full: everything sanitize-all
	@scripts/install.sh scripts/wheel-requirements.txt
	TENON_FULL=1 $(MAKE) test-plain
	$(CTEST) --test-dir build-sanitize-all
	TENON_BUILD=build-sanitize-all $(PYTHON) -m pytest tests/tools -m 'not unsanitized'

fuzz: everything sanitize-all
	$(PYTHON) tests/fuzz/fuzz.py $(ARGS)
	$(if $(ARGS),,TENON_SEEDS="$$(date +%s) 20000" build/tests/test_native --gtest_filter='Random*')

lint: everything
	@scripts/lint.sh

bench: configure
	@scripts/install.sh bench/requirements.txt
	@ninja -C build tenon-run tenon_python tenon_bench
	@$(PYTHON) -m bench $(ARGS)

clean:
	rm -rf build
