"""Worlds to plan on where there are too many to list, and the error of a cost that is priced on them."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...arrays import Flags, Floats, Ints
from ...inference import Sampler, Worlds
from ...model import Event, TooLarge
from .replay import MOST_CELLS, broken, cells

FEWEST = 200
_SWEEPS = 8


class Sample(NamedTuple):
    """In the order of a replay: those with the fewest faults first."""

    worlds: Ints
    weights: Floats
    held_out: Flags
    """(worlds,) The half on which a tree is priced. It is planned on the other."""
    cut: Floats
    """(worlds,) What truncation took from the weight of each that is held out."""
    present: Floats
    """(repairs,) The exact probability of each fault, or NaN where that is not known."""
    unseen: float
    """The expected cost of repairing the faults that no world which is held out has."""

    def error(self, costs: Floats) -> float:
        """Of the mean of these costs: its noise, the bias of truncation, and what was not drawn."""
        weight = _shares(self.weights, self.held_out)
        mean = float(weight @ costs)
        shifts = weight * (costs - mean)
        # A heavy tail makes the noise look smaller than it is: allow for a few more like the worst world.
        rare = 3 * abs(shifts).max()
        return math.hypot(np.linalg.norm(shifts), self.cut @ costs, self.unseen + rare)


def sample(
    machine: Worlds,
    sampler: Sampler,
    repairs: Sequence[Event],
    count: int,
    rng: np.random.Generator,
    *,
    is_first: bool,
) -> Sample:
    """As many of `count` worlds as there is room to replay."""
    worlds, whole, weights = sampler.draw(count, rng)
    sizes = cells(worlds, has := broken(machine, worlds, repairs))
    counts, room = has.sum(axis=0), int(np.searchsorted(sizes.cumsum(), MOST_CELLS, "right"))
    if room < min(FEWEST, len(sizes)):
        raise TooLarge(f"up to {counts.max()} faults may be present at once, which is too many to plan for")
    order = np.argsort(counts[:room], kind="stable")
    has, whole, weights, held_out = has[:, order], whole[order], weights[order], np.arange(room) % 2 == 1
    cut, present = _shares(whole, held_out) - _shares(weights, held_out), np.full(len(repairs), np.nan)
    for at, event in enumerate(repairs):
        if is_first and event.basic and sampler.exact is not None:
            present[at] = np.delete(sampler.exact[machine.columns(event.name)[0]], event.normal).sum()
    for half in (held_out, ~held_out):
        weights[half] = _raked(weights[half], has[:, half], present)
    missed = np.nan_to_num(present) * ~has[:, held_out].any(axis=1)
    unseen = float(missed @ [event.repair or 0 for event in repairs])
    return Sample(worlds[:, order], weights / weights.sum(), held_out, cut, present, unseen)


def _shares(weights: Floats, among: Flags) -> Floats:
    return np.asarray(weights * among / max(float(weights @ among), 1e-300))


def _raked(weights: Floats, has: Flags, present: Floats) -> Floats:
    """Weights that give each fault its probability, by iterative proportional fitting.

    Importance sampling starves a rare rival, and that may be the one that is dear to repair.
    """
    weights = weights / weights.sum()
    mixed = has.any(axis=1) & ~has.all(axis=1) & (present > 0) & (present < 1 - 1e-9)
    holders = [(np.flatnonzero(has[at]), present[at] / (1 - present[at])) for at in np.flatnonzero(mixed)]
    for own, odds in holders * _SWEEPS:
        share = weights[own].sum()
        weights[own] *= odds * max(1 - share, 1e-15) / share
        weights /= weights.sum()
    return np.asarray(weights)
