"""The Incidents page: a journal's incidents one by one, each with all that its replay needs."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TypeVar

from ..adapters.journal import follow_journal, journal_pieces
from ..data.cells import quantity
from ..diagnosis import Incident, incidents, watch
from ..diagnosis.journals import diagnosed
from ..display.incidents import incident_view, lanes, write_incidents
from ..display.layout import route
from ..display.repair import described
from ..inference import Budget, progress, time_text
from ..model import CausalKitError, Compare
from .diagnose import share
from .request import Messages, Request, html

_Item = TypeVar("_Item")
_ROWS = 6
_SECONDS = 5
"""For one incident. One that needs longer is marked as rough, and does not hold up the list."""
_WORDS = ("time", "tag", "event", "end", "unit", "timezone", "encoding")


def journal(request: Request) -> Messages:
    yield from map(_message, _incidents(request, is_newest_first=True))
    yield {}  # for the warnings about a journal with no incident


def follow(request: Request) -> Messages:
    if request.files.journal is None:
        raise CausalKitError("to follow a journal, start the workbench with --journal FILE")
    pieces = _cancellable(follow_journal(request.files.journal, **_options(request)))
    yield from map(_message, watch(request.diagram, pieces, gap=_gap(request)))


def journal_file(request: Request) -> Messages:
    title = request.title("Incidents")
    yield request.download("-incidents", lambda path: write_incidents(_incidents(request), path, title))


def _incidents(request: Request, is_newest_first: bool = False) -> Iterator[Incident]:
    """Splitting is quick, and tells how much there is to diagnose."""
    pieces = _cancellable(journal_pieces(_path(request), **_options(request)))
    found = list(incidents(request.diagram, pieces, gap=_gap(request), lazy=True, seconds=_SECONDS))
    count = len(found)
    if not is_newest_first:
        found.reverse()  # they are taken from the end, so that each is freed once it has been sent
    with progress("Diagnosing") as report:
        for done, incident in enumerate(diagnosed(found.pop() for _ in range(count)), 1):
            report(done / count, f"{done:,} of {count:,} incidents")
            yield incident


def _path(request: Request) -> Path:
    if path := request.upload() if request["upload"] else request.files.journal:
        return path
    raise CausalKitError("choose a journal first")


def _options(request: Request) -> dict[str, Any]:
    given = request["options"] or {}
    words = {key: given.get(key, "").strip() or None for key in _WORDS}
    words["encoding"] = words["encoding"] or (None if request["upload"] else request.files.encoding)
    return words | {"dayfirst": {"day": True, "month": False}.get(given.get("dates", ""))}


def _gap(request: Request) -> float | None:
    if not (typed := (request["options"] or {}).get("gap", "").strip()):
        return None
    if (found := quantity(typed)) is None or found[1] not in ("", "s"):
        raise CausalKitError(f"the quiet that ends an incident is a number of seconds, not {typed!r}")
    return found[0]


def _cancellable(pieces: Iterable[_Item]) -> Iterator[_Item]:
    for piece in pieces:
        Budget.current().check()
        yield piece


def _seen(incident: Incident) -> Iterator[tuple[str, object]]:
    """Its evidence without the times. An alarm that could mean several states is left out."""
    for key, value in incident.evidence.items():
        if isinstance(key, Compare):  # an event with states that stayed silent, and so kept this one
            yield key.event, key.value
        elif not (event := incident.diagram.events[key]).states:
            yield key, "no" if value is False else "yes"
        elif len(event.abnormal) == 1:
            yield key, event.states[next(iter(event.abnormal))]


def _message(incident: Incident) -> dict[str, Any]:
    cause, rows, found = incident.cause, list(lanes(incident)), incident.diagnosis
    events = incident.diagram.events
    summary = {
        "start": time_text(incident.start),
        "firstOut": incident.first_out,
        "cause": described(events[cause.fault], cause.label) if cause else "No fault found",
        "probability": share(cause.probability, True) if cause else "",
        "isRough": not (found and found.faults.converged),
        "alarms": [alarm.event for alarm in incident.alarms],
        "standing": [alarm.event for alarm in incident.standing],
        "evidence": list(_seen(incident)),
    }
    keys = ("label", "kind", "event", "when", "seconds")
    steps = [{key: row[key] for key in keys} | {"paths": [*map(route, row["paths"])]} for row in rows]
    page = html("incident.html", lanes=rows, **incident_view(incident, _ROWS)._asdict())
    return {"incident": summary | {"steps": steps, "html": page}}
