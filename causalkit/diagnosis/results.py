"""What a diagnosis consists of."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np

from ..inference import Posterior
from ..model import Condition, Link
from ..model.notebook import Result, plain
from .repair.plans import Plan, Step
from .suspects import Suspects
from .trees import Tree, merged, unshared

_CONFIRMED, _UNEXPLAINED = 0.95, 0.1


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

    @property
    def chain(self) -> tuple[str, ...]:
        """The events, after the leak or the rule that starts them, if one does."""
        start = []
        if self.origin in ("leak", "normal"):
            start = ["(leak)" if self.origin == "leak" else f"({self.links[0].cause})"]
        return (*start, *self.events)

    def __str__(self) -> str:
        return " -> ".join(self.chain)


@dataclass(frozen=True)
class Explanation:
    """One joint state of all the faults: those in `faults` are abnormal, and no other is."""

    faults: Mapping[str, bool | str]
    """The abnormal state of each: True, False, or the name of a state."""
    probability: float | None
    """Exact, given the evidence, with the links and contexts summed out; None if that is out of reach."""
    paths: tuple[Path, ...] = ()
    """The likeliest way in which each symptom came about, given these faults."""
    labels: tuple[str, ...] = ()
    """The faults as text."""
    odds: float = 1.0
    """Its probability over that of the likeliest explanation. Exact."""

    @property
    def leaks(self) -> tuple[str, ...]:
        """The symptoms that are best explained by a leak."""
        return tuple(dict.fromkeys(path.symptom for path in self.paths if path.origin == "leak"))

    @property
    def tree(self) -> Tree:
        """The paths with their common parts merged: chains of events, each with its depth."""
        return merged(path.chain for path in self.paths)

    def beyond(self, other: "Explanation") -> Tree:
        """The part of `tree` that the other explanation does not have."""
        return merged(unshared((path.chain for path in self.paths), (path.chain for path in other.paths)))

    def __str__(self) -> str:
        return ", ".join(self.labels) or "no fault"

    def __repr__(self) -> str:
        if self.probability is None:
            return f"<Explanation: {self}; odds {self.odds:.6g} against the best>"
        return f"<Explanation: {self}; probability {self.probability:.6g}>"


@dataclass(frozen=True)
class Change:
    """How an outcome of a test moves the probability that a fault is abnormal."""

    fault: str
    before: float
    after: float
    label: str
    """The fault as text: its name, or `power on = false` if it has just one way to fail."""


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
    """In bits: the expected fall in the entropy of each fault, summed over them."""
    cost: float
    """Where the diagram gives none, its highest, or 1 if it has none at all."""
    outcomes: tuple[Outcome, ...]
    kind: ClassVar[str] = "check"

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
    explained: bool = False
    """Of a reading with a conflict of 1 bit or more: whether it points to some fault, and so is news."""


@dataclass(frozen=True)
class Conflict:
    """Whether the observations belong together (Jensen et al., 1990)."""

    measure: float
    """log2 of the product of the readings' priors over their joint probability. Above 0 they conflict."""
    readings: tuple[Reading, ...]
    """The one that fits the others least comes first."""

    @property
    def suspect(self) -> Reading | None:
        """The reading that fits least, of those that the others make half as likely and no fault explains."""
        return next((one for one in self.readings if one.conflict >= 1 and not one.explained), None)


@dataclass(frozen=True)
class Cause:
    """A fault that set off alarms, by their onsets."""

    fault: str
    label: str
    probability: float
    began: Any
    """The median, between the 5th and 95th percentiles `earliest` and `latest`."""
    earliest: Any
    latest: Any
    paths: tuple[Path, ...]
    """To each alarm that followed from it, oldest first."""

    @property
    def alarms(self) -> tuple[str, ...]:
        return tuple(path.symptom for path in self.paths)


@dataclass(frozen=True)
class Forecast:
    """An event that has not begun, and may follow from what has."""

    event: str
    label: str
    probability: float
    seconds: float
    """From now, if it comes: the median, between the 5th and 95th percentiles `soonest` and `latest`."""
    soonest: float
    latest: float


