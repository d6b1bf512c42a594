"""Guaranteed bounds that narrow with time.

formula, loops, orders  the problem as gates without loops, and orders for its leaves
truncation              decision diagrams that round their least likely branches up or down
brackets                each gate between two such diagrams
measure                 their probabilities, rounded outwards
bounds                  what is known of each target
rounds, anytime         ever finer brackets, until the bounds are tight or the time is up
"""

from .anytime import bound

__all__ = ["bound"]
