"""What each world would show under each set of repairs.

Repairing what is not broken changes nothing. So a world with k faults needs only 2^k rows, one for each
subset of them, and every question of the search is a look-up.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...arrays import Flags, Floats, Ints
from ...inference import Budget, Worlds
from ...model import Condition, Event, Snapshot

MOST_CELLS = 1 << 28
"""Of rows times variables."""


class Replay(NamedTuple):
    """The row of world w with the set m of its own faults repaired is start[w] + m."""

    weight: Floats
    """(worlds,)"""
    start: Ints
    """(worlds,)"""
    size: Ints
    """(worlds,) The number of its faults."""
    faults: Ints
    """(worlds, the most faults) The repair of each of a world's faults, and then -1."""
    bit: Ints
    """(repairs, worlds) What a repair adds to the row of a world: 0 if there is nothing to mend."""
    world: Ints
    """(rows,)"""
    alike: Ints
    """(rows,) The first row that differs from it in nothing but the results of checks."""
    gone: Flags
    """(rows,) Whether the problem is."""
    wrong: Ints
    """(rows,) The set of the world's faults that are present. One may go with the repair of its cause."""
    helps: Ints
    """(rows,) The set of the world's faults whose repair ends the problem, now or after others."""
    least: Floats
    """(rows,) What it would cost to end the problem if the world were known; 0 if nothing can."""
    shown: Ints
    """(checks, rows) The result of each check."""


def variables(diagram: Snapshot, name: str) -> list[int]:
    """What a repair sets to the event's normal state: a basic event itself, or the links into an effect."""
    return [diagram.parameters.position(owner) for owner in diagram.owners_of(name)]


def broken(machine: Worlds, worlds: Ints, repairs: Sequence[Event]) -> Flags:
    """(repairs, worlds) Whether the repair could change anything, now or after others."""
    diagram = machine.diagram
    found = np.zeros((len(repairs), worlds.shape[1]), np.bool_)
    for row, event in zip(found, repairs, strict=True):
        if event.basic:
            row[:] = worlds[diagram.parameters.position(event.name)] != event.normal
    caused = [at for at, event in enumerate(repairs) if not event.basic]
    if caused:
        names = [repairs[at].name for at in caused]
        found[caused], rows = machine.states(worlds, names).T > 0, 0
        # Through a negation, one repair can bring on another fault.
        while rows < (rows := cells(worlds, found).sum()) <= MOST_CELLS:
            for own, _, states in _rows(machine, worlds, found.copy(), repairs, names):
                found[np.ix_(np.array(caused), own)] |= states.any(axis=1).T
    return found


def cells(worlds: Ints, is_broken: Flags) -> Floats:
    """(worlds,) The memory that the replay of each takes, in the units of MOST_CELLS."""
    return np.asarray(2.0 ** is_broken.sum(axis=0).clip(max=100) * (len(worlds) + 50))


def _rows(
    machine: Worlds, worlds: Ints, is_broken: Flags, repairs: Sequence[Event], keys: Sequence[Condition]
) -> Iterator[tuple[Ints, Ints, Ints]]:
    """For each number of faults, the worlds with so many, their faults, and (worlds, sets, keys) states."""
    counts, mended = is_broken.sum(axis=0), [variables(machine.diagram, event.name) for event in repairs]
    most, normal = max(map(len, mended), default=0), np.array([event.normal for event in repairs], np.int64)
    variable = np.array([one + one[:1] * (most - len(one)) for one in mended], np.int64)
    for count in np.unique(counts).tolist():
        Budget.current().check()
        own, size = np.flatnonzero(counts == count), 1 << count
        faults = np.nonzero(is_broken[:, own].T)[1].reshape(len(own), count).copy()
        rows = np.repeat(worlds[:, own], size, axis=1)
        for place, fault in enumerate(faults.T):
            at = np.arange(len(own))[:, None] * size + np.flatnonzero(np.arange(size) >> place & 1)
            rows[variable[fault, None], at[:, :, None]] = normal[fault, None, None]
        yield own, faults, machine.states(rows, keys).reshape(len(own), size, -1)


