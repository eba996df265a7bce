PREFIX ?= /usr/local
# Where libraries go: a folder of PREFIX, such as lib64, or a whole path.
LIBDIR ?= lib
# The compiler of the MPI that the drop-in for PnetCDF is built with.
MPICC ?= mpicc
# FC, MPIFC and MPICXX may name the other compilers. Without them, gfortran and those beside MPICC are
# tried; FC= and MPIFC= leave Fortran out.
# Real files from other writers, and where conda-forge's packages are or will be installed. The
# tests that need one of these are left out, with a notice, if it is empty.
PINC_CORPUS ?= $(wildcard ../shared/corpus)
PINC_PEERS ?= $(if $(shell command -v micromamba),$(HOME)/.cache/pinc-peers)
# Whether this is root, with the namespaces and FUSE that GlusterFS and Slurm need. If it is empty,
# `make test` leaves them out, with a notice.
CLUSTER_ROOT ?= $(shell [ "$$(id -u)" = 0 ] && [ -c /dev/fuse ] && unshare -n -m true && echo yes)
# Where the benchmarks put their files, on how many ranks they run, how often, and after how many
# seconds a run of MPI-IO is given up.
BENCH_DIR ?= target
RANKS ?= 2
TURNS ?= 1
PATIENCE ?= 12
LAST_RELEASE := 4fd5400
# How many jobs meet a fault, on which wires, and for how long each parser is fuzzed.
WIRES ?= tcp,shm,ucx
JOBS ?= 3000
SECONDS ?= 600

