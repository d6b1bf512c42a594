import random

import pytest

import causalkit as ck
from tests import oracle


def plant():
    diagram = ck.Diagram()
    diagram.add_basic("wear", 0.1)
    diagram.add_basic("valve", {"ok": 0.7, "open": 0.2, "shut": 0.1})
    diagram.add_link(ck.Or("wear", ck.Compare("valve", "=", "shut")), "low flow", 0.9)
    diagram.add_link("low flow", "heat", 0.5)
    diagram.add_leak("heat", 0.01)
    return diagram


@pytest.mark.parametrize("seed", range(30))
def test_the_order_of_statements_does_not_count(seed):
    diagram, twin = oracle.random_diagram(seed), ck.Diagram()
    graded = [event for event in diagram.events.values() if event.states and not event.cuts]
    statements = [
        *((twin.add_states, event.name, event.states) for event in graded),
        *((twin.add_prior, *item) for item in diagram.priors.items()),
        *((twin.add_link, link.cause, link.effect, link.strength, link.label) for link in diagram.links),
    ]
    random.Random(seed).shuffle(statements)
    for state, *arguments in statements:
        state(*arguments)
    assert twin == diagram
    twin.add_link(diagram.links[0].cause or "x0", "another")
    assert twin != diagram


def test_conditions_compare_by_meaning():
    assert ck.And("a", ck.And("b", "c")) == ck.And("c", "b", "a") == ck.AtLeast(3, "a", "b", "c")
    assert ck.Not(ck.Not("a")) == "a"
    assert ck.Not(ck.Compare("t", ">", 80)) == ck.Compare("t", "<=", 80.0)
    assert ck.And("a", "b") != ck.Or("a", "b")
    assert ck.Xor("a", "a", "b") != ck.Xor("a", "b")


def test_edits_show_in_the_answers():
    diagram = plant()
    original = diagram.copy()
    diagram.set_prior("wear", 0.5)
    diagram.set_prior("valve", {"shut": 0.2})
    diagram.set_strength(diagram.link("low flow", "heat"), 1)
    diagram.remove_link(diagram.link(None, "heat"))
    assert ck.query(diagram)["heat"] == pytest.approx(0.6 * 0.9)
    diagram.remove_event("heat")
    assert list(diagram.events) == ["wear", "valve", "low flow"]
    assert original == plant()


def test_a_refused_edit_changes_nothing():
    diagram = plant()
    for edit in (
        lambda: diagram.set_prior("wear", 2),
        lambda: diagram.set_prior("valve", {"ajar": 0.1}),
        lambda: diagram.set_strength(diagram.link("low flow", "heat"), -1),
        lambda: diagram.add_leak("heat", 0.2),
        lambda: diagram.add_link("low flow", "heat", 0.5),
        lambda: diagram.add_basic("wear", 0.3),
    ):
        with pytest.raises(ck.ModelError):
            edit()
        assert diagram == plant()


def test_a_loop_through_not_is_printed_event_by_event():
    diagram = ck.parse_rules("Pr(b)=0.5\nIF heat THEN fan\nIF fan THEN cool")
    diagram.add_link(ck.And("b", ck.Not("cool")), "heat")
    with pytest.raises(ck.ModelError, match="cool -> heat -> fan -> cool"):
        diagram.validate()


@pytest.mark.parametrize(
    ("condition", "rises"),
    [
        (ck.Compare("damage", ">=", "light"), True),
        (ck.Compare("damage", "!=", "none"), True),
        (ck.Compare("damage", "=", "severe"), True),
        (ck.Not(ck.And(ck.Compare("damage", "<", "severe"), "b")), True),
        (ck.Compare("damage", "=", "light"), False),
        (ck.Compare("damage", "<=", "light"), False),
        (ck.Xor(ck.Compare("damage", "=", "severe"), "b"), False),
    ],
)
def test_a_loop_needs_conditions_that_stay_true(condition, rises):
    diagram = ck.parse_rules("Pr(b)=0.5\nStates(damage) = none, light, severe\nIF heat THEN damage = severe")
    diagram.add_link(condition, "heat")
    if rises:
        assert [set(loop) for loop in diagram.loops] == [{"damage", "heat"}]
    else:
        with pytest.raises(ck.ModelError, match="has no meaning"):
            diagram.validate()


def test_probabilities_are_completed_as_they_were_typed():
    events = ck.parse_rules(
        "States(v) = a, b, c\nPr(v = b) = 0.7, Pr(v = c) = 0.3\nPr(sure) = 0.999999999999\n"
        "Pr(t < 0) = 1e-30, Pr(t < 5) = 3e-30, Pr(t > 90) = 1e-40"
    ).events
    assert events["v"].prior == (0, 0.7, 0.3)
    assert events["sure"].prior[0] == 1e-12
    assert events["t"].prior == (1e-30, 2e-30, 1, 1e-40)
    assert events["t"].states == ("< 0", "[0, 5)", "[5, 90]", "> 90")
    assert [events["t"].state_of(reading) for reading in (-1, 0, 5, 90, 90.1)] == [0, 1, 2, 2, 3]


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ("Pr(t > 80) = 0.1\nPr(t > 95) = 0.2", "line 2.*higher threshold"),
        ("States(v) = a, b, c\nPr(v = b) = 0.7\nPr(v = c) = 0.4", "add up to 1.1"),
        ("States(v) = a, b\nIF v THEN x", "line 2.*not simply true or false"),
        ("IF a THEN x\nIF x > 3 THEN y", "line 2.*not a measurement"),
    ],
)
def test_contradictions_name_their_line(rules, message):
    with pytest.raises(ck.ModelError, match=message):
        ck.parse_rules(rules)


def test_a_cost_can_be_replaced():
    diagram = plant()
    diagram.add_cost("heat", 5)
    assert diagram.events["heat"].cost == 5
    diagram.set_cost("heat", 8)
    with pytest.raises(ck.ModelError, match="above 0"):
        diagram.set_cost("heat", 0)
    assert diagram.events["heat"].cost == 8
