"""The Diagnose page. Its answer comes in parts, the quickest first."""

from collections import defaultdict
from collections.abc import Container
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from ..data.observations import event_names, observations
from ..diagnosis import Diagnosis, diagnose, relevant, troubleshoot, what_if
from ..diagnosis.dialogue import with_plan
from ..diagnosis.repair.planning import problem_of
from ..display import text
from ..display.diagnosis import decision, detail_tables
from ..display.flowchart import write_plan
from ..display.graph import shade
from ..display.layout import fitted_layout, route
from ..display.pictures import draw
from ..display.repair import percent, what_if_view
from ..display.report import PICTURE_EVENTS, write_report
from ..display.tables import View, case_table
from ..inference import Posterior, query
from ..model import BaseDiagram, Condition, Event, ModelError, TooLarge
from . import cases
from .request import Messages, Request, html, shown

_FAULTS, _ROWS, _PRINTED_STEPS = 8, 6, 25
_EXACT_SECONDS = 0.4


def asked(request: Request) -> dict[str, Any]:
    """The case, as the keywords of a query."""
    return {"evidence": request.evidence, "sources": cases.sources(request)}


def problem(request: Request) -> Condition | None:
    """What the repairs are to clear, if that is not all the symptoms."""
    return problem_of(request.diagram, request["problem"]) if request["problem"] else None


def diagnosis(request: Request) -> Messages:
    diagram, case, fix = request.diagram, asked(request), request["fix"]
    found = diagnose(diagram, tests=(), **case)  # weighing every check can wait
    looks = shading(found.posterior)
    yield _verdict(found) | ({} if fix else {"shading": looks, "isPartial": True})
    if request["focus"]:
        yield {"layout": fitted_layout(_part(request, found), request["aspect"] or 1.5)}
    rest = _rest(request, found.posterior)
    if fix:
        names = [*found.posterior, *(rest if rest and rest.method == "exact" else ())]
        after = what_if(diagram, fix=fix, targets=names, **case)
        facts, tables = what_if_view(after, _ROWS)
        clears = [fact for fact in facts if fact[0] == "Clears"]
        yield {"shading": shading(after), "panels": {"what-if": shown(View(clears, tables))}}
    else:
        yield {"shading": looks + (shading(rest) if rest else [])}
    if request.evidence or request["details"]:
        found = with_plan(found, problem(request))
        if not found.plan and found.faults.method == "exact":
            weighed = diagnose(diagram, k=0, **case)
            notes = dict.fromkeys([*found.notes, *weighed.notes])
            found = replace(found, next_tests=weighed.next_tests, notes=tuple(notes))
        yield _advice(found)
    if (matches := cases.similar(request)) is not None:
        yield {"panels": {"similar": html("similar.html", matches=matches, table=case_table(matches))}}


def priors(request: Request) -> Messages:
    """The shading of the Model page."""
    with suppress(ModelError):  # a prior is missing, as the page's list of slips says
        if found := _rest(request, ()):
            yield {"shading": shading(found)}


def _rest(request: Request, known: Container[str]) -> Posterior | None:
    """The events that a diagnosis does not need: exact if that is quick, else estimated, else left out."""
    if names := [name for name in event_names(request.diagram, None) if name not in known]:
        ask = partial(query, request.diagram, targets=names, **asked(request))
        with suppress(TooLarge):
            return ask(method="exact", seconds=_EXACT_SECONDS)
        with suppress(TooLarge):
            return found if (found := ask(method="gibbs", tolerance=0.05, seconds=1)).converged else None
    return None


def _advice(found: Diagnosis) -> dict[str, Any]:
    [card] = [card for card in decision(found) if card.heading == "What to do next"]
    details = View(text.facts(found.faults, found.notes)[1:], detail_tables(found, _ROWS))
    return {"panels": {"next": html("next.html", card=card, step=found.next_step), "method": shown(details)}}


