"""Choosing how a query will be answered, before any table is allocated."""

import math
from collections.abc import Mapping

import numpy as np

from ...model import TooLarge
from ..circuit import FALSE, Circuit, Ints
from .elimination import Elimination
from .factors import Codes, factorise
from .gates import simplify_gates
from .plans import Part, Plan, first_bits, memory_limit
from .search import search
from .simplify import simplify

LONGEST = 600.0
"""The estimated seconds for one run past which a plan is refused, unless the caller sets fewer."""


def plan(
    circuit: Circuit,
    weighed: Ints,
    targets: Ints,
    known: Mapping[int, bool] | None = None,
    ratios: bool = False,
    *,
    runs: float = 1,
    seconds: float = LONGEST,
) -> Plan:
    """Plan for the marginals of `targets` under any weights on `weighed`, in the worlds that fit `known`."""
    known = dict(known or {})
    weighed_list, target_list = np.asarray(weighed).tolist(), np.asarray(targets).tolist()
    codes = Codes.of(len(circuit.chance), len(weighed_list), len(target_list))
    net = simplify(circuit, [*weighed_list, *target_list], known, not ratios)
    simplify_gates(net)
    factors = factorise(net, weighed_list, target_list, codes)
    tree = search(factors, runs, 2.0)
    strategy = tree and Elimination.along(tree, factors, codes, ratios)
    if (
        strategy is None
        or strategy.seconds > seconds
        or strategy.memory(first_bits(strategy)) > memory_limit()
    ):
        raise TooLarge(f"too large {tree and math.log2(tree.cost)}")
    live = np.array(
        [index for index, node in enumerate(target_list) if net.literal[node] != FALSE], dtype=np.int64
    )
    strategy.prepare()
    return Plan(circuit, np.asarray(weighed), np.asarray(targets), known, ratios, (Part(strategy, live),))
