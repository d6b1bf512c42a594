"""The whole diagnosis: what failed, why, and what to check next."""

import math
import time
from collections.abc import Iterable
from typing import Any

from numba.core.event import install_timer

from ..inference.circuit import upstream
from ..inference.evidence import Evidence, gather
from ..inference.exact import LONGEST, plan
from ..inference.methods import checked_effort, estimate, run_exactly
from ..inference.posterior import Posterior
from ..inference.problem import Effort, Problem
from ..inference.queries import event_names, locate, present
from ..inference.sources import Likelihood, Source
from ..model import Diagram, Event, TooLarge
from .checks import checked_count
from .conflict import conflict
from .explanations import likeliest
from .graph import normal_state
from .information import next_tests
from .locality import Locality
from .paths import causal_paths
from .results import Conflict, Diagnosis, Explanation, NextTest
from .situation import Situation

_SMALL = 100
"""Up to this many events, the posterior also covers the effects on which no evidence depends."""
_PICTURE_SECONDS = 2.0


def diagnose(
    diagram: Diagram,
    evidence: Evidence | None = None,
    *,
    k: int = 5,
    tests: Iterable[str] | None = None,
    likelihood: Likelihood | None = None,
    do: Evidence | None = None,
    sources: Iterable[Source] = (),
    method: str = "auto",
    tolerance: float = 0.01,
    seconds: float = 60,
    seed: int = 0,
) -> Diagnosis:
    """Rank the faults, find the `k` likeliest explanations, and weigh the next tests and the conflict.

    `tests` names the events that can be checked; by default, all that are not observed. `method`,
    `tolerance` and `seed` decide how the faults' probabilities are found, as in `query`. The other parts
    are always exact: what does not fit in memory or in `seconds` is left out, and `notes` says so.
    """
    started = time.monotonic()
    checked_count(k, "k")
    effort = checked_effort("auto" if method == "exact" else method, tolerance, seconds, seed)
    if method == "exact":
        checked_effort(method, tolerance, Effort().seconds, seed)
    findings = gather(diagram, evidence, likelihood, do, sources)
    events = diagram.events
    candidates = [
        events[name]
        for name in event_names(diagram, tests)
        if name not in findings.evidence and name not in findings.forced
    ]
    situation = Situation(findings, LONGEST if method == "exact" else seconds)
    compiling: list[float] = []
    with install_timer("numba:compiler_lock", compiling.append):
        posterior = _posterior(situation, method, effort, started + seconds)
    started += sum(compiling)
    faults = posterior.select([name for name in posterior if events[name].basic]).ranked()
    priors = {name: _prior(events[name]) for name in faults}

    def share(part: float) -> float:
        """The deadline for a stage that may take this part of the time left."""
        now = time.monotonic()
        return now + part * (started + seconds - now)

    if situation.refusal:
        note = "Explanations, next tests and conflict are left out: exact answers are out of reach."
        return Diagnosis(faults, priors, (), (), None, posterior, (note,))
    notes: list[str] = []
    clash = _conflict(situation, share(1 / 4), notes)
    locality = Locality(situation)
    explanations = _explanations(situation, locality, k, share(2 / 3), notes) if k else ()
    ranked = _tests(situation, locality, candidates, share(1), notes)
    return Diagnosis(faults, priors, explanations, ranked, clash, posterior, tuple(notes))


def _posterior(situation: Situation, method: str, effort: Effort, deadline: float) -> Posterior:
    """Of the faults, and of the events that a picture needs unless those put exactness out of reach."""
    findings, circuit = situation.findings, situation.circuit
    events, used = findings.diagram.events, upstream(circuit, situation.weights)
    shown = [
        name
        for name, event in events.items()
        if event.basic or len(events) <= _SMALL or used[circuit.planes[name]].any()
    ]
    rows, nodes = locate(circuit, shown)
    problem = Problem(circuit, *findings.on(circuit), nodes)
    if method == "exact" and situation.refusal:
        raise situation.refusal
    if method in ("gibbs", "approx") or situation.refusal:
        answer = estimate(problem, method, effort._replace(seconds=max(deadline - time.monotonic(), 1e-3)))
        return present(findings, circuit, rows, answer, method, effort)
    try:
        chosen = plan(circuit, problem.weighed, nodes, problem.known, seconds=_PICTURE_SECONDS)
        answer = run_exactly(chosen, problem.weights)
    except TooLarge:
        rows, answer = locate(circuit, [event.name for event in situation.basics])[0], situation.answer()
    return present(findings, circuit, rows, answer, method, effort)


def _prior(event: Event) -> Any:
    if event.prior is None:
        return None
    return dict(zip(event.states, event.prior, strict=True)) if event.states else event.prior[1]


def _conflict(situation: Situation, deadline: float, notes: list[str]) -> Conflict | None:
    try:
        return conflict(situation, deadline)
    except TooLarge:
        notes.append("The conflict is left out: its exact value needs more time or memory.")
        return None


def _tests(
    situation: Situation, locality: Locality, events: list[Event], deadline: float, notes: list[str]
) -> tuple[NextTest, ...]:
    tests, missed = next_tests(situation, locality, events, deadline) if events else ([], 0)
    if missed:
        notes.append(
            f"{missed:,} of the {len(events):,} possible tests were not weighed, for lack of time or memory, "
            "and one of them may be better. Allow more seconds, or name the tests that can be made."
        )
    return tuple(tests)


def _explanations(
    situation: Situation, locality: Locality, k: int, deadline: float, notes: list[str]
) -> tuple[Explanation, ...]:
    try:
        joints, proven = likeliest(situation, locality, k, deadline)
    except TooLarge:
        notes.append("The explanations are left out: their exact probabilities need more memory.")
        return ()
    if not proven:
        notes.append(
            "The search for explanations ran out of time. Their probabilities are exact, "
            "but likelier ones may have been missed."
        )
    done = {
        situation.findings.diagram.events[name]: state for name, state in situation.findings.forced.items()
    }
    explanations = []
    try:
        paths = list(causal_paths(situation, [states for _, states in joints]))
    except TooLarge:
        notes.append("The causal paths are left out: they need more memory.")
        paths = [()] * len(joints)
    for (log, states), ways in zip(joints, paths, strict=True):
        basics = {situation.basics[at]: state for at, state in sorted(states.items())} | done
        faults = {
            event.name: event.states[state] if event.states else True
            for event, state in basics.items()
            if event.basic and state != normal_state(event)
        }
        explanations.append(Explanation(faults, min(1.0, math.exp(log)), ways))
    return tuple(explanations)
