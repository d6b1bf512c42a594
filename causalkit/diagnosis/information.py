"""What checking each unobserved event would tell about the faults."""

import contextlib
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from ..inference.circuit import Floats
from ..inference.spread import draw, spread
from ..model import Event, TooLarge
from .results import Change, NextTest, Outcome
from .scenarios import batches, stacked
from .situation import Situation, table

_NOTHING = 1e-13
"""Bits, or a share of a probability, that may be rounding alone."""
_CHANGES = 5


def next_tests(situation: Situation, events: Sequence[Event], deadline: float) -> tuple[list[NextTest], int]:
    """The tests, best first, and how many of `events` there was no time or no memory to weigh.

    Each outcome takes one run, but for the likeliest, which is what the others leave.
    """
    guesses = _guesses(situation, events)
    promise = [-(1 - guess.max()) / (event.cost or 1) for event, guess in zip(events, guesses, strict=True)]
    order = np.argsort(promise, kind="stable").tolist()
    usual = [int(guess.argmax()) for guess in guesses]
    asked = [(at, state) for at in order for state in range(events[at].size) if state != usual[at]]

    tests: dict[int, NextTest] = {}
    found: dict[int, dict[int, tuple[float, Floats]]] = {at: {} for at in order}
    while asked:
        again = []
        with contextlib.suppress(TooLarge):
            answers = _given(situation, [(events[at].name, state) for at, state in asked], deadline)
            for (at, state), answer in zip(asked, answers, strict=False):
                outcomes = found[at]
                outcomes[state] = answer
                if len(outcomes) == events[at].size - 1:
                    rest = 1 - sum(chance for chance, _ in outcomes.values())
                    if rest < 0.01:  # the guess was wrong, and subtraction would lose digits
                        again.append((at, usual[at]))
                        continue
                    others = sum(chance * after for chance, after in outcomes.values())
                    left = situation.posterior - others
                    left[left < _NOTHING * situation.posterior] = 0
                    outcomes[usual[at]] = rest, left / left.sum(axis=1, keepdims=True)
                if len(outcomes) == events[at].size:
                    tests[at] = _test(situation, events[at], found.pop(at))
        asked = again
    useful = (tests[at] for at in sorted(tests) if tests[at].information > _NOTHING)
    return sorted(useful, key=lambda test: -float(f"{test.score:.9e}")), len(found)


def _guesses(situation: Situation, events: Sequence[Event]) -> list[Floats]:
    """Rough probabilities of each event's states, with the faults as if independent, to order the work."""
    circuit = situation.circuit
    chance = circuit.chance.copy()
    faults = situation.posterior[situation.is_state]
    chance[: len(faults)] = faults
    holds = spread(circuit, draw(replace(circuit, chance=chance), 16, np.random.default_rng(0)))
    share = np.bitwise_count(holds).mean(axis=1) / 64
    return [-np.diff([1, *share[circuit.planes[event.name]], 0]) for event in events]


def _given(
    situation: Situation, outcomes: Sequence[tuple[str, int]], deadline: float
) -> Iterator[tuple[float, Floats]]:
    """The probability of each outcome, and the posterior of the basic events if it is seen."""
    everyone = range(len(situation.basics))
    layout = situation.layout(everyone)
    for batch in batches(
        situation.circuit,
        lambda rows: stacked([situation.weights | situation.seen(*outcome) for outcome in outcomes[rows]]),
        len(outcomes),
        situation.nodes(everyone),
    ):
        for totals in batch.until(deadline):
            chances = np.exp(totals.log_evidence - situation.log_evidence).clip(0, 1)
            marginals = np.where(chances[:, None] > 0, totals.marginals, 0.0)
            yield from zip(chances.tolist(), table(marginals, layout), strict=True)
        if time.monotonic() > deadline:
            return


def _test(situation: Situation, event: Event, outcomes: dict[int, tuple[float, Floats]]) -> NextTest:
    states = [state for state in sorted(outcomes) if outcomes[state][0]]
    chance = np.array([outcomes[state][0] for state in states])
    after = np.array([outcomes[state][1] for state in states])
    joint = chance[:, None, None] * after
    before = joint.sum(axis=0)
    held = joint > 0
    gain = joint[held] @ (np.log2(after[held]) - np.log2(np.broadcast_to(before, after.shape)[held]))

    abnormal = np.arange(after.shape[2]) != situation.normal[:, None]
    old, new = (situation.posterior * abnormal).sum(axis=1), (after * abnormal).sum(axis=2)
    results = []
    for state, probability, row in zip(states, chance.tolist(), new, strict=True):
        moves = abs(row - old).round(12)
        changes = tuple(
            Change(situation.basics[at].name, min(1.0, float(old[at])), min(1.0, float(row[at])))
            for at in np.argsort(-moves, kind="stable")[:_CHANGES].tolist()
            if moves[at]
        )
        results.append(Outcome(event.states[state] if event.states else bool(state), probability, changes))
    return NextTest(event.name, float(gain), event.cost or 1.0, tuple(results))
