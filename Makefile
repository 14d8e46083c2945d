SHELL := bash
.SHELLFLAGS := -euo pipefail -c
.DEFAULT_GOAL := build
# The steps share build/, the package manager and the processors.
.NOTPARALLEL:
.PHONY: build images test test-unit test-process test-faults test-compat test-chart test-plugin test-resources test-kubernetes test-slow lint format demo bench soak soak-faults faults clean help root

VERSION := $(file <VERSION)
JOBS ?= $(shell nproc)
PYTEST_ARGS ?=
export PATH := $(shell . tools/env && echo "$$PATH")

# Debian's Python is the one that has Debian's pytest and grpcio.
PYTHON := /usr/bin/python3
# These tests mostly wait. Each pytest process has a loopback address of its own.
SIDE_BY_SIDE = --numprocesses $(JOBS) --dist loadfile

# The project's files that match the patterns, new ones included and deleted ones left out.
files = $(wildcard $(shell git ls-files --cached --others --exclude-standard -- $(1)))
CXX_FILES = $(call files,'*.cc' '*.h')
SHELL_FILES = $(shell grep -lE '^.(!.*\b(ba)?sh| shellcheck shell=.*)$$' $(call files,.ci cmake docker e2e release tests tools))
TYPED_PYTHON_FILES = $(call files,'*.py' tools/tidy ':!:*/test_*.py')

image = docker/build-image docker/$(1).Dockerfile localhost/$(1):$(VERSION) build/images/$(1).tar build/bin/$(1) $(2)

build: build/build.ninja ## Build the programs into build/bin
	@tools/install build
	ninja -C build -j $(JOBS) quorate quorate-operator kubectl-quorate

build/build.ninja:
	@tools/install build
	cmake -S . -B build -G Ninja

images: build ## Build the container images into build/images
	@tools/install images
	@$(call image,quorate,build/bin/quorate-proxy)
	@$(call image,quorate-operator)
	@docker/build-image --build-arg=RUN_AS=0:0 docker/quorate.Dockerfile localhost/quorate-kubeadm/etcd:$(VERSION) \
	  build/images/quorate-kubeadm.tar build/bin/quorate build/bin/quorate-proxy

.PHONY: files dist release test-dist test-from-source test-debian-13 test-arm64
files: images
	@tools/install --debian-only dist
	@release/build-files

dist release: export REGISTRY = localhost
dist: files ## Write a release's files for this machine into dist/, for images in REGISTRY
	@tools/install dist
	@release/build "$$REGISTRY" build/files

ARCHITECTURES := amd64 arm64
release: root ## The same on an updated Debian 13, for amd64 and arm64 (needs root)
	@tools/install dist
	for each in $(ARCHITECTURES); do tools/in-debian $$each release/update-debian; tools/in-debian $$each make files; done
	@release/build "$$REGISTRY" $(ARCHITECTURES:%=build/debian-%/files)

test-dist: build release ## Install and run the files of a release (needs root)
	@tools/install images lab test test-dist
	QUORATE_LAB= $(PYTHON) -m pytest e2e/dist -m 'not slow' --verbose $(PYTEST_ARGS)

test-from-source: release ## Run the Dockerfiles and tools/install on a bare Debian (needs root)
	@tools/install images test test-dist
	$(PYTHON) -m pytest e2e/dist -m slow --verbose $(PYTEST_ARGS)

test-debian-13: root ## Build on Debian 13, and run the unit and process tests there (needs root)
	@tools/install test
	tools/in-debian amd64 make test-unit test-process

# For each seeded test.
EMULATED_SEEDS ?= 20
test-arm64: root ## Build for arm64, and run the unit tests under qemu (needs root)
	@tools/install test
	tools/in-debian arm64 env QUORATE_SEEDS=$(EMULATED_SEEDS) make test-unit

test: test-unit test-sanitized test-process test-faults test-compat test-chart test-manual test-plugin test-resources test-kubernetes ## Run every test (needs root)

test-unit: build ## Run the unit tests, scenarios and simulations
	@tools/install test
	ninja -C build -j $(JOBS)
	ctest --test-dir build --output-on-failure --no-tests=error -j $(JOBS)

test-process: build ## Test members as local processes
	@tools/install test
	ninja -C build -j $(JOBS) hung-syncs
	$(PYTHON) -m pytest e2e/process -m 'not soak' $(SIDE_BY_SIDE) $(PYTEST_ARGS)

