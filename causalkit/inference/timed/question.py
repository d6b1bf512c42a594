"""Findings and targets as bounds on the nodes of a network."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...arrays import Floats
from ...model import Condition, ImpossibleEvidence
from ..evidence import Findings
from .guide import above, guided, scouting
from .network import ABSENCE, ALWAYS, NEVER, SOURCE, START, Builder, mission_seconds
from .walks import SEEN

_NEARBY = 0.05
"""A guess at the probability that a walk leads to a node that an earlier alarm has fixed."""


class Question:
    """`targets` has a node for each answer, and `columns` the answers of each event."""

    def __init__(self, findings: Findings, names: Sequence[str]) -> None:
        assert findings.timing
        self.findings, self.ahead, events = findings, findings.timing.ahead, findings.diagram.events
        basic = [key for key in findings.weights if isinstance(key, str) and events[key].basic]
        priors = {name: self._prior(name) for name in basic if name not in findings.forced}
        windows = {name: self._window(name) for name in priors if name in findings.onsets}
        builder = Builder(findings.diagram, findings.forced, priors, windows)
        self.observed = {
            key: self._observe(builder, key, weights)
            for key, weights in findings.weights.items()
            if key not in priors
        }
        """For each finding the nodes that it bounds, with one that has begun first."""
        self.columns: dict[str, range] = {}
        nodes: list[int] = []
        for event in map(events.__getitem__, names):
            states = range(event.size) if event.states else [1]
            self.columns[event.name] = range(len(nodes), len(nodes) + len(states))
            nodes += [builder.states(event, [state], self.ahead) for state in states]
        self.targets = np.array(nodes, dtype=np.int64)
        self.network = builder.finish()
        self.model = guided(self.network)
        self.scouting = scouting(self.network)
        self.bounds = builder.bounds
        begun = sorted((high, low, node) for node, (low, high) in self.bounds.items() if high <= 0)
        self.seen = np.zeros(len(begun), SEEN)
        """The onsets to explain, oldest first."""
        for field, column in zip(("high", "low", "node"), zip(*begun, strict=True), strict=False):
            self.seen[field] = column
        self.seen["mission"], self.seen["nearby"][1:] = self.network.mission, _NEARBY
        self.known = self._known(priors)

    @property
    def until(self) -> float:
        """How far to simulate. A condition that is judged in the end may need all of time."""
        nodes, edges, _ = self.network.arrays
        is_slow = np.zeros(len(nodes), dtype=np.bool_)
        is_slow[edges["effect"][nodes["threshold"][edges["cause"]] > 0]] = True
        is_slow[edges["effect"][edges["sigma"] > 0]] = True
        judged = edges["cause"][nodes["horizon"][edges["effect"]] == math.inf]
        return math.inf if is_slow[judged[nodes["threshold"][judged] > 0]].any() else self.ahead

    def refute(self) -> None:
        """Raise ImpossibleEvidence if logic, or the order of the onsets, rules the findings out."""
        nodes, edges, _ = self.network.arrays
        findings, kinds = self.findings, nodes["threshold"]
        earliest = np.where(kinds == SOURCE, nodes["low"], np.where(kinds == ABSENCE, START, np.inf))
        rank = (nodes["first"] + kinds - 1)[
            gates := np.flatnonzero((kinds > 0) & (nodes["stop"] > nodes["first"]))
        ]
        for _ in range(len(nodes)):
            arrivals = earliest[edges["cause"]]
            arrivals = arrivals[np.lexsort((arrivals, edges["effect"]))]
            new = np.maximum(arrivals[rank], nodes["low"][gates])
            if (new == earliest[gates]).all():
                break
            earliest[gates] = new
        late = [key for key, own in self.observed.items() if (earliest[own] >= nodes["high"][own]).any()]
        if late:
            key = min(late, key=lambda key: nodes["high"][self.observed[key]].min())
            raise self._impossible(key, "nothing that could cause it can have begun by then")
        # What has begun holds in the end, and what has not may yet come.
        lasting = {
            key: weights
            for key, weights in findings.weights.items()
            if key not in self.observed
            or (isinstance(key, str) and weights[-1] and weights == sorted(weights))
        }
        if lasting and (error := replace(findings, weights=lasting).impossible()).clash:
            raise error

    def _prior(self, name: str) -> list[float]:
        """What is known of a basic event goes into its prior."""
        event = self.findings.diagram.events[name]
        weighed = np.multiply(event.prior or 1.0, self.findings.weights[name])
        if not weighed.any():
            raise self._impossible(name, "its prior rules that out")
        return [float(weight) for weight in weighed / weighed.sum()]

    def _window(self, key: Condition) -> tuple[float, float]:
        low, high = self.findings.onsets[key]
        if high <= -(mission := mission_seconds(self.findings.diagram)):
            raise self._impossible(key, f"that is before the Mission of {mission / 3600:g} h that ends now")
        return max(low, -mission), high

    def _impossible(self, key: Condition, why: str) -> ImpossibleEvidence:
        value = self.findings.evidence.get(key, "ruled out in part by a likelihood")
        return ImpossibleEvidence(f"impossible evidence: {key} = {value}, but {why}", clash={key: value})

    def _observe(self, builder: Builder, key: Condition, weights: Sequence[float]) -> list[int]:
        event = builder.events[key] if isinstance(key, str) else None
        begun = self._window(key) if key in self.findings.onsets else (-math.inf, 0.0)
        allowed = [state for state, weight in enumerate(weights) if weight]
        if not allowed:
            raise self._impossible(key, "its likelihoods leave it no state")

        def being(states: Sequence[int]) -> int:
            if event:
                return builder.states(event, states, 0.0)
            return builder.gate(1, [builder.condition(key, 0.0, not state) for state in states])

        found = []
        if event and event.basic:
            return [builder.bound(being(allowed), *begun)]
        if allowed[0]:
            found.append(builder.bound(being(range(allowed[0], len(weights))), *begun))
        if allowed[-1] < len(weights) - 1:
            found.append(builder.bound(being(range(allowed[-1] + 1, len(weights))), 0.0, math.inf))
        if min(weights[allowed[0] : allowed[-1] + 1]) < 1:
            # A likelihood is an observed effect of the event, which each state has with its weight.
            ways = [builder.gate(2, [being([state]), *builder.group([weights[state]])]) for state in allowed]
            found.append(builder.bound(builder.gate(1, ways), -math.inf, 0.0))
        return found

    def _known(self, priors: dict[str, list[float]]) -> Floats:
        """The answers that need no sample; NaN for the others."""
        findings, nodes = self.findings, self.network.nodes
        is_observed = np.zeros(len(nodes), dtype=np.bool_)
        is_observed[list(self.bounds)] = True
        informed, known = above(self.network, is_observed), np.full(len(self.targets), np.nan)
        for name, columns in self.columns.items():
            event, weights = findings.diagram.events[name], findings.weights.get(name, [])
            states: Sequence[float] | None = None
            if name in findings.forced:
                states = [state == findings.forced[name] for state in range(event.size)]
            elif event.basic and not any(
                informed[node] for node in self.network.levels[name] if node > NEVER
            ):
                states = priors.get(name) or event.prior
            elif np.count_nonzero(weights) == 1 and (event.basic or weights[-1] or not self.ahead):
                states = [weight > 0 for weight in weights]
            if states:
                known[columns.start : columns.stop] = states[-len(columns) :]
        return np.where(self.targets <= NEVER, self.targets == ALWAYS, known)
