"""The kernel: lanes that each take an item from a queue, play it, and take the next.

It sees four pointers to 32-bit words: `%shared`, `%items` and `%results` as `Layout` packs them,
and `%queue`, which holds the index of the next item and the number of items.
"""

import contextlib
from collections.abc import Callable, Iterator

import jax
import jax.numpy as jnp
from jax.experimental.buffer_callback import buffer_callback
from jax.extend.core import ClosedJaxpr

from jaxevo._internal import trees
from jaxevo._internal.trees import PyTree, Signature
from jaxevo.fused import arrays, rolling, scalars
from jaxevo.fused.carry import Carry
from jaxevo.fused.code import (
    BOOL,
    INT,
    UINT,
    Code,
    Unsupported,
    Value,
    Variable,
    constant,
    require_fits,
)
from jaxevo.fused.functions import rank
from jaxevo.fused.layout import Layout
from jaxevo.fused.loop import Loop
from jaxevo.fused.lowering import prune
from jaxevo.fused.memory import REGISTER_WORDS, Columns, Table, address
from jaxevo.fused.rules import lower

POINTERS = ("shared", "items", "results", "queue")
_CACHE_LINE_WORDS = 16


def _trace(function: Callable, *shapes: PyTree) -> tuple[ClosedJaxpr, PyTree]:
    traced = jax.jit(function).trace(*shapes)
    return traced.lojax.jaxpr, trees.shapes(traced.out_info)


def _as_integer(key: jax.Array | None) -> jax.Array | None:
    """An integer that sorts as the key does. A NaN among floats would confuse a sort."""
    return None if key is None else rank(jnp.asarray(key, jnp.float32).reshape(()))


class Program:
    """A loop, traced for the shapes of `shared` and of one of the stacked `items`."""

    def __init__(self, loop: Loop, shared: PyTree, items: PyTree) -> None:
        shared, item = trees.shapes(shared), trees.shapes(items, drop=1)
        self.shared, self.item = Layout(shared, align=_CACHE_LINE_WORDS), Layout(item)
        require_fits(self.item.words)  # before the time that tracing takes
        if self.shared.words >= 2**31:
            raise Unsupported("shares 2^31 numbers or more")
        self.start, state = _trace(loop.start, shared, item)
        self.step, stepped = _trace(loop.step, shared, item, state)
        Signature("The state after a step", state).check(stepped)
        self.done, _ = _trace(loop.done, state)
        self.finish, result = _trace(loop.finish, state)
        self.result = Layout(result)
        sort_key, key = _trace(lambda state: _as_integer(loop.sort_key(state)), state)
        self.sort_key = None if key is None else sort_key
        self._drop_unread_state()

    def _drop_unread_state(self) -> None:
        """Keeps only the arrays of the state that `done` or `finish` depend on, at any remove."""
        inputs = [True] * len(self.start.in_avals)
        live = [False] * len(self.start.out_avals)
        for reader in filter(None, [self.done, self.finish, self.sort_key]):
            _, live = prune(reader, [True] * len(reader.out_avals), live)
        while (read := prune(self.step, live, inputs + live)[1][len(inputs) :]) != live:
            live = read
        self.live = live  # for each array of the loop's state, whether the kernel has it
        self.start, _ = prune(self.start, live, inputs)
        self.step, _ = prune(self.step, live, inputs + live)
        self.done, _ = prune(self.done, [True], live)
        self.sort_key = self.sort_key and prune(self.sort_key, [True], live)[0]
        self.finish, _ = prune(self.finish, [True] * len(self.finish.out_avals), live)


def call_in_jax(
    launch: Callable, program: Program, table: jax.Array, rows: jax.Array, count: jax.Array
) -> jax.Array:
    """The results of the first `count` rows, from a kernel's `launch` inside a computation."""
    queue = jnp.stack([jnp.zeros_like(count), count])
    results = jax.ShapeDtypeStruct((len(rows), program.result.words), UINT)
    outputs = results, jax.ShapeDtypeStruct(queue.shape, queue.dtype)
    return buffer_callback(launch, outputs, input_output_aliases={2: 1})(table, rows, queue)[0]


