"""Diagnosability: which faults a set of sensors notices and tells apart, and which sensor to add."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from numbers import Real
from typing import Any

import numpy as np

from ..arrays import Floats, Ints
from ..data.observations import Evidence, event_names
from ..inference import Budget, Effort, Evaluator, Scenarios, Weights, Worlds, gather
from ..model import BaseDiagram, Event, EvidenceError, Snapshot, TooLarge, linted
from ..model.errors import checked_count
from ..model.names import fold
from ..model.notebook import Result, plain

UNDETECTED = 0.01
"""A fault that is noticed less often than this counts as unseen."""
_SMALLEST_GAIN = 0.002
_CASES = 400_000
_FEWEST_CASES = 5
"""From which a pattern of readings is learnt."""
_MOST_CELLS = 1 << 22
_SECONDS_PER_ROW = 1e-3


@dataclass(frozen=True)
class Purchase:
    """A sensor to add, on top of those before it."""

    event: str
    cost: float
    gain: float
    """By how much it raises `Diagnosability.identified`."""


@dataclass(frozen=True, repr=False)
class Diagnosability(Result):
    """What some sensors make of each fault when it is the only one. A fault goes by its label."""

    diagram: Snapshot
    sensors: tuple[str, ...]
    events: Mapping[str, str]
    """The event of each fault."""
    noticed: Mapping[str, float]
    """The exact probability that it changes a reading, where all would otherwise be quiet. Lowest first."""
    undetected: tuple[str, ...]
    ambiguous: tuple[tuple[str, ...], ...]
    """Groups of faults that, once noticed, give the same readings with the same probabilities."""
    coverage: float
    """The mean of `noticed`, weighted by the priors."""
    identified: float
    """The share of single faults, by their priors, that the readings name rightly. It is from a sample."""
    best_sensors: tuple[Purchase, ...]
    """The candidates that help, in the order of their gain for their cost."""

    def to_dict(self) -> dict[str, Any]:
        """The result in the types of JSON."""
        found = {key: value for key, value in vars(self).items() if key not in ("diagram", "events")}
        return dict(plain(found | {"mission_time": self.diagram.mission_time}))


def diagnosability(
    diagram: BaseDiagram,
    sensors: Iterable[str] | str,
    candidates: Mapping[str, float | None] | Iterable[str] | str = (),
    *,
    k: int = 10,
    do: Evidence | None = None,
    seconds: float = 60,
    seed: int = 0,
) -> Diagnosability:
    """What `sensors` notice and tell apart, and the `k` of `candidates` that help most for their cost.

    A name may hold the wildcard `*`. `candidates` may map each to its price; otherwise that is its `Cost`,
    or 1. `do` sets a context, such as the mode of operation; the others are summed out.
    """
    checked_count(k, "k")
    with Budget(Effort.checked("auto", 0.01, seconds, seed).seconds):
        snapshot = linted(diagram)
        forced, present = gather(snapshot, do=do).forced, _matching(snapshot, sensors)
        prices = {name: price for name, price in _prices(snapshot, candidates).items() if name not in present}
        failures = [
            (event, state)
            for event in (snapshot.events[name] for name in snapshot.faults if name not in forced)
            for state in event.abnormal
            if event.prior and event.prior[state]
        ]
        if not failures:
            raise EvidenceError("the diagram has no fault that could be noticed")
        plant = _Plant(snapshot, forced, failures, [*present, *prices])
        noticed, signatures = plant.signatures(present)
        priors = np.array([event.prior[state] for event, state in failures if event.prior])
        identified, purchases = _purchases(plant, priors / priors.sum(), present, prices, k, seed)
    labels = [event.label(state) for event, state in failures]
    groups, left = [], np.flatnonzero(noticed >= UNDETECTED)
    while len(left):
        is_alike = np.isclose(signatures[left], signatures[left[0]], 1e-6, 1e-10).all(axis=1)
        groups.append(tuple(labels[at] for at in left[is_alike]))
        left = left[~is_alike]
    return Diagnosability(
        diagram=snapshot,
        sensors=tuple(present),
        events={label: event.name for label, (event, _) in zip(labels, failures, strict=True)},
        noticed={labels[at]: float(noticed[at]) for at in np.argsort(noticed, kind="stable")},
        undetected=tuple(labels[at] for at in np.flatnonzero(noticed < UNDETECTED)),
        ambiguous=tuple(group for group in groups if group[1:]),
        coverage=min(1.0, float(priors @ noticed / priors.sum())),
        identified=identified,
        best_sensors=purchases,
    )


def _matching(diagram: Snapshot, given: Iterable[str] | str) -> list[str]:
    if not isinstance(given, Iterable):
        raise EvidenceError(f"expected a list of events, not {given!r}")
    found: list[str] = []
    for text in [given] if isinstance(given, str) else given:
        if "*" not in str(text) or diagram.find(text):
            found.append(diagram.event(text).name)
        elif names := [
            name
            for name in event_names(diagram, None)
            if fnmatchcase(fold(name), fold(text).replace("[", "[[]"))
        ]:
            found += names
        else:
            raise EvidenceError(f"no event of the diagram matches {text!r}")
    return list(dict.fromkeys(found))


def _prices(diagram: Snapshot, given: Mapping[str, float | None] | Iterable[str] | str) -> dict[str, float]:
    found: dict[str, float] = {}
    for text, price in (
        given if isinstance(given, Mapping) else dict.fromkeys(_matching(diagram, given))
    ).items():
        if price is not None and (
            isinstance(price, bool) or not isinstance(price, Real) or not 0 < float(price) < np.inf
        ):
            raise EvidenceError(f"the price of {text!r} must be a number above 0, not {price!r}")
        found |= {name: float(price or diagram.events[name].cost or 1) for name in _matching(diagram, text)}
    return found


class _Plant:
    """The part of a diagram that some events depend on, when it is healthy and with each single failure."""

    def __init__(
        self,
        diagram: Snapshot,
        forced: Mapping[str, int],
        failures: Sequence[tuple[Event, int]],
        read: list[str],
    ) -> None:
        kept = diagram.ancestors(read)
        self.part, self.failures = diagram.part([name for name in diagram.events if name in kept]), failures
        self.evaluator = Evaluator(self.part, {name: forced[name] for name in forced if name in kept})
        self.healthy = self.part.parameters.values.copy()
        for event in map(self.part.event, self.part.faults):
            self.healthy[self.part.parameters.columns(event.name)] = np.arange(event.size) == event.normal
        states = self._evaluate({}, [self.healthy], read).table[0].argmax(axis=1).tolist() if read else []
        self.quiet = dict(zip(read, states, strict=True))
        """The likeliest reading of a healthy plant."""

    def parameters(self, event: Event, state: int) -> Floats:
        row = self.healthy.copy()
        if event.name in self.part.events:
            row[self.part.parameters.columns(event.name)] = np.arange(event.size) == state
        return row

    def signatures(self, sensors: Sequence[str]) -> tuple[Floats, Floats]:
        """How often each failure is noticed, and (failures, some) numbers that stand for what it then shows.

        The mean product of a random weight for each reading is a polynomial whose coefficients are the joint
        probabilities of the readings. Two different polynomials almost never agree at a random point.
        At the second point the weights are near 1, so that the product does not vanish in a flood of alarms.
        """
        if not sensors:
            return np.zeros(len(self.failures)), np.zeros((len(self.failures), 0))
        rng = np.random.default_rng(0)
        quiet = {name: np.arange(self.part.events[name].size) == self.quiet[name] for name in sensors}
        calm = self._logs({name: one.astype(float).tolist() for name, one in quiet.items()})
        if calm[0] == -np.inf:
            raise EvidenceError(
                "the sensors of a healthy plant are never all quiet; set its contexts with do"
            )
        noticed = (-np.expm1(calm[1:] - calm[0])).clip(0, 1).round(12) + 0.0
        points: list[Weights] = [
            {name: np.where(one, 1, rng.uniform(low, 1, len(one))).tolist() for name, one in quiet.items()}
            for low in (0.0, 1 - 1 / (1 + len(sensors)))
        ]
        logs = np.array([self._logs(weights) for weights in points]).T
        return noticed, -np.expm1(logs[1:] - logs[0]) / noticed.clip(UNDETECTED)[:, None]

    def readings(self, names: Sequence[str], cases: int, seed: int) -> Ints:
        """(names, failures * cases) Every failure meets the same outcomes of the links."""
        changes = [
            {event.name: state} if event.name in self.part.events else {} for event, state in self.failures
        ]
        return Worlds(self.evaluator, ()).under(
            changes, names, self.healthy, cases, np.random.default_rng(seed)
        )

    def _logs(self, weights: Weights) -> Floats:
        """The log of the mean weight in the healthy plant, and then with each failure."""
        # The mean is linear in each prior, so one gradient will do, if a plan for all faults is cheap.
        with suppress(TooLarge), Budget.share(0.1):
            seconds = _SECONDS_PER_ROW * (100 + len(self.failures))
            rows = Scenarios.of(self.part, [weights], (self.healthy + self.part.parameters.values)[None] / 2)
            [batch] = self.evaluator.batches(rows, gradient=True, seconds=seconds)
            if (answers := batch.prepared.run(rows.weights, self.healthy[None])).ratios is not None:
                columns = self.part.parameters.columns
                ratios = [
                    answers.ratios[0, columns(event.name)][state] if event.name in self.part.events else 1
                    for event, state in self.failures
                ]
                with np.errstate(divide="ignore"):
                    return np.asarray(answers.log_evidence[0] + np.log(np.clip([1, *ratios], 0, None)))
        found, step = (
            [self._evaluate(weights, [self.healthy]).log_evidence],
            1 + _MOST_CELLS // len(self.healthy),
        )
        for start in range(0, len(self.failures), step):
            some = [self.parameters(*failure) for failure in self.failures[start : start + step]]
            found.append(self._evaluate(weights, some).log_evidence)
        return np.concatenate(found)

    def _evaluate(self, weights: Weights, rows: list[Floats], targets: Sequence[str] = ()) -> Any:
        # With weights for each, rows may be planned apart: one failure is far easier than any at once.
        return self.evaluator.evaluate(
            Scenarios.of(self.part, [weights] * len(rows), np.array(rows)), targets
        )


class _Classifier:
    """Names the likeliest fault for each pattern of readings. Even cases teach it, and odd ones score it.

    Among many sensors, false alarms make most patterns too rare to learn. Those go by naive Bayes, which is
    scored on a sample of the odd cases.
    """

    def __init__(self, priors: Floats, cases: int) -> None:
        self._priors, self._cases = priors, cases
        self._fault = np.repeat(np.arange(len(priors)), cases)
        self._pattern, self._is_quiet = np.zeros_like(self._fault), np.ones(len(self._fault), np.bool_)
        count = int(np.clip(_MOST_CELLS // len(priors), 1000, 20_000))
        faults = np.searchsorted(priors.cumsum(), (np.arange(count) + 0.5) / count)
        self._some = faults * cases + np.arange(1, 2 * count, 2) % cases
        self._logs, self._shared = np.zeros((count, len(priors)), np.float32), np.log(priors)
        """Their sum is the log of a fault's prior times the likelihood of a case in the sample."""

    def add(self, readings: Ints, quiet: int) -> None:
        codes = self._pattern * (int(readings.max()) + 1) + readings
        self._pattern = (np.cumsum(np.bincount(codes) > 0) - 1)[codes]
        self._is_quiet &= readings == quiet
        table, loud = self._likelihoods(readings, quiet), np.flatnonzero(readings[self._some] != quiet)
        self._shared += table[quiet]
        self._logs[loud] += (table - table[quiet])[readings[self._some[loud]]]

    def scores(self, candidates: Iterable[tuple[Ints, int]]) -> list[float]:
        """The share of faults that are named rightly, with each further sensor and its quiet reading."""
        codes, pair = np.unique(self._pattern * len(self._priors) + self._fault, return_inverse=True)
        pattern, fault = np.divmod(codes, len(self._priors))
        starts, found = np.flatnonzero(np.diff(pattern, prepend=-1)), []
        halves = np.arange(len(pair)) % 2 * len(codes) + pair
        before, unnoticed = np.bincount(halves, minlength=2 * len(codes)), np.unique(halves[self._is_quiet])
        for readings, quiet in candidates:
            Budget.current().check()
            size, loud = max(int(readings.max()), quiet) + 1, np.flatnonzero(readings != quiet)
            counts = np.bincount(halves[loud] * size + readings[loud], minlength=len(before) * size).reshape(
                -1, size
            )
            counts[:, quiet] = before - counts.sum(axis=1)
            counts[unnoticed, quiet] = 0
            learnt, met = counts.reshape(2, -1, size)
            is_known = np.add.reduceat(learnt, starts) >= _FEWEST_CASES
            joint = learnt * self._priors[fault, None]
            is_named = (joint == np.maximum.reduceat(joint, starts)[pattern]) & is_known[pattern]
            ties = np.add.reduceat(is_named, starts, dtype=np.int64)[pattern].clip(1)
            known = float(self._priors[fault] @ (met * is_named / ties).sum(axis=1)) * 2 / self._cases
            shown = readings[self._some]
            rare = ~is_known[self._pattern[self._some], shown] & ~(
                self._is_quiet[self._some] & (shown == quiet)
            )
            found.append(known + self._guessed(np.flatnonzero(rare), readings, quiet))
        return found

    def _guessed(self, places: Ints, readings: Ints, quiet: int) -> float:
        """What naive Bayes adds to the score at these places in the sample."""
        table, cases = self._likelihoods(readings, quiet) + self._shared, self._some[places]
        logs = self._logs[places] + table.astype(np.float32)[readings[cases]]
        return float((logs.argmax(axis=1) == self._fault[cases]).sum() / len(self._some))

    def _likelihoods(self, readings: Ints, quiet: int) -> Floats:
        """(readings, faults) The log of how often each is learnt."""
        learnt = readings.reshape(len(self._priors), -1)[:, ::2]
        states = range(max(int(readings.max()), quiet) + 1)
        return np.log([np.count_nonzero(learnt == state, axis=1) + 0.01 for state in states])


