"""The structure function of an event: in which outcomes of the choices it holds, as a decision diagram."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from oxidd.bdd import BDDFunction, BDDManager
from oxidd.util import DDMemoryError
from oxidd.zbdd import ZBDDManager

from ..inference.circuit import ODD, Circuit, Floats
from ..model import Event, TooLarge
from . import bdd
from .family import Family

MAX_NODES = 1 << 25
_CACHE = 1 << 20


def upstream(circuit: Circuit, roots: Iterable[int]) -> NDArray[np.bool_]:
    """(nodes,) The roots and everything that they depend on."""
    first, cause = circuit.first_edge.tolist(), (circuit.literal >> 1).tolist()
    found = [False] * circuit.size
    pending = list(roots)
    while pending:
        node = pending.pop()
        if not found[node]:
            found[node] = True
            pending += cause[first[node] : first[node + 1]]
    return np.array(found)


def normal_state(event: Event) -> int:
    """The first state; but a measurement can be too low as well as too high, so its likeliest interval."""
    return int(np.argmax(event.prior)) if event.cuts and event.prior else 0


class Structure:
    """The worlds in which nodes have the `wanted` values.

    Each choice in `normal` has a variable for each of its other possible outcomes. Of several that are set,
    the last counts. Any other choice may come out in whichever possible way suits. Choices that the
    nodes do not depend on are left out, unless the structure is to be `complete`.
    """

    def __init__(
        self, circuit: Circuit, wanted: Mapping[int, bool], normal: Mapping[int, int], complete: bool = False
    ) -> None:
        self._circuit = circuit
        used = upstream(circuit, wanted)
        self._rising = all(wanted.values()) and not (
            (circuit.literal[used[circuit.target]] & 1).any() or (circuit.need[used] == ODD).any()
        )
        self._manager = manager = BDDManager(MAX_NODES, _CACHE, 1)
        self.slots: list[int] = []
        """The outcome that each variable stands for."""
        on: dict[int, BDDFunction] = {}
        hidden = []
        for choice in dict.fromkeys([*bdd.order(circuit, list(wanted)), *(normal if complete else ())]):
            slots = range(circuit.first_slot[choice], circuit.first_slot[choice + 1])
            possible = [slot for slot in slots if circuit.chance[slot]]
            if choice in normal:
                base = slots[normal[choice]] if slots[normal[choice]] in possible else possible[0]
            else:
                base = possible[-1]
                possible = [base] if self._rising else possible
            on |= {slot: manager.true() if slot <= base else manager.false() for slot in slots}
            others = [slot for slot in possible if slot != base]
            for number, outcome in zip(manager.add_vars(len(others)), others, strict=True):
                var = manager.var(number)
                on |= {slot: var | on[slot] if slot <= outcome else ~var & on[slot] for slot in slots}
                hidden += [var] * (choice not in normal)
            self.slots += others
        try:
            self._function = manager.true()
            for function, value in zip(
                bdd.build(circuit, list(wanted), manager, on), wanted.values(), strict=True
            ):
                self._function &= function if value else ~function
            cube = manager.true()
            for var in reversed(hidden):
                cube &= var
            self._function = self._function.exists(cube)
        except DDMemoryError:
            raise _too_large() from None

    def minimal(self, cost: Floats) -> Family:
        """The sets of variables that suffice with no other set, and hold no smaller set that does.

        For a function that only rises, these are the sets of its low branch, and with the variable those
        of its high branch that are not among them (Rauzy, 1993). Any other has the same minimal sets as
        the least rising function above it.
        """
        try:
            flat = self._family(self._function, cost)
            closure = self._close(flat)
            if closure != self._function:
                flat = self._family(closure, cost)
            manager = ZBDDManager(MAX_NODES, _CACHE, 1)
            members = [manager.singleton(number) for number in manager.add_vars(len(self.slots))]
            sets = [manager.empty(), manager.base()]
            for var, low, high in _inner(flat):
                sets.append(members[var].make_node(sets[high] - sets[low], sets[low]))
        except DDMemoryError:
            raise _too_large() from None
        return _flat(sets[flat.root], (sets[0], sets[1]), cost)

    def cubes(self, cost: Floats) -> Family:
        """The worlds, with at most one variable of each choice set. A variable that a path skips is free."""
        manager, choice = self._manager, self._circuit.choice[self.slots]
        single = none = manager.true()
        for number in reversed(range(len(choice))):
            if number + 1 < len(choice) and choice[number] != choice[number + 1]:
                none = single
            single, none = manager.var(number).ite(none, single), manager.not_var(number) & none
        try:
            return self._family(self._function & single, cost)
        except DDMemoryError:
            raise _too_large() from None

    def _close(self, flat: Family) -> BDDFunction:
        manager = self._manager
        variables = [manager.var(number) for number in range(len(self.slots))]
        closed = [manager.false(), manager.true()]
        for var, low, high in _inner(flat):
            closed.append(closed[low] | variables[var] & closed[high])
        return closed[flat.root]

    def _family(self, function: BDDFunction, cost: Floats) -> Family:
        return _flat(function, (self._manager.false(), self._manager.true()), cost)


def _flat(root: Any, terminals: tuple[Any, Any], cost: Floats) -> Family:
    var, low, high = bdd.flatten(root, terminals)
    return Family(var, low, high, 0 if root == terminals[0] else len(var) - 1, cost)


def _inner(flat: Family) -> Iterable[Sequence[int]]:
    return zip(flat.var[2:].tolist(), flat.low[2:].tolist(), flat.high[2:].tolist(), strict=True)


def _too_large() -> TooLarge:
    return TooLarge(
        f"the decision diagram needs over {MAX_NODES:,} nodes; try an earlier event, or set some with do"
    )
