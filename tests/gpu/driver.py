"""A stand-in for NVIDIA's libcuda, which the real cuda-bindings load and call.

Its streams are threads, so work is as late as on a GPU, and a missing wait reads rubbish. It stays
in a process for good, so tests use it in a process of their own.
"""

import ctypes
import functools
import itertools
import re
import subprocess
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from ctypes import POINTER, c_char_p, c_int, c_int64, c_uint, c_uint64, c_void_p
from pathlib import Path

import numpy as np

from tests.gpu import ptx

INVALID_VALUE, INVALID_CONTEXT, INVALID_PTX, NOT_FOUND = 1, 201, 218, 500
NOT_READY, UNKNOWN = 600, 999
PER_THREAD_STREAM = 2

_LIBRARY = """
void *(*find)(const char *);
int cuGetProcAddress_v2(const char *name, void **function, int version, long flags, int *status) {
  *function = find(name);
  if (status) *status = !*function;
  return 0;
}
"""
_FUNCTIONS = {}


def _exported(*types):
    def export(method):
        _FUNCTIONS[method.__name__] = ctypes.CFUNCTYPE(c_int, *types)
        return method

    return export


@functools.cache
def _built(source, *options):
    with tempfile.TemporaryDirectory() as folder:
        library = Path(folder, "library.so")
        flags = ["-shared", "-fPIC", "-fwrapv", "-ffp-contract=off", "-march=native", *options]
        command = ["gcc", *flags, "-x", "c", "-", "-o", library, "-lm"]
        subprocess.run(command, input=source, text=True, check=True)
        return ctypes.CDLL(library)


class _Stream:
    def __init__(self):
        self._thread, self.last, self.status = ThreadPoolExecutor(1), None, 0

    def add(self, work):
        def unless_failed():
            self.status = self.status or work() or 0

        self.last = self._thread.submit(unless_failed)

    def wait(self):
        if self.last:
            self.last.result()
        return self.status


