"""Conditions as targets, and the alarms of a diagram: those that are off, and those that a journal has."""

import re
from collections.abc import Iterable
from typing import Any, NamedTuple, TypeAlias

from ..model import (
    BaseDiagram,
    Compare,
    Condition,
    Event,
    EvidenceError,
    Gate,
    ModelError,
    Snapshot,
    checked_diagram,
)
from ..model.conditions import events_in
from ..model.names import fold
from .observations import Evidence, event_names, items, observations, top_event

Targets: TypeAlias = Iterable[Condition] | Condition | None
"""Names, conditions, or the text of conditions; None for every event."""

_OPERATOR = re.compile(r"(?i)[<>=≠≤≥(]|(?<!\S)(?:and|or|xor|not)(?!\S)")
_ALARM = re.compile(r"(?i:alarm)|^[A-Z]{1,3}A[HL]{0,3}(?:-\w|[_ ]?\d\d)\S*$")
"""The word, or an instrument's tag whose letters say alarm, such as PAL-110 or XA-MFT."""
_AT_ONCE = 1e-6
"""Seconds. A condition holds as soon as its inputs do, but a link's delay is above zero."""


def with_targets(diagram: Snapshot, targets: Targets) -> tuple[Snapshot, list[str]]:
    """The events to answer for, in a diagram that has one for each condition, named by its text."""
    if isinstance(targets, str | Gate | Compare):
        targets = [targets]
    if not isinstance(targets, Iterable):
        return diagram, event_names(diagram, targets)
    names, added = [], dict[str, Condition]()
    for target in targets:
        condition = _condition(diagram, target)
        if isinstance(condition, str):
            names.append(condition)
            continue
        names.append(name := str(target).strip())
        if diagram.find(name) or added.setdefault(name, condition) != condition:
            raise EvidenceError(f"the target {name!r} could be an event or a condition; rename the event")
    if added:
        extended = diagram.copy()
        for name, condition in added.items():
            extended.add_link(condition, name, delay=_AT_ONCE)
        diagram = extended.snapshot
    return diagram, list(dict.fromkeys(names))


def others_off(
    diagram: BaseDiagram,
    evidence: Evidence | None = None,
    *,
    alarms: Iterable[str] | None = None,
    unknown: Targets = (),
) -> dict[Any, Any]:
    """The evidence, with every alarm that it does not name in its normal state.

    By default the alarms are the effects that have a `Tag`, the word alarm in their name, or a name such as
    PAL-110. In a diagram with none of those, they are the effects that cause nothing. A reading is no alarm.
    The alarms that `unknown` names are left open.
    """
    snapshot = checked_diagram(diagram)
    seen = observations(snapshot, items(evidence, "evidence"))[0]
    asked = [unknown] if isinstance(unknown, str | Gate | Compare) else unknown or ()
    named = {name for key in [*seen, *asked] for name in events_in(_condition(snapshot, key))}
    chosen = _alarms(snapshot) if alarms is None else event_names(snapshot, alarms)
    events = (snapshot.events[name] for name in chosen if name not in named)
    return seen | {event.name: event.values[event.normal] for event in events}


class TagComparison(NamedTuple):
    known: dict[str, str]
    """The event of each tag that has one."""
    unknown: dict[str, str | None]
    """Each other tag, with the alarm that it may be another spelling of."""
    unlogged: list[str]
    """The diagram's alarms that no tag names."""


def compare_tags(diagram: Snapshot, tags: Iterable[str]) -> TagComparison:
    """How the tags of a journal match the alarms of a diagram."""
    events = {tag: diagram.find(tag) for tag in tags}
    known = {tag: name for tag, name in events.items() if name}
    logged = set(known.values())
    unlogged = [name for name in _alarms(diagram) if name not in logged]
    spellings = {_bare(text): name for name in unlogged for text in (name, diagram.events[name].tag or name)}

    def meant(tag: str) -> str | None:
        """Control systems drop the hyphen, and put an area before the tag or a condition after it."""
        return next(
            filter(None, (spellings.get(_bare(part)) for part in [tag, *re.split("[./:]", tag)])), None
        )

    return TagComparison(known, {tag: meant(tag) for tag in events if tag not in known}, unlogged)


def _bare(tag: str) -> str:
    return re.sub(r"[\W_]", "", fold(tag))


def is_alarm(event: Event) -> bool:
    """Whether it is an effect whose tag or name marks it as one."""
    return not event.basic and bool(event.tag or _ALARM.search(event.name))


def _alarms(diagram: Snapshot) -> list[str]:
    effects = [event for event in diagram.events.values() if not event.basic and not event.cuts]
    ends = set(diagram.ends)
    marked = [event.name for event in effects if is_alarm(event)]
    return marked or [event.name for event in effects if event.name in ends]


def _condition(diagram: Snapshot, target: Any) -> Condition:
    """An event's name as the diagram spells it, or a checked condition."""
    if isinstance(target, str) and diagram.find(target) is None and _OPERATOR.search(target):
        from ..language.build import parse_condition

        try:
            target = parse_condition(target, diagram)
        except ModelError as error:
            raise EvidenceError(f"{target!r} is no event and no condition: {error.message}") from None
    return top_event(diagram, target) if isinstance(target, Gate | Compare) else diagram.event(target).name
