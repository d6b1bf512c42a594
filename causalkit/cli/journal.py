"""causalkit journal"""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from . import options

if TYPE_CHECKING:
    import pandas as pd

    from ..diagnosis import Incident
    from ..model import Snapshot

_NOT_JOURNALS = {".rules", ".xml", ".opsa", ".bif", ".xmlbif", ".bifxml", ".net", ".xdsl"}
_FOR_DIAGNOSIS = (
    "report",
    "follow",
    "story",
    "only",
    "gap",
    "alarm",
    "evidence",
    "tolerance",
    "seconds",
    "seed",
)


@click.command("journal", short_help="Split an alarm journal into incidents, and find where each began.")
@options.model_options
@click.argument("log")
@click.option(
    "--check-tags", is_flag=True, help="Only compare the journal's tags with the model, and diagnose nothing."
)
@click.option(
    "--only",
    metavar="START",
    help='Diagnose only the incidents whose start begins like this: 2024-03-14 or "2024-03-14 09".',
)
@click.option(
    "--report", metavar="FILE.html", help="Also write an HTML page with a timeline for each incident."
)
@click.option(
    "--follow", is_flag=True, help="Keep reading as the file grows, and print each change of diagnosis."
)
@click.option("--story", is_flag=True, help="Print how the alarms came about, and what may come next.")
@click.option(
    "--gap",
    type=float,
    metavar="SECONDS",
    help="An incident ends after this long with no new alarm.  [default: 600]",
)
@click.option(
    "--alarm",
    multiple=True,
    metavar="NAME",
    help="An alarm whose silence counts as evidence. Repeat the option for each.  "
    "[default: those with a Tag, and those in the journal]",
)
@click.option(
    "-e",
    "--evidence",
    multiple=True,
    metavar="NAME[=VALUE]",
    help="An observation that holds in every incident.",
)
@click.option("--time", metavar="COLUMN", help="The column of time stamps, or of start times.")
@click.option(
    "--tag",
    multiple=True,
    metavar="COLUMN",
    help="The column of tags. If you name several, they are joined by dots.",
)
@click.option("--event", metavar="COLUMN", help="The column that says raise, return or acknowledge.")
@click.option("--end", metavar="COLUMN", help="The column of the times at which alarms ended.")
@click.option("--unit", metavar="COLUMN", help="The column of plant units or devices.")
@click.option(
    "--day-first/--month-first", "dayfirst", default=None, help="How to read a date such as 01/02/2024."
)
@click.option(
    "--timezone", metavar="ZONE", help="The time zone of stamps that have none, such as Europe/Berlin."
)
@click.option(
    "--tolerance", type=float, help="Stop an estimate when its error is at most this.  [default: 0.05]"
)
@click.option(
    "--seconds", type=float, help="The time limit for each incident.  [default: 60, or 0.7 with --follow]"
)
@options.seed_option
@click.option("--json", "as_json", is_flag=True, help="Print a line of JSON for each incident.")
def command(
    model: tuple[str, ...],
    log: str,
    mission_time: float | None,
    check_tags: bool,
    only: str | None,
    report: str | None,
    follow: bool,
    story: bool,
    as_json: bool,
    **given: Any,
) -> None:
    """Split the alarm journal LOG into incidents, and find the fault that started each.

    It prints a line for each incident, with its start, its first alarm and its likeliest cause.
    LOG is a CSV, xlsx or Parquet export, or - for standard input.

    \b
    causalkit journal plant.rules alarms.csv --check-tags
    causalkit journal plant.rules alarms.csv --only 2024-06-18 --story
    """
    from ..adapters.journal import follow_journal, journal_pieces
    from ..data.observations import parse_evidence
    from ..diagnosis import incidents, watch
    from ..display import text
    from ..display.incidents import write_incidents

    _check_options(click.get_current_context().params)
    options.check_output(report, log, *model)
    diagram = options.load_model(model, given["encoding"], mission_time)
    asked = {
        key: value for key in ("gap", "tolerance", "seconds", "seed") if (value := given.pop(key)) is not None
    }
    asked |= {
        "alarms": given.pop("alarm") or None,
        "evidence": parse_evidence(diagram, given.pop("evidence")),
    }
    if check_tags:
        _compare_tags(diagram.snapshot, journal_pieces(log, **given), as_json)
        return
    if follow:
        found = watch(diagram, follow_journal(log, **given), **asked)
    else:
        found = incidents(diagram, journal_pieces(log, **given), lazy=only is not None, **asked)
    if only is not None:
        found = _starting(found, only)
    shown = _printed(found, story, as_json)
    if report:
        write_incidents(shown, report, f"Incidents in {Path(log).name}")
    else:
        for _ in shown:
            pass
    for heading, line in text.timed_mission(diagram) if not (story or as_json) else ():
        click.echo(f"{heading}: {line}.", err=True)


