"""The structure function of an event: in which outcomes of the choices it holds, as a decision diagram."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from oxidd.bdd import BDDFunction, BDDManager

from ..inference.circuit import NO_SLOT, ODD, Circuit, Floats, Ints, upstream
from ..inference.exact import bdd
from ..inference.exact.gates import merge_gates, restructure
from ..inference.exact.net import Net
from ..inference.exact.simplify import simplify
from ..model import TooLarge
from .family import Family

CAPACITIES = (1 << 18, 1 << 21, 1 << 23, 1 << 25)
"""The nodes that each round may use. Every order of the variables is tried in one before the next."""
_FAIR_TRIAL, _PROMISING = 1 << 21, 0.5
"""An order is given up if that many nodes build less than this share of the gates."""


@dataclass(frozen=True)
class Structure:
    """A function of a variable for each abnormal outcome. Of several set for one choice, the last counts."""

    function: BDDFunction
    slots: list[int]
    """The outcome that each variable stands for."""
    rising: bool
    """Whether it is known that setting a variable never turns the function false."""

    def paths(self, cost: Floats) -> Family:
        """The paths to true. A variable that a path skips is free."""
        var, low, high, (root,) = bdd.flatten([self.function])
        return Family(var, low, high, int(root), cost)


def structure(
    circuit: Circuit,
    wanted: Mapping[int, bool],
    normal: Mapping[int, int],
    *,
    complete: bool = False,
    capacities: Sequence[int] = CAPACITIES,
) -> Structure:
    """The worlds in which nodes have the `wanted` values. Raises TooLarge.

    Each choice in `normal` has a variable for each of its other possible outcomes. Any other choice may
    come out in whichever possible way suits. A `complete` structure has one solution for each joint
    outcome: it keeps the choices that the nodes do not depend on, and sets at most one variable of each.
    """
    used = upstream(circuit, wanted)
    falls = (circuit.literal[used[circuit.target]] & 1).any() or (circuit.need[used] == ODD).any()
    monotone = all(wanted.values()) and not falls
    if monotone:
        circuit = _at_highest(circuit, normal)
    net = simplify(circuit, wanted, {}, True)
    merge_gates(net)
    restructure(net)
    goals = [net.literal[node] ^ (not value) for node, value in wanted.items()]
    orders = []
    for walk in [*(bdd.walk(net, goals, order) for order in bdd.ORDERS), _by_sharing(net, goals)]:
        slots = [slot for _, slot in walk if slot != NO_SLOT]
        orders.append(tuple(dict.fromkeys([*circuit.choice[slots].tolist(), *(normal if complete else ())])))
    # A loop is built all at once, so the share built says nothing of it.
    looped = any(node.loop for node in net.nodes.values())
    shares = dict.fromkeys(orders, 0.0)
    for capacity in capacities:
        for choices in sorted(shares, key=lambda choices: -shares[choices]):
            built = [0.0]
            try:
                found = _built(circuit, net, goals, normal, choices, capacity, built.append)
                function = found.function
                if complete:
                    function &= _exclusive(function.manager, circuit.choice[found.slots])
                return Structure(function, found.slots, monotone and found.rising and not complete)
            except MemoryError:
                shares[choices] = built[-1]
                if capacity >= _FAIR_TRIAL and built[-1] < _PROMISING and not looped:
                    del shares[choices]
        if not shares:
            break
    raise TooLarge(
        f"the decision diagram needs {'' if shares else 'far '}over {capacity:,} nodes; "
        "try an earlier event, or set some with do"
    )


def _by_sharing(net: Net, goals: list[int]) -> Iterator[tuple[int, int]]:
    """Like `bdd.walk`, but from each cause on to the other gates that read it, wherever they are listed."""
    tops, readers = {goal >> 1 for goal in goals} - {0}, defaultdict(list)
    for number in dict.fromkeys(number for number, _ in bdd.walk(net, goals)):
        for cause, _ in net.nodes[number].edges if number not in tops else ():
            readers[cause >> 1].append(number)
    seen, stack = {0}, sorted(tops)
    while stack:
        if (number := stack.pop()) not in seen:
            seen.add(number)
            edges = net.nodes[number].edges
            yield from ((number, slot) for _, slot in edges)
            # A gate's own causes come first, so that it is done with before the walk moves on.
            causes = sorted((cause >> 1 for cause, _ in edges), key=lambda cause: len(readers[cause]))
            stack += [*causes, *readers[number]][::-1]


def _at_highest(circuit: Circuit, kept: Mapping[int, int]) -> Circuit:
    """The circuit in which every choice but those `kept` is sure to have its highest possible outcome."""
    highest = np.zeros(len(circuit.origin), dtype=np.int64)
    possible = np.flatnonzero(circuit.chance)
    np.maximum.at(highest, circuit.choice[possible], possible)
    sure = np.arange(len(circuit.chance)) == highest[circuit.choice]
    return replace(circuit, chance=np.where(np.isin(circuit.choice, list(kept)), circuit.chance, sure))


def _built(
    circuit: Circuit,
    net: Net,
    goals: list[int],
    normal: Mapping[int, int],
    choices: Sequence[int],
    capacity: int,
    report: Callable[[float], None],
) -> Structure:
    """Raises MemoryError past `capacity`, and reports the share built as it goes."""
    manager = BDDManager(capacity, capacity // 2, 1)
    on: dict[int, BDDFunction] = {}
    outcomes: list[int] = []
    hidden, rising = [], True
    for choice in choices:
        slots = range(circuit.first_slot[choice], circuit.first_slot[choice + 1])
        possible = [slot for slot in slots if circuit.chance[slot]]
        base = slots[normal.get(choice, 0)]
        base = base if base in possible else possible[0]
        rising &= base == possible[0]
        on |= {slot: manager.true() if slot <= base else manager.false() for slot in slots}
        others = [slot for slot in possible if slot != base]
        for number, outcome in zip(manager.add_vars(len(others)), others, strict=True):
            var = manager.var(number)
            on |= {slot: var | on[slot] if slot <= outcome else ~var & on[slot] for slot in slots}
            hidden += [var] * (choice not in normal)
        outcomes += others
    functions = bdd.Functions(net, manager, on.__getitem__)
    for share in functions.build():
        report(share)
    function = cube = manager.true()
    for goal in reversed(goals):
        function &= functions[goal]
    for var in reversed(hidden):
        cube &= var
    return Structure(function.exists(cube), outcomes, rising)


def _exclusive(manager: BDDManager, choice: Ints) -> BDDFunction:
    """True where no two variables of one choice are set."""
    single = none = manager.true()
    for number in reversed(range(len(choice))):
        if number + 1 < len(choice) and choice[number] != choice[number + 1]:
            none = single
        single, none = manager.var(number).ite(none, single), manager.not_var(number) & none
    return single
