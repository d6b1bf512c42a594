"""Columns as the inputs of a regression."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...arrays import Floats, Ints
from ...data.binding import header_event
from ...data.cells import read_state
from ...model import BaseDiagram, Compare, Event, EvidenceError
from ...model.conditions import atoms, event_of
from ...model.units import converted
from ..fuzzy import Trapezoid
from .columns import ABSENT, Column, Table

_KNOTS, _LEVELS, _RARE = 7, 40, 3


@dataclass(frozen=True, eq=False)
class Feature:
    """A column over the cases of a study. A gap is a row of zeros."""

    matrix: Floats
    """(cases, inputs)"""
    known: NDArray[np.bool_]
    """(cases,)"""
    curved: NDArray[np.bool_]
    """(inputs,) Those that only bend a number's straight line."""


@dataclass(frozen=True, eq=False)
class Levels:
    """An indicator for each of the commoner codes."""

    kept: Ints

    @classmethod
    def of(cls, codes: Ints) -> "Levels":
        counts = np.bincount(codes[codes >= 0])
        order = np.argsort(-counts, kind="stable")[:_LEVELS]
        return cls(order[counts[order] >= _RARE])

    def feature(self, codes: Ints) -> Feature:
        matrix = (codes[:, None] == self.kept).astype(np.float64)
        return Feature(matrix, codes >= 0, np.zeros(len(self.kept), dtype=np.bool_))


class Encoder:
    """The inputs for one attribute: of the cases, and of any query."""

    def __init__(self, column: Column) -> None:
        self._column = column
        self._has_absent = len(column.absent) >= _RARE
        if column.kind == "text":
            codes = column.levels[0].copy()
            codes[column.absent] = len(column.values)
            self._levels = Levels.of(codes)
            self.feature = self._levels.feature(codes)
            return
        known = np.delete(column.numbers, column.missing)
        self._knots = np.unique(known)
        if len(self._knots) > _KNOTS:
            # Outliers are drawn in, and so is a query beyond the cases: nothing is extrapolated.
            low, high = np.quantile(known, [0.002, 0.998], method="nearest")
            known = known.clip(low, high) if low < high else known
            by_count = np.quantile(known, np.linspace(0, 1, _KNOTS))
            self._knots = np.unique((3 * by_count + np.linspace(known.min(), known.max(), _KNOTS)) / 4)
        self._mean, self._scale = (
            (float(known.mean()), float(known.std()) or 1.0) if len(known) else (0.0, 1.0)
        )
        self.feature = self._numeric(column.numbers, column.absent)

    def encode(self, value: Any) -> Floats | None:
        """The inputs for a query's value; None if too few cases had it to learn from."""
        column = self._column
        if column.kind == "text":
            code = len(column.values) if value is ABSENT else column.code(value)
            found: Floats = self._levels.feature(np.array([code])).matrix[0]
        elif value is ABSENT:
            found = self._numeric(np.array([np.nan]), np.array([0])).matrix[0]
        else:
            number = np.mean(value.corners) if isinstance(value, Trapezoid) else value
            found = self._numeric(np.array([number]), np.empty(0, dtype=np.int64)).matrix[0]
        return found if found.any() else None

    def _numeric(self, numbers: Floats, absent: Ints) -> Feature:
        """Whether it is absent; the number, standardised; and a hat function at each knot."""
        knots, known = self._knots, ~np.isnan(numbers)
        matrix = np.zeros((len(numbers), 2 + len(knots)))
        if len(knots):
            values = numbers[known].clip(knots[0], knots[-1])
            hats = (np.interp(values, knots, peak) for peak in np.eye(len(knots)))
            matrix[known, 1:] = np.column_stack([(values - self._mean) / self._scale, *hats])
        matrix[absent, 0] = known[absent] = self._has_absent
        return Feature(matrix, known, np.arange(matrix.shape[1]) >= 2)


class Symptom(NamedTuple):
    """A column, as coarsely as the diagram sees it: the states of `event`, or whether `test` holds."""

    column: str
    event: Event
    test: Compare | None = None
    unit: str = ""
    """In the column's header."""

    @property
    def size(self) -> int:
        return self.event.size if self.test is None else 2

    def cell(self, value: Any) -> Any:
        """An observation of the event, in the unit of the header."""
        if not (self.unit and self.event.unit) or isinstance(value, str):
            return value
        if (found := converted(value, self.event.unit, self.unit)) is None:
            raise EvidenceError(
                f"the cases have {self.column!r}, but the model measures it in {self.event.unit}"
            )
        return found

    def feature(self, column: Column) -> Feature:
        """An indicator for each state."""
        codes, levels = column.levels
        try:
            found = np.array(
                [
                    read_state(self.event, column.plain(level), column.unit or self.unit)[0]
                    for level in levels
                ],
                dtype=np.int64,
            )
        except EvidenceError as error:
            raise EvidenceError(f"in the cases' column {self.column!r}: {error.message}") from None
        if self.test is not None:
            low, high, inside = self.event.span(self.test)
            found = ((low <= found) & (found < high)) == inside
        return Levels(np.arange(self.size)).feature(np.append(found, -1)[codes])


def recorded(diagram: BaseDiagram, table: Table) -> dict[str, Symptom]:
    """The column of each event that the cases record, be it headed by its name, its tag or `name [unit]`."""
    headers = ((column, *header_event(diagram, column)) for column in reversed(list(table.attributes)))
    return {name: Symptom(column, diagram.events[name], unit=unit) for column, name, unit in headers if name}


def symptoms_seen(
    diagram: BaseDiagram, table: Table, evidence: Mapping[Any, Any], query: Mapping[str, Any]
) -> dict[Symptom, int]:
    """S: the state of each observation that the cases record too."""
    seen, columns = {}, recorded(diagram, table)
    for key, value in evidence.items():
        for atom, _ in atoms(key):
            if (symptom := columns.get(diagram.event(event_of(atom)).name)) is None:
                continue
            if isinstance(key, str):
                seen[symptom] = read_state(symptom.event, value)[0]
            elif isinstance(key, Compare):
                seen[symptom._replace(test=key)] = int(value)
            elif query.get(symptom.column, ABSENT) is not ABSENT:
                # Part of it is in a gate that was observed, so none of it is counted as new.
                seen[symptom] = read_state(symptom.event, query[symptom.column], symptom.unit)[0]
    return seen