.PHONY: test-storage
ARCHIVE_TESTS := $(addprefix e2e/process/test_,backup.py timelines.py recovery.py undelete.py verification.py formats.py)
test-storage: build ## Run the tests of archives, which make test runs on S3, on the other kinds of storage
	@tools/install test
	QUORATE_STORAGE=gcs $(PYTHON) -m pytest $(ARCHIVE_TESTS) -m 'not iam' $(SIDE_BY_SIDE) $(PYTEST_ARGS)
	QUORATE_STORAGE=azure $(PYTHON) -m pytest $(ARCHIVE_TESTS) -m 'not iam' $(SIDE_BY_SIDE) $(PYTEST_ARGS)
	QUORATE_STORAGE=volume $(PYTHON) -m pytest $(ARCHIVE_TESTS) -m 'not iam and not server' $(SIDE_BY_SIDE) $(PYTEST_ARGS)

test-faults: root build ## Check histories and data under kills, partitions, power cuts and bad disks (needs root)
	@tools/install faults test
	ninja -C build -j $(JOBS) check-history hung-syncs
	e2e/faults/run e2e/faults -m 'not soak' $(PYTEST_ARGS)

soak-faults: root build ## The same for much longer, and many changed bytes (needs root)
	@tools/install faults test
	ninja -C build -j $(JOBS) check-history hung-syncs
	$(PYTHON) -m pytest e2e/process/test_damage.py -m soak -s $(PYTEST_ARGS)
	e2e/faults/run e2e/faults -m soak -s $(PYTEST_ARGS)

test-compat: build ## Compare answers with etcd's, and run software that was written for etcd
	@tools/install test compat
	$(PYTHON) -m pytest e2e/compat -m 'not soak' $(PYTEST_ARGS)

test-chart: ## Test the chart's templates, alert rules and health check
	@tools/install test
	$(PYTHON) -m pytest e2e/chart $(PYTEST_ARGS)

.PHONY: test-manual reference
test-manual: ## Check the manual's links, and that its resource reference is current
	@tools/install test
	$(PYTHON) -m pytest e2e/manual $(PYTEST_ARGS)

reference: ## Write docs/reference.md from the CRDs
	@tools/install test
	$(PYTHON) -m e2e.manual.reference

test-plugin: build ## Test kubectl quorate against an API server and members on loopback
	@tools/install test plugin
	$(PYTHON) -m pytest e2e/plugin $(PYTEST_ARGS)

test-resources: root build ## Test rights, schemas and the operator against an API server (needs root)
	@tools/install test plugin
	$(PYTHON) -m pytest e2e/resources $(PYTEST_ARGS)

test-kubernetes: root images ## Test the chart and images on a local Kubernetes (needs root)
	@tools/install compat lab test
	$(PYTHON) -m pytest e2e/kubernetes -m 'not slow' --verbose --durations=10 $(PYTEST_ARGS)

test-slow: root images ## Run the Kubernetes tests that are too slow for make test (needs root)
	@tools/install compat lab test
	$(PYTHON) -m pytest e2e/kubernetes -m slow --verbose --durations=10 $(PYTEST_ARGS)

.PHONY: test-oldest-kubernetes
test-oldest-kubernetes: root images ## Test on the oldest Kubernetes that the chart claims (needs root)
	@tools/install lab plugin test oldest-kubernetes
	. tools/env && export QUORATE_KUBERNETES=$$QUORATE_CACHE/kubernetes-oldest/bin QUORATE_LAB= && \
	  PATH=$$QUORATE_KUBERNETES:$$PATH $(PYTHON) -m pytest e2e/resources --ignore e2e/resources/test_requesters.py \
	  $(addprefix e2e/kubernetes/test_,defaults.py lifecycle.py users.py) -m 'not slow' $(PYTEST_ARGS)

.PHONY: test-upgrade
test-upgrade: root images ## Build the previous release, and upgrade from it on processes and on Kubernetes (needs root)
	@tools/install lab test
	JOBS=$(JOBS) e2e/upgrade/build-previous
	QUORATE_LAB= $(PYTHON) -m pytest e2e/upgrade --verbose $(PYTEST_ARGS)

.PHONY: test-upstream
test-upstream: root build ## Run Kubernetes' storage suites and etcd's end-to-end suite (needs root)
	@tools/install upstream
	$(PYTHON) -m e2e.upstream.suites
	$(PYTHON) -m pytest e2e/upstream $(PYTEST_ARGS)

