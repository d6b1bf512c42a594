"""The structure function of an event: in which outcomes of the choices it holds, as a decision diagram."""

import contextlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from oxidd.bdd import BDDFunction, BDDManager
from oxidd.util import DDMemoryError
from oxidd.zbdd import ZBDDManager

from ..inference.circuit import ODD, Circuit, Floats
from ..model import TooLarge
from . import bdd
from .family import Family
from .graph import upstream

CAPACITIES = (1 << 18, 1 << 21, 1 << 23, 1 << 25)
"""The nodes that each round may use. Every order of the variables is tried in one before the next."""


@dataclass(frozen=True)
class Structure:
    """A function of a variable for each abnormal outcome. Of several set for one choice, the last counts."""

    circuit: Circuit
    function: BDDFunction
    slots: list[int]
    """The outcome that each variable stands for."""
    rising: bool
    """Whether it is known that setting a variable never turns the function false."""

    def minimal(self, cost: Floats) -> Family:
        """The sets of variables that suffice with no other set, and hold no smaller set that does.

        For a rising function, these are the sets of its low branch, and with the variable those of its high
        branch that are not among them (Rauzy, 1993). Any other has the same minimal sets as the least
        rising function above it.
        """
        flat = Family(*bdd.flatten(self.function), cost)
        with _bounded():
            if not self.rising:
                flat = Family(*bdd.flatten(_closure(flat)), cost)
            manager = ZBDDManager(CAPACITIES[-1], _cache(len(flat.var) * 8), 1)
            members = [manager.singleton(number) for number in manager.add_vars(len(self.slots))]
            sets = [manager.empty(), manager.base()]
            for var, low, high in _inner(flat):
                sets.append(members[var].make_node(sets[high] - sets[low], sets[low]))
        return Family(*bdd.flatten(sets[flat.root]), cost)

    def cubes(self, cost: Floats) -> Family:
        """The worlds, with at most one variable of each choice set. A variable that a path skips is free."""
        manager, choice = self.function.manager, self.circuit.choice[self.slots]
        single = none = manager.true()
        with _bounded():
            for number in reversed(range(len(choice))):
                if number + 1 < len(choice) and choice[number] != choice[number + 1]:
                    none = single
                single, none = manager.var(number).ite(none, single), manager.not_var(number) & none
            return Family(*bdd.flatten(self.function & single), cost)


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
    come out in whichever possible way suits. The choices that the nodes do not depend on are left out,
    unless the structure is to be `complete`.
    """
    orders = [
        list(dict.fromkeys([*order, *normal])) if complete else order
        for order in bdd.orders(circuit, list(wanted))
    ]
    for capacity in capacities:
        for order in dict.fromkeys(map(tuple, orders)):
            with contextlib.suppress(DDMemoryError):
                return _built(circuit, wanted, normal, order, BDDManager(capacity, _cache(capacity), 1))
    raise _too_large(capacities[-1])


def _built(
    circuit: Circuit,
    wanted: Mapping[int, bool],
    normal: Mapping[int, int],
    order: Sequence[int],
    manager: BDDManager,
) -> Structure:
    used = upstream(circuit, wanted)
    falls = (circuit.literal[used[circuit.target]] & 1).any() or (circuit.need[used] == ODD).any()
    rising = monotone = all(wanted.values()) and not falls
    on: dict[int, BDDFunction] = {}
    outcomes: list[int] = []
    hidden = []
    for choice in order:
        slots = range(circuit.first_slot[choice], circuit.first_slot[choice + 1])
        possible = [slot for slot in slots if circuit.chance[slot]]
        if choice in normal:
            base = slots[normal[choice]] if slots[normal[choice]] in possible else possible[0]
            rising &= base == possible[0]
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
    return Structure(circuit, function.exists(cube), outcomes, rising)


def _closure(flat: Family) -> BDDFunction:
    """The least rising function that is true wherever `flat` is."""
    manager = BDDManager(CAPACITIES[-1], _cache(len(flat.var) * 8), 1)
    variables = [manager.var(number) for number in manager.add_vars(len(flat.cost))]
    closed = [manager.false(), manager.true()]
    for var, low, high in _inner(flat):
        closed.append(variables[var].ite(closed[low] | closed[high], closed[low]))
    return closed[flat.root]


def _inner(flat: Family) -> Iterable[Sequence[int]]:
    return zip(flat.var[2:].tolist(), flat.low[2:].tolist(), flat.high[2:].tolist(), strict=True)


def _cache(nodes: int) -> int:
    return min(max(nodes // 2, 1 << 12), 1 << 23)


@contextlib.contextmanager
def _bounded() -> Iterator[None]:
    try:
        yield
    except DDMemoryError:
        raise _too_large(CAPACITIES[-1]) from None


def _too_large(nodes: int) -> TooLarge:
    return TooLarge(
        f"the decision diagram needs over {nodes:,} nodes; try an earlier event, or set some with do"
    )
