"""Loading and saving diagrams, in the format that a file's suffix names."""

import os
import re
from collections.abc import Iterable, Iterator
from importlib import import_module, resources
from importlib.resources.abc import Traversable
from pathlib import Path

from ..atomic import FilePath, is_stream, output_suffix, replacing
from ..collector import collector_paused
from ..language.blocks import read_statements
from ..language.build import build
from ..language.statements import Mission, Statement
from ..model import BaseDiagram, Diagram, ModelError, Place, checked_diagram, linted
from ..model.names import Names
from .rules import format_rules, parse_rules
from .text import read_text

_RULES, _SHEET, _FAULT_TREE, _NETWORK, _PROBLOG = "rules", "sheets", "openpsa", "pgmpy", "problog"
_READ = {
    **dict.fromkeys([".rules", ".txt"], _RULES),
    **dict.fromkeys([".csv", ".tsv", ".xlsx"], _SHEET),
    **dict.fromkeys([".xml", ".opsa"], _FAULT_TREE),
    **dict.fromkeys([".bif", ".xmlbif", ".bifxml", ".net", ".xdsl"], _NETWORK),
}
_WRITE = {suffix: kind for suffix, kind in _READ.items() if kind != _NETWORK} | {
    ".bif": _NETWORK,
    ".xdsl": _NETWORK,
    ".pl": _PROBLOG,
    ".problog": _PROBLOG,
}


@collector_paused()
def load(
    path: FilePath | Iterable[FilePath], *, encoding: str | None = None, mission_time: float | None = None
) -> Diagram:
    """The diagram in a file, or in several files together. The suffix gives the format.

    Text is UTF-8 unless `encoding` says otherwise. `mission_time` is the hours at which failure laws are
    taken, in place of the file's `Mission`; for Open-PSA the default is 8,760. Rules and link sheets may add
    to a fault tree or a Bayesian network.
    """
    paths = _paths(path)
    kinds = {
        one: _NETWORK if _is_xmlbif(one) else _kind(one, one.suffix.lower(), _READ, "read") for one in paths
    }
    trees = [one for one in paths if kinds[one] == _FAULT_TREE]
    networks = [one for one in paths if kinds[one] == _NETWORK]
    if len(networks) + bool(trees) > 1:
        raise ModelError("a Bayesian network can be loaded together only with rules and link sheets")

    others = [one for one in paths if kinds[one] in (_RULES, _SHEET)]
    base, statements = None, list(_statements(others, encoding))
    if trees:
        from .openpsa import read_openpsa

        stated = next((one.hours for one in statements if isinstance(one, Mission)), None)
        base = read_openpsa(
            trees, encoding=encoding, mission_time=stated if mission_time is None else mission_time
        )
    elif networks:
        from .pgmpy import read_network

        base = read_network(networks[0], encoding=encoding)
    diagram = build(statements, base, mission_time) if others or base is None else base
    if not trees:
        _check_timed(diagram, mission_time)
    if not diagram.events:
        raise ModelError("the file defines no events", Place(str(paths[0])))
    diagram.is_linted = False
    linted(diagram)
    return diagram


def save(diagram: BaseDiagram, path: FilePath) -> None:
    """Write a diagram in the format that the suffix names, or raise ModelError if that cannot carry it."""
    diagram = checked_diagram(diagram)
    kind = check_suffix(path)
    if kind == _SHEET:
        import_module(".sheets", __package__).write_sheet(diagram, path)
        return
    if kind == _NETWORK:
        text = import_module(".pgmpy", __package__).to_text(diagram, output_suffix(path, ".rules"))
    elif kind == _RULES:
        text = format_rules(diagram)
    else:
        text = import_module(f".{kind}", __package__).to_text(diagram)
    with replacing(path) as draft:
        draft.write(text.encode())


def check_suffix(path: FilePath) -> str:
    """The format that `save` would write. Raises ModelError if there is none."""
    return _kind(path, output_suffix(path, ".rules"), _WRITE, "write")


def drafted(path: Path, encoding: str | None, mission_time: float | None = None) -> str | None:
    """The commented rules for a failure-mode sheet; None for any other file."""
    if _READ.get(path.suffix.lower()) != _SHEET:
        return None
    from .fmea import fmea_to_rules, is_fmea

    return (
        fmea_to_rules(path, mission_time=mission_time, encoding=encoding) if is_fmea(path, encoding) else None
    )


