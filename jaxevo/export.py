"""Saves a champion in a form that runs without jaxevo."""

import dataclasses
import sys
from collections.abc import Sequence

from jaxevo import cli


@dataclasses.dataclass
class Options:
    """Saves a champion with jax.export, as one function that needs only JAX.

    Attributes:
        run: A run folder, or pretrained:NAME.
        out: The file to write.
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

    from jaxevo.runs.run import load

    agent = load(options.run, trust=options.trust).champion(options.champion)
    exported = agent.export(options.seed)
    out.parent.mkdir(parents=True, exist_ok=True)
    out.write_bytes(exported.serialize())
    spaces = agent.policy.spaces
    print(f"Wrote {out}: (memory, observation) -> (memory, action). Start with memory of zeros.")
    print(
        "observation:", spaces.image or ", ".join(channel.name for channel in spaces.observations)
    )
    print("action:", ", ".join(channel.name for channel in spaces.actions))


if __name__ == "__main__":
    main(sys.argv[1:])
