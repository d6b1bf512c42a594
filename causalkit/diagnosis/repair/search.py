"""The search for a tree of checks and repairs.

A *belief* is the rows of the worlds that are left. Costs are weighted sums over those, so a step's cost and
those of its branches simply add.
"""

import math
from collections.abc import Callable, Iterator, Mapping
from heapq import heappop, heappush
from typing import NamedTuple

import numpy as np

from ...arrays import Flags, Floats, Ints
from ...inference import Budget
from ...model import TooLarge
from .replay import Replay
from .sequences import Prices, arrange, follow, savings

PERSISTS = 0
"""The only result of a repair that leads anywhere."""
_DEEPEST = 100
_NODE_WORK = 40
"""What a belief costs beyond its rows, in rows."""
_CLOSE = 1 - 1e-12


class Move(NamedTuple):
    is_check: bool
    at: int
    """Its position among the checks or the repairs."""


class Belief(NamedTuple):
    rows: Ints
    open: Flags
    """(repairs,) Those that may help although no world of a sample says so."""


class Node(NamedTuple):
    """A step with a node for each result, or without a `move` the belief's list of repairs."""

    cost: float
    belief: Belief
    move: Move | None = None
    branches: Mapping[int, "Node"] = {}
    work: int = 0


class Search:
    def __init__(self, replay: Replay, prices: Prices, rows: Ints, is_sample: bool) -> None:
        self.replay, self.prices, self.is_sample = replay, prices, is_sample
        self._weight = replay.weight[replay.world]
        helps = self.helps(rows)
        self.root = Belief(rows, (helps > 0) & is_sample)
        # To a sample is added one more world, in which each repair helps as often as it does at the root.
        self._unseen = helps / len(rows)
        self._smallest = self.mass(rows) * (12 / len(rows) if is_sample else 1e-4)
        self._greedy: dict[tuple[bytes, bytes], Node] = {}
        self._optimal: dict[bytes, Node | float] = {}
        self._left, self._has_covers = math.inf, prices.covers.any()

    def mass(self, rows: Ints) -> float:
        return float(self._weight[rows].sum())

    def helps(self, rows: Ints) -> Floats:
        """(repairs,) The weight of the worlds in which each may help."""
        bits = self.replay.bit[:, self.replay.world[rows]]
        return np.asarray((bits & self.replay.helps[rows] > 0) @ self._weight[rows])

    def price(self, move: Move) -> float:
        return float((self.prices.check if move.is_check else self.prices.repair)[move.at])

    def repaired(self, rows: Ints, at: int) -> Ints:
        world = self.replay.world[rows]
        start = self.replay.start[world]
        return np.asarray(start + (rows - start | self.replay.bit[at][world]))

    def split(self, rows: Ints, move: Move) -> dict[int, Ints]:
        """The rows after each result that some world gives."""
        if move.is_check:
            shown = self.replay.shown[move.at][rows]
            return {state: rows[shown == state] for state in np.bincount(shown).nonzero()[0].tolist()}
        rows = self.repaired(rows, move.at)
        rows = rows[~self.replay.gone[rows]]
        return {PERSISTS: rows} if len(rows) else {}

    def after(self, belief: Belief, move: Move, result: int, rows: Ints) -> Belief:
        if not move.is_check:
            return Belief(rows, belief.open & (np.arange(len(belief.open)) != move.at))
        is_normal = result == self.prices.normal[move.at]
        return Belief(rows, belief.open & ~self.prices.behind[move.at] if is_normal else belief.open)

    def listing(self, belief: Belief) -> tuple[Ints, Flags]:
        """The repairs that may help, in order, and for every repair whether its fault is checked first."""
        order, first = np.empty(len(belief.open), np.int64), np.zeros(len(belief.open), np.bool_)
        weights, unseen = self._weight[belief.rows], self._unseen * belief.open
        count = arrange(self.replay, self.prices, belief.rows, weights, unseen, order, first)
        return order[:count], first

    def ending(self, belief: Belief) -> tuple[Ints, Flags]:
        """The list, less the repairs that an earlier one has made pointless."""
        order, first = self.listing(belief)
        if self._has_covers:
            order = order[~np.triu(self.prices.covers[np.ix_(order, order)], 1).any(axis=0)]
        return order, first

    def followed(self, rows: Ints, order: Ints, first: Flags) -> tuple[Floats, Ints]:
        """The cost of a list in each world, and the row in which it ends."""
        costs, ends = np.empty(len(rows)), np.empty_like(rows)
        follow(self.replay, self.prices, rows, order, first, costs, ends)
        return costs, ends

    def optimal(self, most: float) -> Node:
        """Depth-first branch and bound. Raises TooLarge after `most` work."""
        self._left = most
        found = self._best(self.root.rows, math.inf, 0)
        assert isinstance(found, Node)
        return found

    def looked_ahead(self, work: float) -> Node:
        """The greedy tree, improved by rollouts from the root down for about this much `work`."""
        return self._improved(self.root, work, 0)

    def in_order(self, repairs: list[int], belief: Belief, depth: int = 0) -> Node:
        """These repairs one after another, less those that can no longer help."""
        listed = set(self.listing(belief)[0].tolist())
        if not (left := [at for at in repairs if at in listed]) or depth > _DEEPEST:
            return self._listed(belief)
        return self._step(belief, Move(False, left[0]), lambda one: self.in_order(left[1:], one, depth + 1))

    def pruned(self, root: Node, steps: int) -> Node:
        """The tree with no more than so many steps: those that save most on a list."""
        kept, waiting = set[tuple[int, ...]](), [(0.0, tuple[int, ...](), root)]
        while waiting and len(kept) < steps:
            _, path, node = heappop(waiting)
            kept.add(path)
            for result, one in node.branches.items():
                if one.move:
                    heappush(waiting, (one.cost - self._listed(one.belief).cost, (*path, result), one))

        def cut(node: Node, path: tuple[int, ...]) -> Node:
            if node.move is None or path not in kept:
                return self._listed(node.belief)
            branches = {result: cut(one, (*path, result)) for result, one in node.branches.items()}
            extra = sum(one.cost - node.branches[result].cost for result, one in branches.items())
            return node._replace(cost=node.cost + extra, branches=branches)

        return cut(root, ())

    def _listed(self, belief: Belief) -> Node:
        costs, _ = self.followed(belief.rows, *self.ending(belief))
        return Node(float(self._weight[belief.rows] @ costs), belief)

    def _best(self, rows: Ints, limit: float, depth: int) -> Node | float:
        """The optimal node, or a lower bound on its cost if that is `limit` or more."""
        known = self._optimal.get(key := rows.tobytes(), 0.0)
        if isinstance(known, Node) or known >= limit:
            return known
        belief = Belief(rows, self.root.open)
        if not self.replay.helps[rows].any():
            return Node(0.0, belief)
        Budget.current().check()
        if self._left < 0 or depth > _DEEPEST:
            raise TooLarge("there are too many plans to prove one the best", methods=("lookahead",))
        best, mass = None, self.mass(rows)
        for move in self._moves(belief, None):
            self._left -= len(rows) / 50 + _NODE_WORK
            parts, branches = self.split(rows, move), {}
            bounds = {result: self._bound(part) for result, part in parts.items()}
            cost = mass * self.price(move) + sum(bounds.values())
            for result, part in parts.items():
                if cost >= limit:
                    break
                found = self._best(part, limit - cost + bounds[result], depth + 1)
                if not isinstance(found, Node):
                    break
                cost, branches[result] = cost + found.cost - bounds[result], found
            if len(branches) == len(parts) and cost < limit:
                best, limit = Node(cost, belief, move, branches), cost * _CLOSE
        self._optimal[key] = best or limit
        return best or limit

    def _bound(self, rows: Ints) -> float:
        known = self._optimal.get(rows.tobytes(), 0.0)
        if isinstance(known, Node):
            return known.cost
        return max(known, float(self._weight[rows] @ self.replay.least[rows]))

    def _moves(self, belief: Belief, width: int | None) -> Iterator[Move]:
        """The greedy move, and then the next best: `width` of each kind, or all that can change anything."""
        rows, (order, first) = belief.rows, self.listing(belief)
        saved, noise = np.empty((2, len(self.prices.check)))
        kinds = np.unique(alike := self.replay.alike[rows])
        given = rows, self._weight[rows], kinds, kinds.searchsorted(alike), self._unseen * belief.open
        base = self.followed(kinds, order, first)[0]
        savings(self.replay, self.prices, *given, base, 3 * self.is_sample, saved, noise)
        spent = self.mass(rows) * self.prices.check
        saved -= 2 * noise * self.is_sample
        by_ratio, by_gain = (
            np.argsort(-saved / spent, kind="stable"),
            np.argsort(spent - saved, kind="stable"),
        )
        fault = int(order[0])
        if len(saved) and saved[by_ratio[0]] * _CLOSE > spent[by_ratio[0]]:
            moves = [Move(True, int(by_ratio[0]))]
        else:
            own = self.prices.own[fault]
            moves = [Move(True, int(own)) if first[fault] and saved[own] > -np.inf else Move(False, fault)]
        yield moves[0]
        repairs, checks = order[:width].tolist(), [*by_ratio[:width].tolist(), *by_gain[:width].tolist()]
        if width is None:  # a repair that cannot help may still make a check tell more
            world = self.replay.world[rows]
            repairs += np.flatnonzero(
                (self.replay.bit[:, world] & self.replay.start[world] - rows - 1).any(1)
            ).tolist()
        checks = [at for at in checks if saved[at] > (0 if self.is_sample else -np.inf)]
        moves += [*(Move(False, at) for at in repairs), *(Move(True, at) for at in checks)]
        yield from list(dict.fromkeys(moves))[1:]

    def _step(self, belief: Belief, move: Move, then: Callable[[Belief], Node]) -> Node:
        parts = self.split(belief.rows, move).items()
        branches = {result: then(self.after(belief, move, result, rows)) for result, rows in parts}
        cost = self.mass(belief.rows) * self.price(move) + sum(node.cost for node in branches.values())
        work = (len(belief.rows) + _NODE_WORK) * (len(self.prices.check) + 10)
        return Node(cost, belief, move, branches, work + sum(node.work for node in branches.values()))

    def _grown(self, belief: Belief, depth: int) -> Node:
        """Greedy steps, until a branch is too rare to be worth more than a list."""
        if found := self._greedy.get(key := (belief.rows.tobytes(), belief.open.tobytes())):
            return found
        rows = belief.rows
        is_minor = self.mass(rows) < self._smallest or depth > _DEEPEST or not Budget.current().left
        if (depth and is_minor) or not self.replay.helps[rows].any():
            found = self._listed(belief)
        else:
            found = self._step(belief, next(self._moves(belief, 1)), lambda one: self._grown(one, depth + 1))
        self._greedy[key] = found
        return found

    def _improved(self, belief: Belief, work: float, depth: int) -> Node:
        best = self._grown(belief, depth)
        if best.move is None or work < best.work:
            return best
        for move in list(self._moves(belief, 1 + int(min(8, work / best.work / 6))))[1:]:
            if work < best.work or not Budget.current().left:
                return best
            other = self._step(belief, move, lambda one: self._grown(one, depth + 1))
            best, work = other if other.cost < best.cost * _CLOSE else best, work - other.work
        assert best.move
        share = work / self.mass(belief.rows)
        return self._step(
            belief, best.move, lambda one: self._improved(one, share * self.mass(one.rows), depth + 1)
        )
