# Each target sets up what it needs in .venv, so a fresh clone needs only Python 3.15 and make.
PYTHON ?= $(if $(filter Windows_NT,$(OS)),py -3,python3)
VENV ?= .venv
BIN := $(VENV)/$(if $(filter Windows_NT,$(OS)),Scripts,bin)
BENCHMARKS ?= commands compiler logs flash subgroup proof sequencer_proof mining_speed mining paper typos \
	proof_mutations optimizer_control optimizer_fronts optimizer_paper optimizer

.PHONY: demo test check golden bench

demo: $(VENV)/product
	$(BIN)/patterncc demo -o out

# The tests already use every core, so each worker gets one thread.
test: export OMP_NUM_THREADS = 1
test: export OPENBLAS_NUM_THREADS = 1
test: $(VENV)/tools
	$(BIN)/python -m pytest -q -n auto --dist worksteal

check: $(VENV)/tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

golden: export PATTERNCC_UPDATE_GOLDEN = 1
golden: $(VENV)/tools
	$(BIN)/python -m pytest -q tests/test_golden.py tests/test_docs.py -k "expected_bytes or api_reference"

bench: $(VENV)/peers
	$(foreach name,$(BENCHMARKS),$(BIN)/python -m benchmarks.$(name) &&) echo done

$(VENV)/product: EXTRAS = crop
$(VENV)/tools: EXTRAS = crop,dev
$(VENV)/peers: EXTRAS = crop,dev,bench
$(VENV)/product $(VENV)/tools $(VENV)/peers: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable ".[$(EXTRAS)]"
	echo $(EXTRAS) > $@
