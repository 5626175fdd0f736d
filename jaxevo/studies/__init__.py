"""Studies of many trainings: `sweep` trains a grid of settings, and `compare` judges runs."""

__lazy_modules__ = ["jaxevo.studies.comparison", "jaxevo.studies.sweeps"]

from jaxevo.studies.comparison import Comparison, compare
from jaxevo.studies.sweeps import Sweep, sweep

__all__ = ["Comparison", "Sweep", "compare", "sweep"]
