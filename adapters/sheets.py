"""Link sheets: a table with one row for each link or prior, the way a failure-mode sheet is kept."""

import csv
import difflib
import io
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from ..atomic import FilePath, output_suffix, replacing
from ..data.cells import TRUTH
from ..language.build import match_key
from ..language.statements import (
    Formula,
    Mention,
    Number,
    Outcome,
    Prior,
    Rule,
    Statement,
    States,
    Test,
    Together,
)
from ..language.syntax import RATES, TEXT_HEADS, Parser
from ..language.tokens import Quoted, to_number
from ..model import ModelError, Place, Snapshot
from ..model.diagram import FLAGS
from ..model.errors import listed, warn
from ..model.laws import Term, term_of
from ..model.links import DEFAULT_DELAY
from ..model.names import Names, fold
from ..model.units import UNIT
from .rules.located import Cell, Located
from .rules.write import Writer, delay_text, name_text
from .tables.delimited import write_text
from .tables.grid import SUMMARIES, Grid
from .tables.opening import WORKBOOKS, open_grids
from .text import check_size

_COLUMNS = {
    "cause": ("if", "from", "source", "condition", "failure cause", "potential cause"),
    "effect": ("then", "to", "target", "consequence", "failure effect", "potential effect"),
    "strength": ("cf", "certainty", "certainty factor", "causal strength", "link strength"),
    "delay": (),
    "label": ("rule", "mechanism"),
    "event": (),
    "state": (),
    "states": (),
    "prior": ("prior probability", "cause prior", "cause probability"),
    "rate": ("failure rate",),
    "mtbf": ("mttf",),
    "leak": ("leak probability",),
    "cost": (),
    "normal state": ("normal value",),
    "is context": (),
    "is fault": (),
    "repair cost": ("repair time",),
    "repair action": (),
    "event description": (),
    "log tag": (),
    "event group": (),
    "initiating event": (),
    "initiating frequency": (),
    "parameter": (),
    "parameter value": (),
    "common cause": (),
    "common cause model": (),
    "mission time": (),
    "default delay": (),
}
_ROLES = {title: role for role, titles in _COLUMNS.items() for title in (role, *titles)}
_STAND_INS = {
    **dict.fromkeys(["probability", "prob", "p"], ("strength", "prior")),
    **dict.fromkeys(["failure mode", "fault"], ("cause", "effect")),
}
"""Titles that take the first of these roles that no other column has."""

_NOTES = re.compile(
    r"\b(?:note|comment|remark|description|reference|ref|id|no|nr|date|author|by|owner|status)s?\b|^$"
)
"""Titles of columns that nobody expects to be read."""
_VALUES = {
    "cost": "cost",
    "normal state": "normal",
    "repair cost": "repair",
    "initiating frequency": "frequency",
}
_TEXTS = {
    "event description": "describe",
    "log tag": "tag",
    "initiating event": "initiator",
    "repair action": "action",
    "event group": "group",
}
_PAIRS = {"parameter": "parameter value", "common cause": "common cause model"}
_SETTINGS = {"mission time": "mission", "default delay": "delay"}
_SYNTAX = re.compile(r"""\b(?:AND|OR|XOR|NOT)\b|\bOF\s*\(|^["“]|[<>=≠≤≥]|\(\s*0?[.,]\d+\s*\)""")
"""What marks a cell as a condition. Any other that cannot be read as one is a name, punctuation and all."""

_LONGEST_CELL = 32_767
_Cells = dict[str, str]


def read_sheet(path: Path, encoding: str | None, parser: type[Parser] = Parser) -> list[Statement]:
    """What a CSV file says, or every sheet of a workbook that has links or priors."""
    check_size(path)
    with open_grids(path, encoding, _title) as grids:
        tables = [
            grid for grid in grids if grid.recognised > 1 or {"cause", "effect"} & {*map(_title, grid.names)}
        ]
        rows = [row for grid in tables or grids[:1] for row in _rows(grid, parser is not Parser)]
    reader = _Reader([cells for _, cells in rows], parser)
    for place, cells in rows:
        reader.add(cells, place)
    return reader.said


def write_sheet(diagram: Snapshot, path: FilePath) -> None:
    rows = list(_written_rows(diagram))
    used = {"cause", "effect", "strength"}.union(*rows)
    header = [role for role in _COLUMNS if role in used]
    # No cell can start a formula: a name that begins with punctuation is written in quotes.
    table: list[Sequence[object]] = [header, *([row.get(role, "") for role in header] for row in rows)]
    if long := [cell for row in rows for cell in row.values() if len(str(cell)) > _LONGEST_CELL]:
        raise ModelError(f"cannot carry {str(long[0])[:40]!r}...: a cell holds {_LONGEST_CELL:,} characters")
    with replacing(path) as draft:
        if (suffix := output_suffix(path, ".csv")) in WORKBOOKS:
            from .tables.workbook import write_workbook

            write_workbook(table, draft)
        else:
            csv.writer(text := io.StringIO(), "excel-tab" if suffix == ".tsv" else "excel").writerows(table)
            write_text([text.getvalue().encode()], draft)


