"""A diagram lowered to nodes that each have an onset, in seconds from now.

A *source* is a state of a basic event, or a leak. The sources of one *group* exclude each other, and one that
occurs begins at a time uniform over its window. An *absence* holds from the start unless its one input begins
by its horizon. Any other node begins when the `threshold`-th of its edges arrives. An edge is a link, with a
strength and a lognormal delay, or is certain and instant.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ...arrays import Ints
from ...model import Condition, Event, Gate, Link, Not, Snapshot, Xor
from ...model.conditions import event_of, events_in, threshold
from ...model.loops import components

Table: TypeAlias = NDArray[Any]

START = -1e12
"""Stands for "from the start": before any mission, yet finite, so that delays still put events in order."""
SOURCE, ABSENCE = 0, -1
"""In place of a threshold."""
ALWAYS, NEVER = 0, 1
"""Two nodes that every network has."""
DAY = 86400.0
_Z95 = 1.6448536269514722

NODE = np.dtype(
    [
        *((name, "i4") for name in ("threshold", "first", "stop", "first_out", "stop_out", "stratum")),
        *((name, "i4") for name in ("group", "group_stop")),
        *((name, "f8") for name in ("prior", "low", "high", "horizon")),
        *((name, "f8") for name in ("odds", "tilted", "tilted_none", "likely", "origin", "aim", "saving")),
        *((name, "i4") for name in ("dated_by", "helps")),
    ]
)
"""`low` and `high` are a source's window, and for other nodes what the evidence says of the onset.

The edges into a node are first:stop, and those out of it are `readers`[first_out:stop_out]. An absence lies
in a later `stratum` than its input. The fields from `odds` on steer the sampler: see `guide`.
"""
EDGE = np.dtype(
    [("cause", "i4"), ("effect", "i4"), *((name, "f8") for name in ("strength", "mu", "sigma", "spread"))]
)
"""`mu` and `sigma` are those of the delay's logarithm. An instant edge has a `sigma` of 0.

