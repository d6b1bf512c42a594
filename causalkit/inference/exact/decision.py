"""The second strategy: one decision diagram for the evidence, and one for it together with each target.

Its size cannot be foreseen, so it is built under a budget of nodes. Its sums, in logarithms, have no signs.
"""

import math
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from oxidd.bdd import BDDManager

from ..circuit import NO_SLOT, TRUE, Circuit, Floats, Ints
from ..jit import kernel
from .bdd import Flat, Functions, flatten, walk
from .factors import FIRST_CODE, Codes
from .net import VIEW, Net, is_pinned
from .passes import DONE, STOP

BYTES_PER_NODE, SECONDS_PER_NODE = 40, 3e-7
"""While the diagram is built."""
_MOST_CACHE = 2**23


@dataclass(frozen=True, eq=False)
class Decision:
    name = "decision diagram"
    signed = False
    ticks = 1

    flat: Flat
    """Its first root is the evidence."""
    spans: Ints
    """(variables, 2) A variable is false with the weight of the code `start`, and true with those after it
    up to `stop`. Where these two are equal, the code's value is the chance that it is true."""
    root_of: Mapping[int, int]
    """For the marker of each target, its root; or for a basic event, ~variable."""

    @property
    def width(self) -> int:
        return int(np.bincount(self.flat.var).max()).bit_length()

    @property
    def operations(self) -> float:
        return 4.0 * len(self.flat.var)

    @property
    def seconds(self) -> float:
        return 8e-8 * len(self.flat.var)

    def memory(self, bits: int) -> float:
        return 40.0 * len(self.flat.var)

    def prepare(self) -> None:
        pass

    def run(self, high: Floats, low: Floats, bits: int, asked: Ints, out: Floats, watch: Ints) -> None:
        var, low_child, high_child, roots = self.flat
        start, stop = self.spans.T
        is_choice = stop > start
        which = np.array([self.root_of.get(code, 0) for code in asked.tolist()], dtype=np.int64)
        is_target = np.array([code in self.root_of for code in asked.tolist()], dtype=np.bool_)
        for row, values in enumerate(high):
            if watch[STOP]:
                return
            above = np.add.reduceat(np.append(values, 0), np.stack([start + 1, stop], axis=1).ravel())[::2]
            chances = np.where(is_choice, [values[start], above], [1 - values[start], values[start]]).T
            chances[chances.sum(axis=1) == 0] = 1
            chances /= chances.sum(axis=1, keepdims=True)
            logs, slopes = np.empty(len(var)), np.zeros((len(start) + 1, 2))
            with np.errstate(divide="ignore"):
                _sweep(
                    var,
                    low_child,
                    high_child,
                    roots[0],
                    np.log(chances),
                    logs,
                    np.full(len(var), -np.inf),
                    slopes,
                )
            total = logs[roots[0]]
            out[row, :2], out[row, 2:] = (total, -np.inf), 0
            if total > -np.inf:
                # The paths that skip a variable count for both of its values.
                skipped = 1 - (slopes[:-1] * chances).sum(axis=1, keepdims=True)
                ratios = slopes[:-1] + np.where(skipped < 1e-14, 0, skipped)
                by_code = np.zeros(len(values) + 1)
                by_code[start[is_choice]], by_code[start[is_choice] + 1] = ratios[is_choice].T
                marginals = np.concatenate([np.exp(logs[roots] - total), (ratios * chances)[::-1, 1]])
                out[row, 2:] = np.where(is_target, marginals[which], by_code[asked])
            watch[DONE] += 1


def compile_net(
    net: Net,
    circuit: Circuit,
    weighed: Sequence[int],
    targets: Mapping[int, int],
    codes: Codes,
    order: str,
    most: int,
) -> Decision | float:
    """The strategy for `targets`, by position; or if it takes over `most` nodes, the share that was built."""
    pinned = [number for number, node in net.nodes.items() if node.need != VIEW and is_pinned(node)]
    weights: dict[int, list[int]] = defaultdict(list)
    for index, number in enumerate(weighed):
        weights[net.literal[number] >> 1] += [codes.weights + 2 * index, codes.weights + 2 * index + 1]
    # A choice is a chain of variables, "higher than this outcome". A weight is a variable beside its node.
    spans = [(code, code) for code in weights[0]]
    for number, slot in walk(net, [*(2 * number for number in pinned), *net.literal.values()], order):
        if slot == NO_SLOT:
            spans += [(code, code) for code in weights[number]]
        else:
            stop = FIRST_CODE + int(circuit.first_slot[circuit.choice[slot] + 1])
            spans += [(code, stop) for code in range(FIRST_CODE + slot - 1, stop - 1)]
    variable = {code: index for index, (code, _) in enumerate(spans)}
    manager = BDDManager(most + most // 2 + 4 * len(spans), min(max(1024, most // 3), _MOST_CACHE), 1)
    manager.add_vars(len(spans))

    def on(slot: int) -> object:
        function = manager.true()
        for lower in range(circuit.first_slot[circuit.choice[slot]], slot):
            function &= manager.var(variable[FIRST_CODE + lower])
        return function

    # Operations can also run long without making nodes.
    deadline = time.thread_time() + 0.5 + 4 * most * SECONDS_PER_NODE

    def spent() -> bool:
        return manager.approx_num_inner_nodes() > most or time.thread_time() > deadline

    functions, done = Functions(net, manager, on), 0.0
    try:
        for done in functions.build():
            if spent():
                return done
        evidence = manager.true() if net.possible else manager.false()
        parts = [functions.among(number, net.nodes[number].states) for number in pinned]
        for index, number in enumerate(weighed):
            if_false, if_true = (manager.var(variable[codes.weights + 2 * index + side]) for side in (0, 1))
            parts.append(functions[net.literal[number]].ite(if_true, if_false))
        for part in sorted(parts, key=lambda part: part.node_level() or 0, reverse=True):
            evidence &= part
            if spent():
                return done / 2
        roots, root_of = [evidence], {}
        for count, (position, number) in enumerate(targets.items()):
            literal = net.literal[number]
            node = net.nodes.get(literal >> 1)
            if node and not literal & 1 and node.is_or and [cause for cause, _ in node.edges] == [TRUE]:
                root_of[codes.markers + position] = ~variable[FIRST_CODE + node.edges[0][1] - 1]
            else:
                root_of[codes.markers + position] = len(roots)
                roots.append(evidence & functions[literal])
            if spent():
                return count / len(targets)
    except MemoryError:
        return done
    return Decision(flatten(roots), np.array(spans, dtype=np.int64).reshape(-1, 2), root_of)


@kernel
def _sweep(
    var: Ints, low: Ints, high: Ints, root: int, chances: Floats, logs: Floats, reach: Floats, slopes: Floats
) -> None:
    """Up for the log probability of each node, then down for the root's relative derivatives."""
    logs[0], logs[1] = -np.inf, 0.0
    for node in range(2, len(var)):
        logs[node] = np.logaddexp(
            chances[var[node], 0] + logs[low[node]], chances[var[node], 1] + logs[high[node]]
        )
    reach[root] = -logs[root]
    for node in range(root if logs[root] > -np.inf else 0, 1, -1):
        for side in range(2 if reach[node] > -np.inf else 0):
            child = high[node] if side else low[node]
            slopes[var[node], side] += math.exp(min(reach[node] + logs[child], 700.0))
            reach[child] = np.logaddexp(reach[child], reach[node] + chances[var[node], side])
