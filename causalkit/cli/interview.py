"""The dialogue of `causalkit diagnose --interactive`."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import click

from ..diagnosis.results import Diagnosis, NextTest
from ..display import tables, terminal, text
from ..model import CausalKitError, Diagram, EvidenceError
from .options import read_evidence

_HELP = "Type the result of the check, or NAME=VALUE for any other event; or skip, undo, show or quit."
_FAULTS = 5


class _Step(NamedTuple):
    diagnosis: Diagnosis
    skipped: frozenset[str] = frozenset()

    @property
    def tests(self) -> tuple[NextTest, ...]:
        return tuple(test for test in self.diagnosis.next_tests if test.event not in self.skipped)


def interview(first: Diagnosis, diagnose: Callable[[dict[Any, Any]], Diagnosis]) -> Diagnosis:
    """Ask for the best test and take its result, until the user quits or the input ends."""
    steps = [_Step(first)]
    click.echo(_HELP)
    _summarise(first)
    while True:
        step = steps[-1]
        test = next(iter(step.tests), None)
        answer = _ask(step.diagnosis.faults.diagram, test)
        word = answer.lower()
        if word in ("quit", "q", "exit"):
            click.echo()
            return replace(step.diagnosis, next_tests=step.tests)
        if word in ("undo", "u"):
            if len(steps) == 1:
                click.echo("There is nothing to undo.")
            else:
                steps.pop()
        elif word in ("skip", "s") and test:
            steps.append(step._replace(skipped=step.skipped | {test.event}))
        elif word == "show":
            terminal.print_diagnosis(step.diagnosis, 2 * _FAULTS)
        elif word in ("", "?", "help", "skip", "s"):
            click.echo(_HELP)
        else:
            faults = step.diagnosis.faults
            try:
                seen = _read(faults.diagram, test, answer)
                steps.append(step._replace(diagnosis=diagnose({**faults.evidence, **seen})))
            except (CausalKitError, click.UsageError) as error:
                click.echo(f"Not taken: {text.printable(error)}")
        if steps[-1].diagnosis is not step.diagnosis:
            _summarise(steps[-1].diagnosis)


def _read(diagram: Diagram, test: NextTest | None, answer: str) -> dict[Any, Any]:
    """The answer as the result of the test, or else as an observation of another event."""
    if test is not None:
        try:
            return read_evidence(diagram, [f"{test.event}={answer}"])
        except EvidenceError:
            if not diagram.find(answer.lower().removeprefix("not ")) and not set(answer[1:]) & set("=<>"):
                raise
    return read_evidence(diagram, [answer])


def _ask(diagram: Diagram, test: NextTest | None) -> str:
    question = "No check is left that would tell more. [undo, quit]"
    if test is not None:
        event = diagram.events[test.event]
        answers = "a reading" if event.cuts else ", ".join(event.states or ["yes", "no"])
        question = f"Check: {test.event} (cost {test.cost:g}, {test.information:.2g} bits) [{answers}]"
    click.echo()
    try:
        return input(f"{text.printable(question)} > ").strip()
    except EOFError:
        return "quit"


def _summarise(diagnosis: Diagnosis) -> None:
    faults = diagnosis.faults
    lines = text.facts(faults, diagnosis.notes)
    lines += [
        ("Likeliest", f"{best} ({text.chance(best.probability, 3)})") for best in diagnosis.explanations[:1]
    ]
    if diagnosis.conflict and diagnosis.conflict.suspect:
        lines.append(("Conflict", tables.verdict(diagnosis.conflict)))
    click.echo()
    terminal.print_facts(lines)
    terminal.show(tables.fault_table(faults, _FAULTS))
