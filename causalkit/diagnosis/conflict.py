"""Which observation fits the others least."""

import contextlib
import math
import time
from collections.abc import Sequence

import numpy as np

from ..inference.evidence import without_prior
from ..inference.exact import plan
from ..model import TooLarge
from .results import Conflict, Reading
from .scenarios import Weights, agreed, batches, stacked
from .situation import Situation

_BITS = math.log(2)


def conflict(situation: Situation, deadline: float) -> Conflict:
    """Compare each observation's probability alone with that given the others. Raises TooLarge.

    Likelihoods, and observations of events that have no prior, are taken as given throughout.
    """
    findings, circuit = situation.findings, situation.circuit
    settings = {event.name for event in without_prior(findings.diagram)}
    seen = {key: value for key, value in findings.evidence.items() if key not in settings}
    own = [{node: situation.weights[node] for node in circuit.nodes[key]} for key in seen]

    def without(parts: Sequence[Weights]) -> Weights:
        dropped = {node for part in parts for node in part}
        return {node: pair for node, pair in situation.weights.items() if node not in dropped}

    given = without(own)
    others = _log_evidence(situation, [without([part]) for part in own], deadline)
    base, alone = _priors(situation, given, own, deadline)
    readings = []
    for (key, value), single, rest in zip(seen.items(), alone, others, strict=True):
        prior, fit = min(0.0, single), min(0.0, situation.log_evidence - rest)
        readings.append(Reading(key, value, math.exp(prior), math.exp(fit), (prior - fit) / _BITS))
    readings.sort(key=lambda reading: (-round(reading.conflict, 9), reading.given_others))
    measure = sum(alone) - (situation.log_evidence - base)
    return Conflict(measure / _BITS, tuple(readings))


def _priors(
    situation: Situation, given: Weights, readings: Sequence[Weights], deadline: float
) -> tuple[float, list[float]]:
    """log P(given), and the log probability of each reading given that.

    One run has them all as marginals. A reading gets a run of its own if that one is too dear, or leaves
    it too few digits.
    """
    nodes = np.array([node for reading in readings for node in reading], dtype=np.int64)
    weighed, weights = stacked([given])
    chances = np.zeros(len(readings))
    with contextlib.suppress(TooLarge):
        seconds = max(0.0, deadline - time.monotonic()) / 4
        joint = plan(situation.circuit, weighed, nodes, agreed(weighed, weights), seconds=seconds)
        holds = dict(zip(nodes.tolist(), joint.run(weights).marginals[0].tolist(), strict=True))
        for at, reading in enumerate(readings):
            states = [holds[node] for node, (_, if_true) in reading.items() if if_true]
            chances[at] = sum(states) if states else 1 - holds[next(iter(reading))]
    faint = np.flatnonzero(chances < 1e-6).tolist()
    base, *logs = _log_evidence(situation, [given, *({**given, **readings[at]} for at in faint)], deadline)
    found = np.log(chances.clip(1e-6))
    found[faint] = np.array(logs) - base
    return base, found.tolist()


def _log_evidence(situation: Situation, scenarios: Sequence[Weights], deadline: float) -> list[float]:
    found: list[float] = []
    for batch in batches(situation.circuit, lambda rows: stacked(scenarios[rows]), len(scenarios)):
        for totals in batch.until(deadline):
            found += totals.log_evidence.tolist()
        if len(found) < batch.rows.stop:
            raise TooLarge("it needs more time")
    return found
