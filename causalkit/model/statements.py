"""From a diagram's statements, given in any order, to its events."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from decimal import Decimal
from itertools import pairwise
from typing import TypeAlias

from .conditions import Compare, atoms, event_of
from .errors import ModelError, Place
from .events import Cut, Event, interval_names
from .links import Link
from .probability import SLACK, complement, exact, rest

Priors: TypeAlias = dict[str | Compare, tuple[float, Place | None]]


@dataclass
class Statements:
    """Everything that has been said about a diagram, each with the place where it was said."""

    names: dict[str, Place | None] = field(default_factory=dict)
    states: dict[str, tuple[tuple[str, ...], Place | None]] = field(default_factory=dict)
    priors: Priors = field(default_factory=dict)
    costs: dict[str, tuple[float, Place | None]] = field(default_factory=dict)
    leaks: dict[str, Link] = field(default_factory=dict)
    links: dict[Link, Link] = field(default_factory=dict)
    """An ordered set, leaks included, in which an equal link finds the stored one."""


def resolve(said: Statements) -> dict[str, Event]:
    """The events that the statements define. Raises ModelError where they contradict each other."""
    effects = {link.effect for link in said.links}
    priors: dict[str, Priors] = defaultdict(dict)
    for atom, entry in said.priors.items():
        priors[event_of(atom)][atom] = entry
    uses = {atom: place for atom, (_, place) in said.priors.items()}
    for link in said.links:
        if link.cause is not None:
            for atom, _ in atoms(link.cause):
                uses.setdefault(atom, link.place)
    cuts = _thresholds(uses, effects, said)

    events = {}
    for name in said.names:
        states = said.states[name][0] if name in said.states else None
        if name in cuts:
            states = interval_names(cuts[name])
        cost = said.costs[name][0] if name in said.costs else None
        plain = said.priors.get(name)
        prior = plain and (complement(plain[0]), plain[0])
        events[name] = Event(name, name not in effects, states, prior, cuts.get(name, ()), cost)

    place = None
    try:
        for atom, place in uses.items():  # noqa: B007
            events[event_of(atom)].span(atom)
        for link in said.links:
            place = link.place
            events[link.effect].outcomes(link.strength)
    except ModelError as error:
        raise ModelError(error.message, place) from None

    for name, given in priors.items():
        event = events[name]
        if not event.basic:
            raise ModelError(
                f"{name!r} is the conclusion of a rule, so it cannot have a prior; "
                f"for causes that the model leaves out, write Leak({name})",
                next(iter(given.values()))[1],
            )
        if event.states:
            events[name] = replace(
                event, prior=(_interval_prior if event.cuts else _state_prior)(event, given)
            )
    return events


def _thresholds(
    uses: dict[str | Compare, Place | None], effects: set[str], said: Statements
) -> dict[str, tuple[Cut, ...]]:
    cuts = defaultdict(set)
    for atom, place in uses.items():
        if isinstance(atom, str) or isinstance(atom.value, str):
            continue
        name = atom.event
        if name in said.states:
            states = ", ".join(map(repr, said.states[name][0]))
            raise ModelError(f"{atom}: compare {name!r} with one of its states, {states}", place)
        if name in effects:
            raise ModelError(f"{atom}: {name!r} is the conclusion of a rule, not a measurement", place)
        if atom.operator in ("=", "!="):
            raise ModelError(f"{atom}: use <, <=, > or >= on a measurement, or declare States({name})", place)
        cuts[name].add(Cut.of(atom))
    return {name: tuple(sorted(found)) for name, found in cuts.items()}


def _state_prior(event: Event, given: Priors) -> tuple[float, ...]:
    chances = {}
    for atom, (chance, place) in given.items():
        assert isinstance(atom, Compare)
        if atom.operator != "=":
            raise ModelError(f"Pr({atom}): give the probability of one state, with =", place)
        chances[event.index(str(atom.value))] = chance
    missing = [state for state in range(event.size) if state not in chances]
    total = sum(chances.values())
    if total <= 1 + SLACK and (0 in missing or len(missing) == 1):
        chances[missing[0]] = rest(chances.values())
    elif abs(total - 1) > SLACK:
        raise ModelError(f"the probabilities of the states of {event.name!r} add up to {total:.12g}", place)
    return tuple(chances.get(state, 0.0) for state in range(event.size))


def _interval_prior(event: Event, given: Priors) -> tuple[float, ...] | None:
    # Each cut keeps both of its sides, so that a tiny probability on either keeps its digits.
    sides: dict[int, tuple[Decimal, Decimal, Compare, Place | None]] = {}
    for atom, (chance, place) in given.items():
        assert isinstance(atom, Compare)
        state, _, is_above = event.span(atom)
        this, other = exact(chance), 1 - exact(chance)
        below, above = (other, this) if is_above else (this, other)
        if state in sides and abs(sides[state][1] - above) > SLACK:
            raise ModelError(f"Pr({atom}) and Pr({sides[state][2]}) must add up to 1", place)
        sides[state] = below, above, atom, place
    ordered = [sides[state] for state in sorted(sides)]
    chances = [ordered[0][0]]
    for (below, above, atom, _), (next_below, next_above, next_atom, place) in pairwise(ordered):
        chances.append(above - next_above if above < below else next_below - below)
        if chances[-1] < 0:
            raise ModelError(
                f"Pr({next_atom}) = {given[next_atom][0]} contradicts Pr({atom}) = {given[atom][0]}: "
                "a higher threshold cannot be passed more often",
                place,
            )
    chances.append(ordered[-1][1])
    return tuple(map(float, chances)) if len(chances) == event.size else None
