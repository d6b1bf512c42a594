"""Tables of observations, one case to a row, as states and weights."""

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..model import Diagram, Event, EvidenceError
from ..model.names import Names
from .circuit import Floats, Ints
from .evidence import read_state

if TYPE_CHECKING:
    import pandas as pd

UNSEEN = -1


class Column(NamedTuple):
    """The distinct values in a column, and which one each row has; UNSEEN for an empty cell."""

    values: list[Any]
    which: Ints


def match_columns(diagram: Diagram, columns: Sequence[Hashable], observed: Sequence[str]) -> dict[str, int]:
    """The position of each observed event's column.

    Columns that are not events, such as a time stamp, are let be only when none can be a misspelt event.
    """
    found: dict[str, int] = {}
    others = []
    for position, column in enumerate(columns):
        name = diagram.find(str(column))
        if name is None:
            others.append(str(column))
        elif name not in observed:
            raise EvidenceError(f"the column {column!r} is not among the events that the engine observes")
        elif found.setdefault(name, position) != position:
            raise EvidenceError(f"{name!r} has two columns")
    if others and (missing := [name for name in observed if name not in found]):
        raise EvidenceError(f"the column {others[0]!r} is not an event{Names(missing).hint(others[0])}")
    return found


def read_column(event: Event, cells: "pd.Series[Any]", readings: bool = False) -> Column:
    """The values are the event's states by number, or with `readings`, evidence as a query takes it."""
    import pandas as pd

    if event.cuts and cells.dtype.kind in "iuf" and not readings:
        numbers = cells.to_numpy(dtype=np.float64, na_value=np.nan)
        edges = [np.nextafter(cut.value, np.inf) if cut.strict else cut.value for cut in event.cuts]
        states = np.where(np.isnan(numbers), UNSEEN, np.searchsorted(edges, numbers, side="right"))
        return Column(list(range(event.size)), states)
    which, distinct = pd.factorize(cells)
    values: dict[Any, int] = {}
    positions = []
    for index, cell in enumerate(distinct.tolist()):
        try:
            blank = isinstance(cell, str) and not cell.strip()
            positions.append(
                UNSEEN if blank else values.setdefault(read_state(event, cell)[readings], len(values))
            )
        except EvidenceError as error:
            row = cells.index[int(np.argmax(which == index))]
            raise EvidenceError(f"{cells.index.name or 'row'} {row}: {error}") from None
    return Column(list(values), np.array([*positions, UNSEEN])[which])


def distinct_rows(columns: Sequence[Column], rows: int) -> tuple[Ints, Ints]:
    """(the first row of each kind, the kind of each row)."""
    import pandas as pd

    key, kinds = np.zeros(rows, dtype=np.int64), 1
    for values, which in columns:
        if kinds * (len(values) + 1) >= 2**62:
            key, kinds = pd.factorize(key)[0], rows
        key, kinds = key * (len(values) + 1) + which + 1, kinds * (len(values) + 1)
    kind, found = pd.factorize(key)
    first = np.empty(len(found), dtype=np.int64)
    first[kind[::-1]] = np.arange(rows)[::-1]
    return first, kind


def state_weights(event: Event, column: Column, rows: Ints) -> Floats:
    """(rows, the event's nodes, 2): the weights that say what these rows observed."""
    state = np.array([*column.values, UNSEEN])[column.which[rows], None]
    allowed = (state == np.arange(event.size)) | (state == UNSEEN)
    if not event.states:
        return np.asarray(allowed[:, None, :], dtype=np.float64)
    return np.stack([np.ones(allowed.shape), allowed], axis=2)
