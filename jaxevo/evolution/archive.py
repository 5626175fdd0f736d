"""An archive of elites: a space of behaviours cut into cells, each with its best individual."""

__lazy_modules__ = ["scipy.spatial"]

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from scipy.spatial import KDTree

EMPTY = -1
"""The `evaluations` of a row that holds nobody."""

CENTRE_SUFFIX = "_cell"
"""Added to a descriptor's name, it names the centre of an elite's cell."""

MEMORY = 16
"""A new evaluation weighs at least 1 / MEMORY in an entry's mean, so old luck fades away."""

_SAMPLES_PER_CELL, _LLOYD_STEPS = 32, 12
_MARGIN = 0.1  # a bound that gives way goes so much further, as a share of the range


class Entries(NamedTuple):
    """Individuals with all that is known about them. In an archive, row i is cell i."""

    genomes: jax.Array  # [rows, genes]
    fitness: jax.Array  # minus infinity if there is none
    measures: jax.Array  # [rows, measures], the descriptors first
    evaluations: jax.Array  # on the present task

    @classmethod
    def unevaluated(cls, genomes: jax.Array, measures: int) -> "Entries":
        """Genomes that have yet to play."""
        rows = len(genomes)
        fitness = jnp.full(rows, -jnp.inf, jnp.float32)
        blank = jnp.zeros((rows, measures), jnp.float32)
        return cls(genomes, fitness, blank, jnp.zeros(rows, jnp.int32))

    @property
    def filled(self) -> jax.Array:
        """Which rows hold somebody."""
        return self.evaluations != EMPTY

    def take(self, rows: jax.Array) -> "Entries":
        """Some of the rows."""
        return Entries(*(x[rows] for x in self))

    def put(self, rows: jax.Array, new: "Entries") -> "Entries":
        """Writes new entries into rows. One whose row lies past the end is dropped."""
        return Entries(*(x.at[rows].set(y, mode="drop") for x, y in zip(self, new, strict=True)))

    def admit(self, cell: jax.Array, new: "Entries") -> "Entries":
        """Writes into each cell the best of the new entries that name it."""
        return self.put(best_of_each_cell(cell, new.fitness, len(self.fitness)), new)

    def only(self, kept: jax.Array | bool) -> "Entries":
        """With all other rows empty."""
        return self._replace(
            fitness=jnp.where(kept, self.fitness, -jnp.inf),
            evaluations=jnp.where(kept, self.evaluations, EMPTY),
        )

    def evaluated(self, genomes: jax.Array, fitness: jax.Array, measures: jax.Array) -> "Entries":
        """After one more evaluation of each row, or a first one if the row was empty.

        A second evaluation replaces the first, whose luck is what got the individual noticed.
        Later ones are averaged in, and so the mean has none of the bias of that choice.
        """
        evaluations = jnp.maximum(self.evaluations, 0) + 1

        def mean(old: jax.Array, new: jax.Array, count: jax.Array) -> jax.Array:
            moved = old + (new - old) / jnp.minimum(count, MEMORY)
            return jnp.where((count > 1) & jnp.isfinite(old), moved, new)

        # As within an evaluation, a measure is the mean of the times that it was there.
        is_absent = jnp.isnan(measures) & (evaluations > 2)[:, None]
        measures = jnp.where(is_absent, self.measures, measures)
        return Entries(
            genomes,
            mean(self.fitness, fitness, evaluations - 1),
            mean(self.measures, measures, evaluations[:, None] - 1),
            evaluations,
        )


def sample(key: jax.Array, elites: Entries, shape: tuple[int, ...]) -> jax.Array:
    """Genomes [*shape, genes] of elites, all equally likely. An empty archive gives its row 0."""
    filled = elites.filled.astype(jnp.float32)
    return elites.genomes[jax.random.choice(key, len(filled), shape, p=filled)]


def best_of_each_cell(cell: jax.Array, fitness: jax.Array, cells: int) -> jax.Array:
    """Each individual's `cell` if it is the first of the best there, and otherwise `cells`."""
    order = jnp.arange(len(cell))
    is_best = fitness == jax.ops.segment_max(fitness, cell, cells + 1)[cell]
    first = jax.ops.segment_min(jnp.where(is_best, order, len(cell)), cell, cells + 1)
    return jnp.where(first[cell] == order, cell, cells)


def grid_centres(shape: tuple[int, ...]) -> np.ndarray:
    """The centres [cells, descriptors] of a grid on the unit cube. The last axis runs fastest."""
    return ((np.indices(shape).reshape(len(shape), -1).T + 0.5) / shape).astype(np.float32)


@functools.cache
def voronoi_centres(cells: int, descriptors: int) -> np.ndarray:
    """Centres [cells, descriptors] spread evenly over the unit cube, by Lloyd's algorithm."""
    points = np.random.default_rng(0).random((_SAMPLES_PER_CELL * cells, descriptors))
    centres = points[:cells].copy()
    for _ in range(_LLOYD_STEPS):
        nearest = KDTree(centres).query(points)[1]
        np.add.at(centres, nearest, points)  # a centre counts as a point, so no cell is without
        centres /= 1 + np.bincount(nearest, minlength=cells)[:, None]
    return centres.astype(np.float32)


def widened(bounds: jax.Array, descriptors: jax.Array, counts: jax.Array) -> jax.Array:
    """Bounds [2, descriptors] that also hold the descriptors of each individual that `counts`.

    Bounds that hold nothing yet run from infinity down to minus infinity.
    """
    low = jnp.where(counts[:, None], descriptors, bounds[:1]).min(axis=0)
    high = jnp.where(counts[:, None], descriptors, bounds[1:]).max(axis=0)
    margin = _MARGIN * jnp.maximum(bounds[1] - bounds[0], 0)
    low = jnp.where(low < bounds[0], low - margin, bounds[0])
    high = jnp.where(high > bounds[1], high + margin, bounds[1])
    return jnp.stack([low, high])
