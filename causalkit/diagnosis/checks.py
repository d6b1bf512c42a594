"""Checking the arguments of the public functions."""

from numbers import Integral

from ..inference.evidence import Evidence, Findings, observations, subject
from ..inference.posterior import Posterior
from ..inference.sources import Source
from ..model import Condition, Diagram, EvidenceError, ModelError, checked_diagram


def checked_count(value: object, what: str, least: int = 0) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise EvidenceError(f"{what} must be a whole number, {least} or more, not {value!r}")
    return int(value)


def top_event(diagram: Diagram, key: Condition) -> Condition:
    """A true-or-false event or a condition, as the diagram spells it."""
    checked_diagram(diagram)
    top, event = subject(diagram, key)
    try:
        event.span(event.name)
    except ModelError as error:
        raise EvidenceError(f"{error.message} (in Python, with Compare)") from None
    return top


def forced_states(diagram: Diagram, do: Evidence | None) -> dict[str, int]:
    """The state that `do` gives each event, in a diagram that may lack priors."""
    forced = observations(diagram, do, "do")[1]
    if conditions := [key for key in forced if not isinstance(key, str)]:
        raise EvidenceError(f"do sets events, not conditions such as '{conditions[0]}'")
    return forced


def answered(findings: Findings | Posterior) -> list[Source]:
    """Sources that repeat what those of `findings` said, so that a further query does not ask them again."""
    return [lambda *_, part=part: part for part in findings.contributions]
