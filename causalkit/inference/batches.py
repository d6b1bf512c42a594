"""Exact answers for many rows on one circuit, with as many plans as pay for themselves."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..arrays import Floats, Ints
from ..model import EvidenceError, TooLarge
from . import exact, speeds
from .budget import Budget
from .circuit import Circuit
from .scenarios import Answers, Layout, Scenarios, Targets, Weights

_MOST_CELLS = 1 << 22
"""Of the numbers that one call of a plan works on."""
_PIECE, _PIECE_CELLS = 4.0, 1_000_000
"""The most seconds and the most weights of the rows that run together."""


class Prepared:
    """One exact plan for any weights on `keys` that rule out at least what `given` does. Threads can share
    it.

    It also takes other parameters, in which what is 0 in the circuit stays so. `options` go to `exact.plan`.
    """

    def __init__(
        self,
        circuit: Circuit,
        layout: Layout,
        targets: Targets,
        given: Weights,
        keys: Any = None,
        **options: Any,
    ) -> None:
        self.layout, self.targets = layout, targets
        weighed, pairs = list[int](), []
        for key in layout.keys if keys is None else keys:
            nodes, at = circuit.nodes[key], layout.first[key]
            weighed += nodes
            # The node of one among several states is weighed only when true. Column -1 will hold 1.
            pairs += [(at, at + 1)] if len(nodes) == 1 else [(-1, at + state) for state in range(len(nodes))]
        self._pairs: Ints = np.array(pairs, dtype=np.int64).reshape(-1, 2)
        known = circuit.problem(given, targets.nodes).known
        self._plan = exact.plan(circuit, np.array(weighed, dtype=np.int64), targets.nodes, known, **options)
        self.plan: exact.Costs = self._plan

    def run(
        self, weights: NDArray[Any], parameters: Floats | None = None, columns: Ints | None = None
    ) -> Answers:
        """`weights` is (rows, the columns of `layout`). Either array may have one row for all.

        `parameters` may have only some `columns`; the others are then as they were planned.
        """
        rows = Scenarios(self.layout, weights, parameters)
        step = 16 + _MOST_CELLS // (
            len(self._plan.circuit.probability) + len(self._pairs) + len(self.targets.nodes) + 1
        )
        found = []
        for start in range(0, len(rows) or 1, step):
            some = rows[start : start + step]
            padded = np.concatenate([some.weights, np.ones((len(some.weights), 1), weights.dtype)], axis=1)
            if not Budget.current().left and start:  # a cancelled job does not even start
                Budget.current().check()
            found.append(self._plan.run(padded[:, self._pairs], some.parameters, columns))
        log_evidence, mean, ratios = found[0] if len(found) == 1 else map(joined, zip(*found, strict=True))
        return Answers(self.targets, mean, log_evidence, ratios)

    def pieces(self, rows: Sequence[Weights], under: Weights) -> Iterator[Answers]:
        """For rows that are each laid over the weights `under`, some at a time, as far as the time allows."""
        base, first = self.layout.stacked([under]), self.layout.first
        seconds = min(_PIECE, Budget.current().left / 4)
        step = max(2, min(_PIECE_CELLS // (base.size + 1), int(seconds / (self.plan.cost + 1e-6))))
        for start in range(0, len(rows), step):
            Budget.current().check()
            weights = np.repeat(base, len(rows[start : start + step]), axis=0)
            for filled, row in zip(weights, rows[start : start + step], strict=True):
                for key, one in row.items():
                    filled[first[key] : first[key] + len(one)] = one
            yield self.run(weights)


@dataclass(frozen=True, eq=False)
class Batch:
    """Some rows and their plan, which is simplified by what all of them agree on."""

    rows: slice
    scenarios: Scenarios
    prepared: Prepared

    def run(self, parameters: Floats | None = None) -> Answers:
        """With the rows' own parameters, or if they have none and set no event, with others."""
        if parameters is not None and self.scenarios.parameters is not None:
            raise EvidenceError(
                "these rows have their own parameters or interventions; plan again for others"
            )
        own = self.scenarios.parameters if parameters is None else parameters
        return self.prepared.run(self.scenarios.weights, own)

    def pieces(self) -> Iterator[Answers]:
        """The answers a few rows at a time, so that those found are not lost to OutOfTime."""
        step = 2 * max(1, int(0.1 / (self.prepared.plan.cost + 1e-6)))
        for start in range(0, len(self.scenarios), step):
            Budget.current().check()
            some = self.scenarios[start : start + step]
            yield self.prepared.run(some.weights, some.parameters)


def batches(
    circuit: Circuit,
    rows: Callable[[slice], Scenarios],
    count: int,
    targets: Callable[[Weights], Targets],
    *,
    gradient: bool = False,
    runs: int = 1,
    together: bool = False,
    seconds: float = exact.LONGEST,
) -> Iterator[Batch]:
    """Plans for `count` rows, in order, each to be run `runs` times. Raises TooLarge if a lone row is.

    `targets` gives those of a batch from what it weighs. More rows share the cost of planning, but agree on
    less, which widens the plan. Batches grow until that costs more than it saves; or begin `together`.
    """
    start, narrow, planning = 0, 0.0, speeds.PLANNING / 2 * (100 + len(circuit.literal))
    ceiling = most = count if together else max(1, _MOST_CELLS // (circuit.size + len(circuit.probability)))
    size, patience, retry = count if together else 1, 0, 0
    while start < count:
        span = slice(start, min(count, start + size))
        some, size = rows(span), span.stop - start
        # What a row may cost beyond that of a lone one, for the planning and the calls that it saves.
        spare = (narrow + planning + speeds.CALL * runs) / (size * runs)
        limit = min(seconds if size == 1 or together else narrow + 4 * spare, max(1.0, Budget.current().left))
        if circuit.diagram.loops:
            is_traced = some.parameters is None and size >= exact.SIGNED_ROWS_PER_RUN
            worth = 1 + (size - 1) / (exact.SIGNED_ROWS_PER_RUN if is_traced else 1)
        else:
            worth = 1 + (size - 1) / (exact.ROWS_PER_RUN if together else 1)
        try:
            found = _prepared(circuit, some, targets, ratios=gradient, runs=runs * worth, seconds=limit)
        except TooLarge:
            if size == 1 or together:
                raise
            size = ceiling = max(1, size // 2)
            if size == 1:  # rows that will not even pair are tried together ever less often
                patience = 2 * patience + 1
                retry = start + patience
            continue
        yield Batch(span, some, found)
        narrow = found.plan.cost if size == 1 else narrow
        excess = (found.plan.cost - narrow) / spare
        patience *= size == 1
        start, size = span.stop, min(ceiling, size * (8 if excess < 1 / 8 else 2 if excess < 1 else 1))
        if start >= retry:
            ceiling = min(most, ceiling + 1 + ceiling // 8)


def joined(arrays: Any) -> Any:
    """The arrays concatenated; None if they are None."""
    return None if arrays[0] is None else np.concatenate(arrays)


def _prepared(
    circuit: Circuit, rows: Scenarios, targets: Callable[[Weights], Targets], **options: Any
) -> Prepared:
    if rows.parameters is not None:  # an outcome is ruled out only if it is in every row
        circuit = replace(circuit, probability=rows.parameters.mean(axis=0))
    weighed, given = rows.layout.row(rows.weights.min(axis=0)), rows.layout.row(rows.weights.max(axis=0))
    return Prepared(circuit, rows.layout, targets(weighed), given, weighed, **options)
