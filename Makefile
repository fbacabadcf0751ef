PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
INSTALLED := $(VENV)/installed
SOURCES := pyproject.toml Cargo.toml Cargo.lock crates/core/Cargo.toml \
	$(shell find crates/core/src -name '*.rs')

.PHONY: example install quick test lint clippy check-wheel docs figure peers fixtures benchmark

example: $(INSTALLED)
	$(BIN)/kernelts smooth examples/data/engel.csv -y foodexp -x income -o fit.csv

install: $(INSTALLED)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

# pip builds the extension in release mode.
$(INSTALLED): $(SOURCES) | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[test,lint]'
	$(BIN)/python -m compileall -q cli
	touch $@

quick: $(INSTALLED)
	$(BIN)/python -m pytest --quiet --numprocesses 2 -m 'not slow'

test: quick
	$(BIN)/python -m pytest --quiet --numprocesses 2 -m slow
	cargo test --release --locked --features emulated-widths

lint: $(INSTALLED) clippy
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
	$(BIN)/python -m pip wheel --quiet --no-deps --wheel-dir "$$work" .; \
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
	$(BIN)/python -m pip install --quiet --editable '.[peers]'

fixtures: peers
	$(BIN)/python fixtures/generate_kernel_fixtures.py
	$(BIN)/python fixtures/generate_band_fixtures.py
	$(BIN)/python fixtures/generate_ridge_fixtures.py
	$(BIN)/python fixtures/generate_discontinuity_fixtures.py
	$(BIN)/python fixtures/generate_panel_fixtures.py
	Rscript fixtures/generate_family_fixtures.R
	Rscript fixtures/generate_semiparametric_fixtures.R

benchmark: peers
	$(BIN)/python benchmarks/speed.py
	$(BIN)/python benchmarks/batch.py