lint: build/build.ninja ## Run every formatter's check and every linter
	@tools/install build lint
	@echo clang-format && clang-format-19 --dry-run --Werror $(CXX_FILES)
	@echo shellcheck && shellcheck --external-sources $(SHELL_FILES)
	@echo deliberate faults && git apply --check tests/deliberate_faults/*.patch
	helm lint --strict --quiet charts/quorate
	actionlint
	ruff check --quiet
	ruff format --check --quiet
	@echo mypy && $(PYTHON) -m mypy $(TYPED_PYTHON_FILES)
	ninja -C build -j $(JOBS) quorate_api
	tools/tidy

format: ## Format the C++ and Python sources
	@tools/install lint
	@echo clang-format && clang-format-19 -i $(CXX_FILES)
	ruff check --quiet --select I --fix
	ruff format --quiet

demo: root images ## Watch a cluster replace a dead node on a local Kubernetes (needs root)
	@tools/install lab
	@$(PYTHON) -m e2e.demo

# Deleting gigabytes can slow a disk's syncs, so growth comes last.
BENCHMARKS := tests.bench.restart tests.bench.compare tests.bench.backup tests.bench.distant_bucket \
  tests.bench.following tests.bench.usage tests.bench.accounting e2e.timing e2e.scale tests.bench.proxy tests.bench.growth

bench: root images ## Compare with etcd, then time the operator (needs root)
	@tools/install bench lab test
	ninja -C build -j $(JOBS) quorate-load age-archive
	@missed=; for each in $(BENCHMARKS); do $(PYTHON) -m $$each || missed+=" $$each"; done; \
	  [[ -z $$missed ]] || { echo "Missed a target, or failed:$$missed" >&2; exit 1; }

.PHONY: bench-full-size
NODES ?= 100000
bench-full-size: build ## Take three members through their duties with the objects of NODES nodes: 30 GB
	@tools/install bench test
	ninja -C build -j $(JOBS) quorate-load
	$(PYTHON) -m tests.bench.full_size --nodes $(NODES)

soak: build soak-faults ## Run the simulation and the comparison with etcd on many seeds, and etcdctl's load checks (needs root)
	@tools/install test compat
	ninja -C build -j $(JOBS) simulation_test switchover_test
	QUORATE_SEEDS=5000 build/tests/switchover_test
	QUORATE_SEEDS=100000 QUORATE_JOBS=$(JOBS) build/tests/simulation_test
	QUORATE_SEEDS=20 $(PYTHON) -m pytest e2e/compat/test_differential.py
	$(PYTHON) -m pytest e2e/compat -m soak
	$(PYTHON) -m pytest e2e/process/test_limits.py e2e/process/test_overload.py -m soak

.PHONY: fuzz test-sanitized sanitize sanitize-address sanitize-thread
FUZZ_SECONDS ?= 60
FUZZ_TARGETS ?=
CTEST_ARGS ?=
# For each seeded test. Instrumented code is many times slower.
SANITIZE_SEEDS ?= 3

build/%/build.ninja:
	@tools/install build sanitize
	cmake -S . -B $(@D) -G Ninja -DCMAKE_CXX_COMPILER=clang++-19 -DQUORATE_SANITIZE=$*

fuzz: build/address/build.ninja ## Fuzz each parser for FUZZ_SECONDS
	ninja -C build/address -j $(JOBS) quorate-fuzz
	tests/fuzz/run $(FUZZ_SECONDS) $(FUZZ_TARGETS)

sanitize: sanitize-address sanitize-thread ## Run the unit tests under ASan with UBSan, and under TSan

# $(call ctest_sanitized,KIND,CTEST_ARGUMENTS)
ctest_sanitized = QUORATE_SEEDS=$(SANITIZE_SEEDS) QUORATE_JOBS=$(JOBS) \
  UBSAN_OPTIONS=print_stacktrace=1 TSAN_OPTIONS=suppressions=$(CURDIR)/tests/tsan-suppressions \
  ctest --test-dir build/$(1) --output-on-failure --no-tests=error -j $(JOBS) $(2)

sanitize-address sanitize-thread: sanitize-%: build/%/build.ninja
	@tools/install test
	ninja -C build/$* -j $(JOBS)
	$(call ctest_sanitized,$*,$(CTEST_ARGS))

# The code that data passes through. All tests would take too long for `make test`.
CORE_TESTS := raft wal engine store replica watch scenarios

# This one is about scale, and takes minutes under ASan.
test-sanitized: export GTEST_FILTER = -LessorTest.TwoHundredThousand*
test-sanitized: build/address/build.ninja ## Run the tests of consensus and storage under ASan with UBSan
	@tools/install build sanitize
	ninja -C build/address -j $(JOBS) $(CORE_TESTS:=_test)
	$(call ctest_sanitized,address,-R "^($$(tr ' ' '|' <<<'$(CORE_TESTS)'))$$")

faults: build ## Put each deliberate fault into a copy of the tree, and show which test catches it
	@tools/install test
	$(PYTHON) -m tests.deliberate_faults.run --jobs $(JOBS) $(FAULTS)

clean: ## Delete build/ and dist/
	rm -rf build dist

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "%-17s%s\n", $$1, $$2 }' Makefile

root:
	@((EUID == 0)) || { echo 'This needs root; run: sudo env "PATH=$$PATH" make $(MAKECMDGOALS)' >&2; exit 1; }
