"""Stories and incidents: as tables, as one line each, and as a page of timelines."""

import os
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from ..atomic import replacing
from ..inference import seconds_between, time_text
from ..model.errors import listed
from . import text
from .tables import Row, Table, View, fault_table
from .text import Belief, counted

if TYPE_CHECKING:
    from ..diagnosis.journals import Incident
    from ..diagnosis.results import Path, Story

_MOST_PATHS, _REPORT_ROWS = 12, 8


def story_tables(story: "Story", top: int | None) -> list[Table]:
    rows = []
    for cause in story.causes:
        paths = [str(path) for path in cause.paths[: top and _MOST_PATHS]]
        paths += [f"... and {len(cause.paths) - len(paths):,} more"] * (len(paths) < len(cause.paths))
        began = f"began about {_about(cause.began)} ({_about(cause.earliest)} to {_about(cause.latest)})"
        cells = [cause.label, f"{cause.probability:.2f}", len(cause.paths)]
        rows.append(Row(cells, Belief(None, cause.probability, None), details=[began, *paths]))
    footer = [] if story.causes else ["No fault is needed to explain what was seen."]
    if story.unexplained:
        footer.append(f"Not explained, and put down to a leak: {', '.join(story.unexplained)}.")
    if story.alternatives[1:]:
        stories = (f"{one} ({one.probability:.0%})" for one in story.alternatives)
        footer.append(f"Behind the alarms, roughly: {'; '.join(stories)}.")
    tables = [Table("What happened", ["fault", "probability", "alarms"], rows, [1, 2], footer)]
    coming = [
        Row(
            [
                one.label,
                f"{one.probability:.0%}",
                f"{_span(one.seconds)} ({_span(one.soonest)} to {_span(one.latest)})",
            ]
        )
        for one in story.coming[:top]
    ]
    return tables + [Table("What may come next", ["event", "roughly", "in about"], coming, [1])] * bool(
        coming
    )


def incident_view(incident: "Incident", top: int | None) -> View:
    def named(alarms: Iterable[Any]) -> str:
        return ", ".join(one.tag + f" (x{one.raises})" * (one.raises > 1) for one in alarms)

    facts = [("Start", time_text(incident.start)), ("Alarms", named(incident.alarms))]
    facts += [("Standing", named(incident.standing))] * bool(incident.standing)
    facts += [("Seen until", time_text(incident.now)), *text.timed_mission(incident.diagram)]
    tables = []
    if (diagnosis := incident.diagnosis) and diagnosis.story:
        facts.append(("Method", text.method_text(diagnosis.faults)))
        tables = [*story_tables(diagnosis.story, top), fault_table(diagnosis.faults, top)]
    return View(facts + [("Note", note) for note in incident.notes], tables)


def incident_line(incident: "Incident") -> str:
    cause, count, diagnosis = incident.cause, len(incident.alarms), incident.diagnosis
    if cause:
        share = f"{len(incident.due_to(cause))} of {counted(count, 'alarm')}"
        verdict = f"{cause.label} ({cause.probability:.2f}) accounts for {share}"
        others = [one for one in incident.causes if one is not cause]
        verdict += f"; also {listed([f'{one.label} ({one.probability:.2f})' for one in others], 3)}" * bool(
            others
        )
    else:
        verdict = f"{'no fault accounts' if diagnosis else 'no diagnosis'} for {counted(count, 'alarm')}"
    remarks = ["NOT converged"] * bool(diagnosis and not diagnosis.faults.converged) + list(incident.notes)
    line = f"{time_text(incident.start)}  first out {incident.first_out}: {verdict}"
    return text.printable("; ".join([line, *remarks]))


def write_incidents(incidents: Iterable["Incident"], path: str | os.PathLike[str], title: str) -> None:
    """One self-contained page, written as the incidents come."""
    from .report import check_name, streamed

    check_name(path)
    parts = (
        {"line": incident_line(one), "lanes": list(lanes(one)), **incident_view(one, _REPORT_ROWS)._asdict()}
        for one in incidents
    )
    with replacing(path) as draft:
        for piece in streamed("incidents.html", title=title, incidents=parts):
            draft.write(piece.encode())


def lanes(incident: "Incident") -> Iterator[dict[str, Any]]:
    """The rows of a timeline: each fault with the range of its onset, its alarms, and then the others.

    The `paths` of a row are those that led to it.
    """
    causes, start, left = incident.causes, incident.start, dict.fromkeys(incident.alarms)
    last = max(seconds_between(start, incident.alarms[-1].time), 1.0)
    # A hidden failure may be hours old, and must not squeeze the alarms into a corner.
    first = max(min([0.0, *(seconds_between(start, one.earliest) for one in causes)]), -max(last, 300.0))

    def lane(label: str, kind: str, event: str, paths: Sequence["Path"], *times: Any) -> dict[str, Any]:
        seconds = [seconds_between(start, time) for time in times]
        at, low, high = (
            f"{100 * min(max((one - first) / (last - first), 0), 1):.1f}" for one in (seconds * 3)[:3]
        )
        when = f"{'-' if seconds[0] < 0 else '+'}{_span(abs(seconds[0]))}"
        place = {"at": at, "low": low, "high": high, "when": when, "seconds": seconds[0]}
        return {"label": label, "kind": kind, "event": event, "paths": paths, **place}

    for cause in causes:
        yield lane(cause.label, "fault", cause.fault, [], cause.began, cause.earliest, cause.latest)
        for alarm in incident.due_to(cause):
            left.pop(alarm, None)
            paths = [path for path in cause.paths if path.symptom == alarm.event]
            yield lane(alarm.tag, "alarm", alarm.event, paths, alarm.time)
    for alarm in left:
        yield lane(f"{alarm.tag} (not explained)", "other", alarm.event, [], alarm.time)


def _about(time: Any) -> str:
    return time_text(float(round(time)) if isinstance(time, float) else time)


def _span(seconds: float) -> str:
    size, unit = (1, "s") if seconds < 600 else (60, "min") if seconds < 36000 else (3600, "h")
    return f"{seconds:.2g} s" if seconds < 10 else f"{seconds / size:,.0f} {unit}"
