"""The twin network of a counterfactual (Balke and Pearl, 1994): a diagram before and after a change.

A link must have one outcome in both worlds. In general that takes a basic event for the outcome, and a gate
in each world. But most changes can only lower an event, or only raise it. Then the event's links act in the
lower world as they are, and the higher world has whatever the lower has. A link adds to that only where its
cause holds in the higher world alone. There the lower world never tried it, so a fresh outcome will do.
"""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from enum import Flag, auto

from .conditions import And, Compare, Condition, Not, atoms, event_of
from .events import Event
from .folding import Folded, substitute
from .links import Link, Strength
from .snapshot import Snapshot
from .statements import Statements


class _Move(Flag):
    """What a change may do to an event or a condition."""

    NONE = 0
    FALL = auto()
    RISE = auto()
    BOTH = FALL | RISE

    def times(self, sign: int) -> "_Move":
        """Seen through something that is increasing (1), decreasing (-1) or neither (0)."""
        if sign == 1 or self in (_Move.NONE, _Move.BOTH):
            return self
        return ~self if sign else _Move.BOTH


def twin(
    diagram: Snapshot, change: Mapping[str, int], before: Iterable[Condition], after: Iterable[str]
) -> tuple[Snapshot, dict[str, str]]:
    """One diagram for both worlds, and the name that each event of `after` has in the changed one.

    It holds what the conditions of `before` need as things are, and what `after` needs once `change` has set
    some events to a state. The worlds share every event that the change does not reach.
    """
    after = list(after)
    needed, reached = diagram.ancestors(after, change), below(diagram, change)
    kept = diagram.ancestors(before) | (needed - reached)
    built, moves = _Builder(diagram, kept), _moves(diagram, change, needed & reached & kept)
    copies = {
        name: built.add(event, f"{name} (after)", change.get(name))
        for name, event in diagram.events.items()
        if name in needed and name in reached
    }

    def moved(atom: str | Compare) -> Folded:
        name = copies.get(event_of(atom), event_of(atom))
        return name if isinstance(atom, str) else Compare(name, atom.operator, atom.value)

    for name, move in moves.items():
        if move != _Move.BOTH:
            built.include(*(name, copies[name])[:: 1 if move == _Move.RISE else -1])
    for link in diagram.links:
        ends = [(link.cause, link.effect)] if link.effect in kept else []
        if link.effect in copies and link.effect not in change:
            cause = None if link.cause is None else substitute(link.cause, moved)
            assert not isinstance(cause, bool)
            ends.append((cause, copies[link.effect]))
        if (move := moves.get(link.effect, _Move.BOTH)) == _Move.BOTH:
            built.join(link, ends)
        else:
            built.nest(link, *ends[:: 1 if move == _Move.RISE else -1])
    said = Statements(dict.fromkeys(built.events), links={link.id: link for link in built.links})
    said.next_id = len(built.links)
    return Snapshot(said, built.events), {name: copies.get(name, name) for name in after}


def _moves(diagram: Snapshot, change: Mapping[str, int], doubled: Collection[str]) -> dict[str, _Move]:
    """For each event that is in both worlds and is not set, how it may differ after the change."""
    found: dict[str, _Move] = {}

    def of_atom(atom: str | Compare) -> _Move:
        event = diagram.events[event_of(atom)]
        if event.name in change:
            return _Move.RISE if event.holds(atom, change[event.name]) else _Move.FALL
        truth = [event.holds(atom, state) for state in range(event.size)]
        sign = (truth == sorted(truth)) - (truth == sorted(truth, reverse=True))
        return found.get(event.name, _Move.NONE).times(sign)

    for block in diagram.blocks:
        names, is_new = [name for name in block if name in doubled and name not in change], True
        found |= dict.fromkeys(names, _Move.NONE)
        while is_new:
            is_new = False
            for name in names:
                move = found[name]
                for link in diagram.into[name]:
                    for atom, sign in atoms(link.cause) if link.cause else ():
                        move |= of_atom(atom).times(sign)
                is_new, found[name] = is_new or (move != found[name] and len(names) > 1), move
    return found


def below(diagram: Snapshot, names: Collection[str]) -> set[str]:
    """These events and all their effects."""
    found = set(names)
    for block in diagram.blocks:
        if any(cause in found for name in block for cause in diagram.causes[name]):
            found.update(block)
    return found


class _Builder:
    def __init__(self, diagram: Snapshot, kept: Collection[str]) -> None:
        self.diagram, self.links = diagram, list[Link]()
        self.events = {name: event for name, event in diagram.events.items() if name in kept}

    def add(self, event: Event, name: str, state: int | None = None) -> str:
        """A copy of an event under a name that is free. With a `state`, it is a constant."""
        while name in self.events or name in self.diagram.events:
            name += "'"
        if state is not None:
            event = replace(event, basic=True, prior=tuple(float(at == state) for at in range(event.size)))
        self.events[name] = replace(event, name=name)
        return name

    def include(self, lower: str, higher: str) -> None:
        """Raise one copy of an event to at least the state of the other."""
        if not (states := self.events[lower].states):
            self._link(lower, higher, 1.0)
        for state in (states or ())[1:]:
            self._link(Compare(lower, ">=", state), higher, {state: 1.0})

    def nest(
        self, link: Link, lower: tuple[Condition | None, str], higher: tuple[Condition | None, str]
    ) -> None:
        """Let a link act between two pairs of a cause and an effect. The higher includes the lower."""
        self._link(*lower, link.strength)
        if lower[0] is not None and higher[0] is not None and lower[0] != higher[0]:
            is_certain = sum(map(bool, self.diagram.events[link.effect].outcomes(link.strength))) == 1
            self._link(higher[0] if is_certain else And(higher[0], Not(lower[0])), higher[1], link.strength)

    def join(self, link: Link, ends: list[tuple[Condition | None, str]]) -> None:
        """Let one link act between each of these pairs of a cause and an effect."""
        effect = self.diagram.events[link.effect]
        outcomes = effect.outcomes(link.strength)
        if len(ends) < 2 or sum(map(bool, outcomes)) == 1:
            for cause, name in ends:
                self._link(cause, name, link.strength)
            return
        outcome = self.add(Event("", True, effect.states, outcomes, context=True), f"link {link.id}")
        yields: list[tuple[Condition, Strength]] = [(outcome, 1.0)]
        if effect.states:
            possible = [state for state, one in zip(effect.states[1:], outcomes[1:], strict=True) if one]
            yields = [(Compare(outcome, ">=", state), {state: 1.0}) for state in possible]
        for cause, name in ends:
            for occurs, strength in yields:
                self._link(occurs if cause is None else And(cause, occurs), name, strength)

    def _link(self, cause: Condition | None, effect: str, strength: Strength) -> None:
        self.links.append(Link(cause, effect, strength, id=len(self.links)))
