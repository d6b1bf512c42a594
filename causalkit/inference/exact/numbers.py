"""Three kinds of number behind one set of operations, so that each pass is written once.

- float64 arrays: plain floats, for sums without signs.
- complex128 arrays: double-doubles, the real and imaginary parts being the high and the low word.
- int64 matrices: a row is an exponent and then digits, each signed, for any precision and any range.

Each operation is declared in Python and gets its body, by the type of its first argument, when compiled.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, overload
from numpy.typing import NDArray

Numbers: TypeAlias = NDArray[Any]

DIGIT = 26
"""Bits in a digit: 4,096 products of two digits add up within an int64."""
_HALF = 1 << DIGIT - 1
_GUARD = 4
MOST_BITS = 4000 * DIGIT
FLOAT, DOUBLE = 53, 104


def allocate(count: int, bits: int) -> Numbers:
    """Room for `count` numbers of at least this precision."""
    if bits in (FLOAT, DOUBLE):
        return np.empty(count, dtype=np.float64 if bits == FLOAT else np.complex128)
    return np.empty((count, 1 + _GUARD + math.ceil(bits / DIGIT)), dtype=np.int64)


def bytes_each(bits: int) -> int:
    return allocate(1, bits).nbytes


class _Bodies(NamedTuple):
    plain: Any
    double: Any
    wide: Any


def _operation(declare: Callable[[], tuple[Any, Any, Any]]) -> Any:
    """Make an operation of the three bodies that `declare` returns."""
    bodies = _Bodies(*declare())

    def operation(*_: Any) -> Any:
        raise NotImplementedError("only kernels can call this")

    def choose(numbers: Any, *_: Any) -> Any:
        return (
            bodies.wide
            if numbers.ndim == 2
            else bodies.plain
            if numbers.dtype == types.float64
            else bodies.double
        )

    overload(operation, strict=False, jit_options={"error_model": "numpy", "forceinline": True})(choose)
    return operation


def double_sum(builder: Any, sign: Any, old: Any, x: Any, y: Any) -> tuple[Any, Any]:
    """Emit old + sign * x * y. Each is a high and a low word, which are LLVM doubles or vectors of them."""
    add, subtract, multiply = builder.fadd, builder.fsub, builder.fmul
    fused = partial(llvm_call, builder, "fma")
    high = multiply(x[0], y[0])
    low = multiply(sign, fused(x[0], y[1], fused(x[1], y[0], fused(x[0], y[0], builder.fneg(high)))))
    high = multiply(sign, high)
    total = add(old[0], high)
    share = subtract(total, old[0])
    low = add(low, add(add(subtract(old[0], subtract(total, share)), subtract(high, share)), old[1]))
    high = add(total, low)
    return high, subtract(low, subtract(high, total))


def llvm_call(builder: Any, name: str, *arguments: Any) -> Any:
    """Emit one of LLVM's functions on doubles, or on vectors of them."""
    kind = arguments[0].type
    suffix = f"v{kind.count}f64" if isinstance(kind, ir.VectorType) else "f64"
    signature = ir.FunctionType(kind, [kind] * len(arguments))
    function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.{suffix}")
    return builder.call(function, arguments)


