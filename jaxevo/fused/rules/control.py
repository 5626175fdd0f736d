"""Calls, branches and loops. Lanes move together, and masks keep each one's results its own."""

import functools
from collections.abc import Sequence

import numpy as np
from jax.extend.core import ClosedJaxpr, JaxprEqn

from jaxevo.fused import arrays, scalars
from jaxevo.fused.arrays import Array, View
from jaxevo.fused.code import INT, Code, Unsupported, Value, Variable, constant
from jaxevo.fused.lowering import lower, rule, type_of, variables
from jaxevo.fused.memory import Columns
from jaxevo.fused.rules.indexing import slide


class Carry:
    """Arrays that change in a loop or a branch."""

    def __init__(self, code: Code, initial: Sequence[Array], varying: Sequence[bool] = ()) -> None:
        self._code = code
        self._variables = [
            arrays.each(Variable if varies else _uniform_variable, code, array)  # type: ignore[arg-type]
            for array, varies in zip(initial, varying or [True] * len(initial), strict=True)
        ]

    def get(self) -> list[np.ndarray]:
        """The present arrays."""
        return [arrays.each(lambda _, x: x.get(), self._code, array) for array in self._variables]

    def set(self, new: Sequence[Array], where: Value | None = None) -> None:
        """Replaces the arrays, in all lanes or in some."""
        code = self._code
        for array, values in zip(self._variables, new, strict=True):
            for variable, value in zip(array.flat, arrays.elements(code, values).flat, strict=True):
                variable.set(scalars.select(code, where, value, variable.get()) if where else value)


def _uniform_variable(code: Code, initial: Value) -> Variable:
    return Variable(code, initial, varying=False)


def zeros(avals: Sequence) -> list[Array]:
    """Arrays of zeros with the shapes and dtypes of some of JAX's."""
    return [np.full(x.shape, constant(0, arrays.element_type(x.dtype)), object) for x in avals]


def _varying_results(closed: ClosedJaxpr, operands: Sequence[bool]) -> list[bool]:
    """Which results may differ between lanes, given which operands do."""
    varying = {x for x, varies in zip(closed.jaxpr.invars, operands, strict=True) if varies}
    for equation in closed.jaxpr.eqns:
        # Results of control flow, and whatever passes through stack memory, are always vectors.
        opaque = equation.primitive.name not in _TRANSPARENT
        if opaque or not varying.isdisjoint(variables(equation.invars)):
            varying.update(equation.outvars)
    return [not varying.isdisjoint(variables([x])) for x in closed.jaxpr.outvars]


_TRANSPARENT = ("add", "sub", "mul", "lt", "le", "gt", "ge", "ne", "convert_element_type")


def _varying_carry(
    body: ClosedJaxpr, fixed: Sequence[Array], initial: Sequence[Array], slices: int = 0
) -> list[bool]:
    """Which parts of a carry need vectors. The rest are counters, which make cheap indices."""
    before, carry = [arrays.varies(x) for x in fixed], [arrays.varies(x) for x in initial]
    while True:
        after = _varying_results(body, before + carry + [True] * slices)
        grown = [old or new for old, new in zip(carry, after, strict=False)]
        if grown == carry:
            return carry
        carry = grown


@rule("jit", "closed_call", "eval_jaxpr", "remat2", "custom_jvp_call", "custom_vjp_call")
def _call(code: Code, equation: JaxprEqn, *operands: Array) -> list[Array]:
    inner = equation.params.get("jaxpr") or equation.params["call_jaxpr"]
    return lower(code, inner if hasattr(inner, "consts") else ClosedJaxpr(inner, ()), *operands)


@rule("custom_linear_solve")
def _solve(code: Code, equation: JaxprEqn, *operands: Array) -> list[Array]:
    lengths = equation.params["const_lengths"]
    start = lengths.matvec + lengths.vecmat
    needed = *operands[start : start + lengths.solve], *operands[sum(lengths) :]
    return lower(code, equation.params["jaxprs"].solve, *needed)


@rule("platform_index")
def _platform(code: Code, equation: JaxprEqn) -> Array:
    """The CPU's branch, on a GPU too: JAX on a CPU is the specification."""
    for number, names in enumerate(equation.params["platforms"]):
        if names is None or "cpu" in names:
            return arrays.known(number, INT)
    raise Unsupported("has no branch for a CPU")


