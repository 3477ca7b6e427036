# A thin front over CMake and scripts/. docs/internals/development.md describes the targets.

PREFIX ?= /usr/local
JOBS ?= $(shell nproc)
# The system's own interpreter, since that is where the system's packages put pytest and mypy.
export PYTHON ?= $(firstword $(wildcard /usr/bin/python3) python3)

# CI lints the build that it has tested, which spares it a second one.
export LINT_BUILD ?= build/lint

AARCH64 = -DCMAKE_TOOLCHAIN_FILE=$(CURDIR)/cmake/aarch64.cmake

MAKEFLAGS += --no-print-directory
.NOTPARALLEL:
.PHONY: all demo check cross check-arm64 check-installs check-kernel check-kills check-patched \
	check-cpython check-heap check-memory check-musl check-real check-scaling fuzz lint format bench soak \
	check-servers install package clean

# $(call build,DIRECTORY,OPTIONS). An existing directory keeps the options that it was given.
define build
	@cmake -S . -B $(1) $(2) --log-level=WARNING >/dev/null
	@cmake --build $(1) --parallel $(JOBS)
endef

all:
	@scripts/install-packages build
	$(call build,build)

demo: all
	@scripts/install-packages demo
	build/pyweft record -q -o build/demo.weft -- $(PYTHON) examples/orders.py
	build/pyweft explain build/demo.weft
	build/pyweft export build/demo.weft -f flamegraph -o build/demo.svg
	@echo "Open build/demo.svg in a browser to see the flame graph."

check:
	@scripts/install-packages build check
	$(call build,build,-DPYWEFT_TESTS=ON)
	$(call build,build/sanitize,-DPYWEFT_TESTS=ON -DPYWEFT_SANITIZE=ON)
	@scripts/run-tests $(ARGS)

cross:
	@scripts/install-packages build cross
	$(call build,build/cross,$(AARCH64) -DCMAKE_BUILD_TYPE=None -DPYWEFT_WERROR=ON)

check-arm64:
	@scripts/install-packages build cross arm64
	$(call build,build/arm64,$(AARCH64) -DPYWEFT_TESTS=ON)
	scripts/check-arm64 build/arm64 $(ARGS)

check-installs: package
	@scripts/install-packages installs
	packaging/check-installs $(ARGS)

check-kernel: all
	@scripts/install-packages kernel
	scripts/check-kernel

check-kills: all
	@scripts/install-packages check
	$(PYTHON) -B tests/kill_rounds.py $(ARGS)

check-patched: all
	@scripts/install-packages check
	scripts/check-patched $(ARGS)

check-cpython: all
	@scripts/install-packages cpython
	$(PYTHON) scripts/check_cpython.py $(ARGS)

check-heap: all
	@scripts/install-packages check
	@scripts/install-conda $$(awk '/^heap-/ { print $$1 }' scripts/conda.txt)
	$(PYTHON) -m pytest tests/heap/check_libraries.py $(ARGS)

check-musl: all
	@scripts/install-packages check
	@scripts/build-musl-python
	$(PYTHON) -m pytest tests/stacks/check_musl.py $(ARGS)

check-real: all
	@scripts/install-packages check
	@scripts/install-conda real
	$(PYTHON) -m pytest -rA tests/real/check_real.py $(ARGS)

check-memory: all
	@scripts/install-packages check
	@scripts/install-conda memory real 3.8 3.12 3.14t 3.15
	$(PYTHON) -m pytest -rP tests/memory/check_*.py $(ARGS)

check-servers: all
	@scripts/install-packages check
	$(PYTHON) -m pytest tests/servers/check_*.py $(ARGS)

check-scaling: all
	@scripts/install-packages check scaling
	$(PYTHON) -m bench.scaling $(ARGS)

FUZZ_FLAGS = -O1 -gline-tables-only -fsanitize=fuzzer-no-link
fuzz:
	@scripts/install-packages build fuzz
	@cmake -S . -B build/fuzz -DCMAKE_C_COMPILER=clang -DCMAKE_BUILD_TYPE=Fuzz \
		-DCMAKE_C_FLAGS="$(FUZZ_FLAGS)" -DPYWEFT_TESTS=ON -DPYWEFT_SANITIZE=ON \
		--log-level=WARNING >/dev/null
	@cmake --build build/fuzz --parallel $(JOBS) --target pyweft-fuzz
	@JOBS=$(JOBS) scripts/fuzz $(ARGS)

lint:
	@scripts/install-packages build lint
	@scripts/install-conda ruff
	$(call build,$(LINT_BUILD),-DPYWEFT_TESTS=ON -DPYWEFT_WERROR=ON)
	@JOBS=$(JOBS) scripts/lint $(ARGS)

format:
	@scripts/install-packages lint
	@scripts/install-conda ruff
	@scripts/lint --fix format ruff

bench: all
	@scripts/install-packages bench
	@scripts/install-conda py-spy programs memory 3.11 3.13 3.15 || echo "Going on with what is installed."
	$(PYTHON) -m bench $(ARGS)

soak: all
	$(PYTHON) -m bench.soak $(ARGS)

install: all
	cmake --install build --prefix "$(PREFIX)"

package: all wheel-x86_64 wheel-aarch64
	@packaging/build-deb build build
	@$(PYTHON) packaging/build_backend.py build

wheel-%:
	@scripts/install-packages build package
	$(call build,build/$@,-DCMAKE_TOOLCHAIN_FILE=$(CURDIR)/cmake/wheel.cmake -DWHEEL_MACHINE=$*)
	@rm -f build/pyweft-*_$*.whl
	@$(PYTHON) packaging/build_backend.py build/$@ build

clean:
	rm -rf build
