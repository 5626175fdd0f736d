"""Turns a sigmoid network into a spiking one, whose rates of firing stand for its activities.

The neuron's rate is measured for a range of steady currents. Each layer's weights and biases are
then scaled so that this curve lies on the layer's activation function, as nearly as it can.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxevo._internal.errors import require
from jaxevo._internal.precision import in_32_bits
from jaxevo.controllers import coding
from jaxevo.controllers.layers import Layer, Layers
from jaxevo.controllers.sigmoid import ACTIVATIONS, Sigmoid
from jaxevo.controllers.spiking import Spiking, Weights
from jaxevo.spaces import Spaces

_SHARED_KEYS = ("hidden", "skip", "centred", "normalise", "clip_inputs", "root_inputs")
_CURRENTS = np.linspace(-50, 350, 401)  # the built-in models fire in every ms well before the last
_SUMS = np.sinh(np.linspace(-3, 3, 61))  # where the curves are compared: -10 to 10, most near 0
_TICKS = 16


class Fit(NamedTuple):
    """The activity at a weighted sum z is `factor` x rate(`slope` z + `offset`) + `floor`."""

    slope: float
    offset: float
    factor: float
    floor: float


@in_32_bits
def converter(source: Sigmoid, target: Spiking, spaces: Spaces) -> Callable[[Layers], Weights]:
    """A function from the weights of a sigmoid network to those of a spiking one that acts alike.

    Args:
        source: Without recurrence or plasticity, and with a linear or sigmoid output.
        target: With the same layers and inputs, biases, current coding and counted spikes.
        spaces: The environment's.

    Raises:
        InputError: Names the key that is in the way.
    """
    _require_convertible(source, target)
    start = target.init(spaces, jax.random.key(0))
    rates = _rates(target)
    hidden = _fit(rates, ACTIVATIONS[source.activation](_SUMS), is_scalable=True)  # type: ignore[arg-type]
    wanted = np.clip(ACTIVATIONS[source.output](_SUMS), 0, 1)  # type: ignore[arg-type]
    output = _fit(np.minimum(rates, 1), wanted, is_scalable=False)

    def convert(layers: Layers) -> Weights:
        converted = []
        for number, layer in enumerate(source.effective_layers(layers)):
            is_last = number == len(source.hidden)
            fit, size = output if is_last else hidden, source.sizes(spaces)[number]
            is_linear = is_last and source.output == "linear"
            mixing = _differences(source, target, spaces) if is_linear else np.eye(size)
            scale = mixing * (fit.slope / target.input_gain)
            from_inputs, from_below = (x if x is None else np.asarray(x) for x in layer[:2])
            bias = np.zeros(size) if layer.bias is None else np.asarray(layer.bias)
            if from_below is not None:
                bias = bias + hidden.floor * from_below.sum(axis=1)
                from_below = hidden.factor * from_below
            scaled = jax.tree.map(scale.dot, Layer(from_inputs, from_below, None, bias))  # type: ignore[arg-type]
            converted.append(scaled._replace(bias=scaled.bias + fit.offset / target.input_gain))
        return start._replace(layers=tuple(converted))

    return convert


def _require_convertible(source: Sigmoid, target: Spiking) -> None:
    plain = {"recurrent": False, "plasticity": None, "evolve_topology": False}
    needed = {key: getattr(source, key) for key in _SHARED_KEYS} | plain
    needed |= {"bias": True, "prune": 0, "coding": "current", "readout": "count"}
    if source.output == "sigmoid":
        needed["action_scale"] = source.action_scale
    require(
        all(getattr(source, key) == value for key, value in plain.items())
        and source.output in ("linear", "sigmoid"),
        "A sigmoid network becomes a spiking one only if its output is linear or sigmoid, and it "
        "has no recurrence, plasticity or evolved topology.",
    )
    for key, value in needed.items():
        require(
            getattr(target, key) == value,
            f"To start from this sigmoid network, a spiking one needs controller.{key} to be "
            f"{value!r}, not {getattr(target, key)!r}.",
        )


def _rates(network: Spiking) -> np.ndarray:
    """The spikes over `full_spikes`, as [currents, ticks], of a neuron that has settled."""
    neuron, ticks = network.neuron_model, 2 * _TICKS if network.keep_state else 1
    currents = jnp.float32(_CURRENTS)[:, None].repeat(ticks * network.tick_ms, axis=1)
    spikes = np.asarray(jax.jit(jax.vmap(neuron.respond))(currents)[1])
    return spikes.reshape(len(spikes), ticks, -1).sum(axis=2)[:, -_TICKS:] / network.full_spikes


def _fit(rates: np.ndarray, wanted: jax.Array | np.ndarray, is_scalable: bool) -> Fit:
    """The least squares over a coarse grid of slopes and offsets, and then a fine one."""
    near = _best_on(np.geomspace(2, 200, 60), np.arange(150.0), rates, wanted, is_scalable)
    steps = np.linspace(-1, 1, 41)
    return _best_on(near.slope * 1.08**steps, near.offset + 2 * steps, rates, wanted, is_scalable)


def _best_on(
    slopes: np.ndarray,
    offsets: np.ndarray,
    rates: np.ndarray,
    wanted: jax.Array | np.ndarray,
    is_scalable: bool,
) -> Fit:
    """Jitter between ticks counts as error."""
    slopes, offsets = (x.ravel() for x in np.meshgrid(slopes, offsets))
    currents = slopes[:, None] * _SUMS + offsets[:, None]
    mean, jitter = (np.interp(currents, _CURRENTS, x) for x in (rates.mean(1), rates.var(1)))
    wanted, factors, floors = np.asarray(wanted), np.ones(len(mean)), np.zeros(len(mean))
    if is_scalable:
        spread = mean.var(axis=1) + jitter.mean(axis=1) + 1e-9
        factors = (mean * (wanted - wanted.mean())).mean(axis=1) / spread
        floors = wanted.mean() - factors * mean.mean(axis=1)
    misses = factors[:, None] * mean + floors[:, None] - wanted
    best = (misses**2 + factors[:, None] ** 2 * jitter).sum(axis=1).argmin()
    return Fit(slopes[best], offsets[best], factors[best], floors[best])


def _differences(source: Sigmoid, target: Spiking, spaces: Spaces) -> np.ndarray:
    """Mixes linear outputs so that none that matters is negative, since no rate can be.

    Nor can a rate pass 1, so the target may need a wider `action_scale`, which this makes up for.
    """
    names = coding.output_names(spaces)
    if spaces.discrete:
        return np.eye(len(names)) - 1 / len(names)
    mixing, first = np.eye(len(names)), 0
    for channel in spaces.actions:
        if coding.is_signed(channel):
            mixing[first, first + 1] = mixing[first + 1, first] = -1
        old, new = (x.action_scale.get(channel.name, 1.0) for x in (source, target))
        stop = first + 1 + coding.is_signed(channel)
        mixing[first:stop] *= old / new
        first = stop
    return mixing
