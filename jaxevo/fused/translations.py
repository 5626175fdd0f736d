"""Keeps the LLVM text of programs for later processes, since a large one takes seconds to write."""

import zlib
from collections.abc import Callable

from jaxevo._internal import cache
from jaxevo.fused.digests import Digests, toolchain
from jaxevo.fused.kernel import Program
from jaxevo.fused.lowering import RULES


def remembered(write: Callable[..., str], program: Program, *target: object) -> str:
    """`write(program, *target)`, where `write` is the `module_text` of one of the back ends."""
    jaxprs = program.start, program.step, program.done, program.finish, program.sort_key
    digest = (digests := Digests()).of((program.shared.words, program.item.words, jaxprs))
    if digests.primitives - RULES.keys():  # defined elsewhere, by code that may have changed since
        return write(program, *target)

    def compressed() -> bytes:
        return zlib.compress(write(program, *target).encode(), level=1)

    recipe = toolchain(), write.__module__, target, digest
    return zlib.decompress(cache.remembered("translations", recipe, compressed)).decode()
