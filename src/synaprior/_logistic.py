"""The logistic function for kernels, which spend most of their time in it."""

from typing import Any

from numba import types
from numba.extending import intrinsic

from synaprior._jit import kernel


@kernel
def logistic(current: float) -> float:
    """``1 / (1 + exp(-current))`` to rounding error, with no library call to stop vectorising.

    ``exp(x)`` is ``2**k exp(r)`` with a small r, and ``exp(r)`` is a Pade ratio
    ``(even + odd) / (even - odd)``, whose division merges with the logistic's own. It holds
    for currents within 700 of zero, which callers must see to.
    """
    x = -current
    shifted = x * 1.4426950408889634 + 6755399441056767.0  # Leaves k + 1023 in the low bits.
    k = shifted - 6755399441056767.0
    r = x - k * 0.6931471805599453
    r2 = r * r
    even = 665280.0 + r2 * (75600.0 + r2 * (840.0 + r2))
    odd = r * (332640.0 + r2 * (10080.0 + r2 * 42.0))
    power_of_two: float = _low_bits_as_exponent(shifted)  # type: ignore[call-arg]
    return (even - odd) / (even - odd + power_of_two * (even + odd))


@intrinsic
def _low_bits_as_exponent(_context: Any, _value: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        bits = builder.bitcast(arguments[0], context.get_value_type(types.int64))
        return builder.bitcast(builder.shl(bits, bits.type(52)), arguments[0].type)

    return types.float64(types.float64), generate
