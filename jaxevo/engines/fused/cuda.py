"""The kernel on an NVIDIA GPU: one item in each thread."""

import functools
import threading
from typing import Any

import numpy as np
from jax.experimental.buffer_callback import Buffer, ExecutionContext

from jaxevo.engines.fused import llvm
from jaxevo.engines.fused.code import BOOL, Code, Value
from jaxevo.engines.fused.kernel import POINTERS, Program, write_kernel

# The driver compiles this PTX for Ampere and everything newer.
CHIP = llvm.Chip("nvptx64-nvidia-cuda", "sm_80", "+ptx70")
_WARP = 32
_SMALL_BATCH = 2**14  # up to here, blocks of one warp spread the work over more multiprocessors


def _in_any_thread(code: Code, condition: Value) -> Value:
    """Polls the warp, so that it refills a finished thread at once and then steps as one again."""
    code.declarations["declare i1 @llvm.nvvm.vote.any.sync(i32, i1)"] = None
    vote = f"call i1 @llvm.nvvm.vote.any.sync(i32 -1, i1 {condition.text})"
    return Value(code.assign(vote, pure=False), BOOL)


def module_text(program: Program) -> str:
    """The LLVM module whose function `kernel` is one thread's work."""
    code = Code(lanes=1)
    for name in POINTERS:
        code.do(f"%{name} = addrspacecast ptr addrspace(1) %global_{name} to ptr")
    write_kernel(code, program, functools.partial(_in_any_thread, code))
    access = {"shared": "noalias readonly", "items": "noalias readonly", "results": "noalias"}
    parameters = ", ".join(f"ptr addrspace(1) {access.get(x, '')} %global_{x}" for x in POINTERS)
    attributes = 'convergent nounwind "denormal-fp-math-f32"="preserve-sign,preserve-sign"'
    header = f"define ptx_kernel void @kernel({parameters}) {attributes} {{"
    return "\n".join([header, code.body(), "ret void }", *code.declarations])


def _checked(reply: tuple) -> Any:
    """The result of a call to the driver, which replies with a status first."""
    status, *results = reply
    if status != 0:
        raise RuntimeError(f"The CUDA driver failed with {status!r}.")
    return results[0] if results else None


class CudaKernel:
    """PTX, which is loaded on each GPU when XLA first runs it there."""

    def __init__(self, text: str) -> None:
        from cuda.bindings import driver

        self._driver = driver
        self._ptx = llvm.build(text, CHIP) + b"\0"
        self._functions: dict[int, object] = {}
        self._lock = threading.Lock()

    def launch(
        self, context: ExecutionContext, outputs: tuple[Buffer, Buffer], *inputs: Buffer
    ) -> None:
        """Enqueues the kernel on XLA's stream. Threads that find the queue empty end at once."""
        buffers = [buffer.__cuda_array_interface__ for buffer in (*inputs[:2], *outputs)]
        pointers = np.array([buffer["data"][0] for buffer in buffers], np.uint64)
        arguments = pointers.ctypes.data + pointers.itemsize * np.arange(
            len(pointers), dtype=np.uint64
        )
        capacity = buffers[1]["shape"][0]
        threads = _WARP if capacity <= _SMALL_BATCH else 4 * _WARP
        grid, block = (-(-capacity // threads), 1, 1), (threads, 1, 1)
        stream = self._driver.CUstream(context.stream)
        launch = self._driver.cuLaunchKernel
        _checked(launch(self._function(), *grid, *block, 0, stream, arguments.ctypes.data, 0))

    def _function(self) -> object:
        driver = self._driver
        gpu = int(_checked(driver.cuCtxGetCurrent()))  # XLA's context is current in a callback
        with self._lock:
            if gpu not in self._functions:
                module = _checked(driver.cuModuleLoadData(self._ptx))
                self._functions[gpu] = _checked(driver.cuModuleGetFunction(module, b"kernel"))
            return self._functions[gpu]
