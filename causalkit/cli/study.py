"""causalkit study"""

from pathlib import Path
from typing import Any

import click

from . import options

_ROWS = 10


@click.command("study", short_help="Analyse a fault tree or an event tree.")
@click.option("-t", "--target", metavar="EVENT", help="The event to analyse.  [default: the main top event]")
@click.option(
    "--max-order", type=click.IntRange(0), metavar="N", help="List only cut sets of at most N members."
)
@click.option(
    "--min-probability",
    type=float,
    default=0.0,
    metavar="P",
    help="List only cut sets with a probability of at least P.",
)
@click.option(
    "-k",
    type=click.IntRange(0),
    default=10,
    show_default=True,
    metavar="N",
    help="How many cut sets to list.",
)
@click.option(
    "--trials",
    type=click.IntRange(2),
    default=1000,
    show_default=True,
    metavar="N",
    help="The number of Monte Carlo trials for the uncertainty.",
)
@click.option(
    "--seed",
    type=click.IntRange(0),
    default=0,
    show_default=True,
    metavar="N",
    help="The seed of the random numbers.",
)
@click.option(
    "--error-factor",
    type=float,
    metavar="F",
    help="The error factor of each number that has no distribution.  "
    "[default: 3 if the model has no distribution at all]",
)
@options.do_option
@click.option("--seconds", type=float, default=60, show_default=True, help="The time limit, in seconds.")
@click.option("--report", metavar="FILE.html", help="Also write an HTML page with the plots and the tree.")
@options.top_option(_ROWS)
@options.json_option
@options.model_options
def command(
    model: tuple[str, ...],
    encoding: str | None,
    mission_time: float | None,
    target: str | None,
    do: tuple[str, ...],
    report: str | None,
    top: int | None,
    as_json: bool,
    **settings: Any,
) -> None:
    """Analyse the fault trees or event trees in MODEL.

    It prints the probability of each top event or sequence. For one of them it adds the minimal cut sets,
    the importance measures, the probability over time and the uncertainty.

    \b
    causalkit study plant.xml --report study.html
    """
    from ..adapters.rules import parse_condition
    from ..data.observations import parse_evidence
    from ..display.pages import write_study
    from ..display.report import check_name
    from ..display.tables import view
    from ..display.terminal import show
    from ..reliability import study

    rows = options.rows_shown(top, _ROWS, as_json)
    if report is not None:
        check_name(report)
        options.check_output(report, *model)
    diagram = options.load_model(model, encoding, mission_time)
    event = None if target is None else diagram.find(target) or parse_condition(target, diagram)
    found = study(diagram, event, do=parse_evidence(diagram, do), **settings)
    if report:
        write_study(found, report, title=f"Study of {Path(model[0]).name}")
    if as_json:
        options.print_json(found.to_dict())
    else:
        show(view(found, rows))
