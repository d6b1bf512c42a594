"""causalkit check"""

import warnings
from typing import TYPE_CHECKING, Any

import click

from . import options

if TYPE_CHECKING:
    from ..model import Snapshot


@click.command("check", short_help="Check a model for errors and likely mistakes.")
@click.option("--seconds", type=float, default=10, show_default=True, help="The time limit for planning.")
@options.json_option
@options.model_options
def command(
    model: tuple[str, ...], encoding: str | None, mission_time: float | None, seconds: float, as_json: bool
) -> None:
    """Check MODEL for errors, and print its size, its loops and the cost of an exact answer.

    It also lists likely mistakes. A misspelt name creates a new event, which usually shows up here as an
    event with no prior or no link.

    To compare the model with an alarm journal, use causalkit journal --check-tags.
    """
    from ..display.tables import View
    from ..display.terminal import show
    from ..model.lint import SlipWarning, survey

    with warnings.catch_warnings(action="ignore", category=SlipWarning):
        diagram = options.load_model(model, encoding, mission_time).snapshot
    found = survey(diagram)
    if not as_json:  # before planning, which can take a while
        show(View([("Model", f"{', '.join(model)} is valid"), *_lines(diagram, found)], []))
    fits, plan = _plan(diagram, seconds)
    if as_json:
        options.print_json(found | {"exact": fits, "plan": plan})
        return
    lines = plan.splitlines()
    if fits:
        lines.append("The model is small enough for exact answers.")
    else:
        lines.append("A query with fewer targets may fit; one that does not is answered by an estimate.")
    click.echo()
    show(View([("" if index else "Exact plan", line) for index, line in enumerate(lines)], []))


def _plan(diagram: "Snapshot", seconds: float) -> tuple[bool, str]:
    """Whether every event can be answered exactly, and at what cost or why not."""
    from ..inference import Budget, compile
    from ..model import TooLarge

    try:
        with Budget(seconds):
            return True, str(compile(diagram, diagram.without_prior).plan)
    except TooLarge as error:
        return False, error.advised("--method {}")


def _lines(diagram: "Snapshot", found: dict[str, Any]) -> list[tuple[str, str]]:
    from ..display.text import counted, mission
    from ..model.errors import listed

    basic, others, loops = found["basic_events"], found["intermediate_events"], found["loops"]
    sizes = (counted(found[f"{noun}s"], noun) for noun in ("link", "leak", "gate"))
    lines = [
        ("Events", f"{basic + others:,}: {basic:,} basic, {others:,} intermediate"),
        ("Joined by", ", ".join(sizes)),
        *mission(diagram),
        ("Loops", f"{len(loops):,}" if loops else "none"),
        *(("", f"{counted(len(loop), 'event')}: {listed(loop)}") for loop in loops[:8]),
    ]
    if found["without_prior"]:
        lines.append(("No prior", f"{listed(found['without_prior'])} (a query must observe or set these)"))
    if found["unlinked"]:
        lines.append(("No link", listed(found["unlinked"])))
    return lines + [("" if at else "Likely slips", slip) for at, slip in enumerate(found["slips"])]