def _written_rows(diagram: Snapshot) -> Iterator[Mapping[str, object]]:
    writer = Writer(diagram)

    def cell(value: Term | str) -> float | str:
        return (
            value
            if isinstance(value, str) or isinstance(value := term_of(value), float)
            else writer.terms.text(value)
        )

    for link in writer.links:
        effect, strength = writer.names[link.effect], cell(writer.strength(link))
        row: dict[str, str | float] = {"label": name_text(link.label)} if link.label else {}
        row |= {"delay": delay_text(link.delay)} if link.delay else {}
        if link.cause is None:
            yield row | {"event": effect, "leak": strength}
        else:
            yield row | {"cause": writer.condition(link.cause), "effect": effect, "strength": strength}
    for name, states in writer.states.items():
        yield {"event": writer.names[name], "states": ", ".join(states.values())}
    yield from ({"event": writer.condition(what), "prior": cell(p)} for what, p in writer.priors.items())
    yield from ({"parameter": name, "parameter value": value} for name, value in writer.terms.definitions())
    yield from (
        {"common cause": names, "common cause model": model} for names, model in writer.common_causes()
    )
    yield from ({"event": writer.names[name]} for name in writer.unmentioned())
    titles = {head: role for role, head in (_VALUES | _TEXTS).items()} | {
        flag: f"is {flag}" for flag in FLAGS
    }
    yield from (
        {"event": writer.names[name], titles[kind]: value} for kind, name, value in writer.attributes()
    )
    if diagram.mission_time is not None:
        yield {"mission time": f"{diagram.mission_time!r} h"}
    if diagram.delay != DEFAULT_DELAY:
        yield {"default delay": delay_text(diagram.delay)}


def _plain_title(header: str) -> str:
    return " ".join(re.sub(r"\(.*\)|\[.*\]|[\W_]", " ", fold(header[:100])).split())


def _title(header: str) -> str | None:
    """The role of a column, or the title that stands in for one."""
    title = _plain_title(header)
    found = (one for one in (title, title.removesuffix("s")) if one in _ROLES or one in _STAND_INS)
    return next((_ROLES.get(one, one) for one in found), None)


def _roles(grid: Grid) -> dict[str, int]:
    """The position of the column with each role. Other columns are notes."""
    grid.check()
    place, roles = Place(grid.file, grid.line), dict[str, int]()
    titles = [(at, title) for at, name in enumerate(grid.names) if (title := _title(name))]
    for at, title in sorted(titles, key=lambda entry: entry[1] in _STAND_INS):
        choices = _STAND_INS.get(title, (title,))
        if "event" in roles and "effect" not in roles:  # a sheet of priors
            choices = choices[::-1]
        role = next((role for role in choices if role not in roles), choices[0])
        if roles.setdefault(role, at) != at:
            both = f"{grid.names[roles[role]]!r} and {grid.names[at]!r}"
            raise ModelError(f"the columns {both} could both give the {role}; rename one", place)
    if roles.keys() >= {"cause", "effect"}:
        lacking = "" if "strength" in roles else "strength"
    else:
        lacking = "" if len(roles) > 1 and "strength" not in roles else "cause, effect and strength"
    if lacking:
        _check_unread(grid, roles, [])
        found = ", ".join(map(repr, grid.names[:12]))
        other = ", and a failure-mode sheet for the mode, cause and effect" * (lacking != "strength")
        raise ModelError(f"a link sheet needs a column for {lacking}{other}; this header has {found}", place)
    return roles


def _check_unread(grid: Grid, roles: dict[str, int], rows: list[tuple[int, list[str]]]) -> None:
    """Refuse a title that is a slip for one of ours, and name the other columns that are not read."""
    place, absent, unread = Place(grid.file, grid.line), [role for role in _COLUMNS if role not in roles], []
    for at, name in enumerate(grid.names):
        if at in roles.values():
            continue
        title, cells = _plain_title(name), [cells[at] for _, cells in rows if cells[at]]
        near = next(iter(difflib.get_close_matches(title, absent, 1, 0.85)), None)
        if cells and to_number(cells[0].replace(",", "."), percent=True) is not None:
            near = near or Names(
                [role for role in ("strength", "prior", "leak", "cost") if role in absent]
            ).misspelt(title)
        if near:
            raise ModelError(f"unknown column {name!r}; did you mean {near!r}?", place)
        unread += [repr(name)] * bool(cells and not _NOTES.search(title))
    if unread:
        warn(f"{place}: columns that are not read: {listed(unread)}")


