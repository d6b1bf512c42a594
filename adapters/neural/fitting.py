"""Training and extraction, with every choice made on held-out rows.

Each choice is tried on four fifths of the rows and judged on the rest; a small table repeats that with other
fifths. The winner then goes on from where it was, on all rows. `CrossValidation.fit` has the steps in order:
train, select a method, extract, test the rules against luck, assemble, and score.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy.stats import chi2

from ...arrays import Floats, Ints
from ...model import Diagram, TooLarge
from .assembly import assemble, count_conditions, guard_name
from .columns import Column
from .examples import Rows
from .extraction import METHODS, Extraction, rare
from .knowledge import Knowledge, vote
from .logic import RuleSet
from .network import Network, choose_inputs
from .reasoning import Reasoner

MAX_ROWS = 50_000
MAX_SIGNALS = 100_000_000
"""Rows times input units."""
PENALTIES = (0.03, 0.1, 0.3, 1.0, 3.0, 8.0)

_FEWEST_ROWS = 30
_HELD_OUT = 600
_STEPS = 200
_SURPRISE = math.log(100)
"""Random labels give a log likelihood ratio this large at most once in 100 tables, by Markov."""
_MAX_WORK = 5e9
_WORK_PER_ROW = 1e6


class _Fold(NamedTuple):
    train: Ints
    test: Ints


@dataclass(eq=False)
class _Candidate:
    """One variant of a method, and how it has done on the folds so far."""

    name: str
    extract: Callable[[Extraction], RuleSet]
    cost: float = 0.0
    rules: list[RuleSet] = field(default_factory=list)
    answers: list[Floats] = field(default_factory=list)


@dataclass(frozen=True, eq=False)
class CrossValidation:
    """What to learn from, and how."""

    columns: tuple[Column, ...]
    target: Column
    rows: Rows
    methods: Sequence[str]
    hidden: Sequence[int]
    effort: float
    rng: np.random.Generator
    report: Callable[[float, str], None]
    longest: int | None = None

    def fit(self, expertise: Diagram, text: str, network: Network | None, imitate: bool) -> Knowledge:
        """Train a network unless one is given. With `imitate`, rules follow its answers, not the labels."""
        rows = self.rows
        folds = self._folds()
        held = rows[np.concatenate([fold.test for fold in folds])]
        if network and imitate:
            penalty, fold_networks = PENALTIES[1], [network] * len(folds)
            taught = Rows(
                rows.values, np.where(rows.weight > 1, rows.labels, network.answers(rows.values)), rows.weight
            )
        else:
            (penalty, fold_networks), taught = self._train(folds), rows
            network = network or fold_networks[0].trained(
                rows.values, rows.labels, rows.weight, penalty, 3 * training_steps(self.effort)
            )
        votes = np.concatenate(
            [
                fold_network.probabilities(rows.values[fold.test])
                for fold_network, fold in zip(fold_networks, folds, strict=True)
            ]
        )
        error = float(np.mean(votes.argmax(axis=1) != held.labels))

        best = self._select(folds, fold_networks, taught, error)
        self.report(0.7, f"extracting by {best.name}")
        task = Extraction(
            self.columns, network, taught, error, 2 * self._work, self.rng, best.rules, self.longest
        )
        answers, shares = (
            np.concatenate(best.answers),
            np.bincount(rows.labels, minlength=len(self.target.states)) / len(rows),
        )
        is_judged = not imitate and folds[0].test is not folds[0].train and rows.weight.max() == 1
        rules = _extract(best.extract, task)
        if (
            is_judged
            and _log_ratio(answers, shares, held.labels) < _SURPRISE
            and not self._beat_luck(rules, task, shares)
        ):
            rules, answers = RuleSet(task.by_frequency, ()), np.tile(shares, (len(held), 1))
        diagram = assemble(rules, self.columns, self.target, rows, expertise)

        trust = _trust(answers, votes, held.labels)
        parts = {"rules": answers, "network": votes, "hybrid": vote(answers, votes, trust)}
        scores = {name: float(np.mean(part.argmax(axis=1) == held.labels)) for name, part in parts.items()}
        scores["fidelity"] = float(np.mean(answers.argmax(axis=1) == votes.argmax(axis=1)))
        scores["baseline"] = float(np.mean(held.labels == shares.argmax()))
        scores["rows"] = 0 if folds[0].test is folds[0].train else len(held)
        guard = guard_name(expertise, self.target)
        return Knowledge(
            self.columns, self.target, network, diagram, rows, best.name, penalty, trust, scores, text, guard
        )

    def _beat_luck(self, rules: RuleSet, task: Extraction, shares: Floats) -> bool:
        """A likelihood-ratio test on all the rows, with Bonferroni's correction for all rules as long."""
        diagram = assemble(rules, self.columns, self.target, self.rows)
        answers = Reasoner(diagram, self.columns, self.target).probabilities(self.rows.values)
        log_sets = count_conditions(diagram) * math.log(2 * len(task.tests) + 2)
        log_sets -= sum(math.lgamma(len(rule.counts) + 1) for rule in rules.rules)  # their order is nothing
        gain, freedom = _log_ratio(answers, shares, self.rows.labels), len(rules.rules) * (len(shares) - 1)
        return gain > 0 and bool(chi2.logsf(2 * gain, freedom) + log_sets < -_SURPRISE)

    @property
    def _work(self) -> float:
        return self.effort * min(_MAX_WORK, _WORK_PER_ROW * (len(self.rows) + 100))

    def _folds(self) -> list[_Fold]:
        """Fifths with the classes in proportion. Corrections and the only row of a class stay in."""
        labels, every = self.rows.labels, np.arange(len(self.rows))
        free = self.rng.permutation(every[(self.rows.weight == 1) & (np.bincount(labels)[labels] > 1)])
        if len(free) < _FEWEST_ROWS:
            return [_Fold(every, every)]
        free = free[np.argsort(labels[free], kind="stable")]
        count = min(5, math.ceil(5 * _HELD_OUT * min(self.effort, 1) ** 2 / len(free)))
        return [_Fold(np.setdiff1d(every, free[at::5]), free[at::5]) for at in range(count)]

    def _train(self, folds: Sequence[_Fold]) -> tuple[float, list[Network]]:
        """The strongest penalty that costs next to nothing on held-out rows, and each fold's network."""
        inputs = choose_inputs(self.columns, self.rows.values)
        if len(inputs) * len(self.rows) > MAX_SIGNALS:
            raise TooLarge(
                f"{len(self.rows):,} rows of {len(inputs):,} input units pass the limit of {MAX_SIGNALS:,} "
                "signals; drop columns or sample the rows"
            )
        sizes = [*self.hidden, len(self.target.states)]
        networks = [Network.untrained(inputs, sizes, self.rng) for _ in folds]
        parts = [(self.rows[fold.train], self.rows[fold.test]) for fold in folds]
        least = np.inf
        for penalty in PENALTIES:
            self.report(0.3 * PENALTIES.index(penalty) / len(PENALTIES), "training")
            losses = []
            for at, (train, test) in enumerate(parts):
                networks[at] = networks[at].trained(
                    train.values, train.labels, train.weight, penalty, training_steps(self.effort)
                )
                losses.append(networks[at].probabilities(test.values) - np.eye(sizes[-1])[test.labels])
            # Squared error: the logarithm would be ruled by the few rows that nothing can foresee.
            loss = np.square(np.concatenate(losses)).sum(axis=1).mean()
            least = min(least, loss)
            if loss <= 1.02 * least + 0.0002:
                best = penalty, list(networks)
            elif loss > 1.3 * least + 0.005:
                break
        return best

    def _select(
        self, folds: Sequence[_Fold], fold_networks: Sequence[Network], taught: Rows, error: float
    ) -> _Candidate:
        """The variant with the fewest held-out mistakes for its length. Stragglers drop out early."""
        candidates = [_Candidate(name, extract) for name in self.methods for extract in METHODS[name]]
        for fold, fold_network in zip(folds, fold_networks, strict=True):
            task = Extraction(
                self.columns,
                fold_network,
                taught[fold.train],
                error,
                self._work,
                self.rng,
                (),
                self.longest,
            )
            train, test = self.rows[fold.train], taught[fold.test]
            for candidate in candidates:
                self.report(0.3 + 0.4 * len(candidate.rules) / len(folds), f"trying {candidate.name}")
                candidate.rules.append(_extract(candidate.extract, task))
                diagram = assemble(candidate.rules[-1], self.columns, self.target, train)
                candidate.answers.append(
                    Reasoner(diagram, self.columns, self.target).probabilities(test.values)
                )
                candidate.cost += np.sum(candidate.answers[-1].argmax(axis=1) != test.labels)
                if candidate.rules[-1].rules:
                    candidate.cost += 0.3 * task.price * count_conditions(diagram) * len(test) / len(train)
            least = min(candidate.cost for candidate in candidates)
            candidates = [
                candidate for candidate in candidates if candidate.cost < least + 3 + math.sqrt(least)
            ]
        # The usual winners come first, and a later one must beat them by more than luck would.
        return next(
            candidate for candidate in candidates if candidate.cost <= least + 0.25 + 0.7 * math.sqrt(least)
        )


