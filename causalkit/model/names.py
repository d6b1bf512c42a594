"""Matching the names that people type to the names in a diagram, and making new ones."""

import difflib
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable

_NUMBER = re.compile(r"0*(\d+)")
_WORD = re.compile(r"[^\W\d_]+")
_PLURAL, _PUNCTUATION = (
    re.compile(r"s(?<=[a-z]{3}s)(?![^\W_])"),
    re.compile(r"[\W_](?:(?<!\d.)|(?!\d))", re.DOTALL),
)
_TYPED = 100
"""Slips are looked for in this many letters of a name; each costs a copy of it."""


def fold(name: str) -> str:
    """`name` without the differences of letter case, spacing and character width."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def numbers_in(name: str) -> tuple[str, ...]:
    """Tags that differ in these are different things, however alike they look."""
    return tuple(_NUMBER.findall(name))


def variants(name: str) -> set[str]:
    """Two names are one slip of the finger apart if they share a variant.

    A variant has no punctuation, spacing or plural, and lacks at most one letter. What tells fan a from
    fan b, PAL-100 from PAH-100 and low from flow stays: short words, codes, and the first letter of a word.
    """
    plain = _PLURAL.sub("", name)
    is_tag, found = bool(numbers_in(name)), [plain]
    for word in _WORD.finditer(plain[:_TYPED]):
        if len(text := word[0]) > 3 and text.lower() != text.upper() and not (is_tag and text.isupper()):
            places = range(word.start() + 1, word.end() - (len(text) == 4))
            found += [plain[:at] + plain[at + 1 :] for at in places if text.isupper() or plain[at].islower()]
    return {_PUNCTUATION.sub("", one).casefold() for one in found}


def letters(name: str) -> str:
    """The variant that lacks no letter."""
    return _PUNCTUATION.sub("", _PLURAL.sub("", name)).casefold()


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

    def misspelt(self, name: str) -> str | None:
        """The name that `name` is probably a slip for."""
        own, numbers = variants(name), numbers_in(name)
        others = [known for known in self._names if known != name and numbers_in(known) == numbers]
        found = next((known for known in others if own & variants(known)), None)
        return found or _nearest(name, [known for known in others if _codes(known) == _codes(name)], 0.85)

    def hint(self, name: str) -> str:
        """The end of a message about an unknown name: the nearest name, or all of a few."""
        numbers = numbers_in(name)
        others = [known for known in self._names if not numbers or numbers_in(known) in (numbers, ())]
        if nearest := _nearest(name, others, 0.6):
            return f"; did you mean {nearest!r}?"
        return f"; choose from {', '.join(map(repr, self._names))}" if 0 < len(self._names) <= 12 else ""


class Namer:
    """Gives out names that differ from those taken, and from each other, in more than letter case."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._taken = set(map(fold, taken))
        self._uses: Counter[str] = Counter()

    def __call__(self, wish: str) -> str:
        name = wish
        while fold(name) in self._taken:
            self._uses[wish] += 1
            name = f"{wish}_{self._uses[wish] + 1}"
        self._taken.add(fold(name))
        return name


def _nearest(name: str, names: Iterable[str], cutoff: float) -> str | None:
    spelling = {fold(known): known for known in names}
    return next((spelling[near] for near in difflib.get_close_matches(fold(name), spelling, 1, cutoff)), None)


def _codes(name: str) -> list[str]:
    """The words that are too short to hold a slip, such as the b of fan b and the PAL of PAL-100."""
    return [word for word in _WORD.findall(fold(name)) if len(word) <= 3 + bool(numbers_in(name))]
