PREFIX ?= /usr/local
# Real files from other writers, and where PnetCDF 1.15.0 is or will be installed. The tests that
# need one of these are left out, with a notice, if it is empty.
PINC_CORPUS ?= $(wildcard ../shared/corpus)
PINC_PNETCDF ?= $(if $(shell command -v micromamba),$(HOME)/.cache/pinc-peers/openmpi)
# Where the benchmark puts its file, and on how many ranks it runs.
BENCH_DIR ?= target
RANKS ?= 2

RELEASE := $(or $(CARGO_TARGET_DIR),target)/release
RUN := $(RELEASE)/pinc run
EVERYTHING := --locked --workspace --all-features
C_SOURCES := $(wildcard pinc-ffi/examples/*.c tests/c/*.c tests/c/*/*.c bench/*.c)
C_FLAGS := -Wall -Wextra -Werror -fsyntax-only -Iinclude -DWITH_PINC

.PHONY: demo test lint bench install header

demo:
	cargo build --locked --release -p pinc-cli -p pinc-core --bin pinc --example heat
	mkdir -p target/demo
	$(RUN) -n 4 -- $(RELEASE)/examples/heat start target/demo/heat.nc
	$(RUN) -n 3 -- $(RELEASE)/examples/heat restart target/demo/heat.nc

test:
	tests/install-oracles "$(PINC_PNETCDF)"
	cargo build $(EVERYTHING)
	PINC_CORPUS="$(abspath $(PINC_CORPUS))" PINC_PNETCDF="$(abspath $(PINC_PNETCDF))" \
		cargo test $(EVERYTHING) -- --include-ignored \
		$(if $(PINC_CORPUS),,--skip corpus_) $(if $(PINC_PNETCDF),,--skip pnetcdf_)
	@$(if $(PINC_CORPUS),,echo "Not run: the tests on other writers' files. Set PINC_CORPUS.")
	@$(if $(PINC_PNETCDF),,echo "Not run: the tests against PnetCDF. Install micromamba.")

lint:
	tests/install-oracles
	cargo fmt --all --check
	cargo clippy $(EVERYTHING) --all-targets -- -D warnings
	cargo clippy --locked -- -D warnings
	RUSTDOCFLAGS="-D warnings" cargo doc --locked --no-deps --all-features
	gcc -std=c99 $(C_FLAGS) $(C_SOURCES)
	g++ -std=c++17 $(C_FLAGS) tests/c/*.cpp

bench:
	cargo build --locked --release -p pinc-cli -p pinc-bench
	mkdir -p "$(BENCH_DIR)"
	$(RUN) -n $(RANKS) -- $(RELEASE)/pinc-bench "$(BENCH_DIR)"

install:
	cargo build --locked --release -p pinc-cli -p pinc-ffi
	pinc-ffi/package/install $(RELEASE) "$(DESTDIR)$(PREFIX)"

# Rewrites include/pinc/data.h from its table.
header:
	PINC_WRITE_HEADER=1 cargo test --locked -p pinc-ffi --lib
