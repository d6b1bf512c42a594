"""Adding a row to a table's file in the way that the others are written, and changing nothing else."""

import csv
import io
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from ...model import ModelError, Place
from ...model.conditions import number_text
from ...model.names import fold
from ..text import encoded
from .delimited import guarded
from .opening import main_grid, open_grids

_OPPOSITES = [
    ("no", "yes"),
    ("false", "true"),
    ("0", "1"),
    ("0.0", "1.0"),
    ("n", "y"),
    ("f", "t"),
    ("off", "on"),
]


def with_row(path: Path, encoding: str | None, row: Mapping[str, object]) -> bytes:
    """The CSV file or workbook with a last row that has these cells, given by the names of their columns."""
    with open_grids(path, encoding, None) as grids:
        grid = main_grid(grids)
        if unknown := row.keys() - grid.names:
            raise ModelError(f"no column is headed exactly {min(unknown)!r}", Place(grid.file, grid.line))
        above = [cells for _, cells in grid.rows()]
        has_commas = any(_has_decimal_comma(cell, grid.delimiter) for cells in above for cell in cells)
        cells = {
            grid.columns[at]: _spelt(row[name], (cells[at] for cells in above), has_commas)
            for at, name in enumerate(grid.names)
            if name in row
        }
    if grid.delimiter is None:
        from . import workbook

        return workbook.with_row(path, grid.file, cells)
    text = path.read_bytes().decode(encoding or "utf-8")
    end, added = [*re.findall(r"\r\n?|\n", text[:100_000]), "\n"][0], io.StringIO()
    writer = csv.writer(added, delimiter=grid.delimiter)
    writer.writerow(_safe(cells.get(at, "")) for at in range(len(grid.header)))
    text += end * (not text.endswith(("\r", "\n"))) + added.getvalue().removesuffix("\r\n") + end
    return encoded(text, encoding, str(path))


def _spelt(value: object, column: Iterable[str], has_commas: bool) -> str:
    """In the column's words for yes and no, though it may have only one of them, and with the decimal mark.

    >>> _spelt(True, ["", "OFF"], False), _spelt(False, ["Yes"], False), _spelt(2.5, [], True)
    ('ON', 'No', '2,5')
    """
    if isinstance(value, bool):
        known = ((cell, pair[value]) for cell in column for pair in _OPPOSITES if fold(cell) in pair)
        cell, word = next(known, ("", str(value).lower()))
        return word.upper() if cell.isupper() else word.title() if cell.istitle() else word
    text = number_text(value) if isinstance(value, float) else str(value)
    return text.replace(".", ",") if has_commas and re.fullmatch(r"-?\d+\.\d+", text) else text


def _has_decimal_comma(cell: str, delimiter: str | None) -> bool:
    """Where commas part the cells, one before three digits is taken to mark thousands."""
    found = re.fullmatch(r"-?\d+,(\d+)", cell) if delimiter and "," in cell else None
    return bool(found and (delimiter != "," or len(found[1]) != 3))


def _safe(text: str) -> str:
    return text if re.fullmatch(r"-[\d.,]+(e-?\d+)?", text) else guarded(text)
