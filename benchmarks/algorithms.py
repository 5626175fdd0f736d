"""Every algorithm of evosax on a toy task: does it learn, and does it resume exactly?"""

import dataclasses
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
import numpy as np

import jaxevo
from benchmarks import common
from benchmarks.common import Row
from jaxevo import Channel, Spaces, cli
from jaxevo._internal.errors import SimulatorError
from jaxevo.evolution import evosax

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


@dataclasses.dataclass(frozen=True)
class Bowl(jaxevo.Environment):
    """One action, whose score is minus its squared distance from a target."""

    actions: int = 6

    @property
    def spaces(self) -> Spaces:
        return Spaces((Channel("nothing"),), tuple(Channel(f"x{i}") for i in range(self.actions)))

    def reset(self, world: object, episode: jaxevo.Episode) -> tuple[jax.Array, jax.Array]:
        return jnp.zeros(self.actions), jnp.bool_(False)

    def observe(self, world: object, state: tuple) -> jax.Array:
        return jnp.zeros(1)

    def step(self, world: object, state: tuple, action: jax.Array) -> tuple[jax.Array, jax.Array]:
        return action, jnp.bool_(True)

    def done(self, state: tuple) -> jax.Array:
        return state[1]

    def measures(self, state: tuple) -> dict[str, jax.Array]:
        return {"score": -jnp.square(state[0] - np.linspace(-0.5, 1.5, self.actions)).sum()}


@dataclasses.dataclass(frozen=True)
class Constant(jaxevo.Controller):
    """Its genome is its action, at first from 0 to 1."""

    def init(self, spaces: Spaces, key: jax.Array) -> jax.Array:
        return jax.random.uniform(key, (len(spaces.actions),))

    def act(
        self, spaces: Spaces, weights: jax.Array, memory: tuple, observation: jax.Array
    ) -> tuple:
        return memory, weights


@dataclasses.dataclass
class Options:
    """Trains with each algorithm=evosax:NAME and its default keys, and again with a resume halfway.

    It fails if a champion is no better than generation 0's, or if the two trainings differ at all.

    Attributes:
        names: As in [PSO,xNES]; by default all.
        generations: Of each training (128).
        population: Of each (32).
        runs: Of each (4).
        seed: Of each (0).
        out: The folder for the JSON and the plot (results).
    """

    names: tuple[str, ...] = ()
    generations: int = 128
    population: int = 32
    runs: int = 4
    seed: int = 0
    out: str = common.OUT


def _row(name: str, options: Options, scratch: Path) -> Row:
    parts = {"env": Bowl(), "controller": Constant(), "quiet": True}
    keys = parts | {key: getattr(options, key) for key in ("population", "runs", "seed")}
    keys |= {"algorithm": f"evosax:{name}"}
    whole = jaxevo.evolve(out=scratch / "whole", generations=options.generations, **keys)
    jaxevo.evolve(out=scratch / "halves", generations=options.generations // 2, **keys)
    resumed = jaxevo.resume(scratch / "halves", generations=options.generations, **parts)
    one, other = ((run.checkpoint.metrics, run.checkpoint.learner) for run in (whole, resumed))
    first, last = -whole.checkpoint.metrics["champion"][[0, -1]]
    return {
        "algorithm": name,
        "first_error": float(np.median(first)),
        "last_error": float(np.median(last)),
        "population_error": float(-np.median(whole.checkpoint.metrics["mean"][-1])),
        "improves": bool((last < first).all()),
        "resumes": jax.tree.all(jax.tree.map(lambda x, y: x.tobytes() == y.tobytes(), one, other)),
    }


def _draw(figure: "Figure", table: "pd.DataFrame") -> None:
    ax = figure.add_subplot(ylabel="last error / first error", yscale="log")
    ax.plot(table.algorithm, table.last_error / table.first_error, "o")
    ax.tick_params(axis="x", rotation=90)


@cli.command()
def main(words: Sequence[str]) -> None:
    """Measures, prints and saves."""
    options = cli.parse(Options, words, "python -m benchmarks.algorithms [key=value ...]")
    common.check_out(options.out)
    cli.configure_jax()
    rows = []
    for name in options.names or evosax.names():
        with tempfile.TemporaryDirectory() as scratch:
            rows.append(_row(name, options, Path(scratch)))
    common.finish(options.out, "algorithms", rows, _draw)
    if failed := [row["algorithm"] for row in rows if not (row["improves"] and row["resumes"])]:
        raise SimulatorError(f"These fail: {', '.join(failed)}.")


if __name__ == "__main__":
    main(sys.argv[1:])
