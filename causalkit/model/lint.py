"""What is valid but probably not meant. A sound model gives nothing."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import chain
from typing import Any, NamedTuple

from .conditions import Gate, event_of
from .diagram import Diagram, checked_diagram
from .errors import ModelWarning, Place, listed, warn
from .laws import Derived, is_assumed
from .names import fold, letters, numbers_in, variants
from .snapshot import BaseDiagram, Snapshot

_SHOWN = 3
_STRAY_SYNTAX = re.compile(
    r"(?i:\s(?:after|within|delay(?:ed)?(?: by)?) \d[\d.]*\s?"
    r"(?:ms|s|secs?|seconds?|mins?|minutes?|h|hours?)$)"
    r"|(?<=[a-z\d]) (?:(?:UNLESS|WHEN|WHILE|BUT|NOR|NAND|EXCEPT) (?=.*[a-z])|FOR \d[\d.]* ?[a-z]+$)"
)


class SlipWarning(ModelWarning):
    """One of the findings of `lint`."""


class Slip(NamedTuple):
    kind: str
    """"alike", "syntax", "normal" or "assumed"."""
    events: tuple[str, ...]
    message: str
    place: Place | None

    def __str__(self) -> str:
        return f"{self.place}: {self.message}" if str(self.place or "") else self.message


def lint(diagram: BaseDiagram) -> list[Slip]:
    """The likely slips in a diagram: names alike, syntax in a name, unstated normals, assumed numbers."""
    snapshot = checked_diagram(diagram)
    return [
        *_alike(snapshot),
        *_stray_syntax(snapshot),
        *_unstated_normals(snapshot),
        *_assumptions(snapshot),
    ]


def linted(diagram: object) -> Snapshot:
    """`checked_diagram`, with a ModelWarning for the likely slips the first time that a diagram is used."""
    snapshot = checked_diagram(diagram)
    if isinstance(diagram, Diagram) and not diagram.is_linted:
        diagram.is_linted, slips = True, lint(snapshot)
        for slip in slips[:_SHOWN]:
            warn(str(slip), SlipWarning)
        if slips[_SHOWN:]:
            warn(
                f"and {len(slips) - _SHOWN:,} more likely slips; ck.lint and causalkit check list them",
                SlipWarning,
            )
    return snapshot


def survey(diagram: Snapshot) -> dict[str, Any]:
    """A diagram's sizes, loops, loose ends and likely slips."""
    causes, slips = [link.cause for link in diagram.links if link.cause is not None], lint(diagram)
    gates = [cause for cause in causes if isinstance(cause, Gate)]
    for gate in gates:
        gates.extend(item for item in gate.inputs if isinstance(item, Gate))
    basic = sum(event.basic for event in diagram.events.values())
    return {
        "basic_events": basic,
        "intermediate_events": len(diagram.events) - basic,
        "gates": len(set(gates)),
        "links": len(causes),
        "leaks": len(diagram.links) - len(causes),
        "loops": sorted(diagram.loops, key=len, reverse=True),
        "mission_time": diagram.mission_time,
        "without_prior": diagram.without_prior,
        "unlinked": [name for name in diagram.ends if not diagram.into[name]],
        "alike": [slip.events for slip in slips if slip.kind == "alike"],
        "assumed": len(assumed(diagram)),
        "slips": list(map(str, slips)),
    }


def assumed(diagram: Snapshot) -> list[tuple[str, Place | None]]:
    """The name and the place of each number that is marked as assumed: an event's, or a parameter's.

    A parameter that nothing uses, as when a fit has replaced it, does not count.
    """
    if not diagram.has_laws:
        return []
    priors = ((event_of(what), one, diagram.place(event_of(what))) for what, one in diagram.priors.items())
    strengths = (
        (link.effect, link.strength, link.place)
        for links in diagram.plain_into.values()
        for link in map(diagram.stated, links)
    )
    lets = [let for let in diagram.lets.values() if is_assumed(let.value) and diagram.laws.uses(let)]
    return [(let.name, None) for let in lets] + [
        (name, place)
        for name, given, place in chain(priors, strengths)
        for one in ((given,) if isinstance(given, float | int) else given.values())
        if isinstance(one, Derived) and is_assumed(one.law)
    ]


