"""What is shown of a what-if, of a plan of repairs, and of diagnosability."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from ..model import Compare, Condition, Gate, Or
from ..model.conditions import event_of
from . import text
from .tables import Row, Table, View, _more
from .text import Belief, chance

if TYPE_CHECKING:
    from ..diagnosis import Dialogue
    from ..diagnosis.counterfactual import WhatIf
    from ..diagnosis.repair.plans import Branch, Ending, Plan, Step
    from ..diagnosis.sensors import Diagnosability
    from ..model import Event

_LISTED = 4
"""Of the faults at the end of a branch."""


def described(event: "Event", label: str = "") -> str:
    """The event's name, or another label for it, with its description."""
    return (label or event.name) + f" ({event.description})" * bool(event.description)


def percent(share: float, is_estimate: bool = False) -> str:
    """Only what is certain reads as 0% or 100%, which an estimate never is.

    >>> [percent(share) for share in (0, 0.004, 0.374, 0.996, 1)]
    ['0%', 'under 1%', '37%', 'over 99%', '100%']
    """
    if (rest := min(share, 1 - share)) < 0.01 and (is_estimate or rest > 1e-12):
        return "under 1%" if share < 0.5 else "over 99%"
    return f"{share:.0%}"


def amount(cost: float, unit: str) -> str:
    return f"{cost:,.0f} {unit}".rstrip() if cost >= 100 else f"{cost:.3g} {unit}".rstrip()


def instruction(event: "Event", kind: str) -> str:
    """A step in the words of the person who takes it."""
    if kind == "repair" and event.action:
        return f"{event.action.rstrip('.')} ({event.name})"
    return f"{kind.capitalize()} {described(event)}"


def answer(plan: "Plan", step: "Step", branch: "Branch") -> str:
    if step.kind == "repair":
        return "problem gone" if branch.outcome == "gone" else "problem still there"
    if isinstance(branch.outcome, bool):
        return "yes" if branch.outcome else "no"
    event = plan.diagram.events[step.event]
    return f"{branch.outcome} {event.unit}".rstrip()


def problem_text(plan: "Plan") -> str:
    def worded(condition: Condition) -> str:
        if isinstance(condition, Gate):
            return str(condition)
        event = plan.diagram.events[event_of(condition)]
        is_any = condition == Compare(event.name, "!=", str(event.values[event.normal]))
        return described(event, f"{event.name} abnormal" if is_any else str(condition))

    return " or ".join(map(worded, plan.problem.inputs if isinstance(plan.problem, Or) else [plan.problem]))


def _ending_text(plan: "Plan", ending: "Ending", most: int = _LISTED) -> str:
    if not ending.remaining:
        return plan.dead_end.partition(".")[0]
    if len(ending.remaining) == 1 and not ending.remaining[0][1]:
        return instruction(plan.diagram.events[ending.remaining[0][0]], "repair")
    steps = [
        f"{'check and, if faulty, repair' if first else 'repair'} {name}" for name, first in ending.remaining
    ]
    return f"In turn, until solved: {'; '.join([*steps[:most], *_more(len(steps[most:]), 'fault')])}"


def plan_facts(plan: "Plan") -> list[tuple[str, str]]:
    """The next step, and what the whole is expected to cost."""
    unit, step, is_estimate = plan.cost_unit, plan.next, plan.error is not None
    if step is None:
        return [("Next", plan.dead_end)]
    todo = f"{instruction(plan.diagram.events[step.event], step.kind)}; cost {amount(step.cost, unit)}"
    cost = f"{amount(plan.expected_cost, unit)}, "
    if plan.error is not None:
        cost += f"an estimate with a standard error of {plan.error:.2g}, "
    cost += "the least possible" if plan.optimal else "the least found"
    simple, solves = amount(plan.simple_cost, unit), percent(plan.solves, is_estimate)
    return [
        ("Next", todo),
        ("Expected cost", cost),
        ("With no checks", f"{'about ' * is_estimate}{simple}, repairing in order of probability over cost"),
        ("Solved in the end", f"{solves} of cases" + " (an estimate)" * is_estimate),
    ]


def history(plan: "Plan") -> list[tuple[str, str]]:
    return [
        ("Repaired in vain", name + f"; then seen: {text.findings(seen)}" * bool(seen))
        for name, seen in plan.repaired.items()
    ]


def suspect_table(plan: "Plan", top: int | None) -> Table:
    events, digits = plan.diagram.events, 4 if plan.error is None else 2
    rows = [
        Row(
            [
                described(events[name]),
                amount(events[name].repair or 0, plan.cost_unit),
                chance(share, digits),
            ],
            Belief(None, share, None),
        )
        for name, share in list(plan.suspects.items())[:top]
    ]
    headers = ["fault", "repair", "probability" if plan.error is None else "estimated probability"]
    return Table(
        "Repairs that may help", headers, rows, [1, 2], _more(len(plan.suspects) - len(rows), "fault")
    )


