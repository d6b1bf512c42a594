"""Results as plain data, for JSON."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ..diagnosis.results import Conflict, Diagnosis, Explanation
    from ..inference.posterior import Posterior


def posterior_record(posterior: "Posterior", key: str = "posterior") -> dict[str, Any]:
    record = {key: dict(posterior), "method": posterior.method, "converged": posterior.converged}
    if posterior.method != "exact":
        record["intervals"] = {name: posterior.interval(name) for name in posterior}
    if posterior.method == "gibbs":
        record["ess"] = {name: posterior.ess(name) for name in posterior}
        record["rhat"] = {name: posterior.rhat(name) for name in posterior}
    return record | {
        "log_evidence": posterior.log_evidence,
        "evidence": posterior.evidence,
        "likelihood": posterior.likelihood,
        "do": posterior.do,
        "sources": [{"note": part.note, "likelihood": part.likelihood} for part in posterior.contributions],
    }


def diagnosis_record(diagnosis: "Diagnosis") -> dict[str, Any]:
    return posterior_record(diagnosis.faults, "faults") | {
        "priors": diagnosis.priors,
        "explanations": list(map(_explanation, diagnosis.explanations)),
        "next_tests": [asdict(test) | {"score": test.score} for test in diagnosis.next_tests],
        "conflict": diagnosis.conflict and _conflict(diagnosis.conflict),
        "notes": diagnosis.notes,
    }


def _explanation(explanation: "Explanation") -> dict[str, Any]:
    return {
        "faults": explanation.faults,
        "probability": explanation.probability,
        "paths": [{"origin": path.origin, "events": path.events} for path in explanation.paths],
        "leaks": explanation.leaks,
    }


def _conflict(conflict: "Conflict") -> dict[str, Any]:
    return {
        "measure": conflict.measure,
        "suspect": conflict.suspect and str(conflict.suspect.event),
        "readings": [vars(reading) | {"event": str(reading.event)} for reading in conflict.readings],
    }
