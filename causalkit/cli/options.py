"""The arguments and options that commands share, and how their text is read."""

import json
import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

if TYPE_CHECKING:
    from ..model import Diagram

_Command = TypeVar("_Command", bound=Callable[..., Any])

encoding_option = click.option("--encoding", metavar="NAME", help="Of the text files read.  [default: UTF-8]")
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, for programs.")
_QUERY_OPTIONS = (
    click.option(
        "-e",
        "--evidence",
        multiple=True,
        metavar="NAME[=VALUE]",
        help="An observation: NAME, NAME=false, NAME=STATE, NAME=READING or NAME>THRESHOLD. Repeat for more.",
    ),
    click.option(
        "-l",
        "--likelihood",
        multiple=True,
        metavar="NAME=RATIO",
        help="Soft evidence: the ratio true : false, or NAME=STATE:WEIGHT,STATE:WEIGHT,...",
    ),
    click.option("--do", multiple=True, metavar="NAME[=VALUE]", help="Cut an event's causes and set it."),
    click.option("--method", type=click.Choice(["auto", "exact", "gibbs", "approx"]), help="[default: auto]"),
    click.option(
        "--tolerance", type=float, help="The half-width at which an estimate stops.  [default: 0.01]"
    ),
    click.option("--seconds", type=float, help="The longest that an estimate may take.  [default: 60]"),
    click.option("--seed", type=int, help="For sampling.  [default: 0]"),
)


def query_options(command: _Command) -> _Command:
    """The options that `read_query` reads. The command takes them as `**asked`."""
    for option in reversed(_QUERY_OPTIONS):
        command = option(command)
    return command


def model_options(command: _Command) -> _Command:
    """The three arguments of `load_model`."""
    words = "For Open-PSA fault trees.  [default: 8760]"
    command = click.option("--mission-time", type=float, metavar="HOURS", help=words)(command)
    return click.argument("model", nargs=-1, required=True)(encoding_option(command))


def top_option(default: int) -> Callable[[_Command], _Command]:
    words = f"The most events in a printed table; 0 for all.  [default: {default}]"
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
        if mission_time is not None:
            raise click.UsageError("--mission-time applies only to Open-PSA fault trees")
        return example(model[0])
    for word in model[1:]:
        if not Path(word).suffix:
            advice = "each observation needs its own -e, and a name that holds spaces needs quotes"
            raise click.UsageError(f"{word!r} is no model file; {advice}")
    return load(model, encoding=encoding, mission_time=mission_time)


def check_output(output: str | None, *inputs: str) -> None:
    """Refuse to write a result over a file that it is made from."""
    for path in inputs:
        if output and Path(output).expanduser().resolve() == Path(path).expanduser().resolve():
            raise click.UsageError(f"the output would overwrite {path}")


def read_query(diagram: "Diagram", asked: Mapping[str, Any]) -> dict[str, Any]:
    """The keywords of `query` or `diagnose`, for those of `query_options` that were given."""
    readers = {"evidence": read_evidence, "do": read_evidence, "likelihood": _read_likelihood}
    return {
        key: readers[key](diagram, value) if key in readers else value
        for key, value in asked.items()
        if value not in (None, ())
    }


def read_evidence(diagram: "Diagram", texts: Iterable[str]) -> dict[Any, Any]:
    """The observations in the values of `-e`, with the diagram's spelling of names and states."""
    from ..inference.evidence import read_state, subject
    from ..model import Compare, EvidenceError
    from ..model.conditions import number_text
    from ..model.names import Names, fold

    found: dict[Any, Any] = {}
    for text in texts:
        name, operator, value = _split(diagram, text)
        key: Any = name
        event = diagram.events[name]
        if not operator and event.states and not {"true", "yes"} & set(map(fold, event.states)):
            example = number_text(event.cuts[0].value) if event.cuts else event.states[-1]
            raise EvidenceError(f"{name!r} needs a value, as in '{name}={example}'")
        if event.cuts:
            value = with_point(value)
        if operator not in ("", "="):
            state = Names(event.states or ()).find(value) or value
            key = Compare(name, operator, _number(value, text) if event.cuts else state)
        key, event = subject(diagram, key)
        _, plain = read_state(event, value if operator == "=" else True)
        if found.setdefault(key, plain) != plain:
            raise EvidenceError(f"{event.name!r} is given twice, as {found[key]!r} and {plain!r}")
    return found


def print_json(data: object) -> None:
    """Print strict JSON, which has no infinity: that is written as the text "Infinity"."""
    click.echo(json.dumps(_finite(data), indent=2, allow_nan=False))


def _finite(data: object) -> object:
    if isinstance(data, Mapping):
        return {str(key): _finite(value) for key, value in data.items()}
    if isinstance(data, list | tuple):
        return [_finite(item) for item in data]
    return json.dumps(data) if isinstance(data, float) and math.isinf(data) else data


def _read_likelihood(diagram: "Diagram", texts: Iterable[str]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for text in texts:
        name, operator, value = _split(diagram, text)
        if operator != "=":
            raise click.UsageError(f"write the likelihood {text!r} as NAME=RATIO or NAME=STATE:WEIGHT,...")
        if name in found:
            raise click.UsageError(f"the likelihood of {name!r} is given twice")
        if diagram.events[name].states or ":" in value:
            # A state may hold commas and colons; a weight holds neither.
            *pairs, rest = re.split(r":([^:,]+)(?:,|$)", value)
            weights = {state.strip(): weight for state, weight in zip(pairs[::2], pairs[1::2], strict=True)}
            if rest or 2 * len(weights) != len(pairs):
                raise click.UsageError(f"write {text!r} as NAME=STATE:WEIGHT,... with each state once")
            found[name] = {state: _number(weight, text) for state, weight in weights.items()}
        else:
            found[name] = _number(value, text)
    return found


def _split(diagram: "Diagram", text: str) -> tuple[str, str, str]:
    """(event, operator, value). Names may hold operators too, so the longest one in the diagram wins."""
    if name := diagram.find(text):
        return name, "", ""
    operators = list(re.finditer(r"[<>!=]=|[<>=]", text))
    for match in reversed(operators):
        if name := diagram.find(text[: match.start()]):
            return name, match[0].replace("==", "="), text[match.end() :].strip()
    if (denied := re.fullmatch(r"(?i)\s*(?:not\s|!|¬)(.+)", text)) and (name := diagram.find(denied[1])):
        return name, "=", "false"
    if (first := re.match(r"(?i)(.+?)(?:[,;]|\sand\s)", text)) and diagram.find(first[1]):
        raise click.UsageError(f"{text!r} names no event; give the option once for each name")
    return diagram.event(text[: operators[0].start()].strip() if operators else text).name, "", ""


def with_point(value: str) -> str:
    """A decimal comma as a point, unless it could mark thousands."""
    return re.sub(r"^(?![-+]?[1-9]\d{0,2},\d{3}$)([-+]?\d+),(\d+)$", r"\1.\2", value)


def _number(value: str, text: str) -> float:
    try:
        return float(with_point(value))
    except ValueError:
        raise click.UsageError(f"{value!r} in {text!r} is not a number") from None
