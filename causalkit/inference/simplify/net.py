"""The part of a circuit that a query needs, in a form that is easy to rewrite."""

from collections.abc import Container, Iterable
from dataclasses import dataclass, field

from ...model.loops import components
from ..circuit import NO_OUTCOME, TRUE, Circuit, Edge

VIEW = -2
"""The `threshold` of a node that tests whether a many-state node is in one of the states of a mask."""

IS_FALSE, IS_TRUE, EITHER = 0b01, 0b10, 0b11


@dataclass(slots=True)
class Node:
    """As in a Circuit, but a many-state node is one node, which only views read."""

    threshold: int
    edges: list[Edge]
    """Replaced, never changed in place: the circuit may share the list."""
    size: int = 2
    """Above 2, an edge has the number of outcome 1, and the node takes the highest outcome."""
    states: int = EITHER
    """A bit for each state that the evidence allows. In a view, for each state in which it holds."""
    loop: int = 0
    """Equal and above 0 for the nodes of one loop."""

    @property
    def is_or(self) -> bool:
        """Whether this is a true-or-false OR outside any loop."""
        return self.threshold == 1 and self.size == 2 and not self.loop


@dataclass
class Net:
    """Nodes by number. The evidence is in their `states`."""

    count: int
    nodes: dict[int, Node] = field(default_factory=dict)
    literal: dict[int, int] = field(default_factory=dict)
    """What has become of each target and weighed node of the circuit."""
    possible: bool = True
    """False once the evidence is seen to contradict itself."""

    def add(self, node: Node) -> int:
        """Add a node, and return its literal."""
        self.nodes[self.count] = node
        self.count += 1
        return 2 * self.count - 2

    def gate(self, threshold: int, literals: Iterable[int], loop: int = 0) -> int:
        return self.add(Node(threshold, [(literal, NO_OUTCOME) for literal in literals], loop=loop))

    def view(self, base: int, states: int) -> int:
        return self.add(Node(VIEW, [(base, NO_OUTCOME)], states=states))

    def in_order(self) -> list[int]:
        """The nodes, causes first, with those of each loop together."""
        return [number for block in reversed(self.blocks(list(self.nodes))) for number in block]

    def blocks(self, numbers: list[int], cut: Container[int] = ()) -> list[list[int]]:
        """The loops and lone nodes among `numbers`, effects first, without the edges from those in `cut`."""
        source = {2 * number: at for at, number in enumerate(numbers) if number not in cut}
        edges = [
            (source[cause & ~1], at)
            for at, number in enumerate(numbers)
            for cause, _ in self.nodes[number].edges
            if cause & ~1 in source
        ]
        return [[numbers[at] for at in part] for part in reversed(components(len(numbers), edges))]

    def prune(self) -> None:
        """Keep only what the targets and the evidence depend on, with causes first outside loops."""
        nodes, kept = self.nodes, {}
        roots = [number for number, node in nodes.items() if node.threshold != VIEW and is_pinned(node)]
        stack = [*roots, *(literal >> 1 for literal in self.literal.values())]
        seen = {0}
        while stack:
            number = stack.pop()
            if number < 0:
                kept[~number] = nodes[~number]
            elif number not in seen:
                seen.add(number)
                stack.append(~number)
                for literal, _ in nodes[number].edges:
                    stack.append(literal >> 1)
        self.nodes = kept


def states_in(states: int) -> list[int]:
    """The states of a mask, ascending."""
    return [state for state in range(states.bit_length()) if states >> state & 1]


def is_pinned(node: Node) -> bool:
    """Whether the evidence rules out a state of a node that is not a view."""
    return node.states != (1 << node.size) - 1


def read(circuit: Circuit, roots: Iterable[int], fixed: bool) -> Net:
    """The ancestors of `roots`. If the probabilities are `fixed`, those of 0 and 1 become plain logic."""
    net = Net(circuit.size)
    threshold, edges_into, probability = circuit.lists
    family = {level: levels for levels in circuit.levels.values() if len(levels) > 1 for level in levels}
    looped = set(circuit.target[circuit.inner].tolist()) if family else set()
    nodes, stack = net.nodes, list(roots)
    while stack:
        number = stack.pop()
        if number in nodes or not number:
            continue
        levels = family.get(number)
        edges = edges_into[levels[0] if levels else number]
        if levels and edges:
            _read_planes(net, levels, edges, not looped.isdisjoint(levels))
        else:
            least = threshold[number]
            if fixed and edges and edges[0][1] != NO_OUTCOME:
                on = edges[0][1]
                if len(edges) > 1 or not (probability[on] and probability[on - 1]):
                    least, edges = _as_logic(circuit, edges)
            nodes[number] = Node(least, edges)
        for cause, _ in edges:
            stack.append(cause >> 1)
    return net


def _as_logic(circuit: Circuit, links: list[Edge]) -> tuple[int, list[Edge]]:
    """The threshold and the edges of an event. One that is only the name of a gate becomes that gate."""
    threshold, edges_into, probability = circuit.lists
    edges = [(cause, on if probability[on - 1] else NO_OUTCOME) for cause, on in links if probability[on]]
    if len(edges) == 1 and edges[0][1] == NO_OUTCOME and not edges[0][0] & 1:
        inputs = edges_into[gate := edges[0][0] >> 1]
        if inputs and inputs[0][1] == NO_OUTCOME:
            return threshold[gate], inputs
    return 1, edges


def _read_planes(net: Net, levels: range, edges: list[Edge], looped: bool) -> None:
    """A many-state node with a view for each level. In a loop, each link's outcome is such a node instead."""
    size = len(levels) + 1
    every = (1 << size) - 1
    if not looped:
        base = net.add(Node(1, edges, size, every))
        for state, level in enumerate(levels, 1):
            net.nodes[level] = Node(VIEW, [(base, NO_OUTCOME)], states=every >> state << state)
        return
    outcomes = [(cause, net.add(Node(1, [(TRUE, column)], size, every))) for cause, column in edges]
    for state, level in enumerate(levels, 1):
        fired = [
            net.gate(2, [cause, net.view(outcome, every >> state << state)]) for cause, outcome in outcomes
        ]
        net.nodes[level] = Node(1, [(literal, NO_OUTCOME) for literal in fired])
