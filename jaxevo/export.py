"""Saves a champion in a form that runs without jaxevo."""

__lazy_modules__ = ["jaxevo.runs.run"]

import dataclasses
import sys
from collections.abc import Sequence

from jaxevo import cli, exporters
from jaxevo.runs.run import load

_HOW_TO_USE = {
    "jax": "(memory, observation) -> (memory, action). Start with memory of zeros.",
    "nir": "the neurons, with their scaling and decoding. For snnTorch, export with step_s=1e-4.",
    "npz": "plain arrays, whose equations are in docs/export.md.",
}


@dataclasses.dataclass
class Options:
    """Saves a champion in a form that runs without jaxevo. The suffix picks the format.

    Attributes:
        run: A run folder, or pretrained:NAME.
        out: The file to write: driver.jaxexport (one JAX function), driver.npz (plain arrays) or
            driver.nir (lif and cuba_lif networks, with driver.nir.json beside it).
        champion: The number of a run; by default the best.
        seed: Of the controller's own noise, if it has any.
        step_s: The time that a .nir file gives one step of the neurons. snnTorch assumes 1e-4.
        trust: Allows importing the classes that the run names.
    """

    run: str
    out: str
    champion: int | None = None
    seed: int = 0
    step_s: float = 1e-3
    trust: bool = False


@cli.command()
def main(words: Sequence[str]) -> None:
    """Parses, exports and lists the inputs and outputs."""
    options = cli.parse(Options, words, "python -m jaxevo.export run=RUN out=FILE")
    out = cli.output_file("out", options.out)
    how_to_use = _HOW_TO_USE[exporters.format_of(out)]

    agent = load(options.run, trust=options.trust).champion(options.champion)
    files = exporters.export(agent, out, options.seed, options.step_s)
    spaces = agent.policy.spaces
    print(f"Wrote {' and '.join(map(str, files))}: {how_to_use}")
    observations = ", ".join(channel.name for channel in spaces.observations)
    print("observation:", spaces.image or observations)
    print("action:", ", ".join(channel.name for channel in spaces.actions))


if __name__ == "__main__":
    main(sys.argv[1:])
