"""MAP-Elites: the best individual of every kind of behaviour."""

import math
from dataclasses import dataclass
from typing import Annotated, NamedTuple

import jax
import jax.numpy as jnp

from jaxevo._internal.errors import require
from jaxevo._internal.ranges import NonNegative, Positive, Range, require_among
from jaxevo.evolution import archive, cma_mae
from jaxevo.evolution.archive import CENTRE_SUFFIX, Entries
from jaxevo.evolution.base import Algorithm, Population
from jaxevo.evolution.ranking import best_first, nan_last
from jaxevo.evolution.sampling import MIN_POPULATION
from jaxevo.evolution.strategies import CMAES, SepCMAES
from jaxevo.evolution.variation import iso_line

EMITTERS = {"iso_line": None, "cma_mae": CMAES, "sep_cma_mae": SepCMAES}
MAX_DESCRIPTORS, MAX_CELLS, MAX_CENTROIDS, MAX_ARCHIVE_GENES = 16, 2**18, 2**13, 2**26

_CELLS, _EMITTER_BATCH = 1024, 32  # by default
_TRUSTED = 4  # after so many evaluations, a challenger can replace any elite
_CONVERGED = 1e-3  # an emitter restarts at this share of its first step size


class State(NamedTuple):
    """The archive, and who is to be evaluated again."""

    elites: Entries  # [cells]
    bounds: jax.Array  # [2, descriptors]
    centres: jax.Array  # [cells, descriptors] in the unit cube
    repeats: Entries  # [population]; a child takes the place of an empty row
    homes: jax.Array  # [population] the cell that a repeat holds, or the number of cells if none
    noisy: jax.Array  # whether an evaluation has ever differed from the one before
    emitters: cma_mae.State | None


