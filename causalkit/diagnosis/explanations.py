"""The likeliest joint states of the faults, with the links and contexts summed out."""

import heapq
import itertools
import math
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from ..inference import Budget, OutOfTime, Ranking
from ..model import TooLarge
from .best_first import PLAIN, TIE, Joint, Search
from .covering import Covering
from .locality import Locality
from .situation import Situation

_FIRST_TRY = 1.0
"""Seconds for a search that needs no marginals, before one that does is tried."""
_MOST_RUNS = 1000
"""That a search is planned for."""
_SPARE = 20
"""How many candidates are scored beyond twice the number that is wanted."""


class Likeliest(NamedTuple):
    joints: list[Joint]
    """Each with the log of its probability together with the evidence, and only its abnormal faults."""
    proven: bool
    """Whether it is certain that none is likelier."""


def likeliest(situation: Situation, k: int | None, within_reach: bool = True) -> Likeliest:
    """The `k` likeliest joint states, or all that tie for first; none if the evidence is impossible.

    Unless the marginals may be `within_reach`, they are not tried. Raises TooLarge.
    """
    if within_reach and situation.evaluator.is_tabled:  # the other ways need a link for each row
        if found := _within_reach(situation, k):
            return found
        Budget.current().check()
        within_reach = False
    ranking = situation.evaluator.ranking(situation.weights, situation.position)
    if ranking.is_exact:
        with suppress(TooLarge), Budget.share(3 / 4 if within_reach else 1):
            return _by_logic(situation, ranking, k)
    covering = Covering.of(situation)
    if covering and within_reach:
        with Budget(min(_FIRST_TRY, Budget.current().left / 4)):
            if (found := _by_covering(situation, covering, k)).proven:
                return found
    if within_reach and (found := _within_reach(situation, k)):
        return found
    return _by_covering(situation, covering, k) if covering else _by_candidates(situation, ranking, k)


def _within_reach(situation: Situation, k: int | None) -> Likeliest | None:
    with suppress(TooLarge):
        with Budget.share(1 / 2):
            if situation.log_evidence == -math.inf:
                return Likeliest([], True)
        return _by_marginals(situation, k)
    return None


def _by_logic(situation: Situation, ranking: Ranking, k: int | None) -> Likeliest:
    """What MaxSAT finds in the time."""
    parameters, normal = situation.diagram.parameters, situation.normal.tolist()
    fault_at = {parameters.position(name): at for name, at in situation.position.items()}
    owner, first = parameters.owner.tolist(), parameters.first
    usual = _abnormal(normal, {at: ranking.base[one] - first[one] for one, at in fault_at.items()})
    found: list[Joint] = []
    try:
        for log, columns in ranking.likeliest(k):
            states = {fault_at[owner[column]]: column - first[owner[column]] for column in columns}
            found.append((log, _abnormal(normal, usual | states)))
    except OutOfTime:
        if not found:
            raise
        return Likeliest(_first(found, k), False)
    return Likeliest(_first(found, k), True)


def _by_covering(situation: Situation, covering: Covering, k: int | None) -> Likeliest:
    parts, proven = covering.search(k)
    if proven and not all(parts):
        return Likeliest([], True)
    if not all(parts):
        raise OutOfTime("no explanation was found in the time allowed; try more seconds")
    return Likeliest(_combined(situation, parts, k, 0.0), proven)


def _by_candidates(situation: Situation, ranking: Ranking, k: int | None) -> Likeliest:
    """The faults of the likeliest whole worlds, links included, each then scored exactly."""
    most = 2 * (k or 1) + _SPARE
    with Budget.share(1 / 2):
        candidates, is_done = _by_logic(situation, ranking, most)
    found: list[Joint] = []
    try:
        for _, states in candidates:
            row = dict(situation.weights)
            for at, fault in enumerate(situation.faults):
                row |= {
                    key: [*one]
                    for key, one in situation.seen(fault.name, states.get(at, fault.normal)).items()
                }
            found.append((float(situation.evaluator.evaluate([row]).log_evidence[0]), states))
    except TooLarge:
        if not found:
            raise
    return Likeliest(_first(found, k), is_done and len(found) == len(candidates) < most)


def _abnormal(normal: Sequence[int], states: Mapping[int, int]) -> dict[int, int]:
    return {at: state for at, state in states.items() if state != normal[at]}


def _first(joints: list[Joint], k: int | None) -> list[Joint]:
    joints = sorted(joints, key=lambda joint: -joint[0])
    return joints[:k] if k else [joint for joint in joints if joint[0] >= joints[0][0] - TIE]


def _combined(
    situation: Situation, parts: Sequence[Iterable[Joint]], k: int | None, shift: float
) -> list[Joint]:
    found: list[Joint] = []
    normal = situation.normal.tolist()
    for log, states in _products(parts, k or sys.maxsize):
        if k is None and found and log + shift < found[0][0] - TIE:
            break
        if k is None:  # there may be no end to the ties
            Budget.current().check()
        found.append((log + shift, _abnormal(normal, states)))
    return _first(found, k)


def _by_marginals(situation: Situation, k: int | None) -> Likeliest:
    locality = Locality(situation)
    posterior = situation.posterior
    near = {at for at in situation.involved if situation.faults[at].name in locality.observed}
    alone = [at for at in range(len(situation.faults)) if at not in near]
    groups: list[list[int]] = []
    ease = 0.0
    for names in situation.evaluator.independent(situation.weights, situation.names(sorted(near))):
        part = [situation.position[name] for name in names]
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
        names = situation.names(at for group in groups for at in group)
        # A search takes about as many runs as there are joint states that share the probability.
        least = min(float(posterior[group].max(axis=1).prod()) for group in groups)
        runs = situation.runs(1 / max(least, 1 / _MOST_RUNS))
        shared = situation.evaluator.prepare(
            names, names, situation.weights, runs=runs, seconds=situation.seconds
        )
        searches = [Search(situation, group, shared) for group in groups]
    lone = (
        [
            (math.log(p), {at: state})
            for state, p in sorted(enumerate(posterior[at]), key=lambda x: -x[1])
            if p
        ]
        for at in alone
    )
    found = _combined(situation, [*searches, *lone], k, situation.log_evidence)
    return Likeliest(found, all(search.proven for search in searches))


def _is_plain(situation: Situation, at: int) -> bool:
    """Whether an event's marginal has all its digits. A tiny one may not, and needs a run of its own."""
    event, posterior = situation.faults[at], situation.posterior[at]
    return event.name in situation.findings.evidence or posterior[situation.prior[at] > 0].min() > PLAIN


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
