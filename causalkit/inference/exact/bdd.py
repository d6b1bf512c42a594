"""Binary decision diagrams for the nodes of a net: a variable order, building them, and flat arrays."""

import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..circuit import NO_SLOT, ODD, Ints
from .net import VIEW, Net, Node

ORDERS = ("shared first", "deep first")
"""Which input of a gate is numbered first: the one on the most paths to the roots, or the deepest."""


class Flat(NamedTuple):
    """Node 0 is false and node 1 true, with a `var` past the last. Other nodes come after their children."""

    var: Ints
    low: Ints
    high: Ints
    roots: Ints


def walk(net: Net, roots: Sequence[int], order: str = ORDERS[0]) -> Iterator[tuple[int, int]]:
    """Depth first from the literals `roots`: (node, slot) for each link, and (node, NO_SLOT) on leaving."""
    nodes = net.nodes
    depth: dict[int, int] = {}
    for number, node in nodes.items():
        depth[number] = 1 + max((depth.get(cause >> 1, 0) for cause, _ in node.edges), default=0)
    paths = defaultdict(float, {root >> 1: 1.0 for root in roots})
    for number, node in reversed(nodes.items()):
        for cause, _ in node.edges:
            paths[cause >> 1] += paths[number] if cause >> 1 else 0

    def rank(edge: tuple[int, int]) -> tuple[float, ...]:
        shared, deep = paths[edge[0] >> 1], depth.get(edge[0] >> 1, 0)
        return (-shared, -deep) if order == ORDERS[0] else (-deep, -shared)

    seen = {0}
    stack = [(0, root >> 1, NO_SLOT) for root in reversed(roots)]
    while stack:
        reader, cause, slot = stack.pop()
        if slot != NO_SLOT or cause < 0:
            yield reader, slot
        if cause >= 0 and cause not in seen:
            seen.add(cause)
            stack.append((cause, -1, NO_SLOT))
            edges = sorted(nodes[cause].edges, key=rank)
            stack += [(cause, literal >> 1, on) for literal, on in edges[::-1]]


class Functions:
    """The function of each literal of a net. `on` gives the function that says a slot is on."""

    def __init__(self, net: Net, manager: Any, on: Callable[[int], Any]) -> None:
        self._net, self._on = net, on
        self._true, self._false = manager.true(), manager.false()
        # For each node, the functions for "state 1 or higher", "state 2 or higher", ...
        self._planes: dict[int, list[Any]] = {0: [self._true]}

    def __getitem__(self, literal: int) -> Any:
        function = self._planes[literal >> 1][0]
        return ~function if literal & 1 else function

    def among(self, number: int, states: int) -> Any:
        """The function that says a node is in one of the states of a mask."""
        planes, found = [self._true, *self._planes[number], self._false], self._false
        for state in range(len(planes) - 1):
            if states >> state & 1:
                found |= planes[state] & ~planes[state + 1]
        return found

    def build(self) -> Iterator[float]:
        """Build every node, and raise each loop to its fixed point. Yields the share done as it goes."""
        nodes = self._net.nodes
        for loop, members in groupby(self._net.in_order(), key=lambda number: nodes[number].loop):
            block = list(members)
            self._planes |= {number: [self._false] for number in block if loop}
            rising = True
            while rising:
                rising = False
                for number in block:
                    planes = self._evaluate(nodes[number])
                    rising |= bool(loop) and planes != self._planes[number]
                    self._planes[number] = planes
                    yield (len(self._planes) - bool(loop) * len(block)) / (len(nodes) + 1)

    def _evaluate(self, node: Node) -> list[Any]:
        if node.need == VIEW:
            return [self.among(node.edges[0][0] >> 1, node.states)]
        planes = []
        for state in range(node.size - 1):
            fired = [
                self[c] if slot == NO_SLOT else self[c] & self._on(slot + state) for c, slot in node.edges
            ]
            # From the bottom of the diagram up, each input only adds nodes above those that are there.
            fired.sort(key=lambda function: function.node_level() or 0, reverse=True)
            need = abs(node.need)
            count = [self._true] + [self._false] * need
            for at, function in enumerate(fired):
                for level in range(min(need, at + 1), max(0, need - len(fired) + at), -1):
                    if node.need == ODD:
                        count[1] ^= function
                    else:
                        count[level] = (
                            function.ite(count[level - 1], count[level]) if need > 1 else count[1] | function
                        )
            planes.append(count[-1])
        return planes


def flatten(functions: Sequence[Any]) -> Flat:
    """Takes zero-suppressed diagrams too. The library's export is far faster than a walk from Python."""
    manager = functions[0].manager
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "diagram.dddmp")
        manager.export_dddmp(path, functions, ascii=True)
        with path.open() as text:
            head = {}
            while (words := text.readline().split())[0] != ".nodes":
                head[words[0]] = words[1:]
            count, number = int(head[".nnodes"][0]), [0]
            # The terminals come first. There are two, unless every function is the same constant.
            for _ in range(min(count, 2)):
                number.append(int(text.readline().split()[1] in ("T", "B")))
            rows = (
                np.loadtxt(text, dtype=np.int64, max_rows=count - 2, ndmin=2)
                if count > 2
                else np.zeros((0, 4), int)
            )
    renumber = np.concatenate([number, np.arange(2, count)]).astype(np.int64)
    variables = np.array(head[".ids"], dtype=np.int64)
    return Flat(
        np.concatenate([[manager.num_vars()] * 2, variables[rows[:, 1]]]),
        np.concatenate([[0, 1], renumber[rows[:, 3]]]),
        np.concatenate([[0, 1], renumber[rows[:, 2]]]),
        renumber[np.array(head[".rootids"], dtype=np.int64)],
    )
