"""Choosing the reader of a table by its suffix."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ...model import ModelError, Place
from ..text import open_text
from .delimited import Delimited
from .grid import Grid, Known

WORKBOOKS = (".xlsx", ".xlsm")


@contextmanager
def open_grids(path: Path, encoding: str | None, known: Known | None) -> Iterator[list[Grid]]:
    """The one table of a text file, or that of each sheet of a workbook."""
    suffix = path.suffix.lower()
    if suffix in (".xls", ".xlsb", ".ods", ".numbers"):
        raise ModelError(f"cannot read {suffix} files; save the table as .xlsx or .csv", Place(str(path)))
    if suffix in WORKBOOKS:
        from .workbook import open_sheets

        with open_sheets(path, known) as grids:
            yield grids or [Grid(str(path), iter(()), known)]
    else:
        with open_text(path, encoding) as source:
            yield [Delimited(source, str(path), encoding, known)]


def main_grid(grids: list[Grid]) -> Grid:
    """A workbook may open with a cover sheet, or end with notes."""
    return max(grids, key=lambda one: (one.recognised, len(one.names) > 1, min(len(one.head), 1)))
