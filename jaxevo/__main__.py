"""The `jaxevo` console script: `jaxevo train ...` is `python -m jaxevo.train ...`."""

import runpy
import sys

from jaxevo import cli
from jaxevo._internal.errors import unknown

COMMANDS = {
    "train": "train an experiment, or resume a run",
    "evaluate": "score a run's champions, in the twin or the real simulator",
    "report": "draw runs as one HTML page",
    "torcs": "drive, serve and race in real TORCS",
    "export": "save a champion as a function that needs only JAX",
    "publish": "copy a run's champions and metrics into a small run folder",
}


def main() -> None:
    """Runs the command that the first argument names."""
    name = sys.argv[1] if len(sys.argv) > 1 else "--help"
    if cli.wants_help([name]):
        print("usage: jaxevo COMMAND [key=value ...] [--help]\n")
        print("\n".join(f"  {command:10}{about}" for command, about in COMMANDS.items()))
        return
    with cli.command():
        if name not in COMMANDS:
            raise unknown("command", name, COMMANDS)
    del sys.argv[1]
    sys.path.append("")  # an experiment may name a module in this folder, as under `python -m`
    runpy.run_module(f"jaxevo.{name}", run_name="__main__")


if __name__ == "__main__":
    main()
