"""The files that the workbench was started with, which are all that it reads or writes."""

import hashlib
import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from .. import examples
from ..atomic import replacing
from ..model import CausalKitError

MOST_UPLOAD = 50_000_000
"""The bytes of a file that a page may send."""


class Conflict(CausalKitError):
    """A file has changed on disk since it was read."""


@dataclass(frozen=True)
class Files:
    model: tuple[Path, ...]
    output: Path | None = None
    """The rule file that a model in another format is saved as. Once it exists, it is the model."""
    cases: Path | None = None
    journal: Path | None = None
    decision: str = "fault"
    encoding: str | None = None
    mission_time: float | None = None
    read_only: bool = False

    @property
    def sources(self) -> tuple[Path, ...]:
        """What the model is read from now. There is nothing for a rule file that is still to be written."""
        if self.output and self.output.exists():
            return (self.output,)
        return () if self.is_rules(self.model) and not self.model[0].exists() else self.model

    @property
    def target(self) -> Path | None:
        """Where the rules are saved, if they can be."""
        path = self.output or (self.model[0] if self.is_rules(self.model) else None)
        return path if self.may_write(path) else None

    @property
    def is_new(self) -> bool:
        """Whether the rule file is still to be written."""
        return self.target is not None and not self.target.exists()

    def may_write(self, path: Path | None) -> bool:
        is_shipped = path and path.resolve().parent == Path(examples.__file__).resolve().parent
        return path is not None and not self.read_only and not is_shipped

    @staticmethod
    def is_rules(paths: tuple[Path, ...]) -> bool:
        return len(paths) == 1 and paths[0].suffix.lower() in (".rules", ".txt")


def digest(contents: Iterable[bytes]) -> str:
    return hashlib.sha256(b"\0".join(contents)).hexdigest()[:24]


def version(*paths: Path) -> str:
    """It goes by the contents, since a time of change can be too coarse, or be kept by a copy."""
    return digest(path.read_bytes() for path in paths if path.exists())


def write_unchanged(path: Path, data: bytes, read: str) -> None:
    """Replace a file, unless at the last moment it is neither of the version that was `read` nor `data`."""
    # Replacing a file needs only the right to write in its folder.
    if path.exists() and not (os.access(path, os.W_OK) and path.stat().st_mode & 0o222):
        raise CausalKitError(f"{path.name} is read-only, and is left as it is")
    with replacing(path) as draft:
        draft.write(data)
        draft.flush()
        os.fsync(draft.fileno())
        if path.exists() and version(path) not in (read, digest([data])):
            raise Conflict(f"{path.name} has changed on disk since it was read, and is left as it is")
