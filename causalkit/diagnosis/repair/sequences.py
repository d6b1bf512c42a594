"""Fixed lists of repairs, and what a check would save on the best of them.

A list goes by probability over cost, and checks a fault before repairing it where that is cheaper (Heckerman,
Breese and Rommelse, 1995). Its order is a heuristic; its cost in each world is exact, however many
faults that has.
"""

from typing import NamedTuple

import numpy as np

from ...arrays import Flags, Floats, Ints
from ...inference import kernel
from .replay import Replay


class Prices(NamedTuple):
    repair: Floats
    """(repairs,)"""
    inspect: Floats
    """(repairs,) The cost of checking the fault itself, or infinity."""
    own: Ints
    """(repairs,) The position of that check, or -1."""
    check: Floats
    """(checks,)"""
    normal: Ints
    """(checks,) The normal result of each."""
    behind: Flags
    """(checks, repairs) Whether the fault reaches the problem only through the event that is checked."""
    covers: Flags
    """(repairs, repairs) Whether the second reaches it only through the first, a fault that has causes."""


@kernel
def arrange(
    replay: Replay, prices: Prices, rows: Ints, weights: Floats, unseen: Floats, order: Ints, first: Flags
) -> int:
    """Put the repairs that may help in `order`, and count them. `first` gets whether to check each first.

    `unseen` is added to the weight of each, so that a sample's silence rules none out.
    """
    helps, present, left = unseen.copy(), unseen.copy(), unseen.sum()
    for at in range(len(rows)):
        row, weight = rows[at], weights[at]
        world = replay.world[row]
        left += weight
        for place in range(replay.size[world]):
            fault = replay.faults[world, place]
            present[fault] += weight * (replay.wrong[row] >> place & 1)
            helps[fault] += weight * (replay.helps[row] >> place & 1)
    count, index = 0, np.empty(len(helps))
    for fault in range(len(helps)):
        if helps[fault] > 0:
            repair = prices.repair[fault]
            in_vain = prices.inspect[fault] + repair * (present[fault] - helps[fault]) / left
            is_checked = prices.inspect[fault] < repair * (1 - present[fault] / left)
            index[fault], at = helps[fault] / (in_vain if is_checked else repair), count
            while at and index[order[at - 1]] < index[fault]:
                order[at], at = order[at - 1], at - 1
            order[at], count = fault, count + 1
    share = left / max(left, helps.sum())
    for at in range(count):
        fault = order[at]
        first[fault] = prices.inspect[fault] * left < prices.repair[fault] * (left - present[fault] * share)
        left -= helps[fault] * share
    return count


@kernel
def follow(
    replay: Replay, prices: Prices, rows: Ints, order: Ints, first: Flags, costs: Floats, ends: Ints
) -> None:
    """Go down a list in each world. `costs` gets what that takes, and `ends` the row in which it stops."""
    rank, spent = np.empty(len(first), np.int64), np.zeros(len(order) + 1)
    for fault in range(len(first)):
        rank[fault] = -1
    for at in range(len(order)):
        fault = order[at]
        rank[fault] = at
        spent[at + 1] = spent[at] + (prices.inspect[fault] if first[fault] else prices.repair[fault])
    for at in range(len(rows)):
        row, done, extra = rows[at], 0, 0.0
        world = replay.world[row]
        while done < len(order) and not replay.gone[row]:
            nearest, bit = len(order), 0
            for place in range(replay.size[world]):
                fault = replay.faults[world, place]
                to_mend = replay.wrong[row] if first[fault] else ~(row - replay.start[world])
                if done <= rank[fault] < nearest and to_mend >> place & 1:
                    nearest, bit = rank[fault], 1 << place
            if bit and first[order[nearest]]:
                extra += prices.repair[order[nearest]]
            row, done = row + bit, min(nearest + 1, len(order))
        costs[at], ends[at] = spent[done] + extra, row


@kernel
def savings(
    replay: Replay,
    prices: Prices,
    rows: Ints,
    weights: Floats,
    kinds: Ints,
    kind: Ints,
    unseen: Floats,
    base: Floats,
    fewest: int,
    saved: Floats,
    noise: Floats,
) -> None:
    """For each check, what a list for each of its results saves on `base`, the cost without it.

    A list costs the same in all rows of a kind: `kind` is each row's place in `kinds` and in `base`.
    `saved` is a weighted sum, and `noise` its standard error if the worlds are a sample. A check that can
    have only one result gets -inf, and one that is abnormal in under `fewest` worlds saves nothing.
    """
    order, first = np.empty(len(unseen), np.int64), np.empty(len(unseen), np.bool_)
    some, places, ends = np.empty_like(kinds), np.empty_like(kinds), np.empty_like(kinds)
    costs, shares, own = np.empty(len(kinds)), np.empty(len(kinds)), np.empty(len(unseen))
    for check in range(len(saved)):
        shown, normal = replay.shown[check], prices.normal[check]
        abnormal, low, high = 0, shown[rows[0]], shown[rows[0]]
        for row in rows:
            abnormal += shown[row] != normal
            low, high = min(low, shown[row]), max(high, shown[row])
        saved[check], noise[check] = -np.inf if low == high else 0.0, 0.0
        if low == high or abnormal < fewest:
            continue
        sums = np.zeros((high + 1, len(kinds), 2))
        for at in range(len(rows)):
            sums[shown[rows[at]], kind[at], 0] += weights[at]
            sums[shown[rows[at]], kind[at], 1] += weights[at] ** 2
        total = whole = squares = mixed = spread = 0.0
        for state in range(low, high + 1):
            count = 0
            for at in range(len(kinds)):
                some[count], places[count], shares[count] = kinds[at], at, sums[state, at, 0]
                count += sums[state, at, 0] > 0
            for fault in range(len(own)):
                own[fault] = unseen[fault] * (state != normal or not prices.behind[check, fault])
            listed = arrange(replay, prices, some[:count], shares, own, order, first)
            follow(replay, prices, some[:count], order[:listed], first, costs, ends)
            for at in range(count):
                square, gain = sums[state, places[at], 1], base[places[at]] - costs[at]
                total, whole, spread = total + shares[at] * gain, whole + shares[at], spread + square
                squares, mixed = squares + square * gain**2, mixed + square * gain
        mean, saved[check] = total / whole, total
        noise[check] = np.sqrt(max(0.0, squares - 2 * mean * mixed + mean * mean * spread))
