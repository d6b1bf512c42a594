"""Matching the names that people type to the names in a diagram."""

import difflib
import unicodedata
from collections.abc import Collection


def fold(name: str) -> str:
    """`name` without the differences of letter case, spacing and character width."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


class Names:
    """Finds a name as it is spelt, or else the only one that differs just in case and spacing."""

    def __init__(self, names: Collection[str]) -> None:
        self._names = names
        self._folded: dict[str, str | None] | None = None

    def find(self, name: str) -> str | None:
        if name in self._names:
            return name
        if self._folded is None:
            folded: dict[str, str | None] = {}
            for known in self._names:
                key = fold(known)
                folded[key] = None if key in folded else known
            self._folded = folded
        return self._folded.get(fold(name))

    def hint(self, name: str) -> str:
        """The end of a message about an unknown name: the nearest name, or all of a few."""
        spelling = {fold(known): known for known in self._names}
        if nearest := difflib.get_close_matches(fold(name), spelling, n=1):
            return f"; did you mean {spelling[nearest[0]]!r}?"
        return f"; choose from {', '.join(map(repr, self._names))}" if 0 < len(self._names) <= 12 else ""
