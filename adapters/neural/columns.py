"""From a table as it comes to one matrix of numbers, and back."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ...inference.evidence import TRUTH
from ...model import CausalKitError
from ...model.conditions import number_text
from ...model.names import Names, fold

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]

BLANKS = ("", "?")


class DataError(CausalKitError, ValueError):
    """A table, a network or a setting cannot be used. A ValueError too, as scikit-learn expects."""


class CellError(DataError, TypeError):
    """A cell holds a list, a mapping or the like."""


@dataclass(frozen=True)
class Column:
    """A cell is held as its reading, as the number of its state, or as NaN if it is missing."""

    name: str
    kind: Literal["number", "category", "flag"]
    states: tuple[str, ...] = ()

    @classmethod
    def of(cls, name: str, cells: "pd.Series[Any]") -> "Column":
        if cells.dtype.kind in "iufmM":
            return cls(name, "number")
        found = [value for value in _distinct(name, cells)[1] if text(value) not in BLANKS]
        if not found:
            return cls(name, "number")
        if all(isinstance(value, bool | np.bool_) for value in found):
            return cls(name, "flag", ("False", "True"))
        if isinstance(cells.dtype, pd.CategoricalDtype):
            return cls(name, "category", tuple(dict.fromkeys(map(text, cells.cat.categories)))).grown(cells)
        # One "?" makes pandas read a whole column of readings as text. A few codes are still categories.
        readings = np.array([_reading(value) for value in found])
        is_code = (
            all(isinstance(value, str) for value in found) and len(found) <= 12 and not any(readings % 1)
        )
        return (
            cls(name, "category").grown(cells) if is_code or np.isnan(readings).any() else cls(name, "number")
        )

    def grown(self, cells: "pd.Series[Any]") -> "Column":
        """With a state for each new category in `cells`, after the present ones."""
        if self.kind != "category":
            return self
        known = Names(dict.fromkeys(self.states))
        new = {name for name in map(text, _distinct(self.name, cells)[1]) if not known.find(name)}
        return replace(
            self, states=tuple(name for name in (*self.states, *sorted(new)) if name not in BLANKS)
        )

    def read(self, cells: "pd.Series[Any]") -> Floats:
        if self.kind == "number" and cells.dtype.kind in "mM":
            origin = pd.Timestamp(0, tz=cells.dt.tz) if cells.dtype.kind == "M" else pd.Timedelta(0)
            cells = (cells - origin).dt.total_seconds()
        if self.kind == "number" and cells.dtype.kind in "iufb":
            values: Floats = cells.to_numpy(dtype=np.float64, na_value=np.nan)
        else:
            codes, found = _distinct(self.name, cells)
            values = np.array([*self._numbers(found), np.nan])[codes]
        if np.isinf(values).any():
            row = cells.index[int(np.isinf(values).argmax())]
            raise DataError(f"the column {self.name!r} holds infinity (inf) in row {row}")
        return values

    def _numbers(self, found: list[Any]) -> list[float]:
        if self.kind == "flag":
            return [TRUTH.get(fold(text(value)), np.nan) for value in found]
        if self.kind == "category":
            number: dict[Any, int] = {state: index for index, state in enumerate(self.states)}
            names = Names(number)
            return [number.get(names.find(text(value)), np.nan) for value in found]
        for value in found:
            if np.isnan(_reading(value)) and text(value) not in BLANKS:
                raise DataError(f"the column {self.name!r} holds numbers, but one cell is {value!r}")
        return list(map(_reading, found))

    def cell(self, value: float) -> Any:
        """A value that is not missing, as evidence for a query."""
        if self.kind == "category":
            return self.states[int(value)]
        return bool(value) if self.kind == "flag" else float(value)


def column_names(frame: pd.DataFrame) -> list[str]:
    return [str(name) if str(name).strip() else f"x{at}" for at, name in enumerate(frame.columns)]


def describe(frame: pd.DataFrame) -> tuple[Column, ...]:
    names = column_names(frame)
    if twice := [name for name, again in zip(names, pd.Index(names).duplicated(), strict=True) if again]:
        raise DataError(f"two columns are named {twice[0]!r}")
    return tuple(Column.of(name, frame.iloc[:, at]) for at, name in enumerate(names))


def read(columns: Sequence[Column], frame: pd.DataFrame) -> Floats:
    """(rows, columns). A category that the column does not know counts as missing."""
    return np.array([column.read(frame.iloc[:, at]) for at, column in enumerate(columns)]).T


def filled(values: Floats, rng: np.random.Generator) -> Floats:
    """With each gap drawn from the rest of its column, which is what a gap means to a diagram."""
    values = values.copy()
    for cells in values.T:
        gaps = np.isnan(cells)
        cells[gaps] = 0 if gaps.all() else rng.choice(cells[~gaps], gaps.sum())
    return values


def text(value: object) -> str:
    """The name of a category or a class. A gap turns a column of 1 into 1.0, so those are one name."""
    name = number_text(float(value)) if isinstance(value, float | np.floating) else str(value)
    return name if name.strip() else ""


def _distinct(name: str, cells: "pd.Series[Any]") -> tuple[Ints, list[Any]]:
    try:
        codes, found = pd.factorize(cells)
    except TypeError as error:
        raise CellError(
            f"in the column {name!r}, each argument must be a string or a number: {error}"
        ) from None
    return codes, list(found)


def _reading(value: Any) -> float:
    try:
        return float(value if isinstance(value, Real) else str(value))
    except ValueError:
        return np.nan
