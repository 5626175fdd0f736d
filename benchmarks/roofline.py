"""How near the fused kernel comes to the chip's limit on arithmetic."""

import dataclasses
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from benchmarks import common, throughput
from jaxevo import cli

if TYPE_CHECKING:
    import pandas as pd
    from jax.extend.core import ClosedJaxpr
    from matplotlib.figure import Figure

_CHAINS, _LINKS = 12, 20_000  # more chains would not fit in AVX2's registers
_ARITHMETIC = frozenset(("add", "sub", "mul", "div", "sqrt", "square", "reduce_sum"))


@dataclasses.dataclass
class Options:
    """Sets the kernel's arithmetic against that of a kernel of multiply-adds alone.

    A tick's operations are counted at one state of a champion's race. That is as written, before
    constants are folded. Comparisons, selections and lookups take time too, and are not counted.

    Attributes:
        experiment: One with a shipped champion (snn_track3).
        out: The folder for the JSON and the plot (results).
    """

    experiment: str = "snn_track3"
    out: str = common.OUT


def _count(closed: "ClosedJaxpr", *operands: Any) -> tuple[list[Any], int]:
    """A jaxpr's results, and the floating-point operations on the way that it really takes."""
    import numpy as np
    from jax.extend.core import Literal

    jaxpr, total = closed.jaxpr, 0
    bound = dict(zip([*jaxpr.constvars, *jaxpr.invars], [*closed.consts, *operands], strict=True))

    def read(atoms: Sequence[Any]) -> list[Any]:
        return [x.val if isinstance(x, Literal) else bound[x] for x in atoms]

    for equation in jaxpr.eqns:
        name, keys, values = equation.primitive.name, equation.params, read(equation.invars)
        if name == "while":
            split, end = keys["cond_nconsts"], keys["cond_nconsts"] + keys["body_nconsts"]
            results = values[end:]
            while _count(keys["cond_jaxpr"], *values[:split], *results)[0][0]:
                results, cost = _count(keys["body_jaxpr"], *values[split:end], *results)
                total += cost
        elif name == "scan":  # ours take and give no slices
            split = len(values) - len(equation.outvars)
            results = values[split:]
            for _ in range(keys["length"]):
                results, cost = _count(keys["jaxpr"], *values[:split], *results)
                total += cost
        elif name in ("cond", "jit", "custom_jvp_call"):
            inner = keys["branches"][int(values.pop(0))] if name == "cond" else None
            results, cost = _count(inner or keys.get("jaxpr") or keys["call_jaxpr"], *values)
            total += cost
        else:
            results = equation.primitive.bind(*values, **keys)
            results = results if equation.primitive.multiple_results else [results]
            if name in _ARITHMETIC and results[0].dtype == np.float32:
                size = np.size(results[0])
                total += np.size(values[0]) - size if name == "reduce_sum" else size
        bound.update(zip(equation.outvars, results, strict=True))
    return read(jaxpr.outvars), total


def _operations_per_tick(experiment: str) -> int:
    import jax
    import numpy as np
    from jax.interpreters.partial_eval import dce_jaxpr

    from jaxevo.rollout import Trial, rollout

    task = throughput.task_of(experiment)
    loop, world = rollout(task.env, task.policy), task.env.world(np.zeros(1, np.int32))
    trial = Trial.of(throughput.individuals(experiment, task, 1)[0], np.int32(0), np.int32(0))

    @jax.jit
    def under_way(*both: Any) -> Any:
        return jax.lax.fori_loop(0, 500, lambda _, x: loop.step(*both, x), loop.start(*both))

    arguments = world, trial, under_way(world, trial)
    closed = jax.make_jaxpr(loop.step)(*arguments)
    live, _ = dce_jaxpr(closed.jaxpr, [True] * len(closed.out_avals), instantiate=True)
    return _count(closed.replace(jaxpr=live), *jax.tree.leaves(arguments))[1]


def _peak_per_s() -> float:
    import jax
    import numpy as np

    from jaxevo.engines.select import compile_engine, lanes
    from jaxevo.fused.loop import Loop

    def start(_: None, x: jax.Array) -> jax.Array:
        return jax.lax.fori_loop(0, _LINKS, lambda _, x: x * x + 0.1, x)

    loop = Loop(start, lambda _, item, x: x, lambda x: x[0] == x[0], lambda x: x)
    items = np.full((16 * lanes(), _CHAINS), 0.5, np.float32)
    engine = compile_engine("fused", loop, (), items)
    return common.best_rate(lambda: 2 * _LINKS * engine((), items).size, 0.5)


def _draw(figure: "Figure", table: "pd.DataFrame") -> None:
    ax = figure.add_subplot(xlabel="floating-point operations a second")
    ax.barh(["multiply-adds alone", table.experiment[0]], [table.peak[0], table.reached[0]])


@cli.command()
def main(words: Sequence[str]) -> None:
    """Measures, prints and saves."""
    options = cli.parse(Options, words, "python -m benchmarks.roofline [key=value ...]")
    common.check_out(options.out)
    from jaxevo.engines.select import lanes

    name, peak = options.experiment, _peak_per_s()
    task, each = throughput.task_of(name, engine="fused"), _operations_per_tick(name)
    genomes = throughput.individuals(name, task, 16 * lanes())
    reached = each * throughput.time_engine(task, genomes, 1.0)["ticks_per_s"]
    row = {"experiment": name, "each_tick": each, "reached": reached, "peak": peak}
    common.finish(options.out, "roofline", [row | {"share": reached / peak}], _draw)


if __name__ == "__main__":
    main(sys.argv[1:])
