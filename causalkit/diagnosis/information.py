"""What checking each unobserved event would tell about the faults."""

import contextlib
import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import TypeAlias

import numpy as np

from ..arrays import Floats, Ints
from ..inference import Answers, Budget, Weights, helper, kernel
from ..model import Condition, Event, TooLarge
from .locality import Locality
from .results import Change, NextTest, Outcome
from .situation import Situation

_NOTHING = 1e-13
"""Bits, or a share of a probability, that may be rounding alone."""
_CHANGES = 5
_FEWEST = 128
"""Tests that share one part of the diagram."""
_DRAWS = 1024
_LEAST_REST = 1e-4
"""An outcome that is less likely gets a run of its own, since subtraction would lose too many digits."""
_SPARE = 1e-2
"""The seconds that a run may take for sharing its plan."""

_Row: TypeAlias = tuple[Weights, float]
"""An outcome as weights, and a constant factor."""
_Outcomes: TypeAlias = dict[int, tuple[float, Floats | None]]
"""For each state, its probability and the posterior given it; None if that is what the others leave."""


def next_tests(
    situation: Situation, locality: Locality, events: Sequence[Event]
) -> tuple[list[NextTest], int]:
    """The tests, best first, and how many of `events` there was no time or no memory to weigh."""
    guesses = dict(zip([event.name for event in events], _guesses(situation, events), strict=True))
    dearest = max(event.cost or 0 for event in situation.diagram.events.values()) or 1.0

    def turn(event: Event) -> tuple[int, int]:
        """Of like promise, faults come first, then effects by position, where neighbours share a plan."""
        promise = max(1 - guesses[event.name].max(), 0.02) / (event.cost or dearest)
        return round(-math.log2(promise)), -1 if event.basic else locality.block[event.name]

    tests: dict[str, NextTest] = {}
    pending = sorted(events, key=turn)
    while pending and Budget.current().left:
        # As many tests as pay for setting up the part that they need.
        size = max(_FEWEST, len(locality.around([pending[0].name])))
        part = locality.within(locality.around(event.name for event in pending[:size]))
        size = len(pending) if part is situation else size
        with contextlib.suppress(TooLarge):
            for test in _weighed(part, pending[:size], guesses, dearest):
                tests[test.event] = test
        del pending[:size]
    useful = (tests[name] for name in guesses if name in tests and tests[name].information > _NOTHING)
    return sorted(useful, key=lambda test: -float(f"{test.score:.9e}")), len(guesses) - len(tests)


def _weighed(
    situation: Situation, events: Sequence[Event], guesses: Mapping[str, Floats], dearest: float
) -> Iterator[NextTest]:
    """Each outcome takes one run, but for one, which is what the others leave.

    That is the likeliest; or of a symptom that bears on no evidence, its presence.
    """
    above = situation.diagram.ancestors(situation.weights, situation.findings.forced)
    absent = {at: row for at, event in enumerate(events) if (row := _absence(situation, event, above))}
    usual = [1 if at in absent else int(guesses[event.name].argmax()) for at, event in enumerate(events)]
    asked = [
        (at, state) for at, event in enumerate(events) for state in range(event.size) if state != usual[at]
    ]
    # What weighs only faults and causes of the evidence widens no plan, and is planned apart from the rest.
    rounds: list[list[tuple[int, int]]] = [[], []]
    for at, state in asked:
        keys = absent[at][0] if at in absent else [events[at].name]
        rounds[not all(key in situation.position or key in above for key in keys)].append((at, state))
    found: dict[int, _Outcomes] = defaultdict(dict)
    for asked in rounds:
        again = []
        rows = [
            absent.pop(at) if at in absent else (situation.seen(events[at].name, state), 1.0)
            for at, state in asked
        ]
        for (at, state), answer in zip(asked, _given(situation, rows), strict=True):
            outcomes = found[at]
            outcomes[state] = answer
            if len(outcomes) == events[at].size - 1:
                rest = 1 - sum(probability for probability, _ in outcomes.values())
                if rest < _LEAST_REST:
                    again.append((at, usual[at]))
                    continue
                outcomes[usual[at]] = rest, None
            if len(outcomes) == events[at].size:
                yield _test(situation, events[at], found.pop(at), events[at].cost or dearest)
        rounds += [again] * bool(again)


def _absence(situation: Situation, event: Event, above: Collection[str]) -> _Row | None:
    """That a symptom is absent, as weights on its causes; None unless each of them is a plain event."""
    if event.basic or event.states or event.name in above or event.name in situation.diagram.tables:
        return None
    weights: dict[Condition, list[float]] = {}
    factor = 1.0
    for link in situation.diagram.plain_into[event.name]:
        miss = event.outcomes(link.strength)[0]
        if link.cause is None:
            factor *= miss
        elif link.cause in situation.position or link.cause in above:
            weights.setdefault(link.cause, list(situation.weights.get(link.cause, (1.0, 1.0))))[1] *= miss
        else:
            return None
    return weights, factor


def _guesses(situation: Situation, events: Sequence[Event]) -> list[Floats]:
    """Rough probabilities of each event's states, with the faults as if independent, to order the work."""
    if situation.evaluator.is_tabled:  # exact ones are cheaper than the links that draws need
        with contextlib.suppress(TooLarge), Budget.share(1 / 8) as budget:
            names = [event.name for event in events]
            [batch] = situation.evaluator.batches([situation.weights], names, seconds=budget.left)
            return [row[: event.size] for event, row in zip(events, batch.run().table[0], strict=True)]
        return [np.full(event.size, 1 / event.size) for event in events]
    parameters = situation.diagram.parameters
    values = parameters.values.copy()
    for at in situation.involved:
        fault = situation.faults[at]
        values[parameters.columns(fault.name)] = situation.posterior[at, : fault.size]
    drawn = situation.evaluator.draw(_DRAWS, np.random.default_rng(0), values)
    return [np.bincount(drawn[event.name], minlength=event.size) / _DRAWS for event in events]


