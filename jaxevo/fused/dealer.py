"""The code by which the threads of a regrouping kernel share out the rows of a pool.

A row waits, is dealt, plays a turn, and waits again. Whoever finds no dealt row left sorts all that
wait, so no thread stands by for a round to end. In Python, threads would queue for the GIL.

`%queue` holds the `_Field`s, and then the dealt and the waiting cards, each of which is a `Card`.
"""

import contextlib
import enum
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from jaxevo.fused.code import INT, Code, Value, constant
from jaxevo.fused.kernel import copy_words
from jaxevo.fused.memory import Columns, address
from jaxevo.fused.scalars import apply, select, with_number

_COMPARISON = """
define internal i32 @by_{name}(ptr %x, ptr %y) {{
  %x.at = getelementptr i32, ptr %x, i32 {word}
  %y.at = getelementptr i32, ptr %y, i32 {word}
  %x.word = load i32, ptr %x.at
  %y.word = load i32, ptr %y.at
  %order = call i32 @llvm.scmp.i32.i32(i32 %x.word, i32 %y.word)
  ret i32 %order
}}"""


class Card(NamedTuple):
    """What the dealer knows of a row."""

    row: Value
    lag: Value  # minus the turns that it has had, so that the rows with the most sort first
    key: Value


_CARD_WORDS = len(Card._fields)
_CARD = f"[{_CARD_WORDS} x i32]"


class _Field(enum.IntEnum):
    NEXT = 0  # the first dealt card that no thread has taken
    UNFINISHED = 1  # rows. As in any kernel's queue, the host stops the threads with a 0 here.
    DEALT, WAITING, ROWS, THREADS, LOCK = range(2, 7)


def first_queue(rows: int) -> np.ndarray:
    """The queue in which all rows of a pool wait for their first turn."""
    fields, cards = np.zeros(len(_Field), INT), np.zeros((2, rows, _CARD_WORDS), INT)
    fields[[_Field.UNFINISHED, _Field.WAITING, _Field.ROWS]] = rows
    cards[1, :, 0] = np.arange(rows)
    return np.concatenate([fields, cards.ravel()])


class Dealer:
    """Writes one thread's dealings with the queue, beginning with its arrival."""

    def __init__(self, code: Code) -> None:
        self._code = code
        self._dealt = address(code, "%queue", constant(len(_Field)))
        self._waiting = address(code, self._dealt, self._get(_Field.ROWS), _CARD)
        with self.locked():
            self._add(_Field.THREADS, 1)

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Code that one thread runs at a time, as `take`, `put_back` and `retire` need."""
        code, lock = self._code, self._at(_Field.LOCK)
        with code.loop() as retry_if:
            was = Value(code.assign(f"atomicrmw xchg ptr {lock}, i32 1 acquire", pure=False), INT)
            retry_if(with_number("ne", code, was, 0))
            code.call("i32", "sched_yield", pure=False)
        yield
        code.do(f"store atomic i32 0, ptr {lock} release, align 4")

    def take(self, hand: Columns) -> None:
        """Gives each lane a card, or else a row of -1. A thread that is not needed gets no card."""
        code = self._code
        with code.when(apply("ge", code, self._get(_Field.NEXT), self._get(_Field.DEALT))):
            self._deal()
        first = self._add(_Field.NEXT, code.lanes)
        left = apply("sub", code, self._get(_Field.DEALT), first)
        hand.store(code, constant(0), 0, constant(-1))
        with code.repeat(with_number("min", code, left, code.lanes)) as lane:
            card = address(code, self._dealt, apply("add", code, first, lane), _CARD)
            copy_words(
                code, _CARD_WORDS, lambda at: (address(code, card, at), hand.cell(code, at, lane))
            )

    def put_back(self, card: Card) -> None:
        """Has a row wait for another turn."""
        place = address(self._code, self._waiting, self._add(_Field.WAITING, 1), _CARD)
        for word, value in enumerate(card):
            self._store(address(self._code, place, constant(word)), value)

    def retire(self) -> None:
        """Counts a row as finished."""
        self._add(_Field.UNFINISHED, -1)

    def _deal(self) -> None:
        code, lanes, waiting = self._code, self._code.lanes, self._get(_Field.WAITING)
        # A thread leaves once the others' lanes can hold all rows, so one that stays finds a row.
        others = with_number("sub", code, self._get(_Field.THREADS), 1)
        their_lanes = with_number("mul", code, others, lanes)
        is_spare = apply("le", code, self._get(_Field.UNFINISHED), their_lanes)
        with code.when(is_spare):
            self._set(_Field.THREADS, others)

        # Only whole vectors play, and the rows that have had the most turns go on waiting.
        odd = with_number("and", code, waiting, lanes - 1)
        staying = select(code, with_number("gt", code, waiting, lanes), odd, constant(0))
        staying = select(code, is_spare, waiting, staying)
        count = apply("sub", code, waiting, staying)
        self._sort(self._waiting, waiting, "lag")
        rest = address(code, self._waiting, staying, _CARD)
        with code.repeat(with_number("mul", code, count, _CARD_WORDS)) as word:
            self._store(address(code, self._dealt, word), self._load(address(code, rest, word)))
        self._sort(self._dealt, count, "key")
        self._set(_Field.NEXT, constant(0))
        self._set(_Field.DEALT, count)
        self._set(_Field.WAITING, staying)

    def _sort(self, cards: str, count: Value, name: str) -> None:
        code = self._code
        code.declarations[_COMPARISON.format(name=name, word=Card._fields.index(name))] = None
        code.declarations["declare void @qsort(ptr, i64, i64, ptr)"] = None
        size = code.assign(f"zext i32 {count.text} to i64")
        code.do(f"call void @qsort(ptr {cards}, i64 {size}, i64 {4 * _CARD_WORDS}, ptr @by_{name})")

    def _at(self, field: _Field) -> str:
        return address(self._code, "%queue", constant(int(field)))

    def _get(self, field: _Field) -> Value:
        return self._load(self._at(field))

    def _set(self, field: _Field, value: Value) -> None:
        self._store(self._at(field), value)

    def _add(self, field: _Field, number: int) -> Value:
        """Returns the value before. It is atomic, since the host takes no lock."""
        change = f"atomicrmw add ptr {self._at(field)}, i32 {number} monotonic"
        return Value(self._code.assign(change, pure=False), INT)

    def _load(self, pointer: str) -> Value:
        return Value(self._code.assign(f"load volatile i32, ptr {pointer}", pure=False), INT)

    def _store(self, pointer: str, value: Value) -> None:
        self._code.do(f"store i32 {value.text}, ptr {pointer}")
