"""A net as small factors, one to a link, whose product summed over all variables is P(evidence).

A variable is *plain* (a node's state), a *rank* (a node in a loop) or an *accumulator* (what the edges of a
node have added up to so far). Two tables that both add to an accumulator multiply by convolution, so no order
of folding the causes is fixed here: it falls out of the plan. One factor *closes* each accumulator, turning
it into the node's state.

Entries are *codes*, indices into a vector of numbers that is filled in at each run.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ...arrays import Ints
from ..circuit import FALSE, NO_OUTCOME, ODD, TRUE
from ..simplify import EITHER, IS_FALSE, VIEW, Net, Node, is_pinned, states_in
from . import ranks
from .families import family

PLAIN, RANK, HIGHEST, COUNT, PARITY = range(5)
ZERO, ONE, FIRST_CODE = 0, 1, 2
_WIDEST_LOOP_GATE = 4
_RANK_HOLDS = (1, 1, 0)


class Codes(NamedTuple):
    """After ZERO and ONE come the outcomes, two weights per weighed node, and a marker, 1, per target."""

    weights: int
    markers: int
    end: int

    @classmethod
    def of(cls, outcomes: int, weighed: int, targets: int) -> "Codes":
        return cls(
            FIRST_CODE + outcomes,
            FIRST_CODE + outcomes + 2 * weighed,
            FIRST_CODE + outcomes + 2 * weighed + targets,
        )


@dataclass(frozen=True, eq=False)
class Factors:
    """In a factor's entries the first variable changes slowest. Ranks come last, ascending, as one index."""

    kind: Ints
    """(variables,)"""
    size: Ints
    """(variables,)"""
    first_variable: Ints
    """(factors + 1,)"""
    variable: Ints
    extent: Ints
    """Beside `variable`: how many of its states the factor has. Negative where it closes an accumulator."""
    first_entry: Ints
    """(factors + 1,)"""
    code: Ints


def factorise(net: Net, weighed: Sequence[int], targets: Mapping[int, int], codes: Codes) -> Factors:
    """`targets` gives the node at each position that is to be answered."""
    return _asking(_Builder(net), weighed, targets, codes).finish()


def factorise_around(
    net: Net,
    weighed: Sequence[int],
    targets: Mapping[int, int],
    codes: Codes,
    shared: Sequence[int],
    seeds: Sequence[int],
    members: Sequence[int],
) -> tuple[Factors, int]:
    """With the `members` of a loop left free, and the number of joint states of the `shared` nodes.

    Two tables with codes of their own follow the others: over those and the `seeds`, and those and the
    members.
    """
    builder = _Builder(net)
    builder.of_node = {number: builder.new(PLAIN, 2) for number in members}
    cases = list({builder.test(2 * number)[0][0]: None for number in shared})
    count = math.prod(builder.variables[variable][1] for variable in cases)
    size = count << len(members)
    for start, nodes in ((codes.end, seeds), (codes.end + size, members)):
        scope = [*cases, *map(builder.variable, reversed(nodes))]
        extent = [builder.variables[variable][1] for variable in scope]
        builder.add(scope, extent, range(FIRST_CODE, FIRST_CODE + size), start)
    return _asking(builder, weighed, targets, codes).finish(), count


def _asking(
    builder: "_Builder", weighed: Sequence[int], targets: Mapping[int, int], codes: Codes
) -> "_Builder":
    net = builder.net
    builder.add((), (), (ONE if net.possible else ZERO,))
    builder.add((), (), (ONE,))
    for index, number in enumerate(weighed):
        builder.weigh(net.literal[number], FIRST_CODE, FIRST_CODE + 1, codes.weights + 2 * index)
    for position, number in targets.items():
        builder.weigh(net.literal[number], ONE, FIRST_CODE, codes.markers + position)
    return builder


