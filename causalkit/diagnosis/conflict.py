"""Which observation fits the others least."""

import math
from collections.abc import Sequence

from ..inference.evidence import without_prior
from ..model import TooLarge
from .results import Conflict, Reading
from .scenarios import Weights, batches, stacked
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
    base, *alone = _log_evidence(situation, [given, *({**given, **part} for part in own)], deadline)
    others = _log_evidence(situation, [without([part]) for part in own], deadline)
    readings = []
    for (key, value), single, rest in zip(seen.items(), alone, others, strict=True):
        prior, fit = min(0.0, single - base), min(0.0, situation.log_evidence - rest)
        readings.append(Reading(key, value, math.exp(prior), math.exp(fit), (prior - fit) / _BITS))
    readings.sort(key=lambda reading: (-round(reading.conflict, 9), reading.given_others))
    measure = sum(single - base for single in alone) - (situation.log_evidence - base)
    return Conflict(measure / _BITS, tuple(readings))


def _log_evidence(situation: Situation, scenarios: Sequence[Weights], deadline: float) -> list[float]:
    found: list[float] = []
    for batch in batches(situation.circuit, lambda rows: stacked(scenarios[rows]), len(scenarios)):
        for totals in batch.until(deadline):
            found += totals.log_evidence.tolist()
        if len(found) < batch.rows.stop:
            raise TooLarge("it needs more time")
    return found