@dataclass(frozen=True)
class Story:
    """The likeliest course of events, estimated from a sample of histories."""

    causes: tuple[Cause, ...]
    unexplained: tuple[str, ...]
    """The alarms that none of `causes` led to, and that are put down to a leak."""
    coming: tuple[Forecast, ...]
    """Soonest first."""
    alternatives: tuple[Explanation, ...]
    """The likeliest sets of faults that set off alarms, with estimated probabilities."""

    def to_dict(self) -> dict[str, Any]:
        causes = [vars(one) | {"paths": [path.events for path in one.paths]} for one in self.causes]
        others = [{"faults": one.faults, "probability": one.probability} for one in self.alternatives]
        return dict(plain(vars(self) | {"causes": causes, "alternatives": others}))


@dataclass(frozen=True, repr=False)
class Diagnosis(Result):
    """What failed, why, and what to check next."""

    faults: Posterior
    """Likeliest first. It carries the diagram, the evidence and the method."""
    priors: Mapping[str, Any]
    """The prior of each of `faults`, in the same form."""
    explanations: tuple[Explanation, ...]
    next_tests: tuple[NextTest, ...]
    """Best first. Events that would tell nothing are left out."""
    conflict: Conflict | None
    """None if it is beyond reach."""
    posterior: Posterior
    """The faults, and the intermediate events too: in a large diagram, those that the evidence depends on."""
    notes: tuple[str, ...] = ()
    """A sentence for each part that is missing or cut short. Empty if the diagnosis is complete."""
    plan: Plan | None = None
    """What to check and repair. A `Dialogue` adds it where the diagram has repair costs."""
    solved_by: str | None = None
    """The repair that ended the problem in a `Dialogue`."""
    story: Story | None = None
    """Given `now`, it takes the place of the explanations, next tests and conflict, which know no times."""

    @property
    def caused_faults(self) -> Posterior:
        """The effects that are declared to be faults, likeliest first. `faults` has the root causes."""
        return self.posterior.select(self.posterior.diagram.caused_faults).ranked()

    @property
    def settled(self) -> bool:
        """Whether a fault is confirmed and accounts for the evidence, so that checks are unlikely to matter.

        It is when a fault is 95% certain, and the evidence adds under 0.1 to the expected number of others.
        """
        now = np.array([self.faults.abnormal(name) for name in self.faults])
        events = map(self.faults.diagram.event, self.faults)
        prior = np.array([1 - event.prior[event.normal] for event in events if event.prior])
        is_confirmed = now >= _CONFIRMED
        return bool(is_confirmed.any() and (now - prior).clip(0)[~is_confirmed].sum() < _UNEXPLAINED)

    @property
    def next_step(self) -> Step | NextTest | None:
        """The first step of the plan; without one, the best check until the diagnosis is settled."""
        if self.plan:
            return self.plan.next
        return None if self.settled else next(iter(self.next_tests), None)

    @property
    def suspect(self) -> str | None:
        """The likeliest unobserved fault that the evidence speaks for; None if nothing seems wrong."""
        faults, caused = self.faults, self.caused_faults
        suspects = Suspects(faults.diagram.events[name] for name in [*faults, *caused])
        beliefs = [
            (faults if event.basic else caused).belief(event.name, state)
            for event, state in suspects.failures
        ]
        unseen = [
            event.name not in faults.evidence and event.name not in faults.do
            for event, _ in suspects.failures
        ]
        mean, low, _ = np.reshape(beliefs, (1, -1, 3)).transpose(2, 0, 1)
        [best] = suspects.pick(mean, low, np.array([unseen], dtype=np.bool_))
        return None if best < 0 else suspects.failures[best][0].label(suspects.failures[best][1])

    def to_dict(self) -> dict[str, Any]:
        """The diagnosis in the types of JSON."""
        found, clash = self.faults.to_dict(), self.conflict
        explanations = [
            {
                "faults": one.faults,
                "probability": one.probability,
                "odds": one.odds,
                "paths": [{"origin": path.origin, "events": path.events} for path in one.paths],
                "leaks": one.leaks,
            }
            for one in self.explanations
        ]
        parts = {
            "suspect": self.suspect,
            "priors": self.priors,
            **({"caused_faults": caused.to_dict()["posterior"]} if (caused := self.caused_faults) else {}),
            "explanations": explanations,
            "next_tests": [vars(test) | {"score": test.score} for test in self.next_tests],
            "conflict": clash and vars(clash) | {"suspect": clash.suspect and clash.suspect.event},
            "notes": self.notes,
            "settled": self.settled,
            "solved_by": self.solved_by,
            "plan": self.plan and self.plan.to_dict(),
            **({"story": self.story.to_dict()} if self.story else {}),
        }
        return {"faults": found.pop("posterior"), **found, **plain(parts)}
