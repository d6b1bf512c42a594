"""Adding a row to a table's file in the way that the others are written, and changing nothing else."""

import csv
import io
import re
from collections.abc import Mapping
from pathlib import Path

from ...data.cells import TRUTH
from ...model import ModelError, Place
from ...model.conditions import number_text
from ...model.names import fold
from .delimited import guarded
from .grid import Grid
from .opening import main_grid, open_grids


def with_row(path: Path, encoding: str | None, row: Mapping[str, object]) -> bytes:
    """The CSV file or workbook with a last row that has these cells, given by the names of their columns."""
    with open_grids(path, encoding, None) as grids:
        grid = main_grid(grids)
        if unknown := row.keys() - grid.names:
            raise ModelError(f"no column is headed exactly {min(unknown)!r}", Place(grid.file, grid.line))
        named = zip(grid.columns, grid.names, strict=True)
        cells = {at: _spelt(grid, at, row[name]) for at, name in named if name in row}
    if grid.delimiter is None:
        from . import workbook

        return workbook.with_row(path, grid.file, cells)
    text = path.read_bytes().decode(encoding or "utf-8")
    end, added = [*re.findall(r"\r\n?|\n", text[:100_000]), "\n"][0], io.StringIO()
    writer = csv.writer(added, delimiter=grid.delimiter)
    writer.writerow(_safe(cells.get(at, "")) for at in range(len(grid.header)))
    text += end * (not text.endswith(("\r", "\n"))) + added.getvalue().removesuffix("\r\n") + end
    try:
        return text.encode(encoding or "utf-8")
    except UnicodeEncodeError as error:
        raise ModelError(f"{text[error.start]!r} cannot be saved as {encoding}", Place(str(path))) from None


def _spelt(grid: Grid, at: int, value: object) -> str:
    """In the column's words for yes and no, and with the file's decimal mark."""
    if isinstance(value, bool):
        above = (cells[at] for _, cells in grid.head if at < len(cells))
        return next((cell for cell in above if TRUTH.get(fold(cell)) is value), str(value).lower())
    text = number_text(value) if isinstance(value, float) else str(value)
    has_commas = any(re.fullmatch(r"-?\d+,\d+", cell) for _, cells in grid.head for cell in cells)
    is_number = re.fullmatch(r"-?\d+\.\d+", text)
    return text.replace(".", ",") if is_number and has_commas and grid.delimiter in (";", "\t") else text


def _safe(text: str) -> str:
    return text if re.fullmatch(r"-[\d.,]+(e-?\d+)?", text) else guarded(text)
