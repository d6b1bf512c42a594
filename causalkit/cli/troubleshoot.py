"""causalkit troubleshoot"""

from typing import Any

import click

from . import options

_TOP = 10
_PRINTED_STEPS, _TREE_SAMPLES = 15, 20_000


@click.command("troubleshoot", short_help="Plan the checks and repairs that end a problem at the least cost.")
@click.option(
    "-p",
    "--problem",
    metavar="NAME[=VALUE]",
    help="The problem that you want to end.  [default: the symptoms in -e]",
)
@click.option(
    "-e",
    "--evidence",
    multiple=True,
    metavar="NAME[=VALUE]",
    help="Something that you observed before any repair.",
)
@options.others_off_option
@click.option(
    "-l",
    "--likelihood",
    multiple=True,
    metavar="NAME=RATIO",
    help="Uncertain evidence: what you saw is RATIO times as likely if NAME is true.",
)
@options.do_option
@click.option(
    "--repaired", multiple=True, metavar="FAULT", help="A repair that you made, and that did not help."
)
@click.option(
    "--test",
    "tests",
    multiple=True,
    metavar="NAME",
    help="An event that you can check.  [default: those with a Cost]",
)
@click.option(
    "--skip",
    multiple=True,
    metavar="STEP",
    help="A step that you cannot take: 'check NAME' or 'repair NAME'.",
)
@click.option(
    "-o",
    "--output",
    metavar="FILE",
    help="Write the tree as .html to click through, or as .pdf, .svg, .png or .dot to print.",
)
@click.option(
    "--steps",
    type=click.IntRange(1),
    metavar="N",
    help="Shorten the tree to at most N steps.  [default: 15 in a picture]",
)
@click.option(
    "--method",
    type=click.Choice(["auto", "exact", "lookahead"]),
    help="exact proves the plan the cheapest or fails, and lookahead does not try to.  [default: auto]",
)
@click.option(
    "--samples",
    type=int,
    metavar="N",
    help="Plan a large problem on N simulated cases.  [default: 2000, or 20000 with -o]",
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
    output: str | None,
    top: int | None,
    as_json: bool,
    **asked: Any,
) -> None:
    """Say what to check and repair in MODEL, in what order. Its faults need a Repair cost.

    \b
    causalkit troubleshoot pump-station -p FAL-1 -o tree.html
    """
    from ..diagnosis import troubleshoot
    from ..diagnosis.repair.planning import problem_of
    from ..display.tables import view
    from ..display.terminal import show
    from ..model.conditions import events_in

    shown, defaults = options.rows_shown(top, _TOP, as_json), dict[str, Any]()
    if output is not None:
        from ..display.flowchart import is_page, write_plan

        options.check_output(output, *model)
        defaults = {"samples": _TREE_SAMPLES, "steps": None if is_page(output) else _PRINTED_STEPS}
    diagram = options.load_model(model, encoding, mission_time)
    left_open = events_in(problem_of(diagram.snapshot, asked["problem"])) if asked["problem"] else ()
    given = options.read_query(diagram, asked | {"targets": left_open})  # --others-off spares the targets
    given.pop("targets", None)
    plan = troubleshoot(diagram, **defaults | given)
    if output is not None:
        write_plan(plan, output)
    with options.results_stream(output):
        if as_json:
            options.print_json(plan.to_dict())
        else:
            show(view(plan, shown))