def _rows(grid: Grid, located: bool) -> Iterator[tuple[Place, _Cells]]:
    roles, rows = _roles(grid), list(grid.rows())
    _check_unread(grid, roles, rows)
    while rows and _is_summary(rows, roles):
        rows.pop()
    in_percent = [
        role for role in ("strength", "prior", "leak") if role in roles and "%" in grid.names[roles[role]]
    ]
    units = {
        role: unit[1]
        for role in ("delay", "repair cost", "rate", "mtbf")
        if role in roles
        and (unit := re.search(rf"[(\[]1?({UNIT})[)\]]$", fold(grid.names[roles[role]]).replace("per ", "/")))
    }
    for line, texts in rows:
        cells = {role: texts[at] for role, at in roles.items() if texts[at] not in ("", "-", "–", "—")}
        cells |= {role: cells[role].rstrip("%") + "%" for role in in_percent if role in cells}
        cells |= {
            role: f"{cells[role]} {unit}"
            for role, unit in units.items()
            if cells.get(role, " ")[-1].isdigit()
        }
        if located:
            cells = {
                role: _located(text, grid.columns[roles[role]], texts[roles[role]])
                for role, text in cells.items()
            }
        if cells and not (texts[0].startswith("#") and cells.keys() <= {"cause", "event", "label"}):
            yield Place(grid.file, line), cells


def _located(text: str, column: int, typed: str) -> Cell:
    cell = Cell(text)
    cell.column, cell.typed = column, typed
    return cell


def _is_summary(rows: list[tuple[int, list[str]]], roles: dict[str, int]) -> bool:
    """Whether the last row is empty, or is the likes of Total with only figures, and names no event."""
    label, *rest = [cell for cell in rows[-1][1] if cell] or [""]
    if fold(label).rstrip(":") not in SUMMARIES or not all(
        re.fullmatch(r"[-\d.,eE+ %]+", cell) for cell in rest
    ):
        return not label
    if "cause" in roles and "event" in roles and rows[-1][1][roles["event"]]:
        return False  # as a diagram is saved
    named = (
        cells[roles[role]] for _, cells in rows[:-1] for role in ("cause", "effect", "event") if role in roles
    )
    return not any(
        fold(label) in re.split(r"\s*(?:\b(?:and|or|xor|not)\b|[(),])\s*", fold(text)) for text in named
    )


