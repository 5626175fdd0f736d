"""The schema of an experiment, and the files that fill it in."""

import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from jaxevo.errors import require, unknown
from jaxevo.keys import Keys, merge, read_yaml

EXPERIMENTS = Path(__file__).parent / "experiments"
ENGINES = ("auto", "fused", "xla")
SIMULATORS = ("twin", "real")

MAX_SEED = 2**31 - 1
MAX_RUNS = 10_000
MAX_POPULATION = 2**22
MAX_GENERATIONS = 10_000_000
MAX_EPISODES = 10_000
MAX_EXTENDS = 32


def require_within(key: str, value: int, low: int, high: int) -> None:
    """Refuses a count that is out of range."""
    require(low <= value <= high, f"{key} must be from {low} to {high:,}, got {value:,}.")


def require_seed(seed: int) -> None:
    """Refuses a seed that an episode's int32 cannot hold."""
    require_within("seed", seed, 0, MAX_SEED)


def require_among(key: str, value: str | None, choices: tuple[str, ...]) -> None:
    """Refuses a name that is given, but is not one of the choices."""
    if value is not None and value not in choices:
        raise unknown(key, value, choices)


class Section(dict[str, Any]):
    """A component's name and keys, which also read as attributes: `config.env.track`."""

    def __getattr__(self, key: str) -> Any:
        if key not in self:
            raise AttributeError(key)
        return self[key]


@dataclass
class Validation:
    """Choose champions on fixed seeds that training never meets."""

    episodes: int = 32
    every: int = 10

    def __post_init__(self) -> None:
        require_within("validation.episodes", self.episodes, 1, MAX_EPISODES)
        require_within("validation.every", self.every, 1, MAX_GENERATIONS)

    def next_after(self, generation: int) -> int:
        """How many generations are done at the next validation.

        Powers of two fill the wait for the first, so that the shortest run has a champion.
        """
        return min((generation // self.every + 1) * self.every, 1 << generation.bit_length())


@dataclass
class Stage:
    """Changes to the task, which hold from a generation on."""

    generation: int
    env: Keys = field(default_factory=dict)
    fitness: dict[str, float] = field(default_factory=dict)
    episodes: int | None = None


@dataclass
class Config:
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
    """

    name: str = "experiment"
    seed: int = 0
    runs: int = 1
    generations: int = 100
    population: int = 10
    episodes: int | None = None
    engine: str = "auto"
    simulator: str | None = None
    env: Keys = field(default_factory=lambda: {"name": "circuit"})
    controller: Keys = field(default_factory=lambda: {"name": "spiking"})
    algorithm: Keys = field(default_factory=lambda: {"name": "ep"})
    fitness: dict[str, float] = field(default_factory=dict)
    validation: Validation | None = None
    stages: list[Stage] = field(default_factory=list)
    start_from: str | None = None

    def __post_init__(self) -> None:
        self.env = Section(self.env)
        self.controller = Section(self.controller)
        self.algorithm = Section(self.algorithm)
        require_seed(self.seed)
        require_within("runs", self.runs, 1, MAX_RUNS)
        require_within("generations", self.generations, 1, MAX_GENERATIONS)
        require_within("population", self.population, 1, MAX_POPULATION)
        require_among("engine", self.engine, ENGINES)
        require_among("simulator", self.simulator, SIMULATORS)
        starts = [0, *(stage.generation for stage in self.stages)]
        require(starts == sorted(set(starts)), "The generations of stages must rise, from 1 on.")
        for episodes in [self.episodes, *(stage.episodes for stage in self.stages)]:
            if episodes is not None:
                require_within("episodes", episodes, 1, MAX_EPISODES)
        for weights in [self.fitness, *(stage.fitness for stage in self.stages)]:
            require(all(map(math.isfinite, weights.values())), "fitness weights must be finite.")


def experiments() -> dict[str, str]:
    """The built-in experiments by name, each with the comment on its first line."""
    return {
        path.stem: path.read_text(encoding="utf-8").partition("\n")[0].lstrip("# ")
        for path in sorted(EXPERIMENTS.glob("*.yaml"))
    }


def read_experiment(experiment: str | Path, children: tuple[Path, ...] = ()) -> Keys:
    """The keys of a built-in experiment or of a YAML file, on top of those it `extends`."""
    if str(experiment) in experiments():
        path = EXPERIMENTS / f"{experiment}.yaml"
    else:
        path = (children[-1].parent if children else Path()) / Path(experiment).expanduser()
        if not path.is_file() and path.suffix not in (".yaml", ".yml"):
            raise unknown("experiment", str(experiment), experiments())
    require(path.resolve() not in children, f"{path} extends itself.")
    require(len(children) <= MAX_EXTENDS, f"extends may go at most {MAX_EXTENDS} files deep.")
    keys = {"name": path.stem} | read_yaml(path)
    keys.pop("versions", None)  # a run's config.yaml is an experiment too
    if (parent := keys.pop("extends", None)) is None:
        return keys
    return merge(read_experiment(str(parent), (*children, path.resolve())), keys)
