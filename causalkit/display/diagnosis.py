"""What is shown of a diagnosis: the decision in plain words, and the tables behind it."""

from collections.abc import Iterator, Sequence
from itertools import islice, pairwise
from typing import TYPE_CHECKING, NamedTuple

from . import text
from .incidents import story_tables
from .repair import amount, described, instruction, percent
from .tables import Row, Table, View, _more, fault_table
from .text import Belief, chance

if TYPE_CHECKING:
    from ..diagnosis.explaining import Explanations
    from ..diagnosis.results import Conflict, Diagnosis, Explanation, NextTest
    from ..diagnosis.trees import Tree
    from ..model import Snapshot

_MOST_LINES = 20
_MOST_TESTS = _MOST_NAMED = 5
_SURENESS = (
    (0.99, "Almost certain"),
    (0.9, "Very likely"),
    (0.6, "Likely"),
    (0.4, "About even"),
    (0.0, "Uncertain"),
)
_RIVAL = 0.1


class Card(NamedTuple):
    """One part of the decision."""

    heading: str
    answer: str
    reason: str = ""


def decision(diagnosis: "Diagnosis") -> list[Card]:
    """What probably failed, how sure that is, what to do next, and any reading to doubt."""
    cards = [*_verdict(diagnosis), _advice(diagnosis)]
    if diagnosis.conflict and (odd := diagnosis.conflict.suspect):
        reason = f"The other readings give it a chance of {percent(odd.given_others)}."
        cards.append(
            Card("Reading to doubt", reading(diagnosis.faults.diagram, odd.event, odd.value), reason)
        )
    return cards


def reading(diagram: "Snapshot", key: object, value: object) -> str:
    finding = text.finding(key, value)
    return described(diagram.events[key], finding) if isinstance(key, str) else finding


def _verdict(diagnosis: "Diagnosis") -> list[Card]:
    """Each fault is given one number here: the probability that it is present, alone or with others."""
    faults, events, plan = diagnosis.faults, diagnosis.faults.diagram.events, diagnosis.plan
    heading, suspect, is_estimate = "What probably failed", diagnosis.suspect, faults.method != "exact"
    if not (faults.findings.weights or faults.findings.onsets or faults.do):
        return [Card(heading, "Nothing has been observed yet", "The figures below are the priors.")]
    shares = {
        (name, events[name].label(state)): part.belief(name, state)[0]
        for part in (faults, diagnosis.caused_faults)
        for name in part
        for state in events[name].abnormal
    }
    if plan and plan.repaired:
        shares = {(name, name): share for name, share in plan.suspects.items()}
        heading, suspect = "What is probably still wrong", next(iter(plan.suspects), None)
        is_estimate = plan.error is not None
    ranked = sorted(shares, key=shares.__getitem__, reverse=True)
    named = [key for key in ranked if shares[key] > 0.5] or [key for key in ranked if key[1] == suspect]
    # Where no root cause is suspected, a fault that has causes may still be likely enough to name.
    named = named or [key for key in ranked[:1] if not events[key[0]].basic and shares[key] >= _RIVAL]
    if not named:
        return [Card(heading, "No fault in the model", "The readings point to none.")]

    def listed(keys: Sequence[tuple[str, str]]) -> str:
        return ", ".join(f"{key[1]} {percent(shares[key], is_estimate)}" for key in keys)

    labels = [described(events[name], label) for name, label in named[:_MOST_NAMED]]
    what = Card(heading, "; ".join([*labels, *_more(len(named) - len(labels), "fault")]))
    lowest = shares[named[-1]]
    sure = next(word for least, word in _SURENESS if lowest >= least) + ": "
    sure += listed(named[:_MOST_NAMED]) if named[1:] else percent(lowest, is_estimate)
    least = min(_RIVAL, lowest / 2)
    rivals = [key for key in ranked if key not in named and shares[key] >= least][:3]
    reason = f"Also possible: {listed(rivals)}." if rivals else "No other fault comes near."
    return [what, Card("How sure that is", sure + " (an estimate)" * is_estimate, reason)]


