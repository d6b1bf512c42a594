"""Priors, strengths and leaks from records."""

import itertools
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from numbers import Real

import numpy as np
import pandas as pd

from causalkit.inference.circuit import upstream

from ..diagnosis.checks import checked_count
from ..diagnosis.results import state_text
from ..diagnosis.scenarios import batches
from ..inference.circuit import NO_SLOT, Circuit, lower
from ..inference.progress import progress
from ..model import Diagram, EvidenceError, Link, checked_diagram
from .em import Learner, Step, causes
from .parameters import restate
from .records import Records

_EXPECTED_STEPS = 20


@dataclass(frozen=True)
class Estimate:
    """One probability, before and after fitting."""

    parameter: str
    before: float | None
    """None if the diagram gave none."""
    after: float
    records: float
    """How many records bear on it: for a link, the expected number in which its cause holds."""


class Fitted(Diagram):
    """The diagram with its new probabilities, and an account of the fit."""

    objective: tuple[float, ...]
    """At the start and after each iteration. It never falls."""
    log_likelihood: float
    converged: bool
    estimates: tuple[Estimate, ...]
    ignored: tuple[str, ...]
    """The columns that name no event."""

    def to_pandas(self) -> pd.DataFrame:
        """The `estimates` as a table."""
        rows = [vars(estimate) for estimate in self.estimates]
        return pd.DataFrame(rows, columns=list(Estimate.__annotations__)).set_index("parameter")

    def __repr__(self) -> str:
        return f"{super().__repr__()[:-1]}, fitted{'' if self.converged else ' but not converged'}>"


def fit(
    diagram: Diagram,
    frame: pd.DataFrame,
    *,
    weight: float = 2.0,
    fixed: Iterable[str | Link] = (),
    tolerance: float = 1e-4,
    iterations: int = 200,
) -> Fitted:
    """Estimate a diagram's probabilities from records, by EM. An empty or absent cell is unobserved.

    It starts from the diagram's own numbers and shrinks towards them, as if each came from `weight`
    records. Probabilities of 0 and 1 stay, and so do those of the links in `fixed` and, for an event named
    there, its prior or the links into it. It stops once an iteration raises the objective, a logarithm,
    by less than `tolerance`.
    """
    for name, value in (("weight", weight), ("tolerance", tolerance)):
        if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= value < math.inf:
            raise EvidenceError(f"{name} must be a number, 0 or more, not {value!r}")
    checked_count(iterations, "iterations", 1)
    checked_diagram(diagram)
    circuit = lower(diagram)
    records = Records(diagram, circuit, frame)

    held = _held(diagram, fixed)
    used = upstream(circuit, records.weighed.tolist())
    free = np.zeros(len(circuit.origin), dtype=np.bool_)
    free[circuit.choice[circuit.slot[used[circuit.target] & (circuit.slot != NO_SLOT)]]] = True
    free &= np.bincount(circuit.choice, circuit.chance > 0) > 1
    free &= [origin not in held for origin in circuit.origin]
    targets = np.setdiff1d(causes(circuit)[free] >> 1, [0])

    with progress("fit") as report:
        plans = []
        for batch in batches(
            circuit, records.rows, len(records), lambda _: targets, ratios=True, runs=_EXPECTED_STEPS
        ):
            plans.append(batch)
            report(0, f"planned for {batch.rows.stop:,} of {len(records):,} distinct records")
        learner = Learner(circuit, plans, targets, records.repeats, free, weight)
        best = learner.step(circuit.chance)
        if best.objective == -math.inf:
            logs = np.concatenate([batch.run().log_evidence for batch in plans])
            raise records.refusal(np.flatnonzero(logs == -np.inf))
        objective, gain = [best.objective], math.inf
        for step in itertools.islice(learner.climb(best), iterations):
            gain = step.objective - best.objective
            if gain >= 0:  # at the top, rounding can go either way
                best = step
                objective.append(step.objective)
            if gain <= tolerance:
                break
            report(len(objective) / iterations, f"the objective rose by {gain:.2g}")

    fitted = Fitted()
    vars(fitted).update(vars(diagram.copy()))
    learnt = np.flatnonzero(free).tolist()
    chances = np.split(best.chance, circuit.first_slot[1:-1])
    restate(fitted, {circuit.origin[choice]: chances[choice].tolist() for choice in learnt})
    fitted.objective, fitted.log_likelihood = tuple(objective), best.log_likelihood
    fitted.converged, fitted.ignored = gain <= tolerance, records.ignored
    fitted.estimates = tuple(_estimates(diagram, circuit, best, learnt))
    return fitted


def _held(diagram: Diagram, fixed: Iterable[str | Link]) -> set[str | Link]:
    links, held = set(diagram.links), set()
    for item in [fixed] if isinstance(fixed, str | Link) else fixed:
        if isinstance(item, Link) and item not in links:
            raise EvidenceError(f"the diagram has no link {item} of strength {item.strength}")
        held.add(item if isinstance(item, Link) else diagram.event(item).name)
    return held | {link for link in links if link.effect in held}


def _estimates(diagram: Diagram, circuit: Circuit, step: Step, choices: list[int]) -> Iterator[Estimate]:
    for choice in choices:
        origin = circuit.origin[choice]
        event = diagram.events[origin if isinstance(origin, str) else origin.effect]
        # The first state is only the rest, but any interval of a measurement may matter.
        for state in range(not event.cuts, event.size):
            slot = circuit.first_slot[choice] + state
            if circuit.chance[slot]:
                name = state_text(str(origin), event.states[state]) if event.states else str(origin)
                before = None if event.basic and event.prior is None else float(circuit.chance[slot])
                label = f"Pr({name})" if event.basic else name
                yield Estimate(label, before, float(step.chance[slot]), float(step.support[choice]))
