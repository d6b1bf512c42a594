"""Jobs run in processes of their own, so that a long one holds up no other and can always be stopped."""

import json
import multiprocessing
import os
import signal
import sys
from collections import deque
from collections.abc import Generator
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue
from tempfile import TemporaryDirectory
from threading import Condition, Lock, Thread
from typing import Any, NamedTuple

from ..inference import Budget, clock
from .files import Files

MOST = 8
"""Jobs at once. More wait their turn."""
_KEPT = 3
"""The most idle processes."""
_BEAT = 0.1
"""The seconds between two looks at whether the page still waits, and between two reports of progress."""
_LONG = 0.5
"""A job that runs for this many seconds is likely to go on, so another process is made ready."""
_GRACE = 1.0
"""The seconds that a cancelled job has to stop by itself."""


class Task(NamedTuple):
    files: Files
    job: str
    body: bytes
    scratch: Path


def line(**message: Any) -> bytes:
    """One message to the page."""
    return json.dumps(message, allow_nan=False, separators=(",", ":")).encode() + b"\n"


class Workers:
    def __init__(self, ready: int = 2) -> None:
        self._idle: deque[_Worker] = deque()
        """The one that was used last, and so has the model at hand, is on the right."""
        self._all: set[_Worker] = set()
        self._starting, self._is_closed, self._changed = 0, False, Condition()
        for _ in range(ready):
            self._start()

    def run(self, files: Files, job: str, body: bytes) -> Generator[bytes, None, None]:
        """The job's messages, and an empty one now and then while none comes. Closing it cancels the job."""
        while (worker := self._take()) is None:
            if self._is_closed:
                return
            waiting = "Starting the engine" if self._starting else "Waiting for another job to end"
            yield line(progress={"stage": waiting})
        is_done, began = False, clock()
        with TemporaryDirectory(prefix="causalkit-", ignore_cleanup_errors=True) as scratch:
            try:
                worker.pipe.send(Task(files, job, body, Path(scratch)))
                while not is_done:
                    if worker.pipe.poll(_BEAT):
                        is_done = not (message := worker.pipe.recv_bytes())
                    else:
                        message = b""
                    if not is_done and clock() - began > _LONG:
                        self._keep_spare()
                    yield message
            except (EOFError, OSError):
                why = "the workbench was stopped" if self._is_closed else "it may have run out of memory"
                yield line(error=f"The job ended unfinished; {why}.", mayPass=True)
            finally:
                self._put(worker, is_done or worker.cancel())

    def close(self) -> None:
        with self._changed:
            self._is_closed = True
            for worker in self._all:
                worker.kill()

    def _take(self) -> "_Worker | None":
        with self._changed:
            if not self._changed.wait_for(lambda: self._idle, _BEAT):
                self._keep_spare()
                return None
            if (worker := self._idle.pop()).process.is_alive():
                return worker
            self._all.discard(worker)
            return None

    def _keep_spare(self) -> None:
        with self._changed:
            if not (self._idle or self._starting or self._is_closed) and len(self._all) < MOST:
                self._start()

    def _start(self) -> None:
        def wait() -> None:
            is_ready = worker.finishes(None)
            with self._changed:
                self._put(worker, is_ready, is_new=True)
                self._starting -= 1

        with self._changed:
            self._all.add(worker := _Worker())
            self._starting += 1
        Thread(target=wait, daemon=True).start()

    def _put(self, worker: "_Worker", is_sound: bool, is_new: bool = False) -> None:
        with self._changed:
            if is_sound and len(self._idle) < _KEPT:
                self._idle.insert(0 if is_new else len(self._idle), worker)
                self._changed.notify()
                return
            self._all.discard(worker)
        worker.kill()
        worker.process.join()


class _Worker:
    def __init__(self) -> None:
        context = multiprocessing.get_context("spawn")  # a fork would copy the locks of the server's threads
        self.pipe, other_end = context.Pipe()
        self.process = context.Process(target=_work, args=(other_end,), daemon=True)
        self.process.start()
        other_end.close()

    def kill(self) -> None:
        """With the processes that it has started, such as that of a layout."""
        if sys.platform != "win32" and self.process.pid and self.process.is_alive():
            with suppress(OSError):  # it may not have its own group yet
                os.killpg(self.process.pid, signal.SIGKILL)
        self.process.kill()

    def cancel(self) -> bool:
        """Whether the job stopped when it was asked to."""
        with suppress(OSError):
            self.pipe.send(None)
        return self.finishes(clock() + _GRACE)

    def finishes(self, deadline: float | None) -> bool:
        """Whether the empty message that ends a job comes in time."""
        with suppress(EOFError, OSError):
            while deadline is None or (clock() < deadline and self.pipe.poll(deadline - clock())):
                if not self.pipe.recv_bytes():
                    return True
        return False


def _work(pipe: Any) -> None:
    """A thread listens meanwhile: for None, which cancels the job, and for the end of the server."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if sys.platform != "win32":
        os.setsid()
    tasks: SimpleQueue[tuple[Task, Budget]] = SimpleQueue()
    sending, reported = Lock(), 0.0

    def send(message: bytes) -> None:
        with sending, suppress(OSError):
            pipe.send_bytes(message)

    def report(stage: str, done: float, note: str) -> None:
        nonlocal reported
        if clock() - reported > _BEAT:
            reported = clock()
            send(line(progress={"stage": stage, "done": done, "note": note}))

    def listen() -> None:
        budget = Budget()
        with suppress(EOFError, OSError):
            while True:
                if (task := pipe.recv()) is None:
                    budget.cancel()
                else:
                    tasks.put((task, budget := Budget(progress=report)))
        os._exit(0)

    Thread(target=listen, daemon=True).start()
    from . import jobs

    jobs.warm_up()
    while True:
        send(b"")
        task, budget = tasks.get()
        with budget:
            for message in jobs.perform(task):
                send(message)
