"""A diagnosis that goes on one step at a time."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from ..data.observations import Evidence, observations, parse_evidence, repair_names
from ..inference import Budget, Effort
from ..model import BaseDiagram, Condition, EvidenceError, Not, TooLarge, linted
from ..model.conditions import events_in
from ..model.names import fold
from .repair.planning import has_repairs, is_repairable, problem_of, symptoms, troubleshoot
from .repair.plans import Plan, Step
from .report import diagnose
from .results import Diagnosis, NextTest

_HELPED = {
    **dict.fromkeys(["y", "yes", "true", "solved", "fixed", "gone", "helped"], True),
    **dict.fromkeys(["n", "no", "false", "persists", "did not help", "didn't help", "not solved"], False),
}
_REPAIRED = re.compile(
    r"(?i)repaired\b\s*(.*?)[\s,;]*(?:\b(?:and|but)\s+)?(?:\bit\s+)?(helped|did not help|didn't help)?\.?"
)
_SHARED = ("tests", "seconds", "seed")
"""The options of `diagnose` that mean the same to `troubleshoot`, beside the findings."""


@dataclass(frozen=True)
class _State:
    diagnosis: Diagnosis
    """Of what was seen before any repair."""
    problem: Condition | None = None
    repaired: Mapping[str, Evidence] = field(default_factory=dict)
    skipped: frozenset[str] = frozenset()
    plan: Plan | None = None
    solved_by: str | None = None


class Dialogue:
    """Proposes the best step, takes its result and thinks again. `options` are those of `diagnose`.

    With repair costs it follows the plan of `troubleshoot` for `problem`, by default the first symptoms that
    are seen. Without, it asks for the check that tells most until the diagnosis is settled.
    An answer that is impossible or cannot be read raises EvidenceError, and changes nothing.
    """

    def __init__(
        self,
        diagram: BaseDiagram,
        evidence: Evidence | None = None,
        *,
        problem: Condition | None = None,
        **options: Any,
    ) -> None:
        self.diagram = linted(diagram)
        self._options: dict[str, Any] = {
            key: tuple(one) if hasattr(one, "__next__") else one for key, one in options.items()
        }
        if problem is not None:
            problem = problem_of(self.diagram, problem)
            evidence = {problem: True, **(evidence or {})}
        self._problem = problem
        with Budget(Effort.checked("auto", 0.01, options.get("seconds"), 0).seconds):
            self._states = [self._planned(_State(diagnose(self.diagram, evidence, **self._options), problem))]

    @property
    def diagnosis(self) -> Diagnosis:
        """Of the plant as it was found, with the plan from here on, less the checks that were skipped."""
        state = self._states[-1]
        found, done = state.diagnosis, [*state.repaired, *filter(None, [state.solved_by])]
        tests = tuple(test for test in found.next_tests if f"check {test.event}" not in state.skipped)
        note = f"Repaired so far: {', '.join(done)}. The diagnosis is of what was seen before that."
        found = replace(found, plan=state.plan, solved_by=state.solved_by, next_tests=tests)
        return replace(found, next_tests=(), notes=(*found.notes, note)) if done else found

    @property
    def plan(self) -> Plan | None:
        """From here on. None without repair costs or a problem, and once the problem is solved."""
        return self._states[-1].plan

    @property
    def solved(self) -> bool:
        return self._states[-1].solved_by is not None

    @property
    def next(self) -> Step | NextTest | None:
        """The step to take, with its `kind`, `event` and `cost`. If there is none, `conclusion` says why."""
        return None if self.solved else self.diagnosis.next_step

    @property
    def conclusion(self) -> str:
        """Why the dialogue is over; empty while it is not."""
        if self.solved:
            return f"The problem is solved by the repair of {self._states[-1].solved_by}."
        if self.next:
            return ""
        if self.plan:
            return self.plan.dead_end
        if self.diagnosis.settled:
            return "The fault is confirmed, and no check is likely to change that."
        return "No check is left that would tell more."

    def answer(self, text: str) -> None:
        """Take typed text: the result of the next step, an observation such as `valve=stuck` of any event,
        or `repaired NAME, and it did not help`, in which the name of the next repair may be left out.
        """
        step, text = self.next, text.strip()
        if step and step.kind == "repair" and fold(text) in _HELPED:
            return self.repair(step.event, helped=_HELPED[fold(text)])
        named = self.diagram.find(text.lower().removeprefix("not ")) or set(text[1:]) & set("=<>")
        if (told := _REPAIRED.fullmatch(text)) and not named:
            if not (told[2] and (told[1] or (step and step.kind == "repair"))):
                raise EvidenceError(
                    "say 'repaired NAME, and it helped' or 'repaired NAME, and it did not help'"
                )
            return self.repair(told[1] or (step.event if step else ""), helped=_HELPED[fold(told[2])])
        if step and step.kind == "repair" and not named:
            raise EvidenceError(f"say whether the repair solved the problem, yes or no, and not {text!r}")
        try:
            seen = parse_evidence(
                self.diagram, f"{step.event}={text}" if step and step.kind == "check" else text
            )
        except EvidenceError:
            if not named:
                raise
            seen = parse_evidence(self.diagram, text)
        return self.observe(seen)

    def observe(self, evidence: Evidence) -> None:
        """Add or correct observations of the plant as it now is."""
        state, (given, _) = self._open(), observations(self.diagram, evidence.items())
        if not state.repaired:
            found = diagnose(self.diagram, {**state.diagnosis.faults.evidence, **given}, **self._options)
            problem = state.problem
            if self._problem is None and problem is not None:  # a symptom that is taken back is no problem
                left = [
                    one
                    for one in symptoms(found.faults.findings)
                    if {*events_in(one)} <= {*events_in(problem)}
                ]
                problem = problem_of(self.diagram, None, left) if left else None
            self._states.append(self._planned(replace(state, diagnosis=found, problem=problem, plan=None)))
            return
        *earlier, (last, seen) = state.repaired.items()
        assert state.problem is not None
        if given.get(state.problem) is False or given.get(Not(state.problem)) is True:
            self._solve(replace(state, repaired=dict(earlier)), last)
        else:
            self._states.append(
                self._planned(replace(state, repaired={**state.repaired, last: {**seen, **given}}))
            )

    def repair(self, fault: str, *, helped: bool) -> None:
        """Record a repair, and whether the problem was gone after it."""
        state, event = self._open(), self.diagram.events[repair_names(self.diagram, [fault])[0]]
        if state.plan is None:
            raise EvidenceError("a repair can be followed up only with repair costs, and a symptom to watch")
        if not is_repairable(event) or event.name in state.repaired:
            raise EvidenceError(f"{event.name!r} is no fault that is still to be repaired")
        if helped:
            self._solve(state, event.name)
        else:
            self._states.append(self._planned(replace(state, repaired={**state.repaired, event.name: {}})))

    def skip(self) -> bool:
        """Pass over the next step. False if there is none."""
        if step := self.next:
            state = self._states[-1]
            self._states.append(
                self._planned(replace(state, skipped=state.skipped | {f"{step.kind} {step.event}"}))
            )
        return step is not None

    def undo(self) -> bool:
        """Take back the last answer or skip. False if there is none."""
        return len(self._states) > 1 and bool(self._states.pop())

    def _solve(self, state: _State, fault: str) -> None:
        """A repair that helps shows that its fault was there."""
        faults, failed = state.diagnosis.faults, problem_of(self.diagram, fault)
        if not faults.abnormal(fault):
            raise EvidenceError(f"the repair of {fault!r} cannot have helped, given what was seen")
        found = diagnose(self.diagram, {**faults.evidence, failed: True}, **self._options)
        self._states.append(replace(state, diagnosis=found, plan=None, solved_by=fault))

    def _open(self) -> _State:
        if self.solved:
            raise EvidenceError("the problem is solved; undo the last answer if it is not")
        return self._states[-1]

    def _planned(self, state: _State) -> _State:
        return _planned(state, {key: self._options[key] for key in _SHARED if key in self._options})


def with_plan(diagnosis: Diagnosis, problem: Condition | None = None) -> Diagnosis:
    """The diagnosis with a plan of repairs, if it has none yet and there are repair costs and a symptom."""
    if diagnosis.plan or diagnosis.solved_by:
        return diagnosis
    state = _planned(_State(diagnosis, problem), {})
    return replace(state.diagnosis, plan=state.plan)


def _planned(state: _State, options: Mapping[str, Any]) -> _State:
    findings, problem = state.diagnosis.faults.findings, state.problem
    diagram = findings.diagram
    if findings.timing and problem is not None:
        raise EvidenceError("repairs are not planned with onset times; leave out problem or now")
    if problem is None:
        if findings.timing or not (has_repairs(diagram) and (seen := symptoms(findings))):
            return state
        problem = problem_of(diagram, None, seen)
    given = {"likelihood": findings.likelihood, "do": findings.do, "sources": findings.sources, **options}
    try:
        plan = troubleshoot(
            diagram, findings.evidence, problem, repaired=state.repaired, skip=state.skipped, **given
        )
    except TooLarge as error:
        if state.repaired:
            raise
        notes = dict.fromkeys([*state.diagnosis.notes, f"There is no plan of repairs: {error}."])
        return replace(state, diagnosis=replace(state.diagnosis, notes=tuple(notes)), plan=None)
    return replace(state, problem=problem, plan=plan)
