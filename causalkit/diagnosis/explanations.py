"""The likeliest joint states of the basic events, with the links summed out."""

import contextlib
import heapq
import itertools
import math
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from ..inference.circuit import NO_SLOT, upstream
from ..inference.exact import plan
from ..model import TooLarge
from ..model.loops import components
from .locality import Locality
from .search import Joint, Search
from .situation import Situation
from .structure import CAPACITIES, structure


def likeliest(situation: Situation, locality: Locality, k: int, deadline: float) -> tuple[list[Joint], bool]:
    """The `k` likeliest joint states, and whether there was time to prove that none is likelier."""
    circuit, posterior = situation.circuit, situation.posterior
    used = upstream(circuit, situation.weights)
    links = circuit.slot[used[circuit.target] & (circuit.slot != NO_SLOT)]
    links = links[circuit.choice[links] >= len(situation.basics)]
    if len(situation.known) == len(situation.weights) > 0 and not (circuit.chance[links] % 1).any():
        with contextlib.suppress(TooLarge):
            return list(itertools.islice(_by_logic(situation), k)), True

    near = {at for at in situation.involved if situation.basics[at].name in locality.observed}
    alone = [at for at in range(len(situation.basics)) if at not in near]
    groups: list[list[int]] = []
    ease = 0.0
    for part in _independent(situation, near):
        if len(part) == 1 and _is_plain(situation, part[0]):
            alone += part
            continue
        # Parts with little doubt in them share their runs.
        sure = float(posterior[part].max(axis=1).prod())
        if ease * sure < 0.5:
            groups.append([])
            ease = 1.0
        groups[-1] += part
        ease *= sure

    searches = []
    if groups:
        targets = np.sort(situation.nodes([at for group in groups for at in group]))
        weighed = np.union1d(targets, np.array(list(situation.weights), dtype=np.int64))
        shared = plan(circuit, weighed, targets, situation.known)
        searches = [Search(situation, group, shared, weighed, targets, deadline) for group in groups]
    lone = (
        [
            (math.log(p), {at: state})
            for state, p in sorted(enumerate(posterior[at]), key=lambda x: -x[1])
            if p
        ]
        for at in alone
    )
    found = sorted(_products([*searches, *lone], k), key=lambda joint: -joint[0])
    return found, all(search.proven for search in searches)


def _is_plain(situation: Situation, at: int) -> bool:
    """Whether an event's marginal has all its digits. A tiny one may not, and needs a run of its own."""
    event, posterior = situation.basics[at], situation.posterior[at]
    return event.name in situation.findings.evidence or posterior[situation.prior[at] > 0].min() > 1e-6


def _independent(situation: Situation, basics: Iterable[int]) -> list[list[int]]:
    """These basic events, in parts that are independent given the evidence.

    A known node passes nothing on, except round its own loop if true. An OR that is known to be false
    is one factor for each edge.
    """
    circuit, known = situation.circuit, situation.known
    value = np.full(circuit.size, -1)
    value[np.diff(circuit.first_edge) == 0] = 2
    value[list(known)] = list(known.values())
    order, first = circuit.blocks
    block = np.repeat(np.arange(len(first) - 1), np.diff(first))[np.argsort(order)]
    cause, effect = circuit.literal >> 1, circuit.target
    joins = (value[cause] == -1) | (value[cause] == 1) & (block[cause] == block[effect])
    joins &= upstream(circuit, situation.weights)[effect] & (
        (value[effect] != 0) | (circuit.need[effect] != 1)
    )
    edges = list(zip(cause[joins].tolist(), effect[joins].tolist(), strict=True))
    edges += [pair for planes in circuit.planes.values() for pair in itertools.pairwise(planes)]
    basic = {circuit.planes[situation.basics[at].name][0]: at for at in basics}
    parts = components(circuit.size, edges + [(end, start) for start, end in edges])
    found = (sorted(basic[node] for node in part if node in basic) for part in parts)
    return sorted(filter(None, found), key=len)


def _products(parts: Sequence[Iterable[Joint]], k: int) -> Iterator[Joint]:
    """The `k` likeliest ways to take one from each part. A part is read only as far as is needed."""
    unread = [iter(part) for part in parts]
    read = [[next(part)] for part in unread]

    def loss(part: int, rank: int) -> float:
        """What going down to `rank` from the one above costs."""
        if rank == len(read[part]):
            read[part] += itertools.islice(unread[part], 1)
        return read[part][rank - 1][0] - read[part][rank][0] if rank < len(read[part]) else math.inf

    best = {at: state for part in read for at, state in part[0][1].items()}
    varied = sorted(range(len(parts)), key=lambda part: loss(part, 1))[: k - 1] if k > 1 else []
    # An entry is minus a log probability, and the rank taken from each of the first few of `varied`.
    heap: list[tuple[float, tuple[int, ...]]] = [(-sum(part[0][0] for part in read), ())]
    for left in reversed(range(k)):
        if not heap:
            return
        cost, ranks = heapq.heappop(heap)
        joint = dict(best)
        for part, rank in zip(varied, ranks, strict=False):
            joint |= read[part][rank][1]
        yield -cost, joint
        for at in range(max(0, len(ranks) - 1), min(len(varied), len(ranks) + left) if left else 0):
            rank = ranks[at] + 1 if at < len(ranks) else 1
            if (more := loss(varied[at], rank)) < math.inf:
                heapq.heappush(heap, (cost + more, (*ranks[:at], *[0] * (at - len(ranks)), rank)))


def _by_logic(situation: Situation) -> Iterator[Joint]:
    """With certain links and plain observations, a joint state that fits weighs just its prior.

    The likeliest are then shortest paths in a decision diagram, however many are tied.
    """
    circuit, count = situation.circuit, len(situation.basics)
    first = circuit.first_slot[: count + 1]
    modes = {at: int(circuit.chance[first[at] : first[at + 1]].argmax()) for at in range(count)}
    function = structure(circuit, situation.known, modes, complete=True, capacities=CAPACITIES[:3])
    tops = np.log(circuit.chance[first[:-1] + np.array(list(modes.values()), dtype=np.int64)])
    choice = circuit.choice[function.slots]
    outcome = (function.slots - first[choice]).tolist()
    cubes = function.paths(tops[choice] - np.log(circuit.chance[function.slots]))
    weight = sum(math.log(situation.weights[node][value]) for node, value in situation.known.items())
    for cost, chosen in cubes.solutions():
        states = modes | {int(choice[var]): outcome[var] for var in chosen}
        yield float(tops.sum() - cost + weight - situation.log_evidence), states
