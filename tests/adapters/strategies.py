"""Diagrams with awkward names, and comparisons of answers, for the tests of every format."""

import itertools

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st

import causalkit as ck
from causalkit.model import AtLeast, Compare, Diagram, Gate
from tests.oracle import random_diagram

AWKWARD = [
    *[
        "pump",
        "Pump",
        "PUMP ",
        "pump.",
        "a  b",
        "a b",
        "if",
        "IF x THEN y",
        "wear and tear",
        "2 of",
        "2 OF (a)",
    ],
    *[
        "with",
        "x with y",
        "cf",
        "CF=1",
        "x 0.9",
        "leak",
        "Pr",
        "1",
        "1.0",
        "-3",
        "5%",
        "true",
        "yes",
        "NA",
        "none",
    ],
    *["line\nbreak", "tab\t", '"', "'", "'=a", "\\", "\\n", "#1", "=1+1", "@x", "+", "-", "?", "P-101: trip"],
    *[
        "泵磨损",
        "ＩＦ",
        "（x）",
        "“q”",
        "\x00",
        "\ud800",
        "\u2028x",
        "\ufeffx",
        "<b>&amp;",
        "%41",
        "a--b",
        "a;b",
        "é",
    ],
    *["table1", "default", "variable", "cause", "effect", "fail", "_x000D_"],
]
NAMES = st.sampled_from(AWKWARD) | st.text(min_size=1, max_size=6).filter(str.strip)


def quick(examples):
    return settings(
        max_examples=examples,
        derandomize=True,
        database=None,
        phases=[Phase.generate],
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )


@st.composite
def diagrams(draw):
    """A random diagram with awkward names, states and labels, a cost, and events with no prior or links."""
    plain = random_diagram(draw(st.integers(0, 10**6)), rare=draw(st.booleans()))
    *names, lone, unknown = draw(st.lists(NAMES, min_size=9, max_size=9, unique=True))
    diagram = renamed(plain, names, draw(st.lists(NAMES, min_size=3, max_size=3, unique=True)), draw(NAMES))
    diagram.add_basic(lone)
    diagram.add_link(Compare(unknown, "<", -2.5e-7) if draw(st.booleans()) else unknown, "last", 0.1 + 0.2)
    diagram.add_cost(draw(st.sampled_from([*names[:2], unknown])), 1234.5)
    return diagram


def renamed(plain, names, states, label):
    name = dict(zip(plain.events, names, strict=False))
    state = dict(zip(["ok", "open", "shut", "none", "light", "severe"], itertools.cycle(states)))

    def condition(old):
        if isinstance(old, Gate):
            return type(old)(*[old.k] if isinstance(old, AtLeast) else [], *map(condition, old.inputs))
        if isinstance(old, Compare):
            return Compare(name[old.event], old.operator, state.get(old.value, old.value))
        return name.get(old)

    diagram = Diagram()
    for old, event in plain.events.items():
        if event.states and not event.cuts:
            diagram.add_states(name[old], map(state.get, event.states))
    for what, chance in plain.priors.items():
        diagram.add_prior(condition(what), chance)
    for link in plain.links:
        strength = link.strength
        if isinstance(strength, dict):
            strength = {state[old]: chance for old, chance in strength.items()}
        diagram.add_link(condition(link.cause), name[link.effect], strength, link.label + label)
    return diagram


def assert_same(found, diagram):
    assert found == diagram
    assert set(found.priors.items()) == set(diagram.priors.items())
    assert {link.label for link in found.links} == {link.label for link in diagram.links}


def assert_answers(diagram, expected, evidence=None, rel=1e-9):
    found = ck.query(diagram, evidence, targets=list(expected), method="exact")
    for name, value in expected.items():
        assert found[name] == pytest.approx(value, rel=rel, abs=1e-300 if evidence is None else 1e-12), name


def reloaded(diagram, path):
    ck.save(diagram, path)
    return ck.load(path)
