"""A progress bar for long runs. It shows only on a terminal, and only once the run has proved long."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress

_QUIET_SECONDS = 1.0


@contextmanager
def progress(label: str) -> Iterator[Callable[[float, str], None]]:
    """Yield `report(share done, note)`, which is cheap to call often. The bar is erased on leaving."""
    due = time.monotonic() + _QUIET_SECONDS
    bar: Progress | None = None

    def report(done: float, note: str) -> None:
        nonlocal bar
        if bar is None:
            if time.monotonic() < due or not (sys.stderr and sys.stderr.isatty()):
                return
            bar = _bar()
            bar.add_task(label, total=1.0, note=note)
            stack.enter_context(bar)
        bar.update(bar.task_ids[0], completed=min(done, 1.0), note=note)

    with ExitStack() as stack:
        yield report


def _bar() -> "Progress":
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    return Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TimeElapsedColumn(),
        TextColumn("{task.fields[note]}", markup=False),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )
