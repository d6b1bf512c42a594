"""What a diagnosis consists of."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from ..inference.posterior import Posterior
from ..model import Condition, Link
from ..model.notebook import Shown
from .graph import normal_state


def state_text(name: str, state: str) -> str:
    """An event in one of its states. The open intervals of a measurement bring their own operator."""
    return f"{name} {state}" if state.startswith(("<", ">")) else f"{name} = {state}"


@dataclass(frozen=True)
class Path:
    """A chain of causes that ends in a symptom. A symptom behind an AND has one for each origin."""

    events: tuple[str, ...]
    """From the origin to the symptom."""
    links: tuple[Link, ...]
    """The links that fire along it. If the origin is a leak or normal, the first leads into `events[0]`."""
    origin: Literal["fault", "leak", "do", "normal"]
    """What starts it: a fault, a leak, an event set by `do`, or a rule that fires when nothing is wrong."""

    @property
    def symptom(self) -> str:
        return self.events[-1]

    def __str__(self) -> str:
        start = []
        if self.origin in ("leak", "normal"):
            start = ["(leak)" if self.origin == "leak" else f"({self.links[0].cause})"]
        return " -> ".join([*start, *self.events])


@dataclass(frozen=True)
class Explanation:
    """One joint state of all the basic events: those in `faults` are abnormal, and no other is."""

    faults: Mapping[str, bool | str]
    """True, or the name of the state."""
    probability: float
    """Exact, given the evidence, with the links summed out."""
    paths: tuple[Path, ...] = ()
    """The likeliest way in which each symptom came about, given these faults."""

    @property
    def leaks(self) -> tuple[str, ...]:
        """The symptoms that are best explained by a leak."""
        return tuple(dict.fromkeys(path.symptom for path in self.paths if path.origin == "leak"))

    def __str__(self) -> str:
        named = (
            name if state is True else state_text(name, str(state)) for name, state in self.faults.items()
        )
        return ", ".join(named) or "no fault"

    def __repr__(self) -> str:
        return f"<Explanation: {self}; probability {self.probability:.6g}>"


@dataclass(frozen=True)
class Change:
    """How an outcome of a test moves the probability that a basic event is abnormal."""

    fault: str
    before: float
    after: float


@dataclass(frozen=True)
class Outcome:
    """One possible result of a test."""

    value: bool | str
    """What to add to the evidence if the test comes out this way."""
    probability: float
    changes: tuple[Change, ...]
    """The five faults that move most, the largest move first."""


@dataclass(frozen=True)
class NextTest:
    """An unobserved event, and what checking it is worth."""

    event: str
    information: float
    """In bits: the expected fall in the entropy of each basic event, summed over them."""
    cost: float
    """1 where the diagram gives none."""
    outcomes: tuple[Outcome, ...]

    @property
    def score(self) -> float:
        """Bits per unit of cost, by which tests are ranked."""
        return self.information / self.cost

    def __repr__(self) -> str:
        return f"<NextTest: {self.event}; {self.information:.6g} bits at cost {self.cost:g}>"


@dataclass(frozen=True)
class Reading:
    """How well one observation fits the rest of the evidence."""

    event: Condition
    value: Any
    prior: float
    """The probability of this reading before any evidence."""
    given_others: float
    """Its probability given all the other evidence."""
    conflict: float
    """log2(prior / given_others): above 0, the other evidence speaks against it."""


@dataclass(frozen=True)
class Conflict:
    """Whether the observations belong together (Jensen et al., 1990)."""

    measure: float
    """log2 of the product of the readings' priors over their joint probability. Above 0 they conflict."""
    readings: tuple[Reading, ...]
    """The one that fits the others least comes first."""

    @property
    def suspect(self) -> Reading | None:
        """The reading that fits least, if the other evidence at least halves its probability."""
        return self.readings[0] if self.readings and self.readings[0].conflict >= 1 else None


@dataclass(frozen=True, repr=False)
class Diagnosis(Shown):
    """What failed, why, and what to check next."""

    faults: Posterior
    """The basic events, likeliest first. It carries the diagram, the evidence and the method."""
    priors: Mapping[str, Any]
    """The prior of each of `faults`, in the same form; None where the diagram gives none."""
    explanations: tuple[Explanation, ...]
    next_tests: tuple[NextTest, ...]
    """Best first. Events that would tell nothing are left out."""
    conflict: Conflict | None
    """None if it is beyond reach."""
    posterior: Posterior
    """The faults, and the intermediate events too: in a large diagram, those that the evidence depends on."""
    notes: tuple[str, ...] = ()
    """A sentence for each part that is missing or cut short. Empty if the diagnosis is complete."""

    def __repr__(self) -> str:
        faults = self.faults
        lines = [f"Faults ({faults.method}{'' if faults.converged else ', not converged'})"]
        for name in list(faults)[:10]:
            event = faults.diagram.events[name]
            if event.states:
                normal = event.states[normal_state(event)]
                state = max((one for one in event.states if one != normal), key=faults[name].__getitem__)
                lines.append(f"  {faults[name][state]:<12.6g}{state_text(name, state)}")
            else:
                lines.append(f"  {faults[name]:<12.6g}{name}")
        lines += ["Explanations"] * bool(self.explanations)
        for explanation in self.explanations:
            lines.append(f"  {explanation.probability:<12.6g}{explanation}")
            lines += [f"{'':16}{path}" for path in explanation.paths]
        lines += ["Next tests (bits per unit of cost)"] * bool(self.next_tests)
        lines += [f"  {test.score:<12.6g}{test.event}" for test in self.next_tests[:5]]
        if self.conflict and (suspect := self.conflict.suspect):
            lines.append(f"Fits the other readings least: {suspect.event} = {suspect.value}")
        return "\n".join([*lines, *self.notes])
