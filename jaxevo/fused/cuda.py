"""The kernel on an NVIDIA GPU: one item in each thread."""

import functools
import importlib.util
import math
import threading
import time
import weakref
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from jax.experimental.buffer_callback import Buffer, ExecutionContext

from jaxevo._internal import devices
from jaxevo.fused import llvm, parking, quotients
from jaxevo.fused.code import BOOL, Code, Value
from jaxevo.fused.kernel import POINTERS, Program, write_kernel

# The driver compiles this PTX for Ampere and everything newer.
CHIP = llvm.Chip("nvptx64-nvidia-cuda", "sm_80", "+ptx70")
_LOADING = threading.Lock()
_OVERSLEEP, _LONGEST_SLEEP_S = 1 / 64, 0.01  # a wait ends at most so much after the kernel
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
    item = write_kernel(code, program, functools.partial(_in_any_thread, code))
    access = {"shared": "noalias readonly", "items": "noalias readonly", "results": "noalias"}
    parameters = ", ".join(f"ptr addrspace(1) {access.get(x, '')} %global_{x}" for x in POINTERS)
    attributes = 'convergent nounwind "denormal-fp-math-f32"="preserve-sign,preserve-sign"'
    header = f"define ptx_kernel void @kernel({parameters}) {attributes} {{"
    body = parking.park(code.body(), item.pointer)
    return "\n".join([header, body, "ret void }", *code.declarations])


def chip(compute_capability: float) -> llvm.Chip:
    """What to compile for. Turing needs longer PTX, since its maxima and minima drop a NaN."""
    return CHIP if compute_capability >= 8 else CHIP._replace(model="sm_75")


def obstacle() -> str | None:
    """Why JAX's accelerator cannot take a kernel, in words that complete "The rollout ..."."""
    device = devices.first()
    if "cuda" not in device.client.platform_version.lower():
        return f"runs on a {device.device_kind}, which is neither a CPU nor CUDA"
    if float(device.compute_capability) < 7.5:
        return f"runs on a {device.device_kind}, which is older than Turing"
    if not (importlib.util.find_spec("cuda") and importlib.util.find_spec("cuda.bindings")):
        return "runs on a GPU without the package cuda-bindings (the cuda extras have it)"
    return None


def _checked(reply: tuple) -> Any:
    """The result of a call to the driver, which replies with a status first."""
    status, *results = reply
    if status != 0:
        raise RuntimeError(f"the CUDA driver says {status.name}")
    return results[0] if results else None


def _extent(buffer: np.ndarray) -> tuple[int, int]:
    return buffer.ctypes.data, buffer.nbytes


@functools.cache
def _driver() -> Any:
    from cuda.bindings import driver

    with _LOADING:  # the bindings find the driver at their first call
        _checked(driver.cuInit(0))
    return driver


class _Stream:
    """A queue of work on this process's first GPU, with memory for a kernel's buffers.

    XLA has one stream for all threads. With one for each kernel, small searches overlap.
    """

    def __init__(self) -> None:
        driver = _driver()
        gpu = _checked(driver.cuDeviceGet(devices.first().local_hardware_id))
        self._context = _checked(driver.cuDevicePrimaryCtxRetain(gpu))  # the one that XLA uses
        self.enter()
        self.handle = _checked(driver.cuStreamCreate(driver.CUstream_flags.CU_STREAM_NON_BLOCKING))
        self._pointers, self._sizes = [0] * len(POINTERS), [0] * len(POINTERS)
        weakref.finalize(self, _release, self.handle, self._pointers).atexit = False

    def enter(self) -> None:
        """Points the calling thread at the GPU."""
        _checked(_driver().cuCtxSetCurrent(self._context))

    def pointers_for(self, buffers: Sequence[np.ndarray]) -> list[int]:
        """Memory for each buffer, which keeps its content until a larger one is needed."""
        for i, buffer in enumerate(buffers):
            if self._sizes[i] <= buffer.nbytes:
                size = buffer.nbytes + buffer.nbytes // 4 + 1
                old = self._pointers[i]
                self._pointers[i] = int(_checked(_driver().cuMemAllocAsync(size, self.handle)))
                self._sizes[i] = size
                if old:
                    _checked(_driver().cuMemFreeAsync(old, self.handle))
        return self._pointers

    def wait(self, patience_s: float) -> None:
        """Waits in Python, where a signal gets through. The driver's own wait would hold it up."""
        driver, began = _driver(), time.monotonic()
        busy = driver.CUresult.CUDA_ERROR_NOT_READY
        while (reply := driver.cuStreamQuery(self.handle))[0] == busy:
            waited_s = time.monotonic() - began
            if waited_s > patience_s:
                raise RuntimeError(f"the kernel did not end within {patience_s:g} s")
            time.sleep(min(_OVERSLEEP * waited_s, _LONGEST_SLEEP_S))
        _checked(reply)


