# `make` builds build/sonde and installs nothing. The other targets first install what they lack.

JOBS ?= $(shell nproc)
PREFIX ?= /usr/local
VENV := build/venv
EXAMPLE_TRACE := examples/training/traces/base
SANITIZED := build/sanitized
FUZZ_SECONDS ?= 300

.PHONY: all demo test test-release stress fuzz lint format bench install package clean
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

# Tests run under ASan and UBSan. These have parts that cannot, so they run on the real program too.
TWICE := bench faults/test_readers.py record report

test:
	@scripts/setup build test
	$(call compile,build,-DSONDE_TESTS=OFF -DSONDE_WERROR=ON)
	$(call compile,$(SANITIZED),-DSONDE_TESTS=ON -DSONDE_WERROR=ON -DSONDE_SANITIZE=address$(COMMA)undefined)
	cd $(SANITIZED) && ctest --output-on-failure
	SONDE=$(SANITIZED)/sonde $(VENV)/bin/pytest -n $(JOBS) $(PYTEST_FLAGS)
	SONDE=build/sonde $(VENV)/bin/pytest -n $(JOBS) $(TWICE:%=tests/%) $(PYTEST_FLAGS)

# Each way to install, and the tuned readers as they ship. They would take `make test` past ten minutes.
SHIPPED := install dftracer faults/test_threads.py perf_data python

test-release:
	@scripts/setup build test
	$(call compile,build,-DSONDE_TESTS=OFF -DSONDE_WERROR=ON)
	SONDE=build/sonde $(VENV)/bin/pytest -n $(JOBS) $(SHIPPED:%=tests/%) $(PYTEST_FLAGS)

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
