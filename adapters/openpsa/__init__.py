"""Fault trees in the Open-PSA Model Exchange Format 2.0."""

from .read import read_openpsa
from .write import to_text

__all__ = ["read_openpsa", "to_text"]
