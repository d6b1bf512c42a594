"""How numbers, observations and results are worded, in every display alike."""

import math
import re
from collections.abc import Iterable, Mapping
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from typing import TYPE_CHECKING, Any, NamedTuple

from ..model.conditions import number_text

if TYPE_CHECKING:
    from ..inference import Posterior
    from ..model import BaseDiagram, Event

_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_AFTER_DO = (
    "The evidence is taken as coming after the do. If it was seen before, and you ask what a repair would "
    "change, use --fix FAULT, or what_if in Python."
)
_METHODS = {
    "exact": "exact",
    "gibbs": "gibbs, an estimate with 99% intervals",
    "particles": "particles, an estimate from onset times with 99% intervals",
    "importance": "importance sampling, an estimate with 99% intervals",
    "approx": "approx, an estimate with guaranteed bounds",
}


class Belief(NamedTuple):
    """The probability of an event, or of one of its states."""

    state: str | None
    mean: float
    interval: tuple[float, float] | None
    """None if the answer is exact."""


def printable(text: object) -> str:
    """The text, with what a terminal would obey or XML forbids spelt out as in Python."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], str(text))


def chance(value: float, digits: int = 4) -> str:
    """A probability. Only what is certain, to the rounding of a sum, is shown as 1.

    >>> chance(0.25), chance(1.23456e-9), chance(0.9999972)
    ('0.25', '1.235e-09', '0.999997')
    """
    if 1e-12 < 1 - value < 10.0**-digits:
        digits = math.ceil(-math.log10(1 - value))
    return f"{value:.{digits}g}"


def span(interval: tuple[float, float], digits: int = 4) -> str:
    """An interval, rounded outwards so that a bound stays a bound.

    >>> span((0.123456, 0.123456))
    '[0.1234, 0.1235]'
    """
    ends = (
        float(Context(digits, rounding).create_decimal(repr(float(end))))
        for end, rounding in zip(interval, (ROUND_FLOOR, ROUND_CEILING), strict=True)
    )
    return f"[{', '.join(f'{end:.{digits}g}' for end in ends)}]"


def from_log(log: float) -> str:
    """A number from its logarithm, also where a float could not hold it.

    >>> from_log(-1000)
    '5.076e-435'
    """
    if abs(log) < 700:
        return chance(math.exp(log))
    exponent, rest = divmod(log / math.log(10), 1)
    return f"{10**rest:.4g}e{exponent:+.0f}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def value_text(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return number_text(value) if isinstance(value, float) else str(value)


def state_text(event: "Event", state: int) -> str:
    """A state as the answer to a question: yes, stuck open, or 4.5 to 7.1 mm/s."""
    name = (event.states or ("no", "yes"))[state]
    if not event.cuts:
        return name
    interval = name.strip("([])").replace(", ", " to ").replace("<=", "≤").replace(">=", "≥")
    return f"{interval} {event.unit}".rstrip()


def finding(key: object, value: Any) -> str:
    """An observation as a user would type it."""
    if value is True:
        return str(key)
    if hasattr(value, "earliest"):
        return f"{key} {value}"
    if isinstance(value, str) and value.startswith(("< ", "<= ", "> ", ">= ")):  # an interval of a reading
        return f"{key} {value}"
    return f"{key if isinstance(key, str) else f'({key})'} = {value_text(value)}"


def findings(values: Mapping[Any, Any]) -> str:
    return ", ".join(finding(key, value) for key, value in values.items())


def described(values: Mapping[Any, Any], diagram: "BaseDiagram") -> str:
    """`findings`, with the description of each event that is not seen to be normal."""
    events, parts = diagram.events, []
    for key, value in values.items():
        event = events.get(key)
        is_telling = event and event.description and value != event.values[event.normal]
        parts.append(finding(key, value) + (f" ({event.description})" if event and is_telling else ""))
    return ", ".join(parts)


def is_plain(likelihood: Mapping[Any, Any]) -> bool:
    """A joint likelihood is spread over nested gates that nobody could read: its source's note must do."""
    return all(getattr(key, "depth", 1) == 1 for key in likelihood)


def weights(likelihood: Mapping[Any, Any]) -> str:
    return "; ".join(f"{key} {weight_text(value)}" for key, value in likelihood.items())


def weight_text(value: Any) -> str:
    if isinstance(value, Mapping):
        return ", ".join(f"{value_text(state)} x{weight:.3g}" for state, weight in value.items())
    return f"x{value:.3g}"


def beliefs(posterior: "Posterior", name: str) -> dict[int, Belief]:
    """By the number of each state.

    A true-or-false event has only that of true, but for a fault that fails by false.
    """
    event, found = posterior.diagram.events[name], {}
    is_inverted = event.normal and event.role == "fault"
    for state in range(event.size) if event.states else [0 if is_inverted else 1]:
        mean, low, high = posterior.belief(name, state)
        label = event.states[state] if event.states else None if state else "false"
        found[state] = Belief(label, mean, None if posterior.method == "exact" else (low, high))
    return found


def mission(diagram: "BaseDiagram") -> list[tuple[str, str]]:
    return (
        [] if diagram.mission_time is None else [("Mission time", f"{number_text(diagram.mission_time)} h")]
    )


def timed_mission(diagram: "BaseDiagram") -> list[tuple[str, str]]:
    """Onsets need a mission, so they assume one."""
    return mission(diagram) or [("Mission time", "24 h, as the model gives none")]


def method_text(posterior: "Posterior") -> str:
    return _METHODS[posterior.method] + ("" if posterior.converged else "; NOT converged")


def facts(posterior: "Posterior", notes: Iterable[str] = ()) -> list[tuple[str, str]]:
    """What a result was given and how it was reached, each with its heading."""
    lines = [("Evidence", described(posterior.evidence, posterior.diagram) or "none")]
    if posterior.now is not None:
        ahead = f", looking {number_text(posterior.ahead)} s ahead" * bool(posterior.ahead)
        lines.append(("Now", f"{value_text(posterior.now)}{ahead}"))
    if posterior.do:
        lines.append(("Set by do", findings(posterior.do)))
        seen = [*posterior.evidence, *posterior.likelihood]
        if not posterior.diagram.ancestors(seen).isdisjoint(posterior.do):
            lines.append(("Note", _AFTER_DO))
    if posterior.likelihood:
        lines.append(("Likelihood", weights(posterior.likelihood)))
    for part in posterior.contributions:
        lines.append(("Source", part.note))
        if is_plain(part.likelihood):
            lines.append(("", f"likelihood: {weights(part.likelihood) or 'none'}"))
    lines += (mission if posterior.now is None else timed_mission)(posterior.diagram)
    lines.append(("Method", method_text(posterior)))
    # With likelihoods the figure is a weight, which means nothing to a reader.
    weighed = posterior.likelihood or any(part.likelihood for part in posterior.contributions)
    if posterior.evidence and not weighed and posterior.log_evidence is not None:
        lines.append(("P(evidence)", from_log(posterior.log_evidence)))
    return [*lines, *(("Note", note) for note in notes)]
