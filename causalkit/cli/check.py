"""causalkit check"""

from collections import Counter
from typing import TYPE_CHECKING, Any

import click

from . import options

if TYPE_CHECKING:
    from ..model import Diagram

_LISTED = 8


@click.command("check", short_help="Validate a model; print its size, loops and cost.")
@options.json_option
@options.model_options
def command(model: tuple[str, ...], encoding: str | None, mission_time: float | None, as_json: bool) -> None:
    """Validate MODEL, and print its size, its loops and the cost of an exact answer.

    It also lists what often comes of a misspelt name: events with no prior, and events with no link.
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
    linked = {link.effect for link in diagram.links}
    linked.update(event_of(atom) for cause in causes for atom, _ in atoms(cause))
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
        "without_prior": [event.name for event in without_prior(diagram)],
        "unlinked": [name for name in events if name not in linked],
    }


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
        lines.append(("No prior", f"{_some(found['without_prior'])} (every query must fix these)"))
    if found["unlinked"]:
        lines.append(("No link", _some(found["unlinked"])))
    return lines


def _some(names: list[str]) -> str:
    return ", ".join(names[:_LISTED]) + (f" and {len(names) - _LISTED:,} more" if names[_LISTED:] else "")
