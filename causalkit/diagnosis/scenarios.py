"""Exact runs for many rows of evidence on one circuit, with as many plans as pay for themselves."""

import math
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from ..inference.circuit import Circuit, Floats, Ints
from ..inference.exact import LONGEST, Plan, Totals, plan
from ..model import TooLarge

Rows: TypeAlias = tuple[Ints, Floats]
"""The weighed nodes, and their weights (rows, nodes, 2)."""
Weights: TypeAlias = Mapping[int, Sequence[float]]

_MOST_CELLS = 1 << 22
_PLANNING = 1e-5
"""About how many seconds planning takes for each edge."""
_CALL = 3e-4
"""About how many seconds a call of a plan takes, beside its rows."""


@dataclass(frozen=True)
class Batch:
    """Some rows and their plan, which is simplified by what all of them agree on."""

    rows: slice
    plan: Plan
    weights: Floats

    def run(self, chance: Floats | None = None) -> Totals:
        return self.plan.run(self.weights, chance)

    def until(self, deadline: float) -> Iterator[Totals]:
        """Run the rows a few at a time, while there is time."""
        step = 2 * max(1, int(0.1 / (self.plan.cost + 1e-6)))
        for start in range(0, len(self.weights), step):
            if time.monotonic() > deadline:
                return
            yield self.plan.run(self.weights[start : start + step])


def stacked(scenarios: Sequence[Weights]) -> Rows:
    """Rows from the weights of each scenario's nodes."""
    column = {node: at for at, node in enumerate(dict.fromkeys(n for row in scenarios for n in row))}
    weights = np.ones((len(scenarios), len(column), 2))
    for row, given in zip(weights, scenarios, strict=True):
        if given:
            row[[column[node] for node in given]] = list(given.values())
    return np.array(list(column), dtype=np.int64), weights


def agreed(weighed: Ints, weights: Floats) -> dict[int, bool]:
    """The nodes that have the same value in every row."""
    ruled_out = weights.max(axis=0) == 0
    fixed = ruled_out.any(axis=1)
    return dict(zip(weighed[fixed].tolist(), ruled_out[fixed, 0].tolist(), strict=True))


def batches(
    circuit: Circuit,
    rows: Callable[[slice], Rows],
    count: int,
    targets: Callable[[Ints], Ints] = lambda weighed: weighed[:0],
    *,
    ratios: bool = False,
    runs: int = 1,
    deadline: float = math.inf,
) -> Iterator[Batch]:
    """Plans for `count` rows, in order, each to be run `runs` times. Raises TooLarge if a lone row is.

    `targets` gives those for a batch from the nodes that it weighs.
    More rows share the cost of planning, but agree on less, which widens the plan. Batches grow until
    that costs more than it saves. No search for a plan goes far past `deadline`.
    """
    start, size, narrow, planning = 0, 1, 0.0, _PLANNING * (100 + len(circuit.literal))
    ceiling = most = max(1, _MOST_CELLS // (circuit.size + len(circuit.chance)))
    patience = retry = 0
    while start < count:
        span = slice(start, min(count, start + size))
        weighed, weights = rows(span)
        used = (weights != 1).any(axis=(0, 2))
        weighed, weights, size = weighed[used], np.ascontiguousarray(weights[:, used]), len(weights)
        # What a row may cost beyond that of a lone one, for the planning and the calls that it saves.
        spare = (narrow + planning + _CALL * runs) / (size * runs)
        limit = min(LONGEST if size == 1 else narrow + 4 * spare, max(1.0, (deadline - time.monotonic()) / 3))
        try:
            found = plan(
                circuit,
                weighed,
                targets(weighed),
                agreed(weighed, weights),
                ratios,
                runs=runs * size,
                seconds=limit,
            )
        except TooLarge:
            if size == 1:
                raise
            size = ceiling = max(1, size // 2)
            if size == 1:  # rows that will not even pair are tried together ever less often
                patience = 2 * patience + 1
                retry = start + patience
            continue
        yield Batch(span, found, weights)
        narrow = found.cost if size == 1 else narrow
        excess = (found.cost - narrow) / spare
        start, size = span.stop, min(ceiling, size * (8 if excess < 1 / 8 else 2 if excess < 1 else 1))
        if start >= retry:
            ceiling = min(most, ceiling + 1 + ceiling // 8)
        patience *= len(weights) == 1
