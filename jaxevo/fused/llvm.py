"""Turns LLVM text into machine code, and keeps the result for later processes."""

import re
from pathlib import Path
from typing import NamedTuple

import llvmlite
from llvmlite import binding

from jaxevo._internal import cache
from jaxevo.fused import skipping

_LONG_LINES = 12_000  # for longer modules, the full pipeline doubles the wait and gains nothing
_FLOATS = re.compile(r"<(\d+) x float>")
_TAKES_CONSTANTS = re.compile(r"^@| = phi ")
_FLOAT_SPLAT = re.compile(r"splat \(float [^)]+\)")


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


def optimise(text: str, chip: Chip) -> binding.ModuleRef:
    """The checked and optimised module."""
    machine = chip.machine()
    module = binding.parse_assembly(text, binding.create_context())
    module.triple, module.data_layout = chip.triple, str(machine.target_data)
    module.verify()
    options = binding.create_pipeline_tuning_options(speed_level=2)
    options.loop_unrolling = options.loop_vectorization = options.slp_vectorization = False
    builder = binding.create_pass_builder(machine, options)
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


def _with_whole_constants(text: str) -> str:
    """An optimised module whose constant vectors lie in memory, where LLVM cannot see them.

    An instruction of AVX2 then reads one as its operand, and needs no broadcast into a register.
    """
    lines: list[str] = []
    names: dict[str, str] = {}

    def loaded(splat: re.Match[str]) -> str:
        name, register = names.setdefault(splat[0], f"@whole{len(names)}"), f"%whole{len(lines)}"
        lines.append(f"{register} = load <8 x float>, ptr {name}")
        return register

    for line in text.splitlines():
        takes_registers = set(_FLOATS.findall(line)) == {"8"} and not _TAKES_CONSTANTS.search(line)
        lines.append(_FLOAT_SPLAT.sub(loaded, line) if takes_registers else line)
    return "\n".join(
        [*lines, *(f"{y} = internal global <8 x float> {x}" for x, y in names.items())]
    )


def _generate(text: str, chip: Chip) -> bytes:
    module, machine = optimise(skipping.skip_zeros(text), chip), chip.machine()
    if chip.triple.startswith("nvptx"):
        return machine.emit_assembly(module).encode()
    features = chip.features.split(",")
    if "+avx2" in features and "+avx512f" not in features and text.count("\n") <= _LONG_LINES:
        module = binding.parse_assembly(
            _with_whole_constants(str(module)), binding.create_context()
        )
    return machine.emit_object(module)


def build(text: str, chip: Chip) -> bytes:
    """An object file, or PTX for a GPU. A damaged or read-only cache is harmless."""
    passes = [Path(source).read_text("utf-8") for source in (__file__, skipping.__file__)]
    recipe = llvmlite.__version__, passes, chip, text
    return cache.remembered("kernels", recipe, lambda: _generate(text, chip))
