"""Rounds of ever finer brackets, each of which narrows the bounds on the targets that are still too wide."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator

import numpy as np
from rustworkx import PyGraph, connected_components

from ..circuit import Floats
from .brackets import Bracket, Fineness, Pass
from .formula import Formula
from .measure import Ruler, share
from .orders import orders
from .truncation import MOST_PAIRS, Workspace

RACE_WORK = 3_000_000
"""A round tries further orders until it has done this much work. Those it does not reach are dropped."""


class Bounds:
    """What is known of each target. `tolerance` is a half-width, relative to the probability if `relative`."""

    def __init__(self, count: int, tolerance: float, relative: bool) -> None:
        self.low, self.mean, self.high = np.zeros(count), np.full(count, 0.5), np.ones(count)
        self.tolerance, self.relative = tolerance, relative
        self._best = np.full(count, np.inf)

    def narrow(self, at: list[int], found: Floats) -> None:
        """Take in rows of (low, estimate, high). The estimate that counts is that of the narrowest row."""
        low, mean, high = found.reshape(-1, 3).T
        self.low[at], self.high[at] = np.maximum(self.low[at], low), np.minimum(self.high[at], high)
        mean = np.where(high - low <= self._best[at], mean, self.mean[at])
        self.mean[at] = np.clip(mean, self.low[at], self.high[at])
        self._best[at] = np.minimum(self._best[at], high - low)

    def wide(self) -> list[int]:
        """The targets still short of the tolerance. Below the smallest floats there is nothing to gain."""
        allowed = 2 * self.tolerance * (self.low if self.relative else 1)
        return np.flatnonzero((self.high - self.low > allowed) & (self.high > 1e-307)).tolist()


class Rounds:
    """Work is counted, never clocked, so that a run that ends before its deadline repeats exactly."""

    def __init__(self, formula: Formula, bounds: Bounds, tick: Callable[[], None]) -> None:
        self.formula, self.bounds, self.tick = formula, bounds, tick
        self.space = Workspace(len(formula.leaves))
        self.groups, self.touched = _independent_evidence(formula)
        self._target_work = 0

    def run(self) -> Iterator[None]:
        """Yield after each pass; stop when no finer one can help."""
        field, width, floor, step, last_work = orders(self.formula), 8, 1e-3, 1, 0
        while wide := self.bounds.wide():
            start, results = self.space.work, []
            for order in field:
                before = self.space.work
                gap, rounded = self.narrow(order, Fineness(width, floor), wide)
                if not (rounded and self.bounds.wide()):
                    return
                work = self.space.work - before
                results.append((gap + math.log(work), work, order))
                yield
                if self.space.work - start > RACE_WORK:
                    break
            results.sort()
            field, work = [order for _, _, order in results], results[0][1]
            if width > MOST_PAIRS and not floor:
                return
            # Rare evidence needs branches far below any fixed floor. While they come cheap, lower it faster.
            step = step + 1 if work < 1.5 * last_work else 1
            width, floor, last_work = min(4 * width, 2 * MOST_PAIRS), floor * 0.25 ** (step * step), work

    def narrow(self, order: list[int], fineness: Fineness, wide: list[int]) -> tuple[float, bool]:
        """Narrow the `wide` targets. Return the log of the undecided probability, and whether any was rounded."""
        formula, space = self.formula, self.space
        log_odds = np.array([formula.leaves[leaf] for leaf in order]).reshape(-1, 2)
        space.odds = np.exp(log_odds)
        level, ruler = {leaf: index for index, leaf in enumerate(order)}, Ruler(log_odds, formula.depth)
        places = defaultdict(list)
        for index in wide:
            places[formula.targets[index]].append(index)
        needed = sorted(set().union(*(self.touched[item >> 1] for item in places)))
        observed = [item for group in needed for item in self.groups[group]]
        sweep = Pass(formula, [*observed, *places], level, space, fineness, self.tick)

        solved = dict(sweep.solve(observed))
        evidence = {group: sweep.every(solved.pop(item) for item in self.groups[group]) for group in needed}
        leaves = defaultdict(list)
        for item in places:
            if item >> 1 in level and (groups := self.touched[item >> 1]):
                leaves[min(groups)].append(item)
        for group, items in leaves.items():
            spans = ruler.leaves(evidence[group], [level[item >> 1] for item in items])
            for item, (false, true) in zip(items, spans, strict=True):
                found = share(false, true) if item & 1 else share(true, false)
                self.bounds.narrow(places.pop(item), np.array(found))

        # Other targets cost a conjunction each. While their evidence is too loose to settle them, they get no
        # more than half the work.
        loose = {
            g for g, b in evidence.items() if b.outer.chance > b.inner.chance * (1 + self.bounds.tolerance)
        }
        gaps = [_undecided(evidence[group]) for group in sorted(loose)]
        waiting = loose if 2 * self._target_work > space.work else set()
        start = space.work
        for item, bracket in sweep.solve([item for item in places if not self.touched[item >> 1] & waiting]):
            given = sweep.every(evidence[group] for group in sorted(self.touched[item >> 1]))
            yes, no = (sweep.both(side, given, given.inner.chance) for side in (bracket, ~bracket))
            self.bounds.narrow(places[item], np.array(share(ruler.span(yes), ruler.span(no))))
            if not loose:
                gaps.append(_undecided(yes))
        self._target_work += space.work - start
        return sum(gaps) / max(1, len(gaps)), sweep.rounded


def _undecided(bracket: Bracket) -> float:
    return math.log(max(bracket.outer.chance - bracket.inner.chance, 1e-3 * bracket.outer.chance, 1e-300))


def _independent_evidence(formula: Formula) -> tuple[list[list[int]], dict[int, frozenset[int]]]:
    """The evidence in groups that share no leaf; and for each number, the groups that it shares a leaf with."""
    cone = formula.cone(formula.evidence)
    graph: PyGraph[None, None] = PyGraph()
    graph.add_nodes_from([None] * formula.count)
    graph.add_edges_from_no_data(
        [
            (number, item >> 1)
            for number in cone & formula.gates.keys()
            for item in formula.gates[number].inputs
        ]
    )
    parts = sorted((part for part in connected_components(graph) if min(part) in cone), key=min)
    touched: dict[int, frozenset[int]] = defaultdict(frozenset)
    for index, part in enumerate(parts):
        touched.update(dict.fromkeys(part, frozenset([index])))
    for number, gate in formula.gates.items():
        if parts and number not in cone:
            touched[number] = frozenset().union(*(touched[item >> 1] for item in gate.inputs))
    groups: list[list[int]] = [[] for _ in parts]
    for item in formula.evidence:
        groups[min(touched[item >> 1])].append(item)
    return groups, touched
