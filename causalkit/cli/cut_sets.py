"""causalkit cut-sets"""

from typing import TYPE_CHECKING, Any

import click

from . import options

if TYPE_CHECKING:
    from ..model import Diagram
    from ..reliability import CutSets


@click.command("cut-sets", short_help="Count and list the minimal cut sets of an event.")
@click.option(
    "-t",
    "--target",
    metavar="EVENT",
    help="The event or condition to analyse.  [default: the model's only top event]",
)
@click.option("--links", is_flag=True, help="Count the uncertain links as members of the sets too.")
@click.option("--max-order", type=click.IntRange(0), metavar="N", help="Keep only sets of at most N members.")
@click.option(
    "--min-probability",
    type=float,
    default=0.0,
    metavar="P",
    help="Keep only sets with a probability of at least P.",
)
@click.option(
    "--top",
    type=click.IntRange(0),
    default=20,
    show_default=True,
    metavar="N",
    help="How many sets to list. With 0 they are only counted.",
)
@options.do_option
@click.option("-o", "--output", metavar="FILE", help="Write all the sets that are kept to a table.")
@options.json_option
@options.model_options
def command(
    model: tuple[str, ...],
    encoding: str | None,
    mission_time: float | None,
    target: str | None,
    top: int,
    do: tuple[str, ...],
    output: str | None,
    as_json: bool,
    **limits: Any,
) -> None:
    """Count the minimal cut sets of an event in MODEL, and list the likeliest.

    A cut set is a set of failures that brings the event about while everything else is normal.
    """
    from ..adapters.rules import parse_condition
    from ..data.observations import parse_evidence
    from ..display.tables import view
    from ..display.terminal import show
    from ..reliability import cut_sets

    options.check_output(output, *model)
    diagram = options.load_model(model, encoding, mission_time)
    event = (
        _top_event(diagram) if target is None else diagram.find(target) or parse_condition(target, diagram)
    )
    found = cut_sets(diagram, event, do=parse_evidence(diagram, do), **limits)
    if output:
        _write(found, output)
    with options.results_stream(output):
        if as_json:
            options.print_json(found.to_dict(top))
        else:
            show(view(found, top))


def _top_event(diagram: "Diagram") -> str:
    from ..model.errors import listed

    tops = [name for name in diagram.snapshot.ends if not diagram.events[name].basic]
    if len(tops) != 1:
        some = f"; the top events are {listed([*map(repr, tops)])}"
        raise click.UsageError(f"say which event with -t{some * bool(tops)}")
    return tops[0]


def _write(found: "CutSets", path: str) -> None:
    from ..adapters.tables import write_chunks
    from ..reliability.cuts import MAX_ROWS

    if found.count > MAX_ROWS:
        raise click.UsageError(
            f"{found.count:,} cut sets are too many to write; set --max-order or --min-probability"
        )
    hours = {} if found.diagram.mission_time is None else {"mission_time": found.diagram.mission_time}
    write_chunks((frame.assign(**hours) for frame in found.frames()), path)
