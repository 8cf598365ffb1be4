# Each target first installs what it needs and this machine lacks, and then builds what it needs.
#
#   make                      build/tenon, build/tenon-run and the libraries
#   make run [ARGS=1234]      compile and run a small trained model; needs no Python package
#   make gpt2 [ARGS=--help]   write text with GPT-2
#   make chat [ARGS=--help]   chat with a Llama-family or Gemma model
#   make finetune             train a small GPT-2
#   make python               the Python package and JAX, for .venv/bin/python to import
#   make examples             the same, with PyTorch, ONNX, Flax and all else that examples/ imports
#   make install [PREFIX=DIR] the programs, libraries and headers; /usr/local by default
#   make setup                only the system's packages that `pip install .` needs
#   make wheel                dist/*.whl, for Python 3.11 and, given a later Python, for all of those
#   make cross-aarch64        a static build/aarch64/tenon-run, for Arm Linux
#   make everything           all that the tests run, and the tests
#   make test [CASES=DIR]     the tests, with samples of the big suites; DIR holds outside cases
#   make test-full            the big suites whole, and again under the sanitizers
#   make fuzz [ARGS=--help]   fuzz each reader for a minute; without ARGS, random programs too
#   make lint                 clang-format, clang-tidy, ruff and mypy
#   make bench [ARGS=--help]  race Tenon against its peers

PREFIX ?= /usr/local
VENV_PYTHON := .venv/bin/python

# Takes groups of the packages in scripts/debian-packages.txt and scripts/requirements.txt.
NEEDS := @scripts/install.sh runtime compiler
FOR_EXAMPLES := libraries jax text frameworks
FOR_BUILDING_TESTS := python-dev python libraries cross test
FOR_TESTS := $(FOR_BUILDING_TESTS) $(FOR_EXAMPLES)

# A build folder remembers the parts that were turned on. It also remembers WERROR=ON or OFF, since
# changing that compiles everything again.
ANY_CMAKE := @cmake >/dev/null -S . -G Ninja $(if $(WERROR),-DTENON_WERROR=$(WERROR))
CMAKE := $(ANY_CMAKE) -C cmake/checkout.cmake $(if $(wildcard .venv),,-DTENON_PYTHON=OFF)
WITH_PYTHON := -DTENON_PYTHON=ON -DPython_EXECUTABLE="$(CURDIR)/$(VENV_PYTHON)"
CTEST := ctest --output-on-failure --no-tests=error --parallel $(shell nproc)
PYTEST := $(VENV_PYTHON) -m pytest --numprocesses $(shell nproc)

# The libraries that read users' files. `make test` repeats their tests under ASan and UBSan.
READERS := tenon_runtime;tenon_import_mlir;tenon_import_onnx;tenon_import_aten;tenon_support_text;tenon_loops;tenon_tools;tenon_compiler_tools
READER_TESTS := runtime robustness embed import/mlir loops

ifdef CASES
  export TENON_CASES := $(shell realpath -e -- "$(CASES)")
  $(if $(TENON_CASES),,$(error CASES names no folder))
endif

.PHONY: all run gpt2 chat finetune python examples install setup wheel cross-aarch64 everything
.PHONY: configure-all test test-plain test-full sanitize-readers sanitize-all fuzz lint bench clean
.NOTPARALLEL:

# $(call build_python,GROUPS) builds the Python package, and installs those groups beside it.
define build_python
$(NEEDS) python-dev python $(1)
$(CMAKE) -B build $(WITH_PYTHON)
@ninja -C build tenon_python
endef

all:
	$(NEEDS) libraries
	$(CMAKE) -B build
	@ninja -C build tenon tenon-run tenon_compiler

run:
	$(NEEDS)
	$(CMAKE) -B build
	@ninja -C build tenon tenon-run
	@examples/speller/run.sh $(ARGS)

gpt2:
	$(call build_python,jax text)
	@$(VENV_PYTHON) -m examples.gpt2.generate $(ARGS)

chat:
	$(call build_python,jax text)
	@$(VENV_PYTHON) -m examples.llm.chat $(ARGS)

finetune:
	$(call build_python,jax text)
	@$(VENV_PYTHON) -m examples.gpt2.finetune $(ARGS)

python:
	$(call build_python,libraries jax)

examples:
	$(call build_python,$(FOR_EXAMPLES))
	@ninja -C build tenon tenon-run

install: all
	@cmake --install build --prefix "$(PREFIX)"

setup:
	$(NEEDS) libraries python-dev

wheel:
	$(NEEDS) python-dev python wheel
	@scripts/build_wheel.sh dist $(if $(WERROR),--config-settings=cmake.define.TENON_WERROR=$(WERROR))

cross-aarch64:
	@scripts/install.sh runtime cross
	$(ANY_CMAKE) -B build/aarch64 --toolchain "$(CURDIR)/cmake/toolchains/aarch64-linux-gnu.cmake" \
	  -DCMAKE_EXE_LINKER_FLAGS=-static
	@ninja -C build/aarch64 tenon-run

# $(call while_installing,COMMAND) runs it while pip fetches the frameworks, which takes one core.
while_installing = $(NEEDS) $(FOR_TESTS) & $(1); status=$$?; wait $$! && exit $$status

configure-all:
	$(NEEDS) $(FOR_BUILDING_TESTS)
	$(CMAKE) -B build $(WITH_PYTHON) -DTENON_TESTS=ON

everything: configure-all
	$(call while_installing,ninja -C build)

test-plain: configure-all cross-aarch64
	$(call while_installing,ninja -C build && $(CTEST) --test-dir build)
	$(PYTEST)

sanitize-readers:
	$(NEEDS) $(FOR_TESTS)
	$(CMAKE) -B build-sanitize -DTENON_TESTS=ON -DTENON_SANITIZE="$(READERS)"
	@ninja -C build-sanitize tenon tenon-run fuzzers $(subst /,_,$(READER_TESTS:%=test_%))

sanitize-all:
	$(NEEDS) $(FOR_TESTS)
	$(CMAKE) -B build-sanitize-all -DTENON_TESTS=ON -DTENON_SANITIZE=all
	@ninja -C build-sanitize-all all fuzzers

test: test-plain sanitize-readers
	$(CTEST) --test-dir build-sanitize -R '^($(subst $() ,|,$(READER_TESTS)))$$'
	TENON_BUILD=build-sanitize $(PYTEST) tests/tools -m 'not unsanitized'
	$(VENV_PYTHON) tests/fuzz/fuzz.py --build build-sanitize --seconds 0

# The sanitizers get the samples, since they make the suites several times slower.
test-full: everything sanitize-all
	$(NEEDS) wheel test-full
	TENON_FULL=1 $(MAKE) test-plain
	$(CTEST) --test-dir build-sanitize-all
	TENON_BUILD=build-sanitize-all $(PYTEST) tests/tools -m 'not unsanitized'

fuzz: everything sanitize-all
	$(VENV_PYTHON) tests/fuzz/fuzz.py $(ARGS)
	$(if $(ARGS),,TENON_SEEDS="$$(date +%s) 20000" build/tests/test_native --gtest_filter='Random*')

lint: everything
	$(NEEDS) lint
	@scripts/lint.sh

bench:
	$(call build_python,$(FOR_EXAMPLES) bench)
	@ninja -C build tenon-run tenon_bench
	@$(VENV_PYTHON) -m bench $(ARGS)

clean:
	rm -rf build
