# `make help` lists the targets. CMake does the building; this file adds the set-up and the order of the checks.

PICTURE_PACKAGES := libexif-dev libgif-dev libjpeg-dev libpng-dev libstb-dev libtiff-dev libwebp-dev
SOUND_PACKAGES := libmpg123-dev libsndfile1-dev libsoxr-dev
BUILD_PACKAGES := gcc libc6-dev cmake ninja-build pkg-config libxxhash-dev libjansson-dev libzip-dev zlib1g-dev \
                  $(PICTURE_PACKAGES) $(SOUND_PACKAGES)
OPENCL_PACKAGES := ocl-icd-opencl-dev pocl-opencl-icd
TEST_PACKAGES := $(BUILD_PACKAGES) g++ libcmocka-dev libsimde-dev python3-dev python3-venv $(OPENCL_PACKAGES)
ARMNN_PACKAGES := libarmnn22 libarmnn-dev libarmnn-cpuref-backend22
LINT_PACKAGES := $(TEST_PACKAGES) $(ARMNN_PACKAGES) libclblast-dev clang clang-format clang-tidy git
CROSS_PACKAGES := gcc-aarch64-linux-gnu g++-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user
CROSS_LIBRARIES := $(filter-out libc6-dev,$(filter %-dev,$(BUILD_PACKAGES))) libcmocka-dev libstdc++6
FUZZ_PACKAGES := clang libclang-rt-dev llvm
DEB_PACKAGES := dpkg-dev file
WHEEL_PACKAGES := autoconf automake autopoint cmake dpkg-dev libtool ninja-build pkg-config python3-venv

PYTHON ?= python3
VENVS ?= build-venvs
JOBS ?= $(shell nproc)
CMAKE_FLAGS ?=
BENCH_FLAGS ?=

CTEST := ctest --output-on-failure --no-tests=error -j $(JOBS) --test-dir
TRANSFORMERS := $(or $(NNPORT_BENCH_MODELS),build/models)/transformers
PYTEST := $(VENVS)/test/bin/python -m pytest -q
PYTEST_ON_ALL_CORES := $(PYTEST) -n $(JOBS) --dist loadfile
SOURCES = $(shell git ls-files '*.c' '*.cl' '*.h' '*.cpp' '*.hpp')
TYPED_PYTHON = $(shell git ls-files '*.py' ':!tests')
# Older sanitizers cannot start in the address space of newer kernels, and containers may forbid the cure.
FIXED_ADDRESSES = $(shell setarch -R true 2>/dev/null && echo setarch -R)
PYTEST_UNDER_ASAN = NNPORT_BUILD=build-asan $(FIXED_ADDRESSES) env LD_PRELOAD=$$($(CC) -print-file-name=libasan.so) \
    ASAN_OPTIONS=detect_leaks=0 $(PYTEST_ON_ALL_CORES) --capture=sys
# Only Debian serves its Arm libraries from the same sources as its own. A board runs the other tests natively.
WHERE_ARM_IS_EMULATED = $(if $(shell [ `uname -m` = x86_64 ] && grep -x ID=debian /etc/os-release),$(1))

.PHONY: aarch64 test-arm check-arm check-asan lint-arm bench-arm bench-crowding bench-scaling coverage faults soak
.PHONY: all help setup demo test test-release test-asan test-tsan lint lint-format lint-layers lint-python lint-clang format \
        bench bench-operators bench-opencl bench-pytorch bench-transformers fuzz check-full deb wheel wheel-aarch64 clean test-packages lint-packages
.NOTPARALLEL:

all: ## Build the libraries and the command into build/, with what is installed
	cmake --preset release $(CMAKE_FLAGS) || { echo '`make setup` installs what the build needs.' >&2; exit 1; }
	cmake --build build -j $(JOBS)

help: ## List the targets
	@sed -n 's/^\([a-z0-9-]*\):.*## \(.*\)/\1\t\2/p' Makefile | expand -t 14

setup: ## Install the packages that the build needs (Debian or Ubuntu; as root or through sudo)
	@.ci/apt-install $(BUILD_PACKAGES) python3-dev

demo: setup all ## Set up, build and classify a picture
	build/bin/nnport run demo/digits.tflite -i demo/seven.png --labels demo/labels.txt

