"""Guaranteed bounds that narrow with time.

formula, loops, orders  the problem as gates without loops, and orders for its leaves
truncation              decision diagrams that round their least likely branches up or down
brackets                each gate between two such diagrams
measure                 their probabilities, rounded outwards
bounds                  what is known of each target
rounds, anytime         ever finer brackets, until the bounds are tight or the time is up

The inner diagram of a gate has only worlds where it holds, and the outer one has all of them; NOT swaps the
two. P(event and evidence) and P(not event and evidence) are measured on both, and their ratio bounds the
posterior. Each round keeps four times as many combinations of faults, for the events that are still too wide.
"""

from .anytime import bound

__all__ = ["bound"]
