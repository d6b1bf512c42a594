"""Running a plan in arithmetic wide enough for its answers to be right. Only logic proves a zero."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from ...arrays import Flags, Floats, Ints
from ...model import TooLarge
from ..budget import Budget
from .factors import FIRST_CODE, ZERO, Codes
from .numbers import MOST_BITS
from .rows import run_rows
from .strategy import Part, bytes_text, first_bits

if TYPE_CHECKING:
    from ..logic import Logic
    from .plans import Plan

RELATIVE = 1e-9
"""The error allowed in P(evidence) and in each answer, as a share of it."""
POSTERIOR_FLOOR, PRIOR_FLOOR = 1e-15, 1e-307
"""An absolute error that is allowed in any answer, given evidence and given none."""


class Run:
    """One call of `Plan.run`. `weights` and `probability` have a row for each row."""

    def __init__(self, plan: "Plan", weights: Floats, probability: Floats) -> None:
        self.plan, self.weights, self.probability = plan, weights, probability
        self.codes = codes = Codes.of(probability.shape[1], len(plan.weighed), len(plan.targets))
        self.high, self.paired = np.ones((len(weights), codes.end)), np.zeros(codes.end, dtype=np.bool_)
        self.high[:, ZERO] = 0
        self.high[:, FIRST_CODE : codes.weights] = probability
        self.high[:, codes.weights : codes.markers] = weights.reshape(len(weights), 2 * len(plan.weighed))
        self.paired[FIRST_CODE + plan.circuit.binary] = True
        self._logics: dict[bytes, Logic] = {}

    def settle(self, part: Part, ratios: bool, taped: tuple[Floats, Flags] | None = None) -> Floats:
        """The `out` of `Strategy.run`, each row repeated with twice the bits until its error is small.

        `taped` is a first such `out`, and the rows of it that can be used.
        """
        strategy = part.strategy
        asked = self.codes.markers + part.targets
        if ratios:
            asked = np.concatenate([asked, np.arange(FIRST_CODE, self.codes.weights)])
        bits, rows, limit = first_bits(strategy), np.arange(len(self.high)), Budget.current().memory
        if taped is None:
            found = run_rows(strategy, self.high, self.paired, bits, asked)
        else:
            found, trusted = taped
            if not trusted.all():
                found[~trusted] = run_rows(strategy, self.high[~trusted], self.paired, bits, asked)
        while (rows := rows[~self._review(part, rows, found, bits)]).size:
            bits *= 2
            if bits > MOST_BITS or strategy.memory(bits) > limit:
                raise TooLarge(
                    f"probabilities this small need {bits} bits and {bytes_text(strategy.memory(bits))}, "
                    f"and the limit is {bytes_text(limit)}; try fewer targets",
                    methods=("gibbs",),
                )
            found[rows] = run_rows(strategy, self.high[rows], self.paired, bits, asked)
        marginals = found[:, 2 : 2 + len(part.targets)]
        marginals[marginals <= 0] = 0
        return found

    def _review(self, part: Part, rows: Ints, found: Floats, bits: int) -> NDArray[np.bool_]:
        """Which of these rows are settled. What is impossible, or lost in the error, is set to zero."""
        some = slice(None) if len(rows) == len(found) else rows  # a view, if it can be
        out = found[some]
        error, marginals = np.exp(np.minimum(out[:, 1], 0)), out[:, 2 : 2 + len(part.targets)]
        impossible = (out[:, 0] == -np.inf) & (error == 0)
        settled = (out[:, 0] > -np.inf) & (error <= RELATIVE)
        if bits == first_bits(part.strategy):
            for at in np.flatnonzero(~settled & ~impossible):
                impossible[at] = not self._logic(rows[at]).allows(self._known(rows[at]))
            settled &= np.isfinite(out[:, 2:]).all(axis=1)
        if error.any():
            weights = self.weights[some]
            prior = (weights[:, :, 0] == weights[:, :, 1]).all(axis=1) & (not self.plan.known)
            floor = np.where(prior, PRIOR_FLOOR, POSTERIOR_FLOOR)
            loose = error[:, None] > np.maximum(RELATIVE * marginals, floor[:, None])
            faint = marginals < error[:, None]
            for at in np.flatnonzero(settled & prior & (loose & faint).any(axis=1)):
                nodes = self.plan.targets[part.targets]
                possible = self._logic(rows[at]).possible({}, nodes[faint[at]].tolist())
                loose[at] &= ~faint[at] | np.isin(nodes, list(possible))
            settled &= ~loose.any(axis=1)
            marginals[faint] = 0
        out[impossible, 0], out[impossible, 2:] = -np.inf, 0
        found[some] = out
        return np.asarray(settled | impossible)

    def _logic(self, row: int) -> "Logic":
        from ..logic import Logic

        if (support := (self.probability[row] > 0).tobytes()) not in self._logics:
            self._logics = {support: Logic(replace(self.plan.circuit, probability=self.probability[row]))}
        return self._logics[support]

    def _known(self, row: int) -> dict[int, bool]:
        """The values that the plan and a row fix. If they contradict each other, that node 0 is false."""
        known = dict(self.plan.known)
        for node, pair in zip(self.plan.weighed.tolist(), self.weights[row].tolist(), strict=True):
            for value in (False, True):
                if not pair[value] and known.setdefault(node, not value) == value:
                    return {0: False}
        return known
