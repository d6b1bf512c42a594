"""A diagram lowered to flat arrays: the one form that every method works on.

Everything random is a *choice*: a basic event or a link, independent of all others, with outcomes
0..k-1. Each outcome has a *slot*, and a slot *is on* when its choice comes out at that outcome or higher.

Everything else is a Boolean *node*. An edge into a node *fires* when its literal holds and its slot,
if it has one, is on. A node holds when at least `need` of its edges fire. An event with k states is
k-1 *planes*, nodes that say "state j or higher", and one node for each state.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..collector import collector_paused
from ..model import Condition, Diagram, Gate, Link, Not, Xor
from ..model.conditions import need
from ..model.loops import components

Ints: TypeAlias = NDArray[np.int64]
Floats: TypeAlias = NDArray[np.float64]
Edge: TypeAlias = tuple[int, int]

# A literal is 2 * node, plus 1 if negated. Node 0 always holds.
TRUE, FALSE = 0, 1
ODD = -1
"""The `need` of an XOR node, which holds when an odd number of its edges fire."""
NO_SLOT = -1


@dataclass(frozen=True, eq=False)
class Circuit:
    """Nodes and choices. A loop is a least fixed point; no edge inside one is negated or enters XOR."""

    need: Ints
    """(nodes,)"""
    first_edge: Ints
    """(nodes + 1,) The edges into node n are first_edge[n]:first_edge[n + 1]."""
    literal: Ints
    """(edges,)"""
    slot: Ints
    """(edges,) NO_SLOT on the edges of gates. Only nodes that need 1 have edges with slots."""
    first_slot: Ints
    """(choices + 1,) The slots of choice c are first_slot[c]:first_slot[c + 1]."""
    chance: Floats
    """(slots,) The probability of exactly this outcome."""
    origin: tuple[str | Link, ...]
    """The basic event or the link that each choice stands for."""
    planes: Mapping[str, range]
    """The planes of each event. They have the same edges, each plane with its own slots."""
    nodes: Mapping[Condition, tuple[int, ...]]
    """The node of each true-or-false event and extra condition; the node of each state of other events."""

    @property
    def size(self) -> int:
        return len(self.need)

    @cached_property
    def target(self) -> Ints:
        """(edges,) The node that each edge enters."""
        return np.repeat(np.arange(self.size), np.diff(self.first_edge))

    @cached_property
    def choice(self) -> Ints:
        """(slots,) The choice that each slot belongs to."""
        return np.repeat(np.arange(len(self.origin)), np.diff(self.first_slot))

    @cached_property
    def binary(self) -> Ints:
        """The first slot of each choice that has two outcomes."""
        return np.asarray(self.first_slot[:-1][np.diff(self.first_slot) == 2])

    @cached_property
    def lists(self) -> tuple[list[int], list[list[Edge]], list[float]]:
        """(need, the (literal, slot) of the edges into each node, chance), for Python to walk."""
        edges = list(zip(self.literal.tolist(), self.slot.tolist(), strict=True))
        by_node = [edges[start:stop] for start, stop in pairwise(self.first_edge.tolist())]
        return self.need.tolist(), by_node, self.chance.tolist()

    @cached_property
    def blocks(self) -> tuple[Ints, Ints]:
        """(order, first): order[first[b]:first[b + 1]] is a loop or a lone node, causes before effects."""
        edges = list(zip((self.literal >> 1).tolist(), self.target.tolist(), strict=True))
        parts = components(self.size, edges)
        return np.concatenate(parts, dtype=np.int64), np.cumsum([0, *map(len, parts)])

    @cached_property
    def schedule(self) -> tuple[Ints, Ints, Ints, Ints]:
        """`blocks`, then (first_reader, reader): for each node, the nodes of its own loop that read it."""
        order, first = self.blocks
        block = np.empty_like(order)
        block[order] = np.repeat(np.arange(len(first) - 1), np.diff(first))
        inside = block[self.literal >> 1] == block[self.target]
        source = self.literal[inside] >> 1
        by_source = np.argsort(source, kind="stable")
        first_reader = np.searchsorted(source[by_source], np.arange(self.size + 1))
        return order, first, first_reader, self.target[inside][by_source]


def upstream(circuit: Circuit, roots: Iterable[int]) -> NDArray[np.bool_]:
    """(nodes,) The roots and everything that they depend on."""
    edges, found, pending = circuit.lists[1], [False] * circuit.size, list(roots)
    while pending:
        node = pending.pop()
        if not found[node]:
            found[node] = True
            pending += [literal >> 1 for literal, _ in edges[node]]
    return np.array(found)


@collector_paused()
def lower(diagram: Diagram, do: Mapping[str, int] | None = None, extra: Iterable[Condition] = ()) -> Circuit:
    """Lower a diagram, with the events in `do` cut from their causes and set to a state.

    Each `extra` condition gets a node. A basic event with no prior gets a uniform one.
    """
    return _Lowering(diagram).finish(do or {}, extra)


class _Lowering:
    def __init__(self, diagram: Diagram) -> None:
        self.events, self.links = dict(diagram.events), diagram.links
        self.need = [0]
        self.planes: dict[str, range] = {}
        for name, event in self.events.items():
            self.planes[name] = range(len(self.need), len(self.need) + event.size - 1)
            self.need += [1] * (event.size - 1)
        self.edges: list[list[Edge]] = [[] for _ in self.need]
        self.gates: dict[tuple[int, ...], int] = {}
        self.chance: list[float] = []
        self.first_slot = [0]
        self.origin: list[str | Link] = []

    def finish(self, do: Mapping[str, int], extra: Iterable[Condition]) -> Circuit:
        nodes: dict[Condition, tuple[int, ...]] = {}
        for name, event in self.events.items():
            size, planes = event.size, self.planes[name]
            if name in do:
                for plane in planes[: do[name]]:
                    self.need[plane] = 0
            elif event.basic:
                self.choose(name, TRUE, name, event.prior or [1 / size] * size)
            if event.states:
                nodes[name] = tuple(self.node(1, [self.between(name, at, at + 1)]) for at in range(size))
            else:
                nodes[name] = (planes[0],)
        for link in self.links:
            if link.effect not in do:
                cause = TRUE if link.cause is None else self.condition(link.cause, False)
                self.choose(link, cause, link.effect, self.events[link.effect].outcomes(link.strength))
        for condition in extra:
            if condition not in nodes:
                nodes[condition] = (self.node(1, [self.condition(condition, False)]),)
        flat = np.array([end for edges in self.edges for edge in edges for end in edge], dtype=np.int64)
        return Circuit(
            need=np.array(self.need),
            first_edge=np.cumsum([0, *map(len, self.edges)]),
            literal=flat[::2].copy(),
            slot=flat[1::2].copy(),
            first_slot=np.array(self.first_slot),
            chance=np.array(self.chance, dtype=np.float64),
            origin=tuple(self.origin),
            planes=self.planes,
            nodes=nodes,
        )

    def choose(self, origin: str | Link, cause: int, effect: str, chances: Sequence[float]) -> None:
        for slot, plane in enumerate(self.planes[effect], len(self.chance) + 1):
            self.edges[plane].append((cause, slot))
        self.chance += chances
        self.first_slot.append(len(self.chance))
        self.origin.append(origin)

    def node(self, need: int, literals: Sequence[int]) -> int:
        self.need.append(need)
        self.edges.append([(literal, NO_SLOT) for literal in literals])
        return len(self.need) - 1

    def gate(self, need: int, literals: list[int]) -> int:
        if len(literals) == 1:
            return literals[0]
        key = (need, *sorted(literals))
        if key not in self.gates:
            self.gates[key] = 2 * self.node(need, literals)
        return self.gates[key]

    def between(self, name: str, low: int, high: int) -> int:
        """The literal for low <= state < high."""
        if low >= high:
            return FALSE
        planes = self.planes[name]
        bounds = [2 * planes[low - 1]] if low else []
        bounds += [2 * planes[high - 1] + 1] if high <= len(planes) else []
        return self.gate(len(bounds), bounds) if bounds else TRUE

    def condition(self, condition: Condition, negate: bool) -> int:
        """Negation is pushed down to the events, so that a condition that only rises has no negated edge."""
        if isinstance(condition, str):
            return 2 * self.planes[condition][0] + negate
        if not isinstance(condition, Gate):
            low, high, inside = self.events[condition.event].span(condition)
            return self.between(condition.event, low, high) ^ (inside == negate)
        inputs = condition.inputs
        if isinstance(condition, Not):
            return self.condition(inputs[0], not negate)
        if isinstance(condition, Xor) and len(inputs) > 1:
            return self.gate(ODD, [self.condition(item, False) for item in inputs]) ^ negate
        literals = [self.condition(item, negate) for item in inputs]
        return self.gate(len(inputs) - need(condition) + 1 if negate else need(condition), literals)
