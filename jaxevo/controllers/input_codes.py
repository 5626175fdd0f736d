"""The ways in which scaled observations reach spiking neurons, by `controller.coding`."""

from dataclasses import dataclass
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np

from jaxevo import noise

_NOISE_PURPOSE = 0x5B1CE


@dataclass(frozen=True)
class Current:
    """Each input is a steady current. The other codes change some of this one's methods."""

    tick_ms: int
    fields: int
    centred: bool

    gain: ClassVar[float] = 10.0
    is_steady: ClassVar[bool] = True  # so its weighted sums are made once a tick, not each ms

    def names(self, channels: list[str]) -> list[str]:
        """What each input neuron stands for."""
        return channels

    def spread(self, scaled: jax.Array) -> jax.Array:
        """The activity of each input neuron in this tick."""
        return scaled

    def stream(self, seed: jax.Array) -> noise.Stream | None:
        """The code's random numbers at the start of an episode, if it draws any."""
        return None

    def begin(self, inputs: jax.Array, stream: noise.Stream | None) -> Any:
        """The code's state at the start of a tick. That of one with a stream is the stream."""
        return stream

    def step(self, inputs: jax.Array, state: Any) -> tuple[Any, jax.Array, jax.Array]:
        """For 1 ms: the next state, what the weights multiply, and the input neurons' spikes."""
        return state, inputs, inputs

    @property
    def full_spikes(self) -> int:
        """What `step`'s spikes sum to over a tick, for a full input."""
        return self.tick_ms


class Population(Current):
    """Each input is shared between the nearest two of `fields` neurons, which span its range."""

    def names(self, channels: list[str]) -> list[str]:
        return [f"{name} {i + 1}/{self.fields}" for name in channels for i in range(self.fields)]

    def spread(self, scaled: jax.Array) -> jax.Array:
        share = (scaled + 1) / 2 if self.centred else scaled
        place = jnp.clip(share, 0.0, 1.0) * (self.fields - 1)
        centres = np.arange(self.fields, dtype=np.float32)
        return jnp.maximum(1 - jnp.abs(place[:, None] - centres[None, :]), 0.0).ravel()


class Probability(Current):
    """Each input is the chance that its neuron spikes, in each ms."""

    gain = 30.0
    is_steady = False

    def stream(self, seed: jax.Array) -> noise.Stream:
        return noise.stream(seed, _NOISE_PURPOSE)

    def step(self, inputs: jax.Array, state: Any) -> tuple[Any, jax.Array, jax.Array]:
        stream, draws = noise.uniform(state, inputs.shape)
        spikes = (draws < inputs).astype(jnp.float32)
        return stream, spikes, spikes


class Latency(Current):
    """Each input neuron spikes once a tick, the sooner the larger its input, and never for 0.

    The spike switches on a current that lasts to the end of the tick.
    """

    is_steady = False

    def begin(self, inputs: jax.Array, stream: noise.Stream | None) -> jax.Array:
        return self.tick_ms - jnp.round(self.tick_ms * jnp.clip(inputs, 0.0, 1.0))

    def step(self, inputs: jax.Array, state: Any) -> tuple[Any, jax.Array, jax.Array]:
        wait_ms = state
        return wait_ms - 1, (wait_ms <= 0).astype(jnp.float32), (wait_ms == 0).astype(jnp.float32)

    @property
    def full_spikes(self) -> int:
        return 1


CODES = {
    "current": Current,
    "population": Population,
    "probability": Probability,
    "latency": Latency,
}
