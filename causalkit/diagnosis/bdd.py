"""Decision diagrams for the nodes of a circuit: ordering the choices, building, and flattening."""

import itertools
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from oxidd.bdd import BDDFunction, BDDManager
from oxidd.zbdd import ZBDDFunction

from ..inference.circuit import NO_SLOT, ODD, Circuit, Ints
from .graph import upstream


def orders(circuit: Circuit, roots: Sequence[int]) -> Iterator[list[int]]:
    """The choices under `roots`, depth first. No one way to pick the next input suits every diagram."""
    first, cause = circuit.first_edge.tolist(), (circuit.literal >> 1).tolist()
    slot, choice = circuit.slot.tolist(), circuit.choice.tolist()
    readers = np.bincount(cause, minlength=circuit.size).tolist()
    leaves = [0.0] * circuit.size
    for node in circuit.blocks[0].tolist():
        leaves[node] = sum(leaves[below] for below in cause[first[node] : first[node + 1]]) or 1.0
    keys: list[Sequence[Any]] = [
        [(-count, -size) for count, size in zip(readers, leaves, strict=True)],
        leaves,
        [0] * circuit.size,
    ]
    for key in keys:
        found: dict[int, None] = {}
        seen: set[int] = set()
        stack = [(root, NO_SLOT) for root in reversed(roots)]
        while stack:
            node, on = stack.pop()
            if on != NO_SLOT:
                found[choice[on]] = None
            if node not in seen:
                seen.add(node)
                edges = sorted((key[cause[edge]], edge) for edge in range(first[node], first[node + 1]))
                stack += [(cause[edge], slot[edge]) for _, edge in reversed(edges)]
        yield list(found)


def build(
    circuit: Circuit, roots: Sequence[int], manager: BDDManager, on: Mapping[int, BDDFunction]
) -> list[BDDFunction]:
    """The function of each root, given that of each slot. A loop rises from false to its fixed point."""
    first, literal, slot = circuit.first_edge.tolist(), circuit.literal.tolist(), circuit.slot.tolist()
    used = upstream(circuit, roots)
    unread = np.bincount(circuit.literal[used[circuit.target]] >> 1, minlength=circuit.size)
    unread[list(roots)] += 1
    value = [manager.false()] * circuit.size

    def evaluate(node: int) -> BDDFunction:
        need, inputs = int(circuit.need[node]), []
        for edge in range(first[node], first[node + 1]):
            cause = ~value[literal[edge] >> 1] if literal[edge] & 1 else value[literal[edge] >> 1]
            inputs.append(cause if slot[edge] == NO_SLOT else cause & on[slot[edge]])
        # From the bottom of the order up, so that each step only adds a top to what is there.
        inputs.sort(key=lambda function: -(function.node_var() or 0))
        count = [manager.true()] + [manager.false()] * abs(need)
        for done, fired in enumerate(inputs):
            if need == ODD:
                count[1] ^= fired
            for level in range(min(need, done + 1), max(0, need - len(inputs) + done), -1):
                count[level] |= count[level - 1] & fired
        return count[-1]

    nodes, starts = (part.tolist() for part in circuit.blocks)
    for start, stop in itertools.pairwise(starts):
        block = nodes[start:stop]
        if not used[block[0]]:
            continue
        rising = True
        while rising:
            before = [value[node] for node in block]
            for node in block:
                value[node] = evaluate(node)
            rising = len(block) > 1 and before != [value[node] for node in block]
            block.reverse()
        for cause in (cause >> 1 for node in block for cause in literal[first[node] : first[node + 1]]):
            unread[cause] -= 1
            if not unread[cause]:
                value[cause] = manager.false()  # lets the manager reclaim it
    return [value[root] for root in roots]


def flatten(function: BDDFunction | ZBDDFunction) -> tuple[Ints, Ints, Ints, int]:
    """(var, low, high, root). Node 0 is false and node 1 true; the rest follow by variable, last first.

    Going through the library's export is several times quicker than visiting the nodes from Python.
    """
    manager: Any = function.manager
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "nodes")
        manager.export_dddmp(path, [function], ascii=True)
        with path.open() as file:
            header = {words[0]: words[1:] for words in map(str.split, iter(file.readline, ".nodes\n"))}
            lines = itertools.islice(file, int(header[".nnodes"][0]))
            first = list(itertools.islice(lines, 2))
            terminals = [int(line.split()[1] in ("T", "B")) for line in first if line.endswith(" 0 0\n")]
            # Two rows stand in for the terminals, whichever of them the file has.
            inner = itertools.chain(["0 -1 0 0"] * 2, first[len(terminals) :], lines)
            _, place, high, low = np.loadtxt(inner, dtype=np.int64, unpack=True)
    number = np.concatenate([[0], terminals, np.arange(2, len(place))]).astype(np.int64)
    var = np.array([*map(int, header[".ids"]), manager.num_vars()])[place]
    return var, number[low], number[high], int(number[int(header[".rootids"][0])])