TARGET := $(or $(CARGO_TARGET_DIR),target)
RELEASE := $(TARGET)/$(if $(CARGO_BUILD_TARGET),$(CARGO_BUILD_TARGET)/)release
RUN := $(RELEASE)/pinc run
# The scripts take it relative to PREFIX.
LIB := LIBDIR="$(if $(filter /%,$(firstword $(LIBDIR))),$$(realpath -ms --relative-to="$(PREFIX)" "$(LIBDIR)"),$(LIBDIR))"
TOOLS := tests/with-tools
EVERYTHING := --locked --workspace --all-features
C_SOURCES := $(filter-out bench/adios2.c,\
	$(wildcard pinc-ffi/examples/*.c tests/c/*.c tests/c/*/*.c bench/*.c))
# What needs MPI is compiled by the tests, with the same warnings.
FORTRAN_SOURCES := $(wildcard fortran/examples/*90 tests/fortran/*.f90) tests/fortran/sections.F90 \
	bench/weather.F90
BENCH_PREFIX := target/bench
COMPARE := PINC_CORPUS="$(PINC_CORPUS)" PINC_PEERS="$(PINC_PEERS)" python3 -B bench/compare \
	--prefix $(BENCH_PREFIX) --ranks $(RANKS) --turns $(TURNS) --repeats 3 \
	--patience $(PATIENCE) --dir "$(BENCH_DIR)"
E3SM := e3sm_f e3sm_f_decomp e3sm_g e3sm_g_decomp
SCRIPTS := bench/compare bench/chart.py bench/cluster bench/commands bench/netcdf4
PYTHON_SOURCES := $(SCRIPTS) api api/generate bench/*.py fuzz/seeds.py python tests/python \
	tests/fortran package/spack
LINTERS := target/linters/bin
WARNINGS := -Wall -Wextra -Werror
C_FLAGS := $(WARNINGS) -fsyntax-only -Iinclude -DWITH_PINC

.PHONY: dist wheel semver test-quick
.PHONY: demo test test-cluster lint soak fuzz install install-mpi api surface bench bench-more
.PHONY: bench-patterns bench-commands bench-python bench-hosts bench-cluster bench-rust
.PHONY: bench-fortran bench-install bench-netcdf4 bench-wheel bench-xarray bench-floors

demo:
	cargo build --locked --release -p pinc-cli -p pinc-core --bin pinc --example heat
	mkdir -p target/demo
	$(RUN) -n 4 -- $(RELEASE)/examples/heat start target/demo/heat.nc
	$(RUN) -n 3 -- $(RELEASE)/examples/heat restart target/demo/heat.nc

test:
	tests/install-oracles "$(PINC_PEERS)"
	$(TOOLS) cargo build $(EVERYTHING)
	PINC_CORPUS="$(abspath $(PINC_CORPUS))" PINC_PEERS="$(abspath $(PINC_PEERS))" \
		UCX_NET_DEVICES=lo $(TOOLS) cargo test $(EVERYTHING) -- --include-ignored \
		$(if $(PINC_CORPUS),,--skip corpus_) $(if $(PINC_PEERS),,--skip conda_) \
		$(if $(CLUSTER_ROOT),,--skip root_)
	$(if $(CLUSTER_ROOT),tests/cluster/run $(TARGET)/debug gluster slurm)
	PINC_CORPUS="$(abspath $(PINC_CORPUS))" PINC_PEERS="$(abspath $(PINC_PEERS))" $(TOOLS) tests/python/run
	$(if $(PINC_PEERS),$(TOOLS) tests/packaging "$(abspath $(PINC_PEERS))")
	@$(if $(PINC_CORPUS),,echo "Not run: the tests on other writers' files. Set PINC_CORPUS.")
	@$(if $(PINC_PEERS),,echo "Not run: the tests on conda-forge's packages. Install micromamba.")
	@$(if $(CLUSTER_ROOT),,echo "Not run: the tests on GlusterFS and Slurm. They need root.")
	@echo "Not run: the tests on NFS and RDMA. They are in make test-cluster."

# What needs only Rust: the tests of each crate, and those of the engine. It installs nothing.
test-quick:
	PINC_WITHOUT_UCX=1 cargo test --locked --all-features
	cargo test --locked -p pinc-tests --no-default-features --test background --test cluster \
		--test engine --test layers
	@echo "Not run: the tests that need UCX, other libraries, compilers or Python. They are in make test."

# GlusterFS, Slurm, NFS and soft-RoCE on this machine, as root.
test-cluster:
	tests/install-oracles "$(PINC_PEERS)"
	cargo build $(EVERYTHING) --bins --examples
	PINC_SEEDS=300 cargo test $(EVERYTHING) --test property -- --ignored root_
	PINC_PEERS="$(abspath $(PINC_PEERS))" tests/cluster/run $(TARGET)/debug gluster slurm nfs rdma

lint: $(LINTERS)/ruff
	tests/install-oracles
	api/generate check
	cargo fmt --all --check
	cargo fmt --manifest-path fuzz/Cargo.toml --check
	$(TOOLS) cargo clippy $(EVERYTHING) --all-targets -- -D warnings
	cargo clippy --locked -- -D warnings
	cargo clippy --locked --manifest-path fuzz/Cargo.toml --target-dir $(TARGET) -- -D warnings
	RUSTDOCFLAGS="-D warnings" cargo doc --locked --no-deps --all-features
	gcc -std=c99 $(C_FLAGS) $(C_SOURCES)
	$(TOOLS) g++ -std=c++17 $(C_FLAGS) tests/c/*.cpp
	gcc $(C_FLAGS) tests/doubles/*.c
	mkdir -p target/fortran
	CFLAGS="$(WARNINGS)" FCFLAGS="$(WARNINGS)" $(TOOLS) fortran/compile plain target/fortran gcc gfortran -Iinclude
	$(TOOLS) gfortran $(WARNINGS) -std=f2018 -fsyntax-only -Jtarget/fortran $(FORTRAN_SOURCES)
	$(LINTERS)/ruff check $(PYTHON_SOURCES)
	$(LINTERS)/ruff format --check $(PYTHON_SOURCES)
	$(LINTERS)/mypy --strict --scripts-are-modules --cache-dir target/mypy $(SCRIPTS)
	cd api && ../$(LINTERS)/mypy --strict --cache-dir ../target/mypy generate .
	tests/python/run --mypy

$(LINTERS)/ruff:
	python3 -m venv $(dir $(LINTERS))
	$(LINTERS)/pip install -q ruff==0.17.8 mypy==2.5.0

soak:
	tests/install-oracles "$(PINC_PEERS)"
	PINC_PEERS="$(abspath $(PINC_PEERS))" $(TOOLS) tests/python/run --install
	PINC_PEERS="$(abspath $(PINC_PEERS))" $(TOOLS) $(TARGET)/debug/drill soak $(WIRES) $(JOBS)

fuzz:
	PINC_CORPUS="$(abspath $(PINC_CORPUS))" fuzz/run $(SECONDS)

# Against PnetCDF. It fails if a gain is below its target.
bench: bench-install
	status=0; for transport in shm tcp; do \
		$(COMPARE) --transport $$transport --chart target/$$transport.svg || status=1; \
	done; $(COMPARE) --durable || status=1; exit $$status

# The same for other patterns, the commands, Python and netCDF-4; and several hosts and the Rust API.
bench-more:
	$(MAKE) -k -j1 bench-patterns bench-fortran bench-commands bench-python bench-xarray \
		bench-netcdf4 bench-hosts bench-rust bench-floors

bench-patterns: bench-install
	$(COMPARE) --only strided transposed each $(if $(PINC_CORPUS),$(E3SM))

# pinc beside the bare system calls, and ten times the size. The long runs need 8 GiB of disk.
bench-floors: bench-install
	bench/floors $(BENCH_PREFIX) $(RANKS) "$(BENCH_DIR)"

bench-fortran: bench-install
	bench/fortran $(BENCH_PREFIX) $(RANKS) "$(BENCH_DIR)"

bench-commands: bench-install
	PINC_PEERS="$(PINC_PEERS)" bench/commands $(RELEASE)/pinc --ranks $(RANKS) --dir "$(BENCH_DIR)"

bench-wheel: bench-install
	python3 -m venv target/bench-python
	PINC_PREBUILT=$(RELEASE) target/bench-python/bin/pip install -q . -r tests/python/requirements.txt

bench-netcdf4: bench-wheel
	PINC_PEERS="$(PINC_PEERS)" bench/netcdf4 $(BENCH_PREFIX) --ranks $(RANKS) --turns $(TURNS) \
		--python target/bench-python/bin/python --dir "$(BENCH_DIR)"

bench-python: bench-wheel
	$(RUN) -n $(RANKS) -- target/bench-python/bin/python bench/arrays.py "$(BENCH_DIR)"

bench-xarray: bench-wheel
	target/bench-python/bin/python bench/datasets.py "$(BENCH_DIR)"

bench-hosts: bench-install
	bench/hosts $(BENCH_PREFIX) "$(BENCH_DIR)"

# Against PnetCDF on GlusterFS, as root. COUNT=1 counts the system calls on the file instead.
bench-cluster: bench-install
	PINC_PEERS="$(abspath $(PINC_PEERS))" LIMIT=3600 tests/cluster/namespaces/up 2 with-gluster \
		bench/cluster $(BENCH_PREFIX) --turns $(TURNS) $(if $(COUNT),--count)

bench-rust: bench-install
	cargo build --locked --release -p pinc-bench
	$(RUN) -n $(RANKS) -- $(RELEASE)/pinc-bench "$(BENCH_DIR)"
	$(RUN) -n $(RANKS) -- $(RELEASE)/pinc-bench "$(BENCH_DIR)" particles
	for ranks in 1 $(RANKS); do \
		$(RUN) -n $$ranks -- $(RELEASE)/pinc-bench "$(BENCH_DIR)" background || exit; \
	done

bench-install:
	tests/install-oracles "$(PINC_PEERS)"
	$(MAKE) install PREFIX=$(BENCH_PREFIX) LIBDIR=lib DESTDIR=

install:
	built="$$(package/build)" && $(LIB) pinc-ffi/package/install "$$built" "$(DESTDIR)$(PREFIX)"
	$(LIB) fortran/install "$(DESTDIR)$(PREFIX)"

install-mpi: install
	$(LIB) MPICC="$(MPICC)" mpi/package/install "$(DESTDIR)$(PREFIX)"

# Into dist/: the sources with all crates, for a build with no network; and Python's manylinux wheel.
dist:
	package/archive dist

wheel:
	package/wheel "$(PINC_PEERS)" dist

# The signatures of the Rust API against those of the last release. It needs cargo-semver-checks.
semver:
	cargo semver-checks -p pinc-core -p pinc-comm --baseline-rev $(LAST_RELEASE) --release-type minor

# Rewrites the headers and libpinc's exports from the table in api/, and the manual pages from the help.
api:
	api/generate write
	PINC_WRITE_SURFACE=1 cargo test --locked -p pinc-cli --bin pinc manual_pages

# Adds new public names to their records in tests/surface.
surface:
	cargo build $(EVERYTHING)
	PINC_WRITE_SURFACE=1 cargo test $(EVERYTHING) --test promises surface
	PINC_WRITE_SURFACE=1 PINC_PEERS= tests/python/run -k surface
