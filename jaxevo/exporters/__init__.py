"""Writes a champion in forms that run without jaxevo."""

__lazy_modules__ = [
    "jaxevo.evaluation.agent",
    "jaxevo.exporters.arrays",
    "jaxevo.exporters.nir_graph",
]

import os
from pathlib import Path

from jaxevo._internal.errors import require
from jaxevo._internal.files import local_path, write_atomic
from jaxevo.evaluation.agent import Agent
from jaxevo.exporters.arrays import npz_bytes
from jaxevo.exporters.nir_graph import nir_files

_JAX_SUFFIXES = (".jaxexport", ".jax", ".bin", "")


def format_of(out: Path) -> str:
    """Which of nir, npz and jax a name asks for. Any other suffix is refused."""
    suffix = out.suffix.lower()
    require(
        suffix in (".nir", ".npz", *_JAX_SUFFIXES),
        f"out={out}: jaxevo does not write {out.suffix} files. End the name in .jaxexport (a JAX "
        "function), .nir (a graph of spiking neurons) or .npz (plain arrays).",
    )
    return "jax" if suffix in _JAX_SUFFIXES else suffix[1:]


def export(
    agent: "Agent", out: str | os.PathLike[str], seed: int = 0, step_s: float = 1e-3
) -> list[Path]:
    """Saves an agent in the format that the file's suffix names.

    Args:
        agent: Such as `run.champion()`.
        out: A .jaxexport file for one function that needs only JAX; a .npz file for plain arrays;
            or a .nir file for the Neuromorphic Intermediate Representation, which needs the `nir`
            library and gets its input scaling and decoding in a .nir.json file beside it.
        seed: Of the controller's own noise, in a .jaxexport file.
        step_s: The time that a .nir file gives one step of the neurons. snnTorch assumes 1e-4.

    Returns:
        The files that it wrote.

    Raises:
        InputError: If the format cannot hold this controller. Nothing has been written then.

    Example:
        >>> import jaxevo, numpy as np
        >>> (file,) = export(jaxevo.load("pretrained:snn_track2").champion(), "driver.npz")
        >>> with np.load(file) as arrays:
        ...     arrays["layer1_from_inputs"].shape
        (4, 8)
    """
    out = local_path("out", out)
    match format_of(out):
        case "nir":
            graph, description = nir_files(agent, step_s)
            files = {out: graph, out.with_name(out.name + ".json"): description}
        case "npz":
            files = {out: npz_bytes(agent)}
        case _:
            files = {out: bytes(agent.export(seed).serialize())}
    for file, content in files.items():
        write_atomic(file, content)
    return list(files)