class _Builder:
    """Nodes get variables, and then factors, only as something reads them."""

    def __init__(self, net: Net) -> None:
        self.net = net
        self.variables: list[tuple[int, int]] = []
        self.of_node: dict[int, int] = {}
        self.copies: dict[int, int] = {}
        self.pending: list[int] = []
        self.scope: list[int] = []
        self.extent: list[int] = []
        self.entries: list[int] = []
        self.ends = [0, 0, 0]
        """For each factor, where its variables and its entries end, and the shift of its codes."""

    def finish(self) -> Factors:
        nodes = self.net.nodes
        for number, node in list(nodes.items()):
            if node.threshold != VIEW and is_pinned(node):
                self.variable(number)
        for number in self.pending:
            (self.looped if nodes[number].loop else self.acyclic)(number, nodes[number])
        kind, size = np.array(self.variables, dtype=np.int64).reshape(-1, 2).T.copy()
        first_variable, first_entry, shift = _array(self.ends).reshape(-1, 3).T.copy()
        entries = _array(self.entries)
        code = entries + np.repeat(shift[1:], np.diff(first_entry)) * (entries >= FIRST_CODE)
        return Factors(kind, size, first_variable, _array(self.scope), _array(self.extent), first_entry, code)

    def add(
        self, scope: Sequence[int], extent: Sequence[int], entries: Sequence[int], base: int = FIRST_CODE
    ) -> None:
        """Entries from FIRST_CODE up count from the code `base`."""
        self.scope += scope
        self.extent += extent
        self.entries += entries
        self.ends += len(self.scope), len(self.entries), base - FIRST_CODE

    def new(self, kind: int, size: int) -> int:
        self.variables.append((kind, size))
        return len(self.variables) - 1

    def variable(self, number: int) -> int:
        if number not in self.of_node:
            node = self.net.nodes[number]
            self.of_node[number] = (
                self.new(RANK, 3) if node.loop else self.new(PLAIN, node.states.bit_count())
            )
            self.pending.append(number)
        return self.of_node[number]

    def test(self, literal: int, alone: bool = False) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """(a variable or none, whether the literal holds in each of its states).

        Unless it is `alone` in the factor, an event of a loop is read through a cheaper true-or-false copy.
        """
        number, negate = literal >> 1, literal & 1
        if not number:
            return (), (1 - negate,)
        node = self.net.nodes[number]
        if node.threshold == VIEW:
            base = node.edges[0][0] >> 1
            return (self.variable(base),), _holds(self.net.nodes[base].states, node.states, negate)
        variable = self.of_node.get(number) or self.variable(number)
        if node.loop and alone:
            return (variable,), (0, 0, 1) if negate else _RANK_HOLDS
        if node.loop:
            if number not in self.copies:
                self.copies[number] = self.new(PLAIN, 2)
                self.add((self.copies[number], variable), (2, 3), (0, 0, 1, 1, 1, 0))
            variable = self.copies[number]
        return (variable,), (1, 0) if negate else (0, 1)

    def weigh(self, literal: int, if_false: int, if_true: int, base: int) -> None:
        scope, holds = self.test(literal, alone=True)
        self.add(scope, (len(holds),) * len(scope), [if_true if held else if_false for held in holds], base)

    def acyclic(self, number: int, node: Node) -> None:
        own, edges = self.of_node[number], node.edges
        if node.threshold == 1 and node.states == IS_FALSE:
            for cause, outcome in edges:
                self.weigh(
                    cause, ONE, ZERO if outcome == NO_OUTCOME else FIRST_CODE, FIRST_CODE + outcome - 1
                )
        elif node.threshold == 1 and len(edges) <= 1:
            self.link(*(edges[0] if edges else (FALSE, NO_OUTCOME)), own, node.states)
        elif node.threshold == 1 and len(edges) > 2 and (table := family(self.net, node)):
            parents, outcomes = table
            extent = [*outcomes.shape, node.states.bit_count()]
            self.add([*map(self.variable, parents), own], extent, _family_codes(outcomes, node.states))
        else:
            kind = PARITY if node.threshold == ODD else COUNT if node.threshold > 1 else HIGHEST
            size = node.threshold + 1 if kind == COUNT else node.size
            accumulator = self.new(kind, size)
            for cause, outcome in edges:
                self.link(cause, outcome, accumulator, (1 << node.size) - 1)
            self.add((accumulator, own), *_closing_table(size, kind == COUNT, node.states))

    def link(self, cause: int, outcome: int, effect: int, states: int) -> None:
        scope, holds = self.test(cause)
        extent, entries = _link_table(holds, states, outcome == NO_OUTCOME)
        self.add((*scope, effect), extent[1 - len(scope) :], entries, FIRST_CODE + outcome - 1)

    def looped(self, number: int, node: Node) -> None:
        own = self.of_node[number]
        if node.states != EITHER:
            self.add((own,), (3,), _RANK_HOLDS)
        if node.threshold == 1:
            for cause, outcome in node.edges:
                self.rule(1, [cause], outcome, own, node.loop)
        elif len(node.edges) <= _WIDEST_LOOP_GATE:
            self.rule(node.threshold, [cause for cause, _ in node.edges], NO_OUTCOME, own, node.loop)
        else:
            self.rule(1, [self.counter(node)], NO_OUTCOME, own, node.loop)

    def counter(self, node: Node) -> int:
        """A wide gate in a loop, as small gates that count its inputs, those from outside first."""
        net = self.net
        inputs = sorted((net.nodes[cause >> 1].loop == node.loop, cause) for cause, _ in node.edges)
        reached = {0: TRUE}
        for index, (inside, cause) in enumerate(inputs, 1):
            before, reached, loop = reached, {0: TRUE}, node.loop * inside
            for count in range(max(1, node.threshold - len(inputs) + index), min(index, node.threshold) + 1):
                gained = net.gate(2, [before[count - 1], cause], loop) if count > 1 else cause
                reached[count] = net.gate(1, [before[count], gained], loop) if count in before else gained
        return reached[node.threshold]

    def rule(self, threshold: int, causes: list[int], outcome: int, own: int, loop: int) -> None:
        """That a link does not occur, wherever `threshold` of its causes rank below its effect."""
        nodes = self.net.nodes
        inside, outside, plain = [], [], {}
        for cause in causes:
            if cause > FALSE and nodes[cause >> 1].loop == loop:
                inside.append(self.variable(cause >> 1))
            else:
                scope, holds = self.test(cause)
                plain.update(dict.fromkeys(scope, len(holds)))
                outside.append((list(plain).index(scope[0]) if scope else -1, holds))
        order = sorted({own, *inside})
        positions = tuple(map(order.index, inside))
        entries = _rule_entries(threshold, tuple(outside), positions, order.index(own), outcome == NO_OUTCOME)
        self.add([*plain, *order], [*plain.values(), *[3] * len(order)], entries, FIRST_CODE + outcome - 1)


