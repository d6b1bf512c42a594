"""The arguments and options that commands share, and how their text is read."""

import errno
import json
import os
import re
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

if TYPE_CHECKING:
    from ..model import Diagram

_Command = TypeVar("_Command", bound=Callable[..., Any])

encoding_option = click.option(
    "--encoding", metavar="NAME", help="The encoding of the text files, such as cp1252.  [default: UTF-8]"
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
do_option = click.option(
    "--do", multiple=True, metavar="NAME[=VALUE]", help="Force an event to a state, whatever its causes do."
)
seconds_option = click.option("--seconds", type=float, help="The time limit, in seconds.  [default: 60]")
seed_option = click.option("--seed", type=int, help="The seed of the random numbers.  [default: 0]")
others_off_option = click.option(
    "--others-off", is_flag=True, default=None, help="Treat every alarm that you do not name as off."
)
_QUERY_OPTIONS = (
    click.option(
        "-e",
        "--evidence",
        multiple=True,
        metavar="NAME[=VALUE]",
        help="Something that you observed: NAME, NAME=false, NAME=STATE, NAME=READING or NAME>THRESHOLD. "
        "Repeat the option for each observation.",
    ),
    others_off_option,
    click.option(
        "-l",
        "--likelihood",
        multiple=True,
        metavar="NAME=RATIO",
        help="Uncertain evidence. NAME=4 means that what you saw is 4 times as likely if NAME is true. "
        "For an event with states, write NAME=STATE:WEIGHT,STATE:WEIGHT,...",
    ),
    do_option,
    click.option(
        "--method",
        type=click.Choice(["auto", "exact", "gibbs", "approx"]),
        help="How to compute. auto is exact where it can be, and estimates otherwise.  [default: auto]",
    ),
    click.option(
        "--tolerance", type=float, help="Stop an estimate when its error is at most this.  [default: 0.01]"
    ),
    seconds_option,
    seed_option,
)


def query_options(command: _Command) -> _Command:
    """The options that `read_query` reads. The command takes them as `**asked`."""
    for option in reversed(_QUERY_OPTIONS):
        command = option(command)
    return command


def model_options(command: _Command) -> _Command:
    """The three arguments of `load_model`."""
    words = (
        "The period over which failure rates become probabilities.  "
        "[default: the model's Mission; 8760 for Open-PSA and failure-mode sheets]"
    )
    command = click.option("--mission-time", type=float, metavar="HOURS", help=words)(command)
    return click.argument("model", nargs=-1, required=True)(encoding_option(command))


def top_option(default: int) -> Callable[[_Command], _Command]:
    words = f"Print at most N rows in each table, or all if N is 0.  [default: {default}]"
    return click.option("--top", type=click.IntRange(0), metavar="N", help=words)


def rows_shown(top: int | None, default: int, as_json: bool) -> int | None:
    if as_json and top:
        raise click.UsageError("--top shortens the printed tables; --json is always complete")
    return default if top is None else top or None


def names_example(word: str) -> bool:
    """A lone word that is not a file names a shipped example."""
    return bool(re.fullmatch(r"[\w-]+", word)) and not Path(word).is_file()


def load_model(
    model: Sequence[str], encoding: str | None = None, mission_time: float | None = None
) -> "Diagram":
    """The diagram in these files, or a shipped example."""
    from ..adapters.files import example, load

    if len(model) == 1 and names_example(model[0]):
        return example(model[0], mission_time=mission_time)
    for word in model[1:]:
        if not Path(word).suffix:
            advice = "each observation needs its own -e, and a name that holds spaces needs quotes"
            raise click.UsageError(f"{word!r} is no model file; {advice}")
    return load(model, encoding=encoding, mission_time=mission_time)


def check_output(output: str | None, *others: str | Path | None) -> None:
    """Before the work, refuse an output that cannot be written, or is another of the command's files."""
    if output is None or output == "-":
        return
    path = Path(output).expanduser().resolve()
    for other in filter(None, others):
        if path == Path(other).expanduser().resolve() and (path.is_file() or not path.exists()):
            raise click.UsageError(f"the output would overwrite {other}")
    if not path.parent.is_dir():
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), output)


def read_query(diagram: "Diagram", asked: Mapping[str, Any]) -> dict[str, Any]:
    """The keywords of `query` or `diagnose`, for those of `query_options` that were given."""
    from ..data.asking import others_off
    from ..data.observations import parse_evidence, parse_likelihood

    readers: dict[str, Any] = {
        "evidence": parse_evidence,
        "do": parse_evidence,
        "likelihood": parse_likelihood,
    }
    given = {key: value for key, value in asked.items() if value not in (None, ())}
    read = {key: readers[key](diagram, value) if key in readers else value for key, value in given.items()}
    if read.pop("others_off", False):
        named = [name for key in ("likelihood", "do", "targets", "tests") for name in read.get(key, ())]
        read["evidence"] = others_off(diagram, read.get("evidence"), unknown=named)
    return read


def print_json(data: object) -> None:
    from ..model.notebook import plain

    click.echo(json.dumps(plain(data), indent=2, allow_nan=False))


def results_stream(output: str | None) -> AbstractContextManager[Any]:
    """Where a file goes to standard output, what is said about it goes to standard error."""
    from ..atomic import is_standard_output

    return redirect_stdout(sys.stderr if output and is_standard_output(output) else sys.stdout)
