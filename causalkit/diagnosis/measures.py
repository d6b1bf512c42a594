"""Importance measures, and the derivatives of an answer."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import astuple, dataclass, fields
from typing import TYPE_CHECKING, Any

import numpy as np

from ..inference.circuit import Circuit, Floats, lower
from ..inference.evidence import Evidence, gather
from ..inference.methods import impossible
from ..inference.sources import Likelihood, Source
from ..model import Compare, Condition, Diagram, Event, EvidenceError, Link
from ..model.conditions import event_of
from .checks import top_event
from .graph import normal_state
from .scenarios import Weights, batches, stacked

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Measures:
    """How much a failure x matters to an event T. Every probability is given the evidence, if any."""

    probability: float
    """P(x)"""
    birnbaum: float
    """P(T | x) - P(T | not x)"""
    criticality: float
    """birnbaum * P(x) / P(T)"""
    diagnostic: float
    """P(x | T)"""
    raw: float
    """Risk achievement worth: P(T | x) / P(T)"""
    rrw: float
    """Risk reduction worth: P(T) / P(T | not x), which is infinite if T needs x."""


@dataclass(frozen=True, repr=False, eq=False)
class Importance(Mapping[str, Any]):
    """For each basic event its `Measures`, or `{state: Measures}`; the most critical first.

    An event that the evidence fixes has none.
    """

    diagram: Diagram
    event: Condition
    probability: float
    """Of `event`."""
    basics: Mapping[str, Any]
    links: Mapping[Link, Any]
    """The same for each link and leak."""
    derivatives: Mapping[str | Link, Any]
    """Of `probability`, by each prior and strength: a number, or a number for each state or threshold."""

    def __getitem__(self, name: str) -> Any:
        return self.basics[self.diagram.find(name) or name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.basics)

    def __len__(self) -> int:
        return len(self.basics)

    def _rows(self) -> Iterator[tuple[str, str, Measures]]:
        for name, found in self.basics.items():
            for state, measures in found.items() if isinstance(found, dict) else [("true", found)]:
                yield name, state, measures

    def to_pandas(self) -> "pd.DataFrame":
        """One row for each basic event or abnormal state."""
        import pandas as pd

        rows = [(name, state, *astuple(measures)) for name, state, measures in self._rows()]
        columns = ["event", "state", *(field.name for field in fields(Measures))]
        return pd.DataFrame(rows, columns=columns).set_index("event")

    def __repr__(self) -> str:
        rows = list(self._rows())
        lines = [f"P({self.event}) = {self.probability:.6g}"]
        lines.append("  " + "".join(f"{field.name:<13}" for field in fields(Measures)).rstrip())
        for name, state, measures in rows[:20]:
            label = f"{name}: {state}" if self.diagram.events[name].states else name
            lines.append("  " + "".join(f"{value:<13.5g}" for value in astuple(measures)) + label)
        return "\n".join(lines + [f"  ... and {len(rows) - 20:,} more"] * (len(rows) > 20))


def importance(
    diagram: Diagram,
    event: Condition,
    evidence: Evidence | None = None,
    *,
    likelihood: Likelihood | None = None,
    do: Evidence | None = None,
    sources: Iterable[Source] = (),
) -> Importance:
    """How much each basic event and link matters to the probability of an event or a condition. Exact."""
    findings = gather(diagram, evidence, likelihood, do, sources)
    top = top_event(diagram, event)
    circuit = lower(diagram, findings.forced, [*findings.weights, top])
    weighed, weights = findings.on(circuit)
    given = dict(zip(weighed.tolist(), weights.tolist(), strict=True))
    node = circuit.nodes[top][0]
    scenarios = [given, given | {node: [0.0, given.get(node, [1.0, 1.0])[1]]}]
    without, within = (_ratios(circuit, scenario) for scenario in scenarios)
    if without is None:
        raise impossible(findings, circuit)
    if within is None:
        raise EvidenceError(f"'{top}' cannot happen here, so its importance measures would be 0 / 0")
    answer = min(1.0, math.exp(within[0] - without[0]))

    thresholds: dict[str, list[Compare]] = {}
    for what in diagram.priors:
        if isinstance(what, Compare) and diagram.events[event_of(what)].cuts:
            thresholds.setdefault(what.event, []).append(what)
    measures: dict[Any, Any] = {}
    derivatives: dict[str | Link, Any] = {}
    for choice, origin in enumerate(circuit.origin):
        slots = slice(circuit.first_slot[choice], circuit.first_slot[choice + 1])
        subject = diagram.events[origin if isinstance(origin, str) else origin.effect]
        if isinstance(origin, str) and subject.prior is None:
            continue
        before, after = without[1][slots], within[1][slots]
        derivatives[origin] = _derivatives(
            subject, answer * (after - before), thresholds.get(subject.name, [])
        )
        if found := _measures(subject, answer, circuit.chance[slots], before, after):
            measures[origin] = found if subject.states else found["true"]

    def criticality(origin: object) -> float:
        found = measures[origin]
        parts: Iterable[Measures] = found.values() if isinstance(found, dict) else [found]
        return -max(part.criticality for part in parts)

    ranked = sorted(measures, key=criticality)
    basics = {origin: measures[origin] for origin in ranked if isinstance(origin, str)}
    links = {origin: measures[origin] for origin in ranked if isinstance(origin, Link)}
    return Importance(diagram, top, answer, basics, links, derivatives)


def _ratios(circuit: Circuit, given: Weights) -> tuple[float, Floats] | None:
    """log P(given), and P(given | outcome) / P(given) for each slot; None if what is given is impossible."""
    [batch] = batches(circuit, lambda _: stacked([given]), 1, ratios=True)
    (log_evidence,), _, found = batch.run()
    if log_evidence == -math.inf:
        return None
    assert found is not None
    # A ratio that is small beside its choice's largest may come of a subtraction. A run with that outcome
    # made certain gives all its digits, and tells it from zero.
    largest = np.ones(len(circuit.origin))
    np.maximum.at(largest, circuit.choice, found[0])
    for slot in np.flatnonzero((found[0] < 1e-6 * largest[circuit.choice]) & (circuit.chance > 0)):
        chance = np.where(circuit.choice == circuit.choice[slot], 0.0, circuit.chance)
        chance[slot] = 1
        found[0, slot] = math.exp(batch.run(chance).log_evidence[0] - log_evidence)
    return float(log_evidence), found[0]


def _derivatives(event: Event, slopes: Floats, thresholds: list[Compare]) -> Any:
    """A state gains at the cost of the first state; a threshold trades the two intervals that meet at it."""
    if event.cuts:
        spans = ((test, *event.span(test)) for test in thresholds)
        return {test: float(slopes[at] - slopes[at - 1]) * (1 if up else -1) for test, at, _, up in spans}
    found: list[float] = (slopes[1:] - slopes[0]).tolist()
    return dict(zip(event.states[1:], found, strict=True)) if event.states else found[0]


def _measures(
    event: Event, answer: float, chance: Floats, before: Floats, after: Floats
) -> dict[str, Measures]:
    """`before` and `after` are the ratios of each outcome, without and with the event among the evidence."""
    normal, found = normal_state(event), {}
    for state, name in enumerate(event.states or ["false", "true"]):
        if state == normal:
            continue
        rest = np.where(np.arange(event.size) == state, 0.0, chance)
        if not rest @ before:
            rest[normal] = 1
        if before[state] and rest @ before:
            raw, lowered = float(after[state] / before[state]), float(rest @ after / (rest @ before))
            probability = min(1.0, float(chance[state] * before[state]))
            found[name] = Measures(
                probability,
                birnbaum=answer * (raw - lowered),
                criticality=probability * (raw - lowered),
                diagnostic=min(1.0, float(chance[state] * after[state])),
                raw=raw,
                rrw=1 / lowered if lowered else math.inf,
            )
    return found
