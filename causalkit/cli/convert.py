"""causalkit convert"""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from . import options

if TYPE_CHECKING:
    from ..model import Snapshot

_COMMON = 0.2
"""A fault with a higher prior is a suspect whatever the evidence says."""


@click.command("convert", short_help="Turn a failure-mode sheet into rules, or change a model's format.")
@click.option("-o", "--output", metavar="FILE", help="The file to write.  [default: the last argument]")
@click.option(
    "--force", is_flag=True, help="Let the draft from a failure-mode sheet replace an existing file."
)
@options.model_options
def command(
    model: tuple[str, ...], encoding: str | None, mission_time: float | None, output: str | None, force: bool
) -> None:
    """Write MODEL in another format. The suffix of the output file chooses the format.

    A failure-mode sheet (FMEA or FMECA) becomes a commented draft of rules for you to edit.

    \b
    read and written  .rules  .csv .tsv .xlsx (link sheet)  .xml (Open-PSA)  .bif  .xdsl
    read only         .xmlbif .bifxml .net  .csv .xlsx (FMEA or FMECA)
    written only      .pl (ProbLog)

    \b
    causalkit convert cooling-loop plant.xlsx
    causalkit convert fmea.xlsx -o plant.rules
    causalkit convert tree.xml events.xml --mission-time 720 -o tree.rules
    """
    from ..adapters.files import convert, save
    from ..atomic import is_stream

    if output is None:
        if len(model) < 2:
            raise click.UsageError("name the file to write, as in -o plant.rules")
        model, output = model[:-1], model[-1]
        # `convert *.xml` must not write over the last of the model's own files.
        if Path(output).exists() and Path(output).suffix == Path(model[-1]).suffix:
            raise click.UsageError(f"{output} exists and may be part of the model; name the output with -o")
    options.check_output(output, *model)
    if len(model) == 1 and Path(model[0]).suffix:
        draft = convert(model[0], output, encoding=encoding, mission_time=mission_time, force=force)
        if draft is not None and not is_stream(output):
            _summarise(draft.snapshot, output, is_mission_assumed=mission_time is None)
    else:
        save(options.load_model(model, encoding, mission_time), output)


def _summarise(draft: "Snapshot", output: str, is_mission_assumed: bool) -> None:
    from ..display.text import counted, printable

    faults = counted(len(draft.faults), "fault")
    said = [f"Wrote {output}, a draft with {faults}. Edit it, and run causalkit check on it."]
    likeliest = max(draft.faults, key=draft.priors.__getitem__, default=None)
    if likeliest and is_mission_assumed and draft.mission_time and draft.priors[likeliest] > _COMMON:
        said += [
            f"The priors cover a year without repairs, so {likeliest!r} is {draft.priors[likeliest]:.0%} "
            "likely before any alarm.",
            "For diagnosis, set its Mission to the time that a fault can go unnoticed, such as 720 h.",
        ]
    click.echo("\n".join(map(printable, said)))