def _on_complex(_: Any, sign: Any, old: Any, x: Any, y: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        words = ([builder.extract_value(one, word) for word in range(2)] for one in arguments[1:])
        return cgutils.make_anonymous_struct(builder, double_sum(builder, arguments[0], *words))

    return old(sign, old, x, y), generate


_double_sum = intrinsic(_on_complex)


@_operation
def clear() -> tuple[Any, Any, Any]:
    """out[k] = 0"""

    def narrow(out: Numbers, k: int) -> None:
        out[k] = 0

    def wide(out: Numbers, k: int) -> None:
        for digit in range(out.shape[1]):
            out[k, digit] = 0

    return narrow, narrow, wide


@_operation
def load() -> tuple[Any, Any, Any]:
    """out[k] = high + low, two floats of which the second is far the smaller."""

    def plain(out: Numbers, k: int, high: float, low: float) -> None:
        out[k] = high

    def double(out: Numbers, k: int, high: float, low: float) -> None:
        out[k] = complex(high, low)

    def wide(out: Numbers, k: int, high: float, low: float) -> None:
        out[k, 0] = (math.frexp(high)[1] + 1) // DIGIT
        for digit in range(1, out.shape[1]):
            power = int(DIGIT * (out[k, 0] - digit + 1))
            first, second = np.rint(math.ldexp(high, -power)), np.rint(math.ldexp(low, -power))
            high, low = high - math.ldexp(first, power), low - math.ldexp(second, power)
            out[k, digit] = first + second
        _tidy(out, k)

    return plain, double, wide


@_operation
def copy() -> tuple[Any, Any, Any]:
    """out[k] = x[i] * scale, a power of two. Wide numbers are never scaled."""

    def plain(out: Numbers, k: int, x: Numbers, i: int, scale: float) -> None:
        out[k] = x[i] * scale

    def double(out: Numbers, k: int, x: Numbers, i: int, scale: float) -> None:
        out[k] = complex(x[i].real * scale, x[i].imag * scale)

    def wide(out: Numbers, k: int, x: Numbers, i: int, scale: float) -> None:
        for digit in range(out.shape[1]):
            out[k, digit] = x[i, digit]

    return plain, double, wide


@_operation
def add_product() -> tuple[Any, Any, Any]:
    """out[k] += x[i] * y[j], or -= if `minus` is 1. Plain floats never have a sign."""

    def plain(out: Numbers, k: int, x: Numbers, i: int, y: Numbers, j: int, minus: int) -> None:
        out[k] += x[i] * y[j]

    def double(out: Numbers, k: int, x: Numbers, i: int, y: Numbers, j: int, minus: int) -> None:
        out[k] = _double_sum(1.0 - 2.0 * minus, out[k], x[i], y[j])

    def wide(out: Numbers, k: int, x: Numbers, i: int, y: Numbers, j: int, minus: int) -> None:
        if not x[i, 1] or not y[j, 1]:
            return
        width, power = out.shape[1], x[i, 0] + y[j, 0]
        # The sum gets room for its carries above both terms.
        top = max(power + 2, out[k, 0] + 1) if out[k, 1] else power + 2
        shift = top - out[k, 0] if out[k, 1] else width
        for digit in range(width - 1, 0, -1):
            out[k, digit] = out[k, digit - shift] if digit > shift else 0
        out[k, 0], shift = top, top - power
        for digit in range(1, width - shift):
            factor = x[i, digit] * (1 - 2 * minus)
            if factor:
                for other in range(1, width - shift - digit + 1):
                    out[k, shift + digit + other - 1] += factor * y[j, other]
        _tidy(out, k)

    return plain, double, wide


@_operation
def _tidy() -> tuple[Any, Any, Any]:
    """Carry, then shift until the first digit is not zero, unless the number is."""

    def wide(out: Numbers, k: int) -> None:
        width, carry, zeros = out.shape[1], 0, 0
        for digit in range(width - 1, 1, -1):
            value = out[k, digit] + carry
            carry = value + _HALF >> DIGIT
            out[k, digit] = value - (carry << DIGIT)
        out[k, 1] += carry
        while zeros < width - 1 and not out[k, zeros + 1]:
            zeros += 1
        for digit in range(1, width):
            out[k, digit] = out[k, digit + zeros] if digit + zeros < width else 0
        out[k, 0] -= zeros

    return None, None, wide


@_operation
def split() -> tuple[Any, Any, Any]:
    """x[i] as (a float, an exponent of two). Only wide numbers use the exponent."""

    def narrow(x: Numbers, i: int) -> tuple[float, int]:
        return x[i].real, 0

    def wide(x: Numbers, i: int) -> tuple[float, int]:
        value = 0.0
        for digit in range(4, 0, -1):
            value = x[i, digit] + value / (1 << DIGIT)
        return value, DIGIT * x[i, 0]

    return narrow, narrow, wide
