"""Batched neuroevolution of spiking and sigmoid racing controllers in JAX.

`evolve` trains, `resume` continues and `load` opens a run. `sweep` trains a grid of settings, and
`compare` judges them. `Environment`, `Controller` and `Algorithm` are the classes to extend.
"""

# Each is imported on first use, so that --help answers at once.
__lazy_modules__ = [
    "jaxevo.config.schema",
    "jaxevo.controllers.base",
    "jaxevo.controllers.module",
    "jaxevo.controllers.neurons.base",
    "jaxevo.envs.base",
    "jaxevo.envs.game",
    "jaxevo.envs.scene",
    "jaxevo._internal.errors",
    "jaxevo.evolution.base",
    "jaxevo.evaluation.agent",
    "jaxevo.training.launch",
    "jaxevo.training.minimize",
    "jaxevo.training.progress",
    "jaxevo.runs.run",
    "jaxevo.spaces",
    "jaxevo.studies.comparison",
    "jaxevo.studies.sweeps",
]

import importlib.util
import sys
from types import ModuleType

from jaxevo._internal.errors import InputError, SimulatorError
from jaxevo._internal.version import __version__ as __version__
from jaxevo.config.schema import Config
from jaxevo.controllers.base import Controller, Trace, WeightMatrix
from jaxevo.controllers.module import Module
from jaxevo.controllers.neurons.base import Neuron
from jaxevo.envs.base import Environment, Episode
from jaxevo.envs.game import Game
from jaxevo.envs.scene import Scene
from jaxevo.evaluation.agent import Agent
from jaxevo.evolution.base import Algorithm, Population
from jaxevo.runs.run import Run, load
from jaxevo.spaces import Channel, Spaces
from jaxevo.studies.comparison import Comparison, compare
from jaxevo.studies.sweeps import Sweep, sweep
from jaxevo.training.launch import evolve, resume
from jaxevo.training.minimize import minimize
from jaxevo.training.progress import Update

__all__ = [
    "Agent",
    "Algorithm",
    "Channel",
    "Comparison",
    "Config",
    "Controller",
    "Environment",
    "Episode",
    "Game",
    "InputError",
    "Module",
    "Neuron",
    "Population",
    "Run",
    "Scene",
    "SimulatorError",
    "Spaces",
    "Sweep",
    "Trace",
    "Update",
    "WeightMatrix",
    "compare",
    "evolve",
    "load",
    "minimize",
    "resume",
    "sweep",
]


def __getattr__(name: str) -> ModuleType:
    """Makes `jaxevo.plots` and the other modules work after a plain `import jaxevo`."""
    if name.isidentifier() and importlib.util.find_spec(f"{__name__}.{name}"):
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


class _Package(ModuleType):
    """`sweep` and `compare` stay functions, even once the commands of those names are imported."""

    def __setattr__(self, name: str, value: object) -> None:
        if not (name in __all__ and isinstance(value, ModuleType)):
            super().__setattr__(name, value)


sys.modules[__name__].__class__ = _Package
