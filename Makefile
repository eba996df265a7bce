PREFIX ?= /usr/local
# Real files from other writers, and where conda-forge's packages are or will be installed. The
# tests that need one of these are left out, with a notice, if it is empty.
PINC_CORPUS ?= $(wildcard ../shared/corpus)
PINC_PEERS ?= $(if $(shell command -v micromamba),$(HOME)/.cache/pinc-peers)
# Where the benchmark puts its file, and on how many ranks it runs.
BENCH_DIR ?= target
RANKS ?= 2

RELEASE := $(or $(CARGO_TARGET_DIR),target)/release
RUN := $(RELEASE)/pinc run
EVERYTHING := --locked --workspace --all-features
C_SOURCES := $(wildcard pinc-ffi/examples/*.c tests/c/*.c tests/c/*/*.c bench/*.c)
PYTHON_SOURCES := bench/compare
LINTERS := target/linters/bin
C_FLAGS := -Wall -Wextra -Werror -fsyntax-only -Iinclude -DWITH_PINC

.PHONY: demo test lint bench install header

demo:
	cargo build --locked --release -p pinc-cli -p pinc-core --bin pinc --example heat
	mkdir -p target/demo
	$(RUN) -n 4 -- $(RELEASE)/examples/heat start target/demo/heat.nc
	$(RUN) -n 3 -- $(RELEASE)/examples/heat restart target/demo/heat.nc

test:
	tests/install-oracles "$(PINC_PEERS)"
	cargo build $(EVERYTHING)
	PINC_CORPUS="$(abspath $(PINC_CORPUS))" PINC_PEERS="$(abspath $(PINC_PEERS))" \
		UCX_NET_DEVICES=lo cargo test $(EVERYTHING) -- --include-ignored \
		$(if $(PINC_CORPUS),,--skip corpus_) $(if $(PINC_PEERS),,--skip conda_)
	@$(if $(PINC_CORPUS),,echo "Not run: the tests on other writers' files. Set PINC_CORPUS.")
	@$(if $(PINC_PEERS),,echo "Not run: the tests on conda-forge's packages. Install micromamba.")

lint: $(LINTERS)/ruff
	tests/install-oracles
	cargo fmt --all --check
	cargo clippy $(EVERYTHING) --all-targets -- -D warnings
	cargo clippy --locked -- -D warnings
	RUSTDOCFLAGS="-D warnings" cargo doc --locked --no-deps --all-features
	gcc -std=c99 $(C_FLAGS) $(C_SOURCES)
	g++ -std=c++17 $(C_FLAGS) tests/c/*.cpp
	gcc $(C_FLAGS) tests/doubles/*.c
	$(LINTERS)/ruff check $(PYTHON_SOURCES) tests/python
	$(LINTERS)/ruff format --check $(PYTHON_SOURCES) tests/python
	$(LINTERS)/mypy --strict --cache-dir target/mypy $(PYTHON_SOURCES)

$(LINTERS)/ruff:
	python3 -m venv $(dir $(LINTERS))
	$(LINTERS)/pip install -q ruff==0.17.8 mypy==2.5.0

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
