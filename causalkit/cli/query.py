"""causalkit query"""

from typing import Any

import click

from . import options

_TOP = 20


@click.command("query", short_help="Print the probability of each event, given evidence.")
@options.query_options
@click.option(
    "-t",
    "--target",
    "targets",
    multiple=True,
    metavar="NAME",
    help='Print only this event, or a condition such as "a AND b". Repeat the option for more.',
)
@click.option(
    "--fix",
    multiple=True,
    metavar="FAULT",
    help="Predict what holds after this fault is repaired. The evidence is from before the repair.",
)
@options.top_option(_TOP)
@options.json_option
@options.model_options
def command(
    model: tuple[str, ...],
    encoding: str | None,
    mission_time: float | None,
    top: int | None,
    as_json: bool,
    **asked: Any,
) -> None:
    """Print the probability of each event in MODEL, given the evidence. The faults come first.

    MODEL is a file, several files, or the name of an example.

    \b
    causalkit query cooling-loop -e "flow alarm" -e vibration=no -e ambient=33
    """
    from .. import diagnosis
    from ..display.tables import View, event_table, view
    from ..display.terminal import show
    from ..display.text import facts
    from ..inference import query

    shown = options.rows_shown(top, len(asked["targets"]) or _TOP, as_json)
    diagram = options.load_model(model, encoding, mission_time)
    given = options.read_query(diagram, asked)
    posterior = (diagnosis.what_if if asked["fix"] else query)(diagram, **given)
    if as_json:
        options.print_json(posterior.to_dict())
    elif asked["targets"] and not asked["fix"]:
        show(View(facts(posterior), [event_table("", posterior, list(posterior), shown)]))
    else:
        show(view(posterior, shown))
