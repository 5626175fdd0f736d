"""NEAT's genes in arrays of a fixed shape, and the operators on one individual.

An individual is a table with a row for each neuron: hidden slots first, then the outputs. Its
columns are the inputs, the hidden slots, and then the neuron's own traits, such as its bias.
Hidden neurons fill the slots from the first on, in an order in which signals flow forwards.

A hidden neuron's innovation number is a hash of those of the two neurons whose link it split, so
the same innovation gets the same number wherever it arises. A link's is that of its two ends.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxevo import noise
from jaxevo.controllers.base import Wiring

_HIDDEN_BIT = np.uint32(1 << 31)  # sets hashes apart from the numbers of inputs and outputs


class Genes(NamedTuple):
    """One individual, or with a leading axis a population."""

    values: jax.Array  # [neurons, columns]
    present: jax.Array  # [neurons, columns] whether it has this gene at all
    enabled: jax.Array  # [neurons, columns] whether the gene also acts
    innovations: jax.Array  # [hidden] uint32, and 0 for an empty slot


class Table:
    """The layout of `Genes` for one controller, and what depends on it."""

    def __init__(self, wiring: Wiring) -> None:
        links, allowed, traits, self.hidden = wiring
        self.indices = np.hstack([links, traits])
        self.inputs = links.shape[1] - self.hidden
        self.is_link = np.zeros(self.indices.shape, bool)
        self.is_link[:, : links.shape[1]] = allowed
        self.is_trait = self.indices >= 0
        self.is_trait[:, : links.shape[1]] = False
        self._places = np.argsort(self.indices, axis=None)[(self.indices < 0).sum() :]

    def express(self, genes: Genes) -> jax.Array:
        """The controller's genome, in which a link that is absent or disabled has a weight of 0."""
        return jnp.where(genes.enabled, genes.values, 0.0).ravel()[self._places]

    def read(self, genome: jax.Array) -> Genes:
        """The inverse of `express`. A hidden neuron takes its number from its slot."""
        values = genome[self.indices]
        linked = (values != 0) & self.is_link
        slots = np.arange(1, self.hidden + 1, dtype=np.uint32)
        heard = linked[:, self.inputs : self.inputs + self.hidden].any(axis=0)
        used = jnp.where(heard | linked[: self.hidden].any(axis=1), slots, 0).max(initial=0)
        innovations = jnp.where(slots <= used, slots | _HIDDEN_BIT, 0)
        present = linked | (self.is_trait & self._exists(innovations != 0))
        return Genes(jnp.where(present, values, 0.0), present, present, innovations)

    def aligned(self, genes: Genes, like: Genes) -> Genes:
        """The genes that both have, as `genes` has them, in the places where `like` has them."""
        same = like.innovations[:, None] == genes.innovations[None, :]
        slots = (same * np.arange(self.hidden)[None, :]).max(axis=1, initial=0)
        moved = self._moved(genes, slots)
        both = moved.present & like.present & self._exists(same.any(axis=1))
        return moved._replace(present=both)

    def distance(self, one: Genes, other: Genes, weight_factor: float) -> jax.Array:
        """The number of genes that only one has, plus the factor x the mean gap in the rest."""
        matching = self.aligned(other, one)
        count = matching.present.sum()
        gaps = jnp.where(matching.present, jnp.abs(one.values - matching.values), 0.0)
        unmatched = one.present.sum() + other.present.sum() - 2 * count
        return unmatched + weight_factor * gaps.sum() / jnp.maximum(count, 1)

    def cross(self, fitter: Genes, other: Genes, chosen: jax.Array) -> Genes:
        """The fitter's structure. Matching genes come from the other where `chosen` says so."""
        matching = self.aligned(other, fitter)
        taken = matching.present & chosen
        return fitter._replace(
            values=jnp.where(taken, matching.values, fitter.values),
            enabled=jnp.where(taken, matching.enabled, fitter.enabled),
        )

    def add_link(
        self, genes: Genes, happens: jax.Array, draw: jax.Array, weight: jax.Array
    ) -> Genes:
        """Enables a random link between neurons that exist. One that is new gets `weight`."""
        free = ~genes.enabled & self.is_link & self._exists(genes.innovations != 0)
        new = _pick(free, draw) & happens
        values = jnp.where(new & ~genes.present, weight, genes.values)
        return Genes(values, genes.present | new, genes.enabled | new, genes.innovations)

    def remove_link(self, genes: Genes, happens: jax.Array, draw: jax.Array) -> Genes:
        """Disables a random link."""
        gone = _pick(genes.enabled & self.is_link, draw) & happens
        return genes._replace(enabled=genes.enabled & ~gone)

    def add_neuron(self, genes: Genes, happens: jax.Array, draw: jax.Array) -> Genes:
        """Splits a random link by a new neuron, with a weight of 1 in and the old one out."""
        if not self.hidden:
            return genes
        rows, columns = np.indices(self.indices.shape)
        split = _pick(genes.enabled & self.is_link, draw)
        target, source = (split * rows).sum(), (split * columns).sum()
        innovation = self._innovation(genes.innovations, source, target)
        is_full, is_repeated = genes.innovations[-1] != 0, (genes.innovations == innovation).any()
        happens &= split.any() & ~is_full & ~is_repeated

        last = self.hidden - 1
        into = (rows == last) & (columns == source)
        out_of = (rows == target) & (columns == self.inputs + last)
        new = into | out_of | (self.is_trait & (rows == last))
        weight = jnp.where(split, genes.values, 0.0).sum()
        values = jnp.where(into, 1.0, jnp.where(out_of, weight, genes.values))
        innovations = genes.innovations.at[last].set(innovation)
        grown = Genes(values, genes.present | new, (genes.enabled & ~split) | new, innovations)
        # From the last slot it moves to just before its target, so signals still flow forwards.
        slots, place = np.arange(self.hidden), jnp.minimum(target, (genes.innovations != 0).sum())
        grown = self._moved(grown, jnp.where(slots == place, last, slots - (slots > place)))
        return jax.tree.map(lambda new, old: jnp.where(happens, new, old), grown, genes)

    def _innovation(self, hidden: jax.Array, source: jax.Array, target: jax.Array) -> jax.Array:
        fixed = np.arange(self.inputs + len(self.indices) - self.hidden, dtype=np.uint32)
        numbers = jnp.concatenate([fixed[: self.inputs], hidden, fixed[self.inputs :]])
        ends = noise.stream(numbers[source], 0) + numbers[self.inputs + target]
        return noise.stream(ends, 1) | _HIDDEN_BIT

    def _exists(self, hidden: jax.Array) -> jax.Array:
        """The places in the table that touch no hidden slots but those that `hidden` marks."""
        height, width = self.indices.shape
        rows = jnp.pad(hidden, (0, height - self.hidden), constant_values=True)
        margins = self.inputs, width - self.inputs - self.hidden
        return rows[:, None] & jnp.pad(hidden, margins, constant_values=True)[None, :]

    def _moved(self, genes: Genes, slots: jax.Array) -> Genes:
        """The genes with the hidden neuron of `slots[i]` in slot i."""
        if not self.hidden:
            return genes
        rows, columns = map(jnp.arange, self.indices.shape)
        rows = rows.at[: self.hidden].set(slots)
        columns = columns.at[self.inputs : self.inputs + self.hidden].set(self.inputs + slots)
        places = rows[:, None] * len(columns) + columns[None, :]
        values, present, enabled = (
            table.ravel().at[places].get(mode="promise_in_bounds") for table in genes[:3]
        )
        return Genes(values, present, enabled, genes.innovations[slots])


def _pick(candidates: jax.Array, draw: jax.Array) -> jax.Array:
    """Leaves one of the candidates true, if there is any. `draw` is uniform in [0, 1)."""
    counted = jnp.cumsum(candidates).reshape(candidates.shape)
    return candidates & (counted == 1 + (draw * candidates.sum()).astype(jnp.int32))
