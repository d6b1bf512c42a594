"""causalkit fit"""

from pathlib import Path
from typing import Any

import click

from . import options


@click.command("fit", short_help="Estimate priors, strengths and leaks from records.")
@click.option(
    "-o",
    "--output",
    metavar="FILE",
    help="Save the fitted model. In the format of MODEL, only its numbers change.",
)
@click.option("--truth", metavar="COLUMN", help="For work orders: the column that names the fault found.")
@click.option("--journal", is_flag=True, help="RECORDS is an alarm journal, which fits delays too.")
@click.option(
    "--weight",
    type=float,
    help="How many records each of the model's numbers is worth.  [default: more for a rarer one]",
)
@click.option(
    "--fixed", multiple=True, metavar="EVENT", help="Keep this event's prior, or the links into it."
)
@click.option(
    "--tolerance", type=float, help="Stop when an iteration gains less than this.  [default: 0.0001]"
)
@click.option("--iterations", type=int, help="The most iterations to make.  [default: 200]")
@options.json_option
@options.model_options
@click.argument("records")
def command(
    model: tuple[str, ...],
    records: str,
    encoding: str | None,
    mission_time: float | None,
    output: str | None,
    as_json: bool,
    journal: bool,
    **asked: Any,
) -> None:
    """Fit the probabilities of MODEL to RECORDS, a table with a column for each observed event.

    An empty cell is unobserved. The model's own numbers are the start, and the fit shrinks towards them.
    """
    from ..adapters.files import check_suffix, save
    from ..adapters.journal import read_journal
    from ..adapters.tables import read_table
    from ..adapters.updating import update
    from ..data.binding import header_event
    from ..display.tables import view
    from ..display.terminal import show
    from ..learning import fit
    from ..model import EvidenceError, Place
    from ..model.errors import listed

    if output:
        check_suffix(output)
        options.check_output(output, records, *model[1:], *model[: len(model) > 1])
    diagram = options.load_model(model, encoding, mission_time)
    if journal and asked["truth"]:
        raise click.UsageError("--truth does not go with --journal")
    frame = (
        read_journal(records, encoding=encoding)
        if journal
        else read_table(records, encoding=encoding, diagram=diagram)
    )
    headers = [] if journal else [str(header) for header in frame]
    is_timed = any("time" in header.lower() for header in headers)
    if is_timed and not any(header_event(diagram, header)[0] for header in headers):
        message = f"no column names an event of the diagram; found {listed(headers)}"
        raise EvidenceError(f"{message}. For an alarm journal, pass --journal", Place(records))
    fitted = fit(diagram, frame, **{key: value for key, value in asked.items() if value is not None})
    source = Path(model[0])
    if (
        output
        and not model[1:]
        and source.is_file()
        and Path(output).suffix.lower() in (source.suffix.lower(), "")
    ):
        update(fitted, source, output, encoding=encoding, mission_time=mission_time)
    elif output:
        save(fitted, output)
    with options.results_stream(output):
        if as_json:
            options.print_json(fitted.to_dict())
        else:
            found = view(fitted)
            show(found._replace(facts=[*found.facts, ("Saved to", output or "nowhere; name a file with -o")]))
