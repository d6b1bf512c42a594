"""A plan: what it will cost, and running it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...arrays import Flags, Floats, Ints
from ..budget import Budget
from ..circuit import Circuit
from . import tape
from .decision import Decision
from .elimination import Elimination, log_error
from .factors import FIRST_CODE, Codes
from .passes import low_word
from .precision import Run
from .strategy import Part, Strategy, bytes_text, first_bits

_DEAR = 2e-4
"""The seconds of a signed row from which a few rows repay a tape."""


class Totals(NamedTuple):
    """A row for each row of weights. An impossible row has log_evidence -inf, and zeros elsewhere."""

    log_evidence: Floats
    marginals: Floats
    ratios: Floats | None
    """(rows, outcomes) P(evidence | this outcome) / P(evidence), if the plan was made for it."""


class Costs:
    """What a plan takes."""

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

    @property
    def rows_at_once(self) -> int:
        """So many rows take little longer than one."""
        return 1

    def __repr__(self) -> str:
        parts = f", in {len(self.parts)} parts" if len(self.parts) > 1 else ""
        return (
            f"strategy    {self.strategy}{parts}\nwidth       {self.width}\n"
            f"operations  {self.operations:,.0f}\nmemory      {bytes_text(self.memory)}"
        )


@dataclass(frozen=True, eq=False, repr=False)
class Plan(Costs):
    """How a query is answered exactly. Threads can share it."""

    circuit: Circuit
    weighed: Ints
    targets: Ints
    known: Mapping[int, bool]
    ratios: bool
    parts: tuple[Part, ...]

    @property
    def rows_at_once(self) -> int:
        together = tape.SIGNED_ROWS_PER_RUN
        return together if all(_fewest_rows(part.strategy) == together for part in self.parts) else 1

    def run(self, weights: Floats, probability: Floats | None = None, columns: Ints | None = None) -> Totals:
        """`weights` is (rows, weighed, 2), and `probability` (rows, outcomes), or only those in `columns`.

        Either may have one row for all.
        """
        own = self.circuit.probability
        if probability is None:
            probability, columns = own[None], None
        elif probability[:, (own if columns is None else own[columns]) == 0].any():
            raise ValueError("the plan was made for parameters in which one of these outcomes cannot happen")
        rows = len(probability) if len(weights) == 1 else len(weights)
        marginals, run = np.zeros((rows, len(self.targets))), None

        def exactly(some: Flags | slice) -> Run:
            weighed, chances = (
                np.broadcast_to(array, (rows, *array.shape[1:]))[some] for array in (weights, probability)
            )
            return Run(self, weighed, self._whole(chances, columns))

        # Every part has all of the evidence, so the first one speaks for it.
        for part in reversed(self.parts):
            ratios = self.ratios and part is self.parts[0]
            taped = self._taped(part, ratios, weights, probability, columns) if rows > 1 else None
            if taped and not part.strategy.signed:
                found, trusted = taped
                if not trusted.all():
                    found[~trusted] = exactly(~trusted).settle(part, ratios)
            else:
                found = (run := run or exactly(slice(None))).settle(part, ratios, taped)
            marginals[:, part.targets] = found[:, 2 : 2 + len(part.targets)]
        marginals[marginals > 1 - 2**-50], marginals[marginals <= 0] = 1, 0
        if not self.known:
            found[np.broadcast_to((weights == 1).all(axis=(1, 2)), rows), 0] = 0
        if not self.ratios:
            return Totals(found[:, 0], marginals, None)
        whole = np.broadcast_to(self._whole(probability, columns), (rows, len(own)))
        return Totals(found[:, 0], marginals, _ratios(self.circuit, whole, found))

    def _whole(self, probability: Floats, columns: Ints | None) -> Floats:
        if columns is None:
            return probability
        whole = np.tile(self.circuit.probability, (len(probability), 1))
        whole[:, columns] = probability
        return whole

    def _taped(
        self, part: Part, ratios: bool, weights: Floats, probability: Floats, columns: Ints | None
    ) -> tuple[Floats, Flags] | None:
        """What `Tape.run` gives, if the part can be traced."""
        strategy, own = part.strategy, self.circuit.probability
        if max(len(weights), len(probability)) < _fewest_rows(strategy):
            return None
        if strategy.signed and len(probability) > 1:  # the low words are the same in all rows
            return None
        codes = Codes.of(len(own), len(self.weighed), len(self.targets))
        fixed = np.concatenate([[0, 1], own, np.ones(codes.end - codes.weights)])
        given = [
            (FIRST_CODE + (np.arange(len(own)) if columns is None else columns), probability),
            (np.arange(codes.weights, codes.markers), weights.reshape(len(weights), -1)),
        ]
        column, varying = np.full(codes.end, -1), list[Floats]()
        for at, values in given:
            fixed[at] = values[0] if len(values) == 1 else np.nan
            if len(values) > 1 and len(at):
                column[at] = np.arange(len(at)) + sum(one.shape[1] for one in varying)
                varying.append(values)
        if not varying:
            return None
        asked = np.concatenate([codes.markers + part.targets, np.arange(FIRST_CODE, codes.weights * ratios)])
        values = np.hstack(varying) if varying[1:] else np.asarray(varying[0], np.float64)
        low, off = np.zeros(codes.end), FIRST_CODE + self.circuit.binary
        if strategy.signed:
            low[off] = low_word(fixed[off], fixed[off + 1])
        if not (traced := self._traced(strategy, np.where(low, np.nan, fixed), asked)):
            return None
        if not strategy.signed:
            return traced.run(values, column, fixed)
        found, trusted = traced.run_signed(values, column, np.stack([fixed, low]))
        found[:, 1] = log_error(found[:, 1], first_bits(strategy))
        return found, trusted

    def _traced(self, strategy: Strategy, fixed: Floats, asked: Ints) -> tape.Tape | None:
        """The last tape is kept, since a search runs the same one many times."""
        key = id(strategy), (fixed == 0).tobytes(), (fixed == 1).tobytes()
        if isinstance(strategy, Decision):
            return tape.Tape.of_decision(strategy, fixed, asked)
        assert isinstance(strategy, Elimination)
        if (found := self._tapes.get(key)) is None:
            found = tape.Tape.of(strategy.schedule, fixed, asked, strategy.signed)
            self._tapes.clear()
            self._tapes[key] = found
        return found

    @cached_property
    def _tapes(self) -> dict[object, tape.Tape]:
        return {}


def _fewest_rows(strategy: Strategy) -> float:
    """That repay tracing a strategy; infinite if it cannot be traced."""
    most = min(tape.MOST_OPERATIONS, Budget.current().memory / 200)
    if not isinstance(strategy, Elimination | Decision) or strategy.operations > most:
        return math.inf
    is_dear = strategy.signed and strategy.seconds > _DEAR
    return tape.SIGNED_ROWS_PER_RUN if is_dear else tape.FEWEST_ROWS


def _ratios(circuit: Circuit, probability: Floats, found: Floats) -> Floats:
    """P(evidence) is linear in each distribution, plus a term for the worlds that do not read it."""
    slopes = found[:, found.shape[1] - probability.shape[1] :]
    if not slopes.size:
        return slopes
    idle = 1 - np.add.reduceat(
        np.where(probability > 0, slopes, 0) * probability, circuit.first_outcome[:-1], axis=1
    )
    idle[np.abs(idle) < 1e-13] = 0
    ratios = slopes + idle[:, circuit.variable]
    # For a weak link in a loop both terms are huge, and their sum is better found from the other outcome.
    rows, which = np.nonzero(abs(idle[:, circuit.variable[circuit.binary]]) > 1)
    weak = probability[rows, circuit.binary[which] + 1] < 0.5
    rows, off = rows[weak], circuit.binary[which[weak]]
    ratios[rows, off] = (1 - probability[rows, off + 1] * ratios[rows, off + 1]) / probability[rows, off]
    ratios[found[:, 0] == -np.inf] = 0
    return np.asarray(np.maximum(ratios, 0, out=ratios))
