from dataclasses import dataclass

from jaxevo.evolution.ga import GA
from jaxevo.training import evolution
from tests.toy import evolve


def test_another_seed_sigma_or_weight_asks_for_the_same_programs(tmp_path, monkeypatch):
    compile_now, compiled, asked = evolution.compile_for_one_core, {}, []

    def compile_once(lowered, once):
        asked.append(text := lowered.as_text())
        if text not in compiled:
            compiled[text] = compile_now(lowered, once)
        return compiled[text]

    monkeypatch.setattr(evolution, "compile_for_one_core", compile_once)
    runs = [
        evolve(
            tmp_path / str(i),
            generations=3,
            population=6,
            seed=seed,
            algorithm={"name": "open_es", "sigma": sigma},
            fitness={"score": weight},
        )
        for i, (seed, sigma, weight) in enumerate([(0, 0.3, 1), (0, 1, 1), (1, 1, 1), (1, 1, -0.1)])
    ]
    assert len(asked) == 4 * len(compiled)
    assert len({run.checkpoint.population.tobytes() for run in runs}) == 4


@dataclass(frozen=True)
class Branching(GA):
    def ask(self, state, key):
        return state if self.sigma < 1 else 0 * state


def test_an_algorithm_of_ones_own_may_branch_on_its_keys(tmp_path):
    run = evolve(tmp_path, generations=1, algorithm=Branching(sigma=2.0))
    assert not run.checkpoint.population.any()