@rule("cond")
def _cond(code: Code, equation: JaxprEqn, which: Array, *operands: Array) -> Sequence[Array]:
    index, branches = (
        arrays.elements(code, which).item(),
        dict(enumerate(equation.params["branches"])),
    )
    if index.known is not None:
        return lower(code, branches[int(index.known)], *operands)
    idle = next((number for number, branch in branches.items() if not branch.jaxpr.eqns), None)
    if idle is None:
        results = Carry(code, zeros([type_of(result) for result in equation.outvars]))
    else:
        results = Carry(code, lower(code, branches.pop(idle), *operands))
    for number, branch in branches.items():
        chosen = scalars.with_number("eq", code, index, number)
        wanted = scalars.both(code, code.mask, chosen)
        with code.when(wanted), code.masked(wanted):
            results.set(lower(code, branch, *operands), where=chosen)
    return results.get()


def _in_rows(code: Code, conditions: np.ndarray, chosen: Array, other: np.ndarray) -> Array:
    conditions = np.expand_dims(conditions, tuple(range(conditions.ndim, other.ndim)))
    return arrays.each(scalars.select, code, conditions, chosen, other)


@rule("while")
def _while(code: Code, equation: JaxprEqn, *operands: Array) -> Sequence[Array]:
    test, body = equation.params["cond_jaxpr"], equation.params["body_jaxpr"]
    split = equation.params["cond_nconsts"]
    end = split + equation.params["body_nconsts"]
    for_test, for_body, initial = operands[:split], operands[split:end], operands[end:]
    varying = _varying_carry(body, for_body, initial)
    (lanes_part,) = _varying_results(test, [*map(arrays.varies, for_test), *varying])
    carry = Carry(code, initial, () if lanes_part else varying)
    active = Variable(code, code.mask)
    with code.loop() as leave_unless:
        state = carry.get()
        with code.masked(active.get()):
            holds = arrays.elements(code, lower(code, test, *for_test, *state)[0])
            either = functools.partial(scalars.apply, "or", code)
            going = scalars.both(code, code.mask, functools.reduce(either, holds.flat))
        leave_unless(going)
        active.set(going)
        with code.masked(going):
            after = lower(code, body, *for_body, *state)
            if holds.ndim:  # under `vmap`, each row of the carry has its own condition
                after = [_in_rows(code, holds, *pair) for pair in zip(after, state, strict=True)]
            carry.set(after, where=going if lanes_part else None)
    return carry.get()


@rule("scan")
def _scan(code: Code, equation: JaxprEqn, *operands: Array) -> Sequence[Array]:
    body, length = equation.params["jaxpr"], equation.params["length"]
    # Only what is sliced or stacked has one axis more outside the body than inside it.
    carried = sum(
        type_of(x).ndim == y.ndim for x, y in zip(equation.outvars, body.out_avals, strict=True)
    )
    whole = sum(len(x.shape) == y.ndim for x, y in zip(operands, body.in_avals, strict=True))
    fixed, initial, sliced = (
        operands[: whole - carried],
        operands[whole - carried : whole],
        operands[whole:],
    )
    outputs = [type_of(result) for result in equation.outvars[carried:]]

    def turn(count: Value, state: Sequence[Array]) -> tuple[Value, list[Array]]:
        last = constant(length - 1)
        index = scalars.subtract(code, last, count) if equation.params["reverse"] else count
        rows = (arrays.rearrange(slide(code, x, 0, index, 1), lambda x: x[0]) for x in sliced)
        return index, lower(code, body, *fixed, *state, *rows)

    if equation.params["unroll"] >= length or equation.params["unroll"] == 0:
        state, stacks = initial, zeros(outputs)
        for count in range(length):
            index, results = turn(constant(count), state)
            state = tuple(results[:carried])
            for stack, row in zip(stacks, results[carried:], strict=True):
                stack[index.known, ...] = arrays.elements(code, row)  # type: ignore[index]
        return [*state, *stacks]

    sliced = tuple(
        x if isinstance(x, View) or not x.size else arrays.in_memory(code, x) for x in sliced
    )
    dtypes = [arrays.element_type(output.dtype) for output in outputs]
    memories = [Columns(code, x.size, dtype) for x, dtype in zip(outputs, dtypes, strict=True)]
    carry = Carry(code, initial, _varying_carry(body, fixed, initial, len(sliced)))
    with code.repeat(length) as counter:
        index, results = turn(counter, carry.get())
        carry.set(results[:carried])
        for memory, row in zip(memories, results[carried:], strict=True):
            values = arrays.elements(code, row)
            base = scalars.multiply(code, index, constant(values.size))
            for offset, value in enumerate(values.flat):
                memory.store(code, base, offset, value)
    return [*carry.get(), *map(arrays.view, memories, dtypes, (x.shape for x in outputs))]