def _check_options(given: dict[str, Any]) -> None:
    if Path(given["log"]).suffix.lower() in _NOT_JOURNALS:
        raise click.UsageError(f"{given['log']} is a model; name the model first and the journal last")
    if given["follow"] and given["report"]:
        raise click.UsageError("--report needs the end of the journal, which --follow does not wait for")
    if given["follow"] and given["only"] is not None:
        raise click.UsageError("--only does not go with --follow")
    if given["story"] and given["as_json"]:
        raise click.UsageError("--story is for reading; --json always has the story")
    for name in _FOR_DIAGNOSIS if given["check_tags"] else ():
        if given[name] is not False and given[name] not in (None, ()):
            raise click.UsageError(f"--check-tags diagnoses nothing, so --{name} does not go with it")


def _compare_tags(diagram: "Snapshot", pieces: Iterable["pd.DataFrame"], as_json: bool) -> None:
    from ..data.asking import compare_tags
    from ..display.tables import Row, Table, View
    from ..display.terminal import show

    raises = Counter[str]()
    for piece in pieces:
        counts = piece["event"].eq("raise").groupby(piece["tag"], observed=True).sum()
        raises.update({str(tag): int(count) for tag, count in counts.items()})
    found = compare_tags(diagram, [tag for tag, _ in raises.most_common()])
    if as_json:
        options.print_json(found._asdict() | {"raises": dict(raises)})
        return
    facts = [("Tags in the journal", f"{len(raises):,}, of which the model has {len(found.known):,}")]
    facts += [("Alarms never logged", ", ".join(found.unlogged))] * bool(found.unlogged)
    rows = [Row([tag, f"{raises[tag]:,}", meant or ""]) for tag, meant in found.unknown.items()]
    advice = [
        "A diagnosis ignores these tags. Add a rule that leads to each,",
        'or tie it to an event of the model with a line like Tag(event) = "tag".',
    ]
    table = Table("Tags that the model lacks", ["tag", "raised", "perhaps"], rows, [1], advice)
    show(View(facts, [table] * bool(rows)))


def _starting(found: Iterable["Incident"], start: str) -> Iterator["Incident"]:
    from ..inference import time_text

    times, chosen = list[str](), False
    for incident in found:
        times = [*times[:1], time_text(incident.start)]
        if times[-1].startswith(start.strip().replace("T", " ")):
            chosen = True
            yield incident
    if times and not chosen:
        raise click.ClickException(
            f"no incident starts at {start!r}; they run from {times[0]} to {times[-1]}"
        )


def _printed(found: Iterable["Incident"], story: bool, as_json: bool) -> Iterator["Incident"]:
    from ..display.incidents import incident_line, incident_view
    from ..display.terminal import show

    incident = None
    for incident in found:
        click.echo(json.dumps(incident.to_dict(), allow_nan=False) if as_json else incident_line(incident))
        if story:
            show(incident_view(incident, 5))
            click.echo()
        yield incident
    if incident is None:
        click.echo("No incident: the journal raises no alarm that the model has.", err=True)
