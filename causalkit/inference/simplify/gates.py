"""Gate simplification: rewrites that keep the meaning and make the net narrower.

Outside loops every AND is a negated OR, so each rewrite is stated once, for OR.
"""

from collections import Counter, defaultdict

from ..budget import Budget
from ..circuit import NO_OUTCOME, Edge
from .net import EITHER, Net

_ROUNDS = 12


def merge_gates(net: Net) -> None:
    """An OR that only one OR reads becomes part of it, which leaves the order of folding to the plan."""
    nodes, private = net.nodes, _private(net)
    for number in reversed(list(nodes)) if private else ():
        node = nodes.get(number)
        if node is None or not node.is_or or (len(node.edges) == 1 and node.edges[0][0] not in private):
            continue
        pending = node.edges[::-1]
        edges: dict[Edge, None] = {}
        while pending:
            edge = pending.pop()
            if edge[1] == NO_OUTCOME and edge[0] in private:
                pending += reversed(nodes.pop(edge[0] >> 1).edges)
            else:
                edges[edge] = None
        node.edges = list(edges)


def restructure(net: Net) -> bool:
    """The dearer rewrites, repeated while they find something and there is time. Returns whether they did."""
    for done in range(_ROUNDS):
        changed = False
        for rewrite in (_drop_repeats, _factor_out, _share_inputs):
            if Budget.current().left and rewrite(net):
                changed = True
                _skip_copies(net)
                net.prune()
                merge_gates(net)
        if not changed:
            return done > 0
    return True


def _private(net: Net) -> set[int]:
    """The literals of the ORs that have one reader and are of no other interest."""
    readers = Counter([cause >> 1 for node in net.nodes.values() for cause, _ in node.edges])
    readers.update(2 * [literal >> 1 for literal in net.literal.values()])
    return {
        2 * n for n, node in net.nodes.items() if readers[n] == 1 and node.is_or and node.states == EITHER
    }


def _inputs(net: Net) -> dict[int, set[int]]:
    """The literals that are enough to make each OR hold, by the OR's own literal."""
    return {
        2 * number: {cause for cause, outcome in node.edges if outcome == NO_OUTCOME}
        for number, node in net.nodes.items()
        if node.is_or
    }


def _store(net: Net, inputs: dict[int, set[int]], changed: set[int]) -> bool:
    for gate in changed:
        node = net.nodes[gate >> 1]
        node.edges = [edge for edge in node.edges if edge[1] != NO_OUTCOME] + [
            (c, NO_OUTCOME) for c in sorted(inputs[gate])
        ]
    return bool(changed)


def _drop_repeats(net: Net) -> bool:
    """a OR (a OR b) = a OR b; a OR (a AND b) = a; (a AND b) OR (a AND b AND c) = a AND b."""
    inputs, changed = _inputs(net), set()
    for gate, own in inputs.items():
        products = [cause for cause in own if cause ^ 1 in inputs]
        holding: dict[int, list[int]] = defaultdict(list)
        for product in products:
            for literal in inputs[product ^ 1]:
                holding[literal].append(product)
        before = len(own)
        for cause in sorted(own):
            if cause not in own:
                continue
            own.difference_update(holding.get(cause ^ 1, ()))
            if cause in inputs:
                own -= inputs[cause]
            elif (part := inputs.get(cause ^ 1)) and len(part) == len(net.nodes[cause >> 1].edges):
                rarest = min((holding[literal] for literal in part), key=len)
                own.difference_update(
                    [other for other in rarest if other != cause and part <= inputs[other ^ 1]]
                )
        if len(own) < before:
            changed.add(gate)
    return _store(net, inputs, changed)


def _factor_out(net: Net) -> bool:
    """(a AND b) OR (a AND c) = a AND (b OR c), where nothing else reads the two products."""
    inputs, private, changed = _inputs(net), _private(net), set()
    for gate, own in list(inputs.items()):
        holding: dict[int, set[int]] = defaultdict(set)
        for cause in own:
            if cause ^ 1 in private:
                for literal in inputs[cause ^ 1]:
                    holding[literal].add(cause)
        for literal in sorted(holding, key=lambda literal: -len(holding[literal])):
            products = holding[literal] & own
            if len(products) < 2:
                continue
            common = set.intersection(*(inputs[product ^ 1] for product in products))
            for product in products:
                inputs[product ^ 1] -= common
                changed.add(product ^ 1)
            own -= products
            own.add(net.gate(1, [*sorted(common), net.gate(1, sorted(products)) ^ 1]) ^ 1)
            changed.add(gate)
    return _store(net, inputs, changed)


def _share_inputs(net: Net) -> bool:
    """Inputs that several ORs have in common become one OR, if that leaves one of them a single reader."""
    inputs, changed = _inputs(net), set()
    readers: dict[int, set[int]] = defaultdict(set)
    for gate, own in inputs.items():
        for cause in own:
            readers[cause].add(gate)
    for cause in sorted(readers, key=lambda cause: -len(readers[cause])):
        gates = set(readers[cause])
        if len(gates) < 2:
            continue
        common = set.intersection(*sorted((inputs[gate] for gate in gates), key=len))
        if len(common) < 2:
            continue
        shared = net.gate(1, sorted(common))
        inputs[shared], readers[shared] = common, gates
        for gate in gates:
            inputs[gate] -= common
            inputs[gate].add(shared)
        for member in common:
            readers[member] -= gates
            readers[member].add(shared)
        changed |= gates
    return _store(net, inputs, changed)


def _skip_copies(net: Net) -> None:
    """Whatever reads an OR of one input reads that input."""
    nodes = net.nodes
    same = {
        number: node.edges[0][0]
        for number, node in nodes.items()
        if node.is_or and node.states == EITHER and len(node.edges) == 1 and node.edges[0][1] == NO_OUTCOME
    }

    def source(literal: int) -> int:
        while literal >> 1 in same:
            literal = same[literal >> 1] ^ literal & 1
        return literal

    for node in nodes.values():
        node.edges = [(source(cause), outcome) for cause, outcome in node.edges]
    net.literal = {number: source(literal) for number, literal in net.literal.items()}