def convert(
    path: FilePath,
    output: FilePath,
    *,
    encoding: str | None = None,
    mission_time: float | None = None,
    force: bool = False,
) -> Diagram | None:
    """`load` and `save`, except that a failure-mode sheet keeps its comments in a rule file.

    Such a draft is returned. It is made to be edited, so it replaces other rules only with `force`.
    """
    [path] = _paths(path)
    draft = None if check_suffix(output) != _RULES else drafted(path, encoding, mission_time)
    if draft is None:
        save(load(path, encoding=encoding, mission_time=mission_time), output)
        return None
    target = Path(output).expanduser()
    if (
        not (force or is_stream(output))
        and target.is_file()
        and target.read_bytes() not in (b"", draft.encode())
    ):
        advice = "name another file, or replace it with --force"
        raise ModelError(
            f"a new draft would replace this file, with any edits in it; {advice}", Place(str(output))
        )
    diagram = build(read_statements(draft, str(output)))
    linted(diagram)
    with replacing(output) as file:
        file.write(draft.encode())
    return diagram


def example(name: str, *, mission_time: float | None = None) -> Diagram:
    """One of the diagrams that come with the package, such as "cooling-loop"."""
    diagram = parse_rules(example_file(name).read_text(encoding="utf-8"), mission_time=mission_time)
    _check_timed(diagram, mission_time)
    return diagram


def example_file(name: str) -> Traversable:
    shipped = _examples()
    found = Names(shipped).find(name)
    if found is None:
        hint = f"; for your own file, write {name}.rules" * os.path.isfile(f"{name}.rules")
        hint = hint or f"; choose from {', '.join(map(repr, sorted(shipped)))}"
        raise ModelError(f"there is no example {name!r}{hint}")
    return shipped[found]


def _check_timed(diagram: Diagram, mission_time: float | None) -> None:
    if mission_time is not None and not diagram.snapshot.is_timed:
        raise ModelError("a mission time applies only to failure laws and Open-PSA fault trees")


def _paths(given: FilePath | Iterable[FilePath]) -> list[Path]:
    # An open file and a DataFrame yield strings too, and those are no paths.
    alone = isinstance(given, str) or hasattr(given, "read") or hasattr(given, "columns")
    paths = []
    for one in given if isinstance(given, Iterable) and not alone else [given]:
        if not isinstance(one, str | os.PathLike):
            raise ModelError(f"load takes the path of a file, or several, not a {type(one).__name__}")
        if Path(one).suffix.lower() not in _READ:
            if " THEN " in str(one).upper():
                raise ModelError("load takes the path of a file; for the text of rules, use parse_rules")
            if str(one) in _examples():
                raise ModelError(f"{str(one)!r} is no file; for the shipped diagram, use example")
        paths.append(Path(one).expanduser())
    if not paths:
        raise ModelError("there is no file to load")
    return list(dict.fromkeys(paths))


def _examples() -> dict[str, Traversable]:
    files = resources.files("causalkit.examples").iterdir()
    return {file.name.removesuffix(".rules"): file for file in files if file.name.endswith(".rules")}


def _kind(path: FilePath, suffix: str, kinds: dict[str, str], verb: str) -> str:
    if suffix not in kinds:
        what = f"{suffix} files" if suffix else "a file with no suffix"
        raise ModelError(f"cannot {verb} {what}; the formats are {', '.join(kinds)}", Place(str(path)))
    return kinds[suffix]


def _is_xmlbif(path: Path) -> bool:
    """Weka and others save Bayesian networks as plain .xml."""
    if path.suffix.lower() != ".xml":
        return False
    with path.open("rb") as file:
        return re.search(rb"(?i)<BIF[\s>]", file.read(4096)) is not None


def _statements(paths: list[Path], encoding: str | None) -> Iterator[Statement]:
    for path in paths:
        if _READ[path.suffix.lower()] == _RULES:
            yield from read_statements(read_text(path, encoding), str(path))
        elif (draft := drafted(path, encoding)) is not None:
            yield from read_statements(draft, f"{path} (converted to rules)")
        else:
            from .sheets import read_sheet

            yield from read_sheet(path, encoding)
