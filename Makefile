# A version or an interpreter's path. uv uses an installed interpreter, and otherwise downloads one.
PYTHON ?= $(shell cat .python-version)
BIN := .venv/bin
LOCAL_UV := .venv-uv/bin/uv
UV := $(or $(shell command -v uv),$(LOCAL_UV))
INSTALL := $(UV) pip install --only-binary :all:
COMPILE := $(UV) pip compile -q --upgrade --universal --python $(PYTHON) --only-binary :all: \
	--no-header --no-annotate

.PHONY: run test docs format pins

run: .venv/.runs
	$(BIN)/gridcore dashboard $(ARGS)

test: .venv/.tests .venv-openenv/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/zensical build --strict --clean
	$(BIN)/pytest -rs $(ARGS)

docs: .venv/.tests
	$(BIN)/python docs/generate_reference.py
	$(BIN)/zensical build --strict --clean

format: .venv/.tests
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .

# Pins the latest release of each package that resolves.
pins: | $(UV)
	$(COMPILE) pyproject.toml --all-extras --group dev -o requirements-dev.txt
	$(COMPILE) pyproject.toml -c requirements-dev.txt -o requirements.txt
	$(COMPILE) --group openenv -o requirements-openenv.txt

# From the root directory, because pyenv's python3 obeys .python-version, and fails in the
# checkout if that version is not installed.
$(LOCAL_UV):
	cd / && python3 -m venv "$(CURDIR)/.venv-uv"
	.venv-uv/bin/python -m pip install -q --only-binary :all: uv

# An environment of the right Python version is kept, with whatever the user installed in it.
.venv/.created: .python-version | $(UV)
	$(BIN)/python -V 2> /dev/null | grep -qF "Python $$(cat $<)." \
		|| $(UV) venv --clear --seed --python $(PYTHON) .venv
	@touch $@

.venv/.runs: requirements.txt pyproject.toml .venv/.created
	$(INSTALL) --python .venv --compile-bytecode -r requirements.txt
	$(UV) pip install --python .venv --no-deps -e .
	@echo "Compiling the engine, once..."
	$(BIN)/python -m compileall -q gridcore
	$(BIN)/gridcore run storm-0 --policy planner > /dev/null
	@touch $@

.venv/.tests: requirements-dev.txt .venv/.runs
	$(INSTALL) --python .venv -r requirements-dev.txt
	@touch $@

.venv-openenv/.installed: requirements-openenv.txt .python-version | $(UV)
	$(UV) venv --clear --python $(PYTHON) .venv-openenv
	$(INSTALL) --python .venv-openenv -r requirements-openenv.txt
	@touch $@
