"""Models of spiking neurons, by the names that `controller.neuron` takes."""

import dataclasses
import pkgutil
from collections.abc import Mapping

import jax
import jax.numpy as jnp

from jaxevo._internal.errors import InputError, require
from jaxevo._internal.ranges import require_among
from jaxevo.controllers.neurons import adex, alif, cuba_lif, izhikevich, lif
from jaxevo.controllers.neurons.base import Neuron

MODELS: dict[str, Neuron] = {
    **izhikevich.TYPES,
    "lif": lif.LIF(),
    "alif": alif.ALIF(),
    "cuba_lif": cuba_lif.CubaLIF(),
    "adex": adex.AdEx(),
}


def build(name: str, constants: Mapping[str, float]) -> Neuron:
    """The model of a name, with some of its constants changed.

    Args:
        name: One of `MODELS`, or the `module:Class` of a `Neuron`, which is imported.
        constants: New values of its fields.

    Example:
        >>> build("lif", {"tau_ms": 10.0})
        LIF(tau_ms=10.0, threshold=8.0)
    """
    if ":" not in name:
        require_among("neuron type", name, MODELS)
    neuron = MODELS.get(name) or _imported(name)
    for constant in constants:
        require_among(f"constant of the neuron {name}:", constant, constants_of(neuron))
    return dataclasses.replace(neuron, **constants)  # type: ignore[type-var]


def constants_of(neuron: Neuron) -> dict[str, float | jax.Array]:
    """A model's constants by name: scalars, or after `Neuron.vary` one value for each neuron."""
    fields = dataclasses.fields(neuron)  # type: ignore[arg-type]
    return {field.name: getattr(neuron, field.name) for field in fields}


def _imported(path: str) -> Neuron:
    try:
        cls = pkgutil.resolve_name(path)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"Cannot import the neuron {path!r}: {error}") from None
    require(
        isinstance(cls, type) and issubclass(cls, Neuron) and dataclasses.is_dataclass(cls),
        f"The neuron {path!r} must be a dataclass that extends jaxevo.Neuron.",
    )
    try:
        neuron = cls()
        before = jax.eval_shape(lambda: neuron.rest(3))
        after, spiked = jax.eval_shape(neuron.step, before, jnp.zeros(3, jnp.float32))
    except Exception as error:
        raise InputError(
            f"The neuron {path!r} needs a default for each field, rest(size), and step(membrane, "
            f"current) that returns (membrane, spiked). It fails with {error!r:.300}"
        ) from error
    found, wanted = (
        jax.tree.map(lambda x: f"{x.dtype}{list(x.shape)}", tree)
        for tree in ((after, spiked), (before, jax.ShapeDtypeStruct((3,), bool)))
    )
    require(found == wanted, f"For 3 neurons, {path}.step must return {wanted}, not {found}.")
    for constant in neuron.gene_ranges:
        require_among(f"constant in {path}.gene_ranges:", constant, constants_of(neuron))
    return neuron
