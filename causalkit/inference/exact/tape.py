"""Many rows at once: a schedule traced into an arithmetic circuit that runs in vector lanes.

Most entries of a gate's table are 0 or 1 in every row. Tracing folds them away, and drops what no answer
reads. What is left is a *tape* of operations `a + x * y`, each done for LANES rows together.

Nothing is scaled. Without signs, underflow can only matter to a sum that is itself tiny, and a row with such
a sum is left to `passes`. With signs, half the lanes hold the low words of double-doubles, and the tape also
adds up the cancellation, from which `precision` knows the error.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from ...arrays import Flags, Floats, Ints
from .. import speeds
from ..jit import helper, kernel, lean
from .decision import Decision
from .factors import ONE, ZERO
from .numbers import double_sum, llvm_call
from .passes import DONE, STOP
from .rows import share
from .schedule import ENTRIES, LENGTHS, LISTS, NEEDED, START, Schedule

LANES = 16
FEWEST_ROWS = 32
"""That repay the tracing."""
ROWS_PER_RUN, SIGNED_ROWS_PER_RUN = 50, LANES // 2
"""About how many rows of a tape take as long as one without."""
MOST_OPERATIONS = 2.5e7
"""Of a schedule that is traced. Each takes about 40 bytes meanwhile."""
_SMALLEST = 1e-250
_PLAIN, _MAGNITUDE, _PLUS, _MINUS = range(4)
"""The kinds of operation: a + x * y and a + |x * y| in floats, and a + x * y and a - x * y in two words."""

Indices = NDArray[np.int32]


@dataclass(frozen=True, eq=False)
class Tape:
    """Registers 0 and 1 hold those numbers, and the inputs follow."""

    operations: Indices
    """(operations, 4) 4 * the result's register + the kind, and the registers of a, x and y."""
    registers: int
    inputs: Ints
    """The code of each input."""
    outputs: Ints
    """The register of the cancellation, of P(evidence), and of each asked derivative."""

    @classmethod
    def of(cls, schedule: Schedule, fixed: Floats, asked: Ints, signed: bool) -> "Tape":
        """`fixed` has the value of each code that is the same in all rows, and NaN for any other."""
        code = schedule.factors.code
        value = np.where(fixed == 0, ZERO, np.where(fixed == 1, ONE, -1))
        inputs = np.unique(code[value[code] < 0])
        first = 2 + len(inputs)
        value[inputs] = np.arange(2, first)
        most = int(schedule.operations) + len(code) + signed * schedule.steps[:, ENTRIES : ENTRIES + 2].sum()
        traced = np.empty((first + most + 1, 4), dtype=np.int32)
        tables, scratch = np.empty(schedule.entries, np.int32), np.empty(schedule.scratch, np.int32)
        tables[: len(code)], slopes = value[code], np.zeros(len(fixed) + 2, np.int32)
        indices, count = schedule.indices, np.array([first])
        _trace(schedule.steps, indices, code, tables, scratch, slopes, traced, count, _PLUS * signed)
        outputs = slopes[np.append([-2, -1], asked)].astype(np.int64)
        return cls._allocated(traced[: count[0]], inputs, outputs)

    @classmethod
    def of_decision(cls, decision: Decision, fixed: Floats, asked: Ints) -> "Tape | None":
        """Two operations for each node. None unless each answer is a root, and each variable binary."""
        (var, low, high, roots), (start, stop) = decision.flat, decision.spans.T
        which, is_drawn = [decision.root_of.get(code, -1) for code in asked.tolist()], stop - start == 2
        is_sure = (stop == start) & np.isin(fixed[start], (0, 1))
        if min(which, default=0) < 0 or not (is_drawn | is_sure).all():
            return None
        inputs = np.concatenate([start[is_drawn], start[is_drawn] + 1])
        first, sides = 2 + len(inputs), np.stack([fixed[start] == 0, fixed[start] == 1]).astype(np.int32)
        sides[:, is_drawn] = np.arange(2, first).reshape(2, -1)
        result = np.concatenate([[ZERO, ONE], first + 1 + 2 * np.arange(len(var) - 2)])
        traced = np.zeros((first + 2 * (len(var) - 2), 4), dtype=np.int32)
        for side, child in enumerate((low, high)):
            traced[first + side :: 2, 2:] = np.stack([sides[side, var[2:]], result[child[2:]]], axis=1)
        traced[first + 1 :: 2, 1] = result[2:] - 1
        return cls._allocated(traced, inputs, np.append(ZERO, result[roots[[0, *which]]]))

    @classmethod
    def _allocated(cls, traced: Indices, inputs: Ints, outputs: Ints) -> "Tape":
        register = np.full(len(traced), -1, dtype=np.int32)
        start, registers = _allocate(traced, 2 + len(inputs), outputs, register, np.empty_like(register))
        return cls(traced[start:].copy(), registers, inputs, register[outputs].astype(np.int64))

    def run(self, values: Floats, column: Ints, fixed: Floats) -> tuple[Floats, Flags]:
        """The `out` of `Strategy.run`, and the rows in which underflow cannot have changed it.

        A code is in its `column` of `values`, or where that is -1, in `fixed`.
        """
        out = self._outputs(values, column, fixed[None])
        total, slopes = out[:, 1], out[:, 2:]
        faint = (slopes <= _SMALLEST) & (self.outputs[2:] != ZERO)
        doubtful, impossible = np.flatnonzero(faint.any(axis=1) | (total == 0)), total == 0
        # With 1 for each input above 0 nothing underflows, so what is 0 then is truly so.
        support = self._outputs(np.sign(values[doubtful]), column, np.sign(fixed)[None])
        faint[doubtful] &= support[:, 2:] != 0
        impossible[doubtful] &= support[:, 1] == 0
        trusted = (total > _SMALLEST) & ~faint.any(axis=1)
        total[~trusted] = 1
        slopes /= total[:, None]
        out[:, 0], out[:, 1] = np.log(total), -np.inf
        out[impossible, 0], out[impossible, 2:] = -np.inf, 0
        return out, trusted | impossible

    def run_signed(self, values: Floats, column: Ints, fixed: Floats) -> tuple[Floats, Flags]:
        """The `out` of `passes.run`, and the rows without underflow. `fixed` has a row for each word."""
        out = self._outputs(values, column, fixed)
        trusted = (out[:, 1] > _SMALLEST) & np.isfinite(out[:, 0])
        out[~trusted] = 1
        mass, total = out[:, :2].T.copy()
        out /= total[:, None]
        out[:, 0], out[:, 1] = np.log(total), np.log(mass) - np.log(total)
        return out, trusted

    def _outputs(self, values: Floats, column: Ints, fixed: Floats) -> Floats:
        """(rows, outputs)"""
        out, size = np.empty((len(values), len(self.outputs))), self.registers * LANES
        constants, lanes = np.nan_to_num(fixed[:, np.append([ZERO, ONE], self.inputs)]), LANES // len(fixed)
        lines = np.ascontiguousarray(values.T, np.float64)

        def run(rows: slice, watch: Ints) -> None:
            room = np.empty(size + 8)
            aligned = room[-room.ctypes.data % 64 // 8 :][:size]
            aligned[: (2 + len(self.inputs)) * LANES] = np.repeat(constants.T, lanes)
            _run(
                self.operations,
                aligned,
                lanes,
                lines,
                rows.start or 0,
                column[self.inputs],
                self.outputs,
                out[rows],
                watch,
            )

        share(run, len(values), len(self.operations) * speeds.OPERATION / 4, 1, 8.0 * size)
        return out


@lean
def _trace(
    steps: Ints,
    indices: Indices,
    code: Ints,
    tables: Indices,
    scratch: Indices,
    slopes: Indices,
    traced: Indices,
    count: Ints,
    plus: int,
) -> None:
    """The two passes of `passes.run`, on the numbers of operations, of which `plus` is the usual kind.

    The last two of `slopes` get the cancellation and the total.
    """
    root = steps[len(steps) - 1, START + 2]
    for turn in range(2 * len(steps)):
        back = turn >= len(steps)
        step = steps[2 * len(steps) - 1 - turn if back else turn]
        if turn == len(steps):
            slopes[len(slopes) - 1], tables[root] = tables[root], ONE
        if back and not step[NEEDED]:
            continue
        left, right, product, beside = step[START], step[START + 1], step[START + 2], step[ENTRIES]
        size = beside + step[ENTRIES + 1] if back else step[ENTRIES + 2]
        for at in range(size):
            scratch[at] = ZERO
        for outer in range(step[LENGTHS + 2]):
            for middle in range(step[LENGTHS + 1]):
                for inner in range(step[LENGTHS]):
                    a = _entry(step, indices, 0, outer, middle, inner)
                    b = _entry(step, indices, 1, outer, middle, inner)
                    c = _entry(step, indices, 2, outer, middle, inner)
                    kind = plus + (indices[step[LISTS + 2] + inner] & 1)
                    for side in range(1 + back):
                        at = beside + b if side else a if back else c
                        x, y = product + c if back else left + a, left + a if side else right + b
                        scratch[at] = _emit(traced, count, kind, scratch[at], tables[x], tables[y])
        for at in range(size):
            to = product + at if not back else left + at if at < beside else right + at - beside
            if back and plus:
                slopes[-2] = _emit(traced, count, _MAGNITUDE, slopes[-2], tables[to], scratch[at])
            tables[to] = scratch[at]
    for at in range(len(code)):
        slopes[code[at]] = _emit(traced, count, plus, slopes[code[at]], tables[at], ONE)


@helper
def _entry(step: Ints, indices: Indices, side: int, outer: int, middle: int, inner: int) -> int:
    at = LISTS + side
    return int(
        indices[step[at] + inner] + indices[step[at + 3] + middle] + indices[step[at + 6] + outer] >> 1
    )


@helper
def _emit(traced: Indices, count: Ints, kind: int, a: int, x: int, y: int) -> int:
    """The number of the operation that gives a + x * y, which need not be a new one."""
    if x == ZERO or y == ZERO:
        return a
    if a == ZERO and kind in (_PLAIN, _PLUS) and (x == ONE or y == ONE):
        return y if x == ONE else x
    at = count[0]
    traced[at, 0], traced[at, 1], traced[at, 2], traced[at, 3] = kind, a, x, y
    count[0] += 1
    return int(at)


@kernel
def _allocate(
    traced: Indices, first: int, outputs: Ints, register: Indices, free: Indices
) -> tuple[int, int]:
    """From the end, give each result a register until its last use, and move what is used to the end.

    Returns where that starts, and how many registers it takes.
    """
    for at in range(first):
        register[at] = at
    start, registers, spare = len(traced), first, 0
    for at in outputs:
        if register[at] < 0:
            register[at] = registers
            registers += 1
    for at in range(len(traced) - 1, first - 1, -1):
        if register[at] < 0:
            continue
        start -= 1
        traced[start, 0], free[spare] = 4 * register[at] + traced[at, 0], register[at]
        spare += 1
        for side in range(1, 4):
            used = traced[at, side]
            if register[used] < 0:
                register[used] = free[spare - 1] if spare else registers
                registers, spare = registers + (not spare), max(spare - 1, 0)
            traced[start, side] = register[used]
    return start, registers


def _in_lanes(_: Any, registers: Any, result: Any, a: Any, x: Any, y: Any) -> Any:
    """One operation in every lane. The compiler will not vectorise a loop whose arrays may overlap."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        half, number = ir.VectorType(ir.DoubleType(), LANES // 2), arguments[1].type
        halves = builder.bitcast(data, ir.ArrayType(half, 2).as_pointer())
        kind, register = builder.and_(arguments[1], number(3)), builder.lshr(arguments[1], number(2))
        target, *sources = (
            [builder.gep(halves, [at, number(word)]) for word in range(2)]
            for at in (register, *arguments[2:])
        )
        terms = [[builder.load(word, align=8) for word in source] for source in sources]
        with builder.if_else(builder.icmp_signed("<", kind, number(_PLUS))) as (plain, double):
            with plain:
                for word, total, left, right in zip(target, *terms, strict=True):
                    product = llvm_call(builder, "fabs", builder.fmul(left, right))
                    builder.store(builder.fadd(total, product), word, align=8)
            with double:
                sign = builder.sitofp(
                    builder.sub(number(_PLUS + _MINUS), builder.add(kind, kind)), half.element
                )
                first = builder.insert_element(half(None), sign, number(0))
                signs = builder.shuffle_vector(
                    first, first, ir.VectorType(number, half.count)([0] * half.count)
                )
                for word, value in zip(target, double_sum(builder, signs, *terms), strict=True):
                    builder.store(value, word, align=8)

    return types.void(registers, result, a, x, y), generate


_operate = intrinsic(_in_lanes)


@kernel
def _run(
    operations: Indices,
    registers: Floats,
    width: int,
    lines: Floats,
    first: int,
    column: Ints,
    outputs: Ints,
    out: Floats,
    watch: Ints,
) -> None:
    """`lines` is (columns, rows), and `out` is for the rows from `first` on, `width` at a time."""
    for start in range(0, len(out), width):
        if watch[STOP]:
            return
        lanes = min(width, len(out) - start)
        for at in range(len(column)):
            line, to, since = np.uint64(column[at]), np.uint64((2 + at) * LANES), np.uint64(first + start)
            for lane in range(np.uint64(lanes if column[at] >= 0 else 0)):
                registers[to + lane] = lines[line, since + lane]
        for at in range(len(operations)):
            _operate(registers, operations[at, 0], operations[at, 1], operations[at, 2], operations[at, 3])
        for lane in range(lanes):
            for at in range(len(outputs)):
                out[start + lane, at] = registers[outputs[at] * LANES + lane]
        watch[DONE] += lanes
