"""The twins beside the simulators that they stand for, in one run."""

import dataclasses
import importlib.util
import sys
import time
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from benchmarks import common, throughput
from benchmarks.common import Row
from jaxevo import cli
from jaxevo._internal.ranges import require_among

if TYPE_CHECKING:
    import gymnasium
    import pandas as pd
    from matplotlib.figure import Figure

_CHAMPIONS = {"torcs": "snn_track3", "carracing": "carracing_best"}
_STEPS = 200


@dataclasses.dataclass
class Options:
    """Times a real simulator and both engines, in ticks a second for each core.

    Rows that name a champion include its controller, and use all cores. The others are the bare
    simulator on one core, fed a fixed action.

    Attributes:
        game: torcs or carracing; by default both.
        seconds: How long to repeat each measurement (3).
        out: The folder for the JSON and the plot (results).
    """

    game: str | None = None
    seconds: float = 3.0
    out: str = common.OUT


def _bare(env: "gymnasium.Env", action: Any, seconds: float) -> float:
    """Steps a second of the fastest stretch. Resets are left out, in the simulator's favour."""
    best, deadline = 0.0, time.perf_counter() + seconds
    with env:
        while not best or time.perf_counter() < deadline:
            env.reset(seed=0)
            began = time.perf_counter()
            for _ in range(_STEPS):
                env.step(action)
            best = max(best, _STEPS / (time.perf_counter() - began))
    return best


def _bare_carracing(seconds: float) -> Iterator[tuple[str, float]]:
    import gymnasium
    import numpy as np

    action = np.float32([0, 0.1, 0])
    yield "stock gymnasium", _bare(gymnasium.make("CarRacing-v3"), action, seconds)
    blind: Any = gymnasium.make("CarRacing-v3", disable_env_checker=True).unwrapped
    blind._render = lambda mode: None
    yield "gymnasium without rendering", _bare(blind, action, seconds)
    if importlib.util.find_spec("envpool"):
        import envpool

        pool = envpool.make_gymnasium("CarRacing-v3", num_envs=16, num_threads=1)
        pool.reset()
        actions = np.tile(action, (16, 1))
        yield (
            "EnvPool",
            common.best_rate(lambda: sum(len(pool.step(actions)[1]) for _ in range(20)), seconds),
        )


def _bare_torcs(seconds: float) -> Iterator[tuple[str, float]]:
    from jaxevo.envs.circuit.real.grid import Grid
    from jaxevo.envs.circuit.real.process import Torcs

    def tick_on() -> int:
        for _ in range(_STEPS):
            client.receive()
            client.send((0.1, 0, 0, 0, 1))
        return _STEPS

    with Torcs(Grid("street-1")) as torcs, torcs.client(0, (0.0,)) as client:
        client.join()
        # TORCS removes a car that dawdles for some minutes of its own time.
        yield "TORCS", max(common.best_rate(tick_on, 0) for _ in range(20))


def _rows(game: str, seconds: float) -> list[Row]:
    from jaxevo._internal.devices import cores

    rates = dict((_bare_torcs if game == "torcs" else _bare_carracing)(seconds))
    baseline = rates.get("gymnasium without rendering") or rates["TORCS"]
    name = _CHAMPIONS[game]
    task = throughput.task_of(name)
    for way, keys, each in (
        ("real", {"simulator": "real"}, 4),
        ("xla", {"engine": "xla"}, 256),
        ("fused", {"engine": "fused"}, 256),
    ):
        genomes = throughput.individuals(name, task, each * cores())
        timed = throughput.time_engine(dataclasses.replace(task, **keys), genomes, seconds)
        rates[f"{name}, {way}"] = timed["ticks_per_s"] / cores()
    return [
        {"game": game, "simulator": way, "ticks_per_core_s": rate, "ratio": rate / baseline}
        for way, rate in rates.items()
    ]


def _draw(figure: "Figure", table: "pd.DataFrame") -> None:
    ax = figure.add_subplot(xscale="log", xlabel="ticks a second for each core")
    for game, rows in table.groupby("game"):
        ax.barh(rows.simulator, rows.ticks_per_core_s, label=game)
    ax.invert_yaxis()


@cli.command()
def main(words: Sequence[str]) -> None:
    """Measures, prints and saves."""
    options = cli.parse(Options, words, "python -m benchmarks.simulators [key=value ...]")
    require_among("game", options.game, tuple(_CHAMPIONS))
    common.check_out(options.out)
    games = [options.game] if options.game else _CHAMPIONS
    rows = [row for game in games for row in _rows(game, options.seconds)]
    common.finish(options.out, "simulators", rows, _draw)


if __name__ == "__main__":
    main(sys.argv[1:])
