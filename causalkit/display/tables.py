"""What the tables of a result say. The terminal, the report and the notebook each set them in their way."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from . import text
from .text import Belief, chance, counted

if TYPE_CHECKING:
    from ..diagnosis.results import Conflict, Diagnosis, Explanation, NextTest
    from ..inference.posterior import Posterior

_MOST_PATHS = 8
_MOST_TESTS = 5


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


def posterior_tables(posterior: "Posterior", top: int | None = None) -> list[Table]:
    """Basic events and then the others, each likeliest first."""
    events = posterior.diagram.events
    ranked = list(posterior.ranked())
    groups = {
        "Faults": [name for name in ranked if events[name].basic],
        "Other events": [name for name in ranked if not events[name].basic],
    }
    return [event_table(title, posterior, names, top) for title, names in groups.items() if names]


def event_table(
    title: str, posterior: "Posterior", names: Sequence[str], top: int | None = None, *, normal: bool = True
) -> Table:
    """A row for each event, or for each of its states; beside a basic event stands its prior.

    Without `normal`, first states are left out, and the rows are ranked each on its own.
    """
    events, shown = posterior.diagram.events, names[:top]
    with_priors = any(events[name].basic for name in shown)
    rows = []
    for name in shown:
        event, beliefs = events[name], text.beliefs(posterior, name)
        priors = event.prior[-len(beliefs) :] if event.prior else [None] * len(beliefs)
        states = list(zip(beliefs, priors, strict=True))
        mark = " (set)" if name in posterior.do else " (observed)" if name in posterior.evidence else ""
        if mark and event.states:
            states = [max(states, key=lambda pair: pair[0].mean)]
        elif not normal and event.states:
            del states[0]
        for belief, prior in states:
            cells = [f"{name}: {belief.state}{mark}" if belief.state else name + mark, chance(belief.mean)]
            cells += [text.span(belief.interval)] if belief.interval else []
            cells += ["" if prior is None else chance(prior)] * with_priors
            rows.append(Row(cells, belief, prior))
    if not normal:
        rows.sort(key=lambda row: -row.bar.mean if row.bar else 0)
    headers = [
        "event",
        "probability",
        *["interval"] * (posterior.method != "exact"),
        *["prior"] * with_priors,
    ]
    return Table(title, headers, rows, range(1, len(headers)), _more(len(names) - len(shown), "event"))


def fault_table(faults: "Posterior", top: int | None = None) -> Table:
    """The faults of a diagnosis, less those that were found or set to be normal."""
    fixed = {*faults.evidence, *faults.do}
    names = [name for name in faults if name not in fixed or faults.abnormal(name) > 0]
    return event_table("Faults", faults, names, top, normal=False)


def diagnosis_tables(diagnosis: "Diagnosis", top: int | None = None) -> list[Table]:
    tables = [fault_table(diagnosis.faults, top)]
    if diagnosis.explanations:
        tables.append(_explanations(diagnosis.explanations, top))
    if diagnosis.next_tests:
        tables.append(_tests(diagnosis.next_tests, top and min(top, _MOST_TESTS)))
    if diagnosis.conflict and len(diagnosis.conflict.readings) > 1:
        tables.append(_conflict(diagnosis.conflict, top))
    return tables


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


def _explanations(explanations: Sequence["Explanation"], top: int | None) -> Table:
    rows = []
    for explanation in explanations:
        paths = [str(path) for path in explanation.paths[: top and _MOST_PATHS]]
        paths += _more(len(explanation.paths) - len(paths), "path")
        if explanation.leaks:
            paths.append(
                f"best explained by a leak, a cause outside the model: {', '.join(explanation.leaks)}"
            )
        probability = explanation.probability
        rows.append(Row([explanation, chance(probability)], Belief(None, probability, None), details=paths))
    total = chance(sum(explanation.probability for explanation in explanations), 3)
    footer = [f"Each means these faults and no other. Together they have probability {total}."]
    return Table("Likeliest explanations", ["faults", "probability"], rows, [1], footer)


def _tests(tests: Sequence["NextTest"], top: int | None) -> Table:
    rows = [
        Row(
            [test.event, f"{test.information:.3g}", f"{test.cost:g}", f"{test.score:.3g}"],
            details=list(_outcome_lines(test)),
        )
        for test in tests[:top]
    ]
    headers = ["check", "bits", "cost", "bits per cost"]
    return Table("What to check next", headers, rows, [1, 2, 3], _more(len(tests) - len(rows), "test"))


def _outcome_lines(test: "NextTest") -> Iterator[str]:
    for outcome in test.outcomes:
        moves = (
            f"{change.fault} {chance(change.before, 2)} -> {chance(change.after, 2)}"
            for change in outcome.changes
            if change.fault != test.event and chance(change.before, 2) != chance(change.after, 2)
        )
        result = f"{text.value_text(outcome.value)} ({chance(outcome.probability, 2)})"
        yield f"if {result}: {', '.join(islice(moves, 2)) or 'no other fault moves'}"


def _conflict(conflict: "Conflict", top: int | None) -> Table:
    rows = [
        Row(
            [
                text.finding(one.event, one.value),
                chance(one.prior),
                chance(one.given_others),
                f"{one.conflict:+.2f}",
            ]
        )
        for one in conflict.readings[:top]
    ]
    footer = [*_more(len(conflict.readings) - len(rows), "reading"), verdict(conflict)]
    return Table(
        "How the readings fit",
        ["reading", "alone", "given the others", "conflict, bits"],
        rows,
        [1, 2, 3],
        footer,
    )


def verdict(conflict: "Conflict") -> str:
    # Independent readings measure 0 but for rounding.
    whole = "conflict" if conflict.measure >= 0.005 else "fit together"
    line = f"As a whole the readings {whole} ({round(conflict.measure, 2) + 0.0:+.2f} bits)."
    if suspect := conflict.suspect:
        line += f" The one to doubt is {text.finding(suspect.event, suspect.value)}."
    return line


def _more(count: int, noun: str) -> list[str]:
    return [f"... and {counted(count, f'more {noun}')}"] if count else []
