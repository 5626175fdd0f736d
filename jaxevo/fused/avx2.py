"""Rewrites an optimised module where LLVM would write slow code for AVX2. No result changes."""

import re
from collections.abc import Iterator

from jaxevo.fused.ordering import REGISTER, reordered

_MASK, _WORDS = "<8 x i1>", "<8 x i32>"
_FUNCTION = re.compile(r"^define .*?^}", re.MULTILINE | re.DOTALL)
_BLOCK = re.compile(r"(?=^[-\w.]+:)", re.MULTILINE)
_MASK_DEFINITION = re.compile(rf"(%\S+) = (?:[fi]cmp [\w ]+<8 x |(?:and|x?or|freeze) {_MASK})")
_MASK_PHI = re.compile(rf"  (%\S+) = phi {_MASK} .*")
_BIT = re.compile(r"(?<=[ <(])i1\b")
_INCOMING = re.compile(r"(?<=\[ )%[-\w.]+")
_DEFINITION = re.compile(r"^  (%\S+) = ", re.MULTILINE)
_MASK_AS_FLOATS = re.compile(rf"uitofp ({_MASK} \S+) to (<8 x float>)")

_FLOATS = re.compile(r"<(\d+) x float>")
_TAKES_CONSTANTS = re.compile(r"^@| = phi ")
_FLOAT_SPLAT = re.compile(r"splat \(float [^)]+\)")


def rewritten(text: str) -> str:
    """The module, all of whose values must have names, for a back end that keeps their order."""
    text = _MASK_AS_FLOATS.sub(r"select \1, \2 splat (float 1.0), \2 zeroinitializer", text)
    return _with_whole_constants(reordered(_FUNCTION.sub(_with_wide_masks, text)))


def _with_wide_masks(function: re.Match[str]) -> str:
    """Masks pass from block to block as 32 bits a lane. LLVM would pack them into 16 and back."""
    blocks, masks = _BLOCK.split(function[0]), set(_MASK_DEFINITION.findall(function[0]))
    wide = masks & {name for block in blocks for name in _taken_in(block)}
    for phi in _MASK_PHI.finditer(function[0]):
        wide |= {phi[1], *_INCOMING.findall(phi[0])}
    return "".join("".join(_widened(x, number, wide)) for number, x in enumerate(blocks))


def _taken_in(block: str) -> set[str]:
    return set(REGISTER.findall(block)) - set(_DEFINITION.findall(block))


def _widened(block: str, number: int, wide: set[str]) -> Iterator[str]:
    at_hand: dict[str, str] = {}
    for line in block.splitlines(True):
        if phi := _MASK_PHI.match(line):
            line = _INCOMING.sub(r"\g<0>.wide", line.replace(phi[1], f"{phi[1]}.wide", 1))
            line = line.replace("i1 true", "i1 -1").replace("i1 false", "i1 0")
            yield _BIT.sub("i32", line)
            continue
        defined = _DEFINITION.match(line)
        if defined and defined[1] in wide:
            at_hand[defined[1]] = defined[1]
        for name in REGISTER.findall(line):
            if name in wide and name not in at_hand:
                at_hand[name] = f"{name}.in{number}"
                yield f"  {at_hand[name]} = icmp slt {_WORDS} {name}.wide, zeroinitializer\n"
        yield REGISTER.sub(lambda x: at_hand.get(x[0], x[0]), line)
        if defined and defined[1] in wide:
            yield f"  {defined[1]}.wide = sext {_MASK} {defined[1]} to {_WORDS}\n"


def _with_whole_constants(text: str) -> str:
    """Constant vectors lie in memory, where LLVM cannot see them but knows that they stay.

    An instruction then reads one as its operand, with no broadcast, and none is ever spilled.
    """
    lines: list[str] = []
    names: dict[str, str] = {}

    def loaded(splat: re.Match[str]) -> str:
        name, register = names.setdefault(splat[0], f"@whole{len(names)}"), f"%whole{len(lines)}"
        lines.append(f"{register} = load <8 x float>, ptr {name}, !invariant.load !{{}}")
        return register

    for line in text.splitlines():
        takes_registers = set(_FLOATS.findall(line)) == {"8"} and not _TAKES_CONSTANTS.search(line)
        lines.append(_FLOAT_SPLAT.sub(loaded, line) if takes_registers else line)
    return "\n".join(
        [*lines, *(f"{y} = internal global <8 x float> {x}" for x, y in names.items())]
    )
