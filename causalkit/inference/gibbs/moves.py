"""The sweeps of a chain, and the writing down of its worlds."""

import numpy as np

from ..circuit import Floats, Ints
from ..coins import Bits, uniform
from ..jit import helper, lean
from .findings import ADDED
from .proofs import FORCE_BACK, NEW, OLD, PIVOTS, RELEASE_BACK, STACK, walk
from .regions import Tour
from .world import Records, conclude, settle

_MOST_UPSTREAM = 400


@lean
def run(
    nodes: Records,
    edges: Records,
    lists: Records,
    tapes: Records,
    options: Floats,
    guides: Floats,
    stream: Bits,
    findings: Records,
    tour: Tour,
    worlds: Bits,
    low: int,
    high: int,
) -> None:
    """Write the chain's next worlds into bits low:high of `worlds`, (edges of the full network, words).

    Before each world, the chain makes the `tour`.
    """
    for world in range(low, high):
        for step in range(len(tour.order)):
            region = tour.order[step]
            first, size = tour.first[region], tour.first[region + 1] - tour.first[region]
            if region and uniform(stream) < 0.7:
                _shift(nodes, edges, lists, tapes, guides[0], tour.finding[region], stream)
            # The first pivots are the region's finding, and the others are nodes in it or anywhere.
            for turn in range(tour.proofs[region] + int(size / 100 + uniform(stream))):
                if turn >= tour.proofs[region]:
                    index = edges[tour.edges[first + int(uniform(stream) * size)]].effect
                    index = index if region or turn & 1 else int(uniform(stream) * len(nodes))
                    node = nodes[index]
                    if not (node.rare_if_true if node.holds else node.rare_if_false):
                        continue
                    tapes[PIVOTS, 0], tapes[PIVOTS, 1] = 1, 2 * index + (not node.holds)
                elif region:
                    _pick_pivots(tapes[PIVOTS], tour.finding[region], tour.partners[region], stream)
                elif uniform(stream) * (1 + len(findings) / 20) < 0.6:
                    tapes[PIVOTS, 0] = len(findings)
                    for at in range(len(findings)):
                        tapes[PIVOTS, at + 1] = 2 * findings[at]
                else:
                    continue
                _reprove(nodes, edges, lists, tapes, options, guides, stream)
            for at in range(first, first + size):
                index = tour.edges[at]
                edge = edges[index]
                on = uniform(stream) < edge.p
                if edge.live & (on != edge.on):
                    lists[len(edges)] = index
                    _switch(nodes, edges, lists, len(edges) + 1, 0.0, stream)
                else:
                    edge.on = on
        _write(nodes, edges, findings, stream, worlds, world)


@helper
def _switch(nodes: Records, edges: Records, lists: Records, high: int, ratio: float, stream: Bits) -> None:
    """Switch the listed edges, if the gain in weight and the log `ratio` of the proposal allow it."""
    accepted = False
    for undoing in range(2):
        for at in range(len(edges), high):
            edges[lists[at]].on ^= True
        ratio += settle(nodes, edges, lists, len(edges), high)
        accepted = not undoing and (ratio >= 0 or uniform(stream) < np.exp(ratio))
        if accepted:
            break
    conclude(nodes, accepted)


