"""A plan, and running it in arithmetic wide enough for its answers to be right."""

import math
import os
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple, Protocol

import numpy as np

from ...model import TooLarge
from ..circuit import Circuit, Floats, Ints
from ..jit import cores
from ..progress import progress
from .factors import FIRST_CODE, Codes
from .numbers import DOUBLE, FLOAT, MOST_BITS
from .passes import DONE, STOP

if TYPE_CHECKING:
    from ..logic import Logic

RELATIVE = 1e-9
"""The error allowed in P(evidence) and in each answer, as a share of it."""
_POSTERIOR_FLOOR, _PRIOR_FLOOR = 1e-15, 1e-307
"""An absolute error that is allowed in any answer, given evidence and given none."""
_MARGIN = 10
"""Bits by which the error is taken to exceed its first-order estimate."""
_THREADED_SECONDS = 0.005
_WATCHED_SECONDS = 0.5


class Strategy(Protocol):
    """A way to find P(evidence) and its derivatives by the codes; `run` is as `passes.run`."""

    @property
    def name(self) -> str: ...
    @property
    def signed(self) -> bool: ...
    @property
    def width(self) -> int: ...
    @property
    def operations(self) -> float: ...
    @property
    def seconds(self) -> float: ...
    @property
    def ticks(self) -> int:
        """How far one row advances `watch[DONE]`."""

    def memory(self, bits: int) -> float: ...
    def prepare(self) -> object: ...
    def run(self, high: Floats, low: Floats, bits: int, asked: Ints, out: Floats, watch: Ints) -> None: ...


class Part(NamedTuple):
    strategy: Strategy
    targets: Ints
    """The positions, among the plan's targets, of those that this part answers. The rest may be certain to be 0."""


class Totals(NamedTuple):
    """A row for each row of weights. An impossible row has log_evidence -inf, and zeros elsewhere."""

    log_evidence: Floats
    marginals: Floats
    ratios: Floats | None
    """(rows, slots) P(evidence | this outcome) / P(evidence), if the plan was made for it."""


def first_bits(strategy: Strategy) -> int:
    return DOUBLE if strategy.signed else FLOAT


def memory_limit() -> float:
    """The bytes that a plan may take: 5 GB, or half of the machine's memory if that is less."""
    if not hasattr(os, "sysconf"):
        return 5e9
    return min(5e9, os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2)