def _given(situation: Situation, rows: Sequence[_Row]) -> Iterator[tuple[float, Floats]]:
    """The probability of each row's outcome, and the posterior of the faults if it is seen."""
    factors = (factor for _, factor in rows)
    for answers in _answers(situation, [weights for weights, _ in rows]) if rows else ():
        moved, table = (
            np.array([situation.position[name] for name in answers.targets.columns], int),
            answers.table,
        )
        after = np.repeat(situation.posterior[None], len(table), axis=0)
        for state in range(table.shape[2]):
            after[:, moved, state] = table[:, :, state]
        probabilities = np.exp(answers.log_evidence - situation.log_evidence).tolist()
        for probability, one, factor in zip(probabilities, after, factors, strict=False):
            yield min(1.0, probability * factor), one


def _answers(situation: Situation, rows: Sequence[Weights]) -> Iterator[Answers]:
    """For weights that are laid over the evidence: from one plan, unless that is much wider than its own."""
    given, keys = situation.weights, {key: None for row in rows for key in row}
    faults = situation.names(situation.above([*keys, *given]))
    if shared := situation.shared(keys, faults, given, len(rows), _SPARE):
        yield from shared.pieces(rows, given)
        return
    whole = [{**given, **row} for row in rows]
    for batch in situation.evaluator.batches(whole, lambda keys: situation.names(situation.above(keys))):
        yield from batch.pieces()


def _test(situation: Situation, event: Event, outcomes: _Outcomes, cost: float) -> NextTest:
    states = [state for state in sorted(outcomes) if outcomes[state][0]]
    p, tables = np.array([outcomes[one][0] for one in states]), [outcomes[one][1] for one in states]
    before, rest = situation.posterior, next((at for at, one in enumerate(tables) if one is None), -1)
    after = np.array([before if one is None else one for one in tables])
    # For each outcome, the faults that move most: how far, which, from what and to what.
    moves = np.zeros((len(states), _CHANGES + 1, 4))
    gain = _compare(before, situation.normal, p, after, rest, moves)
    results = []
    for state, probability, own in zip(states, p.tolist(), moves[:, :_CHANGES].tolist(), strict=True):
        changes = tuple([_change(situation.faults[int(at)], old, new) for move, at, old, new in own if move])
        results.append(Outcome(event.values[state], probability, changes))
    return NextTest(event.name, gain, cost, tuple(results))


@kernel
def _compare(before: Floats, normal: Ints, p: Floats, after: Floats, rest: int, moves: Floats) -> float:
    """The information in bits. The outcome `rest`, unless it is -1, is what the others leave of `before`."""
    gain, (outcomes, faults, states) = 0.0, after.shape
    for fault in range(faults):
        differs, total = False, 0.0
        for outcome in range(outcomes):
            for state in range(states):
                differs |= (
                    abs(after[outcome, fault, state] - before[fault, state]) > 1e-14 * before[fault, state]
                )
        if not differs:
            continue
        for state in range(states if rest >= 0 else 0):
            left = before[fault, state]
            for outcome in range(outcomes):
                left -= p[outcome] * after[outcome, fault, state] * (outcome != rest)
            after[rest, fault, state] = left if left >= _NOTHING * before[fault, state] else 0
            total += after[rest, fault, state]
        for state in range(states):
            if rest >= 0:
                after[rest, fault, state] /= total
            gain += _divergence(p, after, fault, state)
        for outcome in range(outcomes):
            old, new = 0.0, 0.0
            for state in range(states):
                old += before[fault, state] * (state != normal[fault])
                new += after[outcome, fault, state] * (state != normal[fault])
            _rank(moves, outcome, np.rint(abs(new - old) * 1e12), fault, min(old, 1.0), min(new, 1.0))
    return gain


@helper
def _divergence(p: Floats, after: Floats, fault: int, state: int) -> float:
    """From the outcomes' own mean, so that rounding errors enter only squared."""
    mean, total, found = 0.0, 0.0, 0.0
    for outcome in range(len(p)):
        mean, total = mean + p[outcome] * after[outcome, fault, state], total + p[outcome]
    for outcome in range(len(p)):
        joint = p[outcome] * after[outcome, fault, state]
        if joint > 0:
            found += joint * math.log2(after[outcome, fault, state] * total / mean)
    return found


@helper
def _rank(moves: Floats, outcome: int, move: float, fault: int, old: float, new: float) -> None:
    """Insert a move among the largest, after those that equal it. The last place is spare."""
    at = _CHANGES
    while at and move > moves[outcome, at - 1, 0]:
        for column in range(4):
            moves[outcome, at, column] = moves[outcome, at - 1, column]
        at -= 1
    moves[outcome, at, 0], moves[outcome, at, 1] = move, fault
    moves[outcome, at, 2], moves[outcome, at, 3] = old, new


def _change(fault: Event, before: float, after: float) -> Change:
    return Change(
        fault.name, before, after, fault.label(fault.abnormal[0]) if fault.size == 2 else fault.name
    )
