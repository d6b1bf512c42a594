"""From what a user observed or believes to weights on the nodes of a circuit."""

import difflib
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any, TypeAlias

import numpy as np

from ..model import Compare, Condition, Diagram, Event, EvidenceError, Gate, ModelError, checked_diagram
from ..model.conditions import atoms, event_of, number_text
from ..model.names import Names, fold
from .circuit import Circuit, Floats, Ints
from .sources import Contribution, Likelihood, Source

Evidence: TypeAlias = Mapping[Any, Any]
"""For an event: True or False, a state's name, or a reading. For a condition: True or False."""

TRUTH = {
    **dict.fromkeys(["true", "yes", "y", "t", "on", "1", "1.0"], True),
    **dict.fromkeys(["false", "no", "n", "f", "off", "0", "0.0"], False),
}


@dataclass(frozen=True, eq=False)
class Findings:
    """The inputs of a query, checked and in the diagram's own spelling."""

    diagram: Diagram
    events: Mapping[str, Event]
    """As they were at the time of the query, whatever edits follow."""
    evidence: Evidence
    likelihood: Likelihood
    do: Evidence
    contributions: tuple[Contribution, ...]
    forced: Mapping[str, int]
    """The state that `do` gives each event."""
    weights: Mapping[Condition, list[float]]
    """The weight of each state, from observations, likelihoods and sources together. The largest is 1."""
    log_scale: float
    """What log P(evidence) gains from that scaling, and from fixing events that have no prior."""

    def on(self, circuit: Circuit) -> tuple[Ints, Floats]:
        """The `weighed` and `weights` of a Problem."""
        nodes = [node for key in self.weights for node in circuit.nodes[key]]
        pairs = []
        for key, weights in self.weights.items():
            if len(circuit.nodes[key]) == 1:
                pairs.append(weights)
            else:
                # A state that alone is left is marked as certain, which methods can use at once.
                alone = sum(weight > 0 for weight in weights) == 1
                pairs += [[0.0 if alone and weight else 1.0, weight] for weight in weights]
        return np.array(nodes, dtype=np.int64), np.array(pairs, dtype=np.float64).reshape(-1, 2)


def gather(
    diagram: Diagram,
    evidence: Evidence | None = None,
    likelihood: Likelihood | None = None,
    do: Evidence | None = None,
    sources: Iterable[Source] = (),
) -> Findings:
    """Check the inputs of a query, and ask the sources."""
    checked_diagram(diagram)
    seen, observed = observations(diagram, evidence, "evidence")
    done, forced = observations(diagram, do, "do")
    if conditions := [key for key in forced if not isinstance(key, str)]:
        raise EvidenceError(f"do sets events, not conditions such as '{conditions[0]}'")
    contributions = tuple(_ask(source, diagram, seen) for source in sources)

    # Logarithms, since many likelihoods on one event could overflow.
    logs: dict[Condition, list[float]] = {}
    for key, state in observed.items():
        logs[key] = [0.0 if other == state else -math.inf for other in range(subject(diagram, key)[1].size)]
    beliefs = {}
    for index, given in enumerate([likelihood, *(part.likelihood for part in contributions)]):
        for name, value in _items(given, "likelihood"):
            key, event = subject(diagram, name)
            if index == 0:
                beliefs[key] = value
            new = [math.log(weight) if weight else -math.inf for weight in _state_weights(event, value)]
            logs[key] = [a + b for a, b in zip(logs.get(key, [0.0] * event.size), new, strict=True)]
    tops = {key: max(row) if max(row) > -math.inf else 0.0 for key, row in logs.items()}
    weights = {key: [math.exp(entry - tops[key]) for entry in row] for key, row in logs.items()}

    log_scale = sum(tops.values())
    for event in without_prior(diagram):
        if event.name not in forced:
            if event.name not in observed:
                raise missing_prior(diagram, event)
            log_scale += math.log(event.size)
    return Findings(
        diagram, diagram.events.copy(), seen, beliefs, done, contributions, forced, weights, log_scale
    )


def without_prior(diagram: Diagram) -> list[Event]:
    return [event for event in diagram.events.values() if event.basic and event.prior is None]


