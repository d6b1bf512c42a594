"""A plan: what it will cost, and running it."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..circuit import Circuit, Floats, Ints
from .precision import Run
from .strategy import Part, bytes_text, first_bits


class Totals(NamedTuple):
    """A row for each row of weights. An impossible row has log_evidence -inf, and zeros elsewhere."""

    log_evidence: Floats
    marginals: Floats
    ratios: Floats | None
    """(rows, slots) P(evidence | this outcome) / P(evidence), if the plan was made for it."""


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
        """`weights` is (rows, weighed, 2). A plan made for ratios also takes a new `chance` for each slot."""
        if chance is not None and not self.ratios:
            raise ValueError("only a plan made for ratios can run with other chances")
        chance = self.circuit.chance if chance is None else chance
        run = Run(self, weights, chance)
        marginals = np.zeros((len(weights), len(self.targets)))
        for part in self.parts:
            found = run.settle(part)
            marginals[:, part.targets] = found[:, 2 : 2 + len(part.targets)]
        if not self.known:
            found[(weights == 1).all(axis=(1, 2)), 0] = 0
        return Totals(found[:, 0], marginals, _ratios(self.circuit, chance, found) if self.ratios else None)


def _ratios(circuit: Circuit, chance: Floats, found: Floats) -> Floats:
    """P(evidence) is linear in each choice, plus a term for the worlds in which the choice is idle."""
    slopes = found[:, found.shape[1] - len(chance) :]
    if not len(chance):
        return slopes
    idle = 1 - np.add.reduceat(np.where(chance > 0, slopes, 0) * chance, circuit.first_slot[:-1], axis=1)
    idle[np.abs(idle) < 1e-13] = 0
    ratios = slopes + idle[:, circuit.choice]
    # For a weak link in a loop both terms are huge, and their sum is better found from the other outcome.
    weak = circuit.binary[chance[circuit.binary + 1] < 0.5]
    steady = 1 - chance[weak + 1] * ratios[:, weak + 1]
    ratios[:, weak] = np.where(idle[:, circuit.choice[weak]] < -1, steady / chance[weak], ratios[:, weak])
    return np.asarray(np.maximum(ratios, 0) * (found[:, :1] > -np.inf))
