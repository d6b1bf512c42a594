"""causalkit examples"""

from importlib.resources import files
from pathlib import Path

import click


@click.command("examples", short_help="Copy the example files into a folder.")
@click.argument("folder")
def command(folder: str) -> None:
    """Copy the example models, sheets and journals into FOLDER, to read and to edit.

    The folder is created if it does not exist. A file that is already there is kept as it is.

    \b
    causalkit examples .
    """
    from ..atomic import replacing

    target = Path(folder).expanduser()
    target.mkdir(parents=True, exist_ok=True)
    shipped = [one for one in files("causalkit.examples").iterdir() if one.name.endswith((".rules", ".csv"))]
    for source in sorted(shipped, key=lambda one: one.name):
        path = target / source.name
        if path.exists():
            click.echo(f"Kept {path}, which was already there")
            continue
        with replacing(path) as copy:
            copy.write(source.read_bytes())
        click.echo(f"Wrote {path}")