`spread` is the seconds from the delay's 5th percentile to its 95th.
"""


@dataclass(frozen=True, eq=False)
class Network:
    diagram: Snapshot
    nodes: Table
    edges: Table
    readers: Ints
    """(edges,) The edges, by cause."""
    links: Sequence[Link | None]
    """The link that each edge stands for, if any."""
    origins: Mapping[int, tuple[str, int] | Link]
    """For a source, the basic event and its state, or the leak."""
    levels: Mapping[str, Sequence[int]]
    """For an effect the nodes "state 1 or higher" and so on; for a basic event a node for each state."""
    mission: float

    @property
    def arrays(self) -> tuple[Table, Table, Ints]:
        return self.nodes, self.edges, self.readers


class Builder:
    """Lowers a diagram. `priors` and `windows` replace those of basic events."""

    def __init__(
        self,
        diagram: Snapshot,
        do: Mapping[str, int],
        priors: Mapping[str, Sequence[float]],
        windows: Mapping[str, tuple[float, float]],
    ) -> None:
        self.diagram, self.events = diagram, dict(diagram.events)
        self.mission = mission_seconds(diagram)
        self.thresholds: list[int] = []
        self.inputs: list[list[tuple[int, float, Link | None]]] = []
        self.sources: list[tuple[int, int, int, float, float, float]] = []
        self.horizons: dict[int, float] = {}
        self.bounds: dict[int, tuple[float, float]] = {}
        self.origins: dict[int, tuple[str, int] | Link] = {}
        self.levels: dict[str, list[int]] = {}
        self._known: dict[tuple[float, ...], int] = {}
        self._loop = {name: loop for loop in map(set, diagram.loops) for name in loop}
        self.group([1.0])
        self._node(1, [])
        for name, event in self.events.items():
            if name in do:
                states = range(event.size) if event.basic else range(1, event.size)
                holds = [state == do[name] or (state < do[name] and not event.basic) for state in states]
                self.levels[name] = [ALWAYS if one else NEVER for one in holds]
            elif event.basic:
                self._basic(event, priors.get(name) or event.prior, windows.get(name))
            else:
                self.levels[name] = [self._node(1, []) for _ in range(1, event.size)]
        for link in diagram.links:
            if link.effect not in do:
                self._link(link)

    def group(self, priors: Sequence[float], window: tuple[float, float] = (START, START)) -> list[int]:
        first = len(self.thresholds)
        nodes = [self._node(SOURCE, []) for _ in priors]
        self.sources += [(node, first, nodes[-1] + 1, priors[node - first], *window) for node in nodes]
        return nodes

    def gate(self, count: int, inputs: Sequence[int]) -> int:
        """The node that begins with the `count`-th of `inputs`."""
        count -= inputs.count(ALWAYS)
        inputs = [node for node in inputs if node > NEVER]
        if not 0 < count <= len(inputs):
            return ALWAYS if count <= 0 else NEVER
        if len(inputs) == 1:
            return inputs[0]
        if (key := (count, *sorted(inputs))) not in self._known:
            self._known[key] = self._node(count, inputs)
        return self._known[key]

    def absence(self, node: int, horizon: float = math.inf) -> int:
        if node <= NEVER:
            return NEVER - node
        if (key := (ABSENCE, node, horizon)) not in self._known:
            self._known[key] = self._node(ABSENCE, [node])
            self.horizons[self._known[key]] = horizon
        return self._known[key]

    def states(self, event: Event, states: Sequence[int], horizon: float) -> int:
        """The node for being in one of these states at the horizon, if it begins by then."""
        levels = self.levels[event.name]
        if event.role == "fault" and event.normal in states:
            others = [node for state, node in enumerate(levels) if state not in states]
            return self.absence(self.gate(1, others)) if levels[event.normal] != ALWAYS else ALWAYS
        if event.basic:
            return self.gate(1, [levels[state] for state in states])
        levels = [ALWAYS, *levels, NEVER]
        lows = [state for state in states if state - 1 not in states]
        highs = [state + 1 for state in states if state + 1 not in states]
        spans = zip(lows, highs, strict=True)
        return self.gate(1, [self.gate(2, [levels[a], self.absence(levels[b], horizon)]) for a, b in spans])

    def condition(self, condition: Condition, horizon: float, negate: bool = False, effect: str = "") -> int:
        """Negation is pushed down to the events, and judged at the horizon. `effect` is what it causes."""
        if isinstance(condition, str) and not negate and not self.events[condition].normal:
            return self.levels[condition][-1]
        if isinstance(condition, Not):
            return self.condition(condition.inputs[0], horizon, not negate, effect)
        if not isinstance(condition, Gate):
            event = self.events[event_of(condition)]
            states = [state for state in range(event.size) if event.holds(condition, state) != negate]
            node = self.states(event, states, horizon)
        elif isinstance(condition, Xor) and len(condition.inputs) > 1:
            even, odd = ALWAYS, NEVER
            for item in condition.inputs:
                no, yes = (self.condition(item, horizon, sign, effect) for sign in (True, False))
                even, odd = (
                    self.gate(1, [self.gate(2, [same, no]), self.gate(2, [other, yes])])
                    for same, other in ((even, odd), (odd, even))
                )
            node = even if negate else odd
        else:
            inputs = [self.condition(item, horizon, negate, effect) for item in condition.inputs]
            node = self.gate(
                len(inputs) - threshold(condition) + 1 if negate else threshold(condition), inputs
            )
        if effect and self._is_normal(condition) != negate and not self._is_timeless(node):
            # Inside its own loop a condition cannot wait for the end, of which it is a cause.
            is_looped = not self._loop.get(effect, set()).isdisjoint(events_in(condition))
            return node if is_looped else self.absence(self.absence(node))
        return node

    def bound(self, node: int, low: float, high: float) -> int:
        """Say that a node began between two times. Returns the node that carries this."""
        if node <= NEVER or self.thresholds[node] < 1:
            node = self._node(1, [node])
        before = self.bounds.get(node, (low, high))
        self.bounds[node] = max(low, before[0]), min(high, before[1])
        return node

    def finish(self) -> Network:
        size, default = len(self.thresholds), self.diagram.delay
        flat = [(effect, *edge) for effect, edges in enumerate(self.inputs) for edge in edges]
        effects, causes, strengths, links = zip(*flat, strict=True) if flat else ((), (), (), ())
        nodes, edges = np.zeros(size, NODE), np.zeros(len(flat), EDGE)
        edges["cause"], edges["effect"], edges["strength"] = causes, effects, strengths
        logs = np.log([(link.delay or default) if link else (1, 1) for link in links]).reshape(-1, 2)
        edges["mu"], edges["sigma"] = logs.mean(axis=1), (logs[:, 1] - logs[:, 0]) / (2 * _Z95)
        edges["spread"] = np.exp(logs[:, 1]) - np.exp(logs[:, 0])
        readers = np.argsort(edges["cause"], kind="stable")
        into = np.searchsorted(edges["effect"], np.arange(size + 1))
        out = np.searchsorted(edges["cause"][readers], np.arange(size + 1))
        nodes["first"], nodes["stop"], nodes["first_out"], nodes["stop_out"] = (
            into[:-1],
            into[1:],
            out[:-1],
            out[1:],
        )
        nodes["threshold"], nodes["low"], nodes["high"] = self.thresholds, -np.inf, np.inf
        sources, *columns = zip(*self.sources, strict=True)
        for name, column in zip(("group", "group_stop", "prior", "low", "high"), columns, strict=True):
            nodes[name][list(sources)] = column
        nodes["horizon"][list(self.horizons)] = list(self.horizons.values())
        for node, (low, high) in self.bounds.items():
            nodes["low"][node], nodes["high"][node] = low, high
        if self.horizons:
            nodes["stratum"] = self._strata(list(zip(causes, effects, strict=True)))
        return Network(self.diagram, nodes, edges, readers, links, self.origins, self.levels, self.mission)

    def _node(self, count: int, inputs: Sequence[int]) -> int:
        self.thresholds.append(count)
        self.inputs.append([(node, 1.0, None) for node in inputs])
        return len(self.thresholds) - 1

    def _basic(self, event: Event, prior: Sequence[float] | None, window: tuple[float, float] | None) -> None:
        """A fault's normal state has no node: it is the absence of the others."""
        assert prior
        is_fault = event.role == "fault"
        states = [at for at, p in enumerate(prior) if p and not (is_fault and at == event.normal)]
        window = window or ((-self.mission, 0.0) if is_fault else (START, START))
        nodes = self.group([prior[at] for at in states], window)
        self.levels[event.name] = [
            nodes[states.index(at)] if at in states else NEVER for at in range(event.size)
        ]
        self.origins |= {node: (event.name, state) for node, state in zip(nodes, states, strict=True)}

    def _link(self, link: Link) -> None:
        parameters, levels = self.diagram.parameters, self.levels[link.effect]
        outcomes = parameters.distributions[parameters.position(link)]
        states = [state for state in range(1, len(outcomes)) if outcomes[state]]
        if not states:
            return
        if link.cause is None:
            leaks = self.group([outcomes[state] for state in states], (-self.mission, 0.0))
            self.origins |= dict.fromkeys(leaks, link)
            for state, leak in zip(states, leaks, strict=True):
                for level in levels[:state]:
                    self.inputs[level].append((leak, 1.0, None))
            return
        strength = min(1.0, sum(outcomes[1:]))
        edge = self.condition(link.cause, math.inf, effect=link.effect), strength, link
        if states == [1]:
            self.inputs[levels[0]] += [edge] * (edge[0] != levels[0])
            return
        # The levels share the link's one delay, and a draw of their own says how far it reaches.
        arrival = self._node(1, [])
        self.inputs[arrival].append(edge)
        reach = self.group([outcomes[state] / strength for state in states]) if states[1:] else [ALWAYS]
        for level, node in enumerate(levels[: states[-1]], 1):
            enough = [one for state, one in zip(states, reach, strict=True) if state >= level]
            reached = arrival if enough == reach else self.gate(2, [arrival, self.gate(1, enough)])
            self.inputs[node].append((reached, 1.0, None))

    def _is_normal(self, condition: Condition) -> bool:
        """Whether a normal plant meets a condition."""
        if not isinstance(condition, Gate):
            event = self.events[event_of(condition)]
            return event.holds(condition, event.normal)
        count = sum(map(self._is_normal, condition.inputs))
        if isinstance(condition, Not | Xor):
            return count % 2 == isinstance(condition, Xor)
        return count >= threshold(condition)

    def _is_timeless(self, node: int) -> bool:
        """Whether a node can be seen to hold from the start or never."""
        if self.thresholds[node] == SOURCE:
            origin = self.origins.get(node)
            return not isinstance(origin, Link) and not (origin and self.events[origin[0]].role == "fault")
        key = (self.thresholds[node], *sorted(cause for cause, _, _ in self.inputs[node]))
        is_gate = self._known.get(key) == node
        return node == NEVER or node in self.horizons or (is_gate and all(map(self._is_timeless, key[1:])))

    def _strata(self, edges: list[tuple[int, int]]) -> list[int]:
        strata = [0] * len(self.thresholds)
        for block in components(len(strata), edges):
            below = max((strata[cause] for node in block for cause, _, _ in self.inputs[node]), default=0)
            for node in block:
                strata[node] = below + (node in self.horizons)
        return strata


def mission_seconds(diagram: Snapshot) -> float:
    return DAY if diagram.mission_time is None else 3600 * diagram.mission_time
