"""The evidence and the basic events, in the form that every part of a diagnosis works on."""

from collections.abc import Collection, Iterable
from functools import cached_property

import numpy as np

from ..inference.circuit import Floats, Ints, lower, upstream
from ..inference.evidence import Findings
from ..inference.exact import Totals, plan
from ..inference.problem import Answer
from ..model import Condition, TooLarge
from .graph import normal_state
from .scenarios import agreed, stacked


class Situation:
    """A circuit under evidence. Basic event number i is also its choice number i."""

    def __init__(self, findings: Findings, seconds: float) -> None:
        self.findings, self.seconds = findings, seconds
        self.circuit = circuit = lower(findings.diagram, findings.forced, findings.weights)
        events = findings.diagram.events
        self.basics = [events[origin] for origin in circuit.origin if isinstance(origin, str)]
        self.normal = np.array([normal_state(event) for event in self.basics], dtype=np.int64)
        weighed, weights = findings.on(circuit)
        self.weights: dict[int, list[float]] = dict(zip(weighed.tolist(), weights.tolist(), strict=True))
        self.known = agreed(weighed, weights[None])
        self._basic_of = np.full(circuit.size, -1)
        for at, event in enumerate(self.basics):
            self._basic_of[circuit.planes[event.name]] = at
        sizes = np.array([event.size for event in self.basics], dtype=np.int64)
        self.is_state = np.arange(sizes.max(initial=2)) < sizes[:, None]
        self.prior: Floats = np.zeros(self.is_state.shape)
        self.prior[self.is_state] = circuit.chance[: self.is_state.sum()]

    def nodes(self, basics: Collection[int]) -> Ints:
        """The targets from which `table` reads these basic events."""
        nodes = self.circuit.nodes
        return np.array([node for at in basics for node in nodes[self.basics[at].name]], dtype=np.int64)

    def layout(self, basics: Collection[int]) -> Ints:
        """(events, states) Where each state is among `nodes(basics)`; -1 for false, and -2 for no state."""
        sizes = [self.basics[at].size for at in basics]
        places, start = np.full((len(sizes), self.prior.shape[1]), -2), 0
        for row, at, size in zip(places, basics, sizes, strict=True):
            plain = not self.basics[at].states
            row[0], row[plain:size] = -1, range(start, start + size - plain)
            start += size - plain
        return places

    def seen(self, key: Condition, state: int) -> dict[int, list[float]]:
        """The weights that fix a state, to be laid over `weights`. Likelihoods on it still count."""
        nodes = self.circuit.nodes[key]
        node, value = (nodes[state], True) if len(nodes) > 1 else (nodes[0], bool(state))
        if_false, if_true = self.weights.get(node, (1.0, 1.0))
        return {node: [0.0, if_true] if value else [if_false, 0.0]}

    def above(self, nodes: Iterable[int]) -> list[int]:
        """The basic events that these nodes depend on. Evidence on them leaves any other at its prior."""
        used = np.flatnonzero(upstream(self.circuit, nodes))
        found: list[int] = np.setdiff1d(self._basic_of[used], [-1]).tolist()
        return found

    @cached_property
    def involved(self) -> list[int]:
        return self.above(self.weights)

    @cached_property
    def _totals(self) -> Totals:
        weighed, weights = stacked([self.weights])
        chosen = plan(self.circuit, weighed, self.nodes(self.involved), self.known, seconds=self.seconds)
        return chosen.run(weights)

    @cached_property
    def refusal(self) -> TooLarge | None:
        """Why the evidence has no exact answer within reach, if it has none."""
        try:
            self._totals  # noqa: B018
        except TooLarge as error:
            return error
        return None

    @property
    def log_evidence(self) -> float:
        return float(self._totals.log_evidence[0])

    @cached_property
    def posterior(self) -> Floats:
        """(basic events, states)"""
        found = self.prior.copy()
        found[self.involved] = table(self._totals.marginals, self.layout(self.involved))[0]
        for row, event in zip(found, self.basics, strict=True):
            if event.name in self.findings.evidence:
                row[:] = np.arange(len(row)) == row.argmax()
        return found

    def answer(self) -> Answer | None:
        """`posterior`, for the nodes of all the basic events. None if the evidence is impossible."""
        if self.log_evidence == -np.inf:
            return None
        mean = self.posterior[self.layout(range(len(self.basics))) >= 0]
        return Answer("exact", mean, mean, mean, log_evidence=self.log_evidence)


def table(marginals: Floats, layout: Ints) -> Floats:
    """(rows, events, states) from (rows, targets)."""
    found: Floats = np.where(layout >= 0, marginals[:, layout.clip(0)], 0.0)
    plain = layout[:, 0] == -1
    found[:, plain, 0] = (1 - found[:, plain, 1]).clip(0)
    return found
