PYTHON ?= python3.15
BIN := .venv/bin
EXPERIMENT ?= snn_track3
# With an NVIDIA GPU, install what lets JAX and the fused engine use it.
# CUDA 13 needs driver 580.
GPU := $(shell nvidia-smi --query-gpu=driver_version --format=csv,noheader 2>/dev/null \
  | awk 'NR == 1 && $$1 + 0 > 0 { print ($$1 + 0 >= 580 ? "cuda" : "cuda12") }')

.PHONY: run test lint docs system

run: .venv/run.stamp
	$(BIN)/python -m jaxevo.train experiment=$(EXPERIMENT) $(ARGS)

test: .venv/test.stamp
	$(BIN)/python -m pytest -n 2 --dist loadfile $(ARGS)

lint: .venv/lint.stamp
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache --no-logo
	$(BIN)/mypy

docs: .venv/docs.stamp
	$(BIN)/python -m docs.tools.stage
	$(BIN)/zensical build --clean --strict

# The tests race in real TORCS, once with a window, record a video, and need Box2D and h5py built.
SYSTEM_PACKAGES := torcs gcc libc6-dev xvfb libgl1-mesa-dri libegl1 ffmpeg swig g++ libhdf5-dev pkg-config
system:
	@[ "$$(dpkg-query -Wf '$${db:Status-Status}\n' $(SYSTEM_PACKAGES) 2>&1 | sort -u)" = installed ] || { \
	  sudo=$$([ "$$(id -u)" = 0 ] || echo sudo); $$sudo apt-get update && \
	  $$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y $(SYSTEM_PACKAGES); }

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/run.stamp: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable ".$(GPU:%=[%])"
	touch $@

.venv/test.stamp: | system

.venv/%.stamp: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable ".[$*$(GPU:%=,%)]"
	touch $@
