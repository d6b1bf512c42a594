"""A problem as plain Boolean gates over independent two-valued leaves, with its evidence as conditions."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..circuit import FALSE, NO_SLOT, ODD, TRUE, Circuit
from ..problem import Problem
from .loops import OUTSIDE, Factor, Loop, Terms
from .truncation import Exhausted

MOST_GATES = 1_500_000
"""At about 500 bytes each."""
UNKNOWN = 2
"""A literal of which nothing is known, not even that it has one value wherever it is read."""


class Gate(NamedTuple):
    need: int
    inputs: list[int]


class Formula:
    """Literals and `need` are as in a Circuit. A number is a gate, a leaf, or 0, which always holds."""

    gates: dict[int, Gate]
    leaves: dict[int, tuple[float, float]]
    """log P(false) and log P(true)."""
    targets: list[int]
    evidence: list[int]
    """The posterior is the probability given that all these literals hold."""
    observed: set[int]
    """The numbers that the evidence may depend on."""
    depth: int
    """How many leaves there were before any were merged."""

    def __init__(self, problem: Problem, tick: Callable[[], None]) -> None:
        self._tick = tick
        circuit, known = problem.circuit, problem.known
        self.gates, self.leaves, self.count = {}, {}, 2
        self._shared: dict[tuple[int, ...], int] = {}
        literal = self._translate(circuit, known)
        self.targets = [int(not known[n]) if n in known else literal[n] for n in problem.targets.tolist()]
        self.evidence = []
        for node, weights in zip(problem.weighed.tolist(), problem.weights.tolist(), strict=True):
            # The less favoured value gets through by luck.
            less, more = sorted(weights)
            favoured = literal[node] ^ (weights[0] > weights[1])
            self.evidence.append(self._gate(1, [favoured, self._leaf(more - less, less)]))
        self.evidence = [item for item in dict.fromkeys(self.evidence) if item != TRUE]
        self._keep_what_is_read()
        self.depth = len(self.leaves)
        while self._merge_gates() + self._merge_leaves():
            pass
        self.observed = self.cone(self.evidence)
        if UNKNOWN >> 1 in self.observed:  # it may stand for any leaf
            self.observed = set(range(self.count))

    def _leaf(self, off: float, on: float) -> int:
        if not (off and on):
            return TRUE if on else FALSE
        total = math.log(off + on)
        self.leaves[self.count] = math.log(off) - total, math.log(on) - total
        self.count += 1
        return 2 * self.count - 2

    def _gate(self, need: int, inputs: list[int]) -> int:
        open_ = [item for item in inputs if item > FALSE]
        held, negate = inputs.count(TRUE), 0
        if need == ODD:
            negate, need = held % 2, ODD if len(open_) > 1 else 1
        elif (need := need - held) <= 0:
            return TRUE
        if need > len(open_):
            return FALSE ^ negate
        if len(open_) == 1:
            return open_[0] ^ negate
        key = (need, *sorted(open_))
        if key not in self._shared:
            self._shared[key], self.gates[self.count] = 2 * self.count, Gate(need, open_)
            self.count += 1
            if len(self.gates) > MOST_GATES:
                raise Exhausted
            if len(self.gates) % 1024 == 0:
                self._tick()
        return self._shared[key] ^ negate

    def _slots(self, circuit: Circuit) -> dict[int, int]:
        """The literal of each slot: the slot below is on, and the choice goes one step further."""
        chance, first, on = circuit.chance.tolist(), circuit.first_slot.tolist(), {NO_SLOT: TRUE}
        for start, stop in pairwise(first):
            on[start] = TRUE
            for slot in range(start + 1, stop):
                on[slot] = self._gate(2, [on[slot - 1], self._leaf(chance[slot - 1], sum(chance[slot:stop]))])
        return on

    def _translate(self, circuit: Circuit, known: dict[int, bool]) -> list[int]:
        """The literal of each node, in the worlds that fit the evidence upstream of it."""
        on = self._slots(circuit)
        need, first, source, slot = (
            array.tolist() for array in (circuit.need, circuit.first_edge, circuit.literal, circuit.slot)
        )
        literal, read = [FALSE] * circuit.size, [FALSE] * circuit.size
        chance = circuit.chance.tolist()
        order, starts = (array.tolist() for array in circuit.blocks)

        def fires(edge: int) -> int:
            return self._gate(2, [read[source[edge] >> 1] ^ (source[edge] & 1), on[slot[edge]]])

        def term(edge: int, inside: set[int]) -> Terms:
            if source[edge] >> 1 not in inside:
                return {OUTSIDE: Factor(fires(edge), 1.0)}
            strength = 1.0 if slot[edge] == NO_SLOT else chance[slot[edge]]
            return {frozenset([source[edge] >> 1]): Factor(on[slot[edge]], strength)}

        for start, stop in pairwise(starts):
            edges = {node: range(first[node], first[node + 1]) for node in order[start:stop]}
            node = order[start]
            if len(edges) == 1:  # it still reads as false, which is right for a node that is its own cause
                literal[node] = self._gate(need[node], [fires(edge) for edge in edges[node]])
            else:
                # Inside its own loop a node seen false stops the spread, but one seen true must not start it.
                inside = {node for node in edges if known.get(node, True)}
                nodes = {node: (need[node], [term(edge, inside) for edge in edges[node]]) for node in edges}
                for node, solved in Loop(self._gate, UNKNOWN, len(nodes)).solve(nodes).items():
                    literal[node] = solved
            for node in edges:
                read[node] = int(not known[node]) if node in known else literal[node]
        return literal

    def _keep_what_is_read(self) -> None:
        read = self.cone([*self.targets, *self.evidence])
        self.gates = {number: gate for number, gate in self.gates.items() if number in read}
        self.leaves = {number: leaf for number, leaf in self.leaves.items() if number in read}

    def cone(self, literals: Iterable[int]) -> set[int]:
        """The numbers that these literals depend on, their own included."""
        stack = [item >> 1 for item in literals]
        seen = set(stack)
        while stack:
            if (number := stack.pop()) in self.gates:
                new = {item >> 1 for item in self.gates[number].inputs} - seen
                seen |= new
                stack += new
        return seen

    def _merge_gates(self) -> int:
        """Put the inputs of an AND or OR into its only reader, if that is of the same kind."""
        gates, before = self.gates, len(self.gates)
        readers = Counter(item >> 1 for gate in gates.values() for item in gate.inputs)
        readers.update(item >> 1 for item in [*self.targets, *self.evidence])
        for number in reversed(list(gates)):
            if number not in gates or gates[number].need not in (1, len(gates[number].inputs)):
                continue
            is_or, stack, inputs = gates[number].need == 1, gates[number].inputs[::-1], []
            while stack:
                item = stack.pop()
                inner = gates.get(item >> 1)
                if (
                    inner
                    and readers[item >> 1] == 1
                    and inner.need == (1 if is_or ^ (item & 1) else len(inner.inputs))
                ):
                    stack += [deeper ^ (item & 1) for deeper in reversed(gates.pop(item >> 1).inputs)]
                else:
                    inputs.append(item)
            gates[number] = Gate(1 if is_or else len(inputs), inputs)
        return before - len(gates)

    def _merge_leaves(self) -> int:
        """Make one leaf of those that are only ever read together, all in an AND or all in an OR."""
        gates, leaves = self.gates, self.leaves
        # An OR reads the AND of its negated inputs.
        places: dict[int, list[tuple[int, int]]] = defaultdict(list)
        alone = {item >> 1 for item in [*self.targets, *self.evidence]}
        for number, (need, inputs) in gates.items():
            for item in inputs:
                if item >> 1 in leaves:
                    places[item >> 1].append((number, (item & 1) ^ (need == 1)))
                    if need not in (1, len(inputs)):
                        alone.add(item >> 1)
        kept: dict[tuple[int, ...], tuple[int, int]] = {}
        gone = set()
        for leaf, seen in places.items():
            sign = seen[0][1]
            if leaf in alone or any(other != sign for _, other in seen):
                continue
            first, first_sign = kept.setdefault(tuple(number for number, _ in seen), (leaf, sign))
            if first != leaf:
                (a_fails, a_holds), (b_fails, b_holds) = (
                    leaves[first][:: 1 - 2 * first_sign],
                    leaves.pop(leaf)[:: 1 - 2 * sign],
                )
                both = float(np.logaddexp(a_fails, a_holds + b_fails)), a_holds + b_holds
                leaves[first] = both[::-1] if first_sign else both
                gone.add(leaf)
        alias = {}
        for number, (need, inputs) in list(gates.items()):
            left = [item for item in inputs if item >> 1 not in gone]
            gates[number] = Gate(min(need, len(left)), left)
            if len(left) == 1 and left[0] >> 1 in leaves:
                alias[number] = gates.pop(number).inputs[0]
        for literals in (
            [self.targets, self.evidence, *(gate.inputs for gate in gates.values())] if alias else []
        ):
            literals[:] = [alias[item >> 1] ^ (item & 1) if item >> 1 in alias else item for item in literals]
        return len(gone) + len(alias)