def plan_view(plan: "Plan", top: int | None) -> View:
    facts = [("Problem", problem_text(plan)), ("Evidence", text.findings(plan.evidence) or "none")]
    facts += [*history(plan), *text.mission(plan.diagram), *plan_facts(plan)]
    if plan.next is None:
        return View(facts, [])
    lines = list(_lines(plan, plan.next, "", 0, 1.0))
    least = sorted((share for share, _ in lines), reverse=True)[: top and 2 * top][-1]
    rows = [row for share, row in lines if share >= least][: top and 3 * top]
    footer = [f"... and {len(lines) - len(rows):,} rarer branches"] * (len(rows) < len(lines))
    tree = Table("The plan", ["reached", "cost", "step"], rows, [0, 1], footer)
    return View(facts, [suspect_table(plan, top), tree])


def _lines(
    plan: "Plan", node: "Step | Ending", lead: str, depth: int, share: float
) -> Iterator[tuple[float, Row]]:
    from ..diagnosis.repair.plans import Ending

    lead, reached = "| " * depth + lead, percent(share, bool(depth) and plan.error is not None)
    if isinstance(node, Ending):
        yield share, Row([reached, "", lead + _ending_text(plan, node)])
        return
    yield (
        share,
        Row([reached, f"{node.cost:g}", lead + instruction(plan.diagram.events[node.event], node.kind)]),
    )
    for branch in node.branches:
        if not (isinstance(branch.then, Ending) and branch.then.solved):
            yield from _lines(
                plan, branch.then, f"if {answer(plan, node, branch)}: ", depth + 1, share * branch.probability
            )


def what_if_view(found: "WhatIf", top: int | None) -> View:
    """The events that were seen to be abnormal come first, and then those that move most."""
    events, before, ranked = found.diagram.events, found.before, []
    for name in found:
        old, event = text.beliefs(before, name), events[name]
        is_symptom = name in found.evidence and before.abnormal(name) > 0.5
        for state, belief in text.beliefs(found, name).items():
            label = event.label(state) if belief.state else name
            cells = [described(event, label), chance(old[state].mean), chance(belief.mean)]
            cells += [text.span(belief.interval)] if belief.interval else []
            ranked.append((is_symptom, abs(belief.mean - old[state].mean), Row(cells, belief)))
    ranked.sort(key=lambda one: one[:2], reverse=True)
    rows = [
        row for is_symptom, move, row in ranked if is_symptom or move > 1e-9 or not top or len(ranked) <= top
    ]
    headers = ["event", "before", "after", *["interval"] * (found.method != "exact")]
    footer = _more(len(ranked) - len(rows[:top]), "row")
    clears = [
        ("Clears", f"{described(events[name])}, with probability {_clears(found, name)}")
        for name in found
        if name in found.evidence and name not in found.do and before.abnormal(name) > 0.5
    ]
    seen, *others = text.facts(before)
    method = [(key, text.method_text(found) if key == "Method" else line) for key, line in others]
    facts = [seen, ("Then changed", text.findings(found.do)), *method, *clears[:top]]
    return View(
        facts, [Table("Before and after the change", headers, rows[:top], range(1, len(headers)), footer)]
    )


def _clears(found: "WhatIf", name: str) -> str:
    share = 1 - found.abnormal(name)
    return chance(share, 3) if found.method == "exact" else f"about {chance(share, 2)} (an estimate)"


def diagnosability_view(found: "Diagnosability", top: int | None) -> View:
    events = found.diagram.events

    def named(label: str) -> str:
        return described(events[found.events[label]], label)

    facts = [
        ("Sensors", f"{len(found.sensors):,}"),
        *text.mission(found.diagram),
        ("Noticed", f"{percent(found.coverage)} of single faults, by their priors"),
        ("Named rightly", f"about {percent(found.identified)}, by simulation"),
    ]
    unseen = [Row([named(label), chance(found.noticed[label], 3)]) for label in found.undetected]
    alike = [Row([len(group), ", ".join(map(named, group))]) for group in found.ambiguous]
    seen = [(label, share) for label, share in found.noticed.items() if label not in found.undetected]
    weak = [Row([named(label), chance(share, 3)], Belief(None, share, None)) for label, share in seen[:top]]
    score, bought = found.identified, []
    for one in found.best_sensors:
        score += one.gain
        bought.append(
            Row([described(events[one.event]), f"{one.cost:g}", f"{one.gain:+.1%}", f"{score:.1%}"])
        )
    note = ["Each comes on top of those above it. The gains are estimates."]
    tables = [
        Table("Faults that no sensor sees", ["fault", "noticed"], unseen, [1]),
        Table("Faults that cannot be told apart", ["faults", "group"], alike, [0]),
        Table("Sensors to add", ["sensor", "cost", "gain", "named rightly"], bought, [1, 2, 3], note),
        Table(
            "The other faults, least noticed first",
            ["fault", "noticed"],
            weak,
            [1],
            _more(len(seen) - len(weak), "fault"),
        ),
    ]
    return View(facts, [table for table in tables if table.rows])


def question(dialogue: "Dialogue") -> str:
    """The next step of a dialogue with the answers that it takes, or why there is none."""
    if (step := dialogue.next) is None:
        return f"{dialogue.conclusion} [undo, quit]"
    event = dialogue.diagram.events[step.event]
    todo = f"{instruction(event, step.kind)}; cost {amount(step.cost, event.cost_unit)}."
    if step.kind == "repair":
        return f"{todo} Is the problem gone? [yes, no]"
    reading = "a reading" + f" in {event.unit}" * bool(event.unit)
    return f"{todo} [{reading if event.cuts else ', '.join(event.states or ['yes', 'no'])}]"
