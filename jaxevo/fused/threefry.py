"""JAX's default generator of random bits, Threefry-2x32 (Salmon et al., 2011), without a loop."""

from jax import Array, lax
from numpy import uint32

_ROTATIONS = ((13, 15, 26, 6), (17, 29, 16, 24))
_PARITY = uint32(0x1BD11BDA)


def threefry(x: Array, y: Array, counter: Array) -> tuple[Array, Array]:
    """Two random words for a counter, from the two words of a key. All are uint32."""
    schedule = x, y, x ^ y ^ _PARITY
    y += counter
    for group in range(1, 6):
        for bits in _ROTATIONS[1 - group % 2]:
            x = lax.add(x, y)
            left = lax.shift_left(y, uint32(bits))
            right = lax.shift_right_logical(y, uint32(32 - bits))
            y = lax.bitwise_xor(x, lax.bitwise_or(left, right))
        x, y = x + schedule[group % 3], y + (schedule[(group + 1) % 3] + uint32(group))
    return x, y
