# Real files from other writers, for the tests that read them.
PINC_CORPUS ?= $(wildcard ../shared/corpus)
# Where the benchmark puts its file, and on how many ranks it runs.
BENCH_DIR ?= target
RANKS ?= 2

RELEASE := $(or $(CARGO_TARGET_DIR),target)/release
RUN := $(RELEASE)/pinc run

.PHONY: demo test lint bench

demo:
	cargo build --locked --release -p pinc-cli -p pinc-core --bin pinc --example heat
	mkdir -p target/demo
	$(RUN) -n 4 -- $(RELEASE)/examples/heat start target/demo/heat.nc
	$(RUN) -n 3 -- $(RELEASE)/examples/heat restart target/demo/heat.nc

test:
	tests/install-oracles
ifeq ($(PINC_CORPUS),)
	cargo test --locked --workspace --all-features
	@echo "PINC_CORPUS is not set, so the tests on other writers' files did not run."
else
	PINC_CORPUS="$(abspath $(PINC_CORPUS))" cargo test --locked --workspace --all-features -- --include-ignored
endif

lint:
	tests/install-oracles
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets --all-features -- -D warnings
	cargo clippy --locked -- -D warnings
	RUSTDOCFLAGS="-D warnings" cargo doc --locked --no-deps --all-features

bench:
	cargo build --locked --release -p pinc-cli -p pinc-bench
	mkdir -p "$(BENCH_DIR)"
	$(RUN) -n $(RANKS) -- $(RELEASE)/pinc-bench "$(BENCH_DIR)"
