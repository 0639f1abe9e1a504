PYTHON ?= python3
BIN := .venv/bin
export PATH := $(CURDIR)/$(BIN):$(CURDIR)/.venv/redis/bin:$(PATH)
# uv installs no bytecode, so Python must be free to keep what it compiles.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test quick lint docs install redis lock

run: .venv/serving
	$(BIN)/bone serve --demo

# A third worker uses the time in which the others wait for their servers.
test: install redis
	$(BIN)/pytest -n 3 --dist loadgroup

# The tests that compile no forecaster and start no service.
QUICK := core/test_distributions core/test_inputs core/test_methods core/test_posteriors \
	core/test_segmentation core/test_traps files/test_clock files/test_forms files/test_reader \
	service/test_settings

quick: install
	$(BIN)/pytest -n 2 $(QUICK:%=tests/%.py)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Writes the parts of the reference that come from the code.
docs: install
	$(BIN)/python docs/generate.py

install: .venv/installed

INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python --no-deps

.venv/serving: pyproject.toml requirements.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv==0.13.15
	$(INSTALL) -r requirements.txt -e .
	touch $@

.venv/installed: .venv/serving requirements-dev.txt
	$(INSTALL) -r requirements-dev.txt
	touch $@

# Where neither way is open, the tests that need Redis are skipped, and say how to install it.
redis:
	@command -v redis-server >/dev/null \
	|| { [ "$$(id -u)" = 0 ] && command -v apt-get >/dev/null \
	     && apt-get update -qq && apt-get install -y -qq redis-server; } \
	|| { command -v micromamba >/dev/null \
	     && micromamba create -y -q -p $(CURDIR)/.venv/redis -c conda-forge redis-server; } \
	|| echo "redis-server is missing: sudo apt-get install redis-server, or brew install redis"

# `make lock` pins the dependencies again.
COMPILE := $(BIN)/uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate

lock: install
	$(COMPILE) pyproject.toml --extra mqtt -o requirements.txt
	$(COMPILE) pyproject.toml --extra dev -c requirements.txt | grep -vxFf requirements.txt > requirements-dev.txt
