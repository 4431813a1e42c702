PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test stress lint setup benchmark

run: setup  ## Serve the site. For example: make run ARGS="--host 0.0.0.0"
	$(BIN)/python manage.py serve $(ARGS)

test: lint
	bash tests/install-servers.sh
	$(BIN)/pytest $(ARGS)

stress: .venv/dev-installed  ## Kills, overload, a full disk and a 20-minute soak.
	$(BIN)/pytest --capture=no tests/stress $(ARGS)

lint: .venv/dev-installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	CHARLESGPT_DATA_DIR=.venv/lint-data $(BIN)/mypy
	$(BIN)/lint-imports --no-cache

benchmark: .venv/dev-installed  ## See docs/performance.md for ARGS.
	$(BIN)/python -m benchmarks $(ARGS)

setup: .venv/installed

# On Linux the usual torch brings gigabytes of CUDA, so without a GPU try the CPU build first.
.venv/installed: requirements.txt
	$(PYTHON) -c 'import sys; sys.exit("Python 3.11 or later is needed." if sys.version_info < (3, 11) else 0)'
	$(PYTHON) -m venv .venv
	command -v nvidia-smi >/dev/null || [ "$$(uname)" != Linux ] || \
		$(BIN)/pip install --quiet --no-deps --retries 0 --timeout 15 \
		--index-url https://download.pytorch.org/whl/cpu "$$(grep '^torch==' requirements.txt)" || true
	$(BIN)/pip install --requirement requirements.txt
	touch $@

.venv/dev-installed: .venv/installed requirements-dev.txt
	$(BIN)/pip install --quiet --requirement requirements-dev.txt
	touch $@
