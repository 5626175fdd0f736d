"""Scripted drivers, and the copying of Box2D's state into the twin's."""

import jax
import numpy as np

from jaxevo.envs.carracing import twin
from jaxevo.envs.carracing.car import Car
from jaxevo.envs.carracing.track import MAX_TILES, Place

REAL = "jaxevo.envs.carracing.gym:CarRacingFeatures-v0"
TWIN = "jaxevo.envs.carracing.gym:CarRacingTwin-v0"


def driver(top_speed, grip=110.0):
    """Follows the centre line, and slows for the bends that it sees."""

    def act(observation):
        speed, angle, _, slip, yaw_rate, offset, *curvature = observation
        steer = 0.9 * (angle + 0.5 * slip) + 0.04 * offset + 0.02 * yaw_rate - 4 * curvature[0]
        wanted = min(top_speed, np.sqrt(grip / (np.abs(curvature[:5]).max() + 1e-6)))
        gas = (speed < wanted) * (1.0 if abs(steer) + abs(slip) < 0.06 else 0.1)
        return np.array([np.clip(steer, -1, 1), gas, 0.7 * (speed > wanted + 3)], np.float32)

    return act


def twin_state(game, slot, steps):
    """The twin's state that stands for that of a `FeatureGame`."""
    hull, wheels = game.car.hull, game.car.wheels
    car = Car(
        *hull.position,
        hull.angle,
        *hull.linearVelocity,
        hull.angularVelocity,
        wheels[0].joint.angle,
        wheels[0].joint.speed,
        wheels[2].gas,
        *np.transpose([tuple(wheel.linearVelocity) for wheel in wheels]),
        [wheel.omega for wheel in wheels],
    )
    visited = np.zeros(MAX_TILES, bool)
    visited[: len(game.road)] = [tile.road_visited for tile in game.road]
    return twin.State(
        Car(*map(np.float32, car)),
        Place(*map(np.int32, game.place._replace(slot=slot))),
        np.array([bool(wheel.tiles) for wheel in wheels]),
        np.packbits(visited, bitorder="little").view(np.uint32),
        np.int32(game.tile_visited_count),
        np.int32(steps),
    )


def stacked(trees):
    return jax.tree.map(lambda *leaves: np.stack(leaves), *trees)