class Driver:
    """One GPU.

    Attributes:
        capability: Its compute capability, such as 75. It refuses PTX for a later chip.
        fuel: How many branch targets a launch may pass before the watchdog ends it.
        rough: Whether reciprocals and roots are estimates, as a GPU's are, or exact.
        launches: The number of threads of each launch.
        errors: What was raised in here, which cannot pass through the bindings.
    """

    def __init__(self):
        self.memory, self.streams = {}, {PER_THREAD_STREAM: _Stream()}
        self._modules, self._handles, self._current = {}, itertools.count(16), threading.local()
        self._callbacks = {
            name.encode(): type_(functools.partial(self._call, name))
            for name, type_ in _FUNCTIONS.items()
        }
        self._find = ctypes.CFUNCTYPE(c_void_p, c_char_p)(
            lambda name: ctypes.cast(self._callbacks.get(name), c_void_p).value
        )
        library = _built(_LIBRARY, "-Wl,-soname,libcuda.so.1")
        c_void_p.in_dll(library, "find").value = ctypes.cast(self._find, c_void_p).value
        self.reset()

    def reset(self):
        self.capability, self.fuel, self.rough = 90, 10**7, False
        self.launches, self.errors = [], []

    def _call(self, name, *arguments):
        is_free = re.match("cu(Init|Driver|Device|Ctx|MemFreeAsync|StreamDestroy)", name)
        if not (is_free or getattr(self._current, "context", 0)):
            return INVALID_CONTEXT
        try:
            return getattr(self, name)(*arguments) or 0
        except Exception as error:
            self.errors.append(error)
            return UNKNOWN

    def allocate(self, size):
        """The address of new memory, which is full of rubbish."""
        block = np.full(size, 0xA5, np.uint8)
        self.memory[block.ctypes.data] = block
        return block.ctypes.data

    def _holds(self, address, size):
        return any(0 <= address - at <= x.size - size for at, x in self.memory.copy().items())

    @_exported(c_uint)
    def cuInit(self, flags):
        return INVALID_VALUE if flags else 0

    @_exported(POINTER(c_int))
    def cuDriverGetVersion(self, version):
        version[0] = 13000

    @_exported(POINTER(c_int), c_int)
    def cuDeviceGet(self, device, ordinal):
        device[0] = ordinal
        return INVALID_VALUE if ordinal else 0

    @_exported(POINTER(c_uint64), c_int)
    def cuDevicePrimaryCtxRetain(self, context, device):
        context[0] = 8

    @_exported(c_uint64)
    def cuCtxSetCurrent(self, context):
        self._current.context = context

    @_exported(POINTER(c_uint64))
    def cuCtxGetCurrent(self, context):
        context[0] = getattr(self._current, "context", 0)

    @_exported(POINTER(c_uint64), c_char_p)
    def cuModuleLoadData(self, module, text):
        if int(re.search(rb"\.target sm_(\d+)", text)[1]) > self.capability:
            return INVALID_PTX
        module[0] = next(self._handles)
        self._modules[module[0]] = _built(ptx.translate(text.decode()))
        return 0

    @_exported(POINTER(c_uint64), c_uint64, c_char_p)
    def cuModuleGetFunction(self, function, module, name):
        function[0] = module
        return 0 if name == b"kernel" else NOT_FOUND

    @_exported(POINTER(c_uint64), c_uint)
    def cuStreamCreate(self, stream, flags):
        stream[0] = next(self._handles)
        self.streams[stream[0]] = _Stream()

    @_exported(c_uint64)
    def cuStreamDestroy(self, stream):
        self.streams[stream].add(lambda: self.streams.pop(stream) and None)

    @_exported(c_uint64)
    def cuStreamQuery(self, stream):
        stream = self.streams[stream]
        return NOT_READY if stream.last and not stream.last.done() else stream.wait()

    @_exported(c_uint64)
    def cuStreamSynchronize(self, stream):
        return self.streams[stream].wait()

    @_exported(POINTER(c_uint64), c_uint64, c_uint64)
    def cuMemAllocAsync(self, address, size, stream):
        address[0] = self.allocate(size)

    @_exported(c_uint64, c_uint64)
    def cuMemFreeAsync(self, address, stream):
        self.streams[stream].add(lambda: self.memory.pop(address) is None)

    @_exported(c_uint64, c_uint64, c_uint64, c_uint64)
    def cuMemcpyHtoDAsync(self, target, source, size, stream):
        if not self._holds(target, size):
            return INVALID_VALUE
        staged = ctypes.string_at(source, size)
        return self.streams[stream].add(lambda: ctypes.memmove(target, staged, size) and None)

    @_exported(c_uint64, c_uint64, c_uint64, c_uint64)
    def cuMemcpyDtoHAsync(self, target, source, size, stream):
        """A copy to ordinary memory returns only once it is done."""
        if not self._holds(source, size):
            return INVALID_VALUE
        self.streams[stream].add(lambda: ctypes.memmove(target, source, size) and None)
        return self.streams[stream].wait()

    @_exported(c_uint64, *[c_uint] * 7, c_uint64, POINTER(POINTER(c_uint64)), c_void_p)
    def cuLaunchKernel(self, function, x, y, z, wide, high, deep, shared, stream, arguments, extra):
        library, blocks, block = self._modules[function], x * y * z, wide * high * deep
        if extra or not (blocks and 0 < block <= 256):  # a block has 65,536 registers
            return INVALID_VALUE
        count = c_int.in_dll(library, "parameter_count").value
        values = np.array([arguments[i][0] for i in range(count)], np.uint64)
        self.launches.append(blocks * block)

        def run():
            memory = self.memory.copy()
            spans = np.array([(at, array.size) for at, array in memory.items()], np.uint64)
            numbers = map(c_int64, (len(spans), blocks, block, self.fuel, self.rough))
            return library.launch(values.ctypes, spans.ctypes, *numbers)

        return self.streams[stream].add(run)