def bytes_text(count: float) -> str:
    power = min(3, max(1, int(math.log10(count + 1) // 3)))
    return f"{count / 1000**power:.3g} {'kMG'[power - 1]}B"


@dataclass(frozen=True, eq=False)
class Plan:
    """How a query is answered exactly. Running changes nothing in it, so threads can share it."""

    circuit: Circuit
    weighed: Ints
    targets: Ints
    known: Mapping[int, bool]
    ratios: bool
    parts: tuple[Part, ...]

    @property
    def strategy(self) -> str:
        return " and ".join(dict.fromkeys(part.strategy.name for part in self.parts))

    @property
    def width(self) -> int:
        """The most variables in one table; for a decision diagram, log2 of the nodes on its widest level."""
        return max(part.strategy.width for part in self.parts)

    @property
    def operations(self) -> float:
        return sum(part.strategy.operations for part in self.parts)

    @cached_property
    def memory(self) -> float:
        return max(part.strategy.memory(first_bits(part.strategy)) for part in self.parts)

    @cached_property
    def cost(self) -> float:
        """About how many seconds one row takes."""
        return sum(part.strategy.seconds for part in self.parts)

    def __repr__(self) -> str:
        parts = f", in {len(self.parts)} parts" if len(self.parts) > 1 else ""
        return (
            f"strategy    {self.strategy}{parts}\nwidth       {self.width}\n"
            f"operations  {self.operations:,.0f}\nmemory      {bytes_text(self.memory)}"
        )

    def run(self, weights: Floats, chance: Floats | None = None) -> Totals:
        """`weights` is (rows, weighed, 2). A plan made for ratios also takes another `chance` for each slot."""
        if chance is not None and not self.ratios:
            raise ValueError("only a plan made for ratios can run with other chances")
        run = _Run(self, weights, self.circuit.chance if chance is None else chance)
        marginals = np.zeros((len(weights), len(self.targets)))
        for part in self.parts:
            found = run.settle(part)
            marginals[:, part.targets] = found[:, 2 : 2 + len(part.targets)]
        if not self.known:
            found[(weights == 1).all(axis=(1, 2)), 0] = 0
        return Totals(found[:, 0], marginals, run.ratios(found) if self.ratios else None)


class _Run:
    def __init__(self, plan: Plan, weights: Floats, chance: Floats) -> None:
        self.plan, self.weights, self.chance = plan, weights, chance
        self.codes = codes = Codes.of(len(chance), len(plan.weighed), len(plan.targets))
        self.high, self.low = np.ones((len(weights), codes.end)), np.zeros(codes.end)
        self.high[:, 0] = 0
        self.high[:, FIRST_CODE : codes.weights] = chance
        self.high[:, codes.weights : codes.markers] = weights.reshape(len(weights), 2 * len(plan.weighed))
        # A link in a loop enters only as 1 - p, which needs a second word to keep a tiny p.
        first_slot = plan.circuit.first_slot
        first = first_slot[:-1][(first_slot[1:] - first_slot[:-1] == 2) & (chance[first_slot[:-1]] >= 0.5)]
        self.low[FIRST_CODE + first] = (1 - chance[first]) - chance[first + 1]

    def settle(self, part: Part) -> Floats:
        """The rows of `passes.run`, each repeated in wider arithmetic until its error is small enough."""
        strategy, count = part.strategy, len(part.targets)
        asked = self.codes.markers + part.targets
        if self.plan.ratios:
            asked = np.concatenate([asked, np.arange(FIRST_CODE, self.codes.weights)])
        bits, rows = first_bits(strategy), np.arange(len(self.high))
        found = out = self.evaluate(strategy, self.high, bits, asked)
        while True:
            rows = rows[self.doubted(part, rows, out, bits)]
            if not len(rows):
                break
            bits = 2 * bits if strategy.signed else 2 * FLOAT
            if bits > MOST_BITS or strategy.memory(bits) > memory_limit():
                raise TooLarge(
                    f"probabilities this small need {bits}-bit arithmetic and {bytes_text(strategy.memory(bits))}, "
                    f"and the limit is {bytes_text(memory_limit())}; try fewer targets, or method='gibbs'"
                )
            found[rows] = self.evaluate(strategy, self.high[rows], bits, asked)
            out = found
        marginals = found[:, 2 : 2 + count]
        marginals[marginals > 1 - 2**-50] = 1
        marginals[marginals <= 0] = 0
        return found

    def doubted(self, part: Part, rows: Ints, found: Floats, bits: int) -> "np.typing.NDArray[np.bool_]":
        """Which of these rows need more bits. What logic shows to be zero is set to zero in `found`."""
        out, signed = found[rows], part.strategy.signed
        marginals = out[:, 2 : 2 + len(part.targets)]
        with np.errstate(over="ignore"):
            error = np.exp(out[:, 1] + (_MARGIN - bits) * math.log(2))
        if not signed:
            error[out[:, 1] < np.inf] = 0
        zero = out[:, 0] == -np.inf
        unsure = ~(error <= RELATIVE) | (zero if signed else False)
        doubted = unsure | (~zero & ~np.isfinite(marginals).all(axis=1))
        if bits <= DOUBLE:
            doubted |= ~zero & ~np.isfinite(out[:, 2:]).all(axis=1)
            for at in np.flatnonzero(unsure):
                zero[at] = not self.logic.allows(self.known(rows[at]))
        else:
            zero[:] = False
        if signed:
            weights = self.weights[rows]
            given = (weights[:, :, 0] != weights[:, :, 1]).any(axis=1) | bool(self.plan.known)
            floor = np.where(given, _POSTERIOR_FLOOR, _PRIOR_FLOOR)[:, None]
            loose = error[:, None] > np.maximum(RELATIVE * marginals, floor)
            for at in np.flatnonzero(~doubted & ~given & loose.any(axis=1)):
                nodes = self.plan.targets[part.targets]
                faint = nodes[marginals[at] <= error[at]].tolist()
                loose[at] &= (
                    ~np.isin(nodes, list(set(faint) - self.logic.possible({}, faint))) if faint else True
                )
            doubted |= loose.any(axis=1)
            marginals[marginals <= error[:, None]] = 0
        out[zero, 0], out[zero, 2:] = -np.inf, 0
        found[rows] = out
        return doubted & ~zero

    @cached_property
    def logic(self) -> "Logic":
        from ..logic import Logic

        return Logic(replace(self.plan.circuit, chance=self.chance))

    def known(self, row: int) -> dict[int, bool]:
        known = dict(self.plan.known)
        for node, (if_false, if_true) in zip(
            self.plan.weighed.tolist(), self.weights[row].tolist(), strict=True
        ):
            if not (if_false and if_true) and (
                known.setdefault(node, not if_false) == bool(if_false) or not (if_false or if_true)
            ):
                return {0: False}
        return known

    def evaluate(self, strategy: Strategy, high: Floats, bits: int, asked: Ints) -> Floats:
        """Short jobs run here. Others run on threads, which uses every core and lets Ctrl-C through."""
        out = np.empty((len(high), 2 + len(asked)))
        seconds = strategy.seconds * len(high) * (1 if bits <= DOUBLE else bits / 10)
        if seconds < (_THREADED_SECONDS if len(high) > 1 else _WATCHED_SECONDS):
            strategy.run(high, self.low, bits, asked, out, np.zeros(2, dtype=np.int64))
            return out
        threads = max(1, min(cores(), len(high), int(memory_limit() // strategy.memory(bits))))
        watches = np.zeros((threads, 16), dtype=np.int64)  # a cache line each
        shares = zip(np.array_split(high, threads), np.array_split(out, threads), watches, strict=True)
        with ThreadPoolExecutor(threads) as pool:
            jobs = [
                pool.submit(strategy.run, rows, self.low, bits, asked, to, watch)
                for rows, to, watch in shares
            ]
            try:
                if wait(jobs, _WATCHED_SECONDS).not_done:
                    with progress("exact") as report:
                        while wait(jobs, 0.1).not_done:
                            report(watches[:, DONE].sum() / (strategy.ticks * len(high)), "")
            finally:
                watches[:, STOP] = 1
        for job in jobs:
            job.result()
        return out

    def ratios(self, found: Floats) -> Floats:
        """P(evidence) is linear in each choice, plus a term for the worlds in which the choice plays no part."""
        circuit, slopes = self.plan.circuit, found[:, found.shape[1] - len(self.chance) :]
        if not len(self.chance):
            return slopes
        shares = np.where(self.chance > 0, slopes, 0) * self.chance
        idle = 1 - np.add.reduceat(shares, circuit.first_slot[:-1], axis=1)
        idle[np.abs(idle) < 1e-13] = 0
        ratios: Floats = np.maximum(slopes + idle[:, circuit.choice], 0) * (found[:, :1] > -np.inf)
        return ratios
