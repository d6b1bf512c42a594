"""The causality diagram, and how it is built and edited."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from numbers import Real
from types import MappingProxyType
from typing import Any, NamedTuple, TypeVar

from .conditions import Compare, Condition, Gate, atoms, checked_name, event_of
from .errors import EvidenceError, ModelError, Place
from .events import Event
from .links import Link, Strength
from .loops import find_loops
from .names import Names
from .notebook import Shown
from .probability import SLACK, checked
from .statements import Statements, resolve

_Key = TypeVar("_Key")
_Value = TypeVar("_Value")


class _Resolved(NamedTuple):
    events: dict[str, Event]
    links: tuple[Link, ...]
    loops: tuple[tuple[str, ...], ...]
    names: Names


class Diagram(Shown):
    """Events joined by gates and probabilistic links. Loops are allowed.

    Statements may come in any order: naming an event creates it, and a link into it makes it
    intermediate. They are checked against each other by `validate`, and whenever the diagram is read.
    `place` says where a file made the statement, for error messages.
    """

    def __init__(self) -> None:
        self._said = Statements()
        self._resolved: _Resolved | None = None

    def add_basic(self, name: str, prior: Strength | None = None, *, place: Place | None = None) -> None:
        """Add a root cause with its probability, or with a probability for each of its states."""
        checked_name(name)
        if isinstance(prior, Mapping):
            chances = _checked_strength(prior, f"the prior of {name!r}", place)
            assert isinstance(chances, Mapping)
            states = self._said.states[name][0] if name in self._said.states else tuple(chances)
            if len(chances) >= len(states) and abs(sum(chances.values()) - 1) > SLACK:
                total = sum(chances.values())
                raise ModelError(f"the probabilities of the states of {name!r} add up to {total:.12g}", place)
            self.add_states(name, states, place=place)
            for state, chance in chances.items():
                self.add_prior(Compare(name, "=", state), chance, place=place)
        elif prior is None:
            self._mention(name, place)
        else:
            self.add_prior(name, prior, place=place)

    def add_states(self, name: str, states: Iterable[str], *, place: Place | None = None) -> None:
        """Give a basic or graded event its states, the normal or lowest one first."""
        listed = tuple(map(checked_name, [states] if isinstance(states, str) else states))
        if len(listed) < 2 or len(set(listed)) < len(listed):
            raise ModelError(f"{name!r} needs two or more states, all different, not {list(listed)}", place)
        _say_once(self._said.states, checked_name(name), listed, "lists of states", place)
        self._mention(name, place)

    def add_prior(self, what: str | Compare, probability: float, *, place: Place | None = None) -> None:
        """Give the probability of a basic event, of one of its states, or of passing a threshold."""
        name = checked_name(what.event if isinstance(what, Compare) else what)
        _say_once(self._said.priors, what, checked(probability, f"Pr({what})", place), "priors", place)
        self._mention(name, place)

    def add_link(
        self,
        cause: Condition | None,
        effect: str,
        strength: Strength = 1.0,
        label: str | None = None,
        *,
        place: Place | None = None,
    ) -> Link:
        """Let `cause` bring about `effect`. A graded effect takes a strength for each state."""
        if not isinstance(cause, Gate | Compare | None):
            checked_name(cause)
        strength = _checked_strength(strength, f"the strength of the link into {effect!r}", place)
        link = Link(cause, checked_name(effect), strength, label and checked_name(label), place)
        said = self._said
        if cause is None and said.leaks.setdefault(effect, link) is not link:
            first = said.leaks[effect]
            raise ModelError(
                f"{effect!r} has two leaks, {first.strength}{_at(first.place)} and {strength}", place
            )
        if (first := said.links.setdefault(link, link)) is not link:
            raise ModelError(
                f"the rule {link} is there already{_at(first.place)}; "
                "delete one, or give each a label if they are separate mechanisms",
                place,
            )
        if cause is not None:
            for atom, _ in atoms(cause):
                said.names.setdefault(event_of(atom), place)
        self._mention(effect, place)
        return link

    def add_leak(self, effect: str, strength: Strength, *, place: Place | None = None) -> Link:
        """Let `effect` come about through causes that the diagram leaves out."""
        return self.add_link(None, effect, strength, place=place)

    def add_cost(self, name: str, cost: float, *, place: Place | None = None) -> None:
        """Say what it costs to check an event."""
        if isinstance(cost, bool) or not isinstance(cost, Real) or not 0 < float(cost) < math.inf:
            raise ModelError(f"the cost of {name!r} must be a number above 0, not {cost!r}", place)
        _say_once(self._said.costs, checked_name(name), float(cost), "costs", place)
        self._mention(name, place)

    def set_prior(self, name: str, prior: Strength | Mapping[Compare, float] | None) -> None:
        """Replace the prior of an event. A measurement takes a probability for each threshold."""
        self._require(name)
        trial = Diagram()
        if name in self._said.states:
            trial.add_states(name, self._said.states[name][0])
        given: Any = prior
        if isinstance(prior, Mapping) and all(getattr(key, "event", None) == name for key in prior):
            for threshold, chance in given.items():
                trial.add_prior(threshold, chance)
        else:
            trial.add_basic(name, given)
        trial.validate()
        self._forget_prior(name)
        self._said.states.update(trial._said.states)
        self._said.priors.update(trial._said.priors)

    def set_cost(self, name: str, cost: float) -> None:
        """Replace what it costs to check an event."""
        self._require(name)
        trial = Diagram()
        trial.add_cost(name, cost)
        self._said.costs.update(trial._said.costs)
        self._resolved = None

    def set_strength(self, link: Link, strength: Strength) -> Link:
        """Replace a link by one of another strength, and return that."""
        self.remove_link(link)
        try:
            return self.add_link(link.cause, link.effect, strength, link.label, place=link.place)
        except ModelError:
            self.add_link(link.cause, link.effect, link.strength, link.label, place=link.place)
            raise

    def remove_link(self, link: Link) -> None:
        """Remove a link or a leak. Its events stay."""
        if self._said.links.pop(link, None) is None:
            raise ModelError(f"the diagram has no link {link}")
        if link.cause is None:
            del self._said.leaks[link.effect]
        self._resolved = None

    def remove_event(self, name: str) -> None:
        """Remove an event, with every link into it and every link whose condition names it."""
        self._require(name)
        for link in list(self._said.links):
            causes = [] if link.cause is None else [event_of(atom) for atom, _ in atoms(link.cause)]
            if name == link.effect or name in causes:
                self.remove_link(link)
        self._forget_prior(name)
        for table in (self._said.names, self._said.states, self._said.costs):
            table.pop(name, None)

    def copy(self) -> "Diagram":
        twin = Diagram()
        twin._said = Statements(**{key: dict(table) for key, table in vars(self._said).items()})
        twin._resolved = self._resolved
        return twin

    __copy__ = copy

    def validate(self) -> None:
        """Raise ModelError if the statements contradict each other or a loop has no meaning."""
        self._resolve()

    @property
    def events(self) -> MappingProxyType[str, Event]:
        """Every event by name, in order of first mention."""
        return MappingProxyType(self._resolve().events)

    @property
    def links(self) -> tuple[Link, ...]:
        """Every link and leak, in the order given."""
        return self._resolve().links

    @property
    def priors(self) -> dict[str | Compare, float]:
        """The priors as they were given. `events` has them completed, state by state."""
        return {what: chance for what, (chance, _) in self._said.priors.items()}

    @property
    def loops(self) -> tuple[tuple[str, ...], ...]:
        """The sets of events that feed back on each other."""
        return self._resolve().loops

    def find(self, name: object) -> str | None:
        """The diagram's spelling of a name given in any case and spacing; None if there is no such event."""
        return self._resolve().names.find(name) if isinstance(name, str) else None

    def event(self, name: str) -> Event:
        """The event that `find` finds. Raises EvidenceError, with the nearest name, if there is none."""
        events, _, _, names = self._resolve()
        found = self.find(name)
        if found is None:
            raise EvidenceError(f"the diagram has no event {name!r}{names.hint(str(name))}")
        return events[found]

    def link(self, cause: Condition | None, effect: str, label: str | None = None) -> Link:
        """The one link from `cause` to `effect`; with no cause, the leak."""
        found = [link for link in self._said.links if link.effect == effect and link.cause == cause]
        found = [link for link in found if label in (None, link.label)]
        if len(found) != 1:
            raise ModelError(f"the diagram has {len(found)} links from {cause} to {effect}, not one")
        return found[0]

    def place(self, name: str) -> Place | None:
        """Where an event was first mentioned."""
        return self._said.names[name]

    def __eq__(self, other: object) -> bool:
        """Equal in events, probabilities and costs. Order, labels and the grouping of gates do not count."""
        return self._meaning() == other._meaning() if isinstance(other, Diagram) else NotImplemented

    def __repr__(self) -> str:
        return f"<Diagram of {len(self._said.names)} events and {len(self._said.links)} links>"

    def _meaning(self) -> object:
        events = self.events
        unfinished = {what: p for what, p in self.priors.items() if events[event_of(what)].prior is None}
        links = ((link.cause, link.effect) for link in self.links)
        outcomes = (events[link.effect].outcomes(link.strength) for link in self.links)
        return dict(events), unfinished, Counter(zip(links, outcomes, strict=True))

    def _resolve(self) -> _Resolved:
        if self._resolved is None:
            events = resolve(self._said)
            links = tuple(self._said.links)
            self._resolved = _Resolved(events, links, find_loops(events, links), Names(events))
        return self._resolved

    def _mention(self, name: str, place: Place | None) -> None:
        self._said.names.setdefault(name, place)
        self._resolved = None

    def _require(self, name: str) -> None:
        if name not in self._said.names:
            raise ModelError(f"the diagram has no event {name!r}{Names(self._said.names).hint(str(name))}")

    def _forget_prior(self, name: str) -> None:
        priors = self._said.priors
        for what in [name] if name in priors else [what for what in priors if event_of(what) == name]:
            del priors[what]
        self._resolved = None


def checked_diagram(diagram: object) -> Diagram:
    """The argument of a public function, once it is known to be a valid diagram."""
    if not isinstance(diagram, Diagram):
        raise ModelError(
            f"expected a Diagram first, not {type(diagram).__name__}; to read a file, use ck.load"
        )
    diagram.validate()
    return diagram


def _checked_strength(strength: Strength, what: str, place: Place | None) -> Strength:
    if isinstance(strength, float) or not isinstance(strength, Mapping):
        return checked(strength, what, place)
    chances = {checked_name(state): checked(chance, what, place) for state, chance in strength.items()}
    if sum(chances.values()) > 1 + SLACK:
        raise ModelError(f"{what} adds up to {sum(chances.values()):.12g}, which is above 1", place)
    return chances


def _say_once(
    table: dict[_Key, tuple[_Value, Place | None]], key: _Key, value: _Value, what: str, place: Place | None
) -> None:
    first, first_place = table.setdefault(key, (value, place))
    if first != value:
        raise ModelError(f"{str(key)!r} has two {what}, {first}{_at(first_place)} and {value}", place)


def _at(place: Place | None) -> str:
    return f" ({place})" if place and str(place) else ""
