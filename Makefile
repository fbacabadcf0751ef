PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip --disable-pip-version-check
INSTALLED := $(VENV)/installed
TOOLS := $(VENV)/tools.txt
SOURCES := pyproject.toml Cargo.toml Cargo.lock crates/core/Cargo.toml \
	$(shell find crates/core/src -name '*.rs')

.PHONY: example install quick test lint clippy check-wheel docs figure peers fixtures benchmark

example: $(INSTALLED)
	$(BIN)/kernelts smooth examples/data/nile.csv -y volume -x year --bands --effects effects.csv \
		--plot fit.png -o fit.csv
	$(BIN)/kernelts table fit.csv.json --with-ols
	@echo "The plot is fit.png, and the curve with its band is in fit.csv."
	@echo "To go on: source $(BIN)/activate; kernelts --help"

install: $(INSTALLED)

# Each of these stops make with one line, when a recipe that needs the program is about to run.
is_at_least = $(shell $(1) --version 2>/dev/null | awk '{ split($$2, own, "."); split("$(2)", least, "."); \
	if (own[1] * 1000 + own[2] >= least[1] * 1000 + least[2]) print "yes" }')
need_python = $(if $(call is_at_least,$(PYTHON),3.11),,$(error kernelts needs Python 3.11 or later, \
	and $(PYTHON) is missing or older. Install it, or name it as in: make PYTHON=python3.12))
need_cargo = $(if $(call is_at_least,cargo,1.95),,$(error kernelts needs cargo from Rust 1.95 or \
	later. Install Rust with rustup, or run: rustup update))

$(BIN)/python:
	$(need_python)$(need_cargo)
	$(PYTHON) -m venv $(VENV)

# pip builds the extension in release mode.
$(INSTALLED): $(SOURCES) | $(BIN)/python
	$(need_cargo)
	@echo "Compiling the Rust core and installing kernelts in $(VENV)."
	@echo "The first time, this takes about five minutes on two cores, and less on more."
	$(PIP) install --quiet --editable .
	@$(BIN)/python -m compileall -q cli
	@touch $@

# Asking pip for the extras themselves would compile the extension again.
$(TOOLS): pyproject.toml | $(INSTALLED)
	@echo "Installing the tools for tests and linting."
	@$(BIN)/python -c 'import tomllib; \
		extras = tomllib.load(open("pyproject.toml", "rb"))["project"]["optional-dependencies"]; \
		print(*extras["test"], *extras["lint"], sep="\n")' > $@.new
	$(PIP) install --quiet --requirement $@.new
	@mv $@.new $@

quick: $(INSTALLED) $(TOOLS)
	$(BIN)/python -m pytest --quiet --numprocesses 2 -m 'not slow'

test: quick
	$(BIN)/python -m pytest --quiet --numprocesses 2 -m slow
	cargo test --release --locked --features emulated-widths

lint: $(INSTALLED) $(TOOLS) clippy
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	cargo fmt --check

clippy: | $(BIN)/python
	PYO3_PYTHON=$(abspath $(BIN)/python) cargo clippy --locked --all-targets --all-features -- -D warnings

# Installs a wheel in a new environment outside the checkout, and runs the main job there.
check-wheel: $(INSTALLED)
	set -e; work=$$(mktemp -d); trap 'rm -rf "$$work"' EXIT; \
	$(PIP) wheel --quiet --no-deps --wheel-dir "$$work" .; \
	$(PYTHON) -m venv "$$work/env"; \
	cp examples/data/engel.csv "$$work"; cd "$$work"; \
	env/bin/python -m pip install --quiet --no-compile kernelts-*.whl; \
	env/bin/kernelts smooth engel.csv -y foodexp -x income -o fit.csv; \
	test -s fit.csv; test -s fit.csv.json; \
	test -s env/lib/python*/site-packages/kernelts/sidecar.schema.json

docs: $(INSTALLED)
	$(BIN)/python docs/generate_reference.py > docs/reference.md

figure: $(INSTALLED)
	$(BIN)/kernelts smooth examples/data/nile.csv -y volume -x year --bands \
		-o /dev/null --plot docs/nile.png

peers: $(INSTALLED)
	$(PIP) install --quiet --editable '.[test,peers]'

fixtures: peers
	$(BIN)/python fixtures/generate_kernel_fixtures.py
	$(BIN)/python fixtures/generate_band_fixtures.py
	$(BIN)/python fixtures/generate_ridge_fixtures.py
	$(BIN)/python fixtures/generate_discontinuity_fixtures.py
	$(BIN)/python fixtures/generate_panel_fixtures.py
	Rscript fixtures/generate_family_fixtures.R
	Rscript fixtures/generate_quantile_fixtures.R
	Rscript fixtures/generate_semiparametric_fixtures.R

benchmark: peers
	$(BIN)/python benchmarks/speed.py
	$(BIN)/python benchmarks/batch.py
