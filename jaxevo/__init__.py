"""Batched neuroevolution of spiking and sigmoid racing controllers in JAX.

`evolve` trains, `resume` continues and `load` opens a run. `Environment`, `Controller` and
`Algorithm` are the classes to extend.
"""

import lazy_loader

# The names are listed in __init__.pyi and imported on first use, so that --help answers at once.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
