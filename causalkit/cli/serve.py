"""causalkit serve"""

import webbrowser
from pathlib import Path
from threading import Thread
from typing import TYPE_CHECKING, Any

import click

from . import options

if TYPE_CHECKING:
    from ..workbench.files import Files

_PATH = click.Path(dir_okay=False, path_type=Path)


@click.command("serve", short_help="Open a model in the workbench, in your browser.")
@click.option(
    "--journal", type=click.Path(exists=True, dir_okay=False, path_type=Path), help="To open or follow."
)
@click.option("--cases", type=_PATH, help="A table of past cases, to compare with and add to.")
@click.option("--decision", metavar="COLUMN", help="The column of their faults.  [default: fault]")
@click.option(
    "-o", "--output", type=_PATH, metavar="FILE.rules", help="Where to save a MODEL of another format."
)
@click.option("--port", type=click.IntRange(0, 65535), help="[default: 8642, or any free one]")
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--no-browser", is_flag=True, help="Only print the address.")
@click.option("--read-only", is_flag=True, help="Write no file.")
@options.json_option
@options.model_options
def command(host: str, port: int | None, no_browser: bool, as_json: bool, **given: Any) -> None:
    """Diagnose, follow a journal, edit and study MODEL in your browser, until you press Ctrl-C.

    MODEL is a file in any format that causalkit reads, a .rules file that is still to be written, or the
    name of an example.

    \b
    causalkit serve boiler
    causalkit serve plant.rules --journal alarms.csv --cases work-orders.csv
    causalkit serve fmea.xlsx -o plant.rules
    """
    import json

    from ..workbench.server import Server, Workbench, address, listen
    from ..workbench.workers import Workers

    files = _files(**given)
    try:
        listener = listen(host, port)
    except OSError as error:
        raise click.ClickException(
            f"cannot listen on {host}, port {port or 'any'}: {error.strerror}"
        ) from None
    workbench = Workbench(files, workers := Workers(), host)
    url = address(listener, host, workbench.token)
    click.echo(json.dumps({"url": url}) if as_json else f"The workbench is at {url}")
    click.echo("Whoever has that address can use it. Press Ctrl-C to stop.", err=True)
    if not no_browser:  # some browsers hold the call until they are closed
        Thread(target=webbrowser.open, args=(url,), daemon=True).start()
    try:
        Server(workbench, workers.close).run([listener])
    finally:
        workers.close()


def _files(model: tuple[str, ...], decision: str | None, **given: Any) -> "Files":
    """What cannot be mended in the browser is refused here."""
    from ..adapters.files import example_file
    from ..adapters.text import read_text
    from ..workbench.files import Files

    paths, output = tuple(Path(one).expanduser() for one in model), given["output"]
    if decision and not given["cases"]:
        raise click.UsageError("--decision needs --cases")
    if len(model) == 1 and options.names_example(model[0]):
        paths = (Path(str(example_file(model[0]))),)
        for kind in ("cases", "journal"):
            shipped = paths[0].with_name(f"{paths[0].stem}-{kind}.csv")
            given[kind] = given[kind] or (shipped if shipped.exists() else None)
    elif not Files.is_rules(paths):
        options.load_model(model, given["encoding"], given["mission_time"])
    elif paths[0].exists() or output or given["read_only"]:
        read_text(paths[0], given["encoding"])
    if output and (given["read_only"] or output.suffix.lower() != ".rules"):
        raise click.UsageError("-o names a .rules file to write, and does not go with --read-only")
    if output and output.exists():
        raise click.UsageError(f"{output} exists already; serve that file, or give another name")
    for path in filter(None, [paths[0], output, given["cases"]]):
        options.check_output(str(path))
    if given["cases"]:
        options.check_output(str(given["cases"]), *paths, output, given["journal"])
    if given["cases"] and (given["cases"].exists() or given["read_only"]):
        from ..adapters.cases import CaseBase

        CaseBase(given["cases"], decision or "fault", encoding=given["encoding"])
    return Files(paths, decision=decision or "fault", **given)