@helper
def _shift(
    nodes: Records, edges: Records, lists: Records, tapes: Records, guide: Floats, index: int, stream: Bits
) -> None:
    """Move a root cause: of the sources that links now on would carry to a node, swap one on for one off."""
    queue, idle, coins = tapes[OLD], tapes[NEW], 2 * len(nodes)
    nodes[0].visit += 1
    queue[0], head, tail, idlers, actives, active, total = index, 0, 1, 0, 0, 0, 0.0
    nodes[index].visit = nodes[0].visit
    while head < min(tail, _MOST_UPSTREAM):
        node, head = nodes[queue[head]], head + 1
        for at in range(node.first, node.last):
            edge = edges[at]
            if not edge.source:
                cause = nodes[edge.cause >> 1]
                if edge.on & (cause.visit != nodes[0].visit):
                    cause.visit, queue[tail], tail = nodes[0].visit, edge.cause >> 1, tail + 1
            elif edge.on:
                actives += 1
                active = at if uniform(stream) * actives < 1 else active
            else:
                idle[idlers], idlers, total = at, idlers + 1, total + guide[coins + 2 * at]
    if not actives or not total:
        return
    left, at = uniform(stream) * total - guide[coins + 2 * idle[0]], 0
    while left > 0 and at < idlers - 1:
        at += 1
        left -= guide[coins + 2 * idle[at]]
    old, new, total_back = edges[active], edges[idle[at]], guide[coins + 2 * active]
    for other in range(idlers):
        total_back += guide[coins + 2 * idle[other]] * (other != at)
    ratio = new.p / new.q / guide[coins + 2 * idle[at]] / (old.p / old.q / guide[coins + 2 * active])
    lists[len(edges)], lists[len(edges) + 1] = active, idle[at]
    _switch(nodes, edges, lists, len(edges) + 2, np.log(ratio * total / total_back), stream)


@helper
def _pick_pivots(pivots: Records, finding: int, partners: Ints, stream: Bits) -> None:
    """A finding, and as often as not some partners, so that a common cause can split or form."""
    pivots[0], pivots[1] = 1, 2 * finding
    while uniform(stream) < 0.5:
        partner = 2 * partners[int(uniform(stream) * len(partners))]
        pivots[pivots[0] + 1], at = partner, 1
        while pivots[at] != partner:
            at += 1
        pivots[0] = max(pivots[0], at)


@helper
def _reprove(
    nodes: Records,
    edges: Records,
    lists: Records,
    tapes: Records,
    options: Floats,
    guides: Floats,
    stream: Bits,
) -> None:
    """Swap a proof of the pivots for another, by the rule of Metropolis and Hastings."""
    guide, partial = guides[int(uniform(stream) * len(guides))], uniform(stream) < 0.5
    tapes[STACK, 0] = 0
    low, high, ratio, bar = len(edges), len(edges), 0.0, 0.0
    for stage in range(FORCE_BACK + 1):
        if stage == RELEASE_BACK:
            for at in range(low, low + tapes[STACK, 0]):
                edge = edges[lists[at]]
                edge.listed = False
                if ratio == -np.inf:
                    edge.on = edge.was_on
                elif edge.on != edge.was_on:
                    lists[high], high = lists[at], high + 1
            if high == low:
                return
            ratio += settle(nodes, edges, lists, low, high)
            bar = np.log(uniform(stream))
        # The chances of going back are at most 1, so they cannot save a move that has already failed.
        if ratio >= bar if stage >= RELEASE_BACK else ratio > -np.inf:
            ratio += walk(nodes, edges, lists, tapes, options, guide, stream, stage, partial)
    if ratio < bar:
        for at in range(low, high):
            edges[lists[at]].on ^= True
        settle(nodes, edges, lists, low, high)
    conclude(nodes, ratio >= bar)


@helper
def _write(nodes: Records, edges: Records, findings: Records, stream: Bits, worlds: Bits, world: int) -> None:
    """The sampled edges are off in `worlds`, and only those that fire matter.

    The edges of a finding hold draws from their priors. The first of them to fire is drawn here.
    """
    word, bit = world >> 6, np.uint64(1) << np.uint64(world & 63)
    for at in range(len(edges)):
        edge = edges[at]
        if edge.fires & (not edge.summed):
            edge.times_fired += 1
            worlds[edge.origin, word] |= bit
    for at in range(len(findings)):
        node = nodes[findings[at]]
        left, unfired = uniform(stream) * node.weight, 1.0
        for index in range(node.first, node.last):
            edge = edges[index]
            if edge.fires and left > 0:
                left, unfired = left - unfired * edge.p, unfired * edge.q
                if edge.origin != ADDED:
                    worlds[edge.origin, word] = worlds[edge.origin, word] & ~bit | bit * np.uint64(left <= 0)