def missing_prior(diagram: Diagram, event: Event) -> ModelError:
    what = "a prior for each of its thresholds" if event.cuts else "a prior"
    alike = difflib.get_close_matches(event.name, diagram.events.keys() - {event.name}, n=1, cutoff=0.85)
    hint = f", unless it is a slip for {alike[0]!r}" if alike else ""
    return ModelError(
        f"the basic event {event.name!r} lacks {what}; give it one, or observe it in the query{hint}",
        diagram.place(event.name),
    )


def subject(diagram: Diagram, key: Any) -> tuple[Condition, Event]:
    """What evidence is about, and its event. A condition stands as a true-or-false event."""
    if isinstance(key, Gate | Compare) and isinstance(key.key, str):
        key = key.key
    if not isinstance(key, Gate | Compare):
        event = diagram.event(key)
        return event.name, event
    for atom, _ in atoms(key):
        event = diagram.event(event_of(atom))
        if event.name != event_of(atom):
            raise EvidenceError(
                f"in a condition, spell {event_of(atom)!r} as the diagram does: {event.name!r}"
            )
        try:
            event.span(atom)
        except ModelError as error:
            raise EvidenceError(error.message) from None
    return key, Event(str(key), basic=False)


def read_state(event: Event, value: Any) -> tuple[int, Any]:
    """The state that an observed value stands for, and the value in its plain form."""
    if isinstance(value, np.generic):
        value = value.item()
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    text = number_text(value) if isinstance(value, float) else str(value)
    truth = value if isinstance(value, bool) else TRUTH.get(fold(text))
    if not event.states:
        if truth is None:
            hint = "; to weigh a belief, pass it as a likelihood" if is_number or text[:1].isdigit() else ""
            raise EvidenceError(f"{event.name!r} is observed as true or false, not {value!r}{hint}")
        return int(truth), truth
    names = Names(event.states)
    state = names.find(text) or names.find(str(value))
    if state is not None:
        return event.states.index(state), state
    if event.cuts:
        try:
            reading = float(fold(text))
        except ValueError:
            reading = math.nan
        if math.isnan(reading):
            raise EvidenceError(
                f"{event.name!r} is a measurement: give a number, with a point and no unit, not {value!r}"
            )
        return event.state_of(reading), reading
    if truth is not None and {TRUTH.get(fold(state)) for state in event.states} == {False, True}:
        state = next(state for state in event.states if TRUTH[fold(state)] == truth)
        return event.states.index(state), state
    raise EvidenceError(f"{event.name!r} has no state {value!r}{names.hint(text)}")


def _items(given: Any, what: str) -> Iterable[tuple[Any, Any]]:
    if given is not None and not hasattr(given, "items"):
        raise EvidenceError(f"{what} must be a mapping such as {{'alarm': ...}}, not {given!r}")
    return () if given is None else list(given.items())


def observations(
    diagram: Diagram, given: Evidence | None, what: str
) -> tuple[dict[Any, Any], dict[Any, int]]:
    values: dict[Any, Any] = {}
    states: dict[Any, int] = {}
    for name, value in _items(given, what):
        key, event = subject(diagram, name)
        state, plain = read_state(event, value)
        if states.setdefault(key, state) != state:
            raise EvidenceError(f"{event.name!r} is given twice, as {values[key]!r} and {plain!r}")
        values[key] = plain
    return values, states


def _ask(source: Source, diagram: Diagram, evidence: Evidence) -> Contribution:
    found = source(diagram, dict(evidence)) if callable(source) else None
    if not isinstance(found, Contribution):
        raise EvidenceError(
            f"a source takes (diagram, evidence) and returns a Contribution; {source!r} does not"
        )
    return found


def _state_weights(event: Event, value: Any) -> list[float]:
    weights: list[Any]
    if isinstance(value, Mapping):
        given = {read_state(event, state)[0]: weight for state, weight in value.items()}
        if len(given) != event.size or len(value) != event.size:
            states = ", ".join(map(repr, event.states or (False, True)))
            raise EvidenceError(f"the likelihood of {event.name!r} needs one weight for each of {states}")
        weights = [given[state] for state in range(event.size)]
    elif event.states:
        raise EvidenceError(f"{event.name!r} has states: give its likelihood as a weight for each of them")
    else:
        weights = [0.0, 1.0] if value == math.inf else [1.0, value]
    for weight in weights:
        if isinstance(weight, bool) or not isinstance(weight, Real) or not 0 <= float(weight) < math.inf:
            raise EvidenceError(
                f"the likelihood of {event.name!r} must be a number, 0 or more, not {weight!r}"
            )
    return [float(weight) for weight in weights]
