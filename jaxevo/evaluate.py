"""Scores a run's champions."""

__lazy_modules__ = ["jaxevo.runs", "jaxevo.runs.run"]

import dataclasses
import sys
from collections.abc import Sequence
from typing import Literal

from jaxevo import cli
from jaxevo.config.parsing import Keys
from jaxevo.runs import folder
from jaxevo.runs.run import load


@dataclasses.dataclass
class Options:
    """Scores the champion of each run, in the twin or in the real simulator.

    Attributes:
        run: A run folder, or pretrained:NAME.
        simulator: twin or real; by default the one that it trained in.
        env.*: Keys to change, as in env.track=g-track-1.
        episodes: By default as many as chose the champions; for real, 100 or one a track at most.
        seed: Of the first episode. By default 0; winning gives each champion the one it won on.
        member: Scores this individual of the archive or front instead; [RUN,N] if there are runs.
        engine: auto, fused or xla.
        json: A file for the results.
        video: A .gif or .mp4 file for a drive of the best champion.
        trust: Allows importing the classes that the run names.
    """

    run: str
    simulator: str | None = None
    env: Keys = dataclasses.field(default_factory=dict)
    episodes: int | None = None
    seed: int | Literal["winning"] | None = None
    member: int | tuple[int, int] | None = None
    engine: str | None = None
    json: str | None = None
    video: str | None = None
    trust: bool = False


@cli.command()
def main(words: Sequence[str]) -> None:
    """Parses, evaluates and prints a table."""
    options = cli.parse(Options, words, "python -m jaxevo.evaluate run=RUN [key=value ...]")
    json_file = options.json and cli.output_file("json", options.json)
    video_file = cli.output_file("video", options.video) if options.video else None

    cli.configure_jax()
    run = load(options.run, trust=options.trust)
    if (member := options.member) is not None:
        run = run.with_champion(*((0, member) if isinstance(member, int) else member))
    found = run.evaluate(
        options.simulator, options.episodes, options.seed, options.env, options.engine, video_file
    )
    episodes = len(found["results"][0]["scores"])
    print(f"{run.config.name}: {found['simulator']} simulator, {episodes} episode(s) a champion")
    print(cli.table(found["results"], [*run.task.weights, *["std"] * (episodes > 1)]))
    task = run.task_with(options.simulator, options.env)
    print(cli.endings(found["results"], task.env.endings), end="")
    if json_file:
        folder.write_json(json_file, found)


if __name__ == "__main__":
    main(sys.argv[1:])
