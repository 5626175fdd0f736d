import numpy as np
import pytest

from jaxevo.envs.carracing import features
from jaxevo.envs.carracing.generate import centre_line
from jaxevo.envs.carracing.track import POINT_SPACING, Place, follow, stack, tabulate

TILES = 200
RADIUS = TILES * POINT_SPACING / (2 * np.pi)


def on_circle(bearing, radius, turned=0.0, slip=0.0, speed=80.0):
    """The features of a car that goes anticlockwise round a circular track."""
    angles = np.linspace(0, 2 * np.pi, TILES, endpoint=False)
    line = np.stack([angles, RADIUS * np.cos(angles), RADIUS * np.sin(angles)], axis=1)
    place = Place(0, TILES, round(bearing / angles[1]) % TILES)
    course = bearing + turned + slip
    position = radius * np.cos(bearing), radius * np.sin(bearing)
    velocity = -speed * np.sin(course), speed * np.cos(course)
    car = features.Motion(*position, bearing + turned, *velocity, 0.7, 0.2)
    values = features.features(np, stack([tabulate(line)]), place, car, (1, 5, 62))
    return dict(zip((c.name for c in features.channels((1, 5, 62))), values, strict=True))


@pytest.mark.parametrize("bearing", [0.0, -0.01, 0.01, 3.0, 6.2, 6.2 + 4 * np.pi])
def test_features_on_a_circle_are_positive_to_the_left(bearing):
    seen = on_circle(bearing, RADIUS - 2, turned=0.3, slip=0.1)
    expected = {
        "speed": 80,
        "car_angle": 0.3,
        "wheel_angle": 0.2,
        "speed_direction": 0.1,
        "angular_velocity": 0.7,
        "centre_distance": 2,
    } | {f"curvature_{tiles}": 1 / RADIUS for tiles in (1, 5, 62)}
    assert seen == pytest.approx(expected, rel=0.015)


def test_a_car_that_barely_moves_has_no_direction():
    assert abs(on_circle(1.0, RADIUS, slip=2.0, speed=1e-3)["speed_direction"]) < 2e-3


def test_a_car_that_crosses_the_grass_is_found_on_the_road_that_it_reaches():
    line = centre_line(0)
    tracks, random = stack([tabulate(line)]), np.random.default_rng(0)
    for start, end in random.integers(len(line), size=(40, 2)):
        place = Place(0, len(line), start)
        steps = int(np.linalg.norm(line[end, 1:] - line[start, 1:]) / 2) + 2
        for x, y in np.linspace(line[start, 1:], line[end, 1:], steps):
            place = follow(np, tracks, place, x, y)
        assert place.point == end
