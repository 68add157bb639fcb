# `make` builds build/sonde and installs nothing. The other targets first install what they lack.

JOBS ?= $(shell nproc)
PREFIX ?= /usr/local
VENV := build/venv
EXAMPLE_TRACE := examples/training/traces/base
FUZZ_SECONDS ?= 300

.PHONY: all demo test test-sanitized stress fuzz lint format bench install package clean
.NOTPARALLEL:

# $(call compile,FOLDER,CMAKE FLAGS)
define compile
	@cmake -S . -B $(1) $(2) --log-level=WARNING >/dev/null
	@cmake --build $(1) -j $(JOBS) -- --no-print-directory
endef

all:
	@scripts/setup --check build
	$(call compile,build,-DSONDE_TESTS=OFF $(CMAKE_FLAGS))

demo:
	@scripts/setup build demo
	@$(MAKE) --no-print-directory all
	build/sonde io "$(or $(TRACE),$(EXAMPLE_TRACE))"
	@$(if $(TRACE),,echo && examples/regression/hunt build/sonde)

# $(call check,FOLDER,CMAKE FLAGS) builds in the folder and runs every test on that build.
define check
	@scripts/setup build test
	$(call compile,$(1),-DSONDE_TESTS=ON -DSONDE_WERROR=ON $(2))
	cd $(1) && ctest --output-on-failure
	SONDE=$(1)/sonde $(VENV)/bin/pytest -n $(JOBS) $(PYTEST_FLAGS)
endef

test:
	$(call check,build)

test-sanitized:
	$(call check,build/sanitized,-DSONDE_SANITIZE=address$(COMMA)undefined)

# The threaded paths under ThreadSanitizer, and every input that fuzzing has found.
stress:
	@$(MAKE) --no-print-directory fuzz FUZZ_SECONDS=0
	$(call compile,build/threads,-DSONDE_MPI=OFF -DSONDE_SANITIZE=thread)
	SONDE=build/threads/sonde $(VENV)/bin/pytest -n $(JOBS) tests/faults/test_threads.py

fuzz:
	@scripts/setup build test fuzz
	@$(MAKE) --no-print-directory all
	CC=clang CXX=clang++ cmake -S . -B build/fuzz --log-level=WARNING >/dev/null \
		-DSONDE_FUZZ=ON -DSONDE_MPI=OFF -DSONDE_SANITIZE=address,undefined
	@cmake --build build/fuzz -j $(JOBS) --target fuzz_reader -- --no-print-directory
	scripts/fuzz $(FUZZ_SECONDS) $(ONLY)

COMMA := ,

lint:
	@scripts/setup build test lint
	@scripts/lint

format:
	@scripts/setup lint
	@scripts/lint --fix

bench:
	@scripts/setup build bench
	@$(MAKE) --no-print-directory all
	python3 -m benchmarks $(ONLY)

install: all
	DESTDIR="$(DESTDIR)" cmake --install build --prefix "$(PREFIX)"

package:
	@scripts/setup build package
	@$(MAKE) --no-print-directory all
	cd build && cpack

clean:
	rm -rf build
