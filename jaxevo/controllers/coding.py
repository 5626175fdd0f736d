"""How observations become the inputs of a network, and its outputs become actions."""

import jax
import jax.numpy as jnp

from jaxevo.spaces import Channel, Spaces, bounds


def encode(spaces: Spaces, observation: jax.Array, *, centred: bool, clip: bool) -> jax.Array:
    """Maps each channel's range onto [0, 1], or onto [-1, 1] if `centred`."""
    low, high = bounds(spaces.observations)
    floor = -1.0 if centred else 0.0
    inputs = (observation - low) * ((1 - floor) / (high - low)) + floor
    return jnp.clip(inputs, floor, 1.0) if clip else inputs


def output_names(spaces: Spaces) -> list[str]:
    """What each output that `decode` takes stands for, such as `steer +` and `steer -`."""
    return [
        channel.name + sign
        for channel in spaces.actions
        for sign in ((" +", " -") if _is_signed(channel) and not spaces.discrete else ("",))
    ]


def output_count(spaces: Spaces) -> int:
    """How many outputs `decode` takes."""
    return len(output_names(spaces))


def decode(spaces: Spaces, outputs: jax.Array) -> jax.Array:
    """The action that outputs of about [0, 1] stand for.

    A channel whose range spans zero is the difference of two outputs, as in Yee and Teo; any
    other is one output. A discrete action is the strongest output.
    """
    if spaces.discrete:
        return jnp.argmax(outputs).astype(jnp.int32)
    remaining = iter(outputs)
    values = []
    for channel in spaces.actions:
        span = channel.high - channel.low
        if _is_signed(channel):
            value = (channel.low + span / 2) + span / 2 * (next(remaining) - next(remaining))
        else:
            value = channel.low + span * next(remaining)
        values.append(jnp.clip(value, channel.low, channel.high))
    return jnp.stack(values)


def _is_signed(channel: Channel) -> bool:
    return channel.low < 0 < channel.high
