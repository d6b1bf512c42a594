"""Best-first search for the likeliest joint states of some basic events, with all else summed out."""

import heapq
import itertools
import math
import time
from collections.abc import Iterator
from typing import NamedTuple, TypeAlias

import numpy as np

from ..inference.circuit import Floats, Ints
from ..inference.exact import Plan
from .situation import Situation, table

Joint: TypeAlias = tuple[float, dict[int, int]]
"""The log of a posterior probability, and the state of each basic event."""

_FREE = -1
_ROUNDING = 1e-12
"""What a marginal may lack, so that a tiny one still gives a bound."""
_TIE = 1e-9


class _Region(NamedTuple):
    """The joint states that agree with `parent` where it is fixed, and with `states` on `events`."""

    priority: float
    """Minus the log of a bound on the probability of any one of them."""
    ticket: int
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

    `plan` weighs `weighed` with `weights`, and has the nodes of every searched event among those and as its
    `targets`. Past `deadline` the search gives what it has found, and `proven` turns false.
    """

    def __init__(
        self,
        situation: Situation,
        basics: list[int],
        plan: Plan,
        weighed: Ints,
        targets: Ints,
        deadline: float,
    ) -> None:
        self.proven = True
        self._situation, self._basics, self._plan, self._deadline = situation, basics, plan, deadline
        nodes = situation.nodes(basics)
        self._layout = situation.layout(basics)
        self._columns, self._targets = np.searchsorted(weighed, nodes), np.searchsorted(targets, nodes)
        self._weights = np.array([situation.weights.get(node, [1.0, 1.0]) for node in weighed.tolist()])
        self._event_of, self._state_of = np.nonzero(self._layout >= 0)
        self._prior = situation.prior[basics]
        self._slack = _ROUNDING * (self._prior > 0)
        self._heap: list[_Region] = []
        self._tickets = itertools.count(0, -1)

    def __iter__(self) -> Iterator[Joint]:
        heap, runs, given = self._heap, 0, 0
        found: list[tuple[float, list[int]]] = []
        hurry = (time.monotonic() + self._deadline) / 2
        pending = self._split(np.full(len(self._basics), _FREE), 0.0, self._situation.posterior[self._basics])
        while True:
            now = time.monotonic()
            # Short of time, follow each region down to one joint state, so as to have some to give.
            if now < hurry:
                for region in pending:
                    heapq.heappush(heap, region)
                pending = []
            while found and not pending:
                settled = not heap or found[0][0] <= heap[0].priority + _TIE
                if not settled and now < self._deadline:
                    break
                self.proven &= settled
                priority, states = heapq.heappop(found)
                given += 1
                yield -priority, dict(zip(self._basics, states, strict=True))
                now = time.monotonic()
            if not pending:
                if not heap or (given and now >= self._deadline):
                    self.proven &= not heap
                    return
                size = min(len(heap), 1 if now >= hurry else min(1 + runs // 8, 64))
                pending = [heapq.heappop(heap) for _ in range(size)]
            fixed, pending = np.array([region.fixed() for region in pending]), []
            runs += len(fixed)
            for states, mass, marginals in zip(fixed, *self._run(fixed), strict=True):
                if mass > -math.inf and _FREE in states:
                    pending += self._split(states, mass, marginals)
                elif mass > -math.inf:
                    heapq.heappush(found, (-mass, states.tolist()))

    def _run(self, fixed: Ints) -> tuple[list[float], Floats]:
        weights = np.repeat(self._weights[None], len(fixed), axis=0)
        states = fixed[:, self._event_of]
        weights[:, self._columns, 0] *= states != self._state_of
        weights[:, self._columns, 1] *= (states == self._state_of) | (states == _FREE)
        totals = self._plan.run(weights)
        masses = totals.log_evidence - self._situation.log_evidence
        return masses.tolist(), table(totals.marginals[:, self._targets], self._layout)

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

        def part(count: int, last: int, share: float) -> _Region:
            priority = -mass - math.log(min(share, cap))
            return _Region(priority, next(self._tickets), fixed, events[:count], states[:count], last)

        others = others[turn]
        parts = [part(at + 1, state, others[at, state]) for at, state in np.argwhere(others).tolist()]
        parts.append(part(len(turn), states[-1], cap))
        state = int(others[0].argmax())
        implicated = others[0, state] > max(0.05, 2 * self._prior[events[0], state])
        follow = parts.pop(np.count_nonzero(others[0, :state]) if implicated else -1)
        for region in parts:
            heapq.heappush(self._heap, region)
        return [follow]
