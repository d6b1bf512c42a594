"""Exact inference: simplify the circuit to a net, plan how to sum over it, then run the plan.

net, simplify, gates    what the evidence and the targets leave of the circuit
factors, families       the net as small tables; `ranks` gives the states of events in loops
ordering, tree, search  in which order the tables are multiplied
schedule, passes        that order as index lists, and the kernel that runs them on `numbers`
bdd, decision           the other strategy, a decision diagram
probes                  many unobserved symptoms from one plan
planning, plans         the choice of `strategy`, and the plan that results
precision, threads      running a plan
"""

from .planning import LONGEST, plan
from .plans import Plan, Totals

__all__ = ["LONGEST", "Plan", "Totals", "plan"]
