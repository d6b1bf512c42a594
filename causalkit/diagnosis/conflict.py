"""Which observation fits the others least."""

import contextlib
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from ..arrays import Floats
from ..inference import Answers, Budget, Weights
from ..model import Condition, TooLarge
from .results import Conflict, Reading
from .situation import Situation

_BITS = math.log(2)
_SPARE = 2e-3
"""Seconds. Few, since rows that agree on most of the readings have narrow plans of their own."""


class _Variants:
    """The evidence with some of its readings left out. One plan serves them all, unless that is too wide."""

    def __init__(self, situation: Situation, given: Weights) -> None:
        self._situation, self.given = situation, given
        self.readings = {key: one for key, one in situation.weights.items() if key not in given}
        targets = list(dict.fromkeys([*situation.names(situation.involved), *self.readings]))
        self._shared = situation.shared(self.readings, targets, given, len(self.readings), _SPARE)

    def without(self, keys: Iterable[Condition], targets: Sequence[Condition] = ()) -> Iterator[Answers]:
        """A row for leaving out each of these."""
        rows = [{key: [1.0] * len(self.readings[key])} for key in keys]
        return self.run(rows, self._situation.weights, targets)

    def run(
        self,
        rows: Sequence[Weights],
        under: Weights,
        targets: Sequence[Condition] = (),
        seconds: float = math.inf,
    ) -> Iterator[Answers]:
        """For rows that are laid over `under`. The answers may have more targets than these."""
        if self._shared:
            return self._shared.pieces(rows, under)
        whole, seconds = [{**under, **row} for row in rows], min(seconds, self._situation.seconds)
        batches = self._situation.evaluator.batches(whole, targets, seconds=seconds)
        return (piece for batch in batches for piece in batch.pieces())


def conflict(situation: Situation) -> Conflict:
    """Compare each observation's probability alone with that given the others. Raises TooLarge.

    Likelihoods, and observations of events that have no prior, are taken as given throughout.
    """
    weights, unknown = situation.weights, set(situation.diagram.without_prior)
    seen = {key: value for key, value in situation.findings.evidence.items() if key not in unknown}
    given = {key: one for key, one in weights.items() if key not in seen}
    variants = _Variants(situation, given)
    others = _logs(variants.without(seen))
    base, alone = _priors(variants)
    readings = []
    for (key, value), single, rest in zip(seen.items(), alone, others, strict=True):
        prior, fit = min(0.0, single), min(0.0, situation.log_evidence - rest)
        readings.append(Reading(key, value, math.exp(prior), math.exp(fit), (prior - fit) / _BITS))
    readings.sort(key=lambda reading: (-round(reading.conflict, 9), reading.given_others))
    readings = _with_explained(situation, variants, readings)
    measure = sum(alone) - (situation.log_evidence - base)
    return Conflict(measure / _BITS, tuple(readings))


def _with_explained(situation: Situation, variants: _Variants, readings: list[Reading]) -> list[Reading]:
    """Checks that rule out the usual causes of a symptom make it surprising, but not doubtful.

    The others take a share of a reading's probability away. It is explained if it gives faults half as much.
    """
    odd, involved = [one for one in readings if one.conflict >= 1], situation.involved
    if not (odd and involved):
        return readings
    names, [seen] = situation.names(involved), situation.exact.table
    pieces = variants.without([one.event for one in odd], names)
    found = []
    for one, without in zip(odd, (table for piece in pieces for table in _table(piece, names)), strict=True):
        rise = (seen - without[:, : seen.shape[1]]).clip(0)
        rise[np.arange(len(involved)), situation.normal[involved]] = 0
        found.append(replace(one, explained=bool(rise.sum() >= (1 - 2**-one.conflict) / 2)))
    return [*found, *(one for one in readings if one.conflict < 1)]


def _priors(variants: _Variants) -> tuple[float, list[float]]:
    """log P(given), and the log probability of each reading given that.

    One run has them all as marginals. A reading gets a run of its own if that one is too dear, or leaves
    it too few digits.
    """
    readings = variants.readings
    keys, probabilities = list(readings), np.zeros(len(readings))
    with contextlib.suppress(TooLarge), Budget.share(1 / 4) as budget:
        [answers] = variants.run([{}], variants.given, keys, budget.left)
        states = [int(np.argmax(readings[key])) for key in keys]
        probabilities = _table(answers, keys)[0, np.arange(len(keys)), states]
    faint = np.flatnonzero(probabilities < 1e-6).tolist()
    base, *logs = _logs(variants.run([{}, *({keys[at]: readings[keys[at]]} for at in faint)], variants.given))
    found = np.log(probabilities.clip(1e-6))
    found[faint] = np.array(logs) - base
    return base, found.tolist()


def _table(answers: Answers, targets: Sequence[Condition]) -> Floats:
    position = {key: at for at, key in enumerate(answers.targets.columns)}
    return answers.table[:, [position[key] for key in targets]]


def _logs(pieces: Iterable[Answers]) -> list[float]:
    return [log for piece in pieces for log in piece.log_evidence.tolist()]
