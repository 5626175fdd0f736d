"""`vmap`. JAX's own sorts out the axes, and meets one primitive whose batch becomes a kernel."""

import functools
import logging
from collections.abc import Callable, Hashable, Sequence
from itertools import compress
from typing import Any, cast

import jax
import jax.numpy as jnp
import numpy as np
from jax.core import ShapedArray, Tracer, eval_jaxpr
from jax.extend.core import ClosedJaxpr, Jaxpr, Primitive, jaxpr_as_fun, jaxprs_in_params
from jax.interpreters import ad, batching, mlir

from jaxevo._internal.trees import PyTree
from jaxevo.fused import cpu, cuda
from jaxevo.fused.code import INT, Unsupported, compiler_fault
from jaxevo.fused.kernel import Program, call_in_jax
from jaxevo.fused.loop import Loop
from jaxevo.fused.lowering import composite, depends, type_of
from jaxevo.fused.memory import GROUP

Arrays = Sequence[jax.Array]

_log = logging.getLogger(__name__)
_TINY, _SHORT = 250, 1000  # numbers that a function computes
_MOST_LANES = 32
_LARGEST_CONSTANT = 4096  # elements. A larger array is handed to the kernel, not compiled in.


class _Batch(Primitive):
    """Computes `body` for `size` items. `mapped` operands, and all results, have them stacked."""

    multiple_results = True

    def is_high(self, *_: Any, **__: Any) -> bool:
        """JAX's high-level primitives in the body are expanded when that is traced for a kernel."""
        return False


_batch = _Batch("fused_vmap")


def vmap[F: Callable](
    fun: F, in_axes: Any = 0, out_axes: Any = 0, *args: Any, strict: bool = False, **kwargs: Any
) -> F:
    """As `jax.vmap`, but the function becomes one kernel, with an item in each SIMD lane or thread.

    That is several times faster for loops over small arrays, and slower for large matrix products.
    It works eagerly and under JAX's transformations. Like a function under `jit`, the result is
    traced and compiled once for each shape, so keep it rather than making it anew.

    Args:
        fun: A pure JAX function of one item.
        in_axes: As for `jax.vmap`. An unmapped argument that is no array, such as a Python number,
            is compiled in.
        out_axes: As for `jax.vmap`.
        *args: Further arguments of `jax.vmap`.
        strict: Whether to raise `Unsupported` for a function that is beyond the compiler.
            Otherwise `jax.vmap` takes it, and the log says why.
        **kwargs: Further keyword arguments of `jax.vmap`, such as `axis_size`.

    Returns:
        The mapped function.

    Example:
        >>> import jax.numpy as jnp
        >>> from jax import lax
        >>> from jaxevo import fused
        >>> def gcd(a, b):
        ...     return lax.while_loop(lambda x: x[1] > 0, lambda x: (x[1], x[0] % x[1]), (a, b))[0]
        >>> fused.vmap(gcd, in_axes=(0, None))(jnp.array([12, 35, 64]), 28).tolist()
        [4, 7, 4]
    """
    plain = jax.vmap(fun, in_axes, out_axes, *args, **kwargs)
    fused = jax.vmap(functools.partial(_one_item, fun, strict), in_axes, out_axes, *args, **kwargs)

    @functools.partial(jax.jit, static_argnums=(0, 1))
    def jitted(structure: Any, others: tuple, arrays: list) -> PyTree:
        leaves = (x if other is None else other[0] for x, other in zip(arrays, others, strict=True))
        args, kwargs = structure.unflatten(leaves)
        return fused(*args, **kwargs)

    @functools.wraps(fun)
    def call(*args: Any, **kwargs: Any) -> PyTree:
        leaves, structure = jax.tree.flatten((args, kwargs))
        others = tuple(map(_unless_array, leaves))
        if not all(other is None or isinstance(other[0], Hashable) for other in others):
            return fused(*args, **kwargs)
        arrays = [None if other else x for x, other in zip(leaves, others, strict=True)]
        try:
            return jitted(structure, others, arrays)
        except (TypeError, IndexError, ValueError) as error:
            reason = f"cannot be traced under jit ({type(error).__name__})"
        results = plain(*args, **kwargs)  # if the call itself is wrong, JAX says so here
        _give_up(reason, strict)
        return results

    return cast(F, call)


def _unless_array(leaf: Any) -> tuple | None:
    """A key for `jit`'s cache, by which 1 differs from 1.0, and 0.0 from -0.0."""
    if isinstance(leaf, jax.Array | np.ndarray):
        return None
    return leaf, type(leaf), isinstance(leaf, float | np.floating) and np.signbit(leaf)


def _give_up(reason: str, strict: bool) -> None:
    if strict:
        raise Unsupported(f"The function {reason}.")
    _log.warning("Using jax.vmap, because the function %s.", reason)


def _one_item(function: Callable, strict: bool, /, *args: Any, **kwargs: Any) -> PyTree:
    """Binds a batch of one. Its operands are all that the function reads, however it got them."""
    closed, shapes = jax.make_jaxpr(lambda: function(*args, **kwargs), return_shape=True)()
    if closed.effects:
        _give_up("has side effects or uses the mapped axis by name", strict)
        return function(*args, **kwargs)
    given = [isinstance(x, Tracer) or x.size > _LARGEST_CONSTANT for x in closed.consts]
    small = [None if is_given else x for x, is_given in zip(closed.consts, given, strict=True)]

    def of_operands(*operands: jax.Array) -> Arrays:
        return eval_jaxpr(closed.jaxpr, _merge(given, operands, small))

    operands = list(compress(closed.consts, given))
    body, mapped = jax.make_jaxpr(of_operands)(*operands), (False,) * len(operands)
    results = _batch.bind(*operands, body=body, mapped=mapped, size=1, strict=strict)
    return jax.tree.unflatten(jax.tree.structure(shapes), [x[0] for x in results])


