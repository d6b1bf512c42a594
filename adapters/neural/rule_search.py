"""The rule set that makes the fewest mistakes for its length, by large-neighbourhood search.

A few rules are torn out and grown again, or classes change places, and the result stays if no worse.
Effort is counted in work, never in seconds, so that a seed fixes the result on any machine.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ...arrays import Flags, Floats, Ints
from ...model import Condition
from .examples import Packed
from .kernels import CALL, FIRST, MAX_COUNTS, MAX_TESTS, SIZE, THRESHOLD, Words, extend, judge, narrow, settle
from .logic import Count, Rule, RuleSet, negated

_RESTARTS, _HOPELESS, _ROOM = 6, 5, 6


class _State(NamedTuple):
    """An order of the classes, and arrays with a row for each rule. They are shared, so never changed."""

    order: list[int]
    labels: Ints
    lines: Ints
    covered: Words
    prices: Floats

    def only(self, kept: Flags | slice) -> "_State":
        return _State(self.order, self.labels[kept], self.lines[kept], self.covered[kept], self.prices[kept])


class Search:
    """`price` is what each test costs, in rows.

    Rules may start from `seeds`. If that is None, they are plain conjunctions, without m-of-n counts.
    No rule has more than `longest` tests.
    """

    def __init__(
        self,
        rows: Packed,
        classes: int,
        tests: Sequence[Condition],
        price: Floats,
        seeds: Sequence[Count] | None,
        rng: np.random.Generator,
        longest: int | None = None,
    ) -> None:
        self._rows, self._cheapest, self._rng = rows, float(price.min()), rng
        self._literals = [literal for test in tests for literal in (test, negated(test))]
        self._number = {literal: at for at, literal in enumerate(self._literals)}
        self._gate = np.inf if seeds is None else self._cheapest / 2
        words = len(rows.used)
        self._masks = np.empty((MAX_TESTS + 4, words), np.uint64)
        scratch = self._masks, np.empty((2, len(tests))), np.empty(words)
        self._table = (rows.bits, rows.density, price, longest or MAX_COUNTS * MAX_TESTS, *scratch)
        self._classes = rows.label.copy(), rows.used, rows.weight, np.empty_like(rows.used), np.empty(words)
        self._order: list[int] = []
        self._rank = rows.label
        self._work = 0
        self._mass = np.bincount(rows.label, rows.weight * np.bitwise_count(rows.used), classes)
        # Readers expect rules for the exceptions, so a rare class as the default has a price too.
        self._oddness = np.log2((self._mass.max() + 1) / (self._mass + 1)) * self._cheapest
        seeds = seeds or ()
        bits = np.array([self._covered(self._lines([seed])) for seed in seeds], np.uint64).reshape(-1, words)
        lines = np.array(
            [self._lines([one])[0] for seed in seeds for one in (seed, seed.negated())], np.int64
        )
        room = np.empty((2, len(seeds))), np.empty(2 * (len(tests) + len(seeds)))
        state = rng.integers(2**63, size=1, dtype=np.uint64)
        self._seeds = bits.T.copy(), lines.reshape(-1, FIRST + MAX_TESTS), *room, state
        self._spare = (
            np.array([self._lines([])] * _ROOM),
            np.zeros((_ROOM, words), np.uint64),
            np.zeros(_ROOM),
        )

    def run(self, work: float, starts: Sequence[RuleSet] = ()) -> RuleSet:
        states = sorted(map(self._resumed, starts), key=self._loss) or self._orders(work / 3)
        best = self._descended(states[0], work)
        repeats = 0
        for attempt in range(1, _RESTARTS):
            if self._work >= work or repeats == 2:
                break
            order = states[attempt % min(len(states), 3)].order
            other = self._descended(self._rebuilt(self._blank(order), order[1:]), work)
            repeats += abs(self._loss(other) - self._loss(best)) < 1e-6
            best = min(best, other, key=self._loss)
        least = np.inf
        while (loss := self._loss(best := self._settled(best))) < least - 1e-6:
            least = loss
        rules = zip(best.labels.tolist(), best.lines, strict=True)
        return RuleSet(tuple(best.order), tuple(Rule(label, self._counts(lines)) for label, lines in rules))

    def _blank(self, order: list[int]) -> _State:
        return _State(order, np.zeros(0, np.int64), *self._spare).only(slice(0))

    def _resumed(self, start: RuleSet) -> _State:
        labels = np.array([rule.label for rule in start.rules], np.int64)
        lines = np.array([self._lines(rule.counts) for rule in start.rules], np.int64)
        covered = np.array([self._covered(one) for one in lines], np.uint64)
        found = _State(list(start.order), labels, lines, covered, np.zeros(len(labels)))
        state = found if start.rules else self._blank(found.order)
        return self._rebuilt(self._settled(state), start.order[1:])

    def _orders(self, work: float) -> list[_State]:
        """Quick rule sets for several orders, best first. Each moves one class of the best so far."""
        classes = len(self._mass)
        order = np.argsort(-self._mass, kind="stable").tolist()
        best = self._settled(self._rebuilt(self._blank(order), order[1:]))
        tried = {tuple(order): best}
        while self._work < work or len(tried) < 2:
            order = best.order
            moves = [order[::-1]]
            for at in self._rng.permutation(classes * classes)[:200]:
                rest = order[: at // classes] + order[at // classes + 1 :]
                moves.append([*rest[: at % classes], order[at // classes], *rest[at % classes :]])
            fresh = next((move for move in moves if tuple(move) not in tried), None)
            if fresh is None:
                break
            # A class keeps its rules if the same classes lie below it.
            kept = {
                label for at, label in enumerate(fresh) if {*fresh[:at]} == {*order[: order.index(label)]}
            }
            trial = best.only(np.isin(best.labels, list(kept)))._replace(order=fresh)
            trial = self._settled(self._rebuilt(trial, [label for label in fresh[1:] if label not in kept]))
            tried[tuple(fresh)] = trial
            best = min(best, trial, key=self._loss)
        return sorted(tried.values(), key=self._loss)

    def _descended(self, state: _State, work: float) -> _State:
        best, stale = state, 0
        least = loss = self._loss(state)
        while self._work < work and stale < 10 + 15 * len(best.labels):
            trial, trial_loss = self._shaken(state, loss)
            stale += 1
            if trial_loss <= loss + 0.3 * self._cheapest * self._rng.exponential():
                state, loss = trial, trial_loss
                if loss < least - 1e-6:
                    best, least, stale = state, loss, 0
        return best

    def _shaken(self, state: _State, loss: float) -> tuple[_State, float]:
        """With some rules of one class torn out and grown again; and the loss then."""
        which, many, cheap, whole = self._rng.random(4).tolist()
        owners = state.labels.tolist()
        labels = state.order[1:] + owners
        label = labels[int(which * len(labels))]
        own = [at for at, owner in enumerate(owners) if owner == label]
        self._rng.shuffle(own)
        kept = np.ones(len(owners), bool)
        kept[own[: int(4 * many)]] = False
        # New rules come cheap at first: several may together replace one that none could alone.
        trial = self._rebuilt(state.only(kept), [label], 1.0 if cheap < 0.5 else 0.5)
        # Settling is the dear step. It seldom saves a much worse trial, or changes an equal one.
        excess = self._loss(trial) - loss
        if whole < 0.1 or (abs(excess) > 1e-6 and excess < _HOPELESS * self._cheapest):
            trial = self._settled(trial, None if whole < 0.1 else label)
            return trial, self._loss(trial)
        self._work += CALL + 2000 * len(trial.labels)
        return trial, loss + excess

    def _rebuilt(self, state: _State, labels: Sequence[int], discount: float = 1.0) -> _State:
        """With every further rule for these classes that pays."""
        # Counts can hide a simpler conjunction for good, so some attempts go without.
        gate = np.inf if self._rng.random() < 0.4 else self._gate
        for label in labels:
            is_full = True
            while is_full:
                spare: tuple[Any, ...] = ([label] * _ROOM, *self._spare)
                padded: list[Any] = [np.concatenate(pair) for pair in zip(state[1:], spare, strict=True)]
                count, state = len(state.labels), _State(state.order, *padded)
                rules = self._ranks(state), state.lines, state.covered, state.prices
                count, work = extend(self._table, gate, rules, self._classes, self._seeds, count, discount)
                self._work += work
                state, is_full = state.only(slice(count)), count == len(state.labels)
        return state

    def _settled(self, state: _State, label: int | None = None) -> _State:
        """With each rule, or each of one class, improved beside the others or else dropped."""
        rules = self._ranks(state), state.lines.copy(), state.covered.copy(), state.prices.copy()
        only = -1 if label is None else state.order.index(label)
        self._work += settle(self._table, self._gate, rules, self._classes, only)
        state = _State(state.order, state.labels, *rules[1:])
        return state if np.count_nonzero(state.prices) == len(state.prices) else state.only(state.prices > 0)

    def _covered(self, lines: Ints) -> Words:
        covered = np.empty_like(self._rows.used)
        narrow(self._rows.bits, lines, -1, self._rows.used, self._masks, covered)
        return covered

    def _ranks(self, state: _State) -> Ints:
        """The rank of each rule. `_classes` gets that of each word."""
        if state.order is not self._order:
            self._order, self._rank = state.order, np.argsort(state.order)
            self._classes[0][:] = self._rank[self._rows.label]
        return self._rank[state.labels]

    def _loss(self, state: _State) -> float:
        ranks, (own, used, weight, live, gain) = self._ranks(state), self._classes
        self._work += CALL + 2000 * len(ranks)
        wrong = judge(state.covered, ranks, own, used, weight, 0, live, gain)
        return float(wrong + self._oddness[state.order[0]] + sum(state.prices.tolist()))

    def _lines(self, counts: Sequence[Count]) -> Ints:
        lines = np.zeros((MAX_COUNTS, FIRST + MAX_TESTS), np.int64)
        for line, (threshold, tests) in zip(lines, counts, strict=False):
            line[: FIRST + len(tests)] = threshold, len(tests), *(self._number[test] for test in tests)
        return lines

    def _counts(self, lines: Ints) -> tuple[Count, ...]:
        found = sorted(
            (sorted(line[FIRST : FIRST + line[SIZE]]), line[THRESHOLD])
            for line in lines.tolist()
            if line[SIZE]
        )
        return tuple(
            Count(threshold, tuple(self._literals[at] for at in tests)) for tests, threshold in found
        )
