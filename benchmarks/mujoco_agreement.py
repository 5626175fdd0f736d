"""One tick of each MuJoCo task on the fused engine, against the same tick of MJX under XLA."""

import dataclasses
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

from benchmarks import common
from benchmarks.common import Row
from jaxevo import cli
from jaxevo._internal.ranges import Checked, Range, require_among

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


@dataclasses.dataclass
class Options(Checked):
    """Plays random actions in the kernel, and has XLA repeat the last tick from the same state.

    A difference is that of an episode's observation and reward in its worst channel, as a share
    of the channel's size or of 1 if that is more.

    Attributes:
        tasks: Such as [FishSwim]; by default all.
        episodes: For each task (64).
        ticks: How many come before the one that is compared, so that bodies touch (50).
        out: The folder for the JSON and the plot (results).
    """

    tasks: tuple[str, ...] = ()
    episodes: Annotated[int, Range(1, 4096)] = 64
    ticks: Annotated[int, Range(0, 1000)] = 50
    out: str = common.OUT


def _row(name: str, options: Options) -> Row:
    import jax
    import numpy as np

    from jaxevo.engines.select import compile_engine
    from jaxevo.envs.playground.env import Playground
    from jaxevo.fused.loop import Loop

    env, count = Playground(id=name), options.episodes
    shape = options.ticks + 1, count, len(env.spaces.actions)
    actions = np.random.default_rng(0).uniform(-1, 1, shape).astype(np.float32)
    physics = jax.tree.map(lambda rows: rows[:count], env.world(np.arange(count)).physics)
    loop = Loop.once(lambda _, item: env.task.step(*item))
    kernel = compile_engine("fused", loop, (), (physics, actions[0]))
    for action in actions[:-1]:
        physics, _, _ = kernel((), (physics, action))
    last = physics, actions[-1]
    reference = jax.jit(jax.vmap(env.task.step)).lower(*last)
    reference = reference.compile({"xla_backend_optimization_level": 1})
    ours, theirs = (np.column_stack(x[1:]) for x in (kernel((), last), reference(*last)))
    worst = (np.abs(ours - theirs) / np.maximum(np.abs(theirs), 1)).max(axis=1)
    return {"task": name, "median": float(np.median(worst)), "largest": float(worst.max())}


def _draw(figure: "Figure", table: "pd.DataFrame") -> None:
    ax = figure.add_subplot(yscale="log", ylabel="difference from MJX after one tick")
    table.plot.bar(x="task", ax=ax, xlabel="")


@cli.command()
def main(words: Sequence[str]) -> None:
    """Measures, prints and saves."""
    from jaxevo.envs.playground.task import library

    options = cli.parse(Options, words, "python -m benchmarks.mujoco_agreement [key=value ...]")
    known = library().dm_control_suite.ALL_ENVS
    for task in options.tasks:
        require_among("Playground task", task, known)
    common.check_out(options.out)
    cli.configure_jax()
    rows = [_row(task, options) for task in options.tasks or known]
    common.finish(options.out, "mujoco_agreement", rows, _draw)


if __name__ == "__main__":
    main(sys.argv[1:])