def _release(stream: object, pointers: list[int]) -> None:
    """Takes effect once the stream's work is done, and does not wait for that."""
    for pointer in filter(None, pointers):
        _driver().cuMemFreeAsync(pointer, stream)
    _driver().cuStreamDestroy(stream)


class CudaKernel:
    """PTX, which is loaded on each GPU when it first runs there.

    Attributes:
        patience_s: How long `run` waits for the kernel before it raises a `RuntimeError`.
    """

    def __init__(self, text: str, patience_s: float = math.inf) -> None:
        self.patience_s = patience_s
        self._ptx = llvm.build(text, chip(float(devices.first().compute_capability))) + b"\0"
        self._functions: dict[int, object] = {}
        self._uploaded: np.ndarray | None = None  # the table that is on the GPU

    def identity(self) -> tuple:
        """All that decides what a launch computes: the PTX, this launcher, the driver, the chip."""
        driver = _checked(_driver().cuDriverGetVersion())
        return self._ptx, Path(__file__).read_bytes(), driver, devices.first().device_kind

    def run(self, *buffers: np.ndarray) -> None:
        """Works through the queue on this process's first GPU.

        Each thread needs a kernel of its own, and a table must not change once it was given.
        """
        driver, stream, (table, _, results, queue) = _driver(), self._stream, buffers
        stream.enter()
        pointers = stream.pointers_for(buffers)
        for pointer, buffer in zip(pointers, buffers, strict=True):
            if buffer.size and buffer is not results and buffer is not self._uploaded:
                _checked(driver.cuMemcpyHtoDAsync(pointer, *_extent(buffer), stream.handle))
        self._uploaded = table
        try:
            self._enqueue(stream.handle, pointers, int(queue[1]))
            stream.wait(self.patience_s)
        except BaseException:  # as after Ctrl-C: threads finish their items and take no more
            none, beside = np.zeros(1, queue.dtype), driver.CUstream(driver.CU_STREAM_PER_THREAD)
            driver.cuMemcpyHtoDAsync(pointers[3] + queue.itemsize, *_extent(none), beside)
            driver.cuStreamSynchronize(beside)
            raise
        if results.size:
            address, size = _extent(results)
            _checked(driver.cuMemcpyDtoHAsync(address, pointers[2], size, stream.handle))
            _checked(driver.cuStreamSynchronize(stream.handle))

    def launch(
        self, context: ExecutionContext, outputs: tuple[Buffer, Buffer], *inputs: Buffer
    ) -> None:
        """Runs inside a computation of XLA's, on its buffers and in its stream."""
        buffers = [buffer.__cuda_array_interface__ for buffer in (*inputs[:2], *outputs)]
        pointers = [buffer["data"][0] for buffer in buffers]
        self._enqueue(_driver().CUstream(context.stream), pointers, buffers[1]["shape"][0])

    @functools.cached_property
    def _stream(self) -> _Stream:
        return _Stream()

    def _enqueue(self, stream: object, pointers: Sequence[int], threads: int) -> None:
        """Threads that find the queue empty end at once."""
        values = np.array(pointers, np.uint64)
        arguments = np.arange(0, values.nbytes, values.itemsize) + values.ctypes.data
        grid, block = (max(1, -(-threads // _WARP)), 1, 1), (_WARP, 1, 1)
        launch = _driver().cuLaunchKernel
        _checked(launch(self._function(), *grid, *block, 0, stream, arguments.ctypes.data, 0))

    def _function(self) -> object:
        driver = _driver()
        gpu = int(_checked(driver.cuCtxGetCurrent()))  # XLA's context is current in a callback
        with _LOADING:
            if gpu not in self._functions:
                module = _checked(driver.cuModuleLoadData(self._ptx))
                self._functions[gpu] = _checked(driver.cuModuleGetFunction(module, b"kernel"))
            return self._functions[gpu]
