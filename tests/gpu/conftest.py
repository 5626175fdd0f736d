"""Runs each test that takes `machine` in the process of the stand-in driver."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import pytest

from tests.gpu.machine import run


@pytest.fixture(scope="module")
def machine():
    """Here the process, and there a `tests.gpu.machine.Machine`."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("JAX_PLATFORMS", "cpu")  # so a real driver is never loaded
            patch.setenv("JAX_DISABLE_MOST_OPTIMIZATIONS", "1")  # nothing here runs for long
            process.submit(int).result()
        yield process


def pytest_pyfunc_call(pyfuncitem):
    if "machine" not in pyfuncitem.funcargs:
        return None
    arguments = pyfuncitem.callspec.params if hasattr(pyfuncitem, "callspec") else {}
    pyfuncitem.funcargs["machine"].submit(run, pyfuncitem.obj, arguments).result()
    return True
