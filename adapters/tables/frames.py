"""Tables to and from DataFrames."""

import io
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from ...atomic import FilePath, replacing
from ...data.binding import header_event
from ...data.columns import Typist, is_number, without_gaps
from ...model import BaseDiagram, ModelError, Place
from .blocks import data_blocks, joined
from .delimited import FORMULA, guarded, write_text
from .opening import WORKBOOKS, main_grid, open_grids


def read_table(
    path: FilePath,
    *,
    encoding: str | None = None,
    diagram: BaseDiagram | None = None,
    verbatim: str | None = None,
) -> pd.DataFrame:
    """A CSV, xlsx or Parquet table, indexed by the line of each row. A gap is a missing value.

    Columns that name events of `diagram` take its spelling, and keep their states as text. Cells that
    match the regular expression `verbatim` stay text, even in a column of numbers.
    """
    return list(_frames(Path(path).expanduser(), encoding, diagram, True, verbatim)).pop()[1]


def read_chunks(
    path: FilePath, *, encoding: str | None = None, diagram: BaseDiagram | None = None
) -> Iterator[pd.DataFrame]:
    """`read_table` in one or more pieces, in constant memory. Each piece is typed on its own."""
    return (frame for _, frame in _frames(Path(path).expanduser(), encoding, diagram, whole=False))


def read_log(
    path: FilePath, diagram: BaseDiagram, *, encoding: str | None = None
) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
    """`read_chunks`, with each piece also as it was written: first its text, then its meaning."""
    return (
        (written(), frame)
        for written, frame in _frames(Path(path).expanduser(), encoding, diagram, whole=False)
    )


def write_table(frame: pd.DataFrame, path: FilePath) -> None:
    """Write a table without its index, in the format that the suffix names. No cell becomes a formula."""
    write_chunks([frame], path)


def write_chunks(frames: Iterable[pd.DataFrame], path: FilePath) -> None:
    """`write_table` for pieces that have the same columns."""
    suffix = Path(path).suffix.lower()
    if suffix not in (".csv", ".tsv", ".txt", ".xlsx", ".parquet", ""):
        raise ModelError(
            f"cannot write a table as {suffix}; use .csv, .tsv, .xlsx or .parquet", Place(str(path))
        )
    with replacing(path) as draft:
        if suffix in WORKBOOKS:
            from .workbook import write_workbook

            write_workbook(_cells(frames), draft)
        elif suffix == ".parquet":
            _write_parquet(frames, draft, Path(path))
        else:
            write_text(_csv(frames, "\t" if suffix == ".tsv" else ","), draft)


def _csv(frames: Iterable[pd.DataFrame], delimiter: str) -> Iterator[bytes]:
    for count, table in enumerate(map(_arrow, frames)):
        columns = [_guarded(column) if column.type == pa.string() else column for column in table.columns]
        table = pa.table(columns, names=[guarded(name) for name in table.column_names])
        csv.write_csv(
            table, text := io.BytesIO(), csv.WriteOptions(include_header=not count, delimiter=delimiter)
        )
        yield text.getvalue()


def _guarded(column: Any) -> Any:
    if not pc.any(pc.match_substring_regex(column, f"^{FORMULA}")).as_py():
        return column
    harmless = pc.or_(is_number(column), pc.match_substring_regex(column, "^-+$"))
    return pc.if_else(harmless, column, pc.replace_substring_regex(column, f"^({FORMULA})", r"'\1"))


def _frames(
    path: Path, encoding: str | None, diagram: BaseDiagram | None, whole: bool, verbatim: str | None = None
) -> Iterator[tuple[Callable[[], pd.DataFrame], pd.DataFrame]]:
    if path.suffix.lower() == ".parquet":
        yield from _read_parquet(path, diagram, whole)
        return
    with open_grids(
        path, encoding, (lambda name: header_event(diagram, name)[0]) if diagram else None
    ) as grids:
        grid = main_grid(grids)
        grid.check()
        names = _respelt(grid.names, diagram, Place(grid.file, grid.line))
        events = [diagram.events.get(name) for name in names] if diagram else []
        states = {event.name: event.states for event in events if event and event.states and not event.cuts}
        typist = Typist(grid.delimiter, strict=diagram is None)
        units: list[str] = []
        blocks = data_blocks(grid, list(chain(*states.values())), units)
        for lines, texts in [joined(blocks)] if whole else blocks:
            columns = dict(zip(names, texts, strict=True))
            plain = {name: text for name, text in columns.items() if name not in states}
            aside = {
                name: pc.match_substring_regex(text, verbatim) for name, text in plain.items() if verbatim
            }
            aside = {name: cells for name, cells in aside.items() if pc.any(cells).as_py()}
            plain |= {name: pc.if_else(cells, "", plain[name]) for name, cells in aside.items()}
            typed = typist.typed(plain, partial(_error, grid.file, lines))
            typed |= {name: without_gaps(columns[name], listed) for name, listed in states.items()}
            frame = _frame(pa.table({name: typed[name] for name in names}), lines)
            for name, cells in aside.items():
                mixed = np.where(cells, columns[name].to_numpy(), np.array(typed[name].to_pylist(), object))
                frame[name] = pd.Series(mixed, frame.index, object)
            frame.attrs = {
                "file": grid.file,
                "units": {name: unit for name, unit in zip(names, units, strict=False) if unit}
                | typist.units,
            }
            yield partial(_as_written, grid.names, texts, lines), frame


