"""Running a schedule: one pass up for P(evidence), and one back for its derivative by every code."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...arrays import Floats, Ints
from ..jit import helper, kernel
from .numbers import Numbers, add_product, clear, copy, load, split
from .schedule import ENTRIES, LENGTHS, LISTS, NEEDED, START

STOP, DONE = 0, 1
SMALLEST = 2.0**-450
"""Tables are scaled to 1. While no entry is below this, no product of two loses anything to underflow."""


def low_word(off: Any, on: Any) -> Any:
    """What `off` lacks of being exactly 1 - `on`, for numbers or arrays."""
    return ((1 - off) - on) * (off >= 0.5)


_low_word = helper(low_word)


@kernel
def run(
    steps: Ints,
    indices: NDArray[np.int32],
    code: Ints,
    high: Floats,
    paired: NDArray[np.bool_],
    tables: Numbers,
    scratch: Numbers,
    slopes: Numbers,
    scales: Floats,
    asked: Ints,
    tiny: float,
    out: Floats,
    rounded: NDArray[np.bool_],
    watch: Ints,
) -> None:
    """For each row of values `high`, fill a row of `out`.

    A link in a loop enters only as 1 - p, which needs a second word to keep a tiny p. So where a value is
    `paired` with the next one, the two are taken to add up to exactly 1.

    It gets log P(evidence), the log of the cancellation, then each asked derivative over P(evidence).
    The cancellation is the sum of |entry * derivative| over P(evidence). An entry below SMALLEST is
    replaced by `tiny`, and its row is marked in `rounded`. Another thread may read the steps done in
    `watch[DONE]`, and set `watch[STOP]`.
    """
    wide = tables.ndim == 2
    one, root = len(slopes) - 1, steps[len(steps) - 1, START + 2]
    for row in range(len(high)):
        for at in range(len(slopes) - 1):
            faint = 0 < high[row, at] < SMALLEST and not wide
            rounded[row] |= faint
            low = _low_word(high[row, at], high[row, at + 1]) if paired[at] else 0.0
            load(slopes, at, tiny if faint else high[row, at], low)
        power = 0
        for at in range(len(code)):
            copy(tables, at, slopes, code[at], 1.0)

        for number in range(len(steps)):
            if watch[STOP]:
                return
            watch[DONE] += 1
            start, entries = steps[number, START + 2], steps[number, ENTRIES + 2]
            for at in range(entries):
                clear(scratch, at)
            _multiply(steps, number, indices, tables, scratch, False)
            shift, is_rounded = _store(scratch, entries, tables, start, tiny)
            power, scales[number] = power + shift, math.ldexp(1.0, -shift) if shift else 1.0
            rounded[row] |= is_rounded

        total, exponent = split(tables, root)
        out[row, 0] = math.log(total) + (power + exponent) * math.log(2) if total > 0 else -np.inf
        mass, mass_exponent = _pass_back(steps, indices, tables, scratch, scales, exponent, watch)
        out[row, 1] = (
            math.log(mass / total) + (mass_exponent - exponent) * math.log(2) if total > 0 else np.inf
        )

        for at in range(len(slopes)):
            clear(slopes, at)
        load(slopes, one, 1.0, 0.0)
        for at in range(len(code)):
            add_product(slopes, code[at], tables, at, slopes, one, 0)
        for at in range(len(asked)):
            slope, slope_exponent = split(slopes, asked[at])
            out[row, at + 2] = math.ldexp(slope / total, slope_exponent - exponent) if wide else slope / total


@helper
def _multiply(
    steps: Ints, number: int, indices: NDArray[np.int32], tables: Numbers, scratch: Numbers, back: bool
) -> None:
    """Add up a step's product in `scratch`, or going `back`, the derivatives of its two tables."""
    step, u = steps[number], np.uint64
    left, right, product, beside = u(step[START]), u(step[START + 1]), u(step[START + 2]), u(step[ENTRIES])
    first_a, first_b, first_c = u(step[LISTS]), u(step[LISTS + 1]), u(step[LISTS + 2])
    # Unsigned indices spare the inner loops a test for negative ones.
    for outer in range(step[LENGTHS + 2]):
        for middle in range(step[LENGTHS + 1]):
            base_a = u(indices[step[LISTS + 6] + outer] + indices[step[LISTS + 3] + middle] >> 1)
            base_b = u(indices[step[LISTS + 7] + outer] + indices[step[LISTS + 4] + middle] >> 1)
            base_c = u(indices[step[LISTS + 8] + outer] + indices[step[LISTS + 5] + middle] >> 1)
            for inner in range(u(step[LENGTHS])):
                a, b = base_a + u(indices[first_a + inner] >> 1), base_b + u(indices[first_b + inner] >> 1)
                c, minus = base_c + u(indices[first_c + inner] >> 1), indices[first_c + inner] & 1
                if back:
                    add_product(scratch, a, tables, product + c, tables, right + b, minus)
                    add_product(scratch, beside + b, tables, product + c, tables, left + a, minus)
                else:
                    add_product(scratch, c, tables, left + a, tables, right + b, minus)


@helper
def _store(scratch: Numbers, entries: int, tables: Numbers, start: int, tiny: float) -> tuple[int, bool]:
    """Store a product, scaled to about 1. Returns the power of two taken out, and if it was rounded."""
    largest, smallest = 0.0, np.inf
    for at in range(0 if tables.ndim == 2 else entries):
        entry = abs(split(scratch, at)[0])
        largest, smallest = max(largest, entry), min(smallest, entry if entry else np.inf)
    scale, shift, is_rounded = 1.0, 0, False
    if largest and not 2.0**-8 < largest < 2.0**8:
        shift = math.frexp(largest)[1]
        scale = math.ldexp(1.0, -shift)
    for at in range(entries):
        copy(tables, start + at, scratch, at, scale)
    for at in range(start, start + entries if smallest * scale < SMALLEST else 0):
        if 0 < abs(split(tables, at)[0]) < SMALLEST:
            load(tables, at, tiny, 0.0)
            is_rounded = True
    return shift, is_rounded


@helper
def _pass_back(
    steps: Ints,
    indices: NDArray[np.int32],
    tables: Numbers,
    scratch: Numbers,
    scales: Floats,
    exponent: int,
    watch: Ints,
) -> tuple[float, int]:
    """Each table is replaced by its derivative. Returns the sum of |entry * derivative|, and its exponent."""
    load(tables, steps[len(steps) - 1, START + 2], 1.0, 0.0)
    mass, mass_exponent = 0.0, exponent
    for number in range(len(steps) - 1, -1, -1):
        watch[DONE] += 1
        if watch[STOP] or not steps[number, NEEDED]:
            continue
        for at in range(steps[number, ENTRIES] + steps[number, ENTRIES + 1]):
            clear(scratch, at)
        _multiply(steps, number, indices, tables, scratch, True)
        for side in range(2):
            start, offset = steps[number, START + side], side * steps[number, ENTRIES]
            for at in range(steps[number, ENTRIES + side]):
                entry, entry_exponent = split(tables, start + at)
                copy(tables, start + at, scratch, offset + at, scales[number])
                slope, slope_exponent = split(tables, start + at)
                if tables.ndim == 2 and entry and slope:
                    mass_exponent = max(mass_exponent, entry_exponent + slope_exponent)
                mass += abs(entry * slope)
    return mass, mass_exponent
