PYTHON ?= python3
BIN := .venv/bin
SEEDS ?= 0 1 2 3 4

# Without cached bytecode, every start spends seconds compiling torch.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint chaos bench

demo: .venv/installed
	@if [ -t 0 ] && [ -t 1 ]; then $(BIN)/ttt demo --port 0; else $(BIN)/ttt demo; fi

test: .venv/installed-dev
	deploy/servers.sh install
	tests/install-browser.sh
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile

bench: .venv/installed-dev
	$(BIN)/python -m benchmarks.speed $(or $(PHEME_ARCHIVE),../shared/data/pheme-five-events.tar.xz)

chaos: .venv/installed-dev
	$(BIN)/python -m tests.chaos $(SEEDS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# uv, because it installs torch in seconds where pip takes minutes.
$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet uv

.venv/installed: pyproject.toml | $(BIN)/uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --editable .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --editable '.[dev]'
	touch $@ .venv/installed
