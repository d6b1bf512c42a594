"""What the facts and tables of each result say.

The terminal, the report and the notebook each set them in their way.
"""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import astuple, dataclass, fields
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from . import text
from .text import Belief, chance, counted

if TYPE_CHECKING:
    from ..inference import Posterior
    from ..learning import Fitted
    from ..reliability import CutSets, Importance


class Row(NamedTuple):
    cells: Sequence[object]
    bar: Belief | None = None
    prior: float | None = None
    """Marked on the bar."""
    details: Sequence[str] = ()
    """Lines that belong under the row."""


@dataclass(frozen=True)
class Table:
    title: str
    headers: Sequence[str]
    rows: Sequence[Row]
    right: Sequence[int] = ()
    """The columns that hold numbers."""
    footer: Sequence[str] = ()


class PastCase(Protocol):
    """What is shown of a retrieved case."""

    @property
    def id(self) -> Hashable: ...
    @property
    def similarity(self) -> float: ...
    @property
    def decision(self) -> Any: ...
    @property
    def scores(self) -> Mapping[str, float | None]: ...
    @property
    def case(self) -> Mapping[str, Any]: ...


class View(NamedTuple):
    facts: Sequence[tuple[str, str]]
    """Lines, each with its heading."""
    tables: Sequence[Table]


def view(result: Any, top: int | None = None) -> View:
    """What to show of a result, with at most `top` events in a table.

    It goes by name, so as to import nothing.
    """
    return _VIEWS[type(result).__name__](result, top)


def _posterior_view(posterior: "Posterior", top: int | None) -> View:
    events, ranked = posterior.diagram.events, list(posterior.ranked())
    titles = {"fault": "Faults", "effect": "Other events", "context": "Contexts"}
    groups = {title: [name for name in ranked if events[name].role == role] for role, title in titles.items()}
    tables = [event_table(title, posterior, names, top) for title, names in groups.items() if names]
    return View(text.facts(posterior), tables)


def event_table(
    title: str, posterior: "Posterior", names: Sequence[str], top: int | None = None, *, normal: bool = True
) -> Table:
    """A row for each event, or for each of its states; beside a basic event stands its prior.

    Without `normal`, normal states are left out, and the rows are ranked each on its own.
    """
    events, shown = posterior.diagram.events, names[:top]
    with_priors = any(events[name].prior for name in shown)
    is_described = any(events[name].description for name in shown)
    rows = []
    for name in shown:
        event, beliefs = events[name], text.beliefs(posterior, name)
        mark = " (set)" if name in posterior.do else " (observed)" if name in posterior.evidence else ""
        states = [state for state in beliefs if normal or state != event.normal]
        for state in [max(beliefs, key=lambda state: beliefs[state].mean)] if mark else states:
            belief, prior = beliefs[state], event.prior[state] if event.prior else None
            cells = [f"{name}: {belief.state} {event.unit}".rstrip() + mark if belief.state else name + mark]
            cells += [event.description] * is_described
            # More nines than its interval bears out would make an estimate look certain.
            mean = (
                min(belief.mean, 0.9999) if belief.interval and belief.interval[0] < 0.9999 else belief.mean
            )
            cells += [chance(mean), *([text.span(belief.interval)] if belief.interval else [])]
            rows.append(Row(cells + ["" if prior is None else chance(prior)] * with_priors, belief, prior))
    if not normal:
        rows.sort(key=lambda row: -row.bar.mean if row.bar else 0)
    headers = [
        "event",
        *["description"] * is_described,
        "probability",
        *["interval"] * (posterior.method != "exact"),
        *["prior"] * with_priors,
    ]
    numbers = range(1 + is_described, len(headers))
    return Table(title, headers, rows, numbers, _more(len(names) - len(shown), "event"))


def fault_table(faults: "Posterior", top: int | None = None, title: str = "Faults") -> Table:
    """The faults of a diagnosis, less those that were found or set to be normal."""
    fixed = {*faults.evidence, *faults.do}
    names = [name for name in faults if name not in fixed or faults.abnormal(name) > 0]
    return event_table(title, faults, names, top, normal=False)


def _cut_set_view(sets: "CutSets", top: int | None) -> View:
    orders = ", ".join(f"{count:,} of order {order}" for order, count in sets.by_order.items())
    facts = [("Event", str(sets.event)), ("Cut sets", f"{sets.count:,}" + f": {orders}" * bool(orders))]
    facts += text.mission(sets.diagram)
    if sets.omits_links:
        facts.append(
            (
                "Note",
                "The probabilities leave link strengths out: each set can cause the event, but need not.",
            )
        )
    rows = [
        Row(
            [
                "" if cut.probability is None else chance(cut.probability),
                cut.order,
                (", ".join(cut.names) or "(no failure)") + cut.when,
            ]
        )
        for cut in sets[:top]
    ]
    title = f"The {len(rows):,} likeliest" if len(rows) < sets.count else "Likeliest first"
    return View(facts, [Table(title, ["probability", "order", "members"], rows, [1])] * bool(rows))


