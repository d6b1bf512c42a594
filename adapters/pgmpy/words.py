"""Comments and quoted strings, as BIF and Hugin's language have them."""

import re
from urllib.parse import quote

from ..naming import unescaped

_STRING = r'"(?>(?:[^"\\]|\\.)*)"'
COMMENT = r"//[^\n\r]*+|/\*.*?(?:\*/|\Z)"


def plain(text: str, comment: str) -> str:
    """Without comments, and with each string as one word that starts with its quote."""

    def word(found: re.Match[str]) -> str:
        if found[0][0] != '"':
            return " "
        inside = re.sub(r'\\(["\\])', r"\1", found[0][1:-1])
        return f' "{quote(inside, safe="")} '

    return re.sub(f"{_STRING}|{comment}", word, text, flags=re.DOTALL)


def name_in(words: str) -> str:
    """The name that a part of `plain` text spells."""
    if '"' not in words:
        return " ".join(words.split())
    return " ".join([unescaped(word[1:]) if word[0] == '"' else word for word in words.split()])
