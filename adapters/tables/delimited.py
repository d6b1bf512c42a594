"""CSV and its relatives, separated by commas, semicolons, tabs or bars."""

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import TextIO

from ...model import ModelError, Place
from ..text import not_text
from .grid import SAMPLE, Grid, Known, Row

FORMULA = r"'*\s*[=+\-@]"
"""The start of a text that a spreadsheet would run. Written with one more apostrophe, it stays text."""

_QUOTED = re.compile(r'"[^"]*+"')
_DECIMAL_COMMA = re.compile(r"(?<![\w.,])[\d.]++,\d++(?:[eE][-+]?\d+)?(?![\w.,])")


class Delimited(Grid):
    """`read` lines have been taken from `source`, and more are taken only as rows are asked for."""

    delimiter: str

    def __init__(self, source: TextIO, file: str, encoding: str | None, known: Known | None) -> None:
        self.source, self.file, self.read = source, file, 0
        top = self._top()
        if any("\0" in line for line in top):
            raise not_text(file, encoding)
        if top and (declared := re.fullmatch(r'"?sep=([,;\t|])"?[,;\s]*', top[0], re.IGNORECASE)):
            self.delimiter, top[0] = declared[1], ""
        else:
            self.delimiter = _find_delimiter(top)
        self.first_rows = iter(list(self.parse(top)))
        """What is left of the rows that were read to find the delimiter."""
        super().__init__(file, chain(self.first_rows, self._later_rows()), known)

    def parse(self, lines: list[str]) -> Iterator[Row]:
        """The rows that start in `lines`, the next of the file. A quoted cell may run on past them."""
        taken: list[str] = []
        reader = csv.reader(self._taking(lines, taken), delimiter=self.delimiter, skipinitialspace=True)
        end = self.read + len(lines)
        try:
            for cells in reader:
                if len(taken) > 1 or (cells and cells[-1].endswith(("\n", "\r"))):
                    # A quote that was never closed would swallow the rows after it.
                    list(csv.reader(taken, reader.dialect, strict=True))
                yield self.read + 1, [unguarded(cell.strip()) for cell in cells]
                self.read += len(taken)
                taken.clear()
                if self.read >= end:
                    return
        except csv.Error as error:
            message = f"a quote is not closed, or a cell is too long ({error})"
            raise ModelError(message, Place(self.file, self.read + 1)) from None

    def _top(self) -> list[str]:
        top: list[str] = []
        while sum(any(map(str.isalnum, line)) for line in top[-4 * SAMPLE :]) < SAMPLE and len(top) < 10_000:
            if not (more := list(islice(self.source, SAMPLE))):
                break
            top += more
        return [top[0].lstrip("\ufeff"), *top[1:]] if top else top

    def _later_rows(self) -> Iterator[Row]:
        while line := self.source.readline():
            yield from list(self.parse([line]))

    def _taking(self, lines: Iterable[str], taken: list[str]) -> Iterator[str]:
        for line in chain(lines, iter(self.source.readline, "")):
            taken.append(line if line.endswith(("\n", "\r")) else f"{line}\n")
            yield taken[-1]


def guarded(text: str) -> str:
    return f"'{text}" if re.match(FORMULA, text) else text


def unguarded(cell: str) -> str:
    return cell[1:] if cell[:1] == "'" and re.match(FORMULA, cell) else cell


def _find_delimiter(lines: list[str]) -> str:
    """The one that splits the most lines. A comma counts only where it cannot be a decimal mark."""
    bare = _DECIMAL_COMMA.sub("0", _QUOTED.sub("", "".join(lines))).splitlines()
    splits = {mark: sum(mark in line for line in bare) for mark in "\t;,|"}
    best = max(splits, key=splits.__getitem__)
    return best if splits[best] else "\t"