def _array(numbers: list[int]) -> Ints:
    return np.fromiter(numbers, np.int64, len(numbers))


@lru_cache(4096)
def _holds(allowed: int, mask: int, negate: int) -> tuple[int, ...]:
    return tuple((mask >> state & 1) ^ negate for state in states_in(allowed))


@lru_cache(4096)
def _link_table(holds: tuple[int, ...], states: int, certain: bool) -> tuple[tuple[int, ...], ...]:
    """Its extents and its entries."""
    idle = [int(state == 0) for state in states_in(states)]
    active = [int(state == 1) if certain else FIRST_CODE + state for state in states_in(states)]
    return (len(holds), len(idle)), tuple(entry for held in holds for entry in (active if held else idle))


@lru_cache(4096)
def _closing_table(size: int, counts: bool, states: int) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """Its extents and its entries. A count makes its node true in its last state."""
    totals, allowed = (
        [int(total == size - 1) if counts else total for total in range(size)],
        states_in(states),
    )
    return (-size, len(allowed)), tuple(int(total == state) for total in totals for state in allowed)


def _family_codes(outcomes: Ints, states: int) -> list[int]:
    state, outcomes = np.array(states_in(states)), outcomes[..., None]
    certain = np.where(outcomes == NO_OUTCOME, state == 1, state == 0)
    codes: list[int] = np.where(outcomes > 0, FIRST_CODE + outcomes - 1 + state, certain).ravel().tolist()
    return codes


@lru_cache(1024)
def _rule_entries(
    threshold: int,
    outside: tuple[tuple[int, tuple[int, ...]], ...],
    inside: tuple[int, ...],
    own: int,
    certain: bool,
) -> tuple[int, ...]:
    level = ranks.levels(max([own, *inside]) + 1)
    below = (level[list(inside)] < level[own]).sum(axis=0)
    axes = max([-1, *(axis for axis, _ in outside)]) + 1
    for axis, holds in outside:
        shape = [-1 if other == axis else 1 for other in range(axes + 1)]
        below = below + np.reshape(holds, shape) * (level[own] > 0)
    return tuple(np.where(below >= threshold, ZERO if certain else FIRST_CODE, ONE).ravel().tolist())
