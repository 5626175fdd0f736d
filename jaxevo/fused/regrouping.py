"""A CPU kernel that keeps alike items in one vector, by sorting them anew every few ticks.

A vector takes every branch that any of its lanes takes, and repeats a loop for its slowest lane.
Cars on one stretch of road need the same work, so here all items advance together, in turns.
Between turns they wait in a pool, and are dealt to vectors in the order of the loop's `sort_key`.
Finished items drop out, so lanes also stay busy until a batch is nearly done.

The pool is the kernel's `%items`. A row holds an item, its state, its key, and how many turns it
has had, or -1 once it is done. `%queue` holds the next place in it, the number of places, the
ticks in a turn, and then a row's index for each place, or -1.
"""

import threading
from collections.abc import Iterator

import jax
import numpy as np

from jaxevo._internal import devices
from jaxevo.fused import arrays, cpu, llvm, rolling, scalars
from jaxevo.fused.carry import Carry
from jaxevo.fused.code import FLOAT, INT, Code, Value, Variable, constant
from jaxevo.fused.kernel import Program, copy_words, each_lane, hand_in
from jaxevo.fused.layout import Layout
from jaxevo.fused.memory import Columns, Table, address
from jaxevo.fused.rules import lower

_TURN_TICKS = 128  # a lane idles for half a turn after its item, and the host sorts once a turn
_LAST_TURN_TICKS = 1024  # once each thread has a single vector left
_MAX_ROW_WORDS = 1024  # more would take longer to move than sorting saves
_VECTORS_PER_CORE = 128  # in one pool; more would spill out of the cache
_NEXT, _PLACES, _TICKS, _ORDER = range(4)


def _saved(program: Program) -> Layout:
    """What follows the item in a row."""
    state = [jax.ShapeDtypeStruct(x.shape, x.dtype) for x in program.start.out_avals]
    return Layout([*state, jax.ShapeDtypeStruct((), FLOAT), jax.ShapeDtypeStruct((), INT)])


def suits(program: Program) -> bool:
    """Whether the loop has a key to sort by, and its items are light enough to move."""
    return bool(program.sort_key) and program.item.words + _saved(program).words <= _MAX_ROW_WORDS


def module_text(program: Program, chip: llvm.Chip, lanes: int) -> str:
    """The LLVM module whose function `kernel` is one thread's work."""
    return cpu.module_text(program, chip, lanes, _write_kernel)


def _write_kernel(code: Code, program: Program) -> None:
    """Writes the body of the kernel, which plays one turn for each vector of places it takes."""
    layout, split = _saved(program), program.item.words
    item, saved, ticket = Columns(code, split), Columns(code, layout.words), Columns(code, 1)
    inputs = [*program.shared.views(Table("%shared")), *program.item.views(item)]
    item.clear(code)  # lanes without an item still compute
    saved.clear(code)

    def read(pointer: str, index: Value) -> Value:
        return Value(code.assign(f"load i32, ptr {address(code, pointer, index)}", pure=False), INT)

    def row_of(lane: Value) -> tuple[str, str]:
        """Pointers to the item and to what is saved of it."""
        index = read(ticket.cell(code, constant(0), lane), constant(0))
        row = address(code, "%items", index, f"[{split + layout.words} x i32]")
        return row, address(code, row, constant(split))

    with code.loop() as leave_unless:
        take = f"atomicrmw add ptr %queue, i32 {code.lanes} monotonic"
        first = Value(code.assign(take, pure=False), INT)
        leave_unless(scalars.apply("lt", code, first, read("%queue", constant(_PLACES))))
        places = address(code, address(code, "%queue", constant(_ORDER)), first)
        copy_order = f"load {code.type(INT, True)}, ptr {places}, align 4"
        tickets = Value(code.assign(copy_order, pure=False), INT, varying=True)
        ticket.store(code, constant(0), 0, tickets)
        busy = scalars.with_number("ge", code, tickets, 0)
        with each_lane(code, busy) as lane:
            row, tail = row_of(lane)
            copy_words(code, split, lambda at: (address(code, row, at), item.cell(code, at, lane)))
            copy_words(
                code, layout.words, lambda at: (address(code, tail, at), saved.cell(code, at, lane))
            )

        *homes, key_home, turns_home = layout.views(saved)
        state, turns = Carry(code, homes), arrays.elements(code, turns_home).item()
        fresh = scalars.both(code, busy, scalars.with_number("eq", code, turns, 0))
        with code.when(fresh), code.masked(fresh):
            state.set(lower(code, program.start, *inputs), where=fresh)
        ticks = read("%queue", constant(_TICKS))
        playing = _play_turn(code, program, inputs, state, busy, ticks, ticket)

        assert program.sort_key
        with code.masked(playing):
            (key,) = lower(code, program.sort_key, *state.get())
        for home, array in zip([*homes, key_home], [*state.get(), key], strict=True):
            rolling.write(code, home, array)
        turns = scalars.select(code, playing, scalars.add(code, turns, constant(1)), constant(-1))
        with each_lane(code, busy) as lane:
            tail, last = row_of(lane)[1], layout.words - 1
            copy_words(code, last, lambda at: (saved.cell(code, at, lane), address(code, tail, at)))
            # The host hands a row to another thread as soon as it sees this word change.
            word = code.assign(f"extractelement {code.typed(turns, True)}, i32 {lane.text}")
            target = address(code, tail, constant(last))
            code.do(f"store atomic i32 {word}, ptr {target} release, align 4")


