"""Between the chances of a circuit's outcomes and the probabilities that a diagram states."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from ..inference.evidence import without_prior
from ..model import Compare, Diagram, Event, Link


def stated(event: Event, chances: Sequence[float], given: Mapping[Any, float]) -> Any:
    """The prior of an event, or the strength of a link into it. A threshold keeps its `given` side."""
    if event.cuts:
        found = {}
        for state, (value, strict) in enumerate(event.cuts, 1):
            below = Compare(event.name, "<=" if strict else "<", value)
            if below in given:
                found[below] = min(1.0, sum(chances[:state]))
            else:
                found[Compare(event.name, ">" if strict else ">=", value)] = min(1.0, sum(chances[state:]))
        return found
    if not event.states:
        return chances[1]
    pairs = list(zip(event.states, chances, strict=True))
    return dict(pairs) if event.basic else {state: chance for state, chance in pairs[1:] if chance}


def restate(diagram: Diagram, chances: Mapping[str | Link, Sequence[float]]) -> None:
    """Give these basic events and links new chances, keeping the order of the links."""
    events, links, priors = diagram.events, diagram.links, diagram.priors
    for origin, new in chances.items():
        if isinstance(origin, str):
            diagram.set_prior(origin, stated(events[origin], new, priors))
    for link in links:
        diagram.remove_link(link)
    added = set()
    for link in links:
        if link in chances:
            link = replace(link, strength=stated(events[link.effect], chances[link], priors))
        while link in added:  # two mechanisms that differed only in strength
            link = replace(link, label=f"{link.label or 'twin'}'")
        added.add(diagram.add_link(link.cause, link.effect, link.strength, link.label, place=link.place))


def with_priors(diagram: Diagram) -> Diagram:
    """A copy in which each event that lacks a prior has a uniform one."""
    whole = diagram.copy()
    restate(whole, {event.name: [1 / event.size] * event.size for event in without_prior(diagram)})
    return whole
