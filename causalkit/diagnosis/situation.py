"""The evidence and the faults, in the form that every part of a diagnosis works on."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cached_property

import numpy as np

from ..arrays import Floats
from ..inference import SIGNED_ROWS_PER_RUN, Answers, Budget, Effort, Evaluator, Findings, Prepared, Weights
from ..model import Condition, TooLarge

_WIDER = 4


class Situation:
    """Faults go by their position in `faults`. A table has a row for each, and a column for each state."""

    def __init__(self, findings: Findings, seconds: float) -> None:
        self.findings, self.diagram, self.weights, self.seconds = (
            findings,
            findings.diagram,
            findings.weights,
            seconds,
        )
        self.evaluator = Evaluator(self.diagram, findings.forced)
        self.faults = [
            self.diagram.events[name] for name in self.diagram.faults if name not in findings.forced
        ]
        self.position = {event.name: at for at, event in enumerate(self.faults)}
        self.normal = np.array([event.normal for event in self.faults], dtype=np.int64)
        self.prior: Floats = np.zeros((len(self.faults), max([2, *(event.size for event in self.faults)])))
        for row, event in zip(self.prior, self.faults, strict=True):
            row[: event.size] = event.prior

    def names(self, faults: Iterable[int]) -> list[str]:
        return [self.faults[at].name for at in faults]

    def seen(self, name: str, state: int) -> Weights:
        """The weights that fix a state, to be laid over `weights`. Likelihoods on it still count."""
        weights = self.weights.get(name) or [1.0] * self.diagram.events[name].size
        return {name: [weight * (other == state) for other, weight in enumerate(weights)]}

    def above(self, conditions: Iterable[Condition]) -> list[int]:
        """The faults that these depend on. Evidence on them leaves any other at its prior."""
        causes = self.diagram.ancestors(conditions, self.findings.forced)
        return sorted(self.position[name] for name in causes if name in self.position)

    @cached_property
    def involved(self) -> list[int]:
        return self.above(self.weights)

    @cached_property
    def exact(self) -> Answers:
        """For the `involved` faults. Raises TooLarge if the evidence has no exact answer within reach."""
        if self.diagram.tables:  # `answer` also tries them whole where links outweigh them
            effort = Effort("exact", seconds=self.seconds)
            return self.evaluator.answer(self.weights, self.names(self.involved), effort)
        return self._prepared.run(self._prepared.layout.stacked([self.weights]))

    @cached_property
    def _prepared(self) -> Prepared:
        return self.evaluator.prepare((), self.names(self.involved), self.weights, seconds=self.seconds)

    def runs(self, rows: float) -> float:
        """How many single runs take as long as so many rows, at most."""
        return max(1, rows / (1 if self.diagram.tables else SIGNED_ROWS_PER_RUN))

    def shared(
        self, keys: Iterable[Condition], targets: Sequence[Condition], given: Weights, rows: int, spare: float
    ) -> Prepared | None:
        """One plan for many rows of weights on `keys`, unless it is much wider than that of the evidence.

        A run may take `_WIDER` times as long, and `spare` seconds more.
        """
        with suppress(TooLarge), Budget.share(1 / 4):
            limit = _WIDER * self._prepared.plan.cost + spare
            return self.evaluator.prepare(keys, targets, given, runs=self.runs(rows), seconds=limit)
        return None

    @property
    def log_evidence(self) -> float:
        return float(self.exact.log_evidence[0])

    @cached_property
    def posterior(self) -> Floats:
        found, [table] = self.prior.copy(), self.exact.table
        found[self.involved, : table.shape[1]] = table
        for row, event in zip(found, self.faults, strict=True):
            if event.name in self.findings.evidence:
                row[:] = np.arange(len(row)) == row.argmax()
        return found
