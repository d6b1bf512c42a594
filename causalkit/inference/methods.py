"""Choosing a method for a problem, and what happens when it cannot answer."""

import math
import time
from numbers import Integral, Real

import numpy as np

from ..model import EvidenceError, ImpossibleEvidence, TooLarge
from . import exact
from .circuit import Circuit, Floats
from .evidence import Findings
from .problem import Answer, Effort, Problem

METHODS = ("auto", "exact", "gibbs", "approx")

_BOUNDING_SHARE = 0.25
"""The share of its time that `auto` gives to bounds on a prior before it turns to sampling."""


def checked_effort(method: str, tolerance: float, seconds: float, seed: int) -> Effort:
    if method not in METHODS:
        raise EvidenceError(f"unknown method {method!r}; choose from {', '.join(METHODS)}")
    for name, value in (("tolerance", tolerance), ("seconds", seconds)):
        if isinstance(value, bool) or not isinstance(value, Real) or not float(value) > 0:
            raise EvidenceError(f"{name} must be a number above 0, not {value!r}")
    if isinstance(seed, bool) or not isinstance(seed, Integral) or seed < 0:
        raise EvidenceError(f"seed must be a whole number, 0 or more, not {seed!r}")
    effort = Effort(float(tolerance), float(seconds), int(seed))
    if method == "exact" and effort != Effort():
        raise EvidenceError(
            "tolerance, seconds and seed are for estimates; method='exact' takes none of them"
        )
    return effort


def solve(problem: Problem, method: str, effort: Effort) -> Answer | None:
    """The answer, or None if the evidence is impossible."""
    start = time.monotonic()
    if method in ("auto", "exact"):
        try:
            limit = effort.seconds if method == "auto" else exact.LONGEST
            plan = exact.plan(problem.circuit, problem.weighed, problem.targets, problem.known, seconds=limit)
            return run_exactly(plan, problem.weights)
        except TooLarge:
            if method == "exact":
                raise
    return estimate(problem, method, effort._replace(seconds=effort.seconds - (time.monotonic() - start)))


def run_exactly(plan: exact.Plan, weights: Floats) -> Answer | None:
    log_evidence, marginals, _ = plan.run(weights[None])
    if log_evidence[0] == -math.inf:
        return None
    mean = marginals[0]
    return Answer("exact", mean, mean, mean, log_evidence=float(log_evidence[0]))


def estimate(problem: Problem, method: str, effort: Effort) -> Answer | None:
    from .logic import Logic

    deadline = time.monotonic() + effort.seconds
    if not problem.weights.any(axis=1).all():
        return None
    if (known := problem.known) and not Logic(problem.circuit).allows(known):
        return None

    def left(share: float = 1.0) -> Effort:
        return effort._replace(seconds=max(share * (deadline - time.monotonic()), 1e-3))

    bounds = None
    if method == "approx" or (method == "auto" and not len(problem.weighed)):
        from .approx import bound

        bounds = (
            bound(problem, left())
            if method == "approx"
            else bound(problem, left(_BOUNDING_SHARE), finish=False)
        )
        if method == "approx" or bounds.converged:
            return bounds
    from .gibbs import estimate as sample

    sampled = sample(problem, left())
    if bounds is None or sampled.converged:
        return sampled
    return min(bounds, sampled, key=lambda answer: float(np.max(answer.high - answer.low, initial=0)))


def impossible(findings: Findings, circuit: Circuit) -> ImpossibleEvidence:
    """The error for findings that no world fits, naming a smallest set of them that clash."""
    from .logic import Logic

    groups = {}
    for key, weights in findings.weights.items():
        nodes = circuit.nodes[key]
        ruled_out = [state for state, weight in enumerate(weights) if not weight]
        groups[key] = [
            (nodes[0], not state) if len(nodes) == 1 else (nodes[state], False) for state in ruled_out
        ]
    clash = {
        key: findings.evidence.get(key, "ruled out in part by a likelihood")
        for key in Logic(circuit).clash({key: group for key, group in groups.items() if group})
    }
    named = ", ".join(f"{key} = {value}" for key, value in clash.items())
    forced = ", ".join(f"{key} = {value}" for key, value in findings.do.items())
    verb = "cannot hold together" if len(clash) > 1 else "cannot happen"
    return ImpossibleEvidence(
        f"impossible evidence: {named} {verb}{forced and f' under do({forced})'}", clash
    )
