"""Batched neuroevolution of spiking and sigmoid racing controllers in JAX.

`evolve` trains, `resume` continues and `load` opens a run. `Environment`, `Controller` and
`Algorithm` are the classes to extend.
"""

# Each is imported on first use, so that --help answers at once.
__lazy_modules__ = [
    "jaxevo.config",
    "jaxevo.controllers.base",
    "jaxevo.envs.base",
    "jaxevo.envs.scene",
    "jaxevo.errors",
    "jaxevo.evolution.base",
    "jaxevo.runs.agent",
    "jaxevo.runs.launch",
    "jaxevo.runs.progress",
    "jaxevo.runs.run",
    "jaxevo.spaces",
]

import importlib.util
from types import ModuleType

from jaxevo.config import Config
from jaxevo.controllers.base import Controller, Trace, WeightMatrix
from jaxevo.envs.base import Environment, Episode
from jaxevo.envs.scene import Scene
from jaxevo.errors import InputError, SimulatorError
from jaxevo.evolution.base import Algorithm, Population
from jaxevo.runs.agent import Agent
from jaxevo.runs.launch import evolve, resume
from jaxevo.runs.progress import Update
from jaxevo.runs.run import Run, load
from jaxevo.spaces import Channel, Spaces

__version__ = "0.2.0"
__all__ = [
    "Agent",
    "Algorithm",
    "Channel",
    "Config",
    "Controller",
    "Environment",
    "Episode",
    "InputError",
    "Population",
    "Run",
    "Scene",
    "SimulatorError",
    "Spaces",
    "Trace",
    "Update",
    "WeightMatrix",
    "evolve",
    "load",
    "resume",
]


def __getattr__(name: str) -> ModuleType:
    """Makes `jaxevo.plots` and the other modules work after a plain `import jaxevo`."""
    if name.isidentifier() and importlib.util.find_spec(f"{__name__}.{name}"):
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
