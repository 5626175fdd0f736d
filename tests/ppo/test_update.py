"""The parts of a policy-gradient update, against their definitions."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

from jaxevo import Channel, Spaces
from jaxevo.controllers.sigmoid import Sigmoid
from jaxevo.ppo.actor import Actor
from jaxevo.ppo.critic import Critic
from jaxevo.ppo.play import Steps
from jaxevo.ppo.soap import scale_by_soap
from jaxevo.ppo.update import advantages

SPACES = Spaces(
    (Channel("x", -2, 2), Channel("y", 0, 5)), (Channel("steer", -3, 3), Channel("gas", 0, 2))
)


def test_advantages_are_the_discounted_sums_of_surprises():
    random = np.random.default_rng(0)
    reward, values = random.normal(size=(2, 40, 7)).astype(np.float32)
    ending = random.choice(3, size=reward.shape, p=[0.7, 0.15, 0.15])
    expected = np.zeros_like(reward)
    for seat, first in np.ndindex(reward.shape):
        for step in range(first, 7):
            if step == 6 and not ending[seat, step]:
                break
            later = (values[seat, (step + 1) % 7], 0, 5)[ending[seat, step]]
            surprise = reward[seat, step] + 0.9 * later - values[seat, step]
            expected[seat, first] += (0.9 * 0.8) ** (step - first) * surprise
            if ending[seat, step]:
                break
    steps = Steps(None, None, reward, ending == 1, ending == 2, None, None, None)
    np.testing.assert_allclose(advantages(steps, values, 5.0, 0.9, 0.8), expected, atol=1e-5)


def test_the_actor_is_the_controller_with_noise_on_its_intents():
    network = Sigmoid(hidden=(5,), skip=True, output="linear", action_scale={"steer": 0.1})
    actor, weights = Actor(network, SPACES), network.init(SPACES, jax.random.key(3))
    seen, noise = jnp.array([0.3, 1.0]), jnp.array([0.2, -0.1])
    _, plain = network.act(SPACES, weights, network.reset(SPACES, weights, 0), seen)
    np.testing.assert_allclose(actor.act(weights, seen, 0 * noise), plain, atol=1e-6)
    tried = actor.intents(weights, seen[None])[0] + noise
    expected = np.clip(tried * np.array([0.3, 2]), [-3, 0], [3, 2])
    np.testing.assert_allclose(actor.act(weights, seen, noise), expected, atol=1e-6)


def test_only_an_intent_well_beyond_its_range_is_in_excess():
    actor = Actor(Sigmoid(action_scale={"steer": 0.1}), SPACES)
    intents = jnp.array([[10.0, 1.0], [-10.0, 0.0], [-22.0, 1.6], [0.0, -0.6]])
    np.testing.assert_allclose(actor.excess(intents), [[0, 0], [0, 0], [1, 1], [0, 1]], atol=1e-6)


def test_a_new_critic_expects_the_mean_reward_for_ever():
    critic = Critic.start(jax.random.key(0), 3, (4,))
    critic = critic.rescaled(jnp.array([1.0, 4.0]), 0.9, jnp.int32(0))
    assert critic.values(jnp.ones((2, 3))).tolist() == pytest.approx([25, 25])


@pytest.mark.parametrize(
    ("scaler", "is_even"), [(scale_by_soap, True), (optax.scale_by_adam, False)]
)
def test_soap_moves_as_far_in_the_differences_of_alike_inputs_as_in_their_sum(scaler, is_even):
    random = np.random.default_rng(1)
    gradients = random.normal(size=(3000, 1, 3)) + 0.05 * random.normal(size=(3000, 6, 3))

    def step(state, gradient):
        return scaler().update(gradient, state)[::-1]

    _, moves = jax.lax.scan(step, scaler().init(jnp.zeros((6, 3))), np.float32(gradients))
    sizes = np.linalg.svd(np.hstack(np.asarray(moves[1500:])), compute_uv=False)
    assert (sizes.max() < 2 * sizes.min()) == is_even
