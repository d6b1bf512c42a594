"""causalkit check"""

import re
from collections import Counter
from collections.abc import Collection
from typing import TYPE_CHECKING, Any

import click

from . import options

if TYPE_CHECKING:
    from ..model import Diagram

_LISTED = 8
_TYPED = 100
"""Slips are looked for in this many letters of a name; each costs a copy of it."""


@click.command("check", short_help="Validate a model; print its size, loops and cost.")
@options.json_option
@options.model_options
def command(model: tuple[str, ...], encoding: str | None, mission_time: float | None, as_json: bool) -> None:
    """Validate MODEL, and print its size, its loops and the cost of an exact answer.

    It also lists what often comes of a misspelt name: events with no prior or no link, and names alike.
    """
    from ..display.terminal import print_facts

    diagram = options.load_model(model, encoding, mission_time)
    found = _survey(diagram)
    if not as_json:  # before planning, which can take a while
        print_facts([("Model", f"{', '.join(model)} is valid"), *_lines(found)])
    fits, plan = _plan(diagram, found["without_prior"])
    if as_json:
        options.print_json(found | {"exact": fits, "plan": plan})
        return
    lines = plan.splitlines()
    if not fits:
        lines.append("A query with fewer targets may fit; one that does not is answered by an estimate.")
    click.echo()
    print_facts([("" if index else "Exact plan", line) for index, line in enumerate(lines)])


def _plan(diagram: "Diagram", observed: list[str]) -> tuple[bool, str]:
    """Whether every event can be answered exactly, and at what cost or why not."""
    from ..inference.engine import compile
    from ..model import TooLarge

    try:
        return True, str(compile(diagram, observed).plan)
    except TooLarge as error:
        return False, str(error)


def _survey(diagram: "Diagram") -> dict[str, Any]:
    from ..inference.evidence import without_prior
    from ..model import Gate
    from ..model.conditions import atoms, event_of

    events = diagram.events
    causes = [link.cause for link in diagram.links if link.cause is not None]
    causing = {event_of(atom) for cause in causes for atom, _ in atoms(cause)}
    linked = causing | {link.effect for link in diagram.links}
    unknown = [event.name for event in without_prior(diagram)]
    gates = [cause for cause in causes if isinstance(cause, Gate)]
    for gate in gates:
        gates.extend(item for item in gate.inputs if isinstance(item, Gate))
    kinds = Counter(event.basic for event in events.values())
    return {
        "basic_events": kinds[True],
        "intermediate_events": kinds[False],
        "gates": len(set(gates)),
        "links": len(causes),
        "leaks": len(diagram.links) - len(causes),
        "loops": sorted(diagram.loops, key=len, reverse=True),
        "without_prior": unknown,
        "unlinked": [name for name in events if name not in linked],
        "alike": _alike(events, {*unknown, *(events.keys() - causing)}),
    }


def _alike(names: Collection[str], loose_ends: set[str]) -> list[tuple[str, str]]:
    """Pairs of names that are one slip of the finger apart, as a misspelling leaves a loose end.

    Such names are equal once each drops at most one letter. Digits, capitals, short words and the
    last letter of a word are what tells fan a from fan b, so those stay.
    """
    first: dict[str, str] = {}
    pairs: dict[tuple[str, str], None] = {}
    for name in names:
        plain = " ".join(re.sub(r"[\W_]|(?<=[a-z]{3})s\b", " ", name).split())
        words = re.finditer(r"[^\W\dA-Z]{3,}(?=[^\W\dA-Z])", plain[:_TYPED])
        shorter = (plain[:at] + plain[at + 1 :] for word in words for at in range(*word.span()))
        for variant in (plain, *shorter):
            other = first.setdefault(variant.casefold().replace(" ", ""), name)
            if other != name and {name, other} & loose_ends:
                pairs[other, name] = None
    return list(pairs)


def _lines(found: dict[str, Any]) -> list[tuple[str, str]]:
    from ..display.text import counted

    basic, others, loops = found["basic_events"], found["intermediate_events"], found["loops"]
    sizes = (counted(found[f"{noun}s"], noun) for noun in ("link", "leak", "gate"))
    lines = [
        ("Events", f"{basic + others:,}: {basic:,} basic, {others:,} intermediate"),
        ("Joined by", ", ".join(sizes)),
        ("Loops", f"{len(loops):,}" if loops else "none"),
        *(("", f"{counted(len(loop), 'event')}: {_some(loop)}") for loop in loops[:_LISTED]),
    ]
    if found["without_prior"]:
        lines.append(("No prior", f"{_some(found['without_prior'])} (a query must observe or set these)"))
    if found["unlinked"]:
        lines.append(("No link", _some(found["unlinked"])))
    if found["alike"]:
        lines.append(("Names alike", _some([f"{one!r} and {other!r}" for one, other in found["alike"]])))
    return lines


def _some(names: list[str]) -> str:
    return ", ".join(names[:_LISTED]) + (f" and {len(names) - _LISTED:,} more" if names[_LISTED:] else "")
