"""Run the streams in rounds of growing length, until the intervals are narrow enough or the time is up."""

import math
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import numpy as np
from numba.core import event

from ..circuit import Floats, Ints
from ..coins import streams
from ..logic import Logic
from ..problem import Answer, Effort, Problem
from ..progress import progress
from .chains import Chains
from .crew import Crew, TimeUp
from .forward import Forward, forward
from .network import Network, recast
from .tally import STREAMS, Summary, Tally

_AGREED = 1.01
"""The R-hat below which chains count as agreeing (Vehtari et al. 2021)."""


def estimate(problem: Problem, effort: Effort) -> Answer:
    """Each target's probability with its 99% interval. The evidence must be possible."""
    # Compiling happens here, on this thread where Ctrl-C can reach it, and is not charged to `seconds`.
    began, compiling = time.monotonic(), [0.0]
    with event.install_timer("numba:compiler_lock", compiling.append):
        whole = recast(problem.circuit)
        exact = _exactly_known(problem, whole)
        unknown = np.isnan(exact)
        sought = problem.targets[unknown]
        network, number, _ = whole.part(np.flatnonzero(whole.above(np.append(sought, problem.weighed))))
        trial, *states = streams(effort.seed, STREAMS + 1)
        source: Chains | Forward
        if len(problem.weighed):
            source = Chains(network, number[problem.weighed], problem.weights, states, effort.seed)
        else:
            source = forward(network, number[sought], trial, states)
    summary, converged = _Run(source, number[sought], effort, began + sum(compiling)).finish()

    def column(sampled: Floats, otherwise: Floats | float) -> Floats:
        return np.where(unknown, sampled[number[problem.targets]], otherwise)

    mean, low, high = (column(sampled, exact) for sampled in summary[:3])
    ess, rhat = column(summary.ess, summary.worlds), column(summary.rhat, 1.0)
    return Answer("gibbs", mean, low, high, converged, None, ess, rhat)


def _exactly_known(problem: Problem, network: Network) -> Floats:
    """For each target its probability, if it is observed, set, or a basic event that no evidence bears on."""
    circuit = problem.circuit
    known = np.full(network.size, np.nan)
    known[(np.diff(network.first) == 0)] = 0.0
    known[: circuit.size][circuit.need == 0] = 1.0
    informed = network.above(problem.weighed)
    for choice, name in enumerate(circuit.origin):
        if isinstance(name, str) and not informed[circuit.planes[name]].any():
            nodes, end = circuit.nodes[name], circuit.first_slot[choice + 1]
            known[list(nodes)] = circuit.chance[end - len(nodes) : end]
    for node, value in problem.known.items():
        known[node] = value
    return known[problem.targets]


class _Run:
    """Whether to stop depends on the samples alone, so a run that stops at its tolerance can be repeated."""

    def __init__(self, source: Chains | Forward, targets: Ints, effort: Effort, began: float) -> None:
        self.source, self.targets, self.effort, self.began = source, targets, effort, began
        self.prior = isinstance(source, Forward)
        self.tally = Tally(source.network.size, correlated=not self.prior)
        self.reach = source.reach.copy()
        self.logic: Logic | None = None
        self.possible = 0
        """A target not yet seen that logic has shown can happen."""
        self.early: list[Floats] = []
        """The means of the streams that have finished the first round, in case the others never do."""
        self.shortfall = math.inf
        """How many times wider than the tolerance the widest interval is."""

    def finish(self) -> tuple[Summary, bool]:
        converged = not len(self.targets)
        deadline = self.began + self.effort.seconds
        with (
            progress("Sampling") as report,
            Crew(deadline, partial(self._show, report)) as crew,
            suppress(TimeUp),
        ):
            done = 0
            while not converged:
                units = 1 + done // 4
                sums = crew.each(partial(self._sample, units, crew.check), range(STREAMS))
                self.tally.add(64 * self.source.unit * units, np.array(sums))
                done += units
                summary = self.tally.summary(self.reach)
                if isinstance(self.source, Chains):
                    self.source.learn(64 * units, summary)
                converged = self.tally.ready and self._good(summary, crew.check)
        summary = self.tally.summary(self.reach)
        if self.early and not self.tally.worlds:
            summary = summary._replace(mean=np.mean(self.early, axis=0).clip(0, 1))
        return summary, converged

    def _sample(self, units: int, check: Callable[[], None], stream: int) -> Floats:
        sums = self.source.sample(units, check, stream)
        if not self.tally.worlds:
            self.early.append(sums / (64 * self.source.unit * units))
        return sums

    def _good(self, summary: Summary, check: Callable[[], None]) -> bool:
        mean, half = summary.mean[self.targets], (summary.high - summary.low)[self.targets] / 2
        if not self.prior:
            self.shortfall = half.max() / self.effort.tolerance
            return bool(self.shortfall <= 1 and summary.rhat.max() <= _AGREED)
        seen = mean > 0
        self.shortfall = (half[seen] / mean[seen]).max(initial=0) / self.effort.tolerance
        # No width is small beside a mean of 0, unless logic shows that the event cannot happen.
        unseen = self.targets[~seen & (half > 0)].tolist()
        if self.shortfall <= 1 and self.possible not in unseen:
            for node in unseen:
                check()
                self.logic = self.logic or Logic(self.source.network.circuit)
                if self.logic.allows({node: True}):
                    self.possible = node
                    break
                self.reach[node] = 0.0
        if self.reach[unseen].any():
            self.shortfall = math.inf
        return bool(self.shortfall <= 1)

    def _show(self, report: Callable[[float, str], None]) -> None:
        spent = (time.monotonic() - self.began) / self.effort.seconds
        width = self.shortfall * self.effort.tolerance
        note = f"{STREAMS * self.tally.worlds:,} worlds"
        if width < math.inf:
            note += f", within {width:.2%}" if self.prior else f", within {width:.2g}"
        report(max(spent, 1 / max(self.shortfall, 1) ** 2), note)
