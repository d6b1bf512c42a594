"""A table of records as the distinct rows of evidence in it."""

import numpy as np
import pandas as pd

from ..diagnosis.scenarios import Rows
from ..inference import frames
from ..inference.circuit import Circuit, Ints
from ..inference.evidence import gather
from ..inference.methods import impossible
from ..model import Diagram, EvidenceError, ImpossibleEvidence
from ..model.names import Names
from .parameters import with_priors


class Records:
    """The distinct rows, sorted so that neighbours agree on much, and how often each is repeated."""

    def __init__(self, diagram: Diagram, circuit: Circuit, frame: pd.DataFrame) -> None:
        if not isinstance(frame, pd.DataFrame):
            raise EvidenceError(f"the records must be a pandas DataFrame, not a {type(frame).__name__}")
        self._diagram, self._circuit, self._index = diagram, circuit, frame.index
        events, labels = diagram.events, [str(column) for column in frame.columns]
        self.ignored = tuple(label for label in labels if diagram.find(label) is None)
        present = {diagram.find(label) for label in labels}
        unseen = Names([name for name in events if name not in present])
        for label in self.ignored:
            if "did you mean" in (hint := unseen.hint(label)):
                raise EvidenceError(f"the column {label!r} is not an event{hint} If not, drop the column")
        positions = frames.match_columns(diagram, labels, [name for name in events if name in present])
        self._columns = {
            name: frames.read_column(events[name], frame.iloc[:, at]) for name, at in positions.items()
        }
        self._columns = {name: found for name, found in self._columns.items() if (found.which >= 0).any()}
        if not self._columns:
            raise EvidenceError(f"the records observe no event of the diagram{unseen.hint('')}")
        first, kind = frames.distinct_rows(list(self._columns.values()), len(frame))
        order = np.lexsort([column.which[first] for column in self._columns.values()])
        self._first = first[order]
        self.repeats = np.bincount(kind)[order].astype(np.float64)
        self.weighed = np.array([node for name in self._columns for node in circuit.nodes[name]])

    def __len__(self) -> int:
        return len(self._first)

    def rows(self, span: slice) -> Rows:
        events, first = self._diagram.events, self._first[span]
        weights = [
            frames.state_weights(events[name], column, first) for name, column in self._columns.items()
        ]
        return self.weighed, np.concatenate(weights, axis=1)

    def refusal(self, rows: Ints) -> ImpossibleEvidence:
        """The error for distinct rows that the diagram does not allow, with the clash in the earliest."""
        row, events = self._first[rows].min(), self._diagram.events
        seen = {
            name: (events[name].states or (False, True))[values[which[row]]]
            for name, (values, which) in self._columns.items()
            if which[row] != frames.UNSEEN
        }
        error = impossible(gather(with_priors(self._diagram), seen), self._circuit)
        return ImpossibleEvidence(
            f"{self._index.name or 'row'} {self._index[row]}: {error.message} "
            f"({self.repeats[rows].sum():,.0f} of {len(self._index):,} records are impossible). "
            "A probability of 0 or 1 is never changed: add a leak, weaken a link, or drop these records",
            error.clash,
        )
