"""A table of records as the distinct rows of evidence in it."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import bdtrc

from ..arrays import Floats, Ints
from ..data.binding import Binding, bind, groups
from ..data.columns import row_error
from ..inference import FREE, Evaluator, Layout, Scenarios
from ..model import EvidenceError, ImpossibleEvidence, Place, Snapshot
from ..model.errors import listed

_DRAWS = 4096


class Distinct:
    """Records grouped by their rows of `states`, in an order in which neighbours agree."""

    def __init__(self, states: NDArray[np.integer[Any]]) -> None:
        kind = groups(states.T.astype(np.int64) + 1, len(states))
        first = np.unique(kind, return_index=True)[1]
        order = np.lexsort(states[first].T)
        self.first: Ints = first[order]
        """The first record of each kind."""
        self.kind: Ints = np.argsort(order)[kind]

    def repeats(self, rows: Ints | slice = slice(None)) -> Floats:
        """How many of these records there are of each kind."""
        return np.bincount(self.kind[rows], minlength=len(self.first)).astype(np.float64)


class Records(Distinct):
    """The distinct rows of a table as `scenarios`."""

    def __init__(self, diagram: Snapshot, frame: pd.DataFrame) -> None:
        self.table = bind(diagram, frame)
        self.ignored = self.table.unread
        self.observed = [name for name, column in self.table.columns.items() if (column.which >= 0).any()]
        if not self.observed:
            raise EvidenceError("the records observe no event of the diagram", Place(frame.attrs.get("file")))
        states, layout = states_of(self.table, self.observed), Layout(diagram, self.observed)
        super().__init__(states)
        self.scenarios = Scenarios(layout, layout.observed(states[self.first]))
        check_gaps(diagram, self.observed, states[self.first], self.repeats(), frame)


def states_of(table: Binding, observed: list[str]) -> NDArray[np.int16]:
    """(records, observed)"""
    every = np.arange(len(table.frame))
    return np.array([table.states(name, every) for name in observed], np.int16).T


def refusal(
    diagram: Snapshot, table: Binding, scenarios: Scenarios, first: Ints, kinds: Ints, repeats: Floats
) -> ImpossibleEvidence:
    """The error for kinds of record that the diagram does not allow, with the clash in the earliest."""
    kind = kinds[first[kinds].argmin()]
    seen, weights = table.evidence(first[kind]), scenarios.layout.row(scenarios.weights[kind])
    clash = {
        key: seen.get(str(key), diagram.event(str(key)).values[int(np.argmax(weights[key]))])
        for key in Evaluator(diagram).clash(weights)
    }
    error = row_error(
        ImpossibleEvidence,
        table.frame,
        first[kind],
        "impossible evidence: "
        f"the model rules out {', '.join(f'{key} = {value}' for key, value in clash.items())} "
        f"({repeats[kinds].sum():,.0f} of {repeats.sum():,.0f} records are impossible). "
        "A probability of 0 or 1 is never changed: add a leak, weaken a link, or drop these records",
    )
    error.clash = clash
    return error


def check_gaps(
    diagram: Snapshot, observed: list[str], states: NDArray[np.int16], repeats: Floats, frame: pd.DataFrame
) -> None:
    """Refuse a column filled in only when something is wrong, unless the model expects no better."""
    selective, drawn = [], None
    for name, column in zip(observed, states.T, strict=True):
        event, given = diagram.events[name], repeats[column != FREE].sum()
        found, is_sparse = given - repeats[column == event.normal].sum(), 4 * given < repeats.sum()
        if given < repeats.sum() and found >= (0.75 if is_sparse else 1) * given:
            drawn = drawn or Evaluator(diagram).draw(_DRAWS, np.random.default_rng(0))
            abnormal = ((drawn[name] != event.normal).sum() + 1) / (_DRAWS + 1)
            selective += [repr(name)] * bool(
                bdtrc(found - 1, int(given), abnormal) < (0.05 if is_sparse else 1e-3)
            )
    if selective:
        raise EvidenceError(
            f"the records cannot be missing at random: what they say of {listed(selective, 3)} is "
            "nearly always abnormal or empty, so a fit would take the fault for the rule. Fill in the "
            "normal value where that was found, or drop the column",
            Place(frame.attrs.get("file")),
        )