def _play_turn(
    code: Code,
    program: Program,
    inputs: list[arrays.View],
    state: Carry,
    busy: Value,
    ticks: Value,
    ticket: Columns,
) -> Value:
    """Steps the busy lanes and hands in those that finish. Returns which are still playing."""
    playing, ticks_left = Variable(code, busy), Variable(code, ticks, varying=False)
    with code.loop() as tick_unless:
        present, left = state.get(), ticks_left.get()
        with code.masked(playing.get()):
            done = arrays.elements(code, lower(code, program.done, *present)[0]).item()
            finished = scalars.both(code, code.mask, done)
            going = scalars.both(code, code.mask, scalars.invert(code, done))
        with code.when(finished, rarely=True), code.masked(finished):
            hand_in(code, program, lower(code, program.finish, *present), ticket)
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
            self._play_pool(table, rows[own], results[own])

    def _play_pool(self, table: np.ndarray, rows: np.ndarray, results: np.ndarray) -> None:
        pool = np.pad(rows, ((0, 0), (0, self._saved_words)))
        dealer = _Dealer(pool, self._lanes)

        def work() -> None:
            for queue in dealer.queues():
                self._work((table, pool, results, queue))

        threads = self.most_threads(len(rows))
        if threads == 1:  # Python sees a signal between two turns
            work()
            return
        try:
            for job in [devices.workers().submit(work) for _ in range(threads)]:
                job.result()
        finally:
            dealer.is_open = False  # after Ctrl-C, threads end with their queue


class _Dealer:
    """Sorts the waiting rows into a new queue whenever one runs dry, so that no thread waits."""

    def __init__(self, pool: np.ndarray, lanes: int) -> None:
        self._keys, self._turns = pool[:, -2].view(FLOAT), pool[:, -1].view(INT)
        self._dealt = np.full(len(pool), -1, INT)  # a row's turns when it last entered a queue
        self._queue = np.zeros(_ORDER, INT)
        self._lanes, self._threads, self._lock = lanes, 0, threading.Lock()
        self.is_open = True

    def queues(self) -> Iterator[np.ndarray]:
        """The queues for one thread, which end once the other threads' lanes hold all the rest."""
        with self._lock:
            self._threads += 1
        while self.is_open:
            with self._lock:
                if self._queue[_NEXT] >= self._queue[_PLACES] and not self._deal():
                    self._threads -= 1
                    return
                queue = self._queue
            yield queue

    def _deal(self) -> bool:
        turns, lanes = self._turns.copy(), self._lanes
        vectors = -(-np.count_nonzero(turns >= 0) // lanes)
        if vectors < self._threads:
            return False
        (ready,) = (turns > self._dealt).nonzero()
        if len(ready) > lanes:  # only whole vectors play, and those who are furthest ahead wait
            ready = ready[turns[ready].argsort(kind="stable")[: len(ready) // lanes * lanes]]
            ready = ready[self._keys[ready].argsort(kind="stable")]
        self._dealt[ready] = turns[ready]
        self._queue = np.full(_ORDER + max(len(ready), lanes), -1, INT)
        ticks = _TURN_TICKS if vectors > self._threads else _LAST_TURN_TICKS
        self._queue[:_ORDER] = 0, len(ready), ticks
        self._queue[_ORDER : _ORDER + len(ready)] = ready
        return True
