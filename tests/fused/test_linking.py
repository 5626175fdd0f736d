"""Machine code is loaded into a process whose address space is full of holes."""

import functools
import mmap

import numpy as np
from jax import lax

from jaxevo.engines.fused import FusedEngine
from jaxevo.fused.loop import Loop


def test_a_kernel_reaches_its_constants_when_the_nearest_free_page_is_far_away():
    pages = [mmap.mmap(-1, mmap.PAGESIZE) for _ in range(4000)]
    with mmap.mmap(-1, 8 << 30, mmap.MAP_PRIVATE, prot=0):
        fillers = [mmap.mmap(-1, 2 * mmap.PAGESIZE) for _ in range(4000)]
        for page in pages[::2]:
            page.close()
        weights = np.linspace(1, 2, 1500, dtype=np.float32)
        loop = Loop(
            lambda shared, x: functools.reduce(lax.add, (lax.mul(x, w) for w in weights)),
            lambda shared, x, state: state,
            lambda state: state == state,
            lambda state: state,
        )
        items = np.ones(3, np.float32)
        np.testing.assert_allclose(FusedEngine(loop, (), items)((), items), 2250, rtol=1e-5)
    del fillers
