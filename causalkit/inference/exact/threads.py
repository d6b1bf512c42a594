"""Running a strategy on every core, with a progress bar, in a way that Ctrl-C can stop."""

from concurrent.futures import ThreadPoolExecutor, wait

import numpy as np

from ..circuit import Floats, Ints
from ..jit import cores
from ..progress import progress
from .numbers import DOUBLE
from .passes import DONE, STOP
from .strategy import Strategy, memory_limit

_WORTH_SHARING, _WORTH_WATCHING = 0.005, 0.5
"""Seconds."""


def evaluate(strategy: Strategy, high: Floats, low: Floats, bits: int, asked: Ints) -> Floats:
    """The `out` of `Strategy.run`."""
    out = np.empty((len(high), 2 + len(asked)))
    seconds = strategy.seconds * len(high) * (1 if bits <= DOUBLE else bits / 10)
    if seconds < (_WORTH_SHARING if len(high) > 1 else _WORTH_WATCHING):
        strategy.run(high, low, bits, asked, out, np.zeros(2, dtype=np.int64))
        return out
    threads = max(1, min(cores(), len(high), int(memory_limit() // strategy.memory(bits))))
    watches = np.zeros((threads, 16), dtype=np.int64)  # a cache line each
    shares = zip(np.array_split(high, threads), np.array_split(out, threads), watches, strict=True)
    with ThreadPoolExecutor(threads) as pool:
        jobs = [pool.submit(strategy.run, rows, low, bits, asked, to, watch) for rows, to, watch in shares]
        try:
            if wait(jobs, _WORTH_WATCHING).not_done:
                with progress("exact") as report:
                    while wait(jobs, 0.1).not_done:
                        report(watches[:, DONE].sum() / (strategy.ticks * len(high)), "")
        finally:
            watches[:, STOP] = 1
    for job in jobs:
        job.result()
    return out
