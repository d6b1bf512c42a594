"""Gate simplification: rewrites that keep the meaning and make the net narrower."""

from collections import Counter

from ..circuit import NO_SLOT
from .net import EITHER, Net


def simplify_gates(net: Net) -> None:
    _merge(net)


def _merge(net: Net) -> None:
    """An OR that only one OR reads becomes part of it, which leaves the order of folding to the plan."""
    nodes = net.nodes
    readers = Counter(cause >> 1 for node in nodes.values() for cause, _ in node.edges)
    readers.update(2 * [literal >> 1 for literal in net.literal.values()])
    inner = {2 * n for n, node in nodes.items() if readers[n] == 1 and node.is_or and node.states == EITHER}
    for number in reversed(list(nodes)) if inner else ():
        node = nodes.get(number)
        if node is None or not node.is_or:
            continue
        pending, node.edges = node.edges[::-1], []
        while pending:
            edge = pending.pop()
            if edge[1] == NO_SLOT and edge[0] in inner:
                pending += reversed(nodes.pop(edge[0] >> 1).edges)
            else:
                node.edges.append(edge)
