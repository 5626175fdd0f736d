"""Threads that stand by while one computation of XLA's launches a CPU kernel again and again.

A launch through Python costs a few tenths of a millisecond, and so does waking a thread. Here XLA
calls machine code, which posts each batch on a board that the other threads are watching.
"""

import ctypes
import functools
from collections.abc import Callable, Mapping
from concurrent import futures

import jax
import numpy as np

from jaxevo._internal import devices
from jaxevo._internal.trees import PyTree
from jaxevo.fused import cpu, llvm
from jaxevo.fused.code import INT, UINT

HANDLE = jax.ShapeDtypeStruct((2,), UINT)
"""The type of the argument by which a computation finds its crew."""

TARGET = "jaxevo_launch"
_EAGER_TURNS, _NAP_US = 400, 50  # a thread that has waited for so many turns naps between looks


class _Board(ctypes.Structure):
    """`next` and `count` are the kernel's queue."""

    _fields_ = (
        *((name, ctypes.c_void_p) for name in ("kernel", "shared", "items", "results")),
        *((name, ctypes.c_int32) for name in ("next", "count", "helping", "goes_on", "is_over")),
    )


def _fields(*names: str) -> str:
    """Instructions that give pointers to these fields of `%board`."""
    pointer = "%{} = getelementptr i8, ptr %board, i32 {}"
    return "\n  ".join(pointer.format(x, getattr(_Board, x).offset) for x in names)


# The types begin as those of XLA's foreign function interface, version 0.1.
_TEXT = f"""
%Buffer = type {{ i64, ptr, i32, ptr }}
%Buffers = type {{ i64, ptr, i64, ptr, ptr }}
%Frame = type {{ i64, ptr, ptr, ptr, i32, %Buffers, %Buffers }}
%Query = type {{ i64, i32, ptr, ptr }}
%Answer = type {{ i64, i64, ptr, i32, i32 }}
declare i32 @sched_yield()
declare i32 @usleep(i32)

define ptr @launch(ptr %frame) {{
  %query.at = getelementptr %Frame, ptr %frame, i32 0, i32 1
  %query = load ptr, ptr %query.at
  %is_call = icmp eq ptr %query, null
  br i1 %is_call, label %call, label %tell_version
tell_version:
  %answer.at = getelementptr %Query, ptr %query, i32 0, i32 3
  %answer = load ptr, ptr %answer.at
  %version = getelementptr %Answer, ptr %answer, i32 0, i32 3
  store [2 x i32] [i32 0, i32 1], ptr %version
  ret ptr null
call:
  %inputs = getelementptr %Frame, ptr %frame, i32 0, i32 5
  %outputs = getelementptr %Frame, ptr %frame, i32 0, i32 6
  %handle = call ptr @data(ptr %inputs, i32 0)
  %batch = call ptr @data(ptr %inputs, i32 1)
  %outcomes = call ptr @data(ptr %outputs, i32 0)
  %verdict = call ptr @data(ptr %outputs, i32 1)
  %board = load ptr, ptr %handle, align 4
  {_fields("items", "results", "next", "helping", "goes_on")}
  store ptr %batch, ptr %items
  store ptr %outcomes, ptr %results
  store atomic i32 0, ptr %next seq_cst, align 4
  call void @work(ptr %board)
  fence seq_cst
  br label %look
look:
  %turns = phi i32 [0, %call], [%waited, %wait]
  %helpers = load atomic i32, ptr %helping seq_cst, align 4
  %is_alone = icmp eq i32 %helpers, 0
  br i1 %is_alone, label %end, label %wait
wait:
  %waited = call i32 @wait(i32 %turns)
  br label %look
end:
  %flag = load atomic i32, ptr %goes_on seq_cst, align 4
  store i32 %flag, ptr %verdict
  ret ptr null
}}

; A helper signs on before its second look, so no batch can end while it reads the pointers.
define void @stand_by(ptr %board) {{
begin:
  {_fields("helping", "is_over")}
  br label %look
look:
  %turns = phi i32 [0, %begin], [0, %sign_off], [%waited, %wait]
  %is_posted = call i1 @has_work(ptr %board)
  br i1 %is_posted, label %sign_on, label %wait
sign_on:
  atomicrmw add ptr %helping, i32 1 seq_cst
  %is_still_posted = call i1 @has_work(ptr %board)
  br i1 %is_still_posted, label %help, label %sign_off
help:
  call void @work(ptr %board)
  br label %sign_off
sign_off:
  atomicrmw sub ptr %helping, i32 1 seq_cst
  br label %look
wait:
  %waited = call i32 @wait(i32 %turns)
  %flag = load atomic i32, ptr %is_over seq_cst, align 4
  %stays = icmp eq i32 %flag, 0
  br i1 %stays, label %look, label %end
end:
  ret void
}}

define internal ptr @data(ptr %buffers, i32 %index) {{
  %list.at = getelementptr %Buffers, ptr %buffers, i32 0, i32 4
  %list = load ptr, ptr %list.at
  %buffer.at = getelementptr ptr, ptr %list, i32 %index
  %buffer = load ptr, ptr %buffer.at
  %data.at = getelementptr %Buffer, ptr %buffer, i32 0, i32 3
  %data = load ptr, ptr %data.at
  ret ptr %data
}}

define internal i1 @has_work(ptr %board) {{
  {_fields("next", "count")}
  %taken = load atomic i32, ptr %next seq_cst, align 4
  %all = load atomic i32, ptr %count seq_cst, align 4
  %has_work = icmp slt i32 %taken, %all
  ret i1 %has_work
}}

define internal void @work(ptr %board) {{
  {_fields("kernel", "shared", "items", "results", "next")}
  %function = load ptr, ptr %kernel
  %table = load ptr, ptr %shared
  %batch = load ptr, ptr %items
  %outcomes = load ptr, ptr %results
  call void %function(ptr %table, ptr %batch, ptr %outcomes, ptr %next)
  ret void
}}

define internal i32 @wait(i32 %turns) {{
  %is_eager = icmp slt i32 %turns, {_EAGER_TURNS}
  br i1 %is_eager, label %yield, label %nap
yield:
  call i32 @sched_yield()
  %more = add i32 %turns, 1
  ret i32 %more
nap:
  call i32 @usleep(i32 {_NAP_US})
  ret i32 %turns
}}
"""


