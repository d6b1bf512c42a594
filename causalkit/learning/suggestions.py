"""Links that work orders ask for, and links that they contradict.

The probability of an order is linear in the strength of any one link. So a single pass with gradients, with
that link at a negligible strength, gives the exact likelihood of every strength, on any subset of the orders.
A cheap screen picks the candidates, which then move to neighbouring events while that pays. The best change
is made, and the search repeats, so that one missing link is not reported under many names.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice, takewhile
from typing import NamedTuple

import numpy as np

from ..arrays import Flags, Floats
from ..blas import one_thread
from ..inference import Evaluator, progress
from ..model import Compare, Condition, Diagram, Event, Link, ModelError, Snapshot, TooLarge
from ..model.conditions import events_in
from ..model.transforms import set_parameters, with_leaks
from .orders import Joint, Label, Orders, state_tests

_FAINT = 1e-7
_STRENGTHS = np.r_[0, np.geomspace(0.001, 0.04, 12), np.linspace(0.05, 0.95, 46), 0.98, 0.995]
_ROUNDS, _SHORTLIST, _TOGETHER, _FOLDS = 8, 24, 6, 5
_ROUGH, _DRAWS, _OFTEN = (0.05, 0.25, 0.7), 500, 0.04
"""The screen's strengths, its simulated cases of each fault, and how often a cause must hold in them."""
_SURPRISE = math.log(50)
"""Beyond the log of the number of candidates."""
_CLOSE = 3.0
"""A candidate this near to the best in log likelihood is listed as an alternative."""


@dataclass(frozen=True)
class Suggestion:
    """A link with the `strength` that the orders give it. A leak has no cause."""

    cause: Condition | None
    effect: str
    strength: float
    gain: float
    """In the log likelihood of all the orders, each fifth judged by a strength fitted to the rest."""
    state: str | None = None
    """What it takes a graded effect to."""
    before: float = 0.0
    """Its strength in the diagram."""
    instead_of: int | None = None
    """The position of a better suggestion that explains the same orders."""


class _Pair(NamedTuple):
    cause: Condition
    effect: str
    state: int


class _Change(NamedTuple):
    link: _Pair | Link
    before: float
    strength: float
    fit: float
    gain: float


def suggest(diagram: Snapshot, orders: Orders) -> tuple[list[Suggestion], list[Suggestion]]:
    """The missing links, best first and then their alternatives; and the links of another strength."""
    missing: list[Suggestion] = []
    others: list[Suggestion] = []
    wrong: list[Suggestion] = []
    useless: set[_Pair] = set()
    current, own = _softened(diagram), {link.id for link in diagram.links}
    with one_thread(), progress("suggest") as report:
        for done in range(_ROUNDS):
            report(done / _ROUNDS, "looking for missing links")
            search = _Round(current, orders)
            old, new = search.reweighed(), search.added(useless)
            best = max([*old, *new], key=lambda change: change.fit, default=None)
            if best is None or best.fit < search.limit or best.gain <= 0:
                break
            if isinstance(best.link, _Pair):
                close = [one for one in new if one is not best and one.fit > best.fit - _CLOSE]
                rivals = [one for one in close if one.gain > 0 and search.overlap(best, one)][:2]
                others += [_told(current, one, len(missing)) for one in rivals]
                missing.append(_told(current, best))
            elif best.link.cause is None or best.link.id in own:
                wrong.append(_told(current, best))
            current = _changed(current, [(best.link, best.strength)])[0]
    return missing + others, wrong


