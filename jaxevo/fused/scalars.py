"""Arithmetic on single values, with XLA's results where LLVM's would be undefined.

No instruction lets LLVM round as it likes: products are fused into sums here, by a fixed rule.
So an item's result is the same in every lane, at every vector width and in every copy that the
optimiser makes of the code.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from jaxevo.fused.code import BOOL, DOUBLE, FLOAT, KEY, UINT, Code, Value, constant


def _quotient(x: Any, y: Any) -> Any:
    """What an instruction gives. That of integers is exact and rounded towards 0."""
    return x / y if x.dtype.kind == "f" else (x - np.fmod(x, y)) // y


# name: how to fold constants; the instruction for floats, signed and unsigned integers.
_INSTRUCTIONS: dict[str, tuple[Callable, str, str, str]] = {
    "add": (np.add, "fadd", "add", "add"),
    "sub": (np.subtract, "fsub", "sub", "sub"),
    "mul": (np.multiply, "fmul", "mul", "mul"),
    "div": (_quotient, "fdiv", "sdiv", "udiv"),
    "and": (np.bitwise_and, "", "and", "and"),
    "or": (np.bitwise_or, "", "or", "or"),
    "xor": (np.bitwise_xor, "", "xor", "xor"),
    "shl": (np.left_shift, "", "shl", "shl"),
    "shr": (np.right_shift, "", "ashr", "lshr"),
    "eq": (np.equal, "fcmp oeq", "icmp eq", "icmp eq"),
    "ne": (np.not_equal, "fcmp une", "icmp ne", "icmp ne"),
    "lt": (np.less, "fcmp olt", "icmp slt", "icmp ult"),
    "le": (np.less_equal, "fcmp ole", "icmp sle", "icmp ule"),
    "gt": (np.greater, "fcmp ogt", "icmp sgt", "icmp ugt"),
    "ge": (np.greater_equal, "fcmp oge", "icmp sge", "icmp uge"),
    "max": (np.maximum, "llvm.maximum", "llvm.smax", "llvm.umax"),
    "min": (np.minimum, "llvm.minimum", "llvm.smin", "llvm.umin"),
    "abs": (np.abs, "llvm.fabs", "", ""),
    "sqrt": (np.sqrt, "llvm.sqrt", "", ""),
    "floor": (np.floor, "llvm.floor", "", ""),
    "ceil": (np.ceil, "llvm.ceil", "", ""),
    "rint": (np.rint, "llvm.roundeven", "", ""),
    "neg": (np.negative, "fneg", "", ""),
    "fma": (lambda x, y, z: np.float64(x) * y + z, "llvm.fma", "", ""),
    "popcount": (
        lambda x: np.bitwise_count(x.view(unsigned(x.dtype))),
        "",
        "llvm.ctpop",
        "llvm.ctpop",
    ),
}


def unsigned(dtype: np.dtype) -> np.dtype:
    """The unsigned integers that are as wide as a dtype."""
    return np.dtype(f"u{dtype.itemsize}")


def apply(name: str, code: Code, *values: Value) -> Value:
    """One instruction of the table above, on values of one dtype."""
    fold, *by_kind = _INSTRUCTIONS[name]
    dtype = values[0].dtype
    instruction = by_kind["fiu".find(dtype.kind)]  # bools count as unsigned
    result = BOOL if "cmp" in instruction else dtype
    if all(value.known is not None for value in values):
        with np.errstate(all="ignore"):
            return constant(fold(*(value.known for value in values)), result)
    if dtype == BOOL and name in ("and", "or"):
        for x, y in values, values[::-1]:
            if x.known is not None:
                return x if x.known == (name == "or") else y
    if dtype == FLOAT and name in code.substitutes:
        return code.substitutes[name](code, *values)
    varying = any(value.varying for value in values)
    type_ = code.type(dtype, varying)
    if not instruction.startswith("llvm."):
        operands = ", ".join(code.operand(value, varying) for value in values)
        return Value(code.assign(f"{instruction} {type_} {operands}"), result, varying)
    element = f"f{8 * dtype.itemsize}" if dtype.kind == "f" else code.type(dtype, False)
    function = f"{instruction}.v{code.lanes}{element}" if varying else f"{instruction}.{element}"
    arguments = (code.typed(value, varying) for value in values)
    return Value(code.call(type_, function, *arguments), result, varying)


def with_number(name: str, code: Code, x: Value, number: float) -> Value:
    """An instruction whose second operand is a constant."""
    return apply(name, code, x, constant(number, x.dtype))


def select(code: Code, condition: Value, chosen: Value, other: Value) -> Value:
    """`chosen` where the condition holds, else `other`."""
    if condition.known is not None:
        return chosen if condition.known else other
    if chosen.text == other.text or (code.finite and chosen.known == 0 == other.known):
        return chosen
    varying = condition.varying or chosen.varying or other.varying
    operands = ", ".join(code.typed(value, varying) for value in (condition, chosen, other))
    return Value(code.assign(f"select {operands}"), chosen.dtype, varying)


def _fusable(code: Code, product: Value, term: Value) -> tuple[Value, Value] | None:
    """A product's factors, unless the term has seen it rounded, as in `p - floor(p)`."""
    if product.factors and not product.unrounded and code.derives(term, product):
        return None
    return product.factors


