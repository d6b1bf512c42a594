"""What a plan of checks and repairs consists of."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from ...data.observations import Evidence
from ...model import Condition, Or, Snapshot
from ...model.notebook import Result, plain

GONE, PERSISTS = "gone", "persists"


@dataclass(frozen=True)
class Ending:
    """Where a branch of the tree stops."""

    solved: bool
    remaining: tuple[tuple[str, bool], ...] = ()
    """Of a rare branch: the faults to go through until the problem is gone, each with whether to check it
    before repairing it. If there are none and the problem is not solved, no repair can help."""


@dataclass(frozen=True)
class Branch:
    outcome: bool | str
    """The result of a check; after a repair, "gone" or "persists"."""
    probability: float
    """Given that the step is reached."""
    then: "Step | Ending"


@dataclass(frozen=True)
class Step:
    """A check or a repair, and what follows it."""

    kind: Literal["check", "repair"]
    event: str
    cost: float
    branches: tuple[Branch, ...]

    def __str__(self) -> str:
        return f"{self.kind} {self.event}"

    def __repr__(self) -> str:
        return f"<Step: {self}, at cost {self.cost:g}>"


@dataclass(frozen=True, repr=False)
class Plan(Result):
    """What to check and repair, in what order, to end a problem."""

    diagram: Snapshot
    problem: Condition
    evidence: Evidence
    """What was seen before any repair."""
    repaired: Mapping[str, Evidence]
    """The repairs that were made in vain, each with what was seen after it."""
    tree: Step | Ending
    expected_cost: float
    """Of following `tree`."""
    simple_cost: float
    """Of repairing in order of probability over cost, with no checks."""
    solves: float
    """The probability that the problem is gone at the end of `tree`."""
    suspects: Mapping[str, float]
    """For each fault whose repair may help, the probability that it is present now. Likeliest first."""
    optimal: bool
    """Whether it is proved that no plan has a lower expected cost."""
    error: float | None
    """None if the numbers are exact. If they are from a sample, the standard error of `expected_cost`,
    widened by the bias that the sample shows."""
    skipped: tuple[str, ...] = ()
    """The faults whose repair was ruled out by `skip`."""

    @property
    def next(self) -> Step | None:
        """The step to take now. None if no repair can help."""
        return self.tree if isinstance(self.tree, Step) else None

    @property
    def dead_end(self) -> str:
        """What to say where a branch ends with the problem still there."""
        verb = "can" if self.error is None else "is likely to"
        if self.skipped:
            names = " or ".join(self.skipped)
            return f"No other repair {verb} help. The cause may be {names}, which was skipped."
        if isinstance(self.problem, Or):
            return (
                f"No repair {verb} clear all the symptoms. One may be a false alarm, or have a cause with no "
                "repair; name the symptom that matters as the problem."
            )
        return f"No repair {verb} help. The cause is one that the model leaves out, or gives no repair for."

    @property
    def cost_unit(self) -> str:
        return next((event.cost_unit for event in self.diagram.events.values() if event.cost_unit), "")

    def to_dict(self) -> dict[str, Any]:
        """The plan in the types of JSON."""
        step = self.next and {"kind": self.next.kind, "event": self.next.event, "cost": self.next.cost}
        found = {key: value for key, value in vars(self).items() if key not in ("diagram", "tree")}
        rest = {"cost_unit": self.cost_unit, "mission_time": self.diagram.mission_time, "tree": self.tree}
        return dict(plain({"next": step} | found | rest))
