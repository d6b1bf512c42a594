"""One stream of particles, and the hints that its histories give to later ones.

A stream explains the onsets oldest first, so it can lose an explanation before it reaches the alarms that
speak for it. A *scout* errs in other ways: it may start at a later onset, and takes other priors until
its last step. Both estimate the same sums without bias.
"""

import math
from typing import NamedTuple

import numpy as np

from ...arrays import Floats, Ints
from ..budget import Budget
from ..generator import Bits
from . import history, walks
from .guide import taught
from .network import SOURCE, Table
from .question import Question

_WORK_AT_ONCE = 50_000
"""The onsets that are explained between two looks at the clock."""
_KEPT = 16
"""The histories that a stream keeps."""
_MEMORY = 40
"""The turns for which a hint holds, unless its edge leaves a source. Watching every edge of a long flood
would double its cost."""


class Job(NamedTuple):
    size: int
    seed: Bits
    start: int | None = None
    """For a scout, the onset that it takes first. After the last it goes on with the oldest."""
    kind: int = 0
    """For a scout, which priors of `Question.scouting` it takes."""


class Stream(NamedTuple):
    size: int
    log_weight: float
    """Of the sum of its particles' weights. That over `size` is an unbiased estimate of P(evidence)."""
    mean: Floats
    ess: float
    times: Floats
    wons: Table
    """A few of its histories, drawn by their weights."""
    winners: Ints
    """For each edge on the backbone of each of those, turn << 32 | edge."""
    simulated: Ints
    """The nodes that began in each of those, but not on its backbone."""


class Hints(NamedTuple):
    winners: Table
    nodes: Table
    """As the forward step is to draw them."""


def run_stream(question: Question, until: float, hints: Hints, job: Job) -> Stream:
    size, seed, start, kind = job
    model, seen, budget = question.model, question.seen, Budget.current()
    if start is not None:
        model, seen = (question.scouting[kind], *model[1:]), np.roll(seen, -start)
        seen["nearby"] = question.seen["nearby"]
    times, wons, turns, weights = particles = walks.particles(model, size)
    work, step, log = walks.workspace(model, size), 1 + _WORK_AT_ONCE // size, 0.0
    for first in range(0, len(seen) or 1, step):
        budget.check()
        stop = min(first + step, len(seen))
        log += walks.explain(model, seen, hints.winners, first, stop, particles, work, seed)
    budget.check()
    if start is not None:
        true, taken = question.network.nodes["prior"], question.scouting[kind]["prior"]
        rare = np.flatnonzero(true != taken)
        logs = np.where(times[:, rare] < np.inf, np.log(true[rare] / taken[rare]), 0.0).sum(axis=1)
        weights *= np.exp(logs - logs.max())
        log += logs.max()
    history.complete((hints.nodes, *model[1:]), times, wons, weights, until, history.workspace(model), seed)
    kept = np.zeros(_KEPT, np.int64)
    if total := weights.sum():
        weights /= total
        marks = (np.arange(_KEPT) + int(seed[0]) / 2**64) / _KEPT
        kept = np.searchsorted(np.cumsum(weights), marks).clip(max=weights.nonzero()[0][-1])
    rows, nodes = np.divmod(np.flatnonzero(times <= question.ahead), times.shape[1])
    mean = np.bincount(nodes, weights[rows], times.shape[1])[question.targets].astype(np.float64)
    log, ess = (log + math.log(total), 1 / (weights**2).sum()) if total else (-math.inf, 1.0)
    simulated = np.nonzero((turns[kept] < 0) & (times[kept] < np.inf))[1]
    turns = _in_time_order(question, times[kept], wons[kept], turns[kept]) if start else turns[kept]
    rows, nodes = np.nonzero((turns >= 0) & (wons[kept] >= 0))
    winners = turns[rows, nodes].astype(np.int64) << 32 | wons[kept[rows], nodes]
    return Stream(size, log, mean, ess, times[kept], wons[kept], winners, simulated)


def _in_time_order(question: Question, times: Floats, wons: Table, turns: Table) -> Table:
    """The turns in which a stream would have fixed the nodes of these histories."""
    nodes, edges, _ = question.network.arrays
    cause, effect, count = edges["cause"], edges["effect"], len(question.seen)
    is_owed = (nodes["threshold"][effect] > 1) & (times[:, cause] <= times[:, effect])
    is_back = (wons[:, effect] == np.arange(len(edges))) | is_owed
    rows, back = np.nonzero(is_back & (turns[:, effect] >= 0))
    found = np.full(turns.shape, count)
    found[:, question.seen["node"]] = np.arange(count)
    causes, effects, flat = rows * len(nodes) + cause[back], rows * len(nodes) + effect[back], found.ravel()
    while (flat[effects] < flat[causes]).any():
        np.minimum.at(flat, causes, flat[effects])
    return np.where((turns >= 0) & (found < count), found, -1)


def hints_from(question: Question, known: list[Stream]) -> Hints:
    """Roots of the weights keep one lucky stream from deciding alone."""
    if not (known := [one for one in known if one.log_weight > -math.inf]):
        return Hints(np.zeros(0, walks.HINT), question.network.nodes)
    logs = np.array([one.log_weight for one in known])
    shares = np.exp((logs - logs.max()) / 2)
    shares /= shares.sum() * _KEPT
    keys, which = np.unique(np.concatenate([one.winners for one in known]), return_inverse=True)
    hints = np.zeros(len(keys), walks.HINT)
    hints["turn"], hints["edge"] = np.divmod(keys, 2**32)
    each = np.repeat(shares, [len(one.winners) for one in known])
    hints["share"] = np.bincount(which, each)
    nodes, edges, _ = question.network.arrays
    lapses = hints[nodes["threshold"][edges["cause"][hints["edge"]]] != SOURCE]
    lapses["turn"] += _MEMORY
    lapses["share"] *= -1
    each = np.repeat(shares, [len(one.simulated) for one in known])
    begun = np.bincount(np.concatenate([one.simulated for one in known]), each, len(nodes)).astype(float)
    return Hints(np.concatenate([hints, lapses[lapses["turn"] < len(question.seen)]]), taught(nodes, begun))