@functools.cache
def _addresses() -> Mapping[str, int]:
    return cpu.load(llvm.build(_TEXT, cpu.host()), "launch", "stand_by")


@functools.cache
def _registered_target() -> str:
    handler = jax.ffi.pycapsule(ctypes.c_void_p(_addresses()["launch"]))
    jax.ffi.register_ffi_target(TARGET, handler)
    return TARGET


@functools.cache
def _threads() -> futures.ThreadPoolExecutor:
    """Not `devices.workers`, which the computation would wait for if it called `fused.vmap`."""
    return futures.ThreadPoolExecutor(devices.cores(), thread_name_prefix="jaxevo-crew")


def launch(handle: jax.Array, rows: jax.Array, words: int) -> tuple[jax.Array, jax.Array]:
    """Under `jit`: so many words of results for each row, and whether to launch any more."""
    outputs = jax.ShapeDtypeStruct((len(rows), words), UINT), jax.ShapeDtypeStruct((), INT)
    results, goes_on = jax.ffi.ffi_call(_registered_target(), outputs)(handle, rows)
    return results, goes_on != 0


class Crew:
    """The threads for one computation, each of whose launches has `count` rows."""

    def __init__(self, kernel: cpu.CpuKernel, table: np.ndarray, count: int) -> None:
        self._table, self._helpers = table, kernel.most_threads(count) - 1
        self._stand_by = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(_addresses()["stand_by"])
        self._board = _Board(kernel.address, table.ctypes.data, next=count, count=count, goes_on=1)

    def run(
        self,
        computation: Callable[[np.ndarray], PyTree],
        patience_s: float,
        meanwhile: Callable[[], None] = lambda: None,
    ) -> PyTree:
        """The results of `computation(handle)`. After `patience_s`, its launches tell it to stop.

        This thread calls `meanwhile`, and stays free for signals.
        """
        board = self._board
        try:
            leader = _threads().submit(self._lead, computation)
            for _ in range(self._helpers):
                _threads().submit(self._help)
            meanwhile()
            futures.wait([leader], patience_s)
            board.goes_on = 0
            return leader.result()
        finally:
            board.goes_on = board.count = 0  # after Ctrl-C, lanes take no more items

    def _lead(self, computation: Callable[[np.ndarray], PyTree]) -> PyTree:
        try:
            handle = np.array([ctypes.addressof(self._board)], np.uint64).view(UINT)
            return jax.block_until_ready(computation(handle))
        finally:
            self._board.is_over = 1

    def _help(self) -> None:
        self._stand_by(ctypes.addressof(self._board))
