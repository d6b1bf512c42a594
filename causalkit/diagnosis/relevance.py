"""The part of a diagram that the evidence leaves in play."""

import heapq
import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from functools import cache
from typing import TypeAlias

import numpy as np

from ..inference.evidence import Evidence, Findings, gather
from ..inference.posterior import Posterior
from ..inference.queries import query
from ..inference.sources import Likelihood, Source
from ..model import And, AtLeast, Condition, Diagram, Event, Gate, Link, Not, Or, Xor
from ..model.conditions import event_of, need
from ..model.links import Strength
from .checks import answered, checked_count
from .graph import events_in, normal_state

Links: TypeAlias = Mapping[str, list[Link]]

_NEGLIGIBLE = 1e-3


def relevant(
    diagram: Diagram,
    evidence: Evidence | None = None,
    *,
    limit: int | None = None,
    likelihood: Likelihood | None = None,
    do: Evidence | None = None,
    sources: Iterable[Source] = (),
    posterior: Posterior | None = None,
) -> Diagram:
    """The observed events and their causes, less what the evidence rules out.

    Given the same evidence, each event that is left has the same posterior as before. If more than `limit`
    are left, only the symptoms and their likeliest causes stay: that is for pictures, and changes the
    answers. It ranks them by `posterior`, or by a query of its own. A `posterior` also supplies
    whichever of the other inputs are not given.
    """
    if limit is not None:
        checked_count(limit, "limit", 1)
    if posterior is not None:
        evidence = posterior.evidence if evidence is None else evidence
        likelihood, do = likelihood or posterior.likelihood, do or posterior.do
        sources = list(sources) or answered(posterior)
    findings = gather(diagram, evidence, likelihood, do, sources)
    into: dict[str, list[Link]] = defaultdict(list)
    for link in diagram.links:
        if link.effect not in findings.forced:
            into[link.effect].append(link)
    named = [*dict.fromkeys(name for key in [*findings.weights, *findings.forced] for name in events_in(key))]
    absent = _absent(findings, into)

    kept, live = dict.fromkeys(named), defaultdict(list)
    pending = list(named)
    for name in pending:
        for link in into[name]:
            if not _never(link.cause, absent):
                live[name].append(link)
                new = [cause for cause in events_in(link.cause) if cause not in kept and cause not in absent]
                kept |= dict.fromkeys(new)
                pending += new
    chosen: Collection[str] = kept
    if limit is not None and len(chosen) > limit:
        if posterior is None:
            posterior = query(
                diagram, evidence, list(kept), likelihood=likelihood, do=do, sources=answered(findings)
            )
        chosen = _likeliest(named, kept, live, posterior, limit)
    return _part(diagram, chosen, live)


def _absent(findings: Findings, into: Links) -> set[str]:
    """The events that are seen or set to be false, and the faults that would be sure to show in one."""
    events = findings.diagram.events
    seen = [key for key, weights in findings.weights.items() if not weights[-1]]
    done = [name for name, state in findings.forced.items() if not state]
    absent = {name for name in [*seen, *done] if isinstance(name, str) and not events[name].states}
    sure = [link.cause for name in absent for link in into.get(name, ()) if link.strength == 1]
    for cause in sure:
        if isinstance(cause, Or):
            sure += cause.inputs
        elif isinstance(cause, str) and cause not in findings.forced and (events[cause].prior or [0])[0]:
            absent.add(cause)
    return absent


def _never(condition: Condition | None, absent: set[str]) -> bool:
    if isinstance(condition, And | Or | AtLeast):
        return sum(not _never(item, absent) for item in condition.inputs) < need(condition)
    return isinstance(condition, str) and condition in absent


