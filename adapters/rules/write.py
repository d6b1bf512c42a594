"""From a diagram to rules that read back as the same diagram."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping

from ...model import And, AtLeast, Compare, Condition, Diagram, Link, Not, Or, Xor
from ...model.conditions import atoms, event_of, number_text
from .build import match_key
from .syntax import STRAY_STRENGTH
from .tokens import quoted

_BARE = re.compile(r"\w(?:[\w./'+-]| (?! ))*+(?<=\w)")
_RESERVED = re.compile(r"(?<!\S)(?:if|then|and|or|not|xor|with|cf)(?!\S)|[\uff00-\uffef]", re.IGNORECASE)


def format_rules(diagram: Diagram) -> str:
    """The text of a rule file that holds all of `diagram`, labels included."""
    return "\n".join("".join(f"{line}\n" for line in part) for part in Writer(diagram).parts() if part)


def name_text(name: str) -> str:
    """`name`, in quotes if a rule needs them."""
    bare = _BARE.fullmatch(name) and not _RESERVED.search(name) and not STRAY_STRENGTH.search(name)
    return name if bare else quoted(name)


def condition_text(condition: Condition) -> str:
    """`condition` as a rule would have it."""
    return Writer(Diagram()).condition(condition)


class Writer:
    """Spells the parts of one diagram."""

    def __init__(self, diagram: Diagram) -> None:
        self._diagram = diagram
        self.names = _spellings(diagram.events)
        self.states = {
            name: _spellings(event.states)
            for name, event in diagram.events.items()
            if event.states and not event.cuts
        }
        """For each event that declares its states, their spellings."""

    def parts(self) -> Iterator[list[str]]:
        diagram, names = self._diagram, self.names
        yield [
            f"States({names[name]}) = {', '.join(states.values())}" for name, states in self.states.items()
        ]
        yield [f"Pr({self.condition(what)}) = {number_text(p)}" for what, p in diagram.priors.items()]
        yield [f"Event({names[name]})" for name in self.unmentioned()]
        yield [self._rule(link) for link in diagram.links]
        costs = ((name, event.cost) for name, event in diagram.events.items())
        yield [f"Cost({names[name]}) = {number_text(cost)}" for name, cost in costs if cost]

    def unmentioned(self) -> list[str]:
        """The events that no prior, link, cost or list of states names."""
        diagram = self._diagram
        known = {*self.states, *map(event_of, diagram.priors)}
        left = [name for name, e in diagram.events.items() if e.basic and not e.cost and name not in known]
        if left:
            known = {event_of(atom) for link in diagram.links if link.cause for atom, _ in atoms(link.cause)}
        return [name for name in left if name not in known]

    def condition(self, condition: Condition) -> str:
        if isinstance(condition, str):
            return self.names.get(condition) or name_text(condition)
        if isinstance(condition, Compare):
            name, value = condition.event, condition.value
            if isinstance(value, str):
                value = self.states[name][value] if name in self.states else name_text(value)
            else:
                value = number_text(value)
            return f"{self.condition(name)} {condition.operator} {value}"
        if isinstance(condition, AtLeast):
            return f"{condition.k} OF ({', '.join(map(self.condition, condition.inputs))})"
        inputs = [
            f"({self.condition(item)})" if isinstance(item, And | Or | Xor) else self.condition(item)
            for item in condition.inputs
        ]
        if isinstance(condition, Not):
            return f"NOT {inputs[0]}"
        return f" {type(condition).__name__.upper()} ".join(inputs)

    def yields(self, link: Link) -> list[tuple[str | None, float]]:
        """The spelling of each state that a link yields (None: true), with its chance."""
        if not isinstance(link.strength, Mapping):
            return [(None, link.strength)]
        states = self.states.get(link.effect, {})
        given: list[tuple[str | None, float]] = [(states[state], p) for state, p in link.strength.items()]
        return given or [(next(iter(states.values()), None), 0.0)]

    def _rule(self, link: Link) -> str:
        effect, yields = self.names[link.effect], self.yields(link)
        state, chance = yields[0]
        graded = ", ".join(f"{state} (CF={number_text(chance)})" for state, chance in yields) if state else ""
        if link.cause is None:
            text = f"Leak({effect}) = {graded or number_text(chance)}"
        else:
            end = f" = {graded}" if graded else "" if chance == 1 else f" (CF={number_text(chance)})"
            text = f"IF {self.condition(link.cause)} THEN {effect}{end}"
        return f"{name_text(link.label)}: {text}" if link.label else text


def _spellings(names: Collection[str]) -> dict[str, str]:
    keys = list(map(match_key, names))
    counts = Counter(keys)
    return {
        name: name_text(name) if counts[key] == 1 else quoted(name)
        for name, key in zip(names, keys, strict=True)
    }
