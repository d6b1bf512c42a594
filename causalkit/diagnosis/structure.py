"""The structure function of an event: in which outcomes of the choices it holds, as a decision diagram."""

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from oxidd.bdd import BDDFunction, BDDManager
from oxidd.util import DDMemoryError

from ..inference.circuit import ODD, Circuit, Floats, Ints
from ..model import TooLarge
from . import bdd
from .family import Family
from .graph import upstream

CAPACITIES = (1 << 18, 1 << 21, 1 << 23, 1 << 25)
"""The nodes that each round may use. Every order of the variables is tried in one before the next."""


@dataclass(frozen=True)
class Structure:
    """A function of a variable for each abnormal outcome. Of several set for one choice, the last counts."""

    function: BDDFunction
    slots: list[int]
    """The outcome that each variable stands for."""

    def flat(self, cost: Floats) -> Family:
        """The paths to true. A variable that a path skips is free."""
        return Family(*bdd.flatten(self.function), cost)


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
    orders = [
        list(dict.fromkeys([*order, *normal])) if complete else order
        for order in bdd.orders(circuit, list(wanted))
    ]
    for capacity in capacities:
        for order in dict.fromkeys(map(tuple, orders)):
            with contextlib.suppress(DDMemoryError):
                manager = BDDManager(capacity, min(capacity // 2, 1 << 23), 1)
                found = _built(circuit, wanted, normal, order, manager)
                return _exclusive(found, circuit.choice[found.slots]) if complete else found
    raise TooLarge(
        f"the decision diagram needs over {capacities[-1]:,} nodes; try an earlier event, or set some with do"
    )


def _built(
    circuit: Circuit,
    wanted: Mapping[int, bool],
    normal: Mapping[int, int],
    order: Sequence[int],
    manager: BDDManager,
) -> Structure:
    used = upstream(circuit, wanted)
    falls = (circuit.literal[used[circuit.target]] & 1).any() or (circuit.need[used] == ODD).any()
    monotone = all(wanted.values()) and not falls
    on: dict[int, BDDFunction] = {}
    outcomes: list[int] = []
    hidden = []
    for choice in order:
        slots = range(circuit.first_slot[choice], circuit.first_slot[choice + 1])
        possible = [slot for slot in slots if circuit.chance[slot]]
        if choice in normal:
            base = slots[normal[choice]] if slots[normal[choice]] in possible else possible[0]
        else:
            base = possible[-1]
            possible = [base] if monotone else possible
        on |= {slot: manager.true() if slot <= base else manager.false() for slot in slots}
        others = [slot for slot in possible if slot != base]
        for number, outcome in zip(manager.add_vars(len(others)), others, strict=True):
            var = manager.var(number)
            on |= {slot: var | on[slot] if slot <= outcome else ~var & on[slot] for slot in slots}
            hidden += [var] * (choice not in normal)
        outcomes += others
    function = cube = manager.true()
    for root, value in zip(bdd.build(circuit, list(wanted), manager, on), wanted.values(), strict=True):
        function &= root if value else ~root
    for var in reversed(hidden):
        cube &= var
    return Structure(function.exists(cube), outcomes)


def _exclusive(found: Structure, choice: Ints) -> Structure:
    manager = found.function.manager
    single = none = manager.true()
    for number in reversed(range(len(choice))):
        if number + 1 < len(choice) and choice[number] != choice[number + 1]:
            none = single
        single, none = manager.var(number).ite(none, single), manager.not_var(number) & none
    return Structure(found.function & single, found.slots)
