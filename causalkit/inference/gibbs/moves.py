"""The sweeps of a chain, and the writing down of its worlds."""

import numpy as np

from ..circuit import Floats
from ..jit import helper
from ..spread import Bits
from .coins import uniform
from .findings import ADDED
from .lean import lean
from .proofs import FORCE_BACK, PIVOTS, RELEASE_BACK, STACK, walk
from .world import Records, conclude, settle

_TRIES_PER_FINDING = 4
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
                if node.pivot_if_true if node.holds | node.finding else node.pivot_if_false:
                    for _ in range(_TRIES_PER_FINDING if node.finding else uniform(stream) < 0.3):
                        _choose_pivots(nodes, edges, lists, tapes[PIVOTS], findings, index, stream)
                        _reprove(nodes, edges, lists, tapes, options, guides, stream)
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
        return
    lists[len(edges)], accepted = index, True
    for undoing in range(2):
        edge.on = not edge.on
        gain = settle(nodes, edges, lists, len(edges), len(edges) + 1)
        accepted = not undoing and (gain >= 0 or uniform(stream) < np.exp(gain))
        if accepted:
            break
    conclude(nodes, accepted)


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
    low, ratio = len(edges), 0.0
    bar = np.log(uniform(stream))
    for stage in range(FORCE_BACK + 1):
        if stage == RELEASE_BACK:
            ratio += settle(nodes, edges, lists, low, low + tapes[STACK, 0])
        # The chances of going back are at most 1, so they cannot save a move that has already failed.
        if ratio < (bar if stage >= RELEASE_BACK else -1e300):
            break
        ratio += walk(nodes, edges, lists, tapes, options, guide, stream, stage, partial)
    accepted = ratio >= bar
    for at in range(low, low + tapes[STACK, 0]):
        edge = edges[lists[at]]
        edge.listed, edge.on = False, edge.on if accepted else edge.was_on
    if not accepted:
        settle(nodes, edges, lists, low, low + tapes[STACK, 0])
    conclude(nodes, accepted)


@helper
def _write(nodes: Records, edges: Records, stream: Bits, on: Bits, world: int) -> None:
    """Of a finding's edges, the first to fire is drawn here, and the later ones keep their prior draws."""
    word, bit = world >> 6, np.uint64(1) << np.uint64(world & 63)
    for index in range(1, len(nodes)):
        node = nodes[index]
        left, reach = uniform(stream) * node.weight if node.finding else 0.0, 1.0
        for at in range(node.first, node.last):
            edge, state = edges[at], edges[at].on
            if node.finding:
                if not edge.fires or left <= 0:
                    continue
                left, reach = left - reach * edge.p, reach * edge.q
                state = left <= 0
            if edge.origin != ADDED:
                on[edge.origin, word] = on[edge.origin, word] & ~bit | bit * np.uint64(state)
