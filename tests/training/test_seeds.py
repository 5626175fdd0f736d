import numpy as np

from jaxevo.training.seeds import training_seed


def test_the_seeds_are_numpys_with_which_earlier_runs_were_trained():
    rng = np.random.default_rng(0)
    runs, generations = np.array([0, 1, 1023]), np.append(rng.integers(2**24, size=50), 0)
    for seed in 0, 1, 2**31 - 1, int(rng.integers(2**31)):
        words = [
            [np.random.SeedSequence((seed, run, generation)).generate_state(1)[0] for run in runs]
            for generation in generations
        ]
        expected = 2**24 + np.array(words, int) % (2**30 - 2**25)
        np.testing.assert_array_equal(training_seed(seed, runs, generations[:, None]), expected)
        assert training_seed(seed, 0, 0) == expected[-1, 0]