def opaque(code: Code, x: Value) -> Value:
    """The same number, which is neither taken apart into factors nor, as a float, folded here."""
    return Value(x.text, x.dtype, x.varying) if x.dtype.kind == "f" else x


def add(code: Code, x: Value, y: Value) -> Value:
    """The sum, rounded once if a term is a product."""
    if x.known == 0 or y.known == 0:
        return y if x.known == 0 else x
    if code.finite and x.text == y.text and x.dtype.kind == "f":
        return multiply(code, x, constant(2, x.dtype))
    for product, term in ((y, x), (x, y)):
        if factors := _fusable(code, product, term):
            return apply("fma", code, *factors, term)
    return apply("add", code, x, y)


def subtract(code: Code, x: Value, y: Value) -> Value:
    """The difference, rounded once if a term is a product."""
    if y.known == 0:
        return x
    if code.finite and x.text == y.text:
        return constant(0, x.dtype)
    if x.text != y.text and (factors := _fusable(code, y, x)):
        return apply("fma", code, negate(code, factors[0]), factors[1], x)
    if not y.factors and x.text != y.text and (factors := _fusable(code, x, y)):
        return apply("fma", code, *factors, negate(code, y))
    return apply("sub", code, x, y)


def multiply(code: Code, x: Value, y: Value) -> Value:
    """The product, which remembers its factors."""
    if x.known == 1 or y.known == 1:
        return y if x.known == 1 else x
    if (x.known == 0 or y.known == 0) and (code.finite or x.dtype.kind != "f"):
        return constant(0, x.dtype)
    if code.finite and y.known == 0.5 and x.factors and x.factors[1].known == 2:
        return x.factors[0]  # the mean of a symmetric matrix and its transpose
    product = apply("mul", code, x, y)
    if product.dtype.kind == "f" and product.known is None:
        product.factors = x, y
    return product


def negate(code: Code, x: Value) -> Value:
    """Minus x."""
    if x.dtype.kind == "f":
        return apply("neg", code, x)
    return apply("sub", code, constant(0, x.dtype), x)


def invert(code: Code, x: Value) -> Value:
    """All bits flipped."""
    return with_number("xor", code, x, -1)


def both(code: Code, *conditions: Value) -> Value:
    """Whether all conditions hold."""
    return functools.reduce(functools.partial(apply, "and", code), conditions, constant(True, BOOL))


def divide(code: Code, x: Value, y: Value) -> Value:
    """The quotient. That of integers is rounded towards 0, and has all bits set if y is 0."""
    if x.dtype.kind == "f":
        if code.finite and x.known == 0:
            return x
        if y.known is not None and 1e-30 < abs(y.known) < 1e30:  # as XLA does
            return multiply(code, x, constant(1 / y.known, x.dtype))
        return apply("div", code, x, y)
    if y.known is not None and y.known > 0:
        return apply("div", code, x, y)
    varying, sign = x.varying or y.varying, "s" if x.dtype.kind == "i" else "u"
    by_zero = with_number("eq", code, y, 0)
    by_minus_one = with_number("eq", code, y, -1) if sign == "s" else constant(False, BOOL)
    safe = select(code, apply("or", code, by_zero, by_minus_one), constant(1, y.dtype), y)
    if x.dtype.itemsize == 8:
        quotient = apply("div", code, x, safe)
    else:  # no vector unit divides integers, but doubles hold them and their quotient well enough
        double = code.type(DOUBLE, varying)
        top, bottom = (
            code.assign(f"{sign}itofp {code.typed(v, varying)} to {double}") for v in (x, safe)
        )
        ratio = code.assign(f"fdiv {double} {top}, {bottom}")
        text = code.assign(f"fpto{sign}i {double} {ratio} to {code.type(x.dtype, varying)}")
        quotient = Value(text, x.dtype, varying)
    quotient = select(code, by_minus_one, negate(code, x), quotient)
    return select(code, by_zero, constant(-1, x.dtype), quotient)


