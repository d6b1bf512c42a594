"""Best-first search for the likeliest joint states of some faults, with all else summed out."""

import heapq
import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple, TypeAlias

import numpy as np

from ..arrays import Floats, Ints
from ..inference import Budget, OutOfTime, Prepared
from .situation import Situation

Joint: TypeAlias = tuple[float, dict[int, int]]
"""The log of a probability, and the state of each fault."""

_FREE = -1
_ROUNDING = 1e-12
"""What a marginal may lack, so that a tiny one still gives a bound."""
TIE = 1e-9


class _Region(NamedTuple):
    """The joint states that agree with `parent` where it is fixed, and with `states` on `events`."""

    priority: float
    """Minus the log of a bound on the probability of any one of them."""
    parent: Ints
    events: Ints
    states: Ints
    last: int
    """The state of the last of `events`, in place of the one in `states`."""

    def fixed(self) -> Ints:
        fixed = self.parent.copy()
        fixed[self.events] = self.states
        fixed[self.events[-1:]] = self.last
        return fixed


class Search:
    """One run gives a region's probability and its marginals, and those bound the parts it splits into.

    `prepared` has every searched fault among its keys and its targets. Past the deadline of the budget the
    search gives what it has found, and `proven` turns false.
    """

    def __init__(self, situation: Situation, faults: list[int], prepared: Prepared) -> None:
        self.proven = True
        self._situation, self._faults, self._prepared = situation, faults, prepared
        self._weights = prepared.layout.stacked([situation.weights])
        names, target = (
            situation.names(faults),
            {name: at for at, name in enumerate(prepared.targets.columns)},
        )
        self._targets = [target[name] for name in names]
        states = [
            (at, state) for at, fault in enumerate(faults) for state in range(situation.faults[fault].size)
        ]
        self._event_of, self._state_of = np.array(states).T
        self._columns = [prepared.layout.first[names[at]] + state for at, state in states]
        self._prior = situation.prior[faults]
        self._slack = _ROUNDING * (self._prior > 0)
        self._heap: list[tuple[float, int, _Region, Iterator[_Region]]] = []
        """Beside a region are its later siblings. Each is made when the one before it is taken."""
        self._tickets = itertools.count(0, -1)

    def __iter__(self) -> Iterator[Joint]:
        heap, runs, given = self._heap, 0, 0
        found: list[tuple[float, list[int]]] = []
        budget = Budget.current()
        hurry, lanes = budget.left / 2, self._prepared.plan.rows_at_once
        pending = self._split(np.full(len(self._faults), _FREE), 0.0, self._situation.posterior[self._faults])
        while True:
            left = budget.left
            # Short of time, follow each region down to one joint state, so as to have some to give.
            if left > hurry:
                for region in pending:
                    self._queue(iter([region]))
                pending = []
            while found and not pending:
                settled = not heap or found[0][0] <= heap[0][0] + TIE
                if not settled and left:
                    break
                self.proven &= settled
                priority, states = heapq.heappop(found)
                given += 1
                yield -priority, dict(zip(self._faults, states, strict=True))
                left = budget.left
            if not pending:
                if not heap or (given and not left):
                    self.proven &= not heap
                    return
                pending = self._taken(1 if left <= hurry else min((1 + runs // 8 // lanes) * lanes, 64))
            fixed, pending = np.array([region.fixed() for region in pending]), []
            runs += len(fixed)
            try:
                masses, tables = self._run(fixed)
            except OutOfTime:  # a long run is stopped at the deadline
                if not (found or given):
                    raise
                self.proven = False
                yield from ((-cost, dict(zip(self._faults, own, strict=True))) for cost, own in sorted(found))
                return
            for states, mass, marginals in zip(fixed, masses, tables, strict=True):
                if mass > -math.inf and _FREE in states:
                    pending += self._split(states, mass, marginals)
                elif mass > -math.inf:
                    heapq.heappush(found, (-mass, states.tolist()))

    def _taken(self, most: int) -> list[_Region]:
        found: list[_Region] = []
        while self._heap and len(found) < most:
            _, _, region, siblings = heapq.heappop(self._heap)
            found.append(region)
            self._queue(siblings)
        return found

    def _queue(self, regions: Iterator[_Region]) -> None:
        if region := next(regions, None):
            heapq.heappush(self._heap, (region.priority, next(self._tickets), region, regions))

    def _run(self, fixed: Ints) -> tuple[list[float], Floats]:
        weights, states = np.repeat(self._weights, len(fixed), axis=0), fixed[:, self._event_of]
        weights[:, self._columns] *= (states == self._state_of) | (states == _FREE)
        answers = self._prepared.run(weights)
        found, marginals = answers.table[:, self._targets], np.zeros((len(fixed), *self._prior.shape))
        marginals[:, :, : found.shape[2]] = found
        return (answers.log_evidence - self._situation.log_evidence).tolist(), marginals

    def _split(self, fixed: Ints, mass: float, marginals: Floats) -> list[_Region]:
        """Queue a region's parts, but return the one that is most worth following.

        The events most in doubt are taken in turn. Each gives a part in which it is the first of them not
        to be in its likeliest state, and the last part has them all in it (Lawler, 1972).
        """
        free = np.flatnonzero(fixed == _FREE)
        others = marginals[free] + self._slack[free]
        modes, best = others.argmax(axis=1), others.max(axis=1)
        others[np.arange(len(free)), modes] = 0
        doubt = others.sum(axis=1)
        turn = np.argsort(-doubt, kind="stable")
        # Doubts that add up to less than 1 leave the last part possible, and keep the bounds tight.
        turn = turn[: max(1, np.searchsorted(np.cumsum(doubt[turn]), 0.9))]
        events, states, cap = free[turn], modes[turn], best.min()
        others = others[turn]
        at, lasts = np.nonzero(others)
        shares = np.append(others[at, lasts], cap).clip(max=cap)
        counts, lasts = np.append(at + 1, len(turn)), np.append(lasts, states[-1])

        def part(at: int) -> _Region:
            count = counts[at]
            return _Region(-mass - math.log(shares[at]), fixed, events[:count], states[:count], lasts[at])

        state = int(others[0].argmax())
        implicated = others[0, state] > max(0.05, 2 * self._prior[events[0], state])
        follow = int(np.count_nonzero(others[0, :state])) if implicated else len(shares) - 1
        order = np.argsort(shares, kind="stable")[::-1]
        self._queue(map(part, order[order != follow]))
        return [part(follow)]
