"""Run independent streams of particles, larger in each round, until their answers agree well enough."""

import math
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from ...arrays import Floats
from ...model import TooLarge
from ..budget import Budget, OutOfTime, cores
from ..generator import Bits, streams
from ..problem import Answer, Effort
from ..reporting import progress
from ..threads import in_threads
from .question import Question
from .streams import Job, Stream, hints_from, run_stream

_STREAMS = 16
"""In each round. It is fixed, so that a result does not depend on the number of cores."""
_FIRST, _GROWTH = 96, 1.5
_LONG, _TINY = 40, 16
_CELLS = 8_000_000
"""The most onsets that one stream holds, at 16 bytes each."""
_KINDS = (0, 0, 0, 0, 0, 0, 1, 2, 3, 4, 5, 6)
"""The priors that each scout of a round takes."""
_SCOUTS = len(_KINDS)
_FAVOURING = 3
"""From this kind on, a scout favours faults. It starts at the first onset, and is as large as a stream."""
_DOUBT = 4
"""Scouts object when they give an answer this many times the weight that its interval allows."""
_FRUITLESS = 1_000_000


class Sample(NamedTuple):
    answer: Answer
    streams: list[Stream]
    shares: Floats


def estimate(question: Question, effort: Effort, whole: bool = False) -> Sample:
    """Each target's probability with its 99% interval. With `whole`, histories are simulated to their end."""
    budget, nodes = Budget.current(), len(question.network.nodes)
    largest = max(_FIRST, int(min(_CELLS, budget.memory / 32 / cores()) / nodes))
    until = math.inf if whole else question.until
    pool: list[Stream] = []
    scouts: list[Stream] = []
    first = min(_FIRST + len(question.seen) // 2, largest)
    # A long flood starts with a tiny round, so that even a short deadline gets an answer.
    found, size, rounds = None, first if len(question.seen) < _LONG else _TINY, 0
    part, shortfall = 1.0, math.inf
    with progress("Sampling") as report, suppress(OutOfTime):
        while not (found and found.answer.converged):
            seeds = streams(effort.seed * 2**32 + rounds, _STREAMS + _SCOUTS)
            if question.seen[1:].size and part == 1:
                jobs = _scouting(len(question.seen), max(size // 3, _TINY), seeds[_STREAMS:])
                scouts = scouts[-2 * _SCOUTS :] + _run(question, until, [], jobs)
            jobs = [Job(int(size * part), seed) for seed in seeds[:_STREAMS]]
            new = _run(question, until, pool + scouts, jobs)
            # Small streams add little but their heavy tails.
            pool = [stream for stream in pool + new if 4 * stream.size > size]
            if max(stream.log_weight for stream in pool) > -math.inf:
                found = _summary(question, pool, scouts, effort.tolerance)
                width = float(np.max(found.answer.high - found.answer.low, initial=0)) / 2
                shortfall = max((width / effort.tolerance) ** 2, _discord(found.shares))
                report(min(1.0, 1 / shortfall), f"within {width:.2g}")
            elif not rounds:
                question.refute()
            elif not found and sum(stream.size for stream in pool) > _FRUITLESS:
                break
            # Near the end, a part of a round is enough.
            part, rounds = _part(pool, size, shortfall), rounds + 1
            size = size if part < 1 else min(max(int(size * _GROWTH), first), largest)
    if found is None:
        raise TooLarge(
            "found no history that fits the evidence: its times are impossible, or far from what the delays "
            "allow, or there was too little time. Give each alarm a Leak, or allow more seconds"
        )
    return found


def _scouting(count: int, size: int, seeds: Sequence[Bits]) -> list[Job]:
    """Two scouts start at the first of `count` onsets, one at the last, and the others are spread between."""
    anywhere = [int(seed[0]) / 2**64 for seed in seeds]
    inner = [(at + share) / 3 for at, share in enumerate(anywhere[3:6])]
    starts = [0, 0, count - 1, *(int(share * count) % count for share in inner + anywhere[6:])]
    return [
        Job(size, seed, start, kind) if kind < _FAVOURING else Job(3 * size, seed, 0, kind)
        for seed, start, kind in zip(seeds, starts, _KINDS, strict=True)
    ]


def _run(question: Question, until: float, known: list[Stream], jobs: list[Job]) -> list[Stream]:
    run = partial(run_stream, question, until, hints_from(question, known))
    if jobs[0].size * (len(question.seen) + len(question.network.nodes) / 50) < 5000:
        return list(map(run, jobs))
    return in_threads(run, jobs, lambda: None)


def _part(pool: list[Stream], size: int, shortfall: float) -> float:
    """Of a round of this size, for a pool that is `shortfall` times too small."""
    wanted = sum(stream.size for stream in pool) * (1.1 * shortfall - 1) / (_STREAMS * size)
    return min(max(wanted, 0.5), 1.0) if shortfall > 1 else 1.0


def _discord(shares: Floats) -> float:
    """The streams that agreement needs, over those that these weights count as."""
    return float(max(_STREAMS, len(shares) / 4) * (shares**2).sum())


def _excess(pool: list[Stream], scouts: list[Stream]) -> tuple[Floats, Floats]:
    """The scouts' P(target, evidence) and P(no target, evidence), over the pool's P(evidence)."""
    level = np.logaddexp.reduce([one.log_weight for one in pool]) - math.log(sum(one.size for one in pool))
    logs = np.array([one.log_weight for one in scouts]) - level - math.log(sum(one.size for one in scouts))
    weights, means = np.exp(logs.clip(max=50)), np.array([one.mean for one in scouts]).clip(0, 1)
    return np.einsum("s,st->t", weights, means), np.einsum("s,st->t", weights, 1 - means)


def _summary(question: Question, pool: list[Stream], scouts: list[Stream], tolerance: float) -> Sample:
    """The ratio of the streams' weighted sums, with the jackknife's error."""
    logs, means = np.array([one.log_weight for one in pool]), np.array([one.mean for one in pool])
    shares = np.exp(logs - logs.max())
    shares /= shares.sum()
    mean = np.einsum("s,st->t", shares, means).clip(0, 1)
    leverage = shares / np.maximum(1 - shares, 1e-9)
    error = np.sqrt(np.einsum("s,st->t", leverage**2, (means - mean) ** 2))
    effective = 1 / (shares**2).sum()
    # Student's 99.5% point, and a twentieth more: a run tends to stop when its error looks low.
    point = 1.05 * stdtrit(max(effective - 1, 1), 0.995)
    particles = 1 / (shares**2 / [one.ess for one in pool]).sum()
    variance, is_known = mean * (1 - mean), ~np.isnan(question.known)
    ess = np.minimum(particles, np.divide(variance, error**2, np.full(len(mean), np.inf), where=error > 1e-9))
    # What no stream has seen may be as hard to come by as the slowest thing that they have seen.
    fewest = max(1.0, ess[(variance > 0.02) & ~is_known].min(initial=particles))
    unseen = point**2 / 2 / fewest
    half = np.where(is_known, 0.0, unseen + np.hypot(point * error, unseen))
    agree = _discord(shares) <= 1
    if effective < _STREAMS / 4:
        # A few streams have found what the others missed, and may all have missed more.
        half = np.where(is_known, 0.0, 1.0)
    mean = np.where(is_known, question.known, mean)
    low, high = (mean - half).clip(0, 1), (mean + half).clip(0, 1)
    if scouts:
        # The streams may all have missed what the scouts found, so the interval reaches out to that.
        yes, no = _excess(pool, scouts)
        is_doubted = ~is_known & (
            (yes > _DOUBT * np.maximum(high, tolerance)) | (no > _DOUBT * np.maximum(1 - low, tolerance))
        )
        theirs = yes / (yes + no).clip(1e-300)
        low, high = np.where(is_doubted, [np.minimum(low, theirs), np.maximum(high, theirs)], [low, high])
    converged = bool((agree or is_known.all()) and np.max(high - low, initial=0) <= 2 * tolerance)
    return Sample(Answer("particles", mean, low, high, converged, None, ess), pool, shares)
