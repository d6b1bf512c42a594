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
        click.echo(
            "\nNext, add --interactive or --report out.html to that command, or start a model of your own"
            f"\nfrom the plant's rules: causalkit convert {_PLANT} plant.rules"
        )
