"""The first strategy: eliminate the variables of the net along a join tree."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..circuit import Floats, Ints
from . import numbers, passes
from .factors import FIRST_CODE, RANK, Codes, Factors
from .ranks import COUNTS
from .schedule import Schedule, schedule
from .search import SECONDS_PER_STEP, seconds_per_operation
from .tree import Tree

_WORTH_ROOTING = 1e5


@dataclass(frozen=True, eq=False)
class Elimination:
    name = "variable elimination"

    schedule: Schedule
    signed: bool

    @classmethod
    def along(cls, tree: Tree, factors: Factors, codes: Codes, ratios: bool) -> "Elimination | None":
        # The error of a signed sum is known only from the derivatives of all its tables.
        signed = bool((factors.kind == RANK).any())
        marks = factors.code >= (0 if signed else FIRST_CODE if ratios else codes.markers)
        wanted = np.logical_or.reduceat(marks, factors.first_entry[:-1])
        if tree.cost > _WORTH_ROOTING and wanted.sum() == 1:
            tree = tree.rooted(int(wanted.argmax()))
        found = schedule(factors, tree, wanted)
        return cls(found, signed) if found else None

    @property
    def width(self) -> int:
        return int(self.schedule.tree.scope[:, 0].max())

    @property
    def operations(self) -> float:
        return self.schedule.operations

    @property
    def seconds(self) -> float:
        return (
            self.operations * seconds_per_operation(self.signed) + len(self.schedule.steps) * SECONDS_PER_STEP
        )

    @property
    def ticks(self) -> int:
        return 2 * len(self.schedule.steps)

    def memory(self, bits: int) -> float:
        tables = (self.schedule.entries + self.schedule.scratch) * numbers.bytes_each(bits)
        if not self.signed:
            return tables + 4 * self.schedule.listed
        # The maps between orders are built through as many again.
        return (
            tables
            + 4 * self.schedule.listed
            + 12 * sum(COUNTS[n] for n in self.schedule.projections[0][:, 0])
        )

    def prepare(self) -> NDArray[np.int32]:
        return self.schedule.indices

    def run(self, high: Floats, low: Floats, bits: int, asked: Ints, out: Floats, watch: Ints) -> None:
        laid = self.schedule
        room = [numbers.allocate(count, bits) for count in (laid.entries, laid.scratch, high.shape[1] + 1)]
        tables, scratch, slopes = room
        code, scales = laid.factors.code, np.empty(len(laid.steps))
        passes.run(
            laid.steps, laid.indices, code, high, low, tables, scratch, slopes, scales, asked, out, watch
        )
