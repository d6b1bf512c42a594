"""Decision diagrams for the nodes of a circuit."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..inference.circuit import NO_SLOT, ODD, Circuit, Ints


def order(circuit: Circuit, roots: Sequence[int]) -> list[int]:
    first, literal, slot = circuit.first_edge.tolist(), circuit.literal.tolist(), circuit.slot.tolist()
    choice = circuit.choice.tolist()
    found: dict[int, None] = {}
    seen = set(roots)
    stack = [e for root in roots for e in range(first[root], first[root + 1])][::-1]
    while stack:
        edge = stack.pop()
        if slot[edge] != NO_SLOT:
            found[choice[slot[edge]]] = None
        node = literal[edge] >> 1
        if node not in seen:
            seen.add(node)
            stack += reversed(range(first[node], first[node + 1]))
    return list(found)


def build(circuit: Circuit, roots: Sequence[int], manager: Any, on: Mapping[int, Any]) -> list[Any]:
    from .structure import upstream

    first, literal, slot = circuit.first_edge.tolist(), circuit.literal.tolist(), circuit.slot.tolist()
    needed = upstream(circuit, roots)
    value = [manager.false()] * circuit.size
    nodes, starts = circuit.blocks
    for block in np.split(nodes, starts[1:-1]):
        changed = needed[block[0]]
        while changed:
            changed = False
            for node in block.tolist():
                need = int(circuit.need[node])
                count = [manager.true()] + [manager.false()] * abs(need)
                edges = range(first[node], first[node + 1])
                for at, edge in enumerate(reversed(edges)):
                    cause = ~value[literal[edge] >> 1] if literal[edge] & 1 else value[literal[edge] >> 1]
                    if slot[edge] != NO_SLOT:
                        cause &= on[slot[edge]]
                    if need == ODD:
                        count[1] ^= cause
                        continue
                    for level in range(min(need, at + 1), max(0, need - len(edges) + at), -1):
                        count[level] |= count[level - 1] & cause
                changed |= count[-1] != value[node] and len(block) > 1
                value[node] = count[-1]
    return [value[root] for root in roots]


def flatten(root: Any, terminals: tuple[Any, Any]) -> tuple[Ints, Ints, Ints]:
    number = {terminals[0]: 0, terminals[1]: 1}
    queue = [] if root in number else [root]
    number.setdefault(root, 2)
    var, low, high = [root.manager.num_vars()] * 2, [0, 1], [0, 1]
    for node in queue:
        var.append(node.node_var())
        for side, child in zip((high, low), node.cofactors(), strict=True):
            at = number.setdefault(child, len(number))
            if at == len(queue) + 2:
                queue.append(child)
            side.append(at)
    by = np.argsort(-np.array(var), kind="stable")
    new = np.argsort(by)
    return np.array(var)[by], new[np.array(low)[by]], new[np.array(high)[by]]
