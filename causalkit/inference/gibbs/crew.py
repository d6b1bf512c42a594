"""Threads that run the streams until the time is up, and that stop at once on Ctrl-C."""

import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any, TypeVar

from ..jit import cores

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


class TimeUp(Exception):
    """The round under way is abandoned."""


class Crew(ThreadPoolExecutor):
    """Tasks call `check` between kernel calls, each of which is short."""

    def __init__(self, deadline: float, waiting: Callable[[], None]) -> None:
        super().__init__(cores(), "causalkit")
        self._deadline, self._waiting = deadline, waiting

    def check(self) -> None:
        if time.monotonic() >= self._deadline:
            raise TimeUp

    def each(self, task: Callable[[_Item], _Result], items: Iterable[_Item]) -> list[_Result]:
        futures = [self.submit(task, item) for item in items]
        self._waiting()
        while wait(futures, timeout=0.1).not_done:
            self._waiting()
        return [future.result() for future in futures]

    def __exit__(self, *_: Any) -> None:
        self._deadline = 0.0
        self.shutdown(cancel_futures=True)
