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
PLAIN = 1e-6
"""A marginal above this has all its digits."""
_SPLIT_SECONDS = 1e-4
_PATIENCE, _FAIR_TRY = 4, 1 / 16
"""The runs for each fault, and the share of the time, after which a search is taken to be a long one."""
_HOPE = 20
"""A proof is given up if it seems to need this many times the time that is left."""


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

    `prepared` has every searched fault among its keys and its targets. A long search first finds good
    states by local search. If the time runs out, or a proof could not end in it, the search gives what it
    has found, and `proven` turns false.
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
        self._scored: dict[bytes, float] = {}
        self._found: list[tuple[float, list[int]]] = []
        """Those of the scored joint states that are yet to be given."""
        self._seconds, self._runs, self._has_climbed, self._is_over = Budget.current().left, 0, False, False

    def __iter__(self) -> Iterator[Joint]:
        free = np.full(len(self._faults), _FREE)
        self._split(free, 0.0, self._situation.posterior[self._faults])
        while True:
            try:
                while not (self._is_settled or self._is_over):
                    self._advance()
            except OutOfTime:  # a long run is stopped at the deadline
                if not self._scored:
                    raise
                self._is_over = True
            self.proven &= self._is_settled
            if not self._found:
                return
            priority, states = heapq.heappop(self._found)
            yield -priority, dict(zip(self._faults, states, strict=True))

    @property
    def _is_settled(self) -> bool:
        """Whether no region can hold a likelier state than the best that is yet to be given."""
        return not self._heap or (bool(self._found) and self._found[0][0] <= self._heap[0][0] + TIE)

    def _advance(self) -> None:
        left, plan = Budget.current().left, self._prepared.plan
        lanes, seconds = plan.rows_at_once, plan.cost / plan.rows_at_once + _SPLIT_SECONDS
        is_late = left <= (1 - _FAIR_TRY) * self._seconds < math.inf
        if not self._has_climbed and (is_late or self._runs > _PATIENCE * (10 + len(self._faults))):
            self._has_climbed = True
            self._climb(self._dived(seconds))
        elif is_late and (left <= self._seconds / 8 or self._is_hopeless(left / seconds)):
            self._is_over = True  # the last of the time is kept for the other parts
        else:
            size = min((1 + self._runs // 8 // lanes) * lanes, 64, 1 + left / 32 / seconds)
            self._expand(self._taken(int(size)))

    def _is_hopeless(self, runs_left: float) -> bool:
        """Bounds are shares of the probability, so halving the highest takes about twice the runs."""
        gap = self._found[0][0] - self._heap[0][0] if self._found else 0.0
        return gap > math.log(_HOPE * runs_left / self._runs)

    def _expand(self, regions: list[_Region]) -> None:
        fixed = np.array([region.fixed() for region in regions])
        try:
            masses, tables = self._run(fixed)
        except OutOfTime:
            self._queue(iter(regions))  # they are still open
            raise
        for states, mass, marginals in zip(fixed, masses, tables, strict=True):
            if mass > -math.inf and _FREE in states:
                self._split(states, mass, marginals)
            else:
                self._score(states, mass)

    def _score(self, states: Ints, log: float) -> None:
        if log > -math.inf and (key := states.tobytes()) not in self._scored:
            self._scored[key] = log
            heapq.heappush(self._found, (-log, states.tolist()))

    def _dived(self, seconds: float) -> Ints:
        """A good joint state. The surest faults take their likeliest states, several a run if time asks."""
        fixed, marginals = np.full(len(self._faults), _FREE), self._situation.posterior[self._faults]
        most, log = len(fixed), 0.0
        while (free := np.flatnonzero(fixed == _FREE)).size:
            sure, runs = marginals[free].max(axis=1), max(3.0, Budget.current().left / 4 / seconds)
            count = min(most, max(math.ceil(len(free) / runs), int((sure > 0.999).sum()), 1))
            chosen, tried = free[np.argsort(-sure, kind="stable")[:count]], fixed.copy()
            tried[chosen] = marginals[chosen].argmax(axis=1)
            [mass], [table] = self._run(tried[None])
            if count == 1 or mass > log + np.log(marginals[chosen].max(axis=1)).sum() - 1:
                fixed, marginals, most, log = tried, table, 2 * count, mass
            else:  # these states are less likely together than apart
                most = count // 2
        self._score(fixed, log)
        return fixed

    def _climb(self, best: Ints) -> None:
        """Change one fault at a time while that gains. A run with one fault free scores all its states."""
        unchanged, budget = 0, Budget.current()
        until = budget.left / 2
        for at in itertools.cycle(np.argsort(self._situation.posterior[self._faults].max(axis=1)).tolist()):
            if unchanged == len(best) or (budget.left <= until and len(self._scored) > 1):
                return
            states = best.copy()
            states[at] = _FREE
            [mass], [table] = self._run(states[None])
            for state in np.flatnonzero(table[at] > PLAIN):
                states[at] = state
                self._score(states, mass + math.log(table[at, state]))
            unchanged += 1
            if table[at].max() > table[at, best[at]] + TIE:
                best[at], unchanged = table[at].argmax(), 1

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
        self._runs += len(fixed)
        found, marginals = answers.table[:, self._targets], np.zeros((len(fixed), *self._prior.shape))
        marginals[:, :, : found.shape[2]] = found
        return (answers.log_evidence - self._situation.log_evidence).tolist(), marginals

    def _split(self, fixed: Ints, mass: float, marginals: Floats) -> None:
        """Queue a region's parts.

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

        self._queue(map(part, np.argsort(shares, kind="stable")[::-1]))
