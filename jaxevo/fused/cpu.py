"""The kernel on a CPU: one item in each SIMD lane, one thread on each core."""

import ctypes
import functools
import math
import threading
import time
import uuid
from collections.abc import Callable, Mapping

import numpy as np
from jax.experimental.buffer_callback import Buffer, ExecutionContext
from llvmlite import binding

from jaxevo._internal import devices
from jaxevo.fused import extremes, llvm
from jaxevo.fused.code import Code
from jaxevo.fused.kernel import POINTERS, Program, write_kernel

_WAKING_S = 2.5e-4  # how long other cores take to start on a batch
_BRIEF_S = 2e-3  # up to here, it shows if the calling thread only waits
_LINKING = threading.Lock()  # a cache that threads fill at once would drop code that is in use
_HANDED_ROUND = ("items", "queue")  # threads may write these, and read what others wrote
_PARAMETERS = ", ".join(
    f"ptr %{name}" if name in _HANDED_ROUND else f"ptr noalias %{name}" for name in POINTERS
)
_ARGUMENTS = ", ".join(f"ptr %{name}" for name in POINTERS)

_ENTRY = f"""
define void @kernel({_PARAMETERS}) nounwind {{
  call void @play({_ARGUMENTS})
  ret void
}}
"""
# Denormal numbers are slow on x86, so they count as zero while the kernel runs, as in XLA.
_X86_ENTRY = f"""
declare void @llvm.x86.sse.stmxcsr(ptr)
declare void @llvm.x86.sse.ldmxcsr(ptr)
define void @kernel({_PARAMETERS}) nounwind "stackrealign" {{
  %usual = alloca i32
  %flushing = alloca i32
  store i32 u0x9FC0, ptr %flushing
  call void @llvm.x86.sse.stmxcsr(ptr %usual)
  call void @llvm.x86.sse.ldmxcsr(ptr %flushing)
  call void @play({_ARGUMENTS})
  call void @llvm.x86.sse.ldmxcsr(ptr %usual)
  ret void
}}
!llvm.module.flags = !{{!999999999}}
!999999999 = !{{i32 1, !"override-stack-alignment", i32 64}}
"""
# On a stack that its caller has aligned, a spill goes through the frame pointer, in a byte less.
# Long kernels wait for their instructions to be fetched, so that makes them faster.
_X86_FRAME = ' "frame-pointer"="all"'


def host() -> llvm.Chip:
    """This machine's processor."""
    features = binding.get_host_cpu_features().flatten()
    model = binding.get_host_cpu_name()
    if model == "znver3":  # LLVM orders instructions better for it as for any chip with AVX2
        model = "x86-64-v3"
    return llvm.Chip(binding.get_process_triple(), model, features)


def vector_lanes(chip: llvm.Chip) -> int:
    """A register's worth of floats with AVX-512 or AVX2, and two with NEON or SSE."""
    return 16 if "+avx512f" in chip.features.split(",") else 8


def _write_queue_kernel(code: Code, program: Program) -> None:
    write_kernel(code, program, code.any)


def module_text(
    program: Program,
    chip: llvm.Chip,
    lanes: int,
    write: Callable[[Code, Program], None] = _write_queue_kernel,
) -> str:
    """The LLVM module whose function `kernel` is one thread's work."""
    code, x86 = Code(lanes), chip.triple.startswith("x86")
    code.has_libc = True
    if x86:
        code.substitutes = code.substitutes | extremes.SUBSTITUTES
    write(code, program)
    play = f"define internal void @play({_PARAMETERS}) noinline nounwind" + _X86_FRAME * x86
    entry = _X86_ENTRY if x86 else _ENTRY
    return "\n".join([play + " {", code.body(), "ret void }", entry, *code.declarations])


@functools.cache
def _linker() -> binding.LLJIT:
    # JITLink keeps code beside its constants. MCJIT may put them out of each other's reach.
    return binding.create_lljit_compiler(host().machine(), use_jit_link=True)


@functools.cache
def _link(object_file: bytes, *functions: str) -> binding.ResourceTracker:
    library = binding.JITLibraryBuilder().add_object_img(object_file).add_current_process()
    for function in functions:
        library.export_symbol(function)
    return library.link(_linker(), uuid.uuid4().hex)


def load(object_file: bytes, *functions: str) -> Mapping[str, int]:
    """The addresses of functions, whose machine code is linked into this process for good."""
    with _LINKING:
        linked = _link(object_file, *functions)
    return {function: linked[function] for function in functions}


class CpuKernel:
    """Machine code in this process."""

    def __init__(self, text: str, chip: llvm.Chip, lanes: int) -> None:
        self._lanes = lanes
        self._vector_s = math.inf  # what a vector of items took in the last batch
        signature = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * len(POINTERS))
        self.address = load(llvm.build(text, chip), "kernel")["kernel"]
        self._function = signature(self.address)

    def most_threads(self, count: int) -> int:
        """How many threads so many items can keep busy."""
        return min(devices.cores(), -(-count // self._lanes))

    def run(self, *buffers: np.ndarray) -> None:
        """Works through the queue on all cores, while this thread stays free for signals.

        If the last batch was brief, this thread works too, and alone if others would wake too late.
        """
        queue = buffers[-1]
        vectors = -(-int(queue[1]) // self._lanes)
        if vectors == 0:
            return
        expected_s = vectors * self._vector_s
        threads = 1 if expected_s < _WAKING_S else self.most_threads(int(queue[1]))
        self._vector_s = self._work_together(buffers, threads, expected_s < _BRIEF_S) / vectors

    def launch(
        self, context: ExecutionContext, outputs: tuple[Buffer, Buffer], *inputs: Buffer
    ) -> None:
        """Runs inside a computation of XLA's, on its buffers."""
        self.run(*map(np.asarray, (*inputs[:2], *outputs)))

    def _work_together(self, buffers: tuple[np.ndarray, ...], threads: int, joins: bool) -> float:
        """The seconds that all threads took. This one is among them if it `joins`."""
        try:
            jobs = [devices.workers().submit(self._work, buffers) for _ in range(threads - joins)]
            own_s = self._work(buffers) if joins else 0
            return own_s + sum(job.result() for job in jobs)
        finally:
            buffers[-1][1] = 0  # the queue's count, so that after Ctrl-C threads take no more items

    def _work(self, buffers: tuple[np.ndarray, ...]) -> float:
        began = time.thread_time()
        self._function(*(buffer.ctypes.data for buffer in buffers))
        return time.thread_time() - began
