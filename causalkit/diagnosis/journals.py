"""An alarm journal as incidents, each with its diagnosis."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from ..data.observations import items, observations
from ..inference import Budget, Effort, Onset, cores, mission_seconds
from ..model import BaseDiagram, EvidenceError, ImpossibleEvidence, Snapshot, TooLarge, linted
from ..model.errors import listed, warn
from ..model.notebook import Result, plain
from .report import diagnose
from .results import Cause, Diagnosis
from .splitting import Alarm, Flood, Splitter

_Outcome = tuple[Diagnosis | None, tuple[str, ...]]


@dataclass(frozen=True, repr=False, eq=False)
class Incident(Result):
    """Alarms that came close together. The diagnosis is made when it is first asked for."""

    diagram: Snapshot
    flood: Flood
    settings: Mapping[str, Any] = field(default_factory=dict)
    _kept: list[_Outcome] = field(default_factory=list, init=False)

    @property
    def alarms(self) -> tuple[Alarm, ...]:
        """Each tag that was raised, once, oldest first."""
        return self.flood.alarms

    @property
    def standing(self) -> tuple[Alarm, ...]:
        """The alarms that were on already."""
        return self.flood.standing

    @property
    def start(self) -> Any:
        return self.alarms[0].time

    @property
    def now(self) -> Any:
        """The time of the diagnosis: when the incident had gone quiet, or the journal ended."""
        return self.flood.now

    @property
    def first_out(self) -> str:
        return self.alarms[0].tag

    @property
    def evidence(self) -> dict[Any, Onset | bool]:
        return self.flood.evidence

    @property
    def diagnosis(self) -> Diagnosis | None:
        """None if no history fits the alarms; `notes` then says why."""
        return self._outcome[0]

    @property
    def notes(self) -> tuple[str, ...]:
        return self._outcome[1]

    @property
    def causes(self) -> list[Cause]:
        """The faults of the story that account for some of the new alarms."""
        story = self.diagnosis and self.diagnosis.story
        return [cause for cause in (story.causes if story else ()) if self.due_to(cause)]

    @property
    def cause(self) -> Cause | None:
        """The one of `causes` that accounts for most."""
        return max(self.causes, key=lambda cause: len(self.due_to(cause)), default=None)

    def due_to(self, cause: Cause) -> list[Alarm]:
        followed = set(cause.alarms)
        return [alarm for alarm in self.alarms if alarm.event in followed]

    def to_dict(self) -> dict[str, Any]:
        """The incident in the types of JSON."""
        cause, diagnosis = self.cause, self.diagnosis
        found = {
            "start": self.start,
            "now": self.now,
            "first_out": self.first_out,
            "cause": cause and cause.label,
            "probability": cause and cause.probability,
            "accounts_for": len(self.due_to(cause)) if cause else 0,
            "alarms": [alarm._asdict() for alarm in self.alarms],
            "standing": [alarm._asdict() for alarm in self.standing],
            "converged": bool(diagnosis and diagnosis.faults.converged),
            "faults": diagnosis and dict(diagnosis.faults),
            "story": diagnosis and diagnosis.story and diagnosis.story.to_dict(),
            "notes": self.notes,
            "mission_time": mission_seconds(self.diagram) / 3600,
        }
        return dict(plain(found))

    @property
    def _outcome(self) -> _Outcome:
        # Before Python 3.12, cached_property has one lock for all instances, which would leave cores idle.
        if not self._kept:
            self._kept.append(self._diagnose())
        return self._kept[0]

    def _diagnose(self) -> _Outcome:
        """One false alarm that the model has no leak for must not cost the whole diagnosis."""
        given = self.settings.get("evidence", {})
        evidence, notes = self.evidence | given, list[str]()
        while True:
            try:
                found = diagnose(self.diagram, now=self.now, **{**self.settings, "evidence": evidence})
            except ImpossibleEvidence as error:
                if not (left_out := [key for key in error.clash if key in evidence and key not in given]):
                    raise
                notes.append(f"{left_out[-1]} is left out ({error.message}).")
                del evidence[left_out[-1]]
            except TooLarge as error:
                return None, (*notes, f"No diagnosis: {error.message}.")
            else:
                return found, tuple(notes)


def incidents(
    diagram: BaseDiagram,
    journal: pd.DataFrame | Iterable[pd.DataFrame],
    *,
    gap: float | None = None,
    alarms: Iterable[str] | None = None,
    evidence: Mapping[Any, Any] | None = None,
    lazy: bool = False,
    tolerance: float = 0.05,
    seconds: float = 60,
    seed: int = 0,
) -> Iterator[Incident]:
    """The incidents of a journal from `read_journal`, or of its pieces, in order and diagnosed on every core.

    An incident ends after `gap` seconds with no new alarm. `alarms` are the events that the journal would
    log, so that their silence is evidence: by default those that it names, and the true-or-false
    ones with a `Tag`. `evidence` holds for every incident. With `lazy`, a diagnosis waits to be asked for.
    """
    splitter = Splitter(linted(diagram), gap, alarms)
    settings = incident_settings(splitter.diagram, evidence, tolerance, seconds, seed)
    if not isinstance(journal, Iterable) or isinstance(journal, str):
        raise EvidenceError(f"incidents takes the result of read_journal, not {journal!r}")

    def found() -> Iterator[Incident]:
        for piece in [journal] if isinstance(journal, pd.DataFrame) else journal:
            yield from (Incident(splitter.diagram, flood, settings) for flood in splitter.feed(piece))
        if last := splitter.open():
            yield Incident(splitter.diagram, last, settings)

    def reported() -> Iterator[Incident]:
        yield from found() if lazy else diagnosed(found())
        if splitter.unknown:
            tags, advice = listed(splitter.unknown, 50), "causalkit journal --check-tags helps to match them"
            warn(f"the model lacks these tags of the journal, so they were ignored: {tags}. {advice}")

    return reported()


def incident_settings(
    diagram: Snapshot, evidence: Mapping[Any, Any] | None, tolerance: float, seconds: float, seed: int
) -> dict[str, Any]:
    """Checked before any work. One hard incident must not end a journal, so it is only marked."""
    Effort.checked("particles", tolerance, seconds, seed, timed=True)
    given = observations(diagram, items(evidence, "evidence"))[0]
    return {
        "evidence": given,
        "method": "particles",
        "tolerance": tolerance,
        "seconds": seconds,
        "seed": seed,
    }


def diagnosed(found: Iterable[Incident]) -> Iterator[Incident]:
    """The same incidents, diagnosed a few ahead on every core."""

    def work(incident: Incident) -> Incident:
        with budget:
            _ = incident.diagnosis
        return incident

    with Budget(progress=lambda *_: None) as budget:
        pass
    with ThreadPoolExecutor(cores(), "causalkit") as pool:
        jobs: deque[Future[Incident]] = deque()
        try:
            for incident in found:
                jobs.append(pool.submit(copy_context().run, work, incident))
                if len(jobs) > 4 * cores():
                    yield jobs.popleft().result()
            while jobs:
                yield jobs.popleft().result()
        finally:
            budget.cancel()
