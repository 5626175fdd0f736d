"""Whether other libraries, given an exported driver, take the same actions as jaxevo."""

import dataclasses
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import jaxevo
from benchmarks import common
from benchmarks.common import Row
from jaxevo import cli, exporters
from jaxevo._internal.errors import SimulatorError, require
from jaxevo._internal.ranges import require_among

if TYPE_CHECKING:
    import numpy as np

    from jaxevo import Agent

STEPS_S = {"snntorch": 1e-4, "norse": 1e-3}


@dataclasses.dataclass
class Options:
    """Exports a champion to NIR, and plays the observations of one of its races to each library.

    Attributes:
        run: A run of lif or cuba_lif neurons with current coding.
        python: An interpreter that has nir, nirtorch and the libraries; by default this one.
        libraries: Of snntorch and norse (both).
        simulator: Where the observations come from: real (the default) or twin.
        ticks: The length of the race (5000).
    """

    run: str
    python: str = sys.executable
    libraries: tuple[str, ...] = tuple(STEPS_S)
    simulator: str = "real"
    ticks: int = 5000


def _actions(agent: "Agent", seen: "np.ndarray", library: str, python: str) -> "np.ndarray":
    import jax
    import numpy as np

    network, spaces = agent.policy.controller, agent.policy.spaces
    inputs = jax.vmap(lambda x: network.encode(spaces, agent.policy.sense(agent.genome, x)))(seen)
    with tempfile.TemporaryDirectory() as folder:
        graph, sent, counted = (f"{folder}/{name}" for name in ("driver.nir", "in.npy", "out.npy"))
        exporters.export(agent, graph, step_s=STEPS_S[library])
        np.save(sent, inputs)
        reader = [python, "-P", Path(__file__).with_name("nir_reader.py")]
        done = subprocess.run([*reader, library, graph, sent, counted], capture_output=True)
        if done.returncode:
            raise SimulatorError(f"{library} failed:\n{done.stderr.decode(errors='replace')}")
        outputs = np.minimum(np.load(counted) / network.full_spikes, 1)
    for tick in range(len(outputs)):
        outputs[tick] += network.smoothing * ((outputs[tick - 1] if tick else 0) - outputs[tick])
    return np.asarray(jax.vmap(lambda x: network.decode(spaces, x))(outputs))


@cli.command()
def main(words: Sequence[str]) -> None:
    """Drives, exports, compares and prints."""
    options = cli.parse(Options, words, "python -m benchmarks.nir_readers run=RUN [key=value ...]")
    for library in options.libraries:
        require_among("library", library, STEPS_S)
    cli.configure_jax()
    import numpy as np

    run = jaxevo.load(options.run)
    require(run.config.controller.get("coding") == "current", "This needs current coding.")
    drive = jaxevo.plots.record_drive(run, options.simulator, env={"ticks": options.ticks})
    rows: list[Row] = []
    for library in options.libraries:
        theirs = _actions(run.champion(), drive.observations, library, options.python)
        same = np.isclose(theirs, drive.actions, atol=1e-4).all(axis=1)
        row = {"library": library, "laps": drive.measures.get("laps"), "observations": len(same)}
        rows.append(row | {"same_actions": int(same.sum()), "percent": 100 * float(same.mean())})
    common.show(rows)


if __name__ == "__main__":
    main(sys.argv[1:])
