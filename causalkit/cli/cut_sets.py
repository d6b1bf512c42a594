"""causalkit cut-sets"""

import itertools
from typing import TYPE_CHECKING, Any

import click

from . import options

if TYPE_CHECKING:
    from ..diagnosis import CutSets
    from ..model import Diagram

_PIECE = 50_000


@click.command("cut-sets", short_help="Count and list the minimal cut sets of an event.")
@click.option(
    "-t", "--target", metavar="EVENT", help="An event or a condition.  [default: the one top event]"
)
@click.option("--links", is_flag=True, help="Make the uncertain links members too.")
@click.option("--max-order", type=click.IntRange(0), metavar="N", help="Only sets of at most N members.")
@click.option(
    "--min-probability", type=float, default=0.0, metavar="P", help="Only sets at least this likely."
)
@click.option(
    "--top", type=click.IntRange(0), default=20, show_default=True, help="How many to list; 0 only counts."
)
@click.option("--do", multiple=True, metavar="NAME[=VALUE]", help="Cut an event's causes and set it.")
@click.option("-o", "--output", metavar="FILE", help="Write every set within the limits to a table.")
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
    from ..diagnosis import cut_sets
    from ..display.terminal import print_facts, print_table
    from ..display.text import chance

    options.check_output(output, *model)
    diagram = options.load_model(model, encoding, mission_time)
    event = (
        _top_event(diagram) if target is None else diagram.find(target) or parse_condition(target, diagram)
    )
    found = cut_sets(diagram, event, do=options.read_evidence(diagram, do), **limits)
    if output:
        _write(found, output)
    if as_json:
        listed = [{"members": cut.names, "probability": cut.probability} for cut in found[:top]]
        options.print_json(
            {"event": str(event), "count": found.count, "by_order": found.by_order, "cut_sets": listed}
        )
        return
    orders = ", ".join(f"{count:,} of order {order}" for order, count in found.by_order.items())
    print_facts([("Event", str(event)), ("Cut sets", f"{found.count:,}" + f": {orders}" * bool(orders))])
    rows = [
        (
            "" if cut.probability is None else chance(cut.probability),
            cut.order,
            ", ".join(cut.names) or "(no failure)",
        )
        for cut in found[:top]
    ]
    if rows:
        title = f"The {len(rows):,} likeliest" if len(rows) < found.count else "Likeliest first"
        print_table(title, ["probability", "order", "members"], rows, right=[1])


def _top_event(diagram: "Diagram") -> str:
    from ..model.conditions import atoms, event_of

    causes = {event_of(atom) for link in diagram.links if link.cause for atom, _ in atoms(link.cause)}
    tops = [name for name, event in diagram.events.items() if not event.basic and name not in causes]
    if len(tops) != 1:
        some = f"; the top events are {', '.join(map(repr, tops[:8]))}{', ...' * (len(tops) > 8)}"
        raise click.UsageError(f"say which event with -t{some * bool(tops)}")
    return tops[0]


def _write(found: "CutSets", path: str) -> None:
    import pandas as pd

    from ..adapters.tables import write_chunks
    from ..diagnosis.cuts import MAX_ROWS

    if found.count > MAX_ROWS:
        raise click.UsageError(
            f"{found.count:,} cut sets are too many to write; set --max-order or --min-probability"
        )
    rows = ((cut.probability, cut.order, ", ".join(cut.names)) for cut in found)
    columns = {"probability": "float64", "order": "int64", "members": "string"}
    pieces = (list(itertools.islice(rows, _PIECE)) for _ in range(0, max(1, found.count), _PIECE))
    write_chunks((pd.DataFrame(piece, columns=list(columns)).astype(columns) for piece in pieces), path)