def shading(posterior: Posterior) -> list[tuple[str, dict[str, Any]]]:
    """For each event its colour, the figure on it, and the probability of each state."""
    found, is_estimate = [], posterior.method != "exact"
    seen = observations(posterior.diagram, posterior.evidence.items())[1]
    for name in posterior:
        event = posterior.diagram.events[name]
        shares = [posterior.belief(name, state)[0] for state in range(event.size)]
        abnormal, (label, probability) = posterior.abnormal(name), _headline(event, shares)
        look = {
            "abnormal": abnormal,
            "fill": shade(abnormal),
            "figure": f"{label} {share(probability, is_estimate)}".lstrip(),
            "states": [[one, share(one, is_estimate)] for one in shares],
            "seen": seen.get(name),
        }
        found.append((name, look))
    return found


def _headline(event: Event, shares: list[float]) -> tuple[str, float]:
    """The likeliest way of being abnormal; of a circumstance, being true or its likeliest state."""
    ways = defaultdict[str, float](float)
    for state in event.abnormal if event.role != "context" else range(not event.states, event.size):
        if event.cuts and event.role != "context":
            ways["high" if event.passed(state).operator.startswith(">") else "low"] += shares[state]
        else:
            ways[text.state_text(event, state) if event.states or not state else ""] += shares[state]
    return max(ways.items(), key=lambda way: way[1])


def share(probability: float, is_estimate: bool) -> str:
    """As `percent`, but an exact probability keeps its digits however small it is.

    >>> [share(one, False) for one in (0.374, 0.0042, 3.1e-6)], share(0.374, True)
    (['37%', '0.42%', '3.1e-06'], '≈37%')
    """
    if is_estimate or not 1e-15 < probability < 0.01:
        said = percent(probability, is_estimate)
        return "≈" * (is_estimate and said[0].isdigit()) + said
    return f"{100 * probability:.2g}%" if probability >= 1e-4 else text.chance(probability, 2)


def _verdict(found: Diagnosis) -> dict[str, Any]:
    events, is_estimate = found.faults.diagram.events, found.faults.method != "exact"
    faults = sorted(
        (
            (part.belief(name, state)[0], events[name].label(state), events[name])
            for part in (found.faults, found.caused_faults)
            for name in list(part)[:_FAULTS]
            for state in events[name].abnormal
        ),
        key=lambda one: -one[0],
    )
    has_evidence = bool(found.faults.evidence or found.faults.contributions)
    explanations = found.explanations if has_evidence else ()
    parts = {
        "cards": [card for card in decision(found) if has_evidence and card.heading != "What to do next"],
        "faults": [(*one, share(one[0], is_estimate)) for one in faults[:_FAULTS] if one[0]],
        "explanations": [(one, share(one.probability or one.odds, False)) for one in explanations],
    }
    return {
        "panels": {name: html(f"{name}.html", **parts) for name in ("verdict", "faults", "explanations")},
        "paths": [[route(path) for path in one.paths] for one in explanations],
        "suspect": found.suspect,
    }


def _part(request: Request, found: Diagnosis) -> BaseDiagram:
    if not (request["focus"] and found.faults.evidence):
        return request.diagram
    return relevant(request.diagram, limit=PICTURE_EVENTS // 2, posterior=found.posterior, whole=True)


def diagnosis_file(request: Request) -> Messages:
    """The report, the troubleshooting tree or the shaded picture."""
    diagram, case, what = request.diagram, asked(request), request["what"]

    def write(path: Path) -> None:
        if what == "tree":
            steps = None if path.suffix == ".html" else _PRINTED_STEPS
            return write_plan(troubleshoot(diagram, problem=problem(request), steps=steps, **case), path)
        found = diagnose(diagram, **case)
        if what == "report":
            similar = cases.similar(request)
            return write_report(
                with_plan(found, problem(request)), path, title=request.title("Diagnosis"), cases=similar
            )
        part, collapse = _part(request, found), () if request["focus"] else request["collapse"] or ()
        after = request["fix"] and what_if(diagram, fix=request["fix"], targets=list(found.posterior), **case)
        draw(part, path, after or found.posterior, collapse=collapse)

    yield request.download({"tree": "-tree", "report": "-diagnosis"}.get(what, "-picture"), write)
