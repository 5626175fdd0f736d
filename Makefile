PYTHON ?= python3
BIN := .venv/bin
EXPERIMENT ?= snn_track3
# With an NVIDIA GPU, install what lets JAX and the fused engine use it.
GPU := $(shell nvidia-smi -L >/dev/null 2>&1 && echo cuda)

.PHONY: run test lint torcs

run: .venv/run.stamp
	$(BIN)/python -m jaxevo.train experiment=$(EXPERIMENT) $(ARGS)

test: .venv/dev.stamp torcs
	$(BIN)/python -m pytest -n 2 --dist loadfile $(ARGS)

lint: .venv/dev.stamp
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# The tests race in real TORCS, once with a window, and record a video.
SYSTEM_PACKAGES := torcs gcc libc6-dev xvfb libgl1-mesa-dri ffmpeg
torcs:
	@dpkg -s $(SYSTEM_PACKAGES) >/dev/null 2>&1 || { \
	  sudo=$$([ "$$(id -u)" = 0 ] || echo sudo); $$sudo apt-get update && \
	  $$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y $(SYSTEM_PACKAGES); }

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/run.stamp: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable ".$(if $(GPU),[cuda])"
	touch $@

.venv/dev.stamp: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable ".[dev$(GPU:%=,%)]"
	touch $@
