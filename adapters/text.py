"""Opening model files and tables, with the errors and limits that all formats share."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from ..atomic import FilePath
from ..model import ModelError, Place

MAX_BYTES = 100_000_000
"""The largest model file. 100,000 rules take about 4 MB."""


def check_size(path: FilePath) -> None:
    size = Path(path).stat().st_size
    if size > MAX_BYTES:
        message = f"the file has {size / 1e6:,.0f} MB, and the limit for a model is {MAX_BYTES / 1e6:.0f} MB"
        raise ModelError(message, Place(str(path)))


def not_text(path: FilePath, encoding: str | None) -> ModelError:
    return ModelError(
        f"the file is not {encoding or 'UTF-8'} text; save it as UTF-8, or name its encoding with "
        "encoding= or --encoding (such as cp1252, gbk or utf-16)",
        Place(str(path)),
    )


def checked_encoding(encoding: str | None) -> str:
    try:
        "".encode(encoding or "utf-8")
    except LookupError:
        raise ModelError(f"unknown encoding {encoding!r}; try cp1252, gbk or utf-16") from None
    return encoding or "utf-8-sig"


@contextmanager
def open_text(path: FilePath, encoding: str | None) -> Iterator[TextIO]:
    """The file, with its line ends as they are."""
    with open(path, encoding=checked_encoding(encoding), newline="") as file:
        try:
            yield file
        except UnicodeError:
            raise not_text(path, encoding) from None


def line_starts(text: str) -> list[int]:
    return [0, *(found.end() for found in re.finditer(r"\r\n?|\n", text))]


def read_text(path: FilePath, encoding: str | None) -> str:
    check_size(path)
    with open_text(path, encoding) as file:
        text = file.read()
    if "\0" in text:
        raise not_text(path, encoding)
    return text


def encoded(text: str, encoding: str | None, file: str | None = None) -> bytes:
    """The bytes to save. Raises ModelError with the line of a character that the encoding lacks."""
    try:
        return text.encode(encoding or "utf-8")
    except UnicodeEncodeError as error:
        place = Place(file, len(line_starts(text[: error.start])))
        raise ModelError(f"{text[error.start]!r} cannot be saved as {encoding or 'UTF-8'}", place) from None
