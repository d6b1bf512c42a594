"""Narrowing the bounds until they meet the tolerance or the time is up."""

import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import cache

import numpy as np

from ...model import TooLarge
from .. import exact
from ..problem import Answer, Effort, Problem
from ..progress import progress
from .bounds import Bounds
from .brackets import Bracket
from .formula import Formula
from .measure import Ruler
from .rounds import Rounds
from .truncation import Exhausted, Workspace

SECONDS_PER_WORK = 1e-7
FIRST_TRY = 1.0
"""The seconds of counted work after which an exact finish is first considered."""
FINISH_BYTES = 1.3e9
FINISH_ERROR = 1e-8
"""Ten times the relative error that an exact run allows itself."""


def bound(problem: Problem, effort: Effort, finish: bool = True) -> Answer:
    """Bounds that hold every target's probability. The evidence must be possible.

    With `finish`, the last step may be an exact run, once that is cheap beside the work done so far.
    """
    _compile()
    bounds = Bounds(len(problem.targets), effort.tolerance, relative=not len(problem.weighed))
    clock, next_try = _Clock(effort.seconds), FIRST_TRY

    def tick() -> None:
        """One pass can outlast the deadline, so the exact finish must be able to cut in."""
        nonlocal finish, next_try
        clock.tick()
        if finish and (spent := rounds.space.work * SECONDS_PER_WORK) > next_try:
            next_try = 6 * spent
            clock.close()
            if _finish(problem, bounds, min(4 * spent, clock.left())):
                finish = False
                raise Exhausted

    with clock, suppress(Exhausted):
        rounds = Rounds(Formula(problem, clock.tick), bounds, tick)
        for _ in rounds.run():
            clock.note = f"{len(bounds.wide())} of {len(problem.targets)} still too wide"
    if finish and bounds.wide() and clock.left() > 0:
        _finish(problem, bounds, clock.left())
    return Answer("approx", bounds.mean, bounds.low, bounds.high, converged=not bounds.wide())


class _Clock(ExitStack):
    """The deadline and the progress bar. Closing it takes the bar away until the next tick."""

    def __init__(self, seconds: float) -> None:
        super().__init__()
        self.seconds, self.start, self.note = seconds, time.monotonic(), ""
        self.report: Callable[[float, str], None] | None = None

    def left(self) -> float:
        return self.seconds - (time.monotonic() - self.start)

    def tick(self) -> None:
        spent = time.monotonic() - self.start
        if spent > self.seconds:
            raise Exhausted
        if self.report is None:
            self.report = self.enter_context(progress("approx"))
            self.callback(setattr, self, "report", None)
        self.report(spent / self.seconds, self.note)


def _finish(problem: Problem, bounds: Bounds, seconds: float) -> bool:
    """Settle the wide targets exactly, if that fits in about so many seconds."""
    if not (wide := bounds.wide()):
        return True
    try:
        plan = exact.plan(
            problem.circuit, problem.weighed, problem.targets[wide], problem.known, seconds=seconds
        )
        if plan.memory > FINISH_BYTES:
            return False
        mean = plan.run(problem.weights[None]).marginals[0]
    except TooLarge:
        return False
    for place, value in zip(wide, mean.tolist(), strict=True):
        error = FINISH_ERROR * value + (1e-306 if bounds.relative else 1e-14)
        bounds.narrow([place], value - error, value, value + error)
    return True


@cache
def _compile() -> None:
    """Run every kernel once, so that compiling them is not charged to the caller's seconds."""
    space = Workspace(2)
    both, _ = space.conjoin(space.variable(0), space.variable(1), True, 0.0, 1)
    Ruler(np.log(space.odds), 2).leaves(Bracket(both, both), [0])
