"""Genomes for a controller that has gained sensors."""

import jax
import numpy as np

from jaxevo.rollout import Policy


def widen(genomes: np.ndarray, old: Policy, new: Policy) -> np.ndarray:
    """Genomes [..., genes] in which the new observations have weights of 0, so act as before.

    They stay as they are unless the policies differ only in that the new one observes more.
    """
    before, after = ([channel.name for channel in p.spaces.observations] for p in (old, new))
    is_alike = (old.controller, old.spaces.actions) == (new.controller, new.spaces.actions)
    if not (is_alike and set(before) < set(after)) or old.genes != old.evolved_genes:
        return genomes
    columns = [after.index(name) for name in before]
    widened = np.zeros((*genomes.shape[:-1], new.genes), np.float32)
    places = (jax.tree.leaves(p.weights(np.arange(p.genes))) for p in (old, new))
    for source, target in zip(*places, strict=True):
        has_grown = source.shape != target.shape
        if has_grown and source.shape != (*target.shape[:-1], len(before)):
            return genomes
        widened[..., target[..., columns] if has_grown else target] = genomes[..., source]
    return widened
