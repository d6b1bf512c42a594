"""A diagnosis as one HTML page that needs no script, no font and no network."""

import os
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

import jinja2
from markupsafe import Markup

from ..atomic import replacing
from ..data.observations import subject
from ..diagnosis import Diagnosis, relevant
from ..diagnosis.dialogue import with_plan
from ..inference import Posterior
from ..model import BaseDiagram, CausalKitError, TooLarge
from . import text
from .diagnosis import decision, detail_tables, explanation_tables, fault_tables, reading
from .graph import to_graphviz
from .pictures import inline_svg
from .tables import PastCase, case_table

PAGES = (".html", ".htm")
PICTURE_EVENTS = 40
"""Of a larger diagram, a page shows the part that the evidence leaves in play."""
TABLE_EVENTS = 15
_FAULTS = 6


def write_report(
    diagnosis: Diagnosis,
    path: str | os.PathLike[str],
    *,
    title: str = "Diagnosis",
    cases: Sequence[PastCase] | None = None,
) -> None:
    """Write a self-contained HTML page: what probably failed, how sure that is, what to do next, and why.

    `cases` are past cases to list, as `CaseEvidence.similar` or `CaseBase.retrieve` gives them.
    """
    if not isinstance(diagnosis, Diagnosis):
        raise CausalKitError(
            f"a report is made from the result of diagnose, not a {type(diagnosis).__name__}"
        )
    if cases is not None and not (
        isinstance(cases, Sequence) and all(hasattr(one, "scores") for one in cases)
    ):
        raise CausalKitError(f"cases= takes the result of similar or retrieve, not a {type(cases).__name__}")
    check_name(path)
    with replacing(path) as draft:
        draft.write(html("report.html", title=title, **parts_of(diagnosis, cases)).encode())


def check_name(path: str | os.PathLike[str]) -> None:
    """A slip must not put a report in the place of a model."""
    if Path(path).suffix.lower() not in PAGES:
        raise CausalKitError(f"the name of the report must end in .html, and {str(path)!r} does not")


def html(template: str, **parts: object) -> str:
    return templates().get_template(template).render(parts)


def streamed(template: str, **parts: object) -> Iterator[str]:
    return templates().get_template(template).generate(parts)


def parts_of(diagnosis: Diagnosis, cases: Sequence[PastCase] | None = None) -> dict[str, object]:
    """The decision, what was seen, and the tables behind it. Bits and conflict are kept for the `details`."""
    diagnosis, faults = with_plan(diagnosis), diagnosis.faults
    tables = [*fault_tables(diagnosis, _FAULTS), *explanation_tables(diagnosis, TABLE_EVENTS)]
    return {
        "cards": decision(diagnosis),
        "facts": [*_seen(faults), *(("Note", note) for note in diagnosis.notes)],
        "tables": tables if cases is None else [*tables, case_table(cases)],
        "method": [line for line in text.facts(faults) if line[0] != "Evidence"],
        "details": detail_tables(diagnosis, TABLE_EVENTS),
        **figure(diagnosis.posterior),
    }


def _seen(posterior: Posterior) -> list[tuple[str, str]]:
    """The abnormal readings with their descriptions, and the normal ones by name."""
    diagram, abnormal, normal = posterior.diagram, [], []
    for key, value in posterior.evidence.items():
        event, weights = subject(diagram, key)[1], posterior.findings.weights.get(key)
        if isinstance(key, str) and event.role != "context" and weights and weights[event.normal]:
            normal.append(key if value is False else text.finding(key, value))
        else:
            abnormal.append(reading(diagram, key, value))
    return [
        ("Seen", ", ".join(abnormal) or "nothing abnormal"),
        *[("Normal", ", ".join(normal))] * bool(normal),
    ]


def figure(posterior: Posterior) -> dict[str, object]:
    """The `picture` of a result, and a `caption` if that is not the whole diagram."""
    part: BaseDiagram = posterior.diagram
    size, caption = len(posterior.diagram.events), ""
    try:
        if size > PICTURE_EVENTS:
            part = relevant(part, limit=PICTURE_EVENTS, posterior=posterior)
            caption = f"The {len(part.events):,} of {size:,} events that matter most to this evidence."
        if not part.events:
            return {"caption": f"No picture: there are {size:,} events, and no evidence to choose a part by."}
        # Graphviz has escaped the names in it.
        return {"picture": Markup(inline_svg(to_graphviz(part, posterior))), "caption": caption}
    except TooLarge as error:
        return {"caption": f"No picture: {error}."}


@cache
def templates() -> jinja2.Environment:
    found = jinja2.Environment(
        loader=jinja2.PackageLoader("causalkit.display", "."),
        autoescape=True,
        finalize=lambda value: value if isinstance(value, Markup) else text.printable(value),
        trim_blocks=True,
        lstrip_blocks=True,
    )
    found.filters.update(chance=text.chance)
    return found
