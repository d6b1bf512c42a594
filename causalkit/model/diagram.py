"""The causality diagram, and how it is built and edited."""

import math
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from numbers import Real
from typing import Any, TypeAlias, TypeVar

from .common_cause import MAX_EVENTS, CommonCause
from .conditions import Compare, Condition, Gate, checked_name, event_of, events_in
from .errors import ModelError, Place
from .laws import Derived, Law, Let, Term, parts, term_of, value_of
from .links import Delay, Link, Strength, checked_delay
from .names import Names
from .probability import SLACK, checked
from .readings import exclusive, expanded, pushes_of
from .snapshot import BaseDiagram, Snapshot
from .statements import Statements, resolve
from .tables import Table
from .units import UNIT

Given: TypeAlias = Term | Mapping[Any, Term]
"""A prior or a strength: a probability or a law, or one of them for each state."""
_Key = TypeVar("_Key")
_Value = TypeVar("_Value")


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)


def _is_unit(value: Any) -> bool:
    return isinstance(value, str) and re.fullmatch(UNIT, value) is not None


def _is_text(value: Any) -> bool:
    return isinstance(value, str) and bool(value.strip())


TEXTS = ("description", "tag", "action", "group", "initiator", "part_of")
"""The attributes that are free text."""
FLAGS = ("context", "fault")
ATTRIBUTES: dict[str, tuple[Callable[[Any], bool], str]] = {
    "cost": (lambda value: _is_number(value) and value > 0, "a number above 0"),
    "cost_unit": (_is_unit, "one word, such as min"),
    "normal": (lambda value: isinstance(value, bool | str) or _is_number(value), "a state or a reading"),
    **dict.fromkeys(FLAGS, (lambda value: value is True, "True")),
    "unit": (_is_unit, "one word, such as °C"),
    "repair": (lambda value: _is_number(value) and value > 0, "a number above 0"),
    "repair_unit": (_is_unit, "one word, such as min"),
    "frequency": (lambda value: _is_number(value) and value >= 0, "a number, 0 or more"),
    **dict.fromkeys(TEXTS, (_is_text, "text that is not blank")),
}
"""What can be said of an event beside its probabilities, with a test of the value and what that asks for."""