def _merge(mask: Sequence[bool], chosen: Sequence, whole: Sequence) -> list:
    """The whole list, with the chosen ones in the places of the mask."""
    new = iter(chosen)
    return [next(new) if replaced else x for replaced, x in zip(mask, whole, strict=True)]


def _in_xla(
    *operands: jax.Array, body: ClosedJaxpr, mapped: tuple[bool, ...], size: int, strict: bool
) -> Arrays:
    axes = tuple(0 if x else None for x in mapped)
    return jax.vmap(jaxpr_as_fun(body), axes, axis_size=size)(*operands)


@_batch.def_abstract_eval
def _types(*_: ShapedArray, body: ClosedJaxpr, size: int, **__: Any) -> list[ShapedArray]:
    types = map(type_of, body.jaxpr.outvars)
    return [ShapedArray((size, *x.shape), x.dtype, weak_type=x.weak_type) for x in types]


@_batch.def_impl
def _eagerly(*operands: jax.Array, **params: Any) -> Arrays:
    with jax.disable_jit(False):
        return jax.jit(functools.partial(_batch.bind, **params))(*operands)


def _under_vmap(_: Any, operands: Arrays, axes: Sequence, **params: Any) -> tuple[Arrays, list]:
    """The first `vmap` widens the batch of one. A further one repeats the kernel."""
    body, size, stacked = params["body"], params["size"], [axis is not None for axis in axes]
    if not any(stacked):
        return _batch.bind(*operands, **params), [None] * len(body.out_avals)
    rows = [jnp.moveaxis(x, a, 0) for x, a in zip(operands, axes, strict=True) if a is not None]

    def one(row: Arrays) -> Arrays:
        return _batch.bind(*_merge(stacked, row, operands), **params)

    if size == 1 and not any(params["mapped"]):
        wide = params | {"mapped": tuple(stacked), "size": len(rows[0])}
        results = [x[:, None] for x in _batch.bind(*_merge(stacked, rows, operands), **wide)]
    else:
        results = jax.lax.map(one, rows)
    if all(varying := depends(body, stacked)):
        return results, [0] * len(results)
    # As in JAX, what depends on nothing stacked is not stacked, so that `out_axes` may be None.
    blanks = [jnp.zeros_like(x, shape=x.shape[1:]) for x in rows]
    alone = _in_xla(*_merge(stacked, blanks, operands), **params)
    merged = _merge(varying, list(compress(results, varying)), alone)
    return merged, [0 if x else None for x in varying]


def _under_jvp(primals: Arrays, tangents: Arrays, **params: Any) -> tuple[Arrays, Arrays]:
    """JAX differentiates its own `vmap`."""
    moving = [not isinstance(x, ad.Zero) for x in tangents]

    def of_moving(*some: jax.Array) -> Arrays:
        return _in_xla(*_merge(moving, some, primals), **params)

    return jax.jvp(of_moving, list(compress(primals, moving)), list(compress(tangents, moving)))


def _numbers(jaxpr: Jaxpr) -> int:
    """How many numbers a jaxpr computes, if each loop takes one turn."""
    return sum(
        sum(map(_numbers, jaxprs_in_params(x.params))) or sum(type_of(y).size for y in x.outvars)
        for x in jaxpr.eqns
    )


def _cpu_kernel(program: Program) -> cpu.CpuKernel:
    """A short function would wait for each of its results, so it gets several registers' lanes."""
    chip, numbers = cpu.host(), _numbers(program.start.jaxpr)
    lanes = cpu.vector_lanes(chip) * (4 if numbers < _TINY else 2 if numbers < _SHORT else 1)
    lanes = min(lanes, _MOST_LANES)
    return cpu.CpuKernel(cpu.module_text(program, chip, lanes), chip, lanes)


def _gpu_kernel(program: Program) -> cuda.CudaKernel:
    if obstacle := cuda.obstacle():
        raise Unsupported(obstacle)
    return cuda.CudaKernel(cuda.module_text(program))


def _in_kernel(compile_: Callable, *operands: jax.Array, **params: Any) -> Arrays:
    body, mapped, size = params["body"], params["mapped"], params["size"]
    if size == 0 or not any(mapped) or not any(x.size for x in body.out_avals):
        return _in_xla(*operands, **params)
    items = list(compress(operands, mapped))
    shared = [None if is_mapped else x for x, is_mapped in zip(operands, mapped, strict=True)]

    def play(shared: list, item: list) -> Arrays:
        return eval_jaxpr(body.jaxpr, body.consts, *_merge(mapped, item, shared))

    try:
        program = Program(Loop.once(play), shared, items)
        kernel = compile_(program)
    except Exception as error:  # JAX has traced the function, so the error is not its author's
        reason = str(error) if isinstance(error, Unsupported) else compiler_fault(error)
        _give_up(reason, params["strict"])
        return _in_xla(*operands, **params)
    table = program.shared.pack_in_jax(shared, padding=GROUP)
    rows = program.item.pack_in_jax(items, (size,))
    return program.result.unpack(
        call_in_jax(kernel.launch, program, table, rows, jnp.asarray(size, INT))
    )


composite(_batch.name)(_in_xla)  # inside another kernel
batching.fancy_primitive_batchers[_batch] = _under_vmap
ad.primitive_jvps[_batch] = _under_jvp
mlir.register_lowering(_batch, mlir.lower_fun(_in_xla))
for _platform, _compile in ("cpu", _cpu_kernel), ("cuda", _gpu_kernel):
    _rule = mlir.lower_fun(functools.partial(_in_kernel, _compile))
    mlir.register_lowering(_batch, _rule, platform=_platform)
