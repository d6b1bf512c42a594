"""An alarm journal as the onsets of its tags, and what preceded each."""

from collections.abc import Callable
from functools import cached_property
from numbers import Real
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import xlogy

from ..arrays import Flags, Floats, Ints
from ..model import EvidenceError, Place

_BINS_A_DECADE = 24
_SLOWEST, _SAMPLE = 12 * 3600, 300
"""Beyond half a day, a peak is more likely the daily round than a link."""


class Exposure(NamedTuple):
    """What one tag's onsets followed, and how long it waited after every other tag."""

    onsets: int
    time: float
    """The seconds in which it was not standing."""
    onset: Ints
    """(pairs,) For each pair of one of its onsets and an earlier alarm within the window."""
    cause: Ints
    lag: Ints
    """(pairs,) The bin."""
    waited: Floats
    """(tags, bins) How many times it stayed quiet through that bin after that tag."""
    chances: Ints
    """(tags,) How many times that tag began while it was not standing."""


class Onsets:
    """Units follow each other on one clock.

    An alarm stands until it returns, and for at least a `burst` after it was last raised. A raise while it
    stands is a repeat, and no onset.
    """

    def __init__(self, journal: pd.DataFrame, window: float | None, name: Callable[[str], str] = str) -> None:
        time, tags, units, is_raise = _columns(journal)
        codes, labels = pd.factorize(tags, sort=True)
        merged, names = pd.factorize(np.array([name(str(label)) for label in labels], dtype=object))
        self.tags: list[str] = names.tolist()
        tag, unit, time = merged[codes], pd.factorize(units, use_na_sentinel=False)[0], time - time.min()
        order = np.lexsort((time, unit))
        time, tag, unit, is_raise = time[order], tag[order], unit[order], is_raise[order]
        gaps = np.diff(time[is_raise])[np.diff(unit[is_raise]) == 0]
        if not (gaps > 1e-6).any():
            raise EvidenceError(
                "the journal needs alarms at different times", Place(journal.attrs.get("file"))
            )
        if window is not None and (
            isinstance(window, bool) or not isinstance(window, Real) or not 0 < window < np.inf
        ):
            raise EvidenceError(f"window must be a number of seconds above 0, not {window!r}")
        self.burst = float(window or _burst(time[is_raise], unit[is_raise]))
        """How long all but the longest bursts last, unless a window was given."""
        tick = np.gcd.reduce((1000 * gaps).round().astype(np.int64)) / 1000
        self.step = float(np.clip(tick, self.burst / 1e5, self.burst / 2))
        """The resolution of the stamps."""
        self.span = float(time.max())
        self.seconds = (unit.max() + 1) * (self.span + self.step)
        starts = np.arange(unit.max() + 1) * (self.span + 3 * self.burst)
        clock, self._closes = time + starts[unit], starts + self.span
        ends = _ends(clock, tag, is_raise, self._closes[unit], self.burst)
        kept = ~np.isnan(ends)
        self.time, self.tag, self.end = clock[kept], tag[kept], ends[kept]
        self.count = len(self.time)
        self._is_ordered = _is_ordered(self.time, self.tag)
        self._counts = np.bincount(self.tag, minlength=len(self.tags))

    def edges(self, window: float) -> Floats:
        """Of the bins of lags up to `window`. The first holds equal stamps."""
        most = window / self.step
        steps = np.geomspace(1, most + 1, int(_BINS_A_DECADE * np.log10(most)) + 3)
        return np.asarray(np.r_[0, (np.unique(steps.round()) - 0.5) * self.step])

    def add_gate(self, k: int, inputs: list[int]) -> int:
        """A further number among the tags, for `k` of these standing at once."""
        rows = np.flatnonzero(np.isin(self.tag, inputs))
        times = np.r_[self.time[rows], self.end[rows]]
        order = np.argsort(times, kind="stable")
        holds = np.cumsum(np.repeat([1, -1], len(rows))[order]) >= k
        turns = times[order][np.diff(holds, prepend=False)]
        gate, self._counts = len(self._counts), np.append(self._counts, len(turns) // 2)
        at = np.searchsorted(self.time, turns[::2])
        self.time, self.end = np.insert(self.time, at, turns[::2]), np.insert(self.end, at, turns[1::2])
        self.tag = np.insert(self.tag, at, gate)
        return gate

    def slowest(self, effect: int, limit: float) -> float:
        """The longest lag after some tag at which the effect's hazard has a clear peak, or 0 if none has.

        Alarms that merely cluster have a hazard that falls with the lag. A slow link makes it rise.
        """
        own, rows = np.flatnonzero(self.tag == effect), self._sample
        following = np.searchsorted(own, rows)
        is_open = (np.r_[-np.inf, self.end[own]][following] <= self.time[rows]) & (self.tag[rows] != effect)
        rows, onset = rows[is_open], np.r_[self.time[own], np.inf][following[is_open]]
        stop = np.minimum(onset, self._closes[np.searchsorted(self._closes, self.time[rows])])
        edges = self.burst / 16 * 2.0 ** np.arange(max(0, np.log2(16 * _SLOWEST / self.burst)))
        size, bins = len(self._counts), len(edges) + 1
        cell = self.tag[rows] * bins + np.searchsorted(edges, stop - self.time[rows])
        stopped, hits = (
            np.bincount(cell, one, size * bins).reshape(size, bins) for one in (None, stop == onset)
        )
        chances = stopped.sum(axis=1, keepdims=True)
        waited = (chances - stopped.cumsum(axis=1) + stopped / 2)[:, 1:-1] * np.diff(edges)
        # Bands of two bins, each beside the band that ends where it begins.
        hits, waited = (one[:, 1:] + one[:, :-1] for one in (hits[:, 1:-1], waited))
        before = np.maximum((hits + 0.5) / waited.clip(self.step), len(own) / self.seconds)
        seen, expected = hits[:, 2:], before[:, :-2] * waited[:, 2:] + 1e-9
        gains = xlogy(seen, seen / expected) - seen + expected
        is_peak = (seen > 3 * expected) & (gains > limit) & (seen - expected > chances / 10)
        return float(edges[4:][is_peak.any(axis=0)].max(initial=0))

    @cached_property
    def _sample(self) -> Ints:
        """About `_SAMPLE` rows of each tag, or all that it has."""
        return np.flatnonzero(
            np.random.default_rng(0).random(len(self.tag)) * self._counts[self.tag] < _SAMPLE
        )

    def exposure(self, effect: int, edges: Floats) -> Exposure:
        """A wait for the effect stops at its next onset, or is censored where the unit ends."""
        time, own, bins = self.time, np.flatnonzero(self.tag == effect), len(edges) - 1
        order = np.argsort(stops := np.r_[time[own], self._closes], kind="stable")
        stops, ends = stops[order], np.r_[self.end[own], self._closes][order]
        after = np.asarray(np.searchsorted(time, stops, "right"))
        if self._is_ordered:  # or else ties count both ways
            after[order < len(own)] = own
        reopened = np.maximum(after, np.searchsorted(time, ends))
        earliest = np.searchsorted(time, stops - edges[-1], "right")
        stop, rows = _ranges(np.maximum(earliest, np.r_[0, reopened[:-1]]), after)
        stop, rows = (one[self.tag[rows] != effect] for one in (stop, rows))
        cause, onset = self.tag[rows], order[stop]
        lag = np.searchsorted(edges[1:-1], stops[stop] - time[rows], "right")
        standing = self.tag[_ranges(after, reopened)[1]]
        chances = self._counts - np.bincount(standing, minlength=len(self._counts))
        chances[effect] = 0
        stopped = np.bincount(cause * bins + lag, minlength=len(chances) * bins).reshape(-1, bins)
        waited = chances[:, None] - stopped.cumsum(axis=1) + stopped / 2
        quiet = max(self.seconds - float((self.end[own] - time[own]).sum()), len(own) * self.step)
        is_hit = onset < len(own)
        return Exposure(len(own), quiet, onset[is_hit], cause[is_hit], lag[is_hit], waited, chances)


def _ranges(starts: Ints, stops: Ints) -> tuple[Ints, Ints]:
    """For every number in any of these ranges: which range that is, and the number."""
    sizes = (stops - starts).clip(0)
    which = np.repeat(np.arange(len(sizes)), sizes)
    return which, np.arange(len(which)) + (starts - sizes.cumsum() + sizes)[which]


def _columns(journal: pd.DataFrame) -> tuple[Floats, "pd.Series[str]", Floats, Flags]:
    if not isinstance(journal, pd.DataFrame) or not {"time", "tag"} <= set(journal.columns):
        raise EvidenceError("a journal is a table with the columns time and tag; ck.read_journal makes one")
    if "event" in journal:
        journal = journal[journal["event"] != "acknowledge"]
    kinds, time = journal.get("event", pd.Series("raise", journal.index)), journal["time"]
    is_usable = time.dtype.kind in "iufmM" and kinds.isin(["raise", "return"]).all()
    if not is_usable or time.hasnans or journal["tag"].hasnans:
        raise EvidenceError(
            "the journal has a time, tag or event that cannot be used; pass it to ck.read_journal"
        )
    if not (kinds == "raise").any():
        raise EvidenceError("the journal raises no alarm", Place(journal.attrs.get("file")))
    time = (time - time.min()).dt.total_seconds() if time.dtype.kind in "mM" else time
    units = journal["unit"].to_numpy() if "unit" in journal else np.zeros(len(journal))
    return time.to_numpy(np.float64), journal["tag"].astype(str), units, (kinds == "raise").to_numpy()


def _burst(time: Floats, unit: Ints) -> float:
    """How long all but the longest bursts last. Otsu's threshold on the gaps says where bursts end."""
    gaps = np.where(np.diff(unit) == 0, np.diff(time), 30 * np.ptp(time))
    logs = np.sort(np.log(gaps[gaps > 1e-6]))
    if len(logs) < 2:
        return float(2 * np.exp(logs[0]))
    below = np.arange(1, len(logs))
    cut = int(np.argmax(np.cumsum(logs - logs.mean())[:-1] ** 2 / (below * below[::-1])))
    quiet = float(np.exp(logs[cut : cut + 2].mean()))
    starts = np.flatnonzero(np.r_[True, gaps > quiet])
    lengths = time[np.r_[starts[1:], len(time)] - 1] - time[starts]
    return min(max(quiet, float(np.quantile(lengths, 0.95))), float(np.ptp(time)))


def _is_ordered(time: Floats, tag: Ints) -> bool:
    """Whether the rows' order may settle equal stamps: they are few, or neither by tag nor at random."""
    is_tied = np.diff(time) == 0
    if is_tied.sum() < 0.05 * len(time):
        return True
    first, second = tag[:-1][is_tied], tag[1:][is_tied]
    turns, pairs = (
        np.sign(second - first),
        np.minimum(first, second) * (tag.max() + 1) + np.maximum(first, second),
    )
    leads = np.bincount(pd.factorize(pairs)[0], turns)
    return bool(abs(turns.sum()) < 0.95 * len(turns) and leads @ leads > 3 * len(turns))


def _ends(clock: Floats, tag: Ints, is_raise: Flags, last: Floats, window: float) -> Floats:
    """For each row that is an onset, when that alarm stops standing; NaN for the others."""
    ends = np.full(len(clock), np.nan)
    for rows in np.split(np.argsort(tag, kind="stable"), np.bincount(tag).cumsum()[:-1]):
        time, raised = clock[rows], is_raise[rows]
        is_closed = np.r_[~raised[1:] & (last[rows][1:] == last[rows][:-1]), False]
        until = np.maximum(np.r_[time[1:], 0] * is_closed, time + window)
        rows, time, until = rows[raised], time[raised], until[raised]
        if len(rows):
            first = np.flatnonzero(np.r_[True, time[1:] > until[:-1]])
            ends[rows[first]] = np.minimum(until[np.r_[first[1:], len(rows)] - 1], last[rows[first]])
    return ends
