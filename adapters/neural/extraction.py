"""The ways from a network to a rule set. They share one signature and one table of names."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from ...arrays import Floats
from ...model import Condition
from . import units
from .columns import Column, filled
from .examples import Packed, Rows, probes, vocabulary
from .logic import RuleSet, any_of, negated, simplified, size
from .network import Network
from .rule_search import Search

_PROBES = 12_000
_SAMPLE = 1500


@dataclass(frozen=True, eq=False)
class Extraction:
    """A trained network and its rows, with what every method works out from them."""

    columns: Sequence[Column]
    network: Network
    given: Rows
    error: float
    """The share of held-out rows that the network gets wrong."""
    work: float
    rng: np.random.Generator
    starts: Sequence[RuleSet] = ()
    """Rules from earlier searches on some of the rows."""
    longest: int | None = None
    """The most conditions in one rule."""

    @cached_property
    def classes(self) -> int:
        return len(self.network.biases[-1])

    @cached_property
    def by_frequency(self) -> tuple[int, ...]:
        return tuple(
            np.argsort(-np.bincount(self.given.labels, minlength=self.classes), kind="stable").tolist()
        )

    @cached_property
    def rows(self) -> Rows:
        return Rows(filled(self.given.values, self.rng), self.given.labels, self.given.weight)

    @cached_property
    def made_up(self) -> Floats:
        return probes(self.columns, self.rows.values, min(8 * _PROBES, 24 * len(self.rows)), self.rng)

    @cached_property
    def probes(self) -> Rows:
        """Made-up rows with the network's answers. Together they weigh as much as the real rows.

        Rare classes and close calls are kept; of the many plain cases, a few stand for the rest.
        """
        probabilities = self.network.probabilities(self.made_up)
        labels = probabilities.argmax(axis=1)
        kind = 2 * labels + (probabilities.max(axis=1) > 0.98)
        counts = np.bincount(kind)
        quotas = np.arange(1, _PROBES + 1)
        quota = quotas[np.minimum(counts, quotas[:, None]).sum(axis=1) <= _PROBES][-1]
        share = np.minimum(quota / counts[kind], 1)
        rows = Rows(self.made_up, labels, len(self.rows) / len(labels) / share)
        return rows[self.rng.random(len(labels)) < share]

    @cached_property
    def sample(self) -> Floats:
        return self.made_up[:_SAMPLE]

    @cached_property
    def tests(self) -> list[Condition]:
        return vocabulary(self.columns, self.rows)

    @cached_property
    def units(self) -> list[units.Unit]:
        return units.read_units(self.network, self.columns, self.sample, self.tests)

    @cached_property
    def price(self) -> float:
        """The mistakes that one condition must save: the bits that it takes, over the bits of a mistake.

        Mistakes are cheap to write down in a noisy table, so its rules stay short.
        """
        error = np.clip(self.error, 1 / (len(self.rows) + 3), 0.35)
        price = 0.8 * np.log(2 * len(self.tests)) / np.log((1 - error) / error * (self.classes - 1))
        return float(min(price, len(self.rows) / 30))

    def blend(self, share: float) -> Rows:
        """Real rows and probes, the probes with this share of the weight. Corrections keep theirs."""
        rows = self.rows
        real = Rows(rows.values, rows.labels, np.where(rows.weight > 1, rows.weight, 1 - share))
        return (
            real + Rows(self.probes.values, self.probes.labels, self.probes.weight * share) if share else real
        )


def refine(task: Extraction, share: float) -> RuleSet:
    """Start rules from the hidden units' m-of-n counts, and search for the shortest set that fits."""
    seeds = list(dict.fromkeys(count for unit in task.units for count in units.counts(unit)))
    tests = list(task.tests)
    known = set(tests)
    for rule in (rule for start in task.starts for rule in start.rules):
        for test in (test for count in rule.counts for test in count.tests):
            if test not in known and negated(test) not in known:
                known.add(test)
                tests.append(test)
    packed = Packed.of(task.columns, task.blend(share), tests)
    search = Search(
        packed, task.classes, tests, np.full(len(tests), task.price), seeds, task.rng, task.longest
    )
    return search.run(task.work, task.starts)


def subset(task: Extraction) -> RuleSet:
    return _over_units(task, (event for unit in task.units for event in units.subset(unit)))


def mofn(task: Extraction) -> RuleSet:
    return _over_units(task, (event for unit in task.units for event in units.mofn(unit)))


def rx(task: Extraction) -> RuleSet:
    return _over_units(task, _level_rules(task))


def rare(task: Extraction) -> RuleSet:
    """The last resort, where no rule outvotes the commonest class: rules that at least raise another."""
    rows = task.rows
    weight = len(rows) / task.classes / np.bincount(rows.labels)[rows.labels]
    packed = Packed.of(task.columns, Rows(rows.values, rows.labels, weight), task.tests)
    price = np.full(len(task.tests), max(task.price, len(rows) / 50))
    return Search(packed, task.classes, task.tests, price, None, task.rng, task.longest).run(
        0, [RuleSet(task.by_frequency, ())]
    )


def _level_rules(task: Extraction) -> Iterator[Condition]:
    """For each boundary between a unit's clusters, rules on the inputs that pruning left to the unit."""
    sample = task.sample
    for unit, boundary in units.levels(task.network, task.units, sample):
        above = unit.pruned(boundary)
        # RX wants rules without exceptions, so covering a row below the boundary costs dearly.
        rows = Rows(sample, above.astype(np.int64), np.where(above, 1.0, 20.0))
        price = np.full(len(unit.tests), above.sum() / 500 + 0.1)
        search = Search(Packed.of(task.columns, rows, unit.tests), 2, unit.tests, price, None, task.rng)
        if rules := search.run(0, [RuleSet((0, 1), ())]).rules:
            yield any_of([rule.condition for rule in rules])


def _over_units(task: Extraction, found: Iterable[Condition]) -> RuleSet:
    """The layers above the first, as rules over the events that stand for its units."""
    events: dict[Condition, None] = {}
    for event in map(simplified, found):
        if negated(event) not in events and size(event) <= (task.longest or np.inf):
            events[event] = None
    if not events:
        return RuleSet(task.by_frequency, ())
    tests = list(events)
    # An event is defined once, however many rules use it.
    price = task.price * np.array([1 + size(event) / 8 for event in tests])
    search = Search(
        Packed.of(task.columns, task.blend(0.5), tests),
        task.classes,
        tests,
        price,
        None,
        task.rng,
        task.longest,
    )
    return search.run(task.work / 8)


METHODS: dict[str, tuple[Callable[[Extraction], RuleSet], ...]] = {
    # Probes fill the gaps between real rows, but mislead where the network only knows the real ones.
    "refine": (partial(refine, share=0.6), partial(refine, share=0.0)),
    "mofn": (mofn,),
    "subset": (subset,),
    "rx": (rx,),
}
"""The variants of each method. Held-out rows choose among them."""
