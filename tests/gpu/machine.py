"""Makes jaxevo see the stand-in driver's GPU, in a process in which JAX has only the CPU."""

import contextlib
import functools
import gc
import logging
import re
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest

from jaxevo import cli
from jaxevo._internal import devices
from jaxevo.engines import first_use
from jaxevo.fused import cuda, llvm
from tests.gpu.driver import Driver


class Machine(logging.Handler):
    """What a test in that process gets.

    Attributes:
        driver: The stand-in.
        gpu: What JAX would say of the GPU.
        patch: A `pytest.MonkeyPatch`.
        folder: An empty folder, which also remembers the checks that have passed.
        said: The lines that jaxevo has logged.
    """

    def __init__(self, driver, patch, folder):
        super().__init__()
        self.driver, self.patch, self.folder, self.said = driver, patch, folder, []
        self.gpu = SimpleNamespace(
            device_kind="Stand-in",
            compute_capability="9.0",
            core_count=1,
            local_hardware_id=0,
            client=SimpleNamespace(platform_version="PJRT C API\ncuda 13000"),
        )
        patch.setattr(devices, "on_cpu", lambda: False)
        patch.setattr(devices, "first", lambda: self.gpu)
        patch.setattr(first_use, "cache_folder", lambda _: folder)
        patch.setattr(logging.getLogger("jaxevo"), "handlers", [self])

    def emit(self, record):
        self.said.append(record.getMessage())

    def become(self, capability):
        self.gpu.compute_capability, self.driver.capability = str(capability / 10), capability

    def seed_in_ptx(self, pattern, replacement, which=0):
        """Changes one match of a pattern in all PTX from now on."""
        build = llvm.build

        def faulty(text, chip):
            if not chip.triple.startswith("nvptx"):
                return build(text, chip)
            ptx = build(text, chip).decode()
            found = list(re.finditer(pattern, ptx))[which]
            return (ptx[: found.start()] + found.expand(replacement) + ptx[found.end() :]).encode()

        self.patch.setattr(llvm, "build", faulty)

    def seed_in_launcher(self, right, wrong):
        """Changes the source of `jaxevo.fused.cuda`."""
        source = cuda.__loader__.get_source(cuda.__name__)
        assert source.count(right) == 1, right
        changed = dict(vars(cuda))
        exec(source.replace(right, wrong), changed)
        self.patch.setattr(cuda, "CudaKernel", changed["CudaKernel"])


@functools.cache
def _driver():
    cli.configure_jax()
    return Driver()


def run(test, arguments):
    """Calls a test with a fresh `Machine`."""
    # A collection inside the stand-in could free a stream, and wait for its own thread's lock.
    gc.disable()
    with contextlib.ExitStack() as stack:
        patch = stack.enter_context(pytest.MonkeyPatch.context())
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        (driver := _driver()).reset()
        try:
            test(machine=Machine(driver, patch, folder), **arguments)
        finally:
            if driver.errors:  # a fault of the stand-in's own must not pass for a caught one
                raise driver.errors[0]
