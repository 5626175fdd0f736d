"""Calls, branches and loops. Lanes move together, and masks keep each one's results its own."""

import functools
from collections.abc import Sequence
from itertools import compress

import numpy as np
from jax.extend.core import ClosedJaxpr, JaxprEqn

from jaxevo.fused import arrays, finite, rolling, scalars
from jaxevo.fused.arrays import Array
from jaxevo.fused.carry import Carry
from jaxevo.fused.code import INT, Code, Unsupported, Value, Variable, constant
from jaxevo.fused.lowering import Frame, depends, holding, lower, needed, prune, rule, type_of
from jaxevo.fused.rules.indexing import FEW_IN_MEMORY, slide

_FEWEST_SKIPPED = 16  # equations
_COSTLY_TO_MASK = 24  # numbers, which take longer to blend than a mispredicted branch
_TRANSPARENT = ("add", "sub", "mul", "lt", "le", "gt", "ge", "ne", "convert_element_type")


def _varying_results(closed: ClosedJaxpr, operands: Sequence[bool]) -> list[bool]:
    """Which results may differ between lanes, given which operands do."""
    # Results of control flow, and whatever passes through stack memory, are always vectors.
    return depends(closed, operands, lambda equation: equation.primitive.name not in _TRANSPARENT)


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


@rule(
    *("jit", "closed_call", "eval_jaxpr", "remat2", "composite"),
    *("custom_jvp_call", "custom_vjp_call"),
    fuses=True,
)
def _call(code: Code, equation: JaxprEqn, *operands: Array) -> list[Array]:
    inner = equation.params.get("jaxpr") or equation.params["call_jaxpr"]
    inner = inner if hasattr(inner, "consts") else ClosedJaxpr(inner, ())
    if code.finite or equation.params.get("name") != finite.NAME:
        return lower(code, inner, *operands)
    operands = tuple(rolling.computed(code, x) for x in operands)  # before the promise holds
    with code.assuming_finite():
        return lower(code, inner, *operands)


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
    index = arrays.elements(code, which).item()
    branches = dict(enumerate(equation.params["branches"]))
    if index.known is not None:
        return lower(code, branches[int(index.known)], *operands)
    idle = next((number for number, branch in branches.items() if not branch.jaxpr.eqns), None)
    if idle is None:
        results = Carry(code, [arrays.zeros(type_of(result)) for result in equation.outvars])
    else:
        results = Carry(code, lower(code, branches.pop(idle), *operands), fixed=operands)
    for number, branch in branches.items():
        chosen = scalars.with_number("eq", code, index, number)
        wanted = scalars.both(code, code.mask, chosen)
        with code.when(wanted), code.masked(wanted):
            results.set(lower(code, branch, *operands), where=chosen)
    return results.get(to_overwrite=True)


def _in_rows(code: Code, conditions: np.ndarray, chosen: Array, other: Array) -> Array:
    if not arrays.size(other):
        return other
    conditions = np.expand_dims(conditions, tuple(range(conditions.ndim, len(other.shape))))
    return rolling.each(scalars.select, arrays.dtype_of(other), code, conditions, chosen, other)


def _stored_ahead(code: Code, array: Array) -> Array:
    """An array that a loop may index is stored once, before it. Unread stores are dropped."""
    if not rolling.is_written_out(code, arrays.size(array), array):
        return rolling.strided(code, array)
    if isinstance(array, np.ndarray) and array.size > FEW_IN_MEMORY:
        rolling.in_memory(code, array)
    return array


def _others(mask: Sequence[bool]) -> list[bool]:
    return [not x for x in mask]


def _worth_a_branch(body: ClosedJaxpr, early: Sequence[bool]) -> bool:
    """Whether much of a body serves only the results that are not early."""
    equations, results = body.jaxpr.eqns, body.jaxpr.outvars
    late = len(needed(equations, results)) - len(needed(equations, list(compress(results, early))))
    return late >= _FEWEST_SKIPPED


def _is_costly_to_mask(carry: Sequence[Array]) -> bool:
    return sum(map(arrays.size, carry)) >= _COSTLY_TO_MASK and not any(map(rolling.is_large, carry))


