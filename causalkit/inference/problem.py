"""What every method is given, and what it gives back."""

from dataclasses import dataclass
from typing import NamedTuple

from .circuit import Circuit, Floats, Ints


@dataclass(frozen=True, eq=False)
class Problem:
    """Find the probability of each target node, with every world weighed by the evidence."""

    circuit: Circuit
    weighed: Ints
    """(m,) The nodes that carry evidence, each once. Empty for a prior."""
    weights: Floats
    """(m, 2) A world's factor if the node is false, and if it is true. At most 1; 0 rules the world out."""
    targets: Ints

    @property
    def known(self) -> dict[int, bool]:
        """The nodes whose value the evidence fixes."""
        rows = zip(self.weighed.tolist(), self.weights.tolist(), strict=True)
        return {node: not if_false for node, (if_false, if_true) in rows if not (if_false and if_true)}


class Effort(NamedTuple):
    """When an estimate stops. `tolerance` is a half-width: absolute given evidence, relative for a prior."""

    tolerance: float = 0.01
    seconds: float = 60.0
    seed: int = 0


@dataclass(frozen=True, eq=False)
class Answer:
    """One entry per target in each array."""

    method: str
    mean: Floats
    low: Floats
    high: Floats
    converged: bool = True
    log_evidence: float | None = None
    """The log of the mean weight of a world, if the method finds it."""
    ess: Floats | None = None
    rhat: Floats | None = None
