"""The first strategy: eliminate the variables of the net along a join tree."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ...arrays import Flags, Floats, Ints
from .. import speeds
from . import numbers, passes
from .factors import FIRST_CODE, RANK, Codes, Factors
from .ranks import COUNTS
from .schedule import Schedule, schedule
from .tree import Tree

_WORTH_ROOTING = 1e5
MARGIN = 10
"""Bits by which the error of a signed sum is taken to exceed its first-order estimate."""


def log_error(cancellation: Floats, bits: int) -> Floats:
    """The log of a signed sum's relative error, from that of its cancellation."""
    return cancellation + (MARGIN - bits) * math.log(2)


def wanted_factors(factors: Factors, codes: Codes, ratios: bool) -> Flags:
    """Those whose derivatives are needed. The error of a signed sum is known only from all of them."""
    least = 0 if (factors.kind == RANK).any() else FIRST_CODE if ratios else codes.markers
    return np.logical_or.reduceat(factors.code >= least, factors.first_entry[:-1])


@dataclass(frozen=True, eq=False)
class Elimination:
    name = "variable elimination"

    schedule: Schedule
    signed: bool
    code: Ints
    """The entries of the factors."""

    @classmethod
    def along(cls, tree: Tree, factors: Factors, wanted: Flags) -> "Elimination | None":
        if tree.cost > _WORTH_ROOTING and wanted.sum() == 1:
            tree = tree.rooted(int(wanted.argmax()))
        found = schedule(factors, tree, wanted)
        return cls(found, bool((factors.kind == RANK).any()), factors.code) if found else None

    @property
    def width(self) -> int:
        return int(self.schedule.tree.scope[:, 0].max())

    @property
    def operations(self) -> float:
        return self.schedule.operations

    @property
    def seconds(self) -> float:
        return (
            self.operations * (speeds.SIGNED_OPERATION if self.signed else speeds.OPERATION)
            + len(self.schedule.steps) * speeds.STEP
        )

    @property
    def ticks(self) -> int:
        return 2 * len(self.schedule.steps)

    def memory(self, bits: int) -> float:
        tables = (self.schedule.entries + self.schedule.scratch) * numbers.bytes_each(bits)
        if not self.signed:
            return tables + 4 * self.schedule.listed
        return (
            tables + 4 * self.schedule.listed + 5 * sum(COUNTS[n] for n in self.schedule.projections[0][:, 0])
        )

    def prepare(self) -> NDArray[np.int32]:
        return self.schedule.indices

    def run(self, high: Floats, paired: Flags, bits: int, asked: Ints, out: Floats, watch: Ints) -> None:
        rounded = self._pass(high, paired, bits, asked, passes.SMALLEST, out, watch)
        out[:, 1] = log_error(out[:, 1], bits) if self.signed else -np.inf
        if rounded.any():
            # With the faintest entries rounded up and then down, the answers lie between the two runs.
            upper = out[rounded]
            lower = np.empty_like(upper)
            self._pass(high[rounded], paired, bits, asked, 0.0, lower, watch)
            lower[:, 1] = upper[:, 1]
            with np.errstate(all="ignore"):
                gap = np.where(np.isclose(upper, lower, rtol=1e-14, atol=0), 0, abs(upper - lower))
                lower[:, 1] = np.logaddexp(upper[:, 1], np.log(gap.max(axis=1)))
            out[rounded] = lower

    def _pass(
        self, high: Floats, paired: Flags, bits: int, asked: Ints, tiny: float, out: Floats, watch: Ints
    ) -> NDArray[np.bool_]:
        laid = self.schedule
        room = [numbers.allocate(count, bits) for count in (laid.entries, laid.scratch, high.shape[1] + 1)]
        tables, scratch, slopes = room
        scales, rounded = np.empty(len(laid.steps)), np.zeros(len(high), dtype=np.bool_)
        passes.run(
            laid.steps, laid.indices, self.code, high, paired,
            tables, scratch, slopes, scales, asked, tiny, out, rounded, watch,
        )  # fmt: skip
        return rounded
