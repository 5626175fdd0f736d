"""`fused.vmap` beside `jit(vmap)`, on functions that have nothing to do with evolution."""

import dataclasses
import sys
import time
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from benchmarks import common
from benchmarks.common import Row
from jaxevo import cli
from jaxevo._internal.ranges import require_among, require_within

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


@dataclasses.dataclass
class Options:
    """Times both on the same arrays and cores, and compares their values.

    A time is the best of several calls. Compilation is timed apart, as the first call.

    Attributes:
        functions: Which of `benchmarks/vmap_functions.py` to time, as in [kalman]. All by default.
        batch: Items in a call (4096).
        seconds: How long to repeat each measurement (1).
        out: The folder for the JSON and the plot (results).
    """

    functions: tuple[str, ...] = ()
    batch: int = 4096
    seconds: float = 1.0
    out: str = common.OUT


def compare(function: Callable, arguments: Sequence, seconds: float) -> Row:
    """The times, and the median and the largest difference of an item, relative to the results."""
    import jax
    import numpy as np

    from jaxevo import fused

    row, results = {}, []
    contenders = {"xla": jax.jit(jax.vmap(function)), "fused": fused.vmap(function, strict=True)}
    for name, mapped in contenders.items():

        def call(mapped: Callable = mapped) -> int:
            jax.block_until_ready(mapped(*arguments))
            return 1

        began = time.perf_counter()
        results.append(np.asarray(mapped(*arguments), float).reshape(len(arguments[0]), -1))
        row[f"{name}_first_s"] = time.perf_counter() - began
        row[f"{name}_ms"] = 1e3 / common.best_rate(call, seconds)
    differences = abs(results[1] - results[0]).max(axis=1) / abs(results[0]).max()
    return row | {
        "ratio": row["xla_ms"] / row["fused_ms"],
        "median_difference": f"{np.median(differences):.0e}",
        "largest_difference": f"{differences.max():.0e}",
    }


def _draw(figure: "Figure", table: "pd.DataFrame") -> None:
    ax = figure.add_subplot()
    ax.barh(table["function"], table["ratio"] - 1, left=1)
    ax.set(xscale="log", xlabel="speed of fused.vmap over that of jit(vmap)")
    ax.invert_yaxis()


@cli.command()
def main(words: Sequence[str]) -> None:
    """Measures, prints and saves."""
    options = cli.parse(Options, words, "python -m benchmarks.vmap [key=value ...]")
    from benchmarks.vmap_functions import FUNCTIONS, arguments

    require_within("batch", options.batch, 1, 2**20)
    for name in options.functions:
        require_among("function", name, FUNCTIONS)
    common.check_out(options.out)
    rows = [
        {"function": name}
        | compare(FUNCTIONS[name][0], arguments(name, options.batch), options.seconds)
        for name in options.functions or FUNCTIONS
    ]
    common.finish(options.out, "vmap", rows, _draw)


if __name__ == "__main__":
    main(sys.argv[1:])
