"""The `jaxevo` console script: `jaxevo train ...` is `python -m jaxevo.train ...`."""

import runpy
import sys

from jaxevo import cli

COMMANDS = {
    "train": "train an experiment, or resume a run",
    "sweep": "train every combination of some keys' values",
    "compare": "score runs alike, and test them against a baseline",
    "evaluate": "score a run's champions, in the twin or the real simulator",
    "report": "draw runs as one HTML page",
    "torcs": "drive, serve and race in real TORCS",
    "export": "save a champion as a function that needs only JAX",
    "publish": "copy a run's champions and metrics into a small run folder",
}


def main() -> None:
    """Runs the command that the first argument names."""
    with cli.command():
        name = cli.choose("jaxevo", sys.argv[1:], COMMANDS)
    del sys.argv[1]
    sys.path.append("")  # an experiment may name a module in this folder, as under `python -m`
    runpy.run_module(f"jaxevo.{name}", run_name="__main__")


if __name__ == "__main__":
    main()
