import numpy as np

from jaxevo.envs.carracing import generate
from jaxevo.envs.carracing.real import FeatureGame


def test_seeds_give_gymnasiums_tracks():
    game = FeatureGame()
    retried = 0
    for seed in [*range(60), 2**31 - 1]:
        game.reset(seed=seed)
        np.testing.assert_allclose(
            generate.centre_line(seed), np.array(game.track)[:, 1:], atol=1e-9
        )
        one_attempt = np.random.default_rng(seed)
        one_attempt.random(24)
        retried += game.np_random.random() != one_attempt.random()
    assert retried, "No seed needed a second attempt, so retries went untested."


def test_a_generator_goes_on_to_gymnasiums_later_tracks():
    game, generator = FeatureGame(), np.random.default_rng(7)
    for seed in [7, None, None]:
        game.reset(seed=seed)
        line = generate.centre_line(generator)
        np.testing.assert_allclose(line, np.array(game.track)[:, 1:], atol=1e-9)
