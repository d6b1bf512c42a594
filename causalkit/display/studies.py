"""What is shown of a curve, an uncertainty and a whole study."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from ..model import Compare, Condition, Event
from . import text
from .tables import Row, Table, View, _more
from .text import Belief, chance, counted

if TYPE_CHECKING:
    from ..reliability import Curve, Importance, Study, Uncertainty
    from ..reliability.studies import MainCutSets

_CURVE_ROWS = 7


def _given(result: "Curve | Uncertainty") -> list[tuple[str, str]]:
    given = {"Evidence": result.evidence, "Set": result.do}
    return [("Event", str(result.event)), *((key, text.findings(one)) for key, one in given.items() if one)]


def _percent(share: float) -> str:
    return f"{100 * share:.3g}%"


def curve_view(curve: "Curve", top: int | None) -> View:
    facts = [
        *_given(curve),
        ("Average", f"{chance(curve.mean, 6)} from 0 to {curve.hours.max():g} h"),
        ("Peak", f"{chance(curve.peak, 6)} at {curve.peak_time:.6g} h"),
    ]
    if not curve.diagram.laws.timed:
        facts.append(("Note", "No number in the model has a failure law, so nothing changes with time."))
    count = len(curve.hours)
    shown = (
        np.linspace(0, count - 1, count if top is None or count <= top else _CURVE_ROWS).round().astype(int)
    )
    rows = [Row([f"{curve.hours[at]:.6g}", chance(float(curve.probabilities[at]), 6)]) for at in shown]
    return View(
        facts, [Table("Over time", ["hours", "probability"], rows, [0, 1], _more(count - len(rows), "time"))]
    )


def uncertainty_view(found: "Uncertainty", top: int | None) -> View:
    dropped = found.trials - len(found.samples)
    facts = [
        *_given(found),
        *text.mission(found.diagram),
        ("Draws", f"{found.trials:,}" + f", less {dropped:,} that rule out the evidence" * bool(dropped)),
        ("Nominal", chance(found.nominal)),
        ("Mean", f"{chance(found.mean)}, with a standard error of {found.mean_error:.2g}"),
    ]
    if found.error_factor:
        assumed = f"Numbers with no stated range have their odds within a factor of {found.error_factor:g}"
        facts.append(("Assumed", f"{assumed}, nine times in ten."))
    if found.stays_on_top is not None:
        facts.append(("On top", f"{found.suspects[0].fault}, in {_percent(found.stays_on_top)} of the draws"))
    rows = [
        Row([f"{q:.0%}", chance(found.quantile(q)), text.span(found.interval(q), 3)])
        for q in (0.05, 0.5, 0.95)
    ]
    tables = [Table("Percentiles", ["percentile", "probability", "95% confidence"], rows, [0, 1, 2])]
    tables += _diagnosis_tables(found, top) if found.suspects else []
    rows = [
        Row(
            [
                one.name,
                f"{one.low:.3g}",
                f"{one.high:.3g}",
                chance(one.at_low),
                chance(one.at_high),
                _percent(one.share),
            ]
        )
        for one in found.drivers[:top]
    ]
    headers = ["number", "its 5%", "its 95%", "P at 5%", "P at 95%", "share"]
    footer = _more(len(found.drivers) - len(rows), "number")
    return View(
        facts, tables + [Table("What drives the spread", headers, rows, range(1, 6), footer)] * bool(rows)
    )


def _diagnosis_tables(found: "Uncertainty", top: int | None) -> list[Table]:
    rivals = [
        Row(
            [one.fault, *map(chance, (one.nominal, one.low, one.high)), _percent(one.on_top)],
            Belief(None, one.nominal, (one.low, one.high)),
        )
        for one in found.suspects[:top]
    ]
    changes = [
        Row([one.name, f"{one.nominal:.3g}", f"{one.value:.3g}", one.fault]) for one in found.reversals[:top]
    ]
    rest = _more(len(found.reversals) - len(changes), "number")
    footer = rest if changes else ["No one number does, within its 5% to 95%."]
    more = _more(len(found.suspects) - len(rivals), "fault")
    return [
        Table("Suspects", ["fault", "nominal", "5%", "95%", "on top"], rivals, range(1, 5), more),
        Table(
            "What would change the top suspect", ["number", "now", "past", "new top"], changes, [1, 2], footer
        ),
    ]


def sections(study: "Study", top: int | None) -> dict[str, View]:
    """The parts of a study, by their titles."""
    facts = [*text.mission(study.diagram), *[("Set", text.findings(study.do))] * bool(study.do)]
    facts += [("Analysed", str(study.event)), *(("Note", note) for note in study.notes)]
    found = {"Top events": View(facts, [_top_table(study, top)])}
    if study.cut_sets:
        found["Cut sets"] = View([], [_cut_set_table(study.cut_sets)])
    if study.importance:
        found["Importance"] = View([], [_importance_table(study.importance, study.fussell_vesely, top)])
    if study.curve:
        found["Over time"] = View(
            [one for one in curve_view(study.curve, 1).facts if one[0] in ("Average", "Peak")], []
        )
    if study.uncertainty:
        own, tables = uncertainty_view(study.uncertainty, top)
        found["Uncertainty"] = View([one for one in own if one[0] in ("Draws", "Mean", "Assumed")], tables)
    return found


def study_view(study: "Study", top: int | None) -> View:
    parts = sections(study, top).values()
    return View(
        [fact for one in parts for fact in one.facts], [table for one in parts for table in one.tables]
    )


def _top_table(study: "Study", top: int | None) -> Table:
    events, tops = study.diagram.events, study.tops
    initiators = [name for name in dict.fromkeys(one.initiator for one in tops) if name]
    rates = {name: events[name].frequency for name in initiators if name in events}
    columns: dict[str, list[object]] = {
        "sequence" if initiators else "event": [_top_label(events, one.event) for one in tops],
        "probability": [chance(one.probability, 6) for one in tops],
        "interval": [text.span(one.interval) if one.interval else "" for one in tops],
        "frequency": ["" if one.frequency is None else f"{one.frequency:.4g}" for one in tops],
        "given": [one.initiator or "" for one in tops],
    }
    columns = {header: cells for header, cells in columns.items() if any(cells)}
    rows = [Row(cells) for cells in zip(*columns.values(), strict=True)][:top]
    footer = _more(len(tops) - len(rows), "sequence" if initiators else "event")
    for name, rate in rates.items():
        about = f" ({events[name].description})" if rate is not None and events[name].description else ""
        footer += [] if rate is None else [f"{name} has a frequency of {rate:g}{about}."]
    right = range(1, len(columns) - bool(initiators))
    return Table("Sequences" if initiators else "Top events", list(columns), rows, right, footer)


def _top_label(events: Mapping[str, Event], top: Condition) -> str:
    """An interval of a reading is given as it is typed: `pressure < 6 bar`."""
    if isinstance(top, Compare) and top.operator == "=" and (event := events[top.event]).cuts:
        return event.label(event.index(str(top.value)))
    return str(top)


def _cut_set_table(sets: "MainCutSets") -> Table:
    rows = [
        Row(
            [
                (", ".join(cut.names) or "(no failure)") + cut.when,
                "" if cut.probability is None else chance(cut.probability),
                _percent(share),
            ],
            Belief(None, share, None),
        )
        for cut, share in zip(sets.listed, sets.shares, strict=True)
    ]
    footer = ["A share is the probability of the set, given the event."]
    if others := sets.count - len(rows):
        part = "at most " * (not sets.is_exact) + _percent(sets.left_out)
        footer.append(
            f"Left out: {counted(others, 'cut set')}, and with them {part} of the event's probability."
        )
    if sets.omits_links:
        footer.append("The probabilities leave link strengths out; the shares do not.")
    return Table("Main cut sets", ["members", "probability", "share"], rows, [1, 2], footer)


def _importance_table(ranking: "Importance", shares: Mapping[str, float] | None, top: int | None) -> Table:
    found, events = list(ranking.rows()), ranking.diagram.events
    found = [row for row in found if abs(row[2].birnbaum) > 1e-12 * ranking.probability]
    rows = []
    for name, state, one in found[:top]:
        event = events[name]
        label = event.label(event.index(state) if event.states else int(state == "true"))
        # A certain fault is in no cut set.
        share = [] if shares is None else [f"{shares.get(label, 0):.4g}" * (one.probability < 1)]
        others = (f"{value:.4g}" for value in (one.criticality, one.birnbaum, one.raw, one.rrw))
        shown = name if state == "true" and not event.states else f"{name}: {state}"
        rows.append(Row([shown, f"{one.probability:.4g}", *share, *others]))
    headers = ["fault", "probability", "Fussell-Vesely", "criticality", "Birnbaum", "RAW", "RRW"]
    footer = _more(len(found) - len(rows), "fault")
    if shares is None:
        headers.remove("Fussell-Vesely")
    else:
        footer.append("Fussell-Vesely is the share of the cut sets' summed probability that holds the fault.")
    footer.append("Criticality is the share of the event's probability that goes if the fault cannot happen.")
    return Table("Importance", headers, rows, range(1, len(headers)), footer)
