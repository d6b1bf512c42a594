"""Excel workbooks, as grids of text."""

import datetime
import io
import math
import re
import warnings
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from decimal import Decimal
from functools import cache, partial
from html import escape
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

import openpyxl
from openpyxl.cell import WriteOnlyCell
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
from openpyxl.utils import column_index_from_string, get_column_letter

from ...model import ModelError, Place
from .grid import Grid, Known, Row

MAX_UNPACKED = 1_000_000_000
MAX_ROWS, MAX_COLUMNS, MAX_CELL = 1_048_576, 16_384, 32_767
"""Excel's own limits."""

# openpyxl has no error of its own for a damaged file.
_DAMAGED = (zipfile.BadZipFile, zlib.error, LookupError, ValueError, TypeError, SyntaxError, EOFError)
_MERGED = re.compile(rb'mergeCell ref="([A-Z]{1,3})(\d{1,7}):[A-Z]{1,3}(\d{1,7})"')


@contextmanager
def open_sheets(path: Path, known: Known | None) -> Iterator[list[Grid]]:
    """A grid for each sheet, the hidden ones last."""
    with ExitStack() as stack:

        @cache
        def book(values: bool) -> Any:
            with warnings.catch_warnings(action="ignore"):  # about styles and extensions
                opened = openpyxl.load_workbook(path, read_only=True, data_only=values, keep_links=False)
            return stack.enter_context(closing(opened))

        with _explained(path):
            with zipfile.ZipFile(path) as archive:
                if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED:
                    raise ModelError("the workbook unpacks to over 1 GB; save it as CSV", Place(str(path)))
            sheets = sorted(book(False).worksheets, key=lambda sheet: sheet.sheet_state != "visible")
        files = [f"{path}[{sheet.title}]" if len(sheets) > 1 else str(path) for sheet in sheets]
        yield [Grid(file, _rows(file, sheet, book), known) for file, sheet in zip(files, sheets, strict=True)]


def write_workbook(rows: Iterable[Sequence[object]], file: BinaryIO) -> None:
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet("table")
    sheet.freeze_panes = "A2"
    try:
        for count, row in enumerate(rows):
            if count == MAX_ROWS or len(row) > MAX_COLUMNS:
                raise ModelError(
                    f"a workbook holds {MAX_ROWS:,} rows of {MAX_COLUMNS:,} cells; write a CSV file"
                )
            sheet.append([_cell(sheet, value) for value in row])
    finally:
        book.save(file)  # also removes openpyxl's scratch file


def with_cells(path: Path, cells: Mapping[tuple[Place, int], str]) -> bytes:
    """The workbook with new text in some cells."""
    texts: dict[str | None, dict[str, str]] = {}
    for (place, at), text in cells.items():
        texts.setdefault(place.file, {})[f"{get_column_letter(at + 1)}{place.line}"] = text
    return _rewritten(path, {file: partial(_edited, texts=own) for file, own in texts.items()})


def with_row(path: Path, file: str, cells: Mapping[int, str]) -> bytes:
    """The workbook with a row under the last that is filled, in the sheet that a grid names as its `file`.

    People often format empty rows in advance. The first of those is filled in, and keeps its looks.
    """

    def longer(sheet: str) -> str:
        rows = list(re.finditer(r'<row\s[^>]*?\br="(\d+)"[^>]*?(?:/>|>.*?</row>)', sheet, re.DOTALL))
        if not (filled := [row for row in rows if re.search(r"<(v|is|f)[\s>]", row[0])]):
            raise ModelError("no row can be added to this workbook; save it again in Excel", Place(file))
        line = int(filled[-1][1]) + 1
        ready = next((row for row in rows if int(row[1]) == line), None)
        blanks = re.findall(r'<c\s[^>]*?\br="([A-Z]+)\d+"[^>]*?(\ss="\d+")', ready[0] if ready else "")
        styles = {column_index_from_string(column) - 1: style for column, style in blanks}
        names = {at: f"{get_column_letter(at + 1)}{line}" for at in sorted({*cells, *styles})}
        empty = "".join(f'<c r="{name}"{styles.get(at, "")}></c>' for at, name in names.items())
        row = _edited(empty, {names[at]: text for at, text in cells.items()})
        start, end = ready.span() if ready else (filled[-1].end(), filled[-1].end())
        sheet = f'{sheet[:start]}<row r="{line}">{row}</row>{sheet[end:]}'
        foot = max(line, int(rows[-1][1]))
        return re.sub(r'(<dimension ref="\w+:[A-Z]+)\d+', rf"\g<1>{foot}", sheet, count=1)

    return _rewritten(path, {file: longer})


