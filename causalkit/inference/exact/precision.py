"""Running a plan in arithmetic wide enough for its answers to be right. Only logic proves a zero."""

from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from ...model import TooLarge
from ..circuit import Floats, Ints
from .factors import FIRST_CODE, ZERO, Codes
from .numbers import MOST_BITS
from .strategy import Part, bytes_text, first_bits, memory_limit
from .threads import evaluate

if TYPE_CHECKING:
    from ..logic import Logic
    from .plans import Plan

RELATIVE = 1e-9
"""The error allowed in P(evidence) and in each answer, as a share of it."""
_POSTERIOR_FLOOR, _PRIOR_FLOOR = 1e-15, 1e-307
"""An absolute error that is allowed in any answer, given evidence and given none."""


class Run:
    """One call of `Plan.run`."""

    def __init__(self, plan: "Plan", weights: Floats, chance: Floats) -> None:
        self.plan, self.weights, self.chance = plan, weights, chance
        self.codes = codes = Codes.of(len(chance), len(plan.weighed), len(plan.targets))
        self.high, self.low = np.ones((len(weights), codes.end)), np.zeros(codes.end)
        self.high[:, ZERO] = 0
        self.high[:, FIRST_CODE : codes.weights] = chance
        self.high[:, codes.weights : codes.markers] = weights.reshape(len(weights), 2 * len(plan.weighed))
        # A link in a loop enters only as 1 - p, which needs a second word to keep a tiny p.
        first = plan.circuit.binary[chance[plan.circuit.binary] >= 0.5]
        self.low[FIRST_CODE + first] = (1 - chance[first]) - chance[first + 1]

    def settle(self, part: Part) -> Floats:
        """The `out` of `Strategy.run`, each row repeated with twice the bits until its error is small."""
        strategy = part.strategy
        asked = self.codes.markers + part.targets
        if self.plan.ratios:
            asked = np.concatenate([asked, np.arange(FIRST_CODE, self.codes.weights)])
        bits, rows = first_bits(strategy), np.arange(len(self.high))
        found = evaluate(strategy, self.high, self.low, bits, asked)
        while (rows := rows[~self._review(part, rows, found, bits)]).size:
            bits *= 2
            if bits > MOST_BITS or strategy.memory(bits) > memory_limit():
                raise TooLarge(
                    f"probabilities this small need {bits} bits and {bytes_text(strategy.memory(bits))}, "
                    f"and the limit is {bytes_text(memory_limit())}; try fewer targets, or method='gibbs'"
                )
            found[rows] = evaluate(strategy, self.high[rows], self.low, bits, asked)
        marginals = found[:, 2 : 2 + len(part.targets)]
        marginals[marginals > 1 - 2**-50] = 1
        marginals[marginals <= 0] = 0
        return found

    def _review(self, part: Part, rows: Ints, found: Floats, bits: int) -> NDArray[np.bool_]:
        """Which of these rows are settled. What is impossible, or lost in the error, is set to zero."""
        out = found[rows]
        error, marginals = np.exp(np.minimum(out[:, 1], 0)), out[:, 2 : 2 + len(part.targets)]
        impossible = (out[:, 0] == -np.inf) & (error == 0)
        settled = (out[:, 0] > -np.inf) & (error <= RELATIVE)
        if bits == first_bits(part.strategy):
            for at in np.flatnonzero(~settled & ~impossible):
                impossible[at] = not self._logic.allows(self._known(rows[at]))
            settled &= np.isfinite(out[:, 2:]).all(axis=1)
        if error.any():
            weights = self.weights[rows]
            prior = (weights[:, :, 0] == weights[:, :, 1]).all(axis=1) & (not self.plan.known)
            floor = np.where(prior, _PRIOR_FLOOR, _POSTERIOR_FLOOR)
            loose = error[:, None] > np.maximum(RELATIVE * marginals, floor[:, None])
            faint = marginals < error[:, None]
            for at in np.flatnonzero(settled & prior & (loose & faint).any(axis=1)):
                nodes = self.plan.targets[part.targets]
                possible = self._logic.possible({}, nodes[faint[at]].tolist())
                loose[at] &= ~faint[at] | np.isin(nodes, list(possible))
            settled &= ~loose.any(axis=1)
            marginals[faint] = 0
        out[impossible, 0], out[impossible, 2:] = -np.inf, 0
        found[rows] = out
        return np.asarray(settled | impossible)

    @cached_property
    def _logic(self) -> "Logic":
        from ..logic import Logic

        return Logic(replace(self.plan.circuit, chance=self.chance))

    def _known(self, row: int) -> dict[int, bool]:
        """The values that the plan and a row fix. If they contradict each other, that node 0 is false."""
        known = dict(self.plan.known)
        for node, pair in zip(self.plan.weighed.tolist(), self.weights[row].tolist(), strict=True):
            for value in (False, True):
                if not pair[value] and known.setdefault(node, not value) == value:
                    return {0: False}
        return known
