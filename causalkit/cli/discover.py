"""causalkit discover"""

from typing import Any

import click

from . import options

_TOP = 20


@click.command("discover", short_help="Learn a diagram from an alarm journal.")
@click.argument("journal")
@click.option("-o", "--output", metavar="FILE", help="Where to save the diagram.  [default: print its rules]")
@click.option(
    "--from", "start", multiple=True, metavar="MODEL", help="A partial model, whose links are kept."
)
@click.option(
    "--window",
    type=float,
    metavar="SECONDS",
    help="The longest delay to look for.  [default: chosen for each alarm]",
)
@click.option(
    "--links", metavar="TABLE", help="Known links to compare with: a column of causes, then effects."
)
@click.option("--time", metavar="COLUMN", help="The journal's column of times, if its header is unusual.")
@click.option(
    "--tag", multiple=True, metavar="COLUMN", help="Its column of tags. Several are joined by dots."
)
@click.option("--event", metavar="COLUMN", help="Its column that says raise, return or acknowledge.")
@click.option("--end", metavar="COLUMN", help="Its column of the times when alarms ended.")
@click.option("--unit", metavar="COLUMN", help="Its column of like units, such as devices.")
@click.option(
    "--day-first/--month-first",
    "--dayfirst/--monthfirst",
    "dayfirst",
    default=None,
    help="How to read dates like 01/02/2024.",
)
@click.option("--timezone", metavar="NAME", help="The time zone of stamps that do not name one.")
@options.top_option(_TOP)
@options.encoding_option
@options.json_option
def command(
    journal: str,
    output: str | None,
    start: tuple[str, ...],
    window: float | None,
    links: str | None,
    top: int | None,
    encoding: str | None,
    as_json: bool,
    **columns: Any,
) -> None:
    """Find which alarms of JOURNAL bring on which others, how often and how soon."""
    from ..adapters.files import check_suffix, save
    from ..adapters.journal import read_journal
    from ..adapters.rules import annotated_rules
    from ..adapters.tables import read_table
    from ..atomic import output_suffix, replacing
    from ..data.cells import text
    from ..display.tables import view
    from ..display.terminal import show
    from ..learning import discover

    shown = options.rows_shown(top, _TOP, as_json)
    options.check_output(output, journal, links, *start)
    if output:
        check_suffix(output)
    known = None if links is None else read_table(links, encoding=encoding).iloc[:, :2].dropna()
    if known is not None and known.shape[1] < 2:
        raise click.UsageError("--links needs a column of causes and a column of effects")
    frame = read_journal(
        journal, encoding=encoding, **{key: one for key, one in columns.items() if one != ()}
    )
    found = discover(frame, options.load_model(start, encoding) if start else None, window=window)
    score = None if known is None else found.compare(known.map(text).to_numpy().tolist())
    rules = annotated_rules(found, found.remarks)
    if output and output_suffix(output, ".rules") == ".rules":
        with replacing(output) as draft:
            draft.write(rules.encode())
    elif output:
        save(found, output)
    elif not as_json:
        click.echo(rules)
    with options.results_stream(output or ("" if as_json else "-")):
        if as_json:
            return options.print_json(
                found.to_dict() | {"agreement": score} | ({} if output else {"diagram": rules})
            )
        facts, tables = view(found, shown)
        if score:
            line = f"F1 {score.f1:.3f} (precision {score.precision:.3f}, recall {score.recall:.3f})"
            facts = [*facts, ("Known links", f"{line}; linking every pair scores {score.baseline:.3f}")]
        show(view(found)._replace(facts=facts, tables=tables if output else []))