class Diagram(BaseDiagram):
    """Events joined by gates and probabilistic links. Loops are allowed.

    Statements may come in any order: naming an event creates it, and a link into it makes it
    intermediate. They are checked against each other by `validate`, and whenever the diagram is read.
    `place` says where a file made the statement, for error messages.
    """

    def __init__(self, original: BaseDiagram | None = None) -> None:
        self._said = Statements() if original is None else original._said.copy()
        self._snapshot: Snapshot | None = original._snapshot if isinstance(original, Diagram) else None
        self._stored = {_key(link): link for link in self._said.links.values()}
        self._linked = {link.effect for link in self._said.links.values()}
        """The events that have had a link of their own, which rules out a whole table."""
        self.is_linted = original is not None and getattr(original, "is_linted", True)
        """Whether its likely slips have been reported."""

    @property
    def snapshot(self) -> Snapshot:
        if self._snapshot is None:
            plain = expanded(said := self._said.copy())
            self._snapshot = Snapshot(said, resolve(plain), plain)
        return self._snapshot

    def add_basic(self, name: str, prior: Given | None = None, *, place: Place | None = None) -> None:
        """Add a root cause with its probability, or with a probability for each of its states."""
        checked_name(name)
        if isinstance(prior, Mapping):
            probabilities = self._strength(prior, f"the prior of {name!r}", place)
            assert isinstance(probabilities, Mapping)
            states = self._said.states[name][0] if name in self._said.states else tuple(probabilities)
            if len(probabilities) >= len(states) and abs(sum(probabilities.values()) - 1) > SLACK:
                total = sum(probabilities.values())
                raise ModelError(f"the probabilities of the states of {name!r} add up to {total:.12g}", place)
            self.add_states(name, states, place=place)
            for state, probability in probabilities.items():
                self.add_prior(Compare(name, "=", state), probability, place=place)
        elif prior is None:
            self._mention(name, place)
        else:
            self.add_prior(name, prior, place=place)

    def add_states(self, name: str, states: Iterable[str], *, place: Place | None = None) -> None:
        """Give a basic or graded event its states, the lowest one first."""
        listed = tuple(map(checked_name, [states] if isinstance(states, str) else states))
        if len(listed) < 2 or len(set(listed)) < len(listed):
            raise ModelError(f"{name!r} needs two or more states, all different, not {list(listed)}", place)
        _say_once(self._said.states, checked_name(name), listed, f"{name!r} has two lists of states", place)
        self._mention(name, place)

    def add_prior(self, what: str | Compare, probability: Term, *, place: Place | None = None) -> None:
        """Give the probability of a basic event, of one of its states, or of passing a threshold."""
        name = checked_name(what.event if isinstance(what, Compare) else what)
        number = self._probability(probability, f"Pr({what})", place)
        _say_once(self._said.priors, what, number, f"{str(what)!r} has two priors", place)
        self._mention(name, place)

    def add_link(
        self,
        cause: Condition | None,
        effect: str,
        strength: Given = 1.0,
        label: str | None = None,
        *,
        delay: float | Delay | None = None,
        place: Place | None = None,
    ) -> Link:
        """Let `cause` bring about `effect`. A graded effect takes a strength for each state.

        A reading takes the chance of passing each threshold, as in `{Compare("t", ">", 80): 0.9}`.
        `delay` is in seconds: its 5th and 95th percentiles, or one number d for d/2 to 2d.
        """
        if not isinstance(cause, (Gate, Compare)) and cause is not None:
            checked_name(cause)
        numbers = self._strength(strength, f"the strength of the link into {effect!r}", place, effect)
        if delay is not None and cause is None:
            raise ModelError(f"the leak of {effect!r} has no cause to follow, so it has no delay", place)
        said, delay = self._said, None if delay is None else checked_delay(delay, place)
        label = label and checked_name(label)
        link = Link(cause, checked_name(effect), numbers, label, place, said.next_id, delay)
        self._store(link)
        said.next_id += 1
        for name in events_in(cause):
            said.names.setdefault(name, place)
        self._mention(effect, place)
        return link

    def add_table(self, effect: str, parents: Iterable[str], probabilities: Any) -> None:
        """Give the probability of each state of `effect` for each combination of states of `parents`.

        `probabilities` has an axis for each parent and then one for the effect. States must have been
        declared; false comes before true. It means one link for each row, and is kept whole until one of
        those is edited.
        """
        import numpy as np

        said, names = self._said, tuple(map(checked_name, [*parents, effect]))
        states = tuple(said.states[name][0] if name in said.states else None for name in names)
        table = Table(
            effect, names[:-1], np.array(probabilities, np.float64, order="C"), states, said.next_id
        )
        table.check()
        table.values.flags.writeable = False
        shares = effect in said.tables or effect in self._linked
        self._dissolve(effect)
        said.next_id += table.values.size // table.values.shape[-1]
        for name in names:
            self._mention(name, None)
        if table.values.item(1) or table.values[..., 1:].any():
            said.tables[effect] = table
        elif not shares:
            self.add_leak(effect, {} if states[-1] else 0.0)
        if shares:
            self._dissolve(effect)

    def add_leak(self, effect: str, strength: Given, *, place: Place | None = None) -> Link:
        """Let `effect` come about through causes that the diagram leaves out."""
        return self.add_link(None, effect, strength, place=place)

    def add_parameter(self, let: Let, *, place: Place | None = None) -> Let:
        """Name a number, a law or a distribution. Using a `Let` in a prior or a strength does so too."""
        said, path = self._said, [(let, parts(let.value))]
        while path and said.lets.get(let.name) is not let:
            last, uses = path[-1]
            new = next(
                (one for one in uses if isinstance(one, Let) and said.lets.get(one.name) is not one), None
            )
            if new:
                path.append((new, parts(new.value)))
                continue
            if (first := said.lets.get(last.name, last)).value != last.value:
                raise ModelError(f"{last.name!r} has two values, {first.value} and {last.value}", place)
            try:
                said.known[last.name] = value_of(last.value, said.hours, said.known)
            except ModelError as error:
                raise ModelError(error.message, place) from None
            said.lets[last.name], self._snapshot = last, None
            path.pop()
        return let

    def add_common_cause(
        self, members: Iterable[str], model: str, *factors: Term, place: Place | None = None
    ) -> None:
        """Let basic events, which have been given one and the same prior, also fail together.

        `model` is "BetaFactor", "MGL", "AlphaFactor" or "PhiFactor". Each member becomes the OR of new basic
        events, named like `[a]` and `[a b]`.
        """
        said, names = self._said, list(members)
        totals = [term_of(said.priors[name][0]) if name in said.priors else None for name in names]
        for name, total in zip(names, totals, strict=True):
            if total is None:
                raise ModelError(f"{name!r} needs a prior, and can be in only one common-cause group", place)
            if total != totals[0]:
                both = f"{names[0]!r} has {totals[0]} and {name!r} has {total}"
                raise ModelError(
                    f"the members of a common-cause group need the same prior, but {both}", place
                )
        try:
            group = CommonCause.of(names, model, list(map(term_of, factors)), next(filter(None, totals), 0.0))
        except ModelError as error:
            raise ModelError(error.message, place) from None
        added = sum(self._probability(one, "a common-cause factor", place) for one in group.factors)
        if (model == "PhiFactor" and abs(added - 1) > 1e-4) or (model == "AlphaFactor" and not added):
            raise ModelError(f"the factors of the group add up to {added:g}, not 1", place)
        self.note_common_cause(group, place)
        for law, sets in group.priors():
            number = self._probability(law, f"Pr({sets[0]})", place)
            for name in sets:
                self.add_prior(name, number, place=place)
        for name, cause in group.causes().items():
            del said.priors[name]
            self.add_link(cause, name, place=place)

    def note_common_cause(self, group: CommonCause, place: Place | None = None) -> None:
        """Say that events and links which are here already make up a group, so that it is saved as one."""
        self._said.common_events += group.size
        if self._said.common_events > MAX_EVENTS:
            raise ModelError(
                f"the common-cause groups expand to more than {MAX_EVENTS:,} basic events", place
            )
        self._said.common_causes.append(group)
        self._snapshot = None

    def evaluated(self, term: Term) -> float:
        """The probability that a law gives in this diagram. Its named parameters become the diagram's."""
        return self._probability(term, str(term), None)

    def add_cost(self, name: str, cost: float, unit: str = "", *, place: Place | None = None) -> None:
        """Say what it costs to check an event."""
        self.add_attributes(name, {"cost": cost, **({"cost_unit": unit} if unit else {})}, place=place)

    def add_repair(self, name: str, cost: float, unit: str = "", *, place: Place | None = None) -> None:
        """Say what it costs to set an event to normal."""
        self.add_attributes(name, {"repair": cost, **({"repair_unit": unit} if unit else {})}, place=place)

    def add_group(self, group: str, names: Iterable[str], *, place: Place | None = None) -> None:
        """Put events in a group, such as the part of the plant that they belong to."""
        for name in [names] if isinstance(names, str) else names:
            self.add_attributes(name, {"group": group}, place=place)

    def add_normal(self, name: str, value: bool | str | float, *, place: Place | None = None) -> None:
        """Say in which state nothing is wrong: True or False, a state's name, or a reading."""
        self.add_attributes(name, {"normal": value}, place=place)

    def add_context(self, name: str, *, place: Place | None = None) -> None:
        """Make a basic event a circumstance, never a fault."""
        self.add_attributes(name, {"context": True}, place=place)

    def add_unit(self, name: str, unit: str, *, place: Place | None = None) -> None:
        """Give the unit of a measurement's thresholds."""
        self.add_attributes(name, {"unit": unit}, place=place)

    def add_attributes(self, name: str, values: Mapping[str, Any], *, place: Place | None = None) -> None:
        """Say what `attributes` gives for an event."""
        for kind, value in values.items():
            entry = _checked_attribute(name, kind, value, place)
            what = f"{name!r} has two {'repair cost' if kind == 'repair' else kind}s"
            if kind in ("cost", "repair") and (said := self._said.attributes.get((name, kind))):
                unit = self._said.attributes.get((name, f"{kind}_unit"), [""])[0]
                first, new = f"{said[0]:g} {unit}", f"{entry:g} {values.get(f'{kind}_unit', '')}"
                if said[0] != entry:
                    raise ModelError(f"{what}, {first.strip()}{_at(said[1])} and {new.strip()}", place)
            _say_once(self._said.attributes, (name, kind), entry, what, place)
        self._mention(checked_name(name), place)

    def set_mission_time(self, hours: float | None) -> None:
        """Say what period the priors refer to. Those that a failure law gives follow it."""
        if hours is not None and not (_is_number(hours) and hours >= 0):
            raise ModelError(f"the mission time must be a number of hours, 0 or more, not {hours!r}")
        timed = [one for one, _ in self._said.derived() if one.law.timed]
        if not (timed or any(let.timed for let in self._said.lets.values())):
            self._said.mission_time, self._snapshot = hours and float(hours), None
            return
        new = Diagram(self)  # so that a failure changes nothing
        said = new._said
        said.mission_time, said.lets = hours and float(hours), {}
        for let in self._said.lets.values():
            new.add_parameter(let)
        for what, (number, place) in said.priors.items():
            said.priors[what] = new._probability(number, f"Pr({what})", place), place
        new.set_strengths({link: link.strength for link in said.links.values()})
        self._said, self._stored, self._snapshot = said, new._stored, None

    def set_delay(self, delay: float | Delay, link: Link | None = None) -> None:
        """Give the delay of a link; or without one, of the links that have none of their own."""
        if link is None:
            self._said.delay, self._snapshot = checked_delay(delay, None), None
            return
        if link.cause is None:
            raise ModelError(f"{link} has no cause to follow, so it has no delay")
        link = self._own(link)
        if (changed := replace(link, delay=checked_delay(delay, None))) != link:
            self._store(changed)
            del self._stored[_key(link)]

    def set_prior(self, name: str, prior: Given | None) -> None:
        """Replace the prior of an event. A measurement takes a probability for each threshold."""
        self._require(name)
        trial = Diagram()
        trial.set_mission_time(self._said.hours)
        if name in self._said.states:
            trial.add_states(name, self._said.states[name][0])
        given: Any = prior
        if isinstance(prior, Mapping) and all(getattr(key, "event", None) == name for key in prior):
            for threshold, probability in given.items():
                trial.add_prior(threshold, probability)
        else:
            trial.add_basic(name, given)
        trial.validate()
        for let in trial.lets.values():
            self.add_parameter(let)
        self._forget_prior(name)
        self._said.states.update(trial._said.states)
        self._said.priors.update(trial._said.priors)

    def set_cost(self, name: str, cost: float) -> None:
        """Replace what it costs to check an event."""
        self._require(name)
        self._said.attributes[name, "cost"] = _checked_attribute(name, "cost", cost, None), None
        self._snapshot = None

    def set_strength(self, link: Link, strength: Given) -> Link:
        """Give a link another strength, and return it as it then is. It keeps its `id` and its place."""
        return self.set_strengths({link: strength})[0]

    def set_strengths(self, strengths: Mapping[Link, Given]) -> list[Link]:
        """`set_strength` for many links at once. One that comes to equal another is labelled as its twin."""
        links = [self._own(link) for link in strengths]
        new = [
            self._strength(one, f"the strength of {link}", None, link.effect)
            for link, one in zip(links, strengths.values(), strict=True)
        ]
        by_state = [
            at for at, link in enumerate(links) if link.pushes and not replace(link, strength=new[at]).pushes
        ]
        targets = {link.id: self.events[link.effect] for link in self.links} if by_state else {}
        for at in by_state:
            event = targets[links[at].id]
            new[at] = pushes_of(event, event.outcomes(new[at]), links[at])
        for link in links:
            del self._stored[_key(link)]
        for at, strength in enumerate(new):
            link = replace(links[at], strength=strength)
            while _key(link) in self._stored:
                link = replace(link, label=f"{link.label or 'twin'}'")
            self._store(link)
            links[at] = link
        return links

    def remove_link(self, link: Link) -> None:
        """Remove a link or a leak. Its events stay."""
        link = self._own(link)
        del self._said.links[link.id], self._stored[_key(link)]
        self._snapshot = None

    def remove_event(self, name: str) -> None:
        """Remove an event, with every link into it and every link whose condition names it."""
        self._require(name)
        for link in self._said.all_links():
            if name == link.effect or name in events_in(link.cause):
                self.remove_link(link)
        self._forget_prior(name)
        self._said.states.pop(name, None)
        del self._said.names[name]
        for kind in ATTRIBUTES:
            self._said.attributes.pop((name, kind), None)

    def __copy__(self) -> "Diagram":
        return self.copy()

    def validate(self) -> None:
        """Raise ModelError if the statements contradict each other or a loop has no meaning."""
        _ = self.snapshot

    def _dissolve(self, name: str) -> None:
        """Replace the table of an event, if it has one, by the links of its rows."""
        for link in self._said.tables.pop(name).links if name in self._said.tables else ():
            self._store(link)

    def _probability(self, given: Term, what: str, place: Place | None) -> float:
        if type(given) is float and 0 <= given <= 1:
            return given
        if isinstance(given, Law | Let | Derived):
            said, law = self._said, term_of(given)
            for part in parts(law):
                if isinstance(part, Let):
                    self.add_parameter(part, place=place)
            try:
                if not (isinstance(given, Derived) and given.hours == said.hours):
                    given = Derived.of(law, said.hours, said.known)
            except ModelError as error:
                raise ModelError(error.message, place) from None
            if isinstance(law, Law) and law.kind == "Uniform":
                for end in law.arguments.values():
                    checked(value_of(end, said.hours, said.known), what, place)
        return checked(given, what, place)

    def _strength(self, given: Given, what: str, place: Place | None, effect: str = "") -> Strength:
        if isinstance(given, float) or not isinstance(given, Mapping):
            return self._probability(given, what, place)
        if effect and any(isinstance(key, Compare) for key in given):
            for key in given:
                is_number = isinstance(key, Compare) and isinstance(key.value, float)
                if not is_number or key.event != effect or key.operator in ("=", "!="):
                    raise ModelError(f"{what} takes thresholds of {effect!r} only, not '{key}'", place)
            pushes = {test: self._probability(one, what, place) for test, one in given.items()}
            exclusive(pushes, place)
            return pushes
        found = {checked_name(state): self._probability(one, what, place) for state, one in given.items()}
        if sum(found.values()) > 1 + SLACK:
            raise ModelError(f"{what} adds up to {sum(found.values()):.12g}, which is above 1", place)
        return found

    def _store(self, link: Link) -> None:
        if link.effect not in self._linked:
            self._linked.add(link.effect)
            self._dissolve(link.effect)
        first = self._stored.setdefault(_key(link), link)
        if first is not link and link.cause is None:
            both = f"{first.strength}{_at(first.place)} and {link.strength}"
            raise ModelError(f"{link.effect!r} has two leaks, {both}", link.place)
        if first is not link:
            advice = "delete one, or give each a label if they are separate mechanisms"
            raise ModelError(f"the rule {link} is there already{_at(first.place)}; {advice}", link.place)
        self._said.links[link.id], self._snapshot = link, None

    def _own(self, link: Link) -> Link:
        """The diagram's link that equals `link`, or else what `link` became by a change of strength."""
        self._dissolve(link.effect)
        for found in (self._stored.get(_key(link)), self._said.links.get(link.id)):
            if not found or (found.cause, found.label) != (link.cause, link.label):
                continue
            # A link into a two-sided reading is seen to end in one of its helpers, which is named after it.
            if found.effect == link.effect or (found.pushes and link.effect.startswith(found.effect)):
                return found
        raise ModelError(f"the diagram has no link {link}")

    def _mention(self, name: str, place: Place | None) -> None:
        self._said.names.setdefault(name, place)
        self._snapshot = None

    def _require(self, name: str) -> None:
        if name not in self._said.names:
            raise ModelError(f"the diagram has no event {name!r}{Names(self._said.names).hint(str(name))}")

    def _forget_prior(self, name: str) -> None:
        priors = self._said.priors
        for what in [name] if name in priors else [what for what in priors if event_of(what) == name]:
            del priors[what]
        self._snapshot = None


