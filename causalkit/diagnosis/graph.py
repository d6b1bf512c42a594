"""Facts about a diagram that every part of a diagnosis needs."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from ..inference.circuit import Circuit
from ..model import Condition, Event
from ..model.conditions import atoms, event_of


def upstream(circuit: Circuit, roots: Iterable[int]) -> NDArray[np.bool_]:
    """(nodes,) The roots and everything that they depend on."""
    edges, found, pending = circuit.lists[1], [False] * circuit.size, list(roots)
    while pending:
        node = pending.pop()
        if not found[node]:
            found[node] = True
            pending += [literal >> 1 for literal, _ in edges[node]]
    return np.array(found)


def events_in(condition: Condition | None) -> list[str]:
    return [] if condition is None else list(dict.fromkeys(event_of(atom) for atom, _ in atoms(condition)))


def normal_state(event: Event) -> int:
    """The first state; but a measurement can be too low as well as too high, so its likeliest interval."""
    return int(np.argmax(event.prior)) if event.cuts and event.prior else 0
