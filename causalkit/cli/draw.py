"""causalkit draw"""

from pathlib import Path
from typing import Any

import click

from . import options


@click.command("draw", short_help="Draw a model as SVG, PNG, PDF or DOT.")
@click.option("-o", "--output", metavar="FILE", help="The file to write: .svg, .png, .pdf or .dot.")
@click.option("--shade", is_flag=True, help="Shade the events by probability even if there is no evidence.")
@click.option(
    "--relevant",
    type=click.IntRange(1),
    metavar="N",
    help="Draw only the likeliest explanation, and add the next likeliest causes up to N events.",
)
@click.option("-t", "--target", metavar="EVENT", help="Draw a fault tree with this top event.")
@click.option(
    "--depth", type=click.IntRange(0), metavar="N", help="Draw a fault tree with N levels of gates."
)
@click.option(
    "--tree/--graph",
    default=None,
    help="Draw a fault tree or a graph.  [default: a tree if the model is only gates under one top event]",
)
@click.option("--collapse", multiple=True, metavar="GROUP", help="Draw this group as one node.")
@click.option("--collapse-all", is_flag=True, help="Draw every group as one node.")
@options.query_options
@options.model_options
def command(
    model: tuple[str, ...],
    encoding: str | None,
    mission_time: float | None,
    output: str | None,
    shade: bool,
    relevant: int | None,
    target: str | None,
    depth: int | None,
    tree: bool | None,
    collapse: tuple[str, ...],
    collapse_all: bool,
    **asked: Any,
) -> None:
    """Draw MODEL. With evidence, events are shaded by their probability.

    \b
    causalkit draw cooling-loop -e "flow alarm" -o plant.svg
    """
    from ..display.pictures import FORMATS, draw, format_of

    if output is None:
        if len(model) < 2 or Path(model[-1]).suffix.lower() not in FORMATS:
            raise click.UsageError("say where the picture goes, as in -o diagram.svg")
        model, output = model[:-1], model[-1]
    format_of(output)
    options.check_output(output, *model)
    if relevant and not any(asked[key] for key in ("evidence", "likelihood", "do", "others_off")):
        raise click.UsageError("--relevant chooses by the evidence, so give some with -e")
    diagram = options.load_model(model, encoding, mission_time)
    given, posterior = options.read_query(diagram, asked), None
    if given or shade:
        from ..inference import query

        posterior = query(diagram, **given)
        if relevant:
            from .. import diagnosis

            diagram = diagnosis.relevant(diagram, limit=relevant, posterior=posterior, whole=True)
    draw(diagram, output, posterior, top=target, depth=depth, tree=tree, collapse=collapse_all or collapse)
