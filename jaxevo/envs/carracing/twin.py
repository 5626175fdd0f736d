"""The rules of CarRacing-v3 for one car: tiles, reward and endings."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxevo.envs.carracing.car import Car, drive, spawn
from jaxevo.envs.carracing.contact import touching
from jaxevo.envs.carracing.track import MAX_TILES, PLAYFIELD, Place, Tracks, follow

MAX_STEPS = 1000

_LAP_REWARD, _STEP_COST, _OUT_COST = 1000.0, 0.1, 100.0
_WORDS = np.arange(MAX_TILES // 32, dtype=np.int32)


class State(NamedTuple):
    """An episode under way."""

    car: Car
    place: Place
    on_road: jax.Array  # bool[4], as of the pose before the last move
    visited: jax.Array  # uint32[16]: tile i is bit i % 32 of word i // 32
    tiles_visited: jax.Array
    steps: jax.Array
    beyond_limits: jax.Array | None = None  # the environment keeps it, if it has any


def reset(tracks: Tracks, slot: jax.Array) -> State:
    """The car on the line between tiles 0 and 1, which it has thereby visited."""
    return State(
        car=spawn(tracks.x[slot, 0], tracks.y[slot, 0], tracks.heading[slot, 0]),
        place=Place(slot, tracks.tiles[slot], jnp.int32(0)),
        on_road=jnp.ones(4, bool),
        visited=jnp.asarray(np.where(_WORDS == 0, 0b11, 0), jnp.uint32),
        tiles_visited=jnp.int32(2),
        steps=jnp.int32(0),
    )


@jax.jit  # traced once, though a repeated action has it twice in each program
def step(tracks: Tracks, state: State, controls: jax.Array) -> State:
    """The state after one step of (steer, gas, brake).

    Box2D finds contacts before it moves bodies. So a step pays for the pose that it starts from,
    and its grip is that of the pose before.
    """
    contacts = touching(tracks, state.place, state.car)
    fresh = _bitmask(state.place.window(jnp)[1:], contacts.any(0)) & ~state.visited
    car = drive(state.car, controls, state.on_road)
    return state._replace(
        car=car,
        place=follow(jnp, tracks, state.place, car.x, car.y),
        on_road=contacts.any(1),
        visited=state.visited | fresh,
        tiles_visited=state.tiles_visited + _count_neighbours(fresh),
        steps=state.steps + 1,
    )


def _bitmask(tiles: jax.Array, chosen: jax.Array) -> jax.Array:
    """Neighbouring tiles lie in the first one's word, in the next, or past the lap's end in 0."""
    bits, words = chosen.astype(jnp.uint32) << (tiles & 31).astype(jnp.uint32), tiles >> 5
    ahead, is_first = words - words[0], words[0] == _WORDS
    return (
        jnp.where(is_first, jnp.where(ahead == 0, bits, 0).sum(), 0)
        | jnp.where(jnp.append(False, is_first[:-1]), jnp.where(ahead > 0, bits, 0).sum(), 0)
        | jnp.where(_WORDS == 0, jnp.where(ahead < 0, bits, 0).sum(), 0)
    )


def _count_neighbours(mask: jax.Array) -> jax.Array:
    """The tiles in a `_bitmask`, whose words after the first have no bit in common."""
    halves = jnp.stack([mask[0], mask[1:].sum()])
    return jax.lax.population_count(halves).sum().astype(jnp.int32)


def lap_finished(state: State) -> jax.Array:
    """Whether every tile has been visited. One that was missed keeps the lap open."""
    return state.tiles_visited == state.place.tiles


def out_of_field(state: State) -> jax.Array:
    """Whether the car has left the playfield."""
    return jnp.maximum(jnp.abs(state.car.x), jnp.abs(state.car.y)) > PLAYFIELD


def terminated(state: State) -> jax.Array:
    """Whether the episode has ended by the game's own rules."""
    return lap_finished(state) | out_of_field(state)


def truncated(state: State) -> jax.Array:
    """Whether the time is up."""
    return state.steps >= MAX_STEPS


def reward(before: State, after: State) -> jax.Array:
    """The reward of one step. The first also pays for the tiles visited at the reset."""
    tiles = after.tiles_visited - jnp.where(before.steps > 0, before.tiles_visited, 0)
    earned = _LAP_REWARD * tiles / after.place.tiles - _STEP_COST
    return jnp.where(out_of_field(after), -_OUT_COST, earned)


def score(state: State) -> jax.Array:
    """The sum of the rewards so far, in closed form so that no rounding errors pile up."""
    tiles = jnp.where(state.steps > 0, state.tiles_visited, 0)
    earned = _LAP_REWARD * tiles / state.place.tiles - _STEP_COST * state.steps
    return earned - jnp.where(out_of_field(state), _OUT_COST - _STEP_COST, 0)
