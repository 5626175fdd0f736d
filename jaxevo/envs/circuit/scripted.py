"""The twin's built-in opponent. Like TORCS's robots, it knows the track and where all cars are.

It follows a planned line at a planned speed, passes a slower car on the wider side, and brakes for
one that it cannot pass.
"""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp

from jaxevo import noise
from jaxevo.envs.circuit import traffic
from jaxevo.envs.circuit.body import rotate
from jaxevo.envs.circuit.car import STEP_S
from jaxevo.envs.circuit.lines import BRAKING_M_S2, EDGE_M, STATIONS, TOP_M_S, Path
from jaxevo.envs.circuit.race import Race
from jaxevo.envs.circuit.road import unwrap, wave
from jaxevo.envs.game import PlayerIndex

_WHEELBASE_M, _LOCK_RAD = 2.64, 0.3665
_GAP_M, _BERTH_M = 6.5, 3.2  # between centres in line and abreast
_WEAVE_M, _MOST_SLOWED = 700.0, 0.2  # at a spread of 1: a wave's length, and a share of the speed
_LATEST_START_S = 5.0  # at a spread of 1
_STEP_M_S = 12.0  # at a harshness of 1: the most by which the wanted speed falls at a time,
_UNHEEDED_M = 4.5  # and how much further a car must have come alongside to be given room
_WHIM_M, _WHIM_CHANCE = 150.0, 0.2  # the stretch that a whim lasts, and the most that it brakes in
_SHED_M_S, _CRAWL_M_S = 30.0, 6.0  # the most speed that it then sheds, and the least that it keeps
_CORNERING_M_S = 36.0  # where the plan is slower than this, it keeps to its line


class Style(NamedTuple):
    """What sets one opponent apart from another. All but the last are from 0 to 1."""

    pace: jax.Array
    line: jax.Array  # from the middle of the road to the racing line
    courtesy: jax.Array  # from a half up, it leaves room for a car that comes alongside
    slowness: jax.Array  # this and the rest count only with a spread, a harshness or whims
    weave: jax.Array
    phase: jax.Array  # of its weaving, and of the steps in which it brakes
    whims: noise.Stream


class Plans(NamedTuple):
    """The table of `lines.plan`, the track that is raced, and the keys of `Rules` for opponents."""

    table: jax.Array
    track: jax.Array
    pace: float
    spread: float
    harshness: float
    whims: float
    experts: float


def drive(
    plans: Plans, races: Race, present: jax.Array, car: PlayerIndex, style: Style
) -> jax.Array:
    """Steering and pedal for one of the stacked races, of which those `present` are on the road."""
    own = traffic.of_car(races, car)
    body, place, course = own.vehicle.motion.body, own.vehicle.place, own.course
    speed_m_s = jnp.maximum(body.forward_m_s, 0.0)
    laps = (place.from_start_m + 0.05 * speed_m_s) / course.length_m
    station = jnp.clip(((laps - jnp.floor(laps)) * STATIONS).astype(jnp.int32), 0, STATIONS - 1)
    middle, line, tight = plans.table[plans.track * STATIONS + station]
    path = Path(*(middle + jnp.minimum(0.2 + 1.6 * style.line, 1.0) * (line - middle)))

    room_m = jnp.maximum(course.half_width_m - EDGE_M, 0.0)
    jerkiness = jnp.float32(plans.harshness)
    if plans.experts:
        steady = style._replace(courtesy=jnp.float32(0), weave=jnp.float32(0))
        expert = Path(*tight), steady, jnp.maximum(room_m, jnp.abs(tight[0])), jnp.float32(0)
        is_expert = noise.uniform(style.whims)[1] < plans.experts
        path, style, room_m, jerkiness = jax.tree.map(
            functools.partial(jnp.where, is_expert), expert, (path, style, room_m, jerkiness)
        )
    others = traffic.others_present(present, car)
    swing = wave(place.from_start_m * (1 / _WEAVE_M) + style.phase)
    lane_m = path.left_m + plans.spread * style.weave * (swing * room_m - path.left_m)
    if plans.whims:
        pull, shed = _whim(plans.whims, own, style)
        pull *= jnp.clip(path.speed_m_s / _CORNERING_M_S - 1, 0.0, 1.0)  # or it would spin
        lane_m += pull * room_m - jnp.abs(pull) * lane_m
    behind_m = jnp.where(style.courtesy < 0.5, -2.0, -_GAP_M) + plans.harshness * _UNHEEDED_M
    lane_m, safe_m_s = _in_traffic(races, others, own, lane_m, behind_m)
    lane_m = jnp.clip(lane_m, -room_m, room_m)
    on_path = jnp.maximum(1 - jnp.abs(lane_m - path.left_m), 0.0)
    held = Path(*middle)  # a lane beside another car runs parallel to the road
    curvature = held.curvature + on_path * (path.curvature - held.curvature)
    along, across = rotate(place.cos, place.sin, body.cos, -body.sin)
    aim_rad = jnp.clip((lane_m - place.left_m) / (7 + 0.5 * speed_m_s), -0.4, 0.4)
    drift_rad = body.left_m_s / (speed_m_s + 5)
    error_rad = jnp.arctan2(across, along) + on_path * path.slope + aim_rad - drift_rad
    steer_rad = 0.6 * error_rad + _WHEELBASE_M * curvature
    steer_rad += 0.06 * (curvature * speed_m_s - body.yaw_rad_s)

    astray = jnp.clip((jnp.abs(place.left_m - path.left_m) - 1) / 4, 0.0, 1.0)
    wanted_m_s = path.speed_m_s - astray * jnp.maximum(path.speed_m_s - held.speed_m_s, 0.0)
    eagerness = 1 - plans.spread * style.slowness * _MOST_SLOWED
    wanted_m_s *= eagerness
    if plans.harshness:
        step_m_s = jerkiness * _STEP_M_S * (1 - style.slowness) + 0.1
        steps = wanted_m_s / step_m_s + style.phase
        wanted_m_s -= step_m_s * (steps - jnp.floor(steps))
    if plans.whims:
        wanted_m_s = jnp.maximum(wanted_m_s - shed * _SHED_M_S, _CRAWL_M_S)
    wanted_m_s = jnp.minimum(wanted_m_s * plans.pace * (0.92 + 0.08 * style.pace), safe_m_s)
    off_road = jnp.abs(place.left_m) > course.half_width_m + 0.5
    wanted_m_s = jnp.where(off_road, jnp.minimum(wanted_m_s, 20.0), wanted_m_s)
    spin_rad_s = own.vehicle.motion.spin_rad_s
    wheelspin_m_s = (spin_rad_s[2] + spin_rad_s[3]) * (0.33 / 2) - speed_m_s
    traction = jnp.clip(2.4 - wheelspin_m_s / 3 - 10 * jnp.abs(drift_rad), 0.1, 1.0)
    hardest = 0.7 + 0.3 * plans.harshness
    braking = jnp.clip(hardest + 0.1 - 5 * jnp.abs(drift_rad), 0.1, hardest)
    pedal = jnp.clip((wanted_m_s - speed_m_s) * 0.4 + 0.3, -braking, eagerness * traction)
    if plans.spread > 0.5:
        lateness = (2 * plans.spread - 1) * (2 * style.slowness - 1)
        pedal = jnp.where(own.now * STEP_S < lateness * _LATEST_START_S, -1.0, pedal)
    return jnp.stack([jnp.clip(steer_rad / _LOCK_RAD, -1.0, 1.0), pedal])