class _Round:
    """What single changes to a diagram would gain."""

    def __init__(self, diagram: Snapshot, orders: Orders) -> None:
        self._diagram, self._orders = diagram, orders
        events, seen = diagram.events.values(), diagram.ancestors(orders.observed)
        self._causes = state_tests(diagram)
        self._truths = [_truths(diagram, cause) for cause in self._causes]
        effects = (one for one in events if one.name in seen and _takes_links(one))
        self._effects = [(one.name, at) for one in effects for at in one.abnormal]
        self._linked = {(name, link.effect) for link in diagram.links for name in events_in(link.cause)}
        self.limit = math.log(len(self._causes) * len(self._effects) + 1) + _SURPRISE
        joint = self._joint = Joint(diagram, orders, self._causes)
        fold = np.random.default_rng(0).permutation(len(joint.kind)) % _FOLDS
        self._folds = np.array([joint.repeats(np.flatnonzero(fold == at)) for at in range(_FOLDS)])
        self._ratios, self._expected, self._mean, is_possible = _pass(joint, diagram)
        self._folds *= is_possible
        self._tried: dict[_Pair, _Change | None] = {}
        self._helped: dict[_Pair | Link, Floats] = {}

    def reweighed(self) -> list[_Change]:
        """The best other strength for each link and leak, where it is far from the present one."""
        found, parameters = [], self._diagram.parameters
        for link in (link for link in self._diagram.links if _takes_links(self._diagram.events[link.effect])):
            columns, normal = parameters.columns(link), self._diagram.events[link.effect].normal
            shares = parameters.values[columns].copy()
            shares[normal] = 0
            if (before := float(shares.sum())) > 0:
                on, off = shares / before, np.eye(len(shares))[normal]
                slopes = (one[:, columns] @ (on - off) for one in (self._ratios, self._expected))
                change = self._judged(link, before, *slopes)
                low, high = sorted([before, change.strength])
                found += [change] * (high * (1 - low) > 2 * low * (1 - high))
        return found

    def added(self, useless: set[_Pair]) -> list[_Change]:
        """New links with their exact gains, best first. Those that prove `useless` are not tried again."""
        # The screen overrates links that run against the diagram's own, so its first few may all be false.
        fresh = (pair for pair in self._screened() if pair not in useless and self._is_new(pair))
        pending = list(islice(_varied(fresh), _SHORTLIST))
        while pending and not any(one.fit > self.limit for one in self._best()):
            self._try(pending[:_TOGETHER])
            pending = pending[_TOGETHER:]
        while (best := self._best()) and best[0].fit > self.limit / 2 and isinstance(best[0].link, _Pair):
            pending = [
                one for one in self._near(best[0].link) if one not in self._tried and self._is_new(one)
            ]
            if not pending:
                break
            self._try(pending)
        useless.update(pair for pair, one in self._tried.items() if one is None or one.fit < self.limit / 4)
        return self._best()

    def overlap(self, one: _Change, other: _Change) -> bool:
        """Whether two changes mostly help the same orders."""
        first, second = self._helped[one.link], self._helped[other.link]
        return bool(np.minimum(first, second).sum() > first.sum() / 2)

    def _best(self) -> list[_Change]:
        return sorted(filter(None, self._tried.values()), key=lambda change: -change.fit)

    def _screened(self) -> Iterable[_Pair]:
        """A leak into the effect stands for the link, as often as the fault named leads to the cause."""
        diagram, joint, repeats = self._diagram, self._joint, self._folds.sum(axis=0)
        if not self._effects:
            return ()
        columns = [
            diagram.parameters.columns(diagram.link(None, name)).start + at for name, at in self._effects
        ]
        selection = joint.selection(diagram.parameters.values)
        lift = np.einsum("sr,rc,re->sce", selection.shares, selection.mean, selection.ratios[:, columns] - 1)
        counts = np.bincount(joint.stratum, repeats, 3)
        gains = -np.array([np.tensordot(counts, np.log1p((one * lift).clip(-0.99)), 1) for one in _ROUGH])
        for label in np.unique(joint.label).tolist():
            rows = np.flatnonzero(joint.label == label)
            slopes = (self._ratios[np.ix_(rows, columns)] - 1).astype(np.float32)
            for cause, chances in self._led_to(self._orders.labels[label]):
                # Posteriors would flatter a cause that is inferred from the effect, so they only rule it out.
                moved = slopes * np.minimum(chances, self._mean[rows, cause, None], dtype=np.float32)
                gains[:, cause] += [repeats[rows] @ np.log1p(one * moved) for one in _ROUGH]
        best = gains.max(axis=0)
        ranked = zip(*np.unravel_index(np.argsort(-best, axis=None), best.shape), strict=True)
        promising = takewhile(lambda place: best[place] > self.limit / 2, ranked)
        return (_Pair(self._causes[cause], *self._effects[at]) for cause, at in promising)

    def _led_to(self, label: Label) -> Iterator[tuple[int, Floats]]:
        """Each cause that a fault often leads to, and (effects,) how often it does in the absence of each.

        A link changes nothing where its effect is there anyway, as it is where the cause is its own alarm.
        """
        evaluator, events = Evaluator(self._diagram, {label.event: label.states[0]}), self._diagram.events
        drawn = evaluator.draw(_DRAWS, np.random.default_rng(0))
        is_absent = np.array([drawn[name] == events[name].normal for name, _ in self._effects], np.float32)
        holds = np.array([truths.take(drawn[name]) for name, truths in self._truths])
        often = np.flatnonzero(holds.mean(axis=1) > _OFTEN)
        return zip(often.tolist(), holds[often] @ is_absent.T / (is_absent.sum(axis=1) + 1), strict=True)

    def _is_new(self, pair: _Pair) -> bool:
        (name,) = events_in(pair.cause)
        return name != pair.effect and (name, pair.effect) not in self._linked

    def _near(self, pair: _Pair) -> list[_Pair]:
        """The likeliest pairs with one end moved a link up or down."""
        (cause,) = events_in(pair.cause)

        def adjacent(one: str, other: str) -> bool:
            return one == other or (one, other) in self._linked or (other, one) in self._linked

        # A cause must hold in the orders that the link helps, and an effect must help them too.
        helped, parameters = self._helped[pair], self._diagram.parameters
        holds = helped @ self._mean > helped.sum() / 2
        causes = [
            one
            for one, ok in zip(self._causes, holds, strict=True)
            if ok and adjacent(cause, *events_in(one))
        ]
        effects = [
            (name, at)
            for name, at in self._effects
            if adjacent(pair.effect, name)
            and helped @ (self._ratios[:, parameters.columns(self._diagram.link(None, name)).start + at] > 1)
            > helped.sum() / 2
        ]
        return [pair._replace(cause=one) for one in causes] + [_Pair(pair.cause, *one) for one in effects]

    def _try(self, pairs: list[_Pair]) -> None:
        if len(pairs) <= _TOGETHER:
            self._tried |= dict.fromkeys(pairs)
            try:
                trial, links = _changed(self._diagram, [(pair, _FAINT) for pair in pairs])
                ratios, expected, *_ = _pass(
                    Joint(trial, self._orders, (), discount=self._joint.discount), trial
                )
            except (TooLarge, ModelError):  # links can widen a loop, or close one through a negation
                if len(pairs) == 1:
                    return
            else:
                for pair, link in zip(pairs, links, strict=True):
                    column = trial.parameters.columns(link).start + pair.state
                    self._tried[pair] = self._judged(pair, 0, ratios[:, column] - 1, expected[:, column] - 1)
                return
        self._try(pairs[::2])
        self._try(pairs[1::2])

    def _judged(self, link: _Pair | Link, before: float, slopes: Floats, expected: Floats) -> _Change:
        """`slopes` are those of each order's probability in the strength; `expected`, of its stratum's."""
        moves = _STRENGTHS - before
        own, strata = (np.log((1 + one[:, None] * moves).clip(1e-12)) for one in (slopes, expected))
        by_fold = self._folds @ (own - strata)
        total = by_fold.sum(axis=0)
        best, gain = total.argmax(), by_fold[np.arange(_FOLDS), (total - by_fold).argmax(axis=1)].sum()
        if isinstance(link, _Pair):
            self._helped[link] = self._folds.sum(axis=0) * own[:, best].clip(0)
        return _Change(link, before, float(_STRENGTHS[best]), float(total[best]), float(gain))