def _purchases(
    plant: _Plant, priors: Floats, sensors: Sequence[str], prices: dict[str, float], k: int, seed: int
) -> tuple[float, tuple[Purchase, ...]]:
    """The share of faults that are named rightly now, and the candidates in greedy order."""
    names, cases = [*sensors, *prices], 64 * int(np.clip(_CASES / len(priors) / 64, 7, 320))
    if not names:
        return 0.0, ()
    readings = dict(zip(names, plant.readings(names, cases, seed), strict=True))
    classifier, left, purchases = _Classifier(priors, cases), dict(prices), list[Purchase]()
    for name in sensors:
        classifier.add(readings[name], plant.quiet[name])
    first = score = classifier.scores([(np.zeros(len(priors) * cases, np.int64), 0)])[0]
    while left and len(purchases) < k:
        scores = classifier.scores((readings[name], plant.quiet[name]) for name in left)
        gains = {
            name: one - score for name, one in zip(left, scores, strict=True) if one - score > _SMALLEST_GAIN
        }
        if not gains:
            break
        best = max(gains, key=lambda name: gains[name] / left[name])
        purchases.append(Purchase(best, left.pop(best), gains[best]))
        classifier.add(readings[best], plant.quiet[best])
        score += gains[best]
    return min(1.0, first), tuple(purchases)
