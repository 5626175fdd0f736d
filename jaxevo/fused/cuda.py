"""The kernel on an NVIDIA GPU: one item in each thread."""

import functools
import threading
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from jax.experimental.buffer_callback import Buffer, ExecutionContext

from jaxevo.fused import llvm, quotients
from jaxevo.fused.code import BOOL, Code, Value
from jaxevo.fused.kernel import POINTERS, Program, write_kernel

# The driver compiles this PTX for Ampere and everything newer.
CHIP = llvm.Chip("nvptx64-nvidia-cuda", "sm_80", "+ptx70")
_LOADING = threading.Lock()
_WARP = 32
THREADS_PER_MULTIPROCESSOR = 4 * _WARP  # it has four schedulers, so more threads take turns


def _in_any_thread(code: Code, condition: Value) -> Value:
    """Polls the warp, so that it refills a finished thread at once and then steps as one again."""
    code.declarations["declare i1 @llvm.nvvm.vote.any.sync(i32, i1)"] = None
    vote = f"call i1 @llvm.nvvm.vote.any.sync(i32 -1, i1 {condition.text})"
    return Value(code.assign(vote, pure=False), BOOL)


def module_text(program: Program) -> str:
    """The LLVM module whose function `kernel` is one thread's work."""
    code = Code(lanes=1)
    code.substitutes = quotients.SUBSTITUTES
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


def _extent(buffer: np.ndarray) -> tuple[int, int]:
    return buffer.ctypes.data, buffer.nbytes


class CudaKernel:
    """PTX, which is loaded on each GPU when it first runs there."""

    def __init__(self, text: str) -> None:
        self._ptx = llvm.build(text, CHIP) + b"\0"
        self._functions: dict[int, object] = {}
        self._uploaded: np.ndarray | None = None  # the table that is on the GPU
        self._device_buffers: dict[int, jax.Array] = {}

    def run(self, *buffers: np.ndarray) -> None:
        """Works through the queue on this process's first GPU, in the calling thread's stream.

        XLA has one stream for all threads. With one each, small searches overlap on the GPU.
        Each thread needs a kernel of its own, and a table must not change once it was given.
        """
        driver, (table, _, results, queue) = self._driver, buffers
        _checked(driver.cuCtxSetCurrent(self._context))
        stream, pointers = driver.CUstream(driver.CU_STREAM_PER_THREAD), self._pointers_for(buffers)
        for pointer, buffer in zip(pointers, buffers, strict=True):
            if buffer.size and buffer is not results and buffer is not self._uploaded:
                _checked(driver.cuMemcpyHtoDAsync(pointer, *_extent(buffer), stream))
        self._uploaded = table
        self._enqueue(stream, pointers, int(queue[1]))
        _checked(driver.cuStreamSynchronize(stream))  # a waiting copy could hold up other threads
        if results.size:
            address, size = _extent(results)
            _checked(driver.cuMemcpyDtoHAsync(address, pointers[2], size, stream))
            _checked(driver.cuStreamSynchronize(stream))

    def launch(
        self, context: ExecutionContext, outputs: tuple[Buffer, Buffer], *inputs: Buffer
    ) -> None:
        """Runs inside a computation of XLA's, on its buffers and in its stream."""
        buffers = [buffer.__cuda_array_interface__ for buffer in (*inputs[:2], *outputs)]
        pointers = [buffer["data"][0] for buffer in buffers]
        self._enqueue(self._driver.CUstream(context.stream), pointers, buffers[1]["shape"][0])

    def _enqueue(self, stream: object, pointers: Sequence[int], threads: int) -> None:
        """Threads that find the queue empty end at once."""
        values = np.array(pointers, np.uint64)
        arguments = np.arange(0, values.nbytes, values.itemsize) + values.ctypes.data
        grid, block = (max(1, -(-threads // _WARP)), 1, 1), (_WARP, 1, 1)
        launch = self._driver.cuLaunchKernel
        _checked(launch(self._function(), *grid, *block, 0, stream, arguments.ctypes.data, 0))

    @functools.cached_property
    def _driver(self) -> Any:
        from cuda.bindings import driver

        with _LOADING:  # the bindings find the driver at their first call
            _checked(driver.cuInit(0))
        return driver

    @functools.cached_property
    def _context(self) -> object:
        """The one that XLA uses."""
        gpu = _checked(self._driver.cuDeviceGet(jax.local_devices()[0].local_hardware_id))
        return _checked(self._driver.cuDevicePrimaryCtxRetain(gpu))

    def _pointers_for(self, buffers: Sequence[np.ndarray]) -> list[int]:
        """Pointers to memory on the GPU, borrowed from JAX, which has reserved most of it."""
        for i, buffer in enumerate(buffers):
            if i not in self._device_buffers or self._device_buffers[i].nbytes < buffer.nbytes:
                spare = np.zeros(max(1, 2 * buffer.nbytes), np.uint8)
                self._device_buffers[i] = jax.device_put(
                    spare, jax.local_devices()[0]
                ).block_until_ready()
        return [held.unsafe_buffer_pointer() for held in self._device_buffers.values()]

    def _function(self) -> object:
        driver = self._driver
        gpu = int(_checked(driver.cuCtxGetCurrent()))  # XLA's context is current in a callback
        with _LOADING:
            if gpu not in self._functions:
                module = _checked(driver.cuModuleLoadData(self._ptx))
                self._functions[gpu] = _checked(driver.cuModuleGetFunction(module, b"kernel"))
            return self._functions[gpu]
