"""The errors that causalkit raises for bad input."""

from collections.abc import Mapping
from typing import Any, NamedTuple


class Place(NamedTuple):
    """Where a statement was written."""

    file: str | None = None
    line: int | None = None

    def __str__(self) -> str:
        return ", ".join(filter(None, [self.file, f"line {self.line}" if self.line else None]))


class CausalKitError(Exception):
    """The root of every error that bad input can cause."""

    def __init__(self, message: str, place: Place | None = None) -> None:
        where = str(place or "")
        super().__init__(f"{where}: {message}" if where else message)
        self.message = message
        self.file, self.line = place or Place()


class ModelError(CausalKitError):
    """A diagram, or the file that holds it, has no meaning."""


class EvidenceError(CausalKitError):
    """A query names something that the diagram lacks, or gives a value that cannot be used."""


class ImpossibleEvidence(EvidenceError):
    """The observations cannot hold together. `clash` is a smallest set of them that cannot."""

    def __init__(self, message: str, clash: Mapping[Any, object] | None = None) -> None:
        super().__init__(message)
        self.clash = dict(clash or {})


class TooLarge(CausalKitError):
    """The job needs more memory or time than allowed. `result` is the estimate reached, if any."""

    def __init__(self, message: str, result: Any = None) -> None:
        super().__init__(message)
        self.result = result
