"""How numbers, observations and results are worded, in every display alike."""

import re

_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: object) -> str:
    """The text, with what a terminal would obey or XML forbids spelt out as in Python."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], str(text))
