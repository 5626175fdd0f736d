"""A CPU kernel that keeps alike items in one vector, by sorting them anew every few ticks.

A vector takes every branch that any of its lanes takes, and repeats a loop for its slowest lane.
Cars on one stretch of road need the same work, so here all items advance together, in turns.
Between turns they wait in a pool, and are dealt to vectors in the order of the loop's `sort_key`.
Finished items drop out, so lanes also stay busy until a batch is nearly done.

The pool is the kernel's `%items`, each of whose rows holds an item and its state. `dealer` has the
`%queue`.
"""

import jax
import numpy as np

from jaxevo._internal import devices
from jaxevo.fused import arrays, cpu, llvm, rolling, scalars
from jaxevo.fused.carry import Carry
from jaxevo.fused.code import INT, Code, Value, Variable, constant
from jaxevo.fused.dealer import Card, Dealer, first_queue
from jaxevo.fused.kernel import Program, copy_words, each_lane, hand_in
from jaxevo.fused.layout import Layout
from jaxevo.fused.memory import Columns, Table, address
from jaxevo.fused.rules import lower

_TURN_TICKS = 128  # a lane idles for half a turn after its item, and each turn moves its state
_MAX_ROW_WORDS = 1024  # more would take longer to move than sorting saves
_VECTORS_PER_CORE = 128  # in one pool; more would spill out of the cache


def _saved(program: Program) -> Layout:
    """What follows the item in a row."""
    return Layout([jax.ShapeDtypeStruct(x.shape, x.dtype) for x in program.start.out_avals])


def suits(program: Program) -> bool:
    """Whether the loop has a key to sort by, and its items are light enough to move."""
    return bool(program.sort_key) and program.item.words + _saved(program).words <= _MAX_ROW_WORDS


def module_text(program: Program, chip: llvm.Chip, lanes: int) -> str:
    """The LLVM module whose function `kernel` is one thread's work."""
    return cpu.module_text(program, chip, lanes, _write_kernel)


def _write_kernel(code: Code, program: Program) -> None:
    """Writes the body of the kernel, which plays one turn for each vector of rows it is dealt."""
    layout, split = _saved(program), program.item.words
    item, saved = Columns(code, split), Columns(code, layout.words)
    inputs = [*program.shared.views(Table("%shared")), *program.item.views(item)]
    dealer, hand, zero = Dealer(code), Columns(code, len(Card._fields)), constant(0)
    for columns in item, saved, hand:  # lanes without an item still compute
        columns.clear(code)

    def card_of(lane: Value) -> Card:
        cells = (hand.cell(code, constant(word), lane) for word in range(len(Card._fields)))
        return Card(*(Value(code.assign(f"load i32, ptr {x}", pure=False), INT) for x in cells))

    def row_of(lane: Value) -> tuple[str, str]:
        """Pointers to the item and to what is saved of it."""
        row = address(code, "%items", card_of(lane).row, f"[{split + layout.words} x i32]")
        return row, address(code, row, constant(split))

    with code.loop() as leave_unless:
        with dealer.locked():
            dealer.take(hand)
        cards = Card(*(hand.load(code, zero, word, INT) for word in range(len(Card._fields))))
        busy = scalars.with_number("ge", code, cards.row, 0)
        leave_unless(busy)
        with each_lane(code, busy) as lane:
            row, tail = row_of(lane)
            copy_words(code, split, lambda at: (address(code, row, at), item.cell(code, at, lane)))
            copy_words(
                code, layout.words, lambda at: (address(code, tail, at), saved.cell(code, at, lane))
            )

        homes = layout.views(saved)
        state = Carry(code, homes)
        fresh = scalars.both(code, busy, scalars.with_number("eq", code, cards.lag, 0))
        with code.when(fresh), code.masked(fresh):
            state.set(lower(code, program.start, *inputs), where=fresh)
        playing = _play_turn(code, program, inputs, state, busy, hand)

        assert program.sort_key
        with code.masked(playing):
            key = arrays.elements(code, lower(code, program.sort_key, *state.get())[0]).item()
        cards = cards._replace(lag=scalars.with_number("sub", code, cards.lag, 1), key=key)
        for word, value in enumerate(cards):
            hand.store(code, zero, word, value)
        for home, array in zip(homes, state.get(), strict=True):
            rolling.write(code, home, array)
        with each_lane(code, playing) as lane:
            tail = row_of(lane)[1]
            copy_words(
                code, layout.words, lambda at: (saved.cell(code, at, lane), address(code, tail, at))
            )
        with dealer.locked():
            with each_lane(code, playing) as lane:
                dealer.put_back(card_of(lane))
            with each_lane(code, scalars.both(code, busy, scalars.invert(code, playing))):
                dealer.retire()


def _play_turn(
    code: Code,
    program: Program,
    inputs: list[arrays.View],
    state: Carry,
    busy: Value,
    hand: Columns,
) -> Value:
    """Steps the busy lanes and hands in those that finish. Returns which are still playing."""
    playing = Variable(code, busy)
    ticks_left = Variable(code, constant(_TURN_TICKS), varying=False)
    with code.loop() as tick_unless:
        present, left = state.get(), ticks_left.get()
        with code.masked(playing.get()):
            done = arrays.elements(code, lower(code, program.done, *present)[0]).item()
            finished = scalars.both(code, code.mask, done)
            going = scalars.both(code, code.mask, scalars.invert(code, done))
        with code.when(finished, rarely=True), code.masked(finished):
            hand_in(code, program, lower(code, program.finish, *present), hand)
        playing.set(going)
        tick_unless(scalars.both(code, code.any(going), scalars.with_number("gt", code, left, 0)))
        ticks_left.set(scalars.with_number("sub", code, left, 1))
        with code.masked(going):
            state.set(lower(code, program.step, *inputs, *present))
    return playing.get()


class RegroupingKernel(cpu.CpuKernel):
    """Machine code that takes the same buffers as any kernel, and plays them through a pool."""

    def __init__(self, text: str, chip: llvm.Chip, lanes: int, program: Program) -> None:
        super().__init__(text, chip, lanes)
        self._saved_words = _saved(program).words

    def run(self, *buffers: np.ndarray) -> None:
        """Plays all items on all cores, while this thread stays free for signals."""
        table, rows, results, (_, count) = buffers
        pools = -(-int(count) // (_VECTORS_PER_CORE * self._lanes * devices.cores()))
        for part in range(pools):
            own = slice(part * int(count) // pools, (part + 1) * int(count) // pools)
            pool = np.pad(rows[own], ((0, 0), (0, self._saved_words)))
            turns = table, pool, results[own], first_queue(len(pool))
            self._work_together(turns, self.most_threads(len(pool)), joins=False)
