"""The whole diagnosis: what failed, why, and what to check next."""

import math
from collections.abc import Iterable
from contextlib import suppress
from datetime import timedelta
from typing import Any

from ..collector import collector_paused
from ..data.observations import Evidence, event_names
from ..inference import Budget, Effort, Findings, Likelihood, Posterior, Source, Timing, gather, present
from ..model import BaseDiagram, Event, EvidenceError, TooLarge, linted
from ..model.errors import checked_count
from .conflict import conflict
from .explaining import explanations
from .information import next_tests
from .locality import Locality
from .results import Conflict, Diagnosis, NextTest
from .situation import Situation

_SMALL = 100
"""Up to this many events, the posterior also covers the effects on which no evidence depends."""
_PICTURE_SECONDS = 2.0


def diagnose(
    diagram: BaseDiagram,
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
    now: Any = None,
    ahead: float | timedelta = 0,
) -> Diagnosis:
    """Rank the faults, find the `k` likeliest explanations, and weigh the next tests and the conflict.

    `tests` names the events that can be checked; by default those with a cost, or all if none has one.
    `method`, `tolerance` and `seed` decide how the faults' probabilities are found, as in `query`. The other
    parts are always exact: what does not fit in memory or in `seconds` is left out, and `notes` says so.
    With `now`, all is estimated, and a `story` with `k` alternatives takes the place of those parts.
    """
    checked_count(k, "k")
    timing = Timing.checked(now, ahead)
    effort = Effort.checked(method, tolerance, seconds, seed, timed=timing is not None)
    if timing and tests is not None:
        raise EvidenceError("next tests are not weighed with onset times; leave out tests or now")
    with Budget(effort.seconds):
        snapshot = linted(diagram)
        findings, events = gather(snapshot, evidence, likelihood, do, sources, timing), snapshot.events
        if timing:
            return _from_onsets(findings, effort, k)
        if tests is None:
            tests = [name for name, event in events.items() if event.cost] or None
        fixed = {*findings.evidence, *findings.forced}
        candidates = [events[name] for name in event_names(snapshot, tests) if name not in fixed]
        situation = Situation(findings, effort.longest)
        is_exact = _is_within_reach(situation, effort)
        notes: list[str] = []
        with Budget.share(1 / 4):  # before an estimate, which may take all the time that is left
            likeliest = explanations(situation, k, False, notes) if k and not is_exact else ()
        posterior = _posterior(situation, effort._replace(whole=is_exact))
        faults = posterior.select(snapshot.faults).ranked()
        priors = {name: _prior(events[name]) for name in faults}
        if not is_exact:
            note = "Next tests and conflict are left out: exact answers are out of reach."
            return Diagnosis(faults, priors, likeliest, (), None, posterior, (note, *notes))
        with collector_paused():
            with Budget.share(1 / 4):
                clash = _conflict(situation, notes)
            with Budget.share(2 / 3):
                likeliest = explanations(situation, k, True, notes) if k else ()
            ranked = _tests(situation, Locality(situation), candidates, notes)
    return Diagnosis(faults, priors, likeliest, ranked, clash, posterior, tuple(notes))


def _from_onsets(findings: Findings, effort: Effort, k: int) -> Diagnosis:
    from ..inference import timed_histories
    from .story import story

    diagram = findings.diagram
    shown = [
        name
        for name, event in diagram.events.items()
        if event.basic or event.fault or len(diagram.events) <= _SMALL
    ]
    posterior, histories = timed_histories(findings, shown, effort)
    faults = posterior.select(diagram.faults).ranked()
    priors = {name: _prior(diagram.events[name]) for name in faults}
    return Diagnosis(faults, priors, (), (), None, posterior, story=story(posterior, histories, k))


def _is_within_reach(situation: Situation, effort: Effort) -> bool:
    """Whether the evidence has an exact answer.

    Unless nothing else will do, half the time is kept for an estimate.
    """
    with (
        suppress(*[TooLarge] * (effort.method != "exact")),
        Budget.share(1 if effort.method == "exact" else 0.5),
    ):
        if situation.log_evidence == -math.inf:
            raise situation.findings.impossible()
        return True
    return False


def _posterior(situation: Situation, effort: Effort) -> Posterior:
    """Of the faults, and of the events that a picture needs unless those put exactness out of reach."""
    findings, diagram, answer = situation.findings, situation.diagram, situation.evaluator.answer
    used = diagram.ancestors(findings.weights, findings.forced)
    shown = [
        name
        for name, event in diagram.events.items()
        if event.basic or event.fault or len(diagram.events) <= _SMALL or name in used
    ]
    if effort.method in ("gibbs", "approx") or not effort.whole:
        return present(findings, answer(findings.weights, shown, effort), effort)
    try:
        answers = answer(findings.weights, shown, Effort("exact", seconds=_PICTURE_SECONDS))
    except TooLarge:
        needed = [*diagram.faults, *diagram.caused_faults]
        answers = answer(findings.weights, needed, Effort("exact", seconds=effort.seconds))
    return present(findings, answers, effort)


def _prior(event: Event) -> Any:
    assert event.prior
    return dict(zip(event.states, event.prior, strict=True)) if event.states else event.prior[1]


def _conflict(situation: Situation, notes: list[str]) -> Conflict | None:
    try:
        return conflict(situation)
    except TooLarge:
        notes.append("The conflict is left out: its exact value needs more time or memory.")
        return None


def _tests(
    situation: Situation, locality: Locality, events: list[Event], notes: list[str]
) -> tuple[NextTest, ...]:
    tests, missed = next_tests(situation, locality, events) if events else ([], 0)
    if missed:
        notes.append(
            f"{missed:,} of the {len(events):,} possible tests were not weighed, for lack of time or memory, "
            "and one of them may be better. Allow more seconds, or name the tests that can be made."
        )
    return tuple(tests)