def _takes_links(event: Event) -> bool:
    return not (event.basic or event.cuts or event.part_of)


def _truths(diagram: Snapshot, test: Condition) -> tuple[str, Flags]:
    """The event that one of `state_tests` is about, and whether it holds in each state."""
    (name,) = events_in(test)
    event = diagram.events[name]
    if isinstance(test, Compare):
        return name, np.array([event.holds(test, state) for state in range(event.size)])
    return name, np.arange(event.size) != event.normal


def _varied(pairs: Iterable[_Pair]) -> Iterator[_Pair]:
    """At most two with the same cause, and two with the same effect."""
    taken: list[_Pair] = []
    for pair in pairs:
        if max(sum(one[end] == pair[end] for one in taken) for end in (0, 1)) < 2:
            taken.append(pair)
            yield pair


def _pass(joint: Joint, diagram: Snapshot) -> tuple[Floats, Floats, Floats, Flags]:
    pieces = list(joint(diagram.parameters.values))
    ratios, expected, mean, logs = (
        np.concatenate([getattr(piece, part) for piece in pieces])
        for part in ("ratios", "expected", "mean", "logs")
    )
    return ratios, expected, mean, logs > -np.inf


def _softened(diagram: Snapshot) -> Snapshot:
    """With a faint leak into every effect and no certain link, so that no order is ruled out by a link."""
    leaky = with_leaks(diagram, [name for name, event in diagram.events.items() if _takes_links(event)])
    soft, new = Diagram(leaky), {}
    for link in (link for link in leaky.links if _takes_links(leaky.events[link.effect])):
        shares = leaky.parameters.values[leaky.parameters.columns(link)].copy()
        raised = slice(None) if link.cause is None else leaky.events[link.effect].normal
        shares[raised] = np.maximum(shares[raised], _FAINT)
        new[link] = (shares / shares.sum()).tolist()
    set_parameters(soft, dict(new.items()))
    return soft.snapshot


def _changed(diagram: Snapshot, changes: list[tuple[_Pair | Link, float]]) -> tuple[Snapshot, list[Link]]:
    changed, links = Diagram(diagram), []
    for link, strength in changes:
        event, strength = diagram.events[link.effect], max(strength, _FAINT)
        if isinstance(link, _Pair):
            stated = {event.states[link.state]: strength} if event.states else strength
            links.append(changed.add_link(link.cause, link.effect, stated))
        else:
            shares = diagram.parameters.values[diagram.parameters.columns(link)].copy()
            shares[event.normal] = 0
            shares *= strength / shares.sum()
            shares[event.normal] = 1 - strength
            set_parameters(changed, {link: shares.tolist()})
    return changed.snapshot, links


def _told(diagram: Snapshot, change: _Change, instead_of: int | None = None) -> Suggestion:
    link, states = change.link, diagram.events[change.link.effect].states
    state = states[link.state] if states and isinstance(link, _Pair) else None
    strength, before = round(change.strength, 3), round(change.before, 6)
    return Suggestion(link.cause, link.effect, strength, change.gain, state, before, instead_of)
