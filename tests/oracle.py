"""The meaning of a diagram by brute force, sharing no code with the engines, and random diagrams."""

import itertools
import math
import operator
import random
from collections import defaultdict
from fractions import Fraction

import pytest

from causalkit.model import And, AtLeast, Compare, Diagram, ImpossibleEvidence, ModelError, Not, Or, Xor

COMPARE = {
    "=": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


def reading(event, state):
    """A value of a measurement that falls in the given state."""
    values = [cut.value for cut in event.cuts]
    candidates = sorted(value + step for value in values for step in (-1e-6, 0, 1e-6))
    passed = [sum(x > cut.value if cut.strict else x >= cut.value for cut in event.cuts) for x in candidates]
    return candidates[passed.index(state)]


def holds(diagram, condition, world):
    """Whether a condition is true in `world`, which gives each event's state as a number."""
    if condition is None:
        return True
    if isinstance(condition, str):
        return world[condition] == 1
    if isinstance(condition, Compare):
        event, state = diagram.events[condition.event], world[condition.event]
        if isinstance(condition.value, str):
            return COMPARE[condition.operator](state, event.states.index(condition.value))
        return COMPARE[condition.operator](reading(event, state), condition.value)
    count = sum(holds(diagram, item, world) for item in condition.inputs)
    if isinstance(condition, AtLeast):
        return count >= condition.k
    return {And: count == len(condition.inputs), Or: count > 0, Xor: count % 2 == 1, Not: count == 0}[
        type(condition)
    ]


def _causes(condition):
    if condition is None or isinstance(condition, str | Compare):
        return {getattr(condition, "event", condition)} - {None}
    return set().union(*map(_causes, condition.inputs))


def _outcomes(chances):
    """(state, exact probability), where the likeliest state takes what the others leave."""
    exact = [Fraction(chance) for chance in chances]
    top = exact.index(max(exact))
    exact[top] += 1 - sum(exact)
    return [(state, chance) for state, chance in enumerate(exact) if chance]


def _link_outcomes(event, strength):
    if event.states:
        chances = [Fraction(str(strength.get(state, 0))) for state in event.states[1:]]
    else:
        chances = [Fraction(str(strength))]
    return _outcomes([max(0, 1 - sum(chances)), *chances])


def worlds(diagram, do=None):
    """[(state of each event, exact probability)] over every joint state that can happen."""
    events = diagram.events
    forced = {name: state_number(events[name], value) for name, value in (do or {}).items()}
    links = [link for link in diagram.links if link.effect not in forced]
    above = {name: {name} for name in events}
    for _ in events:
        for link in links:
            above[link.effect] |= set().union(*(above[cause] for cause in _causes(link.cause)))
    strata = defaultdict(list)
    for link in links:
        strata[len(above[link.effect])].append(link)

    basics = [name for name, event in events.items() if event.basic and name not in forced]
    found = defaultdict(Fraction)
    for draw in itertools.product(*(_outcomes(events[name].prior) for name in basics)):
        world = (
            dict.fromkeys(events, 0) | forced | {n: state for n, (state, _) in zip(basics, draw, strict=True)}
        )
        found[tuple(world.values())] += math.prod(chance for _, chance in draw)
    for _, stratum in sorted(strata.items()):
        before, found = found, defaultdict(Fraction)
        for draw in itertools.product(
            *(_link_outcomes(events[link.effect], link.strength) for link in stratum)
        ):
            chance = math.prod(chance for _, chance in draw)
            occurring = [(link, state) for link, (state, _) in zip(stratum, draw, strict=True) if state]
            for states, weight in before.items():
                found[_spread(diagram, dict(zip(events, states, strict=True)), occurring)] += weight * chance
    return [(dict(zip(events, states, strict=True)), weight) for states, weight in found.items()]


def _spread(diagram, world, occurring):
    while rising := [(k, s) for k, s in occurring if world[k.effect] < s and holds(diagram, k.cause, world)]:
        world[rising[0][0].effect] = rising[0][1]
    return tuple(world.values())


def state_number(event, value):
    if event.cuts and not isinstance(value, str):
        return sum(value > cut.value if cut.strict else value >= cut.value for cut in event.cuts)
    return event.states.index(value) if event.states else int(value)


def weighed_worlds(diagram, evidence=None, likelihood=None, do=None):
    """`worlds`, each times the weight that the evidence gives it. Not normalised."""
    found = []
    for world, weight in worlds(diagram, do):
        for key, value in (evidence or {}).items():
            if isinstance(key, str):
                weight *= world[key] == state_number(diagram.events[key], value)
            else:
                weight *= holds(diagram, key, world) == value
        for key, value in (likelihood or {}).items():
            if isinstance(value, dict):
                weight *= Fraction(value[diagram.events[key].states[world[key]]])
            elif holds(diagram, key, world):
                weight *= Fraction(value)
        if weight:
            found.append((world, weight))
    return found


def posterior(diagram, evidence=None, likelihood=None, do=None):
    """(what `ck.query` should give for each event, log P(evidence)); (None, -inf) if that is impossible."""
    found = weighed_worlds(diagram, evidence, likelihood, do)
    total = sum(weight for _, weight in found)
    if not total:
        return None, -math.inf
    answer = {}
    for name, event in diagram.events.items():
        shares = [float(sum(w for world, w in found if world[name] == s) / total) for s in range(event.size)]
        answer[name] = dict(zip(event.states, shares, strict=True)) if event.states else shares[1]
    return answer, math.log(total.numerator) - math.log(total.denominator)


def random_diagram(seed, *, basics=3, effects=4, links=7, rare=False):
    """A small valid diagram that may use every construct. `rare` draws probabilities down to 1e-60."""
    rng = random.Random(seed)

    def chance():
        if rare and rng.random() < 0.6:
            return 10.0 ** -rng.choice([3, 6, 9, 17, 60])
        return rng.choice([1.0, 1.0, 0.0] + [round(rng.uniform(0.05, 0.95), 2)] * 9)

    def strength(name):
        if name not in graded:
            return chance()
        return {"light": chance() / 2, "severe": chance() / 2} if rng.random() < 0.7 else {"light": chance()}

    def condition(depth):
        if depth and rng.random() < 0.45:
            inputs = [condition(depth - 1) for _ in range(rng.choice([2, 2, 3, 4]))]
            kind = rng.choice([And, And, Or, Xor, Not, AtLeast, AtLeast])
            if kind is AtLeast:
                return AtLeast(rng.randint(1, len(inputs)), *inputs)
            return Not(inputs[0]) if kind is Not else kind(*inputs)
        name = rng.choice(names)
        if name in tests:
            return Compare(name, *rng.choice(tests[name]))
        return name

    diagram, tests = Diagram(), {}
    for name in (f"b{index}" for index in range(rng.randint(1, basics))):
        kind = rng.random()
        if kind < 0.15:
            diagram.add_states(name, ["ok", "open", "shut"])
            for state in ["open", "shut"]:
                diagram.add_prior(Compare(name, "=", state), chance() / 2)
            tests[name] = list(itertools.product(COMPARE, ["ok", "open", "shut"]))
        elif kind < 0.3:
            low, high = sorted([chance(), chance()])
            diagram.add_prior(Compare(name, ">", 80), high)
            diagram.add_prior(Compare(name, ">=", 95), low)
            tests[name] = [(">", 80), ("<=", 80), (">=", 95), ("<", 95)]
        else:
            diagram.add_basic(name, chance())
    inner = [f"x{index}" for index in range(rng.randint(1, effects))]
    names = [*diagram.events, *inner, *inner]
    graded = {name for name in inner if rng.random() < 0.2}
    for name in sorted(graded):
        diagram.add_states(name, ["none", "light", "severe"])
        tests[name] = [*itertools.product(COMPARE, ["none", "light", "severe"]), *[(">=", "light")] * 9]
    for index, name in enumerate([*inner, *rng.choices(inner, k=rng.randint(0, max(0, links - len(inner))))]):
        for _ in range(20):
            trial = diagram.copy()
            try:
                cause = None if rng.random() < 0.1 else condition(2)
                trial.add_link(cause, name, strength(name), f"r{index}")
                trial.validate()
            except ModelError:
                continue
            diagram = trial
            break
        else:
            diagram.add_link(next(iter(diagram.priors)), name, strength(name), f"r{index}")
    return diagram


def random_query(diagram, seed):
    """Keyword arguments for `ck.query` and `posterior`. The evidence may be impossible."""
    rng = random.Random(seed)
    query = {"evidence": {}, "likelihood": {}, "do": {}}
    for name, event in diagram.events.items():
        kind = rng.choices(["evidence", "likelihood", "do", None], [4, 2, 1, 13])[0]
        if kind == "likelihood":
            weights = {state: rng.choice([0, 0.2, 1, 1, 3]) for state in event.states or ()}
            query[kind][name] = weights or rng.choice([0.1, 4.0, 30.0])
        elif kind:
            state = rng.randrange(event.size)
            query[kind][name] = (
                reading(event, state) if event.cuts else (event.states or (False, True))[state]
            )
    return query


def flat(posterior):
    """{(event, state): probability}"""
    states = {name: found if isinstance(found, dict) else {True: found} for name, found in posterior.items()}
    return {(name, state): chance for name, found in states.items() for state, chance in found.items()}


def assert_exact(diagram, query, ask):
    """`ask()` gives what enumeration does, to nine digits, or rightly finds the evidence impossible."""
    expected, log_evidence = posterior(diagram, **query)
    if expected is None:
        with pytest.raises(ImpossibleEvidence):
            ask()
        return
    found = ask()
    floor = 1e-12 if query.get("evidence") or query.get("likelihood") else 1e-300
    assert flat(found) == pytest.approx(flat({name: expected[name] for name in found}), rel=1e-9, abs=floor)
    assert found.log_evidence == pytest.approx(log_evidence, abs=1e-9)