@dataclass(frozen=True)
class MAPElites(Algorithm[State]):
    """Cuts the space of some measures into cells, and breeds the best individual of each.

    Attributes:
        descriptors: The measures that tell behaviours apart.
        bounds: A pair [low, high] for each. Without them, the cells stretch to hold all that is
            seen. With them, what lies beyond counts for the nearest cell.
        cells: How many the grid has along all descriptors, or along each. By default about 1,024
            in all.
        centroids: Instead of a grid, so many cells round evenly spread centres.
        record: Further measures to keep for each elite.
        emitter: What breeds children: iso_line, cma_mae or sep_cma_mae.
        sigma: The standard deviation of the iso-line operator's noise on each gene.
        line_sigma: That of its step towards a second elite, as a share of the distance.
        emitters: How many searches CMA-MAE runs; by default one for every 32 children.
        emitter_sigma: Their step size at each start.
        threshold_rate: How fast CMA-MAE tires of a cell: at 0 it only seeks fitness.
        min_fitness: A floor that the QD score and CMA-MAE's thresholds count from.
        recheck: If episodes prove random, up to this share of the population is evaluated again
            and not bred: half for elites, half for those who challenge them.

    Example:
        >>> search = MAPElites(descriptors=("damage", "spikes"), cells=(4, 5))
        >>> jax.jit(search.init)(jax.random.key(0), jnp.zeros((8, 3))).elites.genomes.shape
        (20, 3)

    References:
        Mouret and Clune, "Illuminating search spaces by mapping elites",
        https://arxiv.org/abs/1504.04909
    """

    descriptors: tuple[str, ...] = ()
    bounds: tuple[tuple[float, float], ...] | None = None
    cells: int | tuple[int, ...] | None = None
    centroids: Annotated[int, Range(1, MAX_CENTROIDS)] | None = None
    record: tuple[str, ...] = ()
    emitter: str = "iso_line"
    sigma: NonNegative = 0.05
    line_sigma: NonNegative = 0.2
    emitters: Annotated[int, Range(1)] | None = None
    emitter_sigma: Positive = 0.2
    threshold_rate: Annotated[float, Range(0, 1)] = 0.1
    min_fitness: Annotated[float, Range(-1e30, 1e30)] | None = None
    recheck: Annotated[float, Range(0, 0.75)] = 0.25

    def __post_init__(self) -> None:
        super().__post_init__()
        require_among("emitter", self.emitter, EMITTERS)
        count, names = len(self.descriptors), [*self._columns, *self.record]
        require(count <= MAX_DESCRIPTORS, f"algorithm.descriptors can be up to {MAX_DESCRIPTORS}.")
        require(
            len(set(names)) == len(names),
            f"algorithm.descriptors and record give the archive a column twice: {names}.",
        )
        require(
            self.bounds is None
            or (len(self.bounds) == count and all(-1e30 < a < b < 1e30 for a, b in self.bounds)),
            f"algorithm.bounds needs a finite [low, high] with low < high for each of the {count} "
            f"descriptors, got {self.bounds}.",
        )
        require(
            self.cells is None or not self.centroids, "Give algorithm.cells or centroids, not both."
        )
        require(
            len(self._grid) == count and min(self._grid, default=1) >= 1,
            f"algorithm.cells must be 1 or more: one number, or one for each of the {count} "
            f"descriptors, got {self.cells}.",
        )
        require(self._size <= MAX_CELLS, f"The grid has over {MAX_CELLS:,} cells. Use centroids.")

    @property
    def measure_names(self) -> tuple[str, ...]:
        return (*self.descriptors, *self.record)

    @property
    def _columns(self) -> list[str]:
        return [*self.descriptors, *(n + CENTRE_SUFFIX for n in self.descriptors), "evaluations"]

    @property
    def _grid(self) -> tuple[int, ...]:
        count = len(self.descriptors)
        cells = max(2, round(_CELLS ** (1 / max(count, 1)))) if self.cells is None else self.cells
        return (cells,) * count if isinstance(cells, int) else tuple(cells)

    @property
    def _size(self) -> int:
        return self.centroids or math.prod(self._grid)

    def init(self, key: jax.Array, genomes: jax.Array) -> State:
        (size, genes), cells, count = genomes.shape, self._size, len(self.descriptors)
        require(count, "map_elites needs measures, as in algorithm.descriptors=[spikes,damage].")
        require(
            size >= MIN_POPULATION, f"map_elites needs a population of {MIN_POPULATION} or more."
        )
        require(
            cells * genes <= MAX_ARCHIVE_GENES,
            f"cells x genes must be at most {MAX_ARCHIVE_GENES:,}, got {cells:,} x {genes:,}.",
        )
        first = Entries.unevaluated(genomes, len(self.measure_names))
        emitters = self._emitters(size)
        centres = (
            archive.voronoi_centres(cells, count)
            if self.centroids
            else archive.grid_centres(self._grid)
        )
        return State(
            elites=first.take(jnp.arange(cells) % size).only(False),
            bounds=jnp.array(self.bounds or [(jnp.inf, -jnp.inf)] * count, jnp.float32).T,
            centres=jnp.asarray(centres),
            repeats=first,
            homes=jnp.full(size, cells, jnp.int32),
            noisy=jnp.bool_(False),
            emitters=emitters.init(key, genes, cells) if emitters else None,
        )

    def ask(self, state: State, key: jax.Array) -> jax.Array:
        parent_key, noise_key = jax.random.split(key)
        size = len(state.homes)
        mothers, fathers = archive.sample(parent_key, state.elites, (2, size))
        children = iso_line(noise_key, mothers, fathers, self.sigma, self.line_sigma)
        if (emitters := self._emitters(size)) and state.emitters:
            emitted = emitters.ask(state.emitters)
            children = children.at[-len(emitted) :].set(emitted)
        return jnp.where(state.repeats.filled[:, None], state.repeats.genomes, children)

    def tell(self, state: State, key: jax.Array, evaluated: Population) -> State:
        plan_key, emitter_key = jax.random.split(key)
        before, size, cells = state.repeats, len(state.homes), self._size
        fitness = nan_last(evaluated.fitness)
        measures = jnp.stack([evaluated.measures[name] for name in self.measure_names], axis=1)
        is_same = jnp.isclose(measures, before.measures, equal_nan=True).all(axis=1)
        is_same &= jnp.isclose(fitness, before.fitness)
        noisy = state.noisy | ((before.evaluations > 0) & ~is_same).any()
        entrants = before.evaluated(evaluated.genomes, fitness, measures)
        entrants = entrants._replace(evaluations=jnp.where(noisy, entrants.evaluations, 1))
        descriptors = entrants.measures[:, : len(self.descriptors)]
        entrants = entrants.only(jnp.isfinite(entrants.fitness) & jnp.isfinite(descriptors).all(1))

        # An elite that was evaluated again keeps its cell, unless it now belongs in another.
        stays = entrants.filled & (self._locate(state, entrants) == state.homes)
        state = state._replace(elites=state.elites.put(state.homes, entrants.only(stays)))
        if self.bounds is None:
            bounds = archive.widened(state.bounds, descriptors, entrants.filled)
            state = self._stretch(state, bounds)
        cell = self._locate(state, entrants)

        def lead(elites: Entries) -> jax.Array:
            return jnp.where(entrants.filled & ~stays, entrants.fitness - elites.fitness[cell], 0)

        is_proven = entrants.evaluations >= jnp.minimum(state.elites.evaluations[cell], _TRUSTED)
        claims = jnp.where((lead(state.elites) > 0) & is_proven, cell, cells)
        elites = state.elites.admit(claims, entrants)
        # Until somebody has all descriptors, row 0 is the parent of all, and climbs in fitness.
        fittest = entrants.genomes[fitness.argmax()]
        parent = jnp.where(elites.filled.any(), elites.genomes[0], fittest)
        elites = elites._replace(genomes=elites.genomes.at[0].set(parent))

        if (emitters := self._emitters(size)) and state.emitters:
            was_cut_off = before.filled[self._rechecks(size) :].any()
            told = emitters.tell(state.emitters, emitter_key, evaluated, cell, elites, was_cut_off)
            state = state._replace(emitters=told)
        state = state._replace(elites=elites, noisy=noisy)
        return self._plan(state, plan_key, entrants, lead(elites))

    def survivors(self, state: State, evaluated: Population) -> Population:
        elites, (low, high) = state.elites, state.bounds
        centres = low[None, :] + state.centres * (high - low)[None, :]
        count = len(self.descriptors)
        columns = [*elites.measures.T[:count], *centres.T, elites.evaluations.astype(jnp.float32)]
        columns += [*elites.measures.T[count:]]
        measures = zip([*self._columns, *self.record], columns, strict=True)
        return Population(elites.genomes, elites.fitness, dict(measures))

    def metrics(self, state: State) -> dict[str, jax.Array]:
        fitness = state.elites.fitness
        held = fitness > -jnp.inf
        qd_score = jnp.where(held, fitness - (self.min_fitness or 0), 0).sum()
        return {"coverage": held.mean(dtype=jnp.float32), "qd_score": qd_score}

    def recommend(self, state: State, best: jax.Array) -> jax.Array:
        return state.elites.genomes[state.elites.fitness.argmax()]

    def forget(self, state: State) -> State:
        elites, emitters = state.elites, state.emitters
        elites = elites._replace(
            fitness=jnp.full_like(elites.fitness, -jnp.inf),
            evaluations=jnp.minimum(elites.evaluations, 0),
        )
        if emitters:
            emitters = emitters._replace(thresholds=jnp.full_like(emitters.thresholds, jnp.inf))
        state = state._replace(elites=elites, emitters=emitters)
        return self._plan(state, jax.random.key(0), state.repeats, jnp.zeros(len(state.homes)))

    def _rechecks(self, size: int) -> int:
        return max(2, round(self.recheck * size)) if self.recheck else 0

    def _emitters(self, size: int) -> cma_mae.Emitters | None:
        if (cls := EMITTERS[self.emitter]) is None:
            return None
        children, sigma = size - self._rechecks(size), self.emitter_sigma
        count = self.emitters or max(1, children // _EMITTER_BATCH)
        require(
            children // count >= MIN_POPULATION,
            f"{count} emitter(s) need {MIN_POPULATION} children each, and a population of {size} "
            f"has {children} beside its rechecks.",
        )
        search = cls(sigma, min_sigma=_CONVERGED * sigma, max_sigma=10 * sigma)
        return cma_mae.Emitters(
            search, count, children // count, self.threshold_rate, self.min_fitness
        )

    def _locate(self, state: State, entries: Entries) -> jax.Array:
        """Each entry's cell, or the number of cells for an empty row."""
        low, high = state.bounds[:, None]
        descriptors = entries.measures[:, : len(self.descriptors)]
        unit = jnp.clip(jnp.nan_to_num((descriptors - low) / (high - low)), 0, 1)
        if self.centroids:
            cell = jnp.square(unit[:, None] - state.centres[None]).sum(axis=2).argmin(axis=1)
        else:
            steps = (unit * jnp.array([self._grid])).astype(jnp.int32)
            cell = jnp.ravel_multi_index(tuple(steps.T), self._grid, mode="clip")
        return jnp.where(entries.filled, cell, self._size)

    def _stretch(self, state: State, bounds: jax.Array) -> State:
        """Takes new bounds. Of the elites that then share a cell, the best stays."""

        def resettle(state: State) -> State:
            state, elites = state._replace(bounds=bounds), state.elites
            settled = elites.only(False).admit(self._locate(state, elites), elites)
            return state._replace(elites=settled)

        # A `cond` would run in every generation under `vmap`; this runs when some run needs it.
        return jax.lax.while_loop(lambda now: (now.bounds != bounds).any(), resettle, state)

    def _plan(self, state: State, key: jax.Array, entrants: Entries, lead: jax.Array) -> State:
        """Chooses who plays again: elites, and the entrants that lead one but are not proven."""
        elite_key, tie_key = jax.random.split(key)
        elites, size, cells = state.elites, len(state.homes), self._size
        rechecks, slot = self._rechecks(size), jnp.arange(size)
        # An elite's chance falls with its evaluations, and all from an earlier task come first.
        trust = jnp.minimum(elites.evaluations, archive.MEMORY)
        wait = trust * (jax.random.exponential(elite_key, (cells,)) + 1e-9)
        homes = jax.lax.top_k(jnp.where(elites.filled, -wait, -jnp.inf), min(size, cells))[1]
        homes = jnp.resize(homes, (size,))
        wanted = jnp.where(state.noisy, rechecks // 2, min(rechecks, 1))  # 1, to find out
        wanted = jnp.maximum(wanted, (elites.evaluations == 0).sum())
        is_elite = (slot < jnp.minimum(wanted, cells)) & elites.filled[homes]

        seniority = jnp.where(lead > 0, entrants.evaluations, 0).astype(jnp.float32)
        queue = jnp.roll(best_first(tie_key, seniority, lead), rechecks // 2)
        challengers = entrants.take(queue).only((lead[queue] > 0) & (slot < rechecks))
        repeats = challengers.put(jnp.where(is_elite, slot, size), elites.take(homes))
        return state._replace(repeats=repeats, homes=jnp.where(is_elite, homes, cells))
