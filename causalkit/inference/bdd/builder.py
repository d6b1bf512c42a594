"""The front end to oxidd: the decision diagram of each node of a net, built under limits, as flat arrays."""

import math
import os
import tempfile
import threading
from collections.abc import Callable, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from oxidd.bdd import BDDManager

from ...arrays import Ints
from ..budget import Budget
from ..circuit import NO_OUTCOME, ODD
from ..simplify import VIEW, Net, Node

BYTES_PER_NODE = 40
_NEAR_CACHE, _MOST_CACHE = 2**20, 2**24
"""Entries in the cache of operations. A small cache stays in the processor's, which repays its misses.

With too few, one operation on a large diagram repeats its work for minutes, and cannot be stopped.
"""
_STACK = "OXIDD_STACK_SIZE"
_SETTING = threading.Lock()


class Flat(NamedTuple):
    """Node 0 is false and node 1 true, with a `var` past the last. Other nodes come after their children."""

    var: Ints
    low: Ints
    high: Ints
    roots: Ints


class Builder:
    """The function of each literal of a net, over so many `variables`.

    Its methods raise MemoryError once the nodes in use pass `capacity`, or all that were made pass `most`.
    """

    def __init__(self, net: Net, variables: int, capacity: int, most: float = math.inf) -> None:
        self.manager = _manager(variables, capacity)
        self.share = 0.0
        """Of the net's nodes, the share that has been built."""
        self._net, self._most, self._budget = net, most, Budget.current()
        self._true, self._false = self.manager.true(), self.manager.false()
        # For each node, the functions for "state 1 or higher", "state 2 or higher", ...
        self._levels: dict[int, list[Any]] = {0: [self._true]}

    def check(self) -> None:
        """Called between operations, none of which can be stopped."""
        self._budget.check()
        if self.manager.approx_num_inner_nodes() > self._most:
            raise MemoryError

    def conjoined(self, functions: Sequence[Any]) -> Any:
        found = self._true
        for function in _deepest_first(functions):
            found &= function
            self.check()
        return found

    def __getitem__(self, literal: int) -> Any:
        function = self._levels[literal >> 1][0]
        return ~function if literal & 1 else function

    def among(self, number: int, states: int) -> Any:
        """The function that says a node is in one of the states of a mask."""
        levels, found = [self._true, *self._levels[number], self._false], self._false
        for state in range(len(levels) - 1):
            if states >> state & 1:
                found |= levels[state] & ~levels[state + 1]
        return found

    def build(self, on: Callable[[int], Any]) -> None:
        """Build every node, and raise each loop to its fixed point.

        `on` gives the function that an outcome is on.
        """
        nodes = self._net.nodes
        for loop, members in groupby(self._net.in_order(), key=lambda number: nodes[number].loop):
            block = list(members)
            self._levels |= {number: [self._false] for number in block if loop}
            rising = True
            while rising:
                rising = False
                for number in block:
                    levels = self._evaluate(nodes[number], on)
                    rising |= bool(loop) and levels != self._levels[number]
                    self._levels[number] = levels
                    self.share = self.share if loop else len(self._levels) / (len(nodes) + 1)

    def _evaluate(self, node: Node, on: Callable[[int], Any]) -> list[Any]:
        if node.threshold == VIEW:
            return [self.among(node.edges[0][0] >> 1, node.states)]
        levels = []
        for state in range(node.size - 1):
            fired = []
            for cause, outcome in node.edges:
                fired.append(self[cause] if outcome == NO_OUTCOME else self[cause] & on(outcome + state))
                self.check()
            threshold = abs(node.threshold)
            count = [self._true] + [self._false] * threshold
            for at, function in enumerate(_deepest_first(fired)):
                for level in range(min(threshold, at + 1), max(0, threshold - len(fired) + at), -1):
                    if node.threshold == ODD:
                        count[1] ^= function
                    else:
                        count[level] = (
                            function.ite(count[level - 1], count[level])
                            if threshold > 1
                            else count[1] | function
                        )
                    self.check()
            levels.append(count[-1])
        return levels


def _deepest_first(functions: Sequence[Any]) -> list[Any]:
    """From the bottom of the diagram up, each input only adds nodes above those that are there."""
    return sorted(functions, key=lambda function: function.node_level() or 0, reverse=True)


def _manager(variables: int, capacity: int) -> Any:
    """Unless the environment says otherwise, oxidd reserves 1 GiB of stack.

    It recurses once for each variable.
    """
    with _SETTING:
        is_ours = _STACK not in os.environ
        os.environ.setdefault(_STACK, str(2**22 + 2048 * variables))
        try:
            manager = BDDManager(
                capacity, min(max(1024, capacity // 3), max(_NEAR_CACHE, capacity // 32), _MOST_CACHE), 1
            )
        finally:
            if is_ours:
                del os.environ[_STACK]
    manager.add_vars(variables)
    return manager


def flatten(functions: Sequence[Any]) -> Flat:
    """Takes zero-suppressed diagrams too. The library's export is far faster than a walk from Python."""
    manager = functions[0].manager
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "diagram.dddmp")
        manager.export_dddmp(path, functions, ascii=True)
        with path.open() as text:
            head = {}
            while (words := text.readline().split())[0] != ".nodes":
                head[words[0]] = words[1:]
            count, number = int(head[".nnodes"][0]), [0]
            # The terminals come first. There are two, unless every function is the same constant.
            for _ in range(min(count, 2)):
                number.append(int(text.readline().split()[1] in ("T", "B")))
            rows = (
                np.loadtxt(text, dtype=np.int64, max_rows=count - 2, ndmin=2)
                if count > 2
                else np.zeros((0, 4), int)
            )
    renumber = np.concatenate([number, np.arange(2, count)]).astype(np.int64)
    variables = np.array(head[".ids"], dtype=np.int64)
    return Flat(
        np.concatenate([[manager.num_vars()] * 2, variables[rows[:, 1]]]),
        np.concatenate([[0, 1], renumber[rows[:, 3]]]),
        np.concatenate([[0, 1], renumber[rows[:, 2]]]),
        renumber[np.array(head[".rootids"], dtype=np.int64)],
    )
