"""What the text in a column stands for: numbers, true or false, or text."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

from ...model import ModelError, Place

Column: TypeAlias = Any

_GAPS = ["", "?", "#N/A"]
_NO_NUMBER = ["na", "n/a", "n.a.", "nan", "null", "-", "--", "–", "—"]
_TRUE, _FALSE = ["true", "yes", "1"], ["false", "no", "0"]
_SPACES = "[ \u00a0\u202f'’]"
_NUMBER = {
    mark: rf"^[-+−]?(([1-9]\d{{0,2}}(({group})\d{{3}})+|0|[1-9]\d*)(\{mark}\d*)?|\{mark}\d+)"
    rf"([eE][-+]?\d{{1,3}})?{_SPACES}?%?$"
    for mark, group in {".": f",|{_SPACES}", ",": rf"\.|{_SPACES}"}.items()
}
"""A number with each decimal mark. One with leading zeros, such as 007, is a code."""


def without_gaps(column: Column, states: Sequence[str] = ()) -> Column:
    gaps = pa.array([gap for gap in _GAPS if gap not in states])
    return pc.if_else(pc.is_in(column, gaps), pa.scalar(None, pa.string()), column)


class Typist:
    """Types the columns of one table, and remembers its decimal mark from chunk to chunk.

    If `strict`, a stray word in a column of measured numbers is an error: as text, every one of those
    numbers would silently become a category.
    """

    def __init__(self, file: str, delimiter: str | None, strict: bool) -> None:
        self._file, self._delimiter, self._strict = file, delimiter, strict
        self._marks: set[str] = set()

    def typed(self, columns: dict[str, Column], lines: Sequence[int]) -> dict[str, Column]:
        typed, plain, marked = {}, {}, {}
        for name, text in columns.items():
            column = without_gaps(text)
            if (numbers := _plain_numbers(column)) is not None:
                typed[name], plain[name] = numbers, column
            elif (found := _marked_numbers(column)) is not None:
                marked[name] = found
            else:
                if self._strict and (at := _stray_word(column)) is not None:
                    message = f"expected a number under {name!r}, found {column[at].as_py()!r}"
                    raise ModelError(message, Place(self._file, int(lines[at])))
                typed[name] = _words(column)
        # What looked plain, such as 1.234, may be a thousand and more beside decimal commas.
        if marked or "," in self._marks:
            for name, column in plain.items():
                if pa.types.is_floating(typed[name].type) and (found := _marked_numbers(column)):
                    marked[name] = found
        self._marks.update(*(found.marks for found in marked.values()))
        for name, found in marked.items():
            typed[name] = found.numbers(self._decimal_commas(name, found, lines))
        return {name: typed[name] for name in columns}

    def _decimal_commas(self, name: str, found: "_Marked", lines: Sequence[int]) -> Column:
        """The cells to read with a decimal comma. Those that could be read either way follow the others."""
        marks, chosen = found.marks or self._marks, found.only[","]
        for sign in ",.":
            doubtful = pc.and_(found.doubtful, pc.match_substring(found.column, sign))
            if not pc.any(doubtful).as_py() or marks == {"."}:
                continue
            if sign == ",":
                certain = marks == {","} or (not marks and self._delimiter == ";")
            elif marks != {","} or self._delimiter is None:  # a workbook's numbers come with points
                continue
            else:
                certain = self._delimiter != ","
            if not certain:
                at = pc.index(doubtful, True).as_py()
                cell = found.column[at].as_py()
                choices = f"{cell.replace(sign, '')} or {cell.replace(sign, '.')}0"
                message = f"{cell} under {name!r} is ambiguous; write {choices}"
                raise ModelError(message, Place(self._file, int(lines[at])))
            chosen = pc.or_(chosen, doubtful)
        return chosen


class _Marked:
    """Numbers with decimal commas, groups of thousands or percent signs."""

    def __init__(self, column: Column, fits: dict[str, Column]) -> None:
        self.column = column
        self.only = {".": pc.and_not(fits["."], fits[","]), ",": pc.and_not(fits[","], fits["."])}
        self.marks = {mark for mark, cells in self.only.items() if pc.any(cells).as_py()}
        self.doubtful = pc.and_(fits["."], fits[","])

    def numbers(self, comma: Column) -> Column:
        dotted = pc.replace_substring(pc.replace_substring(self.column, ".", ""), ",", ".")
        text = pc.if_else(comma, dotted, pc.replace_substring(self.column, ",", ""))
        text = pc.replace_substring(pc.replace_substring_regex(text, rf"{_SPACES}|^\+", ""), "−", "-")
        # As an exponent, 7% is exactly 0.07.
        text = pc.replace_substring_regex(text, "^([^eE]*)%$", r"\1e-2")
        if (numbers := _plain_numbers(text)) is not None:
            return numbers
        numbers = pc.cast(pc.replace_substring(text, "%", ""), pa.float64())
        return pc.if_else(pc.ends_with(text, "%"), pc.divide(numbers, 100), numbers)


def is_number(column: Column) -> Column:
    return pc.match_substring_regex(column, "|".join(_NUMBER.values()))


def _stray_word(column: Column) -> int | None:
    """Where the first word is, in a column that is otherwise numbers and does not look like codes."""
    spellings = pc.unique(column).drop_null()
    numbers = spellings.filter(is_number(spellings))
    if len(numbers) < max(3, 0.75 * len(spellings)):
        return None
    repeated = len(spellings) < len(column) - column.null_count
    if pc.all(pc.utf8_is_digit(numbers)).as_py() and not (repeated and len(numbers) > 10):
        return None
    readable = pc.or_(is_number(column), pc.is_in(pc.utf8_lower(column), pa.array(_NO_NUMBER)))
    at: int = pc.index(readable, False).as_py()
    return at if at >= 0 else None


def _plain_numbers(column: Column) -> Column | None:
    for kind in (pa.int64(), pa.float64()):
        try:
            pc.cast(column[:50], kind)  # a cast that fails is slow, so fail early
            numbers = pc.cast(column, kind)
        except pa.ArrowInvalid:
            continue
        if kind == pa.int64():
            padded = pc.and_(pc.starts_with(column, "0"), pc.greater(pc.binary_length(column), 1))
            return None if pc.any(padded).as_py() else numbers
        if pc.any(pc.is_nan(numbers)).as_py() or _are_codes(column, numbers):
            return None
        return numbers
    return None


def _are_codes(column: Column, numbers: Column) -> bool:
    """Whether these are whole numbers too long to keep, or words such as `inf` with no number among them."""
    if not pc.any(pc.greater(pc.abs(numbers), 2.0**53)).as_py():
        return False
    return bool(pc.all(pc.utf8_is_digit(column)).as_py() or not pc.any(pc.is_finite(numbers)).as_py())


def _marked_numbers(column: Column) -> _Marked | None:
    for part in (column[:50], column):
        part = _usual_signs(part)
        absent = pc.is_in(pc.utf8_lower(part), pa.array(_NO_NUMBER))
        rest = pc.if_else(absent, pa.scalar(None, pa.string()), part)
        fits = {mark: pc.match_substring_regex(rest, pattern) for mark, pattern in _NUMBER.items()}
        if pc.all(pc.or_(*fits.values())).as_py() is False:
            return None
    if pc.all(pc.utf8_is_digit(rest), min_count=0).as_py():
        # Beside a few whole numbers, NA is as likely a state as a gap.
        few = pc.any(absent).as_py() and pc.count_distinct(rest).as_py() <= 10
        if few or (pc.max(pc.binary_length(rest)).as_py() or 0) > 15:
            return None
    return _Marked(rest, fits)


def _usual_signs(column: Column) -> Column:
    """Without full-width digits, and with the accountant's (3.5) and 3.5- as -3.5."""
    if not pc.any(pc.match_substring_regex(column, "[０-９]|[-)]$")).as_py():
        return column
    column = pc.utf8_normalize(column, "NFKC")
    return pc.replace_substring_regex(column, r"^\((\d[^()]*)\)$|^(\d[^-]*)-$", r"-\1\2")


def _words(column: Column) -> Column:
    """True and false, if that is all the column says. A column of just yes and no keeps those words."""
    spellings = pc.unique(column).drop_null()
    if len(spellings) > 20:
        return column
    typed = spellings.to_pylist()
    words = [word.lower() for word in typed]
    if set(words) <= {"yes", "no"}:
        first = pa.array([typed[words.index(word)] for word in words], pa.string())
        return pc.take(first, pc.index_in(column, spellings))
    if set(words) <= {*_TRUE, *_FALSE}:
        return pc.take(pa.array([word in _TRUE for word in words]), pc.index_in(column, spellings))
    return column
