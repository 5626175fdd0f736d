"""Convolutions and pooling, as dots and reductions of an array's windows."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxevo.fused.lowering import composite
from jaxevo.fused.rules.reductions import identity


def _windows(
    x: Array,
    filler: Any,
    window_dimensions: Sequence[int],
    window_strides: Sequence[int],
    padding: Sequence[tuple[int, int]],
    base_dilation: Sequence[int] = (),
    window_dilation: Sequence[int] = (),
) -> Array:
    """[..., elements] each window over the leading axes. Slices of one array copy nothing."""
    ones, rank = [1] * len(padding), x.ndim
    widths = [(*ends, gap - 1) for ends, gap in zip(padding, base_dilation or ones, strict=True)]
    x = lax.pad(x, jnp.asarray(filler, x.dtype), widths + [(0, 0, 0)] * (rank - len(widths)))
    spans = zip(window_dimensions, window_strides, window_dilation or ones, strict=True)
    for axis, (size, stride, gap) in enumerate(spans):
        places = x.shape[axis] - (size - 1) * gap
        slices = [lax.slice_in_dim(x, k * gap, k * gap + places, stride, axis) for k in range(size)]
        x = lax.concatenate([part[..., None] for part in slices], x.ndim)
    return x.reshape(*x.shape[:rank], math.prod(window_dimensions))


@composite("conv_general_dilated")
def _convolve(x: Array, kernel: Array, **options: Any) -> Array:
    (batch, feature, *space), of_kernel, of_result = options["dimension_numbers"]
    x, kernel = x.transpose(*space, batch, feature), kernel.transpose(of_kernel)
    how = (options[name] for name in ("window_strides", "padding", "lhs_dilation", "rhs_dilation"))
    windows = _windows(x, 0, kernel.shape[2:], *how)
    *places, _, _, elements = windows.shape
    by_batch, by_feature = options["batch_group_count"], options["feature_group_count"]
    windows = windows.reshape(*places, by_batch, -1, by_feature, kernel.shape[1], elements)
    kernel = kernel.reshape(by_batch, by_feature, -1, kernel.shape[1], elements)
    dtype = options["preferred_element_type"] or x.dtype
    sums = jnp.einsum("...gbhik,ghoik->bgho...", windows, kernel, preferred_element_type=dtype)
    order = sorted(range(x.ndim), key=of_result.__getitem__)
    return sums.reshape(len(sums), -1, *places).transpose(order)


def _pool(name: str, x: Array, **options: Any) -> Array:
    windows = _windows(x, identity(name, x.dtype).known, **options)
    return getattr(lax, f"reduce_{name}")(windows, (x.ndim,))


for _name in "sum", "max", "min":
    composite(f"reduce_window_{_name}")(functools.partial(_pool, _name))


@composite("select_and_scatter_add")
def _unpool(cotangents: Array, x: Array, *, select_prim: Any, **options: Any) -> Array:
    """The gradient of pooling. Each window's goes to the element that it selected."""

    def select(x: Array) -> Array:
        filler = identity("max" if select_prim is lax.ge_p else "min", x.dtype).known
        elements = jnp.unstack(_windows(x, filler, **options), axis=-1)
        return functools.reduce(lambda a, b: jnp.where(select_prim.bind(a, b), a, b), elements)

    return jax.vjp(select, x)[1](cotangents)[0]
