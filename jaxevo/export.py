"""Saves a champion in a form that runs without jaxevo."""

__lazy_modules__ = ["jaxevo.runs.run"]

import dataclasses
import sys
from collections.abc import Sequence

from jaxevo import cli
from jaxevo._internal.errors import require
from jaxevo._internal.files import write_atomic
from jaxevo.runs.run import load

_SUFFIXES = (".jaxexport", ".jax", ".bin", "")  # any other would promise another format


@dataclasses.dataclass
class Options:
    """Saves a champion with jax.export, as one function that needs only JAX.

    Attributes:
        run: A run folder, or pretrained:NAME.
        out: The file to write, as in driver.jaxexport.
        champion: The number of a run; by default the best.
        seed: Of the controller's own noise, if it has any.
        trust: Allows importing the classes that the run names.
    """

    run: str
    out: str
    champion: int | None = None
    seed: int = 0
    trust: bool = False


@cli.command()
def main(words: Sequence[str]) -> None:
    """Parses, exports and lists the function's inputs and outputs."""
    options = cli.parse(Options, words, "python -m jaxevo.export run=RUN out=FILE")
    out = cli.output_file("out", options.out)
    require(
        out.suffix.lower() in _SUFFIXES,
        f"out={options.out}: jaxevo does not write {out.suffix} files. It writes the format of "
        "jax.export, so end the name in .jaxexport.",
    )

    agent = load(options.run, trust=options.trust).champion(options.champion)
    exported = agent.export(options.seed)
    write_atomic(out, bytes(exported.serialize()))
    spaces = agent.policy.spaces
    print(f"Wrote {out}: (memory, observation) -> (memory, action). Start with memory of zeros.")
    print(
        "observation:", spaces.image or ", ".join(channel.name for channel in spaces.observations)
    )
    print("action:", ", ".join(channel.name for channel in spaces.actions))


if __name__ == "__main__":
    main(sys.argv[1:])
