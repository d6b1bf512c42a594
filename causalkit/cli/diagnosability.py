"""causalkit diagnosability"""

from typing import Any

import click

from . import options

_TOP = 10


@click.command(
    "diagnosability", short_help="Which faults the sensors miss or confuse, and which sensor to add."
)
@click.option(
    "-s",
    "--sensor",
    "sensors",
    multiple=True,
    metavar="NAME",
    help="An event that a sensor shows today. The name may hold the wildcard *.",
)
@click.option(
    "-c",
    "--candidate",
    "candidates",
    multiple=True,
    metavar="NAME",
    help="An event for which you could add a sensor.",
)
@click.option(
    "--price",
    "prices",
    type=(str, float),
    multiple=True,
    metavar="NAME PRICE",
    help="A candidate with the price of its sensor, in place of its Cost.",
)
@click.option("-k", type=click.IntRange(0), metavar="N", help="Suggest at most N sensors.  [default: 10]")
@click.option(
    "--do", multiple=True, metavar="NAME[=VALUE]", help="Set a context, such as the mode of operation."
)
@options.seconds_option
@options.seed_option
@options.top_option(_TOP)
@options.json_option
@options.model_options
def command(
    model: tuple[str, ...],
    encoding: str | None,
    mission_time: float | None,
    sensors: tuple[str, ...],
    candidates: tuple[str, ...],
    prices: tuple[tuple[str, float], ...],
    top: int | None,
    as_json: bool,
    **asked: Any,
) -> None:
    """Say which single faults of MODEL the sensors notice and tell apart, and which sensor to add.

    \b
    causalkit diagnosability cooling-loop -s "* alarm" -c vibration -c puddle
    """
    from ..diagnosis import diagnosability
    from ..display.tables import view
    from ..display.terminal import show

    if not (sensors or candidates or prices):
        raise click.UsageError("name the sensors with -s, or those that could be added with -c")
    shown, diagram = options.rows_shown(top, _TOP, as_json), options.load_model(model, encoding, mission_time)
    offers = dict.fromkeys(candidates) | dict(prices)
    found = diagnosability(diagram, sensors, offers, **options.read_query(diagram, asked))
    if as_json:
        options.print_json(found.to_dict())
    else:
        show(view(found, shown))
