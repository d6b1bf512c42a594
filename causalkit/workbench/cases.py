"""Past cases on the Diagnose page: the similar ones, their details as evidence, and adding a solved one."""

from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import pandas as pd

from ..adapters.cases import CaseBase, CaseEvidence, Matches
from ..adapters.cases.columns import Column, key
from ..adapters.cases.features import Symptom
from ..adapters.tables import write_table
from ..adapters.tables.appending import with_row
from ..data.binding import header_event
from ..data.cells import TRUTH
from ..data.observations import observations
from ..display.text import value_text
from ..model import CausalKitError, EvidenceError, Snapshot
from .files import Files, version, write_unchanged
from .request import Messages, Request

_MOST_CHOICES = 30


def details(request: Request) -> list[dict[str, Any]]:
    """What the cases record and the model lacks, with the values to choose from."""
    base = _base(request.files)
    return [
        {"name": name, "choices": [value_text(column.plain(one)) for one in column.levels[1][:_MOST_CHOICES]]}
        if column.kind == "text"
        else {"name": name, "choices": []}
        for name, column in (base.table.attributes.items() if base else ())
        if header_event(request.diagram, name)[0] is None
    ]


def sources(request: Request) -> list[CaseEvidence]:
    base = request["details"] and _base(request.files)
    return [_source(base, tuple(map(tuple, request["details"])))] if base else []


def similar(request: Request) -> Matches | None:
    if not (request.evidence or request["details"]) or not (base := _base(request.files)):
        return None
    source = _source(base, tuple(map(tuple, request["details"] or ())))
    return source.similar(request.evidence, diagram=request.diagram)


def add_case(request: Request) -> Messages:
    """Add a row to the table, and leave the rest of its file as it is."""
    files, diagram = request.files, request.diagram
    if not (files.cases and files.may_write(files.cases)):
        raise CausalKitError("there is no table to add to; start the workbench with --cases FILE.csv")
    if not (fault := str(request["fault"] or "").strip()):
        raise EvidenceError("say which fault was found")
    read, base = version(files.cases), _base(files)
    if base is None:  # a new table has room for whatever a later case may observe
        columns = {
            name: name for name, one in diagram.events.items() if one.role != "fault" and not one.part_of
        }
    else:
        columns = {header_event(diagram, name)[0] or name: name for name in base.table.attributes}
    seen = request.evidence | dict(request["details"] or ())
    row = {columns[name]: value for name, value in seen.items() if name in columns}
    for name in request.evidence.keys() & columns.keys():
        column = base.table.attributes[columns[name]] if base is not None else None
        row[columns[name]] = _cell(diagram, name, seen[name], column)
    row = {name: value for name, value in row.items() if value is not None}
    if not row:
        raise EvidenceError(f"{files.cases.name} has no column for anything that was observed")
    trial = request.scratch / files.cases.name
    if base is None:
        write_table(pd.DataFrame([{"id": 1, **dict.fromkeys(columns), **row, files.decision: fault}]), trial)
    else:
        _append(files, row, fault, trial)
    write_unchanged(files.cases, trial.read_bytes(), read)
    yield {"added": len(base or ()) + 1, "leftOut": [name for name in seen if columns.get(name) not in row]}


def _cell(diagram: Snapshot, name: str, value: Any, column: Column | None) -> Any:
    """An observation in the unit of its column. None if the column could not hold it beside the others."""
    event = diagram.events[name]
    if event.cuts and isinstance(value, str):  # an interval, and no reading
        return None
    if column is None:
        return value
    if unit := header_event(diagram, column.name)[1]:
        return Symptom(column.name, event, unit=unit).cell(value)
    with_unit = f"{value_text(value)} {event.unit}" if event.unit else value
    if column.kind == "text" and len(column.levels[1]):
        return with_unit if any(_is_state(diagram, name, word) for word in column.levels[1]) else None
    return column.read(with_unit) if column.unit and event.unit else value


def _is_state(diagram: Snapshot, name: str, word: object) -> bool:
    with suppress(EvidenceError):
        return bool(observations(diagram, [(name, word)]))
    return False


def _append(files: Files, row: dict[str, Any], fault: str, trial: Path) -> None:
    """Write the longer table to `trial`, and make sure that it reads as it should."""
    assert files.cases
    base = CaseBase(files.cases, files.decision, encoding=files.encoding)
    case = row | {str(base.decision): fault}
    case_id, label = base.retain(case), base.table.ids.name
    if trial.suffix.lower() == ".parquet":
        return base.save(trial)
    trial.write_bytes(with_row(files.cases, files.encoding, case | ({str(label): case_id} if label else {})))
    written = CaseBase(trial, files.decision, encoding=files.encoding).table
    if len(written) != len(base):
        raise CausalKitError(f"no row can be added below the totals of {trial.name}; remove those")
    for name in row:
        read, meant = (key(table.attributes[name].cells()[-1]) for table in (written, base.table))
        if TRUTH.get(read, read) != TRUTH.get(meant, meant):
            raise CausalKitError(f"{row[name]!r} would read as something else in the column {name!r}")


def _base(files: Files) -> CaseBase | None:
    return _loaded(files, version(files.cases)) if files.cases and files.cases.exists() else None


@lru_cache(1)
def _loaded(files: Files, _version: str) -> CaseBase:
    assert files.cases
    return CaseBase(files.cases, files.decision, encoding=files.encoding)


@lru_cache(8)
def _source(base: CaseBase, details: tuple[tuple[str, str], ...]) -> CaseEvidence:
    return CaseEvidence(base, dict(details))