def shift(name: str, kind: str, code: Code, x: Value, bits: Value) -> Value:
    """Shifts x as an integer of this kind. Its width or more leaves only zeros or sign bits."""
    dtype, width = np.dtype(f"{kind}{x.dtype.itemsize}"), 8 * x.dtype.itemsize
    bits = bitcast(code, bits, unsigned(dtype))
    capped = bitcast(code, with_number("min", code, bits, width - 1), dtype)
    shifted = apply(name, code, bitcast(code, x, dtype), capped)
    if kind == "u":
        shifted = select(code, with_number("lt", code, bits, width), shifted, constant(0, dtype))
    return bitcast(code, shifted, x.dtype)


def cast(instruction: str, code: Code, x: Value, dtype: np.dtype) -> Value:
    """One of LLVM's conversions."""
    if x.known is not None:
        with np.errstate(all="ignore"):
            number = x.known.view(unsigned(x.dtype)) if instruction == "zext" else x.known
            return constant(number, dtype)
    text = f"{instruction} {code.typed(x, x.varying)} to {code.type(dtype, x.varying)}"
    return Value(code.assign(text), dtype, x.varying)


def bitcast(code: Code, x: Value, dtype: np.dtype) -> Value:
    """The same bits as another dtype."""
    if x.dtype == dtype:
        return x
    if x.known is not None:
        return constant(x.known.view(dtype), dtype)
    if "f" in (x.dtype.kind, dtype.kind):
        return cast("bitcast", code, x, dtype)
    return Value(x.text, dtype, x.varying)


def convert(code: Code, x: Value, dtype: np.dtype) -> Value:
    """The nearest number of another dtype. Floats saturate as integers, and NaN becomes 0."""
    if x.dtype == dtype:
        return x
    if dtype == BOOL:
        return with_number("ne", code, x, 0)
    if x.dtype == BOOL:
        return select(code, x, constant(1, dtype), constant(0, dtype))
    wider = dtype.itemsize > x.dtype.itemsize
    if dtype.kind == "f":
        from_float = "fpext" if wider else "fptrunc"
        return cast({"i": "sitofp", "u": "uitofp", "f": from_float}[x.dtype.kind], code, x, dtype)
    if x.dtype.kind != "f":
        if dtype.itemsize == x.dtype.itemsize:
            return bitcast(code, x, dtype)
        return cast({"i": "sext", "u": "zext"}[x.dtype.kind] if wider else "trunc", code, x, dtype)
    limits = np.iinfo(dtype)
    if x.known is not None:
        return constant(min(max(int(np.nan_to_num(x.known)), limits.min), limits.max), dtype)
    whole = cast("fptosi" if dtype.kind == "i" else "fptoui", code, x, dtype)
    for name, limit in (("le", limits.min), ("ge", limits.max)):
        whole = select(code, with_number(name, code, x, limit), constant(limit, dtype), whole)
    return select(code, apply("eq", code, x, x), whole, constant(0, dtype))


def join_words(code: Code, low: Value, high: Value) -> Value:
    """The 64 bits that have these two halves. The first word of a random key is its low one."""
    low, high = (cast("zext", code, word, KEY) for word in (low, high))
    return apply("or", code, with_number("shl", code, high, 32), low)


def split_words(code: Code, x: Value) -> tuple[Value, Value]:
    """The low and the high half of a value of 64 bits."""
    bits = bitcast(code, x, KEY)
    high = with_number("shr", code, bits, 32)
    return cast("trunc", code, bits, UINT), cast("trunc", code, high, UINT)