@rule("while")
def _while(code: Code, equation: JaxprEqn, *operands: Array) -> Sequence[Array]:
    """What only the next turn reads, such as a solver's next direction, waits for the test."""
    test, body = equation.params["cond_jaxpr"], equation.params["body_jaxpr"]
    split = equation.params["cond_nconsts"]
    end = split + equation.params["body_nconsts"]
    fixed, initial = [_stored_ahead(code, x) for x in operands[:end]], operands[end:]
    for_test, for_body = fixed[:split], fixed[split:]
    varying = _varying_carry(body, for_body, initial)
    (lanes_part,) = _varying_results(test, [*map(arrays.varies, for_test), *varying])
    in_rows = test.out_avals[0].ndim > 0  # under `vmap`, each row has its own condition
    read_later = [bool(code.frames[-1].reads.get(x)) for x in equation.outvars]
    early = prune(test, [True], [True] * split + read_later)[1][split:]
    waits = not in_rows and _worth_a_branch(body, early)

    def goes_on(state: Sequence[Array]) -> tuple[np.ndarray, Value]:
        with holding(code, state):
            holds = arrays.elements(code, lower(code, test, *for_test, *state)[0])
        either = functools.partial(scalars.apply, "or", code)
        return holds, functools.reduce(either, holds.flat)

    carry = Carry(code, initial, () if lanes_part else varying, fixed)
    active = Variable(code, code.mask)
    # Lanes that are through either keep their state in every turn, or put it aside once.
    puts_aside = lanes_part and code.lanes > 1 and _is_costly_to_mask(initial)
    results = Carry(code, initial) if puts_aside else carry
    with code.loop() as leave_unless:
        with code.masked(active.get()):
            holds, going = goes_on(carry.get())
            going = scalars.both(code, code.mask, going) if lanes_part else going
            if puts_aside:
                through = scalars.both(code, code.mask, scalars.invert(code, going))
                with code.when(through):
                    results.set(carry.get(), where=through)
        leave_unless(going)
        state, where = carry.get(to_overwrite=not (lanes_part or in_rows)), None
        if lanes_part:
            active.set(going)
            where = None if puts_aside else going
        with (
            code.masked(going if lanes_part else code.mask),
            Frame(code, body, [*for_body, *state]) as turn,
        ):
            if not waits:
                after = turn.results()
                if in_rows:
                    after = [_in_rows(code, holds, *x) for x in zip(after, state, strict=True)]
                carry.set(after, where)
            else:
                after = list(map(carry.detached, turn.results(early)))
                next_early = iter(after)
                ahead = [next(next_early) if x else y for x, y in zip(early, state, strict=True)]
                again = scalars.both(code, code.mask, goes_on(ahead)[1])
                with code.when(again), code.masked(again):
                    carry.set(turn.results(_others(early)), only=_others(early))
                carry.set(after, where, only=early)
    return results.get(to_overwrite=True)


@rule("scan")
def _scan(code: Code, equation: JaxprEqn, *operands: Array) -> Sequence[Array]:
    body, length = equation.params["jaxpr"], equation.params["length"]
    # Only what is sliced or stacked has one axis more outside the body than inside it.
    carried = sum(
        type_of(x).ndim == y.ndim for x, y in zip(equation.outvars, body.out_avals, strict=True)
    )
    whole = sum(len(x.shape) == y.ndim for x, y in zip(operands, body.in_avals, strict=True))
    split = whole - carried
    fixed, initial, sliced = operands[:split], operands[split:whole], operands[whole:]
    outputs = [type_of(result) for result in equation.outvars[carried:]]

    def inputs(count: Value) -> tuple[Value, list[Array]]:
        last = constant(length - 1)
        index = scalars.subtract(code, last, count) if equation.params["reverse"] else count
        return index, [arrays.part(slide(code, x, 0, index, 1), 0) for x in sliced]

    if length == 0:
        return [*initial, *map(arrays.zeros, outputs)]
    if equation.params["unroll"] >= length or equation.params["unroll"] == 0:
        turns: list[list[Array]] = []
        for count in range(length):
            with holding(code, [*fixed, *sliced, *(x for turn in turns for x in turn[carried:])]):
                turns.append(lower(code, body, *fixed, *initial, *inputs(constant(count))[1]))
            initial = tuple(turns[-1][:carried])
        columns = list(zip(*turns[:: -1 if equation.params["reverse"] else 1], strict=True))
        return [*initial, *(rolling.stack(code, column, 0) for column in columns[carried:])]

    sliced = tuple(
        rolling.in_memory(code, x) if arrays.size(x) and rolling.stride(x, 0) is None else x
        for x in sliced
    )
    fixed = tuple(_stored_ahead(code, x) for x in fixed)
    stacks = [rolling.allocate(code, arrays.element_type(x.dtype), x.shape) for x in outputs]
    varying = _varying_carry(body, fixed, initial, len(sliced))
    carry = Carry(code, initial, varying, [*fixed, *sliced])
    taken = prune(body, [True] * len(body.out_avals), [False] * len(body.in_avals))[1]
    early = [*taken[len(fixed) : whole], *[True] * len(outputs)]  # the rest counts only at the end
    early = early if _worth_a_branch(body, early) else [True] * len(early)
    with code.repeat(length) as counter:
        index, rows = inputs(counter)
        with Frame(code, body, [*fixed, *carry.get(to_overwrite=True), *rows]) as turn:
            results = turn.results(early)
            if not all(early):
                with code.when(scalars.with_number("eq", code, counter, length - 1)):
                    carry.set(turn.results(_others(early)), only=_others(early[:carried]))
        kept = sum(early[:carried])
        for stack, row in zip(stacks, results[kept:], strict=True):
            rolling.write(code, arrays.part(rolling.block(code, stack, [index], [1]), 0), row)
        carry.set(results[:kept], only=early[:carried])
    return [*carry.get(to_overwrite=True), *stacks]