def _error(file: str, lines: Any, row: int, message: str) -> ModelError:
    return ModelError(message, Place(file, int(lines[row])))


def _as_written(names: list[str], texts: list[Any], lines: Any) -> pd.DataFrame:
    columns = [pc.if_else(pc.equal(text, ""), pa.scalar(None, pa.string()), text) for text in texts]
    frame: pd.DataFrame = pa.table(columns, names=names).to_pandas(types_mapper=pd.ArrowDtype)
    return frame.set_axis(pd.Index(lines, name="line", dtype="int64"))


def _respelt(names: list[str], diagram: BaseDiagram | None, place: Place) -> list[str]:
    spelt: dict[str, str] = {}
    for name in names:
        found = (diagram and diagram.find(name)) or " ".join(name.split())
        if found in spelt:
            raise ModelError(f"the columns {spelt[found]!r} and {name!r} both name {found!r}", place)
        spelt[found] = name
    return list(spelt)


def _frame(table: Any, lines: Any) -> pd.DataFrame:
    frame: pd.DataFrame = table.to_pandas(
        types_mapper={pa.bool_(): pd.BooleanDtype()}.get, ignore_metadata=True
    )
    for name, column in zip(table.column_names, table.columns, strict=True):
        if column.type == pa.bool_() and not column.null_count:
            frame[name] = frame[name].astype(bool)
    frame.index = pd.Index(lines, name="line", dtype="int64")
    return frame


def _arrow(frame: pd.DataFrame) -> Any:
    """Numbers, truth values and times as they are, and anything else as text."""
    columns = []
    for _, series in frame.items():
        try:
            column = pa.array(series, from_pandas=True)
            if pa.types.is_dictionary(column.type):
                column = column.cast(column.type.value_type)
            if not pa.types.is_primitive(column.type):
                column = column.cast(pa.string())
        except pa.ArrowException:
            column = pa.array(
                series.astype(object).map(str).where(series.notna()), pa.string(), from_pandas=True
            )
        columns.append(column)
    return pa.table(columns, names=[str(name) for name in frame.columns])


def _cells(frames: Iterable[pd.DataFrame]) -> Iterator[Any]:
    for count, table in enumerate(map(_arrow, frames)):
        if not count:
            yield table.column_names
        yield from zip(*(column.to_pylist() for column in table.columns), strict=True)


@contextmanager
def _parquet(path: Path) -> Iterator[Any]:
    from pyarrow import parquet

    try:
        yield parquet
    except pa.ArrowException as error:
        raise ModelError(f"not a usable Parquet table: {error}", Place(str(path))) from None


def _read_parquet(
    path: Path, diagram: BaseDiagram | None, whole: bool
) -> Iterator[tuple[Callable[[], pd.DataFrame], pd.DataFrame]]:
    with _parquet(path) as parquet, path.open("rb") as opened:
        file, line = parquet.ParquetFile(opened), 1
        stored = [name for name in file.schema_arrow.names if not name.startswith("__index_level_")]
        names = _respelt(stored, diagram, Place(str(path)))
        for table in (
            [file.read(stored)] if whole or not file.metadata.num_rows else file.iter_batches(columns=stored)
        ):
            frame = _frame(table.rename_columns(names), np.arange(line, line + len(table)))
            frame.attrs["file"] = str(path)
            yield partial(frame.set_axis, stored, axis=1), frame
            line += len(table)


def _write_parquet(frames: Iterable[pd.DataFrame], file: BinaryIO, path: Path) -> None:
    tables = map(_arrow, frames)
    first = next(tables, pa.table({}))
    with _parquet(path) as parquet, parquet.ParquetWriter(file, first.schema) as writer:
        for table in chain([first], tables):
            writer.write_table(table.cast(first.schema))