def _rewritten(path: Path, edits: Mapping[str | None, Callable[[str], str]]) -> bytes:
    """The XML of some sheets is edited: openpyxl would drop charts and stored results."""
    with (
        warnings.catch_warnings(action="ignore"),
        closing(openpyxl.load_workbook(path, read_only=True)) as book,
    ):
        sheets: list[Any] = list(book.worksheets)
        parts = {
            sheet._worksheet_path: f"{path}[{sheet.title}]" if sheets[1:] else str(path) for sheet in sheets
        }
    with zipfile.ZipFile(path) as old, zipfile.ZipFile(data := io.BytesIO(), "w") as new:
        for part in old.infolist():
            content = old.read(part)
            if edit := edits.get(parts.get(part.filename, "")):
                content = edit(content.decode()).encode()
            elif edits and part.filename == "xl/workbook.xml" and b"fullCalcOnLoad" not in content:
                content = content.replace(b"<calcPr", b'<calcPr fullCalcOnLoad="1"', 1)
            new.writestr(part, content)
    return data.getvalue()


def _edited(sheet: str, texts: Mapping[str, str]) -> str:
    def cell(found: re.Match[str]) -> str:
        if (text := texts.get(found[2])) is None:
            return found[0]
        if re.search(r"<f[\s/>]", found[3]):
            raise ModelError(f"the cell {found[2]} holds a formula")
        attributes = re.sub(r'\st="\w+"', "", found[1])
        if re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?%?", text):
            return f"<c{attributes}><v>{Decimal(text.rstrip('%')).scaleb(-2 * text.endswith('%'))}</v></c>"
        return f'<c{attributes} t="inlineStr"><is><t>{escape(text)}</t></is></c>'

    return re.sub(r'<c((?=\s)[^>]*?\sr="(\w+)"[^>/]*)>(.*?)</c>', cell, sheet, flags=re.DOTALL)


def _cell(sheet: Any, value: Any) -> Any:
    if value is None or isinstance(value, int | datetime.date) or value == "":
        return None if value == "" else value
    if (
        isinstance(value, str)
        and re.fullmatch(r"-?(0|[1-9]\d{0,14})(\.\d*[1-9])?", value)
        and len(value) < 17
    ):
        value = float(value)  # a number that a spreadsheet shows just as it is written
    is_number = isinstance(value, float) and math.isfinite(value)
    text = repr(float(value)) if is_number else str(value)
    if len(text) > MAX_CELL or ILLEGAL_CHARACTERS_RE.search(text):
        raise ModelError(f"a workbook cannot hold the cell {text[:40]!r}; write a CSV file")
    # Left to itself, openpyxl drops a number's 17th digit and takes text that starts with = for a formula.
    cell = WriteOnlyCell(sheet, text)
    cell.data_type = "n" if is_number else "s"
    return cell


def _rows(file: str, sheet: Any, book: Any) -> Iterator[Row]:
    with _explained(file):
        sheet.reset_dimensions()  # some programs write them wrongly
        merged = _merged_down(sheet)
        running: dict[int, tuple[int, str]] = {}
        results, taken = None, 0
        for line, cells in enumerate(islice(sheet.iter_rows(), MAX_ROWS), 1):
            values = [cell.value for cell in cells]
            if formulas := [cell for cell in cells if cell.data_type == "f"]:
                if results is None:
                    twin = book(True)[sheet.title]
                    twin.reset_dimensions()
                    results = twin.iter_rows()
                computed, taken = next(islice(results, line - taken - 1, None)), line
                for cell in formulas:
                    result = computed[cell.column - 1]
                    if result.value is None and result.data_type == "n":
                        message = (
                            f"the formula in {cell.coordinate} has no stored value; open and save the file"
                        )
                        raise ModelError(message, Place(file, line))
                    values[cell.column - 1] = result.value
            texts = [_text(value, cell) for value, cell in zip(values, cells, strict=True)]
            running = {column: run for column, run in running.items() if run[0] >= line}
            running |= {column: (last, "".join(texts[column:][:1])) for column, last in merged.get(line, ())}
            for column, (_, text) in running.items():
                texts += [""] * (column + 1 - len(texts))
                texts[column] = text
            yield line, texts


def _merged_down(sheet: Any) -> dict[int, list[tuple[int, int]]]:
    """For each first row of merged cells, their columns and last rows. Read-only sheets do not tell."""
    found: dict[int, list[tuple[int, int]]] = {}
    with sheet._get_source() as source:
        tail = b""
        while piece := source.read(1 << 20):
            for column, first, last in _MERGED.findall(tail + piece):
                found.setdefault(int(first), []).append(
                    (column_index_from_string(column.decode()) - 1, int(last))
                )
            tail = piece[-60:]
    return found


def _text(value: object, cell: Any) -> str:
    if isinstance(value, float | int) and not isinstance(value, bool):
        if cell.number_format.endswith("%"):
            return f"{Decimal(repr(value)).scaleb(2):f}%"
        return repr(value).removesuffix(".0")
    return "" if value is None else str(value).strip()


@contextmanager
def _explained(file: object) -> Iterator[None]:
    try:
        yield
    except _DAMAGED as error:
        message = f"the file is not an xlsx workbook, or is damaged or locked by a password ({error})"
        raise ModelError(message, Place(str(file))) from None
