# Every target sets up what it needs in $(VENV). Choose the interpreter with PYTHON=python3.12.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip --disable-pip-version-check install --quiet
PARALLEL ?= --numprocesses=auto --maxprocesses=4 --dist=worksteal
# These have a process of their own, since JAX starts threads and other tests fork.
JAX_TESTS := tests/integrations/test_jax.py
C_FILES := $(shell find csrc -type f)

.PHONY: bench demo wheel test test-pygames test-mujocos test-slow test-install test-conda test-integrations lint sanitize model cross clean

demo: $(VENV)/.built
	@$(BIN)/python -m bench.demo

test: $(VENV)/.built $(VENV)/.test
	$(BIN)/python -m pytest $(PARALLEL) $(PYTEST_ARGS)

test-integrations: $(VENV)/.built $(VENV)/.test $(VENV)/.integrations
	$(BIN)/python -m pytest tests/integrations --ignore=$(JAX_TESTS) --timeout=300 $(PYTEST_ARGS)
	$(BIN)/python -m pytest $(JAX_TESTS) --timeout=300 $(PYTEST_ARGS)

test-slow: $(VENV)/.built $(VENV)/.test
	$(BIN)/python -m pytest -m slow $(PARALLEL) $(PYTEST_ARGS)

test-pygames: $(VENV)/.built $(VENV)/.test
	PATH="$(abspath $(BIN)):$$PATH" tests/raster/other_pygames.sh

test-mujocos: $(VENV)/.built $(VENV)/.test
	PATH="$(abspath $(BIN)):$$PATH" tests/envs/mujoco/other_releases.sh

# These three need gcc's sanitizers; spin; and gcc-aarch64-linux-gnu with qemu-user.
sanitize: $(VENV)/.built $(VENV)/.test $(VENV)/.cmake
	PATH="$(abspath $(BIN)):$$PATH" PARALLEL="$(PARALLEL)" tests/native/sanitize.sh $(PYTEST_ARGS)

model:
	tests/native/model.sh

cross: $(VENV)/.built $(VENV)/.cmake
	PATH="$(abspath $(BIN)):$$PATH" tests/native/cross.sh

lint: $(VENV)/.built $(VENV)/.test $(VENV)/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	find bench csrc docs tests -name '*.[ch]' | xargs $(BIN)/clang-format --dry-run -Werror

wheel: $(VENV)/.packaging
	PATH="$(abspath $(BIN)):$$PATH" tools/build_wheel.sh

test-install: $(VENV)/.packaging $(if $(filter wheel,$(or $(ROUTES),wheel)),wheel)
	$(BIN)/python tools/check_install.py $(ROUTES)

# conda-forge's Python lacks functions that others have, and its newest is ahead of most systems'.
test-conda: $(VENV)/.packaging
	@command -v micromamba >/dev/null || { echo "$@ needs micromamba on the PATH." >&2; exit 1; }
	rm -rf build/conda
	micromamba create --quiet --yes --prefix "$(abspath build/conda)" \
	    --override-channels --channel conda-forge python pip
	$(BIN)/python tools/check_install.py --no-mujoco --python "$(abspath build/conda)/bin/python" sdist

# PufferLib pins an old PyTorch, yet runs beside the one that Stable-Baselines3 brings.
bench: $(VENV)/.built $(VENV)/.bench
	-$(PIP) --no-deps pufferlib-core==3.0.23
	$(BIN)/python -m compileall -q shmvec  # as pip does, or start-up would include the compiling
	$(BIN)/python -m bench.report $(BENCH_ARGS)

clean:
	rm -rf $(VENV) build dist

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.built: pyproject.toml $(C_FILES) | $(BIN)/python
	$(PIP) --editable .
	touch $@

# torch goes first, so that SB3 does not choose a version, and Gymnasium and NumPy stay as they are.
# RLlib's extra would pin another Gymnasium, so the last line names the rest of what it needs.
$(VENV)/.integrations: $(VENV)/.test
	$(BIN)/python -m pip freeze | grep -iE '^(gymnasium|numpy)==' > $@.txt
	$(PIP) --constraint $@.txt torch==2.13.0
	echo torch==2.13.0 >> $@.txt
	$(PIP) --constraint $@.txt stable-baselines3==2.9.2 ray==2.61.0 tqdm matplotlib
	$(PIP) --constraint $@.txt --no-compile 'jax>=0.10,<0.11' tianshou==2.1.0 torchrl==0.15.0 \
	    rl-zoo3==2.9.2 dm-tree lz4 ormsgpack pyarrow pydantic scipy tensorboardX
	touch $@

$(VENV)/.packaging: | $(BIN)/python
	$(PIP) build 'auditwheel>=6' patchelf
	touch $@

$(VENV)/.cmake: | $(BIN)/python
	$(PIP) 'cmake>=3.26' ninja setuptools
	touch $@

# The packages of one extra, without building shmvec again.
$(VENV)/.%: pyproject.toml | $(VENV)/.built
	$(BIN)/python tools/extra.py $* > $@.txt
	$(PIP) --requirement $@.txt
	touch $@
