"""The links into one alarm, by survival analysis.

While the alarm is not standing, it begins at the rate of its leak plus the hazard of each link whose cause
has begun. A link of strength p whose delay has the distribution F has not fired by the lag d with probability
1 - p F(d). So a link that was overtaken by another is censored, and does not count as having failed.
"""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import expit, logit, ndtr

from ..arrays import Flags, Floats, Ints
from .onsets import Exposure

_RIVALS = 2
_COARSE, _MOST_CAUSES = 9, 24
"""Bins to a step of the screen's hazards, and how many causes it passes on."""


class Links(NamedTuple):
    """A row for each of the `causes`."""

    causes: Ints
    shapes: Floats
    """(causes, 3) The log odds of the strength, the mean of the log delay, and the log of its deviation."""
    rate: float
    """Of the leak, a second."""
    counts: Floats
    """How many onsets each accounts for."""
    gains: Floats
    """What the log likelihood would lose without each."""
    fit: float
    """What the log likelihood gains over that of a leak alone."""


def select(
    seen: Exposure, edges: Floats, limit: float, required: Collection[int], barred: Collection[int]
) -> Links:
    """The `required` links, and the others that gain more than `limit`."""
    causes, shapes = _screened(seen, edges, required, barred)
    best = _settled(seen, edges, causes, shapes[causes], limit, required)
    # Alarms that come close together can stand in for each other, and pruning may have kept the wrong one.
    for cause in np.setdiff1d(best.causes, list(required)).tolist():
        is_near = np.isin(seen.onset, seen.onset[seen.cause == cause])
        cover = np.bincount(seen.cause[is_near], minlength=len(shapes)) ** 2 / (seen.chances + 1)
        own, cover[[*best.causes, *barred]] = cover[cause], 0
        for other in np.argsort(-cover)[:_RIVALS].tolist():
            if cover[other] > 0.8 * own and cause in best.causes:
                causes = np.where(best.causes == cause, other, best.causes)
                order = np.argsort(causes)
                trial = _settled(seen, edges, causes[order], best.shapes[order], limit, required)
                best = max(best, trial, key=lambda links: links.fit - limit * len(links.causes))
    return best


def _settled(
    seen: Exposure, edges: Floats, causes: Ints, shapes: Floats, limit: float, required: Collection[int]
) -> Links:
    while True:
        shapes, rate, fit, hazards, totals = _fitted(seen, edges, causes, shapes)
        kept, gains, counts = _pruned(hazards, totals, np.r_[np.isin(causes, list(required)), True], limit)
        if kept.all():
            return Links(causes, shapes, rate, counts[:-1], gains[:-1], fit)
        causes, shapes = causes[kept[:-1]], shapes[kept[:-1]]


def _screened(
    seen: Exposure, edges: Floats, required: Collection[int], barred: Collection[int]
) -> tuple[Ints, Floats]:
    """Likely causes, and a rough shape for each tag, from EM on hazards that are constant in wide bins."""
    tags, starts = len(seen.waited), np.arange(0, len(edges) - 1, _COARSE)
    totals = np.add.reduceat(seen.waited * np.diff(edges), starts, axis=1).ravel() + 1e-300
    column = seen.cause * len(starts) + seen.lag // _COARSE
    ones = np.where(np.isin(seen.cause, list(barred)), 0.0, 1.0)
    pairs = sparse.csr_array((ones, (seen.onset, column)), shape=(seen.onsets, len(totals)))
    flipped = pairs.T.tocsr()
    rate, hazards = seen.onsets / seen.time / 2, flipped.sum(axis=1) / totals / 4
    for _ in range(15):
        inverse = 1 / (rate + pairs @ hazards)
        hazards, rate = hazards * (flipped @ inverse) / totals, (rate * inverse.sum() + 0.5) / seen.time
    shares = ones * hazards[column] / (rate + pairs @ hazards)[seen.onset]
    counts = np.bincount(seen.cause, shares, tags)
    # Without a refit of the others, this overstates what a link is worth.
    gains = np.bincount(seen.cause, -np.log1p(-shares.clip(max=1 - 1e-12)), tags) - counts
    likely = [at for at in np.argsort(-gains)[:_MOST_CAUSES].tolist() if gains[at] > 1]
    causes = np.array(sorted({*likely, *required}), dtype=np.int64)
    logs = np.log((edges[1:] + edges[:-1]) / 2)
    mean = (np.bincount(seen.cause, shares * logs[seen.lag], tags) + 1e-6 * logs.mean()) / (counts + 1e-6)
    variance = (np.bincount(seen.cause, shares * (logs[seen.lag] - mean[seen.cause]) ** 2, tags) + 1) / (
        counts + 1
    )
    strength = ((counts + 0.5) / (seen.chances + 1)).clip(max=0.95)
    return causes, np.column_stack([logit(strength), mean, np.log(variance + 0.05) / 2])


