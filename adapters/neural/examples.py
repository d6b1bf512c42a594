"""What rules are searched on: the tests that they may use, and labelled rows packed into bits."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.stats import rankdata
from sklearn.neighbors import NearestNeighbors
from sklearn.tree import DecisionTreeClassifier

from ...arrays import Floats, Ints
from ...model import Compare, Condition
from .columns import Column
from .kernels import Words
from .logic import Facts
from .network import common_states

_THRESHOLDS = 600
_NEIGHBOURS = 12


@dataclass(frozen=True, eq=False)
class Rows:
    """Rows with their classes, and how many ordinary rows each counts for."""

    values: Floats
    labels: Ints
    weight: Floats

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, which: object) -> "Rows":
        return Rows(*(part[which] for part in vars(self).values()))

    def __add__(self, other: "Rows") -> "Rows":
        return Rows(
            *(np.concatenate(pair) for pair in zip(vars(self).values(), vars(other).values(), strict=True))
        )


@dataclass(frozen=True, eq=False)
class Packed:
    """Rows 64 to a word. The rows of one word share their class and weight."""

    bits: Words
    """(words, tests)"""
    used: Words
    """(words,) The bits that stand for a row."""
    label: Ints
    weight: Floats
    density: float
    """How many words each would have been, had equal rows not been merged."""

    @classmethod
    def of(cls, columns: Sequence[Column], rows: Rows, tests: Sequence[Condition]) -> "Packed":
        forms = [_grouped(rows), _grouped(_merged(rows))]
        rows, starts, counts, words = min(forms, key=lambda form: form[-1].sum())
        source = np.full(64 * words.sum(), -1)
        source[np.arange(len(rows)) + np.repeat(64 * (words.cumsum() - words) - starts, counts)] = np.arange(
            len(rows)
        )
        facts = Facts(columns, np.asfortranarray(rows.values[source]))
        passed = [np.packbits(facts.holds(test)).view(np.uint64) for test in tests]
        first = source[::64]
        return cls(
            np.stack(passed, axis=1),
            np.packbits(source >= 0).view(np.uint64),
            rows.labels[first],
            rows.weight[first],
            float(forms[0][-1].sum() / words.sum()),
        )


def _grouped(rows: Rows) -> tuple[Rows, Ints, Ints, Ints]:
    """The rows by class and weight; and where each group starts, its rows, and its words."""
    rows = rows[np.lexsort((rows.weight, rows.labels))]
    starts = np.flatnonzero(np.r_[True, (np.diff(rows.labels) != 0) | (np.diff(rows.weight) != 0)])
    counts = np.diff(starts, append=len(rows))
    return rows, starts, counts, -(-counts // 64)


def _merged(rows: Rows) -> Rows:
    """n equal rows as one row for each power of two in n, which keeps the distinct weights few."""
    whole = np.ascontiguousarray(np.column_stack([rows.values, rows.labels, rows.weight]))
    _, first, counts = np.unique(whole.view(f"V{whole[0].nbytes}"), return_index=True, return_counts=True)
    which, power = np.nonzero(counts[:, None] >> np.arange(int(counts.max()).bit_length()) & 1)
    rows = rows[first[which]]
    return Rows(rows.values, rows.labels, rows.weight * 2.0**power)


def vocabulary(columns: Sequence[Column], rows: Rows) -> list[Condition]:
    """A test for each category, and thresholds at quantiles and wherever a decision tree would cut."""
    numbers = [at for at, column in enumerate(columns) if column.kind == "number"]
    tests: list[Condition] = []
    if numbers:
        ranks = rankdata(rows.values[:, numbers], method="dense", axis=0)
        tree = DecisionTreeClassifier(max_leaf_nodes=48, criterion="entropy", random_state=0)
        tree = tree.fit(ranks, rows.labels, sample_weight=rows.weight).tree_
        # Closer together in the tails, where faults are.
        shares = (1 - np.cos(np.linspace(0, np.pi, np.clip(_THRESHOLDS // len(numbers), 8, 64)))) / 2
    for at, column in enumerate(columns):
        cells = rows.values[:, at]
        distinct = np.unique(cells)
        if column.kind == "number":
            place = numbers.index(at)
            below = np.r_[
                np.quantile(ranks[:, place], shares),
                tree.threshold[tree.feature == place],
                ranks[rows.weight > 1, place][:32],
                ranks[rows.weight > 1, place][:32] - 1,
            ].astype(np.int64)
            cuts = np.unique(below[(below > 0) & (below < len(distinct))])
            tests += [Compare(column.name, ">", roundest(*distinct[cut - 1 : cut + 1])) for cut in cuts]
        elif len(distinct) > 1 and column.kind == "flag":
            tests.append(column.name)
        elif len(distinct) > 1:
            states = [int(distinct[1])] if len(column.states) == 2 else common_states(cells)
            tests += [Compare(column.name, "=", column.states[state]) for state in states]
    return tests


def roundest(low: float, high: float) -> float:
    """A number of few digits that `low` does not exceed and `high` does, away from both if there is room."""
    low, high = float(low), float(high)
    middle, gap = low / 2 + high / 2, high - low
    if gap == 1 and low.is_integer():
        return low
    digits = -math.floor(math.log10(max(abs(low), abs(high))))
    for cut in (round(middle, places) for places in range(digits - 1, digits + 17)):
        if abs(cut - middle) <= gap / 4:
            return cut
    return low


def probes(columns: Sequence[Column], values: Floats, count: int, rng: np.random.Generator) -> Floats:
    """Made-up rows near the real, complete ones: the questions to put to the network.

    Readings move by the difference between two neighbours, so columns that go together still do.
    Categories are borrowed from a neighbour.
    """
    is_number = np.array([column.kind == "number" for column in columns])
    ranks = rankdata(values[:, is_number], method="average", axis=0) - 1
    parts: Iterable[Floats] = (
        (cells[:, None] == common_states(cells)) / 2 for cells in values[:, ~is_number].T
    )
    space = np.hstack([ranks / len(values), *parts, np.zeros((len(values), 1))]).astype(np.float32)
    pool = rng.permutation(len(values))[:4000]
    index = NearestNeighbors(n_neighbors=min(_NEIGHBOURS, len(pool)), algorithm="brute").fit(space[pool])
    near = pool[index.kneighbors(space, return_distance=False)]

    start = np.resize(rng.permutation(len(values)), count)
    one, other = (near[start, rng.integers(near.shape[1], size=count)] for _ in range(2))
    made = np.where(rng.random((count, len(columns))) < 0.5, values[start], values[one])
    moved = ranks[start] + rng.uniform(0.3, 1.0, (count, 1)) * (ranks[one] - ranks[other])
    for at, rank in zip(np.flatnonzero(is_number), moved.T, strict=True):
        made[:, at] = np.sort(values[:, at])[np.clip(rank.round(), 0, len(values) - 1).astype(np.int64)]
    return made