def replay(
    machine: Worlds,
    worlds: Ints,
    weights: Floats,
    problem: Condition,
    repairs: Sequence[Event],
    checks: Sequence[Event],
    *,
    merge: bool,
) -> Replay:
    """With `merge`, worlds that no step can tell apart become one."""
    is_broken, costs = broken(machine, worlds, repairs), np.array([one.repair for one in repairs], np.float64)
    caused = [at for at, event in enumerate(repairs) if not event.basic]
    keys = [problem, *(event.name for event in checks), *(repairs[at].name for at in caused)]
    most, parts = is_broken.sum(axis=0).max(), list[tuple[Any, ...]]()
    for own, faults, states in _rows(machine, worlds, is_broken, repairs, keys):
        weight, count = weights[own], faults.shape[1]
        if merge:
            first, kind = _distinct(faults, states)
            faults, states, weight = faults[first], states[first], np.bincount(kind, weight).astype(float)
        gone = states[:, :, 0] == 0
        shown = states[:, :, 1 : 1 + len(checks)].reshape(gone.size, len(checks))
        wrong = np.tile(np.arange(1 << count)[::-1], (len(weight), 1))
        for column, at in enumerate(caused, 1 + len(checks)):
            wrong &= ~(((faults == at) @ (1 << np.arange(count)))[:, None] * (states[:, :, column] == 0))
        padded = np.pad(faults, [(0, 0), (0, most - count)], constant_values=-1)
        first, kind = _distinct(faults, gone, wrong)
        cures = (one[kind].ravel() for one in _cures(gone[first], costs[faults[first]]))
        offsets = np.repeat((first[kind] - np.arange(len(kind))) << count, 1 << count)
        by_row = offsets, gone.ravel(), wrong.ravel(), *cures, shown
        parts.append((weight, np.full(len(weight), count), padded, *by_row))
    weight, sizes, faults, offsets, gone, wrong, helps, least, shown = map(
        np.concatenate, zip(*parts, strict=True)
    )
    bit, (holder, places) = np.zeros((len(repairs), len(weight)), np.int64), np.nonzero(faults >= 0)
    bit[faults[holder, places], holder] = 1 << places
    world, shown = np.repeat(np.arange(len(weight)), 1 << sizes), np.ascontiguousarray(shown.T, np.int16)
    start, faults = np.cumsum(1 << sizes) - (1 << sizes), np.ascontiguousarray(faults)
    alike = offsets + np.arange(len(world))
    return Replay(weight, start, sizes, faults, bit, world, alike, gone, wrong, helps, least, shown)


def _distinct(*tables: Ints | Flags) -> tuple[Ints, Ints]:
    """The first of each set of worlds that have the same entries in all tables, and the set of each world."""
    flat = np.hstack(
        [np.ascontiguousarray(one).reshape(len(one), one[0].size).view(np.uint8) for one in tables]
    )
    _, first, kind = np.unique(flat.view(f"V{flat.shape[1]}").ravel(), True, True)
    return first, kind


def _cures(gone: Flags, costs: Floats) -> tuple[Ints, Floats]:
    """`helps` and `least` for worlds with equally many faults, from the fullest sets of repairs back."""
    sets, count = np.arange(gone.shape[1]), costs.shape[1]
    helps, least = np.zeros(gone.shape, np.int64), np.where(gone, 0, np.inf)
    for size in reversed(range(count)):
        for place in range(count):
            at = sets[(np.bitwise_count(sets) == size) & (sets >> place & 1 == 0)]
            then = at | 1 << place
            helps[:, at] |= np.where(gone[:, then], 1 << place, helps[:, then])
            least[:, at] = np.minimum(least[:, at], least[:, then] + costs[:, place, None])
    return helps, np.where(least < np.inf, least, 0)
