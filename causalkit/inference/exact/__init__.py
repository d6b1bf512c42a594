"""Exact inference: simplify the circuit to a net, plan how to sum over it, then run the plan.

factors, families       the net as small tables; `ranks` gives the states of events in loops
ordering, tree          in which order the tables are multiplied; `annealing` improves that
schedule, passes        that order as index lists, and the kernel that runs them on `numbers`
decision, subsets       the other strategies: a decision diagram, and a sum over the subsets of a dense loop
network                 a Bayesian network's own tables as factors
slicing                 a join tree in slices, where it would not fit in memory
probes                  many unobserved symptoms from one plan
planning, plans         the choice of `strategy`, and the plan that results
precision, rows         running a plan; `tape` does so for many rows at once
"""

from ..problem import LONGEST
from .network import Network, NetworkPlan
from .planning import plan
from .plans import Costs, Plan, Totals
from .tape import ROWS_PER_RUN, SIGNED_ROWS_PER_RUN

__all__ = [
    "LONGEST",
    "ROWS_PER_RUN",
    "SIGNED_ROWS_PER_RUN",
    "Costs",
    "Network",
    "NetworkPlan",
    "Plan",
    "Totals",
    "plan",
]
