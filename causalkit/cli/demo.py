"""causalkit demo"""

import shlex

import click

from . import diagnose, options

_PLANT = "cooling-loop"
_SEEN = ("temperature alarm", "flow alarm", "vibration", "ambient=24")


@click.command("demo", short_help="Diagnose the cooling plant that comes with the package.")
@diagnose.report_option
@options.json_option
@click.pass_context
def command(context: click.Context, report: str | None, as_json: bool) -> None:
    """Diagnose the cooling plant that comes with the package: two alarms are on, and the pump shakes."""
    typed = ["diagnose", _PLANT, *(word for seen in _SEEN for word in ("-e", seen))]
    line = " ".join(f'"{word}"' if shlex.quote(word) != word else word for word in typed)
    if not as_json:
        click.echo(
            f"A cooling plant on a mild day: two alarms are on, and the pump shakes.\n\n$ causalkit {line}\n"
        )
    extra = [*["--json"] * as_json, *(["--report", report] if report else [])]
    with diagnose.command.make_context("diagnose", [*typed[1:], *extra], parent=context) as inner:
        diagnose.command.invoke(inner)
    if not as_json:
        _flood()
        click.echo(
            "\nNext, add --interactive or --report out.html to the first command."
            "\nTo read and edit these models, copy them into a folder: causalkit examples my-examples"
            "\nTo start from your own failure-mode sheet: causalkit convert fmea.xlsx -o plant.rules"
        )


def _flood() -> None:
    from importlib.resources import as_file, files

    from ..adapters.files import example
    from ..adapters.journal import read_journal
    from ..diagnosis import incidents
    from ..display.incidents import story_tables
    from ..display.tables import View
    from ..display.terminal import show
    from ..inference import backward

    plant = example("air-ring")
    with as_file(files("causalkit.examples") / "air-ring-journal.csv") as path:
        [incident] = incidents(plant, read_journal(path), tolerance=0.02)
    assert incident.diagnosis and incident.diagnosis.story
    untimed = backward(plant, {alarm.event: True for alarm in incident.alarms})
    facts = [("Alarms", ", ".join(f"{alarm.time:%H:%M:%S} {alarm.event}" for alarm in incident.alarms))]
    for heading, faults in (("Without times", untimed), ("With times", incident.diagnosis.faults)):
        facts.append((heading, ", ".join(f"{name} {faults[name]:.2f}" for name in plant.snapshot.faults)))
    click.echo(
        "\nIn another plant, three compressors trip each other, so the alarms cannot say which failed."
        "\nTheir times can, though the first alarm misleads. This is the work of causalkit journal.\n"
    )
    show(View(facts, story_tables(incident.diagnosis.story, 5)))
