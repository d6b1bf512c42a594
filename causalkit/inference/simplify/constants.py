"""Simplification by the evidence and the targets: constants are spread, and what is left is found."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from operator import itemgetter

from ..circuit import FALSE, NO_OUTCOME, ODD, TRUE, Circuit
from .gates import merge_gates
from .net import EITHER, IS_FALSE, IS_TRUE, VIEW, Net, Node, read

_CAUSE = itemgetter(0)


def simplify(circuit: Circuit, asked: Iterable[int], known: Mapping[int, bool], fixed: bool) -> Net:
    """The net for the `asked` nodes. Outside loops, every AND has become an OR of negations.

    If the probabilities are `fixed`, those of 0 and 1 become plain logic.
    """
    asked = list(asked)
    net = read(circuit, [*asked, *known], fixed)
    _pin(net, known)
    value = _Rewriting(net).run()
    net.literal = {number: value[number] for number in asked}
    net.prune()
    merge_gates(net)
    return net


def _pin(net: Net, known: Mapping[int, bool]) -> None:
    """Record the known values, and those of the causes that follow from them."""
    pending = [2 * number + (not value) for number, value in known.items()]
    while pending:
        literal = pending.pop()
        if literal <= FALSE:
            net.possible &= literal == TRUE
            continue
        node, holds = net.nodes[literal >> 1], not literal & 1
        if node.threshold == VIEW:
            node, allowed = net.nodes[node.edges[0][0] >> 1], node.states if holds else ~node.states
        else:
            allowed = IS_TRUE if holds else IS_FALSE
            if node.states == EITHER and holds and node.threshold == len(node.edges):
                pending += [cause for cause, _ in node.edges]
            elif node.states == EITHER and not holds and node.threshold == 1:
                pending += [cause ^ 1 for cause, outcome in node.edges if outcome == NO_OUTCOME]
        if node.states & allowed:
            node.states &= allowed
        else:
            net.possible = False


class _Rewriting:
    """One pass from causes to effects. `value` gives the literal that stands for each finished node."""

    def __init__(self, net: Net) -> None:
        self.net = net
        # A false event passes nothing on, so it leaves its loop. A true one still needs a cause from outside.
        self.value = {0: TRUE} | {
            number: FALSE
            for number, node in net.nodes.items()
            if node.states == IS_FALSE and node.size == 2 and node.threshold != VIEW
        }
        self.twins: dict[object, int] = {}
        self.has_views = VIEW in [node.threshold for node in net.nodes.values()]

    def run(self) -> dict[int, int]:
        nodes = self.net.nodes
        # Most nodes are basic events that nothing is known of, and those stay as they are.
        leaves = {
            number: 2 * number
            for number, node in nodes.items()
            if len(edges := node.edges) == 1 and edges[0][0] == TRUE and edges[0][1] != NO_OUTCOME
            if node.states == EITHER
        }
        pending = self.net.blocks([number for number in nodes if number not in leaves], self.value)
        self.value |= leaves
        while pending:
            block = pending.pop()
            number = block[0]
            if len(block) > 1 or (
                number not in self.value and 2 * number in map(_CAUSE, nodes[number].edges)
            ):
                pending += self.loop(block)
            else:
                self.value[number] = self.rewrite(number, nodes[number])
        return self.value

    def loop(self, block: list[int]) -> list[list[int]]:
        """Finish a loop, or if some of it is constant, return the blocks into which it falls."""
        nodes, value = self.net.nodes, self.value
        possible, certain = self.reach(block, surely=False), self.reach(block, surely=True)
        if len(possible) < len(block) or certain:
            for number in block:
                if number in certain or number not in possible:
                    self.net.possible &= number in certain or nodes[number].states == EITHER
                    value[number] = TRUE if number in certain else FALSE
                    del nodes[number]
            return self.net.blocks([number for number in block if number not in value])
        for number in block:
            self.substitute(nodes[number])
            nodes[number].loop = block[0]
        for number in block:
            value[number] = 2 * number if nodes[number].states == EITHER else TRUE
        return []

    def reach(self, block: list[int], surely: bool) -> set[int]:
        """The nodes of a loop that hold when every link occurs, or `surely` when no uncertain one does."""
        nodes, value = self.net.nodes, self.value
        readers, lacking = defaultdict(list), {}
        for number in block:
            lacking[number] = nodes[number].threshold
            for cause, outcome in nodes[number].edges:
                if surely and outcome != NO_OUTCOME:
                    continue
                if cause >> 1 not in value:
                    readers[cause >> 1].append(number)
                elif (outside := value[cause >> 1] ^ cause & 1) == TRUE or (outside != FALSE and not surely):
                    lacking[number] -= 1
        reached = [number for number in block if lacking[number] <= 0]
        for number in reached:
            for reader in readers[number]:
                lacking[reader] -= 1
                if not lacking[reader]:
                    reached.append(reader)
        return set(reached)

    def substitute(self, node: Node) -> None:
        value = self.value
        node.edges = [
            (literal, outcome)
            for cause, outcome in node.edges
            if (literal := value.get(cause >> 1, cause & ~1) ^ cause & 1) != FALSE
        ]
        if node.threshold > 1 and TRUE in map(_CAUSE, node.edges):
            node.threshold = max(0, node.threshold - node.edges.count((TRUE, NO_OUTCOME)))
            node.edges = [edge for edge in node.edges if edge[0] != TRUE]

    def rewrite(self, number: int, node: Node) -> int:
        if node.threshold == VIEW:
            return self.view(node.edges[0][0], node.states)
        self.substitute(node)
        lone_link = len(node.edges) == 1 and node.edges[0][1] != NO_OUTCOME
        if node.size > 2 or (lone_link and node.states == EITHER):
            return 2 * number
        # The node is built afresh, so that a pinned one keeps its own constraint and is never shared.
        states, node.states = node.states, EITHER
        literal = self.parity(number, node) if node.threshold == ODD else self.threshold(number, node)
        if states == EITHER:
            return self.shared(literal) if literal >> 1 == number else literal
        holding = literal if states == IS_TRUE else literal ^ 1
        if holding >> 1 == number:
            node.states = IS_FALSE if holding & 1 else IS_TRUE
        elif holding == FALSE:
            self.net.possible = False
        elif holding != TRUE:
            self.net.add(Node(1, [(holding ^ 1, NO_OUTCOME)], states=IS_FALSE))
        return TRUE if states == IS_TRUE else FALSE

    def threshold(self, number: int, node: Node) -> int:
        edges, negate = node.edges, 0
        if node.threshold <= 0 or node.threshold > len(edges):
            return TRUE if node.threshold <= 0 else FALSE
        if 2 * node.threshold > len(edges) + 1:
            node.threshold, negate = len(edges) - node.threshold + 1, 1
            node.edges = edges = [(cause ^ 1, outcome) for cause, outcome in edges]
        if node.threshold > 1:
            return 2 * number + negate
        if len(edges) > 1:
            edges = list(dict.fromkeys(edges))
            node.edges = edges = self.join_views(edges) if self.has_views else edges
        plain = {cause for cause, outcome in edges if outcome == NO_OUTCOME}
        if TRUE in plain or len({cause >> 1 for cause in plain}) < len(plain):
            return TRUE ^ negate
        return (plain.pop() if plain and len(edges) == 1 else 2 * number) ^ negate

    def parity(self, number: int, node: Node) -> int:
        odd: set[int] = set()
        negate = 0
        for cause, _ in node.edges:
            negate ^= cause & 1
            odd ^= {cause & ~1}
        negate ^= TRUE in odd
        node.edges = [(cause, NO_OUTCOME) for cause in sorted(odd - {TRUE})]
        if len(node.edges) > 1:
            return 2 * number + negate
        return (node.edges[0][0] if node.edges else FALSE) ^ negate

    def join_views(self, edges: list[tuple[int, int]]) -> list[tuple[int, int]]:
        """In an OR, tests of the same many-state node are one test."""
        nodes, others = self.net.nodes, []
        masks: dict[int, int] = defaultdict(int)
        for edge in edges:
            cause, outcome = edge
            if outcome == NO_OUTCOME and cause > FALSE and (view := nodes[cause >> 1]).threshold == VIEW:
                masks[view.edges[0][0]] |= ~view.states if cause & 1 else view.states
            else:
                others.append(edge)
        return others + [(self.view(base, mask), NO_OUTCOME) for base, mask in masks.items()]

    def view(self, base: int, mask: int) -> int:
        allowed = self.net.nodes[base >> 1].states
        mask &= allowed
        if mask in (0, allowed):
            return TRUE if mask else FALSE
        if (base, mask) not in self.twins:
            self.twins[base, mask] = self.net.view(base, mask)
            self.twins[base, allowed ^ mask] = self.twins[base, mask] ^ 1
        return self.twins[base, mask]

    def shared(self, literal: int) -> int:
        """The first gate that had the same inputs."""
        node = self.net.nodes[literal >> 1]
        if node.edges[0][1] != NO_OUTCOME:
            return literal
        return self.twins.setdefault((node.threshold, *sorted(node.edges)), literal & ~1) ^ literal & 1