def _advice(diagnosis: "Diagnosis") -> Card:
    heading, plan, faults = "What to do next", diagnosis.plan, diagnosis.faults
    events = faults.diagram.events
    if diagnosis.solved_by:
        return Card(heading, "Nothing", f"The repair of {diagnosis.solved_by} solved the problem.")
    if plan and plan.next:
        step, unit = plan.next, plan.cost_unit
        reason = f"It costs {amount(step.cost, unit)}"
        if step.kind == "repair":
            share = sum(branch.probability for branch in step.branches if branch.outcome == "gone")
            reason += f", and its chance of solving the problem is {percent(share, plan.error is not None)}"
        about = "about " * (plan.error is not None)
        reason += f". The expected cost of the whole job is {about}{amount(plan.expected_cost, unit)}."
        return Card(heading, instruction(events[step.event], step.kind), reason)
    if plan:
        return Card(heading, "Look beyond the model", plan.dead_end)
    if diagnosis.settled:
        sure = [events[name] for name in faults if faults.abnormal(name) > 0.5]
        todo = "; ".join(instruction(event, "repair") for event in sure[:_MOST_NAMED])
        return Card(heading, todo, "No check is likely to change the diagnosis.")
    if not diagnosis.next_tests:
        return Card(heading, "No check is proposed", " ".join(diagnosis.notes[:1]))
    event, cost = events[diagnosis.next_tests[0].event], diagnosis.next_tests[0].cost
    reason = "Of all checks, it tells most about the faults."
    if event.cost:
        reason = f"It costs {amount(cost, event.cost_unit)}, and of all checks it tells most for its cost."
    return Card(heading, instruction(event, "check"), reason)


def decision_facts(diagnosis: "Diagnosis") -> list[tuple[str, str]]:
    return [
        (card.heading, card.answer + f". {card.reason}" * bool(card.reason)) for card in decision(diagnosis)
    ]


def diagnosis_view(diagnosis: "Diagnosis", top: int | None) -> View:
    tables = [*fault_tables(diagnosis, top), *explanation_tables(diagnosis, top)]
    facts = [*decision_facts(diagnosis), *text.facts(diagnosis.faults, diagnosis.notes)]
    return View(facts, [*tables, *detail_tables(diagnosis, top)])


def fault_tables(diagnosis: "Diagnosis", top: int | None) -> list[Table]:
    """The root causes, and the faults that have causes in the model. A kind that it lacks has no table."""
    if not (caused := diagnosis.caused_faults):
        return [fault_table(diagnosis.faults, top)]
    roots = [fault_table(diagnosis.faults, top)] if diagnosis.faults else []
    return [*roots, fault_table(caused, top, "Faults that have causes in the model")]


def explanations_view(found: "Explanations", top: int | None) -> View:
    return View([("Note", note) for note in found.notes], [_explanations(found[:top], [()] * len(found))])


def explanation_tables(diagnosis: "Diagnosis", top: int | None) -> list[Table]:
    """The explanations, if there are any, each with one tree from its faults to the symptoms."""
    if diagnosis.story:
        return story_tables(diagnosis.story, top)
    diagram, found = diagnosis.faults.diagram, diagnosis.explanations
    trees, drawn = list[list[str]](), dict[object, object]()
    for one in found:
        first, tree = drawn.setdefault(one.tree, one), one.beyond(found[0]) if top and trees else one.tree
        lines = _tree_lines(diagram, tree)
        lines = lines[: top and _MOST_LINES] + _more(len(lines[_MOST_LINES:]) if top else 0, "line")
        if tree != one.tree:
            lines.insert(
                0, "where it differs from the first:" if lines else "by some of the ways of the first"
            )
        if one.leaks:
            lines.append(f"best explained by a leak, a cause outside the model: {', '.join(one.leaks)}")
        trees.append([f"the symptoms come about as for {first}"] if first is not one and lines else lines)
    return [_explanations(found, trees, "no root cause" if diagram.caused_faults else "")] if found else []


