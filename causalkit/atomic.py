"""Writing a file so that readers see the old one or the new one, never a part."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A path of the same name to write to. The file takes the place of `path` if the block succeeds."""
    given = Path(path).expanduser()
    if given.exists() and not given.is_file():  # a pipe or a device must not be replaced
        yield given
        return
    target = given.resolve()
    try:
        folder = tempfile.TemporaryDirectory(prefix=".causalkit-", dir=target.parent)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    with folder:
        draft = Path(folder.name, given.name)
        yield draft
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
