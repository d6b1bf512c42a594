"""A circuit recast for sampling: every edge is its own independent coin, and every XOR has two inputs."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ..circuit import FALSE, NO_SLOT, ODD, TRUE, Circuit, Floats, Ints
from ..coins import Bits
from ..spread import spread_into

Flags = NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class Network:
    """Nodes as in a Circuit. An edge fires when it is *on* and its `cause`, a literal, holds."""

    need: Ints
    """(nodes,) 0 for node 0 alone."""
    cause: Ints
    effect: Ints
    """(edges,) Ascending."""
    p: Floats
    """(edges,) The chance of being on. Only nodes that need 1 have uncertain edges."""
    q: Floats
    """(edges,) 1 - p, to full precision."""

    @property
    def size(self) -> int:
        return len(self.need)

    @cached_property
    def first(self) -> Ints:
        """(nodes + 1,) The edges into node n are first[n]:first[n + 1]."""
        return np.searchsorted(self.effect, np.arange(self.size + 1))

    @cached_property
    def readers(self) -> tuple[Ints, Ints]:
        """(first, edges): the edges out of node n are edges[first[n]:first[n + 1]]."""
        edges = np.argsort(self.cause >> 1, kind="stable")
        return np.searchsorted(self.cause[edges] >> 1, np.arange(self.size + 1)), edges

    @cached_property
    def circuit(self) -> Circuit:
        """The same as a Circuit, in which choice e says whether edge e is on."""
        edges = len(self.cause)
        return Circuit(
            need=self.need,
            first_edge=self.first,
            literal=self.cause,
            slot=np.where(self.q > 0, 2 * np.arange(edges) + 1, NO_SLOT),
            first_slot=2 * np.arange(edges + 1),
            chance=np.column_stack([self.q, self.p]).ravel(),
            origin=("",) * edges,
            planes={},
            nodes={},
        )

    @cached_property
    def block(self) -> Ints:
        """(nodes,) The same number for the nodes of one loop; causes have lower numbers than effects."""
        order, first = self.circuit.blocks
        block = np.empty_like(order)
        block[order] = np.repeat(np.arange(len(first) - 1), np.diff(first))
        return block

    @cached_property
    def inner(self) -> Flags:
        """(edges,) Whether an edge lies on a loop."""
        return np.asarray(self.block[self.cause >> 1] == self.block[self.effect])

    def spread(self, on: Bits) -> Bits:
        """(nodes, words): which nodes hold in each world, given which edges are `on`."""
        holds = np.empty((self.size, on.shape[1]), dtype=np.uint64)
        circuit = self.circuit
        spread_into(holds, on, self.need, self.first, self.cause, circuit.slot >> 1, *circuit.schedule)
        return holds

    def above(self, nodes: Ints) -> Flags:
        """(nodes,) Marks `nodes`, all that they depend on, and node 0."""
        return _reached(np.append(nodes, 0), self.first, self.cause >> 1)

    def below(self, nodes: Ints) -> Flags:
        """(nodes,) Marks `nodes` and all that depends on them."""
        first, edges = self.readers
        return _reached(nodes, first, self.effect[edges])

    def part(self, nodes: Ints) -> tuple["Network", Ints, Ints]:
        """(these nodes in this order, each old node's new number, each new edge's old number).

        `nodes` starts with node 0 and holds every cause of its members.
        """
        number = np.full(self.size, -1)
        number[nodes] = np.arange(len(nodes))
        edges = np.flatnonzero(number[self.effect] >= 0)
        cause = 2 * number[self.cause[edges] >> 1] + (self.cause[edges] & 1)
        part, kept = assemble(
            self.need[nodes], cause, number[self.effect[edges]], self.p[edges], self.q[edges]
        )
        return part, number, edges[kept]


def _reached(starts: Ints, first: Ints, neighbours: Ints) -> Flags:
    bounds, nodes = first.tolist(), neighbours.tolist()
    found = set(starts.tolist())
    pending = list(found)
    while pending:
        node = pending.pop()
        new = set(nodes[bounds[node] : bounds[node + 1]]) - found
        found |= new
        pending += new
    marked = np.zeros(len(first) - 1, dtype=np.bool_)
    marked[list(found)] = True
    return marked


def assemble(need: Ints, cause: Ints, effect: Ints, p: Floats, q: Floats) -> tuple[Network, Ints]:
    """Sort edges into a Network, less those that can never matter. Also gives each edge's former place."""
    kept = np.flatnonzero((need[effect] != 1) | ((p > 0) & (cause != FALSE) & (cause != 2 * effect)))
    kept = kept[np.argsort(effect[kept], kind="stable")]
    return Network(need, cause[kept], effect[kept], p[kept], q[kept]), kept


def recast(circuit: Circuit) -> Network:
    """The circuit's nodes keep their numbers.

    A choice among states becomes a coin for each state, and comes out at the highest whose coin is on.
    """
    up_to = circuit.chance.copy()
    rank = np.arange(len(up_to)) - circuit.first_slot[circuit.choice]
    for higher in np.flatnonzero(rank).tolist():
        up_to[higher] += up_to[higher - 1]
    # The last entries are those of NO_SLOT.
    p, q = np.append(np.zeros(len(up_to)), 1.0), np.append(np.ones(len(up_to)), 0.0)
    np.divide(circuit.chance, up_to, out=p[:-1], where=up_to > 0)
    np.divide(np.roll(up_to, 1), up_to, out=q[:-1], where=up_to > 0)

    need, effect = circuit.need.tolist(), circuit.target.copy()
    certain = [(2 * plane, plane - 1) for planes in circuit.planes.values() for plane in planes[1:]]
    for node in np.flatnonzero(circuit.need == 0)[1:].tolist():
        need[node] = 1
        certain.append((TRUE, node))
    for node in np.flatnonzero(circuit.need == ODD).tolist():
        rest = node
        for edge in range(circuit.first_edge[node] + 1, circuit.first_edge[node + 1] - 1):
            certain.append((2 * len(need), rest))
            rest = effect[edge] = effect[edge + 1] = len(need)
            need.append(ODD)
    added = np.array(certain, dtype=np.int64).reshape(-1, 2)
    slot = np.append(circuit.slot, np.full(len(added), NO_SLOT))
    cause, effect = np.append(circuit.literal, added[:, 0]), np.append(effect, added[:, 1])
    return assemble(np.array(need), cause, effect, p[slot], q[slot])[0]