def _explanations(found: Sequence["Explanation"], details: Sequence[Sequence[str]], none: str = "") -> Table:
    shares = [one.odds if one.probability is None else one.probability for one in found]
    rows = [
        Row(
            [none if none and not one.labels else one, chance(share)],
            Belief(None, share, None),
            details=lines,
        )
        for one, share, lines in zip(found, shares, details, strict=False)
    ]
    header, footer = "odds against the best", ["Each means these faults and no other."]
    if all(one.probability is not None for one in found):
        header = "probability, with no other fault"
        footer[0] += f" Together they have probability {chance(sum(shares), 3)}."
        footer.append("A fault's own probability is higher, since it counts every explanation that it is in.")
    return Table("Likeliest explanations", ["faults", header], rows, [1], footer)


def _tree_lines(diagram: "Snapshot", tree: "Tree") -> list[str]:
    """A line for each chain. The symptoms that follow straight from one event share a line."""
    lines, was_leaf_at = list[str](), None
    for (depth, chain), (following, _) in pairwise([*tree, (0, ())]):
        last = described(diagram.events[chain[-1]]) if chain[-1] in diagram.events else chain[-1]
        is_leaf = len(chain) == 1 and following <= depth
        if is_leaf and was_leaf_at == depth:
            lines[-1] += f", {last}"
        else:
            lines.append("   " * depth + "-> " * bool(depth) + " -> ".join([*chain[:-1], last]))
        was_leaf_at = depth if is_leaf else None
    return lines


def detail_tables(diagnosis: "Diagnosis", top: int | None) -> list[Table]:
    """The checks in bits, and the conflict."""
    diagram, tables = diagnosis.faults.diagram, []
    if diagnosis.next_tests:
        is_advice = not (diagnosis.plan or diagnosis.settled)
        title = "What to check next" if is_advice else "What each check would tell"
        tables.append(_tests(diagram, title, diagnosis.next_tests, top and min(top, _MOST_TESTS)))
    if diagnosis.conflict and len(diagnosis.conflict.readings) > 1:
        tables.append(_conflict(diagram, diagnosis.conflict, top))
    return tables


def _tests(diagram: "Snapshot", title: str, tests: Sequence["NextTest"], top: int | None) -> Table:
    rows = [
        Row(
            [
                described(diagram.events[test.event]),
                f"{test.information:.3g}",
                f"{test.cost:g}",
                f"{test.score:.3g}",
            ],
            details=list(_outcome_lines(test)),
        )
        for test in tests[:top]
    ]
    headers = ["check", "bits", "cost", "bits per cost"]
    return Table(title, headers, rows, [1, 2, 3], _more(len(tests) - len(rows), "test"))


def _outcome_lines(test: "NextTest") -> Iterator[str]:
    for outcome in test.outcomes:
        moves = (
            f"{change.label} {chance(change.before, 2)} -> {chance(change.after, 2)}"
            for change in outcome.changes
            if change.fault != test.event and chance(change.before, 2) != chance(change.after, 2)
        )
        result = f"{text.value_text(outcome.value)} ({chance(outcome.probability, 2)})"
        yield f"if {result}: {', '.join(islice(moves, 2)) or 'no other fault moves'}"


def _conflict(diagram: "Snapshot", conflict: "Conflict", top: int | None) -> Table:
    rows = [
        Row(
            [
                reading(diagram, one.event, one.value),
                chance(one.prior),
                chance(one.given_others),
                f"{round(one.conflict, 2) + 0.0:+.2f}",
            ]
        )
        for one in conflict.readings[:top]
    ]
    # Independent readings measure 0 but for rounding.
    whole = "conflict" if conflict.measure >= 0.005 else "fit together"
    verdict = f"As a whole the readings {whole} ({round(conflict.measure, 2) + 0.0:+.2f} bits)."
    if suspect := conflict.suspect:
        verdict += f" The one to doubt is {text.finding(suspect.event, suspect.value)}."
    footer = [*_more(len(conflict.readings) - len(rows), "reading"), verdict]
    headers = ["reading", "alone", "given the others", "conflict, bits"]
    return Table("How the readings fit", headers, rows, [1, 2, 3], footer)
