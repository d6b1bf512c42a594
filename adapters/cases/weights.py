"""Attribute weights from rough sets, made to withstand redundancy and noise.

Leaving one attribute out of a wide table changes nothing, since the rest still tell all cases apart.
So significance is averaged over many small sets of other attributes instead. Dependency is graded (the
chance that a case from the same block has the same decision), so that one noisy case does not void a
block; and what an attribute would gain by splitting blocks at random is taken off.
"""

from collections.abc import Mapping
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from ...inference.circuit import Floats, Ints
from .columns import Table
from .rough import DecisionTable, blocks
from .similarity import Measure

_FEW = 30
"""Below this many cases nothing stands out from chance, and the table is taken as exact."""
_SAMPLE = 20_000
_CHAINS, _DEPTH, _SHADOWS, _LEVELS = 32, 6, 12, 32
_PROBES, _REFERENCES = 600, 4_000
POWER, CUT, SURE = 0.5, 2.5, 2.0


def rough_weights(decided: DecisionTable) -> Floats:
    """A weight for each attribute, 0 for a useless one. All equal if none is of use."""
    found = np.zeros(len(decided.names))
    if len(decided.labels) >= _FEW:
        found = _mean_significance(decided) ** POWER
    elif len(decided.labels):
        for reduct in islice(decided.reducts(), 200):
            found[reduct] += decided.significance(reduct)
    return found if found.any() else np.ones(len(found))


def checked_weights(table: Table, measures: Mapping[str, Measure]) -> Floats:
    """The rough-set weights if they clearly retrieve the right decision more often; else equal ones."""
    equal = np.ones(len(table.attributes))
    decided = DecisionTable.of(table)
    if len(decided.labels) < _FEW:
        return equal
    rough = rough_weights(decided)
    candidates = np.array([equal, rough > 0, rough])
    hits = _leave_one_out(table, measures, decided, candidates)
    gain = hits - hits[0]
    margin = gain.mean(axis=1) - SURE * gain.std(axis=1) / np.sqrt(gain.shape[1])
    best: Floats = candidates[margin.argmax()]
    return best


def _mean_significance(decided: DecisionTable) -> Floats:
    rng = np.random.default_rng(0)
    rows = rng.permutation(len(decided.labels))[:_SAMPLE]
    count = len(decided.names)
    codes = [_commonest(column[rows]) for column in decided.codes]
    varied = [column for column in codes if column.any()]
    if not varied:
        return np.zeros(count)
    # Shuffled attributes show how far a useless one strays from zero.
    shadows = [rng.permutation(varied[at]) for at in rng.integers(len(varied), size=_SHADOWS)]
    every, labels = np.array(codes + shadows), decided.labels[rows]
    sizes = every.max(axis=1) + 1
    alone = _gains(every, sizes, labels, np.zeros(len(rows), dtype=np.int64))[0]

    total = np.zeros(len(every))
    for start in np.resize(rng.permutation(np.flatnonzero(sizes[:count] > 1)), _CHAINS):
        chain, block, live = [start], every[start], np.arange(len(rows))
        total += alone
        while len(chain) < min(count, _DEPTH) and len(live):
            gains, mixed = _gains(every[:, live], sizes, labels[live], block)
            total += gains
            # Following the gains reaches attributes that matter only together.
            odds = np.maximum(gains[:count], 0) + 1e-9
            odds[chain] = 0
            chain.append(rng.choice(count, p=odds / odds.sum()))
            live = live[mixed]
            block = blocks([block[mixed], every[chain[-1], live]], len(live))
    spread = np.sqrt(np.maximum(sizes - 1, 1))
    noise = np.sqrt(np.mean((total / spread)[count:] ** 2)) * spread
    return np.where(total > CUT * noise + 1e-6, total, 0)[:count]


def _gains(codes: Ints, sizes: Ints, labels: Ints, block: Ints) -> tuple[Floats, NDArray[np.bool_]]:
    """What each attribute adds to the graded dependency beyond chance; and the cases in mixed blocks."""
    pair = blocks([block, labels], len(block))
    members = np.bincount(block)
    agree = np.bincount(pair)[pair] / members[block]
    # Splitting a block of n into g parts at random removes (g - 1) / (n - 1) of its disagreement.
    by_chance = np.bincount(block, 1 - agree) / np.maximum(members - 1, 1)
    share = by_chance[block]
    gains = np.empty(len(codes))
    for at, (column, size) in enumerate(zip(codes, sizes, strict=True)):
        part, subpart = block * size + column, pair * size + column
        gains[at] = ((np.bincount(subpart)[subpart] - share) / np.bincount(part)[part]).sum()
    return gains - agree.sum() + by_chance.sum(), agree < 1


def _commonest(codes: NDArray[np.int32]) -> Ints:
    """The codes by falling frequency, from 0, with the rarest of very many merged."""
    rank = np.argsort(np.argsort(-np.bincount(codes), kind="stable"))
    return np.minimum(rank, _LEVELS - 1)[codes]


def _leave_one_out(
    table: Table, measures: Mapping[str, Measure], decided: DecisionTable, candidates: Floats
) -> Floats:
    """(candidates, probes): how well the nearest other cases give each probe's decision."""
    sample = np.random.default_rng(0).permutation(len(decided.labels))[:_REFERENCES]
    labels = decided.labels[sample]
    columns = [column.take(decided.rows[sample]) for column in table.attributes.values()]
    known = np.ones((len(columns), len(sample)))
    for at, column in enumerate(columns):
        known[at, column.missing] = 0
    hits = np.empty((len(candidates), min(_PROBES, len(sample))))
    scores = np.zeros_like(known)
    for probe in range(hits.shape[1]):
        for at in np.flatnonzero(known[:, probe]):
            column = columns[at]
            value = column.values[probe if column.codes is None else column.codes[probe]]
            scores[at] = measures[column.name](value, column)
            scores[at, column.missing] = 0
        weights = candidates * known[:, probe]
        alike = (weights @ scores / np.maximum(weights @ known, 1e-300)).round(12)
        alike[:, probe] = -1
        right = labels == labels[probe]
        ranked = np.sort(alike, axis=1)
        # The nearest case and the nearest five count alike; cases that tie share their place.
        shares = [_share(alike, ranked[:, -k, None], right, k) for k in (1, 5)]
        hits[:, probe] = np.mean(shares, axis=0)
    return hits


def _share(alike: Floats, last: Floats, right: NDArray[np.bool_], k: int) -> Floats:
    above, tied = alike > last, alike == last
    places = (k - above.sum(axis=1)) / tied.sum(axis=1)
    share: Floats = ((above & right).sum(axis=1) + places * (tied & right).sum(axis=1)) / k
    return share
