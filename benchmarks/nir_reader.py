"""Plays inputs to a NIR file in snnTorch or Norse. It imports nothing of jaxevo.

python nir_reader.py LIBRARY GRAPH.nir INPUTS.npy COUNTS.npy
"""

import json
import sys
from pathlib import Path

import nir
import numpy as np
import torch


def spike_counts(library: str, graph_file: str, inputs: np.ndarray) -> np.ndarray:
    """For the inputs [ticks, inputs] of an episode, the output neurons' spikes in each tick."""
    described = json.loads(Path(f"{graph_file}.json").read_text(encoding="utf-8"))
    if library == "norse":
        from norse.torch import from_nir

        network = from_nir(nir.read(graph_file), dt=described["step_s"])
    else:
        from snntorch.import_nir import import_from_nir

        network = import_from_nir(nir.read(graph_file))
    ticks = torch.as_tensor(inputs, dtype=torch.float32)
    state, counts = None, []
    with torch.no_grad():
        # Ticks that each start from rest are one batch.
        for batch in ticks[:, None] if described["keep_state"] else ticks[None]:
            total = 0
            for _ in range(described["tick_ms"]):
                spikes, state = network(batch, state)
                total = total + spikes
            counts.append(total)
    return torch.cat(counts).numpy()


if __name__ == "__main__":
    library, graph_file, inputs_file, counts_file = sys.argv[1:]
    np.save(counts_file, spike_counts(library, graph_file, np.load(inputs_file)))