def _assumptions(diagram: Snapshot) -> Iterator[Slip]:
    if found := assumed(diagram):
        names, count = dict.fromkeys(name for name, _ in found), len(found)
        numbers = "1 number is still a guess" if count == 1 else f"{count:,} numbers are still guesses"
        message = f"{numbers}, marked as assumed, for {listed(names, _SHOWN)}"
        yield Slip("assumed", tuple(name for name in names if name in diagram.events), message, found[0][1])


def _alike(diagram: Snapshot) -> Iterator[Slip]:
    """A misspelling leaves a loose end: an event with no prior, no cause or no effect, said little about."""
    events = diagram.events
    series = defaultdict(list)
    for name, event in events.items():
        if not (event.part_of or (name[0] == "[" and name[1:-1] in events)):  # helpers are named alike
            start = name[0] if name[0].isalnum() else letters(name)
            series[numbers_in(name), start.casefold()[:1]].append(name)
    suspects = [found for names in series.values() if len(names) > 1 and (found := _candidates(names))]
    if not suspects:
        return
    loose, folded, into = set(diagram.without_prior), Counter(map(fold, events)), diagram.plain_into
    loose.update(name for name in diagram.ends if len(into[name]) + bool(events[name].cost) < 2)
    loose.update(name for name, links in into.items() if len(links) == 1 and not links[0].cause)
    loose -= diagram.tables.keys()
    loose.update(name for name in events if len(folded) < len(events) and folded[fold(name)] > 1)
    for names in suspects:
        first: dict[str, str] = {}
        for name in names if not loose.isdisjoint(names) else ():
            for other in sorted({first.setdefault(variant, name) for variant in variants(name)} - {name}):
                if name in loose or other in loose:
                    message = f"{other!r} and {name!r} are two events; is one a slip for the other?"
                    yield Slip(
                        "alike", (other, name), message, diagram.place(name if name in loose else other)
                    )


def _candidates(names: list[str]) -> list[str]:
    """The names that are of about the length of another.

    Most have none, and variants are slow to make.
    """
    sizes = [len(letters(name)) for name in names]
    count = Counter(sizes)
    return [
        name
        for name, size in zip(names, sizes, strict=True)
        if sum(count.get(size + step, 0) for step in (-1, 0, 1)) > 1
    ]


def _stray_syntax(diagram: Snapshot) -> Iterator[Slip]:
    for name, event in diagram.events.items():
        if "{" in name and (found := re.search(r"\{\w+\}", name)):
            message = f"{name!r} is all one name: {found[0]} is in no FOR block that gives it"
        elif " " in name and (found := _STRAY_SYNTAX.search(name)):
            message = f"{name!r} is all one name: {found[0].strip()!r} has no meaning of its own"
        else:
            continue
        if not event.part_of:
            yield Slip("syntax", (name,), message, diagram.place(name))


def _unstated_normals(diagram: Snapshot) -> Iterator[Slip]:
    given = diagram.attributes
    taken = {
        name: event.label(event.normal)
        for name, event in diagram.events.items()
        if event.normal and event.role == "fault" and not event.cuts and "normal" not in given.get(name, ())
    }
    for test, probability in diagram.priors.items():
        if isinstance(test, str):
            continue
        # Passing a threshold that has been given its own prior is more often meant as the fault.
        event = diagram.events[test.event]
        if event.cuts and event.role == "fault" and probability < 0.9 and event.holds(test, event.normal):
            taken |= {} if "normal" in given.get(event.name, ()) else {event.name: event.label(event.normal)}
    if taken:
        first = next(iter(taken))
        message = (
            "taken as normal for being likeliest: "
            f"{listed(taken.values(), _SHOWN)}; "
            f"state it with Normal({first}) = ..."
        )
        yield Slip("normal", tuple(taken), message, diagram.place(first))
