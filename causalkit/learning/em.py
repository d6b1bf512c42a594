"""Expectation-maximisation on the probabilities of a circuit's choices."""

import itertools
import math
from collections import deque
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..diagnosis.scenarios import Batch
from ..inference.circuit import NO_SLOT, Circuit, Floats, Ints

_NO_RECORDS, _ROUNDING = 1e-9, 1e-14
_MEMORY = 50
_LEAPS = 3
"""To an iteration, so that one short leap does not end the climb."""


class Step(NamedTuple):
    """What one pass over the records finds at the probabilities `chance`."""

    chance: Floats
    log_likelihood: float
    objective: float
    support: Floats
    """(choices,) The expected number of records that bear on each choice."""
    better: Floats
    """Probabilities at which the objective is no lower."""


def causes(circuit: Circuit) -> Ints:
    """(choices,) The literal that must hold for each choice to have an effect."""
    found = np.zeros(len(circuit.origin), dtype=np.int64)
    edges = circuit.slot != NO_SLOT
    found[circuit.choice[circuit.slot[edges]]] = circuit.literal[edges]
    return found


class Learner:
    """Raises log P(records) + weight * sum of p0 log(p / p0), where p0 is what the circuit starts with.

    A link counts only in the records where its cause holds. In the others it has no effect, and to fill
    it in there would only slow the climb.
    """

    def __init__(
        self,
        circuit: Circuit,
        batches: Sequence[Batch],
        targets: Ints,
        repeats: Floats,
        free: NDArray[np.bool_],
        weight: float,
    ) -> None:
        self._circuit, self._batches, self._targets = circuit, batches, targets
        self._repeats, self._weight = repeats, weight
        self._free = free[circuit.choice] & (circuit.chance > 0)
        self._causes = causes(circuit)

    def step(self, chance: Floats) -> Step:
        circuit, free, records = self._circuit, self._free, self._repeats.sum()
        log_likelihood, ratios, holds = 0.0, np.zeros(len(chance)), np.zeros(circuit.size)
        for batch in self._batches:
            totals, repeats = batch.run(chance), self._repeats[batch.rows]
            assert totals.ratios is not None
            log_likelihood += float(repeats @ totals.log_evidence)
            if log_likelihood == -math.inf:
                return Step(chance, -math.inf, -math.inf, np.zeros(len(circuit.origin)), chance)
            ratios += repeats @ totals.ratios
            holds[self._targets] += repeats @ totals.marginals
        holds[0] = records
        cause = holds[self._causes >> 1]
        idle = np.where(self._causes & 1, cause, records - cause)
        counts = (chance * (ratios - idle[circuit.choice])).clip(0) * free
        support = np.bincount(circuit.choice, counts, len(circuit.origin)).astype(np.float64)
        better = self._normalised(counts + self._weight * circuit.chance, chance)
        pull = 0.0
        if self._weight:
            start = circuit.chance[free]
            pull = self._weight * float(start @ (np.log(chance[free]) - np.log(start)))
        return Step(chance, log_likelihood, log_likelihood + pull, support, better)

    def climb(self, step: Step) -> Iterator[Step]:
        """Steps whose objective never falls, by EM with quasi-Newton leaps (L-BFGS, starting from EM's step).

        A leap is taken in square roots, which keeps the probabilities positive and weighs them evenly.
        """
        pairs: deque[tuple[Floats, Floats]] = deque(maxlen=_MEMORY)
        for count in itertools.count(1):
            root, slope, scale = self._local(step)
            leap, reached = _newton(pairs, slope, scale), None
            for length in (1, 1 / 4) if pairs else ():
                landed = self.step(self._normalised(((root + length * leap) ** 2).clip(1e-300), step.chance))
                if landed.objective >= step.objective - _ROUNDING * abs(step.objective):
                    reached = landed
                    break
            if reached is None:
                pairs.clear()
            step = reached or self.step(step.better)
            new_root, new_slope, _ = self._local(step)
            if (new_root - root) @ (slope - new_slope) > 1e-200:
                pairs.append((new_root - root, slope - new_slope))
            if count % _LEAPS == 0:
                yield step

    def _local(self, step: Step) -> tuple[Floats, Floats, Floats]:
        """The square roots, the objective's slope by them, and what turns that slope into EM's step."""
        root, records = np.sqrt(step.chance), (step.support + self._weight)[self._circuit.choice]
        scale = 1 / (4 * records.clip(_NO_RECORDS))
        return root, (step.better - step.chance) / (2 * scale * root.clip(1e-150)), scale

    def _normalised(self, counts: Floats, otherwise: Floats) -> Floats:
        choice = self._circuit.choice
        total = np.bincount(choice, counts * self._free)[choice]
        learnt = self._free & (total > _NO_RECORDS)
        return np.divide(counts, total, out=otherwise.copy(), where=learnt)


def _newton(pairs: Sequence[tuple[Floats, Floats]], slope: Floats, scale: Floats) -> Floats:
    """The leap, from the latest moves and the falls in slope over them (Nocedal, 1980)."""
    leap, shares = slope.copy(), []
    for move, fall in reversed(pairs):
        shares.append(move @ leap / (move @ fall))
        leap -= shares[-1] * fall
    leap *= scale
    for (move, fall), share in zip(pairs, reversed(shares), strict=True):
        leap += (share - fall @ leap / (move @ fall)) * move
    return leap
