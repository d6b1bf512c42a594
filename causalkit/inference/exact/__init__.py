"""Exact inference: simplify the circuit to a net, plan how to sum over it, then run the plan.

net, simplify, gates    what the evidence and the targets leave of the circuit
factors, families       the net as small tables; `ranks` gives the states of events in loops
ordering, tree, search  in which order the tables are multiplied
schedule, passes        that order as index lists, and the kernel that runs them on `numbers`
bdd                     the other strategy, a decision diagram
planning, plans         the choice of strategy; running it with enough precision
"""

from .planning import plan
from .plans import Plan, Totals

__all__ = ["Plan", "Totals", "plan"]
