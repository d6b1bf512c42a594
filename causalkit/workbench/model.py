"""The model: what every page knows of it, its picture, and the Model page's text."""

import difflib
import re
from codecs import BOM_UTF8
from pathlib import Path
from typing import Any

from ..adapters import files as formats
from ..adapters.rules import format_rules
from ..adapters.text import encoded, read_text
from ..data.observations import repair_names
from ..diagnosis.repair.planning import has_repairs
from ..display import text
from ..display.layout import fitted_layout, layout
from ..display.pictures import FORMATS, draw
from ..model import CausalKitError, Event, ModelError, Snapshot, TooLarge, lint
from . import cases
from .files import MOST_UPLOAD, Conflict, Files, digest, write_unchanged
from .request import Messages, Request, parsed

_MOST_PROBLEMS = 200


def about(request: Request) -> Messages:
    """The files, and then the events. A model with an error still has a page on which to mend it."""
    files = request.files
    yield {
        "files": {
            "name": ", ".join(path.name for path in files.sources or files.model),
            "key": str(files.model[0].resolve()),
            "target": files.target and files.target.name,
            "isNew": files.is_new,
            "readOnly": files.read_only,
            "journal": files.journal and files.journal.name,
            "cases": files.cases and files.cases.name,
            "addsCases": files.may_write(files.cases),
            "mostUpload": MOST_UPLOAD,
        }
    }
    diagram = request.diagram
    yield {
        "events": [_event(diagram, event) for event in diagram.events.values() if not event.part_of],
        "groups": list(diagram.groups),
        "hasRepairs": has_repairs(diagram),
    }
    yield {"details": cases.details(request)}


def _event(diagram: Snapshot, event: Event) -> dict[str, Any]:
    repaired = diagram.events[repair_names(diagram, event.name)[0]]
    return {
        "name": event.name,
        "role": event.role,
        "description": event.description,
        "tag": event.tag,
        "states": event.states or ["no", "yes"],
        "stateTexts": [text.state_text(event, state) for state in range(event.size)],
        "order": event.ascending,
        "failures": [str(event.passed(one)) if event.cuts else event.label(one) for one in event.abnormal],
        "normal": event.normal,
        "isReading": bool(event.cuts),
        "unit": event.unit,
        "isFault": event.role == "fault" or event.fault,
        "canRepair": repaired.role == "fault" or event.fault,
        "isSymptom": event.role == "effect" and bool(event.cost or event.cuts or event.name in diagram.ends),
    }


def ping(_: Request) -> Messages:
    """Like every job, it tells the page which version of the model is on disk."""
    yield from ()


def picture(request: Request) -> Messages:
    """A page keeps the direction that it first gets, so that its picture does not turn by itself."""
    diagram, collapse = request.diagram, request["collapse"] or ()
    try:
        if request["isDownward"] is None:
            yield {"layout": fitted_layout(diagram, request["aspect"] or 1.5, collapse)}
        else:
            yield {"layout": layout(diagram, collapse, request["isDownward"])}
    except TooLarge:
        advice = "On the Diagnose page, search for an event, observe it, and choose “Draw only what matters”."
        raise TooLarge(f"the model is too large to draw whole. {advice}") from None


def source(request: Request) -> Messages:
    """The rule text on disk, or that of a model in another format."""
    files = request.files
    yield {
        "source": {
            "text": _rules(files.sources, files.encoding, files.mission_time),
            "version": request.version,
            "isNew": files.is_new,
        }
    }


def convert(request: Request) -> Messages:
    yield {"text": _rules((request.upload(),), None, None)}


def _rules(paths: tuple[Path, ...], encoding: str | None, mission_time: float | None) -> str:
    if not paths:
        return ""
    if Files.is_rules(paths):
        return re.sub(r"\r\n?", "\n", read_text(paths[0], encoding))
    draft = None if paths[1:] else formats.drafted(paths[0], encoding, mission_time)
    return draft or format_rules(formats.load(paths, encoding=encoding, mission_time=mission_time))


def check(request: Request) -> Messages:
    """The error in a text, or else its likely slips and where its events are defined."""
    try:
        diagram = parsed(request["text"], request.files.mission_time).diagram
    except ModelError as error:
        yield {"isValid": False, "problems": [{"kind": "error", "line": error.line, "text": error.message}]}
        return
    missing = map(diagram.missing_prior, diagram.without_prior)
    slips = [
        *((slip.place and slip.place.line, slip.message) for slip in lint(diagram)),
        *((error.line, error.message) for error in missing),
    ]
    links = sum(link.cause is not None for own in diagram.plain_into.values() for link in own)
    sizes = {"event": len(diagram.events), "link": links, "loop": len(diagram.loops)}
    yield {
        "isValid": True,
        "problems": [{"kind": "slip", "line": at, "text": said} for at, said in slips[:_MOST_PROBLEMS]],
        "summary": ", ".join(text.counted(count, noun) for noun, count in sizes.items()),
        "lines": [[name, place.line] for name in diagram.events if (place := diagram.place(name))],
    }


def save(request: Request) -> Messages:
    """Write `text` over the version `base`. In a conflict, say how the file differs from the text."""
    files, rules = request.files, request["text"]
    if (target := files.target) is None:
        raise CausalKitError("there is no rule file to save to; start the workbench with -o FILE.rules")
    is_windows = target.exists() and "\r\n" in read_text(target, files.encoding)
    data = encoded(rules.replace("\n", "\r\n") if is_windows else rules, files.encoding)
    if not files.encoding and target.exists() and target.read_bytes().startswith(BOM_UTF8):
        data = BOM_UTF8 + data
    try:
        write_unchanged(target, data, request["base"])
    except Conflict as error:
        theirs = _rules((target,), files.encoding, None).splitlines()
        changes = difflib.unified_diff(theirs, rules.splitlines(), "on disk", "your text", n=1, lineterm="")
        yield {"conflict": str(error), "changes": "\n".join(changes)}
    else:
        yield {"saved": digest([data])}


def export(request: Request) -> Messages:
    """The model in another format, or its picture."""
    diagram, collapse = request.diagram, request["collapse"] or ()
    if f".{request['format']}" in FORMATS:
        yield request.download("", lambda path: draw(diagram, path, collapse=collapse))
    else:
        yield request.download("", lambda path: formats.save(diagram, path))
