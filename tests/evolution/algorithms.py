"""Every registered search over genomes, and EP with each of its other selections."""

import pkgutil

from jaxevo.config.registry import REGISTRY
from jaxevo.evolution.base import Algorithm
from jaxevo.evolution.ep import EP

_CLASSES = {name: pkgutil.resolve_name(path) for name, path in REGISTRY["algorithm"].items()}
del _CLASSES["map_elites"]  # it needs measures, and has tests of its own

ALGORITHMS = {name: cls() for name, cls in _CLASSES.items() if issubclass(cls, Algorithm)} | {
    "ep_tournament": EP(selection="tournament", self_adaptive=True),
    "ep_round_robin": EP(selection="round_robin", hall_of_fame=5, limit=3.0),
}