def write_kernel(code: Code, program: Program, in_any_lane: Callable[[Value], Value]) -> Columns:
    """Writes the body, and gives its item. `in_any_lane` polls all lanes that execute together."""
    item = Columns(code, program.item.words)
    inputs = [*program.shared.views(Table("%shared")), *program.item.views(item)]
    state = Carry(code, [arrays.zeros(x) for x in program.start.out_avals])
    ticket = Columns(code, 1)  # the index of each lane's item, or -1 once the queue is empty
    finished = Variable(code, constant(True, BOOL))
    item.clear(code)  # lanes without an item still compute

    with code.loop() as leave_unless:
        free = finished.get()
        with each_lane(code, free) as lane:
            _take_item(code, program.item.words, item, ticket, lane)
        busy = scalars.with_number("ge", code, ticket.load(code, constant(0), 0, INT), 0)
        leave_unless(in_any_lane(busy))

        fresh = scalars.both(code, free, busy)
        with code.when(fresh), code.masked(fresh):
            state.set(lower(code, program.start, *inputs), where=fresh)

        with code.masked(busy), code.loop() as tick_unless:
            done = arrays.elements(code, lower(code, program.done, *state.get())[0]).item()
            finished.set(scalars.both(code, busy, done))
            tick_unless(scalars.invert(code, in_any_lane(finished.get())))
            state.set(lower(code, program.step, *inputs, *state.get(to_overwrite=True)))

        with code.masked(finished.get()):
            hand_in(code, program, lower(code, program.finish, *state.get()), ticket)
    return item


@contextlib.contextmanager
def each_lane(code: Code, mask: Value) -> Iterator[Value]:
    """Code that runs once for each lane in the mask. Yields the lane's number."""
    if code.lanes == 1:
        with code.when(mask):
            yield constant(0)
        return
    whole = f"i{code.lanes}"
    bits = code.assign(f"bitcast {code.typed(mask, True)} to {whole}")
    bits = bits if code.lanes == 32 else code.assign(f"zext {whole} {bits} to i32")
    waiting = Variable(code, Value(bits, INT), varying=False)
    with code.loop() as leave_unless:
        left = waiting.get()
        leave_unless(scalars.with_number("ne", code, left, 0))
        yield Value(code.call("i32", "llvm.cttz.i32", f"i32 {left.text}", "i1 true"), INT)
        waiting.set(scalars.apply("and", code, left, scalars.with_number("sub", code, left, 1)))


def _take_item(code: Code, words: int, item: Columns, ticket: Columns, lane: Value) -> None:
    index = Value(code.assign("atomicrmw add ptr %queue, i32 1 monotonic", pure=False), INT)
    limit = address(code, "%queue", constant(1))  # the host lowers it to interrupt the kernel
    count = Value(code.assign(f"load volatile i32, ptr {limit}", pure=False), INT)
    real = scalars.apply("lt", code, index, count)
    number = scalars.select(code, real, index, constant(-1))
    code.do(f"store i32 {number.text}, ptr {ticket.cell(code, constant(0), lane)}")
    with code.when(real):
        row = address(code, "%items", index, f"[{words} x i32]")
        copy_words(code, words, lambda at: (address(code, row, at), item.cell(code, at, lane)))


def hand_in(code: Code, program: Program, results: list[arrays.Array], ticket: Columns) -> None:
    """Writes the results of the lanes in the mask."""
    words = program.result.words
    columns = Columns(code, words)
    for place, result in zip(program.result.views(columns), results, strict=True):
        rolling.write(code, place, result)
    with each_lane(code, code.mask) as lane:
        index = code.assign(f"load i32, ptr {ticket.cell(code, constant(0), lane)}", pure=False)
        row = address(code, "%results", Value(index, INT), f"[{words} x i32]")
        copy_words(code, words, lambda at: (columns.cell(code, at, lane), address(code, row, at)))


def copy_words(
    code: Code, words: int, source_and_target: Callable[[Value], tuple[str, str]]
) -> None:
    """Copies words, given the pointers to each one's source and target."""

    def copy_word(at: Value) -> None:
        source, target = source_and_target(at)
        code.do(f"store i32 {code.assign(f'load i32, ptr {source}', pure=False)}, ptr {target}")

    if code.lanes == 1 and words <= REGISTER_WORDS:  # with no loop, it can live in registers
        for word in range(words):
            copy_word(constant(word))
    else:
        with code.repeat(words) as at:
            copy_word(at)
