"""Elementary functions of float64, from the C library: a call for each lane, and none on a GPU."""

from jaxevo.fused import scalars
from jaxevo.fused.code import DOUBLE, Code, Value

_SAME = (
    "acos acosh asin asinh atan atan2 atanh cbrt cos cosh erf erfc exp exp2 expm1 lgamma log "
    "log1p log2 nextafter pow sin sinh tan tanh"
)
NAMES = {name: name for name in _SAME.split()} | {"rem": "fmod"}
"""The C function for each primitive."""


def call(primitive: str, code: Code, *values: Value) -> Value:
    """The primitive's result."""
    values = tuple(scalars.convert(code, x, DOUBLE) for x in values)
    if not any(x.varying for x in values):
        arguments = (code.typed(x, False) for x in values)
        return Value(code.call("double", NAMES[primitive], *arguments), DOUBLE)
    vector, result = code.type(DOUBLE, True), "poison"
    for lane in range(code.lanes):
        own = (code.assign(f"extractelement {code.typed(x, True)}, i32 {lane}") for x in values)
        one = call(primitive, code, *(Value(text, DOUBLE) for text in own))
        result = code.assign(f"insertelement {vector} {result}, double {one.text}, i32 {lane}")
    return Value(result, DOUBLE, varying=True)