def checked_diagram(diagram: object) -> Snapshot:
    """The argument of a public function, as the snapshot that the function works on."""
    if not isinstance(diagram, BaseDiagram):
        raise ModelError(
            f"expected a Diagram first, not {type(diagram).__name__}; to read a file, use ck.load"
        )
    return diagram.snapshot


def _key(link: Link) -> Link | str:
    """No two links of a diagram have the same: an event has one leak."""
    return link.effect if link.cause is None else link


def _checked_attribute(name: str, kind: str, value: Any, place: Place | None) -> Any:
    if kind not in ATTRIBUTES:
        raise ModelError(f"an event has no attribute {kind!r}{Names(ATTRIBUTES).hint(kind)}", place)
    is_valid, expected = ATTRIBUTES[kind]
    if not is_valid(value):
        raise ModelError(f"the {kind} of {name!r} must be {expected}, not {value!r}", place)
    return float(value) if _is_number(value) else value


def _say_once(
    table: dict[_Key, tuple[_Value, Place | None]], key: _Key, value: _Value, what: str, place: Place | None
) -> None:
    first, first_place = table.setdefault(key, (value, place))
    if first != value or getattr(first, "law", None) != getattr(value, "law", None):
        first, value = (getattr(one, "law", one) for one in (first, value))
        raise ModelError(f"{what}, {first}{_at(first_place)} and {value}", place)


def _at(place: Place | None) -> str:
    return f" ({place})" if place and str(place) else ""