class _Reader:
    def __init__(self, rows: list[_Cells], parser: type[Parser]) -> None:
        self.parser = parser
        self.said: list[Statement] = []
        self.caused = {match_key(cells["effect"]) for cells in rows if cells.keys() >= {"cause", "effect"}}
        alone = (
            cells.get("cause") for cells in rows if cells.keys() & {"prior", *RATES} or "effect" not in cells
        )
        listed = (cells.get(role) for cells in rows for role in ("effect", "event"))
        self.names = {match_key(text) for text in alone if text and not _SYNTAX.search(text)}
        self.names |= {match_key(text) for text in listed if text and not _SYNTAX.search(text)}
        """Cells that stand for one event, so that "wear and tear" among them is no gate."""

    def add(self, cells: _Cells, place: Place) -> None:
        said, label = self.said, cells.get("label")
        if label and label[0] == '"':
            label = str(self.test(label, place).name)
        cause, effect, event = cells.get("cause"), cells.get("effect"), cells.get("event")
        self.add_settings(cells, place)
        if cells.keys() <= {*_SETTINGS, *_PAIRS, *_PAIRS.values()}:
            return
        if "delay" in cells and not (cause and effect):
            raise ModelError("a delay needs a cause and an effect", place)
        if cause and effect:
            if "strength" not in cells:
                raise ModelError(f"the link into {effect!r} has no strength; write 1 if it is certain", place)
            self.add_rule(self.condition(cause, place), effect, cells, "strength", label, place)
        subject = event or cause or effect
        if subject is None or cells.keys() <= {"cause", "label"} or cells.keys() <= {"effect", "label"}:
            raise ModelError(
                "the row needs a cause, an effect and a strength, or an event and its prior", place
            )
        if "strength" in cells and not (cause and effect):
            if effect and (match_key(effect) in self.caused or ("=" in effect and not event)):
                self.add_rule(None, effect, cells, "strength", label, place)
            else:
                said.append(
                    Prior(place, self.test(subject, place, cells), self.probability(cells["strength"], place))
                )
        for role in (role for role in ("prior", *RATES) if role in cells):
            test = self.test(subject, place, {} if cause and effect else cells)
            said.append(
                Prior(place, test, self.probability(cells[role], place, role if role in RATES else ""))
            )
        if "leak" in cells:
            self.add_rule(None, effect or subject, cells, "leak", None if cause else label, place)
        if given := cells.keys() & {"states", "is context", "is fault", *_VALUES, *_TEXTS}:
            if cause and effect and not event:
                raise ModelError(
                    f"the {min(given)} could be the cause's or the effect's; give it its own row", place
                )
            self.add_attributes(self.test(subject, place).name, cells, place)
        elif event:
            said.append(Mention(place, self.test(subject, place).name))

    def add_settings(self, cells: _Cells, place: Place) -> None:
        """What a row says that is about no single event."""

        def parser(role: str) -> Parser:
            return Parser(cells[role], place, statement=False)

        self.said += [parser(role).value(head, "") for role, head in _SETTINGS.items() if role in cells]
        for pair in _PAIRS.items():
            if len(cells.keys() & pair) == 1:
                raise ModelError(f"the row needs both a {pair[0]} and a {pair[1]}", place)
        if "parameter" in cells:
            self.said.append(parser("parameter value").value("let", _text(cells["parameter"], place)))
        if "common cause" in cells:
            group = parser("common cause model").value("commoncause", "")
            assert isinstance(group, Together)
            self.said.append(group._replace(members=parser("common cause").names()))

    def probability(self, text: str, place: Place, law: str = "") -> Number:
        number = None if law else to_number(text.replace(",", "."), percent=True)
        if number is None:
            return self.parser(text, place, statement=False).probability(law)
        return Located.at(number, place, text, 0, len(text)) if isinstance(text, Cell) else number

    def add_attributes(self, name: str, cells: _Cells, place: Place) -> None:
        if "states" in cells:
            self.said.append(States(place, name, Parser(cells["states"], place, statement=False).names()))
        self.said += [
            Parser(cells[role], place, statement=False).value(head, name)
            for role, head in _VALUES.items()
            if role in cells
        ]
        self.said += [
            Mention(place, name, {TEXT_HEADS.get(head, head): _text(cells[role], place)})
            for role, head in _TEXTS.items()
            if role in cells
        ]
        for flag in FLAGS:
            if (is_set := TRUTH.get(fold(cell := cells.get(f"is {flag}", "no")))) is None:
                raise ModelError(f"expected yes or no under 'is {flag}', found {cell!r}", place)
            self.said.append(Mention(place, name, {flag: True} if is_set else {}))

    def add_rule(
        self, cause: Formula | None, effect: str, cells: _Cells, role: str, label: str | None, place: Place
    ) -> None:
        test = self.test(effect, place, cells)
        if test.operator == "!=":
            raise ModelError(
                f"an effect is an event, a state or a threshold; put {effect!r} in quotes", place
            )
        yields: list[tuple[Outcome, Number]]
        if (
            "(" in cells[role]
            and not test.operator
            and Parser(cells[role], place, statement=False).lists_states()
        ):
            yields = self.parser(cells[role], place, statement=False).yields(test.name)
        else:
            yields = [
                (
                    test if test.operator not in ("", "=") else test.value or None,
                    self.probability(cells[role], place),
                )
            ]
        delay = Parser(cells["delay"], place, statement=False).delay() if cause and "delay" in cells else None
        self.said.append(Rule(place, label, cause, test.name, yields, delay))

    def condition(self, text: str, place: Place) -> Formula:
        marked = _SYNTAX.search(text)
        if not marked and match_key(text) in self.names:
            return Test(" ".join(text.split()))
        try:
            parser = self.parser(text, place, statement=False)
            formula = parser.condition()
        except ModelError:
            if marked:
                raise
            return Test(" ".join(text.split()))
        if parser.said and not marked:  # "pump (1)" is a name, not a pump that is sure to fail
            return Test(" ".join(text.split()))
        self.said += parser.said
        return formula

    def test(self, text: str, place: Place, cells: _Cells | None = None) -> Test:
        """One event, perhaps with a state: after `=`, or in the state column of `cells`."""
        test = self.condition(text, place)
        if not isinstance(test, Test):
            raise ModelError(f"expected one event, found {text!r}; put it in quotes if it is a name", place)
        if cells and "state" in cells:
            if test.operator:
                raise ModelError(f"{text!r} is given a second state, {cells['state']!r}", place)
            return Test(test.name, "=", cells["state"])
        return test


def _text(cell: str, place: Place) -> str:
    """A cell as it stands, unless all of it is in quotes."""
    if re.fullmatch(r'"(?:[^"\\]|\\.)*"', cell):
        return Quoted(Parser(cell, place, statement=False).text())
    return str(cell)
