"""The loss, on examples worked by hand."""

import numpy as np

from jaxevo.dqn import loss
from jaxevo.dqn.replay import NO_ADVICE


def test_the_online_network_picks_the_action_and_the_target_network_values_it():
    online = np.array([[1.0, 5.0, 2.0], [7.0, 0.0, 3.0], [0.0, 0.0, 9.0]])
    target = np.array([[9.0, 4.0, 8.0], [-2.0, 6.0, 1.0], [5.0, 5.0, 5.0]])
    reward, discount = np.array([1.0, 0.5, -3.0]), np.array([0.9, 0.5, 0.0])
    # Plain DQN would give 1 + 0.9 * 9 and 0.5 + 0.5 * 6. The last step terminated.
    expected = [1 + 0.9 * 4, 0.5 + 0.5 * -2, -3]
    np.testing.assert_allclose(loss.double_q_target(reward, discount, online, target), expected)


def test_the_margin_costs_only_what_the_advised_action_lacks():
    values = np.array([[3.0, 1.0], [3.0, 2.75], [3.0, 1.0], [3.0, 1.0]])
    advice = np.array([0, 0, 1, NO_ADVICE])
    np.testing.assert_allclose(loss.margin_loss(values, advice, 0.5), [0, 0.25, 2.5, 0])


def test_full_importance_weights_undo_the_priorities():
    chances = np.array([0.5, 0.25, 0.125, 0.125])
    np.testing.assert_allclose(chances * loss.importance(chances, 1.0), 4 / 22)
    np.testing.assert_allclose(loss.importance(chances, 0.0), 1)
