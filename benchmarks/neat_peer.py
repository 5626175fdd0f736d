"""XOR and double pole balancing for neat-python, in the plain Python that it is meant for."""

import configparser
import math
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

Network = Callable[[Sequence[float]], Sequence[float]]

_TICKS, _FALLEN_RAD = 100_000, math.radians(36)


def _settings(inputs: int, population: int) -> dict[str, dict[str, Any]]:
    """The values of neat-python's own XOR example."""
    genome: dict[str, Any] = {"num_inputs": inputs, "num_outputs": 1, "num_hidden": 0}
    for gene, mean, spread, power, rate, replaced in (
        ("weight", 0, 1, 0.5, 0.8, 0.1),
        ("bias", 0, 1, 0.5, 0.7, 0.1),
        ("response", 1, 0, 0, 0, 0),
    ):
        keys = {"init_mean": mean, "init_stdev": spread, "init_type": "gaussian"}
        keys |= {"mutate_power": power, "mutate_rate": rate, "replace_rate": replaced}
        genome |= {
            f"{gene}_{k}": x for k, x in (keys | {"min_value": -30, "max_value": 30}).items()
        }
    for gene, only in (("activation", "sigmoid"), ("aggregation", "sum")):
        genome |= {f"{gene}_default": only, f"{gene}_options": only, f"{gene}_mutate_rate": 0}
    for change in ("add", "delete"):
        genome |= {f"conn_{change}_prob": 0.5, f"node_{change}_prob": 0.2}
    genome |= {"enabled_default": True, "enabled_mutate_rate": 0.01, "feed_forward": True}
    genome |= {"enabled_rate_to_true_add": 0, "enabled_rate_to_false_add": 0}
    genome |= {"compatibility_disjoint_coefficient": 1, "compatibility_weight_coefficient": 0.5}
    genome |= {"single_structural_mutation": False, "structural_mutation_surer": "default"}
    stop = {"fitness_criterion": "max", "fitness_threshold": "inf", "no_fitness_termination": False}
    stagnation = {"species_fitness_func": "max", "max_stagnation": 20, "species_elitism": 2}
    return {
        "NEAT": {"pop_size": population, "reset_on_extinction": False, **stop},
        "DefaultGenome": genome | {"initial_connection": "full_direct"},
        "DefaultSpeciesSet": {"compatibility_threshold": 3},
        "DefaultStagnation": stagnation,
        "DefaultReproduction": {"elitism": 2, "survival_threshold": 0.2, "min_species_size": 2},
    }


def xor(network: Network) -> tuple[float, bool]:
    """The score of `env=xor`, and whether it is solved."""
    errors = [abs(network((2 * a - 1, 2 * b - 1))[0] - (a ^ b)) for a in (0, 1) for b in (0, 1)]
    return 4 - sum(error**2 for error in errors), max(errors) < 0.5


def _rates(state: Sequence[float], force_n: float) -> tuple[float, ...]:
    _, long, short, speed, long_spin, short_spin = state
    sin1, cos1, sin2, cos2 = math.sin(long), math.cos(long), math.sin(short), math.cos(short)
    pull1, pull2 = 4e-5 * long_spin - 9.8 * sin1, 4e-3 * short_spin - 9.8 * sin2
    force_n += 0.05 * long_spin * long_spin * sin1 + 0.075 * cos1 * pull1
    force_n += 0.0005 * short_spin * short_spin * sin2 + 0.0075 * cos2 * pull2
    cart = force_n / (1.11 - 0.075 * cos1 * cos1 - 0.0075 * cos2 * cos2)
    turns = -1.5 * (cart * cos1 + pull1), -15 * (cart * cos2 + pull2)
    return speed, long_spin, short_spin, cart, *turns


def double_pole(network: Network) -> tuple[float, bool]:
    """The score of `env=double_pole`, and whether it is solved."""
    state, usual = [0, math.radians(4.5), 0, 0, 0, 0], (2.4, _FALLEN_RAD, _FALLEN_RAD, 2, 2, 2)
    for tick in range(_TICKS):
        force_n = 20 * network([x / span for x, span in zip(state, usual, strict=True)])[0] - 10
        for _ in range(2):
            slopes = [_rates(state, force_n)]
            for step_s in (0.005, 0.005, 0.01):
                ahead = [x + step_s * k for x, k in zip(state, slopes[-1], strict=True)]
                slopes.append(_rates(ahead, force_n))
            parts = zip(state, *slopes, strict=True)
            state = [x + 0.01 / 6 * (a + 2 * (b + c) + d) for x, a, b, c, d in parts]
        if abs(state[0]) > 2.4 or max(abs(state[1]), abs(state[2])) > _FALLEN_RAD:
            return tick, False
    return _TICKS, True


TASKS = {"xor": (xor, 2), "double_pole": (double_pole, 6)}


class _Solved(Exception):
    pass


def solve(task: str, population: int, generations: int, deadline: float, seed: int) -> int | None:
    """How many generations a run takes to its first solver, if that is within both limits."""
    import neat

    play, inputs = TASKS[task]
    settings = configparser.ConfigParser()
    settings.read_dict(_settings(inputs, population))
    with tempfile.TemporaryDirectory() as folder:
        with (file := Path(folder, "config")).open("w") as stream:
            settings.write(stream)
        parts = neat.DefaultReproduction, neat.DefaultSpeciesSet, neat.DefaultStagnation
        config = neat.Config(neat.DefaultGenome, *parts, str(file))

    def evaluate(genomes: list[tuple[int, Any]], config: Any) -> None:
        for _, genome in genomes:
            genome.fitness, solved = play(
                neat.nn.FeedForwardNetwork.create(genome, config).activate
            )
            if solved:
                raise _Solved
            if time.process_time() > deadline:
                raise TimeoutError

    search = neat.Population(config, seed=seed)
    try:
        search.run(evaluate, generations)
    except _Solved:
        return search.generation + 1
    except TimeoutError:
        return None
    return None
