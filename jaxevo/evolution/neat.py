"""NeuroEvolution of Augmenting Topologies (NEAT), in arrays whose shapes never change."""

import copy
import functools
from dataclasses import dataclass
from typing import Annotated, ClassVar, NamedTuple, Self

import jax
import jax.numpy as jnp

from jaxevo import noise
from jaxevo._internal.errors import require
from jaxevo._internal.ranges import NonNegative, Positive, Range, Share
from jaxevo.controllers.base import Wiring
from jaxevo.evolution.base import Algorithm, Population
from jaxevo.evolution.neat_genes import Genes, Table
from jaxevo.evolution.ranking import nan_last

MAX_SPECIES = 256
_LEAST_SHARE = 1e-3  # so that species still breed when all fitness is equal


class Species(NamedTuple):
    """A fixed number of places for species, along the first axis."""

    representative: Genes  # its best member of the last generation
    alive: jax.Array
    record: jax.Array  # the best fitness that it ever had
    stagnant: jax.Array  # generations since then


class State(NamedTuple):
    """The next population, and the species of the last."""

    genes: Genes
    species: Species
    record: jax.Array  # the best fitness so far


@dataclass(frozen=True)
class NEAT(Algorithm[State]):
    """Evolves a network's wiring with its weights, from one without hidden neurons.

    Individuals that are alike form a species and compete mostly within it, which gives a new
    structure time to pay off. Each species keeps its best member, and has children in proportion
    to its mean fitness. `controller.hidden` is the room for hidden neurons. With a controller that
    has no graph, the species and the weights evolve alone.

    Attributes:
        rate: The chance that a weight or another gene mutates.
        sigma: The standard deviation of a mutation, and of a new link's weight.
        add_neuron: The chance that a child has a link split by a new neuron.
        add_link: The chance that it gains a link.
        remove_link: The chance that it loses one.
        crossover: The chance that it has two parents.
        survival: The share of each species that may breed, from its best down.
        species: The most species at one time.
        compatibility: An individual further than this from every species founds a new one. The
            distance is the number of genes that only one of two has, plus `weight_factor` x the
            mean gap between those that both have.
        weight_factor: See `compatibility`.
        stagnation: A species dies after so many generations without a record, unless it leads.
        retests: An individual that beats all before it is evaluated so many more times, on new
            seeds, and its fitness is the mean. That keeps luck from making a champion.

    Example:
        >>> search, key = NEAT(species=4), jax.random.key(0)
        >>> state = jax.jit(search.init)(key, jnp.ones((8, 3)))  # 8 genomes of 3 genes
        >>> search.ask(state, key).shape
        (8, 3)

    References:
        Stanley and Miikkulainen, "Evolving Neural Networks through Augmenting Topologies",
        https://doi.org/10.1162/106365602320169811
    """

    rate: Share = 0.3
    sigma: Positive = 1.0
    add_neuron: Share = 0.05
    add_link: Share = 0.3
    remove_link: Share = 0.05
    crossover: Share = 0.75
    survival: Annotated[float, Range(0, 1, above=True)] = 0.2
    species: Annotated[int, Range(1, MAX_SPECIES)] = 8
    compatibility: Positive = 3.0
    weight_factor: NonNegative = 0.4
    stagnation: Annotated[int, Range(1, 2**30)] = 15
    retests: Annotated[int, Range(0, 1024)] = 3

    evolves_topology: ClassVar[bool] = True
    _wiring = None  # no key: `wired` sets it

    def wired(self, wiring: Wiring | None) -> Self:
        wired = copy.copy(self)
        object.__setattr__(wired, "_wiring", wiring)
        return wired

    def init(self, key: jax.Array, genomes: jax.Array) -> State:
        table = Table(self._wiring or Wiring.flat(genomes.shape[1]))
        require(
            (table.indices >= 0).sum() == genomes.shape[1],
            f"The controller's wiring must place each of its {genomes.shape[1]} genes once.",
        )
        genes, places = jax.vmap(table.read)(genomes), jnp.arange(self.species)
        zeros = jnp.zeros_like(places)
        species = Species(_take(genes, zeros), places == 0, jnp.full(self.species, -jnp.inf), zeros)
        return State(genes, species, jnp.float32(-jnp.inf))

    def ask(self, state: State, key: jax.Array) -> jax.Array:
        return jax.vmap(self._table(state).express)(state.genes)

    def tell(self, state: State, key: jax.Array, evaluated: Population) -> State:
        table, fitness = self._table(state), nan_last(evaluated.fitness)
        size = len(fitness)
        # Threefry for each gene would cost more than a generation of small networks.
        streams = jax.random.bits(key, (size,))
        labels, species = self._speciate(table, state, fitness)
        members = labels[None, :] == jnp.arange(self.species)[:, None]
        counts = members.sum(axis=1)
        order = jnp.lexsort([streams, -fitness, labels])  # by species, and within each best first
        starts = jnp.cumsum(counts) - counts

        leader = labels[jnp.argmax(fitness)]
        homes = self._homes(members, fitness, species, leader)
        is_first = jnp.diff(homes, prepend=-1) != 0
        # Each species' first child is a copy of its best, unless that would be its only one.
        is_copy = is_first & ((jnp.diff(homes, append=-1) == 0) | (homes == leader)) & (size > 1)
        streams, draws = jax.vmap(lambda x: noise.uniform(noise.stream(x, 0), (2,)))(streams)
        breeders = jnp.ceil(self.survival * counts[homes])
        ranks = jnp.where(is_copy[:, None], 0, (draws * breeders[:, None]).astype(jnp.int32))
        fitter, other = (
            _take(state.genes, order[starts[homes] + rank])
            for rank in (ranks.min(axis=1), ranks.max(axis=1))
        )
        children = jax.vmap(functools.partial(self._breed, table))(streams, fitter, other, ~is_copy)
        species = species._replace(
            representative=_take(state.genes, order[jnp.minimum(starts, size - 1)]),
            alive=(homes[None, :] == jnp.arange(self.species)[:, None]).any(axis=1),
        )
        return State(children, species, jnp.maximum(state.record, fitness.max()))

    def threshold(self, state: State) -> jax.Array:
        return jnp.full(len(state.genes.values), state.record)

    def metrics(self, state: State) -> dict[str, jax.Array]:
        links = state.genes.enabled & self._table(state).is_link[None]
        return {
            "species": state.species.alive.sum(),
            "hidden_neurons": (state.genes.innovations != 0).sum(axis=1).mean(),
            "links": links.sum(axis=(1, 2)).mean(),
        }

    def forget(self, state: State) -> State:
        species = state.species._replace(record=jnp.full_like(state.species.record, -jnp.inf))
        return State(state.genes, species, jnp.full_like(state.record, -jnp.inf))

    def _table(self, state: State) -> Table:
        return Table(self._wiring or Wiring.flat(state.genes.values.shape[-1]))

    def _speciate(
        self, table: Table, state: State, fitness: jax.Array
    ) -> tuple[jax.Array, Species]:
        """Each individual joins the nearest species, but the furthest may found a new one."""
        representatives, alive, record, stagnant = state.species
        distance = functools.partial(table.distance, weight_factor=self.weight_factor)
        distances = jax.vmap(jax.vmap(distance, (None, 0)), (0, None))(state.genes, representatives)
        distances = jnp.where(alive[None, :], distances, jnp.inf)
        labels, nearest = distances.argmin(axis=1), distances.min(axis=1)
        founds = (nearest.max() > self.compatibility) & ~alive.all()
        is_founder = founds & (jnp.arange(len(labels)) == nearest.argmax())
        labels = jnp.where(is_founder, alive.argmin(), labels)

        members = labels[None, :] == jnp.arange(self.species)[:, None]
        best = jnp.where(members, fitness[None, :], -jnp.inf).max(axis=1)
        is_record = ~alive | (best > record)
        record, stagnant = jnp.where(is_record, best, record), jnp.where(is_record, 0, stagnant + 1)
        return labels, Species(representatives, members.any(axis=1), record, stagnant)

    def _homes(
        self, members: jax.Array, fitness: jax.Array, species: Species, leader: jax.Array
    ) -> jax.Array:
        """The species of each child, the leader's first. Its share follows its mean fitness."""
        finite, half = jnp.isfinite(fitness), fitness / 2  # a difference of halves cannot overflow
        lead = jnp.where(finite, half - half.min(where=finite, initial=jnp.inf), 0.0)
        scaled = jnp.where(lead > 0, lead / lead.max(), 0.0)
        means = (members * scaled[None, :]).sum(axis=1) / jnp.maximum(members.sum(axis=1), 1)
        places = (jnp.arange(self.species) + leader) % self.species
        breeds = (species.alive & (species.stagnant < self.stagnation))[places] | (places == leader)
        bounds = jnp.cumsum(jnp.where(breeds, means[places] + _LEAST_SHARE, 0.0))
        marks = jnp.arange(len(fitness)) / len(fitness) * bounds[-1]
        return places[(marks[:, None] >= bounds[None, :]).sum(axis=1)]

    def _breed(
        self, table: Table, stream: noise.Stream, fitter: Genes, other: Genes, varies: jax.Array
    ) -> Genes:
        """One child. Unless it `varies`, its parents are the same and it is their copy."""
        stream, (mating, neuron, link, loss, *draws) = noise.uniform(stream, (7,))
        stream, (inherits, mutates) = noise.uniform(stream, (2, *fitter.values.shape))
        stream, steps = noise.normal(stream, fitter.values.shape)
        _, weight = noise.normal(stream)
        child = table.cross(fitter, other, (mating < self.crossover) & (inherits < 0.5))
        mutated = varies & child.enabled & (mutates < self.rate)
        child = child._replace(values=child.values + jnp.where(mutated, self.sigma * steps, 0.0))
        child = table.add_neuron(child, varies & (neuron < self.add_neuron), draws[0])
        child = table.add_link(
            child, varies & (link < self.add_link), draws[1], self.sigma * weight
        )
        return table.remove_link(child, varies & (loss < self.remove_link), draws[2])


def _take(genes: Genes, indices: jax.Array) -> Genes:
    return jax.tree.map(lambda x: x[indices], genes)
