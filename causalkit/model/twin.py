"""The twin network of a counterfactual (Balke and Pearl, 1994): a diagram before and after a change."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

from .conditions import And, Compare, Condition, event_of
from .events import Event
from .folding import Folded, substitute
from .links import Link, Strength
from .snapshot import Snapshot
from .statements import Statements


def twin(
    diagram: Snapshot, change: Mapping[str, int], before: Iterable[Condition], after: Iterable[str]
) -> tuple[Snapshot, dict[str, str]]:
    """One diagram for both worlds, and the name that each event of `after` has in the changed one.

    It holds what the conditions of `before` need as things are, and what `after` needs once `change` has set
    some events to a state. The worlds share every event that the change does not reach. A link that is
    needed in both becomes a basic event, so that it has one outcome.
    """
    after = list(after)
    needed, reached = diagram.ancestors(after, change), below(diagram, change)
    kept = diagram.ancestors(before) | (needed - reached)
    built = _Builder(diagram, kept)
    copies = {
        name: built.add(event, f"{name} (after)", change.get(name))
        for name, event in diagram.events.items()
        if name in needed and name in reached
    }

    def moved(atom: str | Compare) -> Folded:
        name = copies.get(event_of(atom), event_of(atom))
        return name if isinstance(atom, str) else Compare(name, atom.operator, atom.value)

    for link in diagram.links:
        ends = [(link.cause, link.effect)] if link.effect in kept else []
        if link.effect in copies and link.effect not in change:
            cause = None if link.cause is None else substitute(link.cause, moved)
            assert not isinstance(cause, bool)
            ends.append((cause, copies[link.effect]))
        built.join(link, ends)
    said = Statements(dict.fromkeys(built.events), links={link.id: link for link in built.links})
    said.next_id = len(built.links)
    return Snapshot(said, built.events), {name: copies.get(name, name) for name in after}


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
