"""Turns LLVM text into machine code, and keeps the result for later processes."""

import contextlib
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import llvmlite
from llvmlite import binding

from jaxevo._internal import cache
from jaxevo.fused import avx2, ordering, skipping

_LONG_LINES = 12_000  # for longer modules, the full pipeline doubles the wait and gains nothing
_HUGE_LINES = 16_000  # longer code waits for its instructions to be fetched, in any order
_SETTINGS = threading.Lock()


class Chip(NamedTuple):
    """What to compile for, in LLVM's terms."""

    triple: str
    model: str
    features: str = ""

    def machine(self) -> binding.TargetMachine:
        """LLVM's code generator for this chip."""
        binding.initialize_all_targets()
        binding.initialize_all_asmprinters()
        target = binding.Target.from_triple(self.triple)
        return target.create_target_machine(
            self.model, self.features, opt=3, reloc="pic", codemodel="small"
        )


def _pass_builder(machine: binding.TargetMachine) -> binding.PassBuilder:
    options = binding.create_pipeline_tuning_options(speed_level=2)
    options.loop_unrolling = options.loop_vectorization = options.slp_vectorization = False
    return binding.create_pass_builder(machine, options)


def optimise(text: str, chip: Chip) -> binding.ModuleRef:
    """The checked and optimised module."""
    machine = chip.machine()
    module = binding.parse_assembly(text, binding.create_context())
    module.triple, module.data_layout = chip.triple, str(machine.target_data)
    module.verify()
    builder = _pass_builder(machine)
    if text.count("\n") <= _LONG_LINES:
        passes = builder.getModulePassManager()
    else:
        passes = binding.create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.add_instruction_combine_pass()
        passes.add_simplify_cfg_pass()
        passes.add_loop_rotate_pass()
    passes.run(module, builder)
    return module


@contextlib.contextmanager
def _scheduling(is_on: bool) -> Iterator[None]:
    """Whether LLVM reorders instructions, which is a setting of the whole process."""
    with _SETTINGS:
        binding.set_option("", f"-enable-misched={int(is_on)}")
        try:
            yield
        finally:
            binding.set_option("", "-enable-misched=1")


def _generate(text: str, chip: Chip) -> bytes:
    module, machine = optimise(skipping.skip_zeros(text), chip), chip.machine()
    if chip.triple.startswith("nvptx"):
        with _scheduling(False):  # that is for NVIDIA's assembler to do
            return machine.emit_assembly(module).encode()
    features = chip.features.split(",")
    by_us = "+avx2" in features and "+avx512f" not in features and text.count("\n") <= _HUGE_LINES
    if by_us:
        naming = binding.create_new_module_pass_manager()
        naming.add_instruction_namer_pass()
        naming.run(module, _pass_builder(machine))
        module = binding.parse_assembly(avx2.rewritten(str(module)), binding.create_context())
        module.verify()
    with _scheduling(not by_us):
        return machine.emit_object(module)


def build(text: str, chip: Chip) -> bytes:
    """An object file, or PTX for a GPU. A damaged or read-only cache is harmless."""
    sources = __file__, avx2.__file__, ordering.__file__, skipping.__file__
    recipe = llvmlite.__version__, [Path(x).read_text("utf-8") for x in sources], chip, text
    return cache.remembered("kernels", recipe, lambda: _generate(text, chip))
