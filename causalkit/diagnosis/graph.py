"""Facts about a diagram that every part of a diagnosis needs."""

import numpy as np

from ..model import Condition, Event
from ..model.conditions import atoms, event_of


def events_in(condition: Condition | None) -> list[str]:
    return [] if condition is None else list(dict.fromkeys(event_of(atom) for atom, _ in atoms(condition)))


def normal_state(event: Event) -> int:
    """The first state; but a measurement can be too low as well as too high, so its likeliest interval."""
    return int(np.argmax(event.prior)) if event.cuts and event.prior else 0