deb: all ## Build Debian packages into build/packages/
	@.ci/apt-install $(DEB_PACKAGES)
	cpack --config build/CPackConfig.cmake -B build/cpack
	install -D -m 644 -t build/packages build/cpack/*.deb

BUILD_WHEEL = PATH=$(abspath $(VENVS))/wheel/bin:$$PATH CMAKE_BUILD_PARALLEL_LEVEL=$(JOBS) .ci/wheel

wheel: build-wheel/x86_64/ready $(VENVS)/wheel/ready ## Build the portable x86-64 wheel into build/packages/ (Debian 12, micromamba)
	$(BUILD_WHEEL) x86_64

wheel-aarch64: build-wheel/aarch64/ready $(VENVS)/wheel/ready ## Cross-build the one for 64-bit Arm
	$(BUILD_WHEEL) aarch64

aarch64: build-aarch64/root/ready ## Cross-build the libraries, the command and the kernel checker (Debian)
	@.ci/apt-install $(BUILD_PACKAGES) $(CROSS_PACKAGES)
	cmake --preset aarch64 -DNNPORT_TESTS=ON $(CMAKE_FLAGS)
	cmake --build build-aarch64 -j $(JOBS) --target nnport check_kernels test_api_halves

# ---- Tests. ----

test: test-release test-asan test-tsan $(call WHERE_ARM_IS_EMULATED,test-arm) ## Set up, build and run the four below

test-release: test-packages $(VENVS)/test/ready ## Every test
	cmake --preset release -DNNPORT_TESTS=ON $(CMAKE_FLAGS)
	cmake --build build -j $(JOBS)
	$(CTEST) build
	NNPORT_BUILD=build $(PYTEST_ON_ALL_CORES)

test-asan: test-packages $(VENVS)/test/ready ## The C tests, the command's and the operations', under ASan and UBSan
	cmake --preset asan $(CMAKE_FLAGS)
	cmake --build build-asan -j $(JOBS)
	$(FIXED_ADDRESSES) $(CTEST) build-asan
	NNPORT_BUILD=build-asan $(FIXED_ADDRESSES) $(PYTEST_ON_ALL_CORES) tests/cli tests/conform
	$(PYTEST_UNDER_ASAN) tests/ops tests/session -k 'not test_shared or default'

check-asan: test-asan ## Also the tests of the importers and the stand-ins there
	$(PYTEST_UNDER_ASAN) tests/onnx tests/rewrite tests/standin tests/tflite -k 'not test_damage_gives_an_answer_or_a_refusal'

test-tsan: test-packages ## The tests labelled "threads", under TSan
	cmake --preset tsan $(CMAKE_FLAGS)
	cmake --build build-tsan -j $(JOBS) --target $$(ctest --test-dir build-tsan -N -L threads | sed -n 's/^ *Test *#[0-9]*: /test_/p')
	$(FIXED_ADDRESSES) $(CTEST) build-tsan -L threads

test-arm: aarch64 all $(VENVS)/test/ready ## The kernel checker and seeded samples, on three emulated Arm cores
	$(PYTEST) -n $(JOBS) tests/arm/test_sample.py

check-arm: test-arm ## Also all the outside vectors and quantised MobileNets there
	$(PYTEST) tests/arm/test_whole.py

fuzz: test-packages $(VENVS)/test/ready ## Run each fuzzer for NNPORT_FUZZ_SECONDS (20), under ASan and UBSan
	@.ci/apt-install $(FUZZ_PACKAGES)
	cmake --preset fuzz $(CMAKE_FLAGS)
	cmake --build build-fuzz -j $(JOBS) --target fuzzers
	$(FIXED_ADDRESSES) $(PYTEST) -s tests/fuzz/test_fuzzers.py

coverage: export NNPORT_TEST_DATA := /nonexistent
# Tests that fill the disk or fork make gcov complain on stderr, and leave a few negative counts, which become 0.
coverage: export GCOV_ERROR_FILE := /dev/null
coverage: test-packages $(VENVS)/test/ready $(VENVS)/lint/ready ## The lines of src/ that the project's own tests run; fails under 90%
	cmake --preset coverage $(CMAKE_FLAGS)
	cmake --build build-coverage -j $(JOBS)
	find build-coverage -name '*.gcda' -delete
	$(CTEST) build-coverage
	NNPORT_BUILD=build-coverage $(PYTEST)
	$(VENVS)/lint/bin/gcovr build-coverage --filter src/ --merge-lines --merge-mode-functions separate \
	    --gcov-ignore-parse-errors negative_hits.warn_once_per_file \
	    --txt build-coverage/missed.txt --print-summary --fail-under-line 90

soak: test-packages ## A million mixed executions, in which memory, threads and descriptors must stay flat
	cmake --preset release -DNNPORT_TESTS=ON $(CMAKE_FLAGS)
	cmake --build build -j $(JOBS) --target test_api_soak
	build/tests/test_api_soak

faults: test-packages $(VENVS)/test/ready ## Fail each request in turn for every operation, in the API and in .tflite files
	cmake --preset asan $(CMAKE_FLAGS)
	cmake --build build-asan -j $(JOBS) --target test_faults_operations test_faults_runner
	$(FIXED_ADDRESSES) build-asan/tests/test_faults_operations
	$(VENVS)/test/bin/python -m tests.faults.tflite_files build-asan/cases
	NNPORT_FAULT_MODELS="build-asan/cases/*.tflite" $(FIXED_ADDRESSES) build-asan/tests/test_faults_runner

check-full: check-asan coverage fuzz faults soak $(call WHERE_ARM_IS_EMULATED,check-arm wheel wheel-aarch64) test-packages $(foreach env,peers clients delegate,$(VENVS)/$(env)/ready) all ## Other frameworks, the packages and the manual
	@.ci/apt-install git bubblewrap espeak-ng oclgrind mesa-opencl-icd $(DEB_PACKAGES)
	NNPORT_DELEGATE_PYTHON=$(VENVS)/delegate/bin/python $(VENVS)/peers/bin/python -m pytest tests/full
	$(VENVS)/clients/bin/python -m pytest tests/full/clients

bench: test-packages $(VENVS)/peers/ready ## Race other engines; BENCH_FLAGS=--help shows the choices
	cmake --preset release -DNNPORT_TESTS=ON $(CMAKE_FLAGS)
	cmake --build build -j $(JOBS)
	$(VENVS)/peers/bin/python -m bench $(BENCH_FLAGS)

bench-operators: test-packages $(VENVS)/peers/ready all ## Race single operators against LiteRT
	$(VENVS)/peers/bin/python -m bench.operators $(BENCH_FLAGS)

bench-opencl: test-packages $(VENVS)/peers/ready ## Race CLBlast and time the core files, on the OpenCL device
	@.ci/apt-install libclblast-dev
	cmake --preset release -DNNPORT_TESTS=ON $(CMAKE_FLAGS)
	cmake --build build -j $(JOBS) --target bench_opencl
	build/bench/opencl $(or $(BENCH_FLAGS),$$($(VENVS)/peers/bin/python -c \
	    'from bench import files; print(*files.select(["core"], files.default_folder()))'))

bench-pytorch: test-packages $(VENVS)/clients/ready all ## Time PyTorch by itself and through nnport
	$(VENVS)/clients/bin/python -m bench.pytorch $(BENCH_FLAGS)

bench-transformers: test-packages $(VENVS)/peers/ready $(TRANSFORMERS)/ready all ## Race on a chat model and two encoders
	$(VENVS)/peers/bin/python -m bench.transformers $(TRANSFORMERS) $(BENCH_FLAGS)

$(TRANSFORMERS)/ready: $(VENVS)/exporter/ready bench/transformers/make_files.py
	$(VENVS)/exporter/bin/python -m bench.transformers.make_files $(@D)
	touch $@

bench-scaling: test-packages ## Show time and memory growing in step with a model's size
	cmake --preset release -DNNPORT_TESTS=ON $(CMAKE_FLAGS)
	cmake --build build -j $(JOBS) --target scaling
	build/bench/scaling $(BENCH_FLAGS)

bench-crowding: test-packages ## Time BENCH_FLAGS, a list of .tflite files, with more threads than cores
	cmake --preset release -DNNPORT_TESTS=ON $(CMAKE_FLAGS)
	cmake --build build -j $(JOBS) --target crowding
	build/bench/crowding $(or $(BENCH_FLAGS),demo/digits.tflite)

bench-arm: aarch64 ## Estimate the speed of the Arm matrix products with llvm-mca
	@.ci/apt-install llvm-19
	$(PYTHON) -m bench.arm

# ---- Linters. ----

lint: lint-format lint-layers lint-python lint-clang $(call WHERE_ARM_IS_EMULATED,lint-arm) ## Set up and run those below

lint-format: lint-packages ## clang-format
	@clang-format --dry-run --Werror $(SOURCES)

lint-layers: lint-packages ## Each folder includes only the layers that docs/architecture.md allows it
	$(PYTHON) .ci/layers.py

lint-python: lint-packages $(VENVS)/lint/ready ## ruff on all Python, and mypy on all but the tests
	$(VENVS)/lint/bin/ruff format --check
	$(VENVS)/lint/bin/ruff check
	$(VENVS)/lint/bin/mypy $(TYPED_PYTHON)

# The warnings of clang do not depend on optimisation, which would take most of the time.
lint-clang: lint-packages ## A build by clang with warnings as errors, and clang-tidy
	CC=clang CXX=clang++ cmake --preset release -B build-clang -DCMAKE_BUILD_TYPE= -DCMAKE_C_FLAGS=-DPLAIN_LOOPS \
	    -DNNPORT_TESTS=ON -DNNPORT_EMULATED_SETS=OFF -DNNPORT_WERROR=ON
	cmake --build build-clang -j $(JOBS)
	$(PYTHON) .ci/tidy_commands.py build-clang
	@git ls-files '*.c' '*.cpp' ':!*/kernels/arm/*' | xargs -P $(JOBS) -n 4 clang-tidy -p build-clang/tidy --quiet

TIDY_ARM = clang-tidy --quiet $(addprefix src/drivers/cpu/kernels/,$(1)) -- --target=aarch64-linux-gnu -std=gnu11 \
    -Iinclude -Isrc -D_GNU_SOURCE -DISA=arm '-DVEC_H="drivers/cpu/kernels/vec/neon.h"'
lint-arm: lint-packages ## clang-tidy on the kernels that only Arm builds have
	@.ci/apt-install $(CROSS_PACKAGES)
	$(call TIDY_ARM,arm/depthwise_q8.c gemm_f32.c gemm_q8.c)
	$(call TIDY_ARM,arm/gemm_halves.c gemm_q8.c) -march=armv8.2-a+dotprod+fp16
	$(call TIDY_ARM,gemm_q8.c) -march=armv8.2-a+dotprod+i8mm

format: lint-packages $(VENVS)/lint/ready ## Format all C and Python
	@clang-format -i $(SOURCES)
	$(VENVS)/lint/bin/ruff format

clean: ## Remove the builds, but not the Python environments
	rm -rf build build-asan build-tsan build-fuzz build-clang build-coverage build-aarch64 build-wheel

# ---- Set-up. ----

test-packages:
	@.ci/apt-install $(TEST_PACKAGES)
	@.ci/apt-install $(ARMNN_PACKAGES) || echo 'This system has no Arm NN 20.08, so the tests of that plug-in will skip.' >&2

build-aarch64/root/ready: Makefile
	.ci/arm64-root $(@D) $(CROSS_LIBRARIES)
	touch $@

build-wheel/%/ready: .ci/wheel-root cmake/wheel.cmake.in cmake/bundled.txt
	@.ci/apt-install $(WHEEL_PACKAGES)
	.ci/wheel-root $*
	touch $@

lint-packages:
	@.ci/apt-install $(LINT_PACKAGES)

$(VENVS)/test/ready: tests/requirements.txt
$(VENVS)/lint/ready: .ci/requirements.txt
$(VENVS)/peers/ready: bench/requirements.txt bench/requirements-no-deps.txt
$(VENVS)/wheel/ready: .ci/wheel-requirements.txt
$(VENVS)/clients/ready: tests/full/clients/requirements.txt
$(VENVS)/exporter/ready: bench/transformers/requirements.txt
$(foreach env,test lint peers wheel clients exporter,$(VENVS)/$(env)/ready):
	$(PYTHON) -m venv $(@D)
	for list in $^; do \
	    case $$list in *-no-deps.txt) deps=--no-deps;; *) deps=;; esac; \
	    $(@D)/bin/pip install -q $$deps -r $$list || exit; \
	done
	touch $@

# Only conda-forge has a TensorFlow with the NNAPI delegate. Without micromamba, the delegate's tests skip.
$(VENVS)/delegate/ready:
	-micromamba create -q -y -p $(abspath $(@D)) -c conda-forge tensorflow-base=2.4.3 python=3.9 'numpy<1.24' && touch $@
