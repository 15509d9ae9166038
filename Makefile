PYTHON ?= python3
BIN := .venv/bin
CONSTRAINT := --constraint requirements.lock
INSTALL := $(BIN)/python -m pip install --quiet $(CONSTRAINT) --editable

.PHONY: demo wheel test test-slow rates docs check test-packaging bench bench-first-runs bench-gate bench-billion bench-docs lock

demo: .venv/.demo
	@mkdir -p out
	$(BIN)/scoresweep demo --report out/demo.html

# The wheel has its kernels and the report's script built already: see hatch_build.py.
wheel: .venv/.wheel
	HATCH_BUILD_HOOKS_ENABLE=true $(BIN)/hatchling build --target wheel

PYTEST := $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

test: .venv/.dev
	$(PYTEST) -m "not slow and not packaging"

test-slow: .venv/.dev
	$(PYTEST) -m "slow and not packaging"

# Runs the seeded simulations, and writes their tables into docs/. ONLY=watch picks some.
rates: .venv/.dev
	$(BIN)/python -m tests.rates $(ONLY)

# Writes the generated parts of docs/reference/, and builds the site in out/site/.
docs: .venv/.dev
	$(BIN)/python -m tests.docs.reference
	$(BIN)/mkdocs build --strict

check: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test-packaging: .venv/.dev
	$(BIN)/pytest -m packaging

BENCH := $(BIN)/pytest --benchmark-columns=median,min,max,rounds --benchmark-sort=min

bench: .venv/.dev
	@mkdir -p out
	$(BENCH) benchmarks -m "not first_runs and not gate and not billion" --benchmark-json=out/bench.json

bench-first-runs: .venv/.dev
	@mkdir -p out
	$(BENCH) benchmarks/first_runs --benchmark-json=out/first-runs.json

bench-gate: .venv/.dev
	@mkdir -p out
	$(BENCH) benchmarks -m gate --benchmark-json=out/gate.json

bench-billion: .venv/.dev
	@mkdir -p out
	$(BENCH) benchmarks -m billion --benchmark-json=out/billion.json

bench-docs: bench-first-runs bench
	$(BIN)/python -m benchmarks.tables.publish out/first-runs.json out/bench.json out/billion.json

# Needs uv. The lock holds versions only, for every platform and supported Python.
lock:
	uv pip compile pyproject.toml --all-extras --universal --python-version 3.11 \
		--no-header --no-annotate --quiet | sed -E 's/\[[^]]*\]//' > requirements.lock

.venv/pyvenv.cfg:
	@$(PYTHON) -c 'import sys; sys.exit(0 if sys.version_info >= (3, 11) else "scoresweep needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/.demo: .venv/pyvenv.cfg pyproject.toml requirements.lock
	$(INSTALL) ".[report]"
	@touch $@

.venv/.wheel: .venv/.demo
	$(BIN)/python -m pip install --quiet $(CONSTRAINT) hatchling
	@touch $@

.venv/.dev: .venv/pyvenv.cfg pyproject.toml requirements.lock
	$(INSTALL) ".[dask,delta,dev,iceberg,report,sql]"
	@touch $@ .venv/.demo .venv/.wheel
