"""Things that go wrong with the twin's car in mid-race, for drivers to adapt to."""

from collections.abc import Mapping
from dataclasses import dataclass

import jax
import jax.numpy as jnp

from jaxevo import noise
from jaxevo._internal.ranges import require_among
from jaxevo.envs.circuit.car import Car

KINDS = ("grip", "sensor", "steering")

_FAULT_NOISE = 0xFA17  # the purpose of the random stream


@dataclass(frozen=True)
class Faults:
    """Each race meets one of these faults. A method whose fault is not listed adds no work.

    Attributes:
        sizes: By kind, from 0 to 1. The tyres lose that share of their `grip`; a random `sensor`
            loses that share of its reading; the `steering` pulls by so much, left or right.
        tick: When the fault begins. It lasts to the end.

    Example:
        >>> faults, seed, action = Faults({"steering": 0.25}, tick=100), jnp.int32(0), jnp.zeros(2)
        >>> [abs(float(faults.action(action, seed, tick)[0])) for tick in (99, 100)]
        [0.0, 0.25]
    """

    sizes: Mapping[str, float]
    tick: int

    def __post_init__(self) -> None:
        for kind in self.sizes:
            require_among("fault", kind, KINDS)

    def car(self, car: Car, seed: jax.Array, tick: jax.Array) -> Car:
        """The car in this tick."""
        if "grip" not in self.sizes:
            return car
        friction = car.wheels.friction * (1 - self._draw("grip", seed, tick)[0])
        return car._replace(wheels=car.wheels._replace(friction=friction))

    def observation(self, observation: jax.Array, seed: jax.Array, tick: jax.Array) -> jax.Array:
        """What the driver sees in this tick."""
        if "sensor" not in self.sizes:
            return observation
        size, which = self._draw("sensor", seed, tick)
        failed = jnp.arange(len(observation)) == (which * len(observation)).astype(jnp.int32)
        return jnp.where(failed, observation * (1 - size), observation)

    def action(self, action: jax.Array, seed: jax.Array, tick: jax.Array) -> jax.Array:
        """What the car makes of the driver's action in this tick."""
        if "steering" not in self.sizes:
            return action
        size, side = self._draw("steering", seed, tick)
        return action.at[0].add(jnp.where(side < 0.5, -size, size))

    def _draw(self, kind: str, seed: jax.Array, tick: jax.Array) -> tuple[jax.Array, jax.Array]:
        """The size of a fault now, which may be 0, and a draw from [0, 1) for its details."""
        choice, detail = noise.uniform(noise.stream(seed, _FAULT_NOISE), (2,))[1]
        is_chosen = (choice * len(self.sizes)).astype(jnp.int32) == sorted(self.sizes).index(kind)
        return jnp.where(is_chosen & (tick >= self.tick), self.sizes[kind], 0.0), detail
