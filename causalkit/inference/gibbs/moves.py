"""The sweeps of a chain, and the writing down of its worlds."""

import numpy as np

from ..circuit import Floats
from ..jit import helper
from ..spread import Bits
from .coins import uniform
from .findings import ADDED
from .lean import lean
from .proofs import FORCE_BACK, NEW, OLD, PIVOTS, RELEASE_BACK, STACK, walk
from .world import Records, conclude, settle

_MOST_UPSTREAM = 400
_MOST_PIVOTS = 8
_MOST_STEPS = 24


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
    near: int,
    sweeps: int,
    on: Bits,
    low: int,
    high: int,
) -> None:
    """Write the chain's next worlds into bits low:high of `on`, which holds draws from the priors.

    Between two worlds come `sweeps` sweeps, of which all but one cover only the first `near` nodes.
    Node 0 stands for a move whose pivots are all the `findings`.
    """
    for world in range(low, high):
        for sweep in range(sweeps):
            for index in range(1 if sweep else 0, near if sweep else len(nodes)):
                node = nodes[index]
                rate = node.proofs_if_true if node.holds | node.finding else node.proofs_if_false
                if rate and uniform(stream) < rate:
                    _choose_pivots(nodes, edges, lists, tapes[PIVOTS], findings, index, stream)
                    _reprove(nodes, edges, lists, tapes, options, guides, stream)
                if node.shifts and uniform(stream) < node.shifts:
                    _shift(nodes, edges, lists, tapes, guides[0], index, stream)
                if not node.finding:
                    for edge in range(node.first, node.last):
                        _redraw(nodes, edges, lists, edge, stream)
        _write(nodes, edges, stream, on, world)


@helper
def _redraw(nodes: Records, edges: Records, lists: Records, index: int, stream: Bits) -> None:
    """Propose an edge's state from its prior."""
    edge = edges[index]
    on = uniform(stream) < edge.p
    if (nodes[edge.cause >> 1].holds == (edge.cause & 1)) | (on == edge.on):
        edge.on = on
    else:
        lists[len(edges)] = index
        _switch(nodes, edges, lists, len(edges) + 1, 0.0, stream)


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
def _choose_pivots(
    nodes: Records,
    edges: Records,
    lists: Records,
    pivots: Records,
    findings: Records,
    index: int,
    stream: Bits,
) -> None:
    """A node as it stands, or a finding and some that share causes with it, found without a look at the world."""
    if not index:
        pivots[0] = len(findings)
        for at in range(len(findings)):
            pivots[at + 1] = 2 * findings[at]
        return
    pivots[0], pivots[1] = 1, 2 * index + (not (nodes[index].holds or nodes[index].finding))
    while nodes[index].finding and pivots[0] < _MOST_PIVOTS and uniform(stream) < 0.5:
        at, back = pivots[1 + int(uniform(stream) * pivots[0])] >> 1, True
        for _ in range(_MOST_STEPS):
            node = nodes[at]
            if back and node.last > node.first:
                cause = edges[node.first + int(uniform(stream) * (node.last - node.first))].cause >> 1
                at, back = cause or at, cause > 0 and uniform(stream) < 0.6
            elif node.finding:
                break
            else:
                reader = node.first_reader + int(uniform(stream) * (node.last_reader - node.first_reader))
                at, back = edges[lists[reader]].effect, False
        new = nodes[at].finding
        for other in range(pivots[0]):
            new &= pivots[other + 1] != 2 * at
        if new:
            pivots[0] += 1
            pivots[pivots[0]] = 2 * at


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
    guide, partial = guides[int(uniform(stream) * len(guides))], uniform(stream) < 0.3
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
def _write(nodes: Records, edges: Records, stream: Bits, on: Bits, world: int) -> None:
    """Of a finding's edges, the first to fire is drawn here, and the later ones keep their prior draws."""
    word, bit = world >> 6, np.uint64(1) << np.uint64(world & 63)
    for index in range(1, len(nodes)):
        node = nodes[index]
        left, reach = uniform(stream) * node.weight if node.finding else 0.0, 1.0
        for at in range(node.first, node.last):
            edge, state = edges[at], edges[at].on
            edge.times_on += state
            if node.finding:
                if not edge.fires or left <= 0:
                    continue
                left, reach = left - reach * edge.p, reach * edge.q
                state = left <= 0
            if edge.origin != ADDED:
                on[edge.origin, word] = on[edge.origin, word] & ~bit | bit * np.uint64(state)
