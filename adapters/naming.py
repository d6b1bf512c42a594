"""Names for what a conversion adds, and for formats that allow fewer names than a diagram does."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable
from urllib.parse import quote, unquote

from ..model.names import fold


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


def identifiers(names: Collection[str], clean: Callable[[str], str]) -> dict[str, str]:
    """A distinct `clean` name for each of `names`. Those that are clean already have the first pick."""
    cleaned, fresh = {name: clean(name) for name in names}, Namer()
    return {name: fresh(cleaned[name]) for name in sorted(names, key=lambda name: cleaned[name] != name)}


def escaped(text: str, unsafe: str = "") -> str:
    """`text` with %XX for the characters that are `unsafe` or cannot be printed."""
    if text.isprintable() and set(text).isdisjoint(f"%{unsafe}"):
        return text
    return "".join(
        c if c.isprintable() and c != "%" and c not in unsafe else quote(c, safe="", errors="surrogatepass")
        for c in text
    )


def unescaped(text: str) -> str:
    try:
        return unquote(text, errors="surrogatepass")
    except UnicodeError:  # not written by `escaped`
        return text
