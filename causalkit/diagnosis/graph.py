"""Two facts about a diagram that every part of a diagnosis needs."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from ..inference.circuit import Circuit
from ..model import Event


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
