"""The Guide page: a `Dialogue`, rebuilt from the answers that the page has kept."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, TypeAlias

from ..data.asking import is_alarm
from ..diagnosis import Dialogue
from ..display.diagnosis import decision
from ..display.repair import problem_text
from ..model import Condition, EvidenceError
from .diagnose import asked, problem
from .request import Messages, Model, Request, html

_Answer: TypeAlias = Sequence[str]
"""The kind of a step, its event, and its result: "check", "repair" or "skip"."""


def step(request: Request) -> Messages:
    case = asked(request)
    evidence, sources = tuple(case["evidence"].items()), tuple(case["sources"])
    dialogue, taken = _begun(request.model, evidence, sources, problem(request))
    answers: list[_Answer] = request["answers"] or []
    while taken != answers[: len(taken)]:
        dialogue.undo()
        taken.pop()
    for answer in answers[len(taken) :]:
        _take(dialogue, *answer)
        taken.append(answer)
    found, todo = dialogue.diagnosis, dialogue.next
    parts: dict[str, Any] = {
        "dialogue": dialogue,
        "event": todo and dialogue.diagram.events[todo.event],
        "is_alarm": todo and is_alarm(dialogue.diagram.events[todo.event]),
        "problem": dialogue.plan and problem_text(dialogue.plan),
        "cards": {card.heading.split()[-1]: card for card in decision(found)},
    }
    yield {"html": html("step.html", **parts)}


@lru_cache(8)
def _begun(
    model: Model, evidence: tuple[tuple[Any, Any], ...], sources: tuple[Any, ...], goal: Condition | None
) -> tuple[Dialogue, list[_Answer]]:
    """A dialogue with the answers that it has taken, so that the next request need not repeat them."""
    return Dialogue(model.diagram, dict(evidence), problem=goal, sources=sources), []


def _take(dialogue: Dialogue, kind: str, event: str, result: str) -> None:
    if kind == "check":
        dialogue.observe({event: result})
    elif kind == "repair":
        dialogue.repair(event, helped=result == "yes")
    elif dialogue.next and dialogue.next.event == event:
        dialogue.skip()
    else:
        raise EvidenceError(f"the model has changed, and {event!r} is no longer the step that was skipped")