def _whim(whims: float, own: Race, style: Style) -> tuple[jax.Array, jax.Array]:
    """How far it is drawn to an edge here, from -1 to 1, and how hard it brakes, from 0 to 1."""
    along = (own.crossings * own.course.length_m + own.vehicle.place.from_start_m) / _WHIM_M
    stretch = jnp.floor(along + style.phase)
    done = along + style.phase - stretch
    here, further = (
        noise.uniform(noise.stream(style.whims + (stretch + i).astype(jnp.uint32), 0), (3,))[1]
        for i in (1, 2)
    )
    moodiness = whims * style.weave
    pull = moodiness * (2 * (here[0] + done * (further[0] - here[0])) - 1)
    return pull, jnp.where((here[1] < moodiness * _WHIM_CHANCE) & (done < 0.5), here[2] ** 2, 0.0)


def _in_traffic(
    races: Race, others: jax.Array, own: Race, lane_m: jax.Array, behind_m: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """The lane to take, left of the centre line, and the speed from which it can still stop.

    It leaves room only for cars that are more than `behind_m` ahead.
    """
    places, speeds_m_s = races.vehicle.place, races.vehicle.motion.body.forward_m_s
    place, speed_m_s = own.vehicle.place, own.vehicle.motion.body.forward_m_s
    ahead_m = unwrap(own.course, places.from_start_m - place.from_start_m)
    left_m = places.left_m - place.left_m

    in_the_way = others & (ahead_m > 3) & (jnp.abs(left_m) < 2.4)
    squared = jnp.maximum(speeds_m_s, 0.0) ** 2 + 2 * BRAKING_M_S2 * (ahead_m - _GAP_M)
    safe_m_s = jnp.sqrt(jnp.maximum(jnp.min(jnp.where(in_the_way, squared, TOP_M_S**2)), 4.0))

    reach_m = 15 + 2.5 * jnp.maximum(speed_m_s - speeds_m_s, 0.0)
    matters = others & (ahead_m > behind_m) & (ahead_m < reach_m)
    nearest = jnp.argmin(jnp.where(matters, jnp.abs(ahead_m) + 2 * jnp.abs(left_m), 1e6))
    theirs_m, gap_m = traffic.of_car((places.left_m, ahead_m), nearest)
    has_room = jnp.abs(theirs_m) < own.course.half_width_m - EDGE_M - _BERTH_M
    on_left = jnp.where((gap_m < _GAP_M) | has_room, place.left_m > theirs_m, theirs_m < 0)
    clear_m = jnp.where(
        on_left, jnp.maximum(lane_m, theirs_m + _BERTH_M), jnp.minimum(lane_m, theirs_m - _BERTH_M)
    )
    return jnp.where(matters.any(), clear_m, lane_m), safe_m_s
