"""Looking for a cheap join tree, with an effort in proportion to what it can save.

Effort is counted, never clocked, so that the same query always gets the same plan.
"""

import numpy as np

from .factors import RANK, Factors
from .tree import Tree, eliminating

SECONDS_PER_STEP = 1e-7


def seconds_per_operation(signed: bool) -> float:
    return 2.5e-9 if signed else 1e-9


def search(factors: Factors, runs: float, most_seconds: float) -> Tree | None:
    count = len(factors.kind)
    trees = eliminating(factors, np.ones(count), (False,))
    if not trees:
        return None
    best = trees[0]
    unit = 3 * runs * seconds_per_operation(bool((factors.kind == RANK).any()))
    spent, rng = 0.0, np.random.default_rng(0)
    while spent + 1e-3 < min(0.3 * best.cost * unit, most_seconds):
        trees = eliminating(factors, rng.uniform(1, 2, count), (False, True))
        best = min([best, *trees], key=lambda tree: tree.cost)
        best = min([best, best.annealed(factors, 30, 0.05, 1)], key=lambda tree: tree.cost)
        spent += len(best.work) * 5e-6
    return best