def _fitted(
    seen: Exposure, edges: Floats, causes: Ints, start: Floats
) -> tuple[Floats, float, float, Floats, Floats]:
    """The likeliest shapes and leak, and their fit; each link's hazard at each onset, and its integral.

    The leak comes last among those.
    """
    is_used, bins = np.isin(seen.cause, causes), len(edges) - 1
    onset, link, lag = seen.onset[is_used], np.searchsorted(causes, seen.cause[is_used]), seen.lag[is_used]
    cell, widths, logs, waited = link * bins + lag, np.diff(edges), np.log(edges[1:]), seen.waited[causes]
    scale = 1 / np.sqrt(np.r_[np.repeat(expit(start[:, 0]) * seen.chances[causes], 3), seen.onsets / 4] + 1)

    def steps(shapes: Floats) -> tuple[Floats, Floats]:
        """(links, bins) The cumulative hazard across each bin, and (3, links, bins) its derivatives."""
        strength, deviation = expit(shapes[:, :1]), np.exp(shapes[:, 2:])
        z = (logs - shapes[:, 1:2]) / deviation
        fired, density = strength * ndtr(z), strength * np.exp(-z * z / 2) / np.sqrt(2 * np.pi)
        slopes = np.array([fired * (1 - strength), -density / deviation, -density * z]) / (1 - fired)
        return np.diff(-np.log1p(-fired), prepend=0), np.diff(slopes, prepend=0)

    def at_onsets(across: Floats, rate: float) -> Floats:
        # `waited` has half of an onset's bin, so the sinh makes the bin's probability 1 - exp(-across).
        # Without it, a link that always fires within one bin would get a strength of 0.86.
        own = np.bincount(onset, (2 * np.sinh(across / 2) / widths).ravel()[cell], seen.onsets)
        return np.asarray(rate + own)

    def loss(flat: Floats) -> tuple[float, Floats]:
        shapes, rate = (flat * scale)[:-1].reshape(-1, 3), np.exp(flat[-1] * scale[-1])
        across, slopes = steps(shapes)
        total = at_onsets(across, rate)
        hits = np.bincount(cell, 1 / total[onset], waited.size).reshape(waited.shape)
        pull = hits * np.cosh(across / 2) / widths - waited
        gradient = (slopes * pull).sum(axis=2).T - shapes * [0.1, 0, 1]
        value = np.log(total).sum() - (across * waited).sum() - rate * seen.time + np.log(rate) / 2
        value -= (shapes**2 * [0.05, 0, 0.5]).sum()  # a weak prior, so that a few onsets give no extremes
        return -value, -scale * np.r_[gradient.ravel(), rate * ((1 / total).sum() - seen.time) + 0.5]

    leak = np.log((seen.onsets + 1) / seen.time)
    low = np.r_[np.tile([-15, logs[0] - 2, -2.5], len(causes)), leak - 20]
    high = np.r_[np.tile([9, logs[-1], 1.2], len(causes)), leak + 1]
    first, bounds = np.r_[start.ravel(), leak - 1].clip(low, high) / scale, np.c_[low, high] / scale[:, None]
    options = {"maxiter": 60, "ftol": 1e-7}
    found = scale * minimize(loss, first, jac=True, method="L-BFGS-B", bounds=bounds, options=options).x
    shapes, rate = found[:-1].reshape(-1, 3), float(np.exp(found[-1]))
    across, size = steps(shapes)[0], len(causes) + 1
    hazards = np.zeros((seen.onsets, size))
    np.add.at(hazards, (onset, link), (across / widths).ravel()[cell])
    hazards[:, -1] = rate
    totals = np.r_[(across * waited).sum(axis=1), rate * seen.time] + 1e-300
    fit = np.log(at_onsets(across, rate) * seen.time / max(seen.onsets, 1)).sum() + seen.onsets - totals.sum()
    return shapes, rate, float(fit), hazards, totals


def _pruned(
    hazards: Floats, totals: Floats, is_required: Flags, limit: float
) -> tuple[Flags, Floats, Floats]:
    """Drop the least useful link while it gains under `limit`. The others are rescaled to take its place."""
    size = len(totals)
    scales = np.ones(size)
    while True:
        # Column i does without link i, and the leak's column keeps them all.
        trials = scales[:, None] * (1 - np.diag(np.arange(size) < size - 1))
        for _ in range(12):
            trials *= hazards.T @ (1 / (hazards @ trials)) / totals[:, None]
            trials[-1] = trials[-1].clip(1e-6)
        fits = np.log(hazards @ trials).sum(axis=0) - totals @ trials
        gains = fits[-1] - fits
        weakest = int(np.where(is_required | (scales == 0), np.inf, gains).argmin())
        if is_required[weakest] or scales[weakest] == 0 or gains[weakest] > limit:
            return (scales > 0) | is_required, gains, trials[:, -1] * totals
        scales = trials[:, weakest]
