import jax
import numpy as np
from scipy.integrate import solve_ivp

from jaxevo.envs.classic.double_pole import DoublePole


def lagrange(t, y, force):
    """The cart and its uniform rods, from the Lagrangian's mass matrix."""
    mass, half, (_, *angle), (_, *spin) = np.array([0.1, 0.01]), np.array([0.5, 0.05]), y[:3], y[3:]
    inertia = np.diag([1 + mass.sum(), *(4 / 3 * mass * half**2)])
    inertia[0, 1:] = inertia[1:, 0] = mass * half * np.cos(angle)
    sway = mass * half * np.sin(angle)
    forces = [force + sway @ np.square(spin), *(9.8 * sway - 2e-6 * np.array(spin))]
    return [*y[3:], *np.linalg.solve(inertia, forces)]


def test_the_double_pole_follows_lagranges_equations_until_it_falls():
    env = DoublePole()
    state, step = env.reset((), None), jax.jit(env.step)
    exact, pushes = np.float64(env.observe((), state)), np.random.default_rng(0).random(100)
    for push in pushes:
        state = step((), state, np.float32([push]))
        exact = solve_ivp(lagrange, (0, 0.02), exact, args=(20 * push - 10,), rtol=1e-9).y[:, -1]
        np.testing.assert_allclose(env.observe((), state), exact, atol=2e-3)
        assert env.done(state) == (abs(exact[1:3]).max() > np.radians(36))
        if env.done(state):
            break
    assert env.measures(state) == {"score": state.ticks - 1, "solved": 0}
    assert 5 < state.ticks < 100