def _importance_view(ranking: "Importance", top: int | None) -> View:
    found, events = list(ranking.rows()), ranking.diagram.events
    rows = [
        Row(
            [
                name if state == "true" and not events[name].states else f"{name}: {state}",
                *(f"{value:.5g}" for value in astuple(measures)),
            ]
        )
        for name, state, measures in found[:top]
    ]
    headers = ["fault", *(field.name for field in fields(found[0][2]))] if found else ["fault"]
    footer = _more(len(found) - len(rows), "fault")
    table = Table("Importance", headers, rows, range(1, len(headers)), footer)
    return View(
        [(f"P({ranking.event})", chance(ranking.probability, 6)), *text.mission(ranking.diagram)], [table]
    )


def _fit_view(fitted: "Fitted", top: int | None) -> View:
    held, steps = fitted.held_out, counted(len(fitted.objective) - 1, "iteration")
    advice = "allow more iterations" if fitted.objective else "fit the result again"
    verdict = "none; there are too few records" if fitted.objective else "none for a journal"
    if held:
        worse = "; the old numbers foresee them better" * (held.after < held.before)
        verdict = (
            f"{held.records:,} records, with a log loss of {-held.before:.4g} "
            f"before and {-held.after:.4g} after{worse}"
        )
    facts = [
        ("Records", f"{fitted.records:,}"),
        *[("Ignored columns", ", ".join(fitted.ignored))] * bool(fitted.ignored),
        *text.mission(fitted),
        *[
            ("Objective", f"{first:.2f} to {fitted.objective[-1]:.2f} in {steps}")
            for first in fitted.objective[:1]
        ],
        ("Converged", "yes" if fitted.converged else "NO; " + advice),
        ("Held out", verdict),
        *[("Note", note) for note in fitted.notes],
    ]
    rows = [
        Row(
            [
                "" if one.before is None else chance(one.before),
                chance(one.after),
                f"{one.records:,.0f}",
                one.parameter,
            ]
        )
        for one in fitted.estimates[:top]
    ]
    table = Table("Largest changes first", ["before", "after", "records", "parameter"], rows, [2])
    return View(facts, [table] if rows else [])


_VIEWS: dict[str, Callable[[Any, int | None], View]] = {
    "Posterior": _posterior_view,
    "Diagnosis": lambda *args: resolve_name("causalkit.display.diagnosis:diagnosis_view")(*args),
    "Explanations": lambda *args: resolve_name("causalkit.display.diagnosis:explanations_view")(*args),
    "WhatIf": lambda *args: resolve_name("causalkit.display.repair:what_if_view")(*args),
    "Plan": lambda *args: resolve_name("causalkit.display.repair:plan_view")(*args),
    "Diagnosability": lambda *args: resolve_name("causalkit.display.repair:diagnosability_view")(*args),
    "Incident": lambda *args: resolve_name("causalkit.display.incidents:incident_view")(*args),
    "CutSets": _cut_set_view,
    "Importance": _importance_view,
    "Curve": lambda *args: resolve_name("causalkit.display.studies:curve_view")(*args),
    "Uncertainty": lambda *args: resolve_name("causalkit.display.studies:uncertainty_view")(*args),
    "Study": lambda *args: resolve_name("causalkit.display.studies:study_view")(*args),
    "Fitted": _fit_view,
    "Discovered": lambda *args: resolve_name("causalkit.display.learning:discovery_view")(*args),
    "Evaluation": lambda *args: resolve_name("causalkit.display.learning:evaluation_view")(*args),
}


def case_table(cases: Sequence[PastCase]) -> Table:
    """Each case with its decision, and its value and score for each attribute of the query."""
    rows = []
    for one in cases:
        decision = "?" if one.decision is None else text.value_text(one.decision)
        values = (
            "?" if score is None else f"{text.value_text(one.case[name])} ({score:.2f})"
            for name, score in one.scores.items()
        )
        rows.append(Row([one.id, f"{one.similarity:.3f}", decision, *values]))
    headers = ["case", "similarity", "decision", *(cases[0].scores if cases else ())]
    footer = [] if cases else ["No past case records any of these attributes."]
    return Table("Similar cases", headers, rows, [1], footer)


def _more(count: int, noun: str) -> list[str]:
    return [f"... and {counted(count, f'more {noun}')}"] if count else []
