"""The schema of an experiment."""

import math
from dataclasses import dataclass, field
from typing import Annotated, Any

from jaxevo._internal.errors import require
from jaxevo._internal.ranges import Checked, NonNegative, Range, Seed, require_among
from jaxevo.config.parsing import Keys

ENGINES = ("auto", "fused", "xla")
SIMULATORS = ("twin", "real")

MAX_RUNS = 10_000
MAX_POPULATION = 2**22
MAX_GENERATIONS = 10_000_000
MAX_EPISODES = 10_000

Episodes = Annotated[int, Range(1, MAX_EPISODES)]
Generations = Annotated[int, Range(1, MAX_GENERATIONS)]


class Section(dict[str, Any]):
    """A component's name and keys, which also read as attributes: `config.env.track`."""

    def __getattr__(self, key: str) -> Any:
        if key not in self:
            raise AttributeError(key)
        return self[key]


@dataclass
class Validation(Checked):
    """Choose champions on fixed seeds that training never meets."""

    episodes: Episodes = 32
    every: Generations = 10

    _key_prefix = "validation."

    def next_after(self, generation: int) -> int:
        """How many generations are done at the next validation.

        Powers of two fill the wait for the first, so that the shortest run has a champion.
        """
        return min((generation // self.every + 1) * self.every, 1 << generation.bit_length())


@dataclass
class Coevolution(Checked):
    """Who an individual's opponents are. Each is drawn from a source, by these weights."""

    population: NonNegative = 1.0
    hall_of_fame: NonNegative = 1.0
    other_runs: NonNegative | None = None
    script: NonNegative = 1.0
    saved: list[str] = field(default_factory=list)
    hall_size: Annotated[int, Range(2, 256)] = 32
    every: Annotated[int, Range(2, MAX_GENERATIONS)] = 10

    _key_prefix = "coevolution."

    def __post_init__(self) -> None:
        super().__post_init__()
        require(any(self.weights), "Every source of opponents in coevolution has the weight 0.")

    @property
    def weights(self) -> tuple[float, float, float, float]:
        """Of the population, the hall of fame, other runs and the script."""
        other_runs = float(bool(self.saved)) if self.other_runs is None else self.other_runs
        return self.population, self.hall_of_fame, other_runs, self.script


@dataclass
class Stage(Checked):
    """Changes to the task, which hold from a generation on."""

    generation: int
    env: Keys = field(default_factory=dict)
    fitness: dict[str, float] = field(default_factory=dict)
    episodes: Episodes | None = None


@dataclass
class Config(Checked):
    """An experiment.

    Attributes:
        seed: All random numbers follow from it.
        runs: Independent runs, which step together in one batch.
        generations: Generations in all, those before a resume included.
        population: Individuals in each run.
        episodes: Episodes in one evaluation; by default, as many as the environment asks for.
        engine: auto, fused or xla.
        simulator: twin or real; by default the twin, if there is one.
        env.*: The environment's name and keys, as in env.track=street-1.
        controller.*: The controller's, as in controller.name=sigmoid.
        algorithm.*: The algorithm's, as in algorithm.name=cma_es.
        fitness.*: The weights of measures, as in fitness.damage=-5.
        validation.episodes, validation.every: Choose champions on held-out seeds.
        stages: A list of {generation, env, fitness, episodes}: changes as the run goes on.
        start_from: A run whose population this one starts from.
        coevolution.*: In a game, opponents from the population, hall_of_fame, other_runs and
            script, by weight, as in coevolution.script=0.

    Example:
        >>> Config(population=64, env={"name": "circuit", "track": "g-track-1"}).env.track
        'g-track-1'
    """

    name: str = "experiment"
    seed: Seed = 0
    runs: Annotated[int, Range(1, MAX_RUNS)] = 1
    generations: Generations = 100
    population: Annotated[int, Range(1, MAX_POPULATION)] = 10
    episodes: Episodes | None = None
    engine: str = "auto"
    simulator: str | None = None
    env: Keys = field(default_factory=lambda: {"name": "circuit"})
    controller: Keys = field(default_factory=lambda: {"name": "spiking"})
    algorithm: Keys = field(default_factory=lambda: {"name": "ep"})
    fitness: dict[str, float] = field(default_factory=dict)
    validation: Validation | None = None
    stages: list[Stage] = field(default_factory=list)
    start_from: str | None = None
    coevolution: Coevolution | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self.env = Section(self.env)
        self.controller = Section(self.controller)
        self.algorithm = Section(self.algorithm)
        if self.coevolution and not self.validation:  # fitness drifts, so it cannot choose
            self.validation = Validation()
        require_among("engine", self.engine, ENGINES)
        require_among("simulator", self.simulator, SIMULATORS)
        starts = [0, *(stage.generation for stage in self.stages)]
        require(starts == sorted(set(starts)), "The generations of stages must rise, from 1 on.")
        for weights in [self.fitness, *(stage.fitness for stage in self.stages)]:
            require(all(map(math.isfinite, weights.values())), "fitness weights must be finite.")
