"""What a notebook shows for a diagram, a graph, a posterior or a diagnosis."""

import graphviz

from ..diagnosis.results import Diagnosis
from ..inference.posterior import Posterior
from ..model import Diagram, ModelError, TooLarge
from . import report
from .graph import LAYERED_EDGES, to_graphviz
from .pictures import inline_svg
from .tables import event_table
from .text import facts


def bundle(shown: object) -> dict[str, str]:
    """The views of an object by MIME type. Evaluating a cell must not fail, or start a long layout."""
    views = {"text/plain": repr(shown)}
    try:
        if isinstance(shown, Diagram):
            if len(shown.events) + len(shown.links) > 2 * LAYERED_EDGES:
                raise TooLarge("too large to show unasked; use ck.draw, or ck.relevant for a part")
            views["image/svg+xml"] = inline_svg(to_graphviz(shown))
        elif isinstance(shown, graphviz.Digraph):
            views["image/svg+xml"] = inline_svg(shown)
        elif isinstance(shown, Posterior):
            table = event_table("", shown, list(shown), report.PICTURE_EVENTS)
            small = len(shown.diagram.events) <= report.PICTURE_EVENTS
            figure = report.figure(shown) if small else {}
            views["text/html"] = report.html("result.html", facts=facts(shown), tables=[table], **figure)
        elif isinstance(shown, Diagnosis):
            views["text/html"] = report.html("result.html", **report.parts_of(shown))
    except (ModelError, TooLarge) as error:
        views["text/plain"] += f"\n{error}"
    return views