def _likeliest(
    named: list[str], kept: Collection[str], live: Links, posterior: Posterior, limit: int
) -> set[str]:
    """The symptoms, the likeliest faults with their ways to them, then other causes, nearest first."""
    events = posterior.diagram.events

    @cache
    def suspicion(name: str) -> float:
        if name not in posterior:
            return 0.5 * (posterior.evidence.get(name) is not False)
        found = posterior[name]
        return float(1 - list(found.values())[normal_state(events[name])] if events[name].states else found)

    symptoms = [name for name in named if suspicion(name) > _NEGLIGIBLE] or named
    heap: list[tuple[float, str, str]] = sorted((-1 - suspicion(name), name, "") for name in symptoms)
    towards: dict[str, str] = {}
    while heap:
        distance, name, effect = heapq.heappop(heap)
        if name not in towards:
            towards[name] = effect
            for cause in (cause for link in live.get(name, ()) for cause in events_in(link.cause)):
                if cause in kept and suspicion(cause) > _NEGLIGIBLE:
                    heapq.heappush(heap, (max(distance, 0) - math.log(suspicion(cause)), cause, name))
    faults = sorted((name for name in towards if events[name].basic), key=suspicion, reverse=True)
    chosen: set[str] = set()
    for name in [*symptoms[: limit - limit // 2], *faults[: max(2, limit // 4)], *symptoms, *towards]:
        way = []
        while name and name not in chosen:
            way.append(name)
            name = towards[name]
        if len(chosen) + len(way) <= limit:
            chosen.update(way)
    touched = [
        name
        for name in named
        if name not in chosen
        and any(chosen.intersection(events_in(link.cause)) for link in live.get(name, ()))
    ]
    return chosen.union(touched[: limit - len(chosen)])


def _part(diagram: Diagram, chosen: Collection[str], live: Links) -> Diagram:
    """The chosen events, with every other taken to be normal."""
    part = Diagram()
    for name, event in diagram.events.items():
        if name in chosen:
            part.add_basic(name, place=diagram.place(name))
            if event.states and not event.cuts:
                part.add_states(name, event.states)
            if event.cost:
                part.add_cost(name, event.cost)
    for what, chance in diagram.priors.items():
        if event_of(what) in chosen:
            part.add_prior(what, chance)
    for name, event in diagram.events.items():
        if name not in chosen or event.basic:
            continue
        added: set[Link] = set()
        leaks: list[Strength] = []
        for link in live.get(name, ()):
            cause = None if link.cause is None else _within(diagram, link.cause, chosen)
            if isinstance(cause, bool) or cause is None:
                leaks += [link.strength] * (cause is not False)
                continue
            new = replace(link, cause=cause)
            while new in added:
                new = replace(new, label=f"{new.label or link.cause}'")
            added.add(part.add_link(cause, name, link.strength, new.label, place=link.place))
        if leaks or not added:
            part.add_leak(name, _merged(event, leaks))
    return part


def _merged(event: Event, leaks: list[Strength]) -> Strength:
    """One leak that does the work of several."""
    if len(leaks) == 1:
        return leaks[0]
    total = np.eye(event.size)[0]
    for leak in leaks:
        new = np.array(event.outcomes(leak))
        total = total * np.cumsum(new) + new * np.append(0, np.cumsum(total)[:-1])
    chances: list[float] = total.clip(max=1).tolist()
    return dict(zip(event.states[1:], chances[1:], strict=True)) if event.states else chances[1]


def _within(diagram: Diagram, condition: Condition, chosen: Collection[str]) -> Condition | bool:
    """A condition with the events that are not chosen set to normal."""
    if not isinstance(condition, Gate):
        event = diagram.events[event_of(condition)]
        low, high, inside = event.span(condition)
        return condition if event.name in chosen else (low <= normal_state(event) < high) == inside
    parts = [_within(diagram, item, chosen) for item in condition.inputs]
    inputs = [item for item in parts if not isinstance(item, bool)]
    true = sum(item is True for item in parts)
    if isinstance(condition, Not):
        return Not(inputs[0]) if inputs else not true
    if isinstance(condition, Xor):
        if not inputs:
            return true % 2 == 1
        odd = Xor(*inputs) if len(inputs) > 1 else inputs[0]
        return Not(odd) if true % 2 else odd
    left = need(condition) - true
    if not 0 < left <= len(inputs):
        return left <= 0
    if len(inputs) == 1:
        return inputs[0]
    return Or(*inputs) if left == 1 else And(*inputs) if left == len(inputs) else AtLeast(left, *inputs)
