"""How the outputs of a network become actions."""

from collections.abc import Mapping

import jax
import jax.numpy as jnp

from jaxevo.spaces import Channel, Spaces


def output_names(spaces: Spaces) -> list[str]:
    """What each output that `decode` takes stands for, such as `steer +` and `steer -`."""
    return [
        channel.name + sign
        for channel in spaces.actions
        for sign in ((" +", " -") if is_signed(channel) and not spaces.discrete else ("",))
    ]


def output_count(spaces: Spaces) -> int:
    """How many outputs `decode` takes."""
    return len(output_names(spaces))


def decode(spaces: Spaces, outputs: jax.Array, scales: Mapping[str, float]) -> jax.Array:
    """The action that outputs of about [0, 1] stand for.

    A channel whose range spans zero is the difference of two outputs, as in Yee and Teo; any
    other is one output. `scales` multiply those of the channels that they name. A discrete action
    is the strongest output.
    """
    if spaces.discrete:
        return jnp.argmax(outputs).astype(jnp.int32)
    remaining = iter(outputs)
    values = []
    for channel in spaces.actions:
        span = channel.high - channel.low
        reach = span * scales.get(channel.name, 1.0)
        if is_signed(channel):
            value = (channel.low + span / 2) + reach / 2 * (next(remaining) - next(remaining))
        else:
            value = channel.low + reach * next(remaining)
        values.append(jnp.clip(value, channel.low, channel.high))
    return jnp.stack(values)


def is_signed(channel: Channel) -> bool:
    """Whether an action takes two outputs, because its range spans zero."""
    return channel.low < 0 < channel.high
