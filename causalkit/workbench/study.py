"""The Study page."""

from functools import lru_cache

from ..adapters.rules import parse_condition
from ..display.pages import fragment, write_study
from ..reliability import Study, study
from .request import Messages, Model, Request


def analysis(request: Request) -> Messages:
    found = _studied(request.model, request["event"] or "")
    yield {"html": fragment(found), "event": str(found.event)}


def analysis_file(request: Request) -> Messages:
    found = _studied(request.model, request["event"] or "")
    yield request.download("-study", lambda path: write_study(found, path, title=request.title("Study")))


@lru_cache(1)
def _studied(model: Model, typed: str) -> Study:
    diagram = model.diagram
    return study(diagram, (diagram.find(typed) or parse_condition(typed, diagram)) if typed.strip() else None)