def training_steps(effort: float) -> int:
    return math.ceil(_STEPS * math.sqrt(effort))


def sampled(rows: Rows, rng: np.random.Generator) -> Rows:
    """At most about MAX_ROWS rows, with every correction and some of every class."""
    if len(rows) <= MAX_ROWS:
        return rows
    probability = np.maximum(MAX_ROWS / len(rows), 20 / np.bincount(rows.labels)[rows.labels])
    return rows[(rng.random(len(rows)) < probability) | (rows.weight > 1)]


def _extract(method: Callable[[Extraction], RuleSet], task: Extraction) -> RuleSet:
    if not task.tests:
        return RuleSet(task.by_frequency, ())
    found = method(task)
    return found if found.rules else rare(task)


def _log_ratio(answers: Floats, shares: Floats, labels: Ints) -> float:
    """How much likelier the labels are under these answers than under the shares of the classes."""
    return float(np.log(0.99 * answers[np.arange(len(labels)), labels] / shares[labels] + 0.01).sum())


def _trust(rules: Floats, network: Floats, labels: Ints) -> float:
    """The weight on the rules that brings the mean of both answers closest to the truth, by least squares."""
    lead, lack = rules - network, np.eye(rules.shape[1])[labels] - network
    # One imagined row on which both are equally good settles the matter where they hardly ever differ.
    return float(np.clip((np.sum(lead * lack) + 0.25) / (np.sum(lead * lead) + 0.5), 0, 1))
