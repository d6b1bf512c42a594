"""Weak orders, the states of a table over events that lie in loops.

Each event has a rank: bottom, one of some middle levels, or top (false). An order of n events is an order
of the first n - 1 and a place for the last. With m middle levels the places are 0 (bottom), 2j (on middle
level j), 2j - 1 (alone, just below level j or top) and 2m + 2 (top).
"""

from functools import cache
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

Map: TypeAlias = NDArray[np.int32]

COUNTS = (1, 3, 11, 51, 299, 2163, 18731, 189171, 2183339, 28349043)
"""How many orders there are of 0, 1, 2, ... events. No table has more events than this lists."""
_KEPT = 7
"""Maps for up to this many events are small enough to keep between queries."""


class _Orders(NamedTuple):
    middle: NDArray[np.int8]
    """(orders,) The number of middle levels."""
    parent: Map
    """(orders,) The order without the last event."""
    place: NDArray[np.int8]
    first_child: Map


@cache
def _orders(count: int) -> _Orders:
    if count:
        before = _orders(count - 1)
        parent = np.repeat(np.arange(len(before.middle), dtype=np.int32), 2 * before.middle + 3)
        place = (np.arange(len(parent), dtype=np.int32) - before.first_child[parent]).astype(np.int8)
        middle = before.middle[parent] + (place & 1)
    else:
        parent, place, middle = np.zeros(1, np.int32), np.zeros(1, np.int8), np.zeros(1, np.int8)
    children = 2 * middle.astype(np.int32) + 3
    return _Orders(middle, parent, place, np.cumsum(children, dtype=np.int32) - children)


@cache
def levels(count: int) -> NDArray[np.int8]:
    """(events, orders) The level of each event: 0 for bottom, and one above the middle levels for top."""
    if not count:
        return np.zeros((0, 1), np.int8)
    _, parent, place, _ = _orders(count)
    own = (place + 1) >> 1
    earlier = levels(count - 1)[:, parent]
    return np.vstack([earlier + ((earlier >= own) & (place & 1 > 0)), own])


class Projections:
    """Maps from the orders of `count` events to the orders of those in a bit mask.

    An entry is twice the index, plus 1 if an odd number of middle levels is lost: the sign of the sum.
    """

    def __init__(self) -> None:
        self._large: dict[tuple[int, int], Map] = {}

    def __call__(self, count: int, mask: int) -> Map:
        known = _small if count <= _KEPT else self._large
        if (count, mask) not in known:
            known[count, mask] = self._build(count, mask)
        return known[count, mask]

    def _build(self, count: int, mask: int) -> Map:
        dropped = ~mask & ((1 << count) - 1)
        if not dropped:
            return np.arange(0, 2 * COUNTS[count], 2, dtype=np.int32)
        event = dropped.bit_length() - 1
        if dropped == 1 << event:
            return self._without(count, event)
        first = self(count, (1 << count) - 1 - (1 << event))
        rest = self(count - 1, mask & ((1 << event) - 1) | mask >> (event + 1) << event)
        return np.asarray(rest[first >> 1] ^ (first & 1))

    def _without(self, count: int, event: int) -> Map:
        _, parent, place, _ = _orders(count)
        if event == count - 1:
            return 2 * parent + (place & 1)
        children = 2 * _orders(count - 1).middle + 3
        above = self(count - 1, (1 << count - 1) - 1 - (1 << event))
        start = np.repeat(_orders(count - 2).first_child[above >> 1], children)
        # Where the event was alone on its level, the three places around that level become one.
        level = np.repeat(np.where(above & 1, 2 * levels(count - 1)[event], np.int8(100)), children)
        moved = place - np.clip(place - level + 1, 0, 2)
        projected: Map = 2 * (start + moved) + ((level != 100) & (place != level))
        return projected


_small: dict[tuple[int, int], Map] = {}
