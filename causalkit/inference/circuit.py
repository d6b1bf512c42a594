"""A diagram lowered to flat arrays: the one form that every method works on.

Each basic event and link is a *random variable*, independent of all others. The *outcomes* of all of them
are numbered in one run, as the columns of the table of parameters. An outcome *is on* when its variable comes
out at that outcome or higher (the order encoding).

Everything else is a Boolean *node*. An edge into a node *fires* when its literal holds and its outcome,
if it has one, is on. A node holds when at least `threshold` of its edges fire. An event with k states is
k-1 *levels*, nodes that say "state j or higher", and one node for each state.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, pairwise
from typing import TypeAlias

import numpy as np

from ..arrays import Flags, Floats, Ints
from ..collector import collector_paused
from ..model import Condition, Gate, Not, Snapshot, Xor
from ..model.conditions import threshold
from ..model.loops import components
from .problem import Problem
from .scenarios import Targets, Weights

Edge: TypeAlias = tuple[int, int]

# A literal is 2 * node, plus 1 if negated. Node 0 always holds.
TRUE, FALSE = 0, 1
ODD = -1
"""The `threshold` of an XOR node, which holds when an odd number of its edges fire."""
NO_OUTCOME = -1


@dataclass(frozen=True, eq=False)
class Circuit:
    """Nodes and random variables.

    A loop is a least fixed point; no edge inside one is negated or enters XOR.
    """

    threshold: Ints
    """(nodes,)"""
    first_edge: Ints
    """(nodes + 1,) The edges into node n are first_edge[n]:first_edge[n + 1]."""
    literal: Ints
    """(edges,)"""
    outcome: Ints
    """(edges,) NO_OUTCOME on the edges of gates. Only nodes of threshold 1 have edges with outcomes."""
    first_outcome: Ints
    """(variables + 1,) The outcomes of variable v are first_outcome[v]:first_outcome[v + 1]."""
    probability: Floats
    """(outcomes,) The probability of exactly this outcome."""
    diagram: Snapshot
    """Its table of parameters has the basic event or the link that each random variable stands for."""
    levels: Mapping[str, range]
    """The levels of each event. They have the same edges, each level with its own outcomes."""
    nodes: Mapping[Condition, tuple[int, ...]]
    """The node of each true-or-false event and extra condition; the node of each state of other events."""

    @property
    def size(self) -> int:
        return len(self.threshold)

    @cached_property
    def target(self) -> Ints:
        """(edges,) The node that each edge enters."""
        return np.repeat(np.arange(self.size), np.diff(self.first_edge))

    @cached_property
    def variable(self) -> Ints:
        """(outcomes,) The random variable that each outcome belongs to."""
        return np.repeat(np.arange(len(self.first_outcome) - 1), np.diff(self.first_outcome))

    @cached_property
    def binary(self) -> Ints:
        """The first outcome of each random variable that has two outcomes."""
        return np.asarray(self.first_outcome[:-1][np.diff(self.first_outcome) == 2])

    @cached_property
    def lists(self) -> tuple[list[int], list[list[Edge]], list[float]]:
        """(threshold, the (literal, outcome) of the edges into each node, probability), as lists."""
        edges = list(zip(self.literal.tolist(), self.outcome.tolist(), strict=True))
        by_node = [edges[start:stop] for start, stop in pairwise(self.first_edge.tolist())]
        return self.threshold.tolist(), by_node, self.probability.tolist()

    @cached_property
    def blocks(self) -> tuple[Ints, Ints]:
        """(order, first): order[first[b]:first[b + 1]] is a loop or a lone node, causes before effects."""
        edges = list(zip((self.literal >> 1).tolist(), self.target.tolist(), strict=True))
        parts = components(self.size, edges)
        return np.concatenate(parts, dtype=np.int64), np.cumsum([0, *map(len, parts)])

    @cached_property
    def inner(self) -> Flags:
        """(edges,) Whether an edge lies on a loop."""
        order, first = self.blocks
        block = np.empty_like(order)
        block[order] = np.repeat(np.arange(len(first) - 1), np.diff(first))
        return np.asarray(block[self.literal >> 1] == block[self.target])

    @cached_property
    def schedule(self) -> tuple[Ints, Ints, Ints, Ints]:
        """`blocks`, then (first_reader, reader): for each node, the nodes of its own loop that read it."""
        (order, first), inside = self.blocks, self.inner
        source = self.literal[inside] >> 1
        by_source = np.argsort(source, kind="stable")
        first_reader = np.searchsorted(source[by_source], np.arange(self.size + 1))
        return order, first, first_reader, self.target[inside][by_source]

    def targets(self, keys: Iterable[Condition]) -> Targets:
        columns: dict[Condition, range] = {}
        nodes: list[int] = []
        for key in keys:
            start = len(nodes)
            nodes += self.nodes[key]
            columns[key] = range(start, len(nodes))
        return Targets(columns, np.array(nodes, dtype=np.int64))

    def problem(self, weights: Weights, targets: Ints) -> Problem:
        """The weights of states as weights on nodes."""
        nodes = [node for key in weights for node in self.nodes[key]]
        pairs: list[Sequence[float]] = []
        for key, row in weights.items():
            if len(self.nodes[key]) == 1:
                pairs.append(row)
            else:
                # A state that alone is left is marked as certain, which methods can use at once.
                alone = sum(weight > 0 for weight in row) == 1
                pairs += [[0.0 if alone and weight else 1.0, weight] for weight in row]
        weighed = np.array(nodes, dtype=np.int64)
        return Problem(self, weighed, np.array(pairs, dtype=np.float64).reshape(-1, 2), targets, not nodes)

    def ruled_out(self, key: Condition, weights: Sequence[float]) -> list[tuple[int, bool]]:
        """The (node, value) that each weight of 0 calls for."""
        nodes, states = self.nodes[key], (state for state, weight in enumerate(weights) if not weight)
        return [(nodes[0], not state) if len(nodes) == 1 else (nodes[state], False) for state in states]


def upstream(circuit: Circuit, roots: Iterable[int]) -> Flags:
    """(nodes,) The roots and everything that they depend on."""
    return reached(roots, circuit.first_edge, circuit.literal >> 1)


def reached(starts: Iterable[int], first: Ints, neighbours: Ints) -> Flags:
    """(nodes,) What can be reached from `starts`, where node n leads to neighbours[first[n]:first[n + 1]]."""
    bounds, nodes, found, pending = (
        first.tolist(),
        neighbours.tolist(),
        [False] * (len(first) - 1),
        list(starts),
    )
    while pending:
        if not found[node := pending.pop()]:
            found[node] = True
            pending += nodes[bounds[node] : bounds[node + 1]]
    return np.array(found)


@collector_paused()
def lower(diagram: Snapshot, do: Mapping[str, int] | None = None, extra: Iterable[Condition] = ()) -> Circuit:
    """Lower a diagram, with the events in `do` cut from their causes and set to a state.

    Each `extra` condition gets a node. What `do` cuts keeps its outcomes, which no edge then reads.
    """
    return _Lowering(diagram).finish(do or {}, extra)


class _Lowering:
    def __init__(self, diagram: Snapshot) -> None:
        self.diagram, self.events = diagram, dict(diagram.events)
        self.levels: dict[str, range] = {}
        end = 1
        for name, event in self.events.items():
            start, end = end, end + (len(event.states) - 1 if event.states else 1)
            self.levels[name] = range(start, end)
        self.threshold = [0] + [1] * (end - 1)
        self.edges: list[list[Edge]] = [[] for _ in self.threshold]
        self.gates: dict[tuple[int, ...], int] = {}

    def finish(self, do: Mapping[str, int], extra: Iterable[Condition]) -> Circuit:
        nodes: dict[Condition, tuple[int, ...]] = {}
        for name, event in self.events.items():
            levels = self.levels[name]
            if name in do:
                for level in levels[: do[name]]:
                    self.threshold[level] = 0
            if event.states:
                nodes[name] = tuple(
                    self.node(1, [self.between(name, at, at + 1)]) for at in range(event.size)
                )
            else:
                nodes[name] = (levels[0],)
        parameters = self.diagram.parameters
        for owner, first in zip(parameters.owners, parameters.first, strict=False):
            cause, effect = (None, owner) if isinstance(owner, str) else (owner.cause, owner.effect)
            if effect not in do:
                literal = TRUE if cause is None else self.condition(cause, False)
                for outcome, level in enumerate(self.levels[effect], first + 1):
                    self.edges[level].append((literal, outcome))
        for condition in extra:
            if condition not in nodes:
                nodes[condition] = (self.node(1, [self.condition(condition, False)]),)
        flat = np.fromiter(chain.from_iterable(chain.from_iterable(self.edges)), np.int64)
        return Circuit(
            threshold=np.array(self.threshold),
            first_edge=np.cumsum([0, *map(len, self.edges)]),
            literal=flat[::2].copy(),
            outcome=flat[1::2].copy(),
            first_outcome=np.array(parameters.first),
            probability=parameters.values.copy(),
            diagram=self.diagram,
            levels=self.levels,
            nodes=nodes,
        )

    def node(self, threshold: int, literals: Sequence[int]) -> int:
        self.threshold.append(threshold)
        self.edges.append([(literal, NO_OUTCOME) for literal in literals])
        return len(self.threshold) - 1

    def gate(self, threshold: int, literals: list[int]) -> int:
        if len(literals) == 1:
            return literals[0]
        key = (threshold, *sorted(literals))
        if key not in self.gates:
            self.gates[key] = 2 * self.node(threshold, literals)
        return self.gates[key]

    def between(self, name: str, low: int, high: int) -> int:
        """The literal for low <= state < high."""
        if low >= high:
            return FALSE
        levels = self.levels[name]
        bounds = [2 * levels[low - 1]] if low else []
        bounds += [2 * levels[high - 1] + 1] if high <= len(levels) else []
        return self.gate(len(bounds), bounds) if bounds else TRUE

    def condition(self, condition: Condition, negate: bool) -> int:
        """Negation is pushed down to the events, so that a condition that only rises has no negated edge."""
        if isinstance(condition, str):
            return 2 * self.levels[condition][0] + negate
        if not isinstance(condition, Gate):
            low, high, inside = self.events[condition.event].span(condition)
            return self.between(condition.event, low, high) ^ (inside == negate)
        inputs = condition.inputs
        if isinstance(condition, Not):
            return self.condition(inputs[0], not negate)
        if isinstance(condition, Xor) and len(inputs) > 1:
            return self.gate(ODD, [self.condition(item, False) for item in inputs]) ^ negate
        literals = [self.condition(item, negate) for item in inputs]
        return self.gate(len(inputs) - threshold(condition) + 1 if negate else threshold(condition), literals)
