import pytest

import causalkit as ck
from causalkit.adapters.fuzzy import FuzzyReading, Ramp, Trapezoid

DIAGRAM = ck.parse_rules("""
Pr(hot) = 0.2
States(level) = normal, low, high
Pr(level = low) = 0.1, Pr(level = high) = 0.3
IF hot THEN alarm (CF=0.5)
""")


def test_memberships():
    assert [Ramp(70, 90)(x) for x in (0, 75, 200)] == [0, 0.25, 1]
    assert [Trapezoid(0, 2, 3, 7)(x) for x in (-1, 1, 2.5, 6, 7)] == [0, 0.5, 1, 0.25, 0]
    assert [Trapezoid(1, 1, 2, 2)(x) for x in (0.9, 1, 2, 2.1)] == [0, 1, 1, 0]


@pytest.mark.parametrize(("value", "hot"), [(85, 0.15 / 0.35), (80, 0.2), (99, 1), (0, 0), (None, 0.2)])
def test_a_degree_is_a_likelihood(value, hot):
    post = ck.forward(DIAGRAM, sources=[FuzzyReading("Hot", value, Ramp(70, 90))])
    assert post["alarm"] == pytest.approx(hot / 2)


def test_the_state_left_out_takes_the_rest():
    reading = FuzzyReading("level", 17.5, {"low": Ramp(20, 10), "high": Ramp(80, 90)})
    assert ck.query(DIAGRAM, sources=[reading])["level"] == pytest.approx(
        {"normal": 0.45 / 0.475, "low": 0.025 / 0.475, "high": 0}
    )


def test_an_observation_overrides_the_reading():
    post = ck.query(DIAGRAM, {"hot": True}, sources=[FuzzyReading("hot", 0, Ramp(70, 90))])
    assert post["alarm"] == pytest.approx(0.5) and "not used" in post.contributions[0].note


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Ramp(1, 1), "two different"),
        (lambda: Trapezoid(1, 3, 2, 4), "rising order"),
        (lambda: FuzzyReading("hot", "85", Ramp(0, 1)), "must be a number"),
        (lambda: FuzzyReading("hot", 85, abs), "from 0 to 1"),
        (lambda: FuzzyReading("level", 85, Ramp(0, 1)), "for each"),
        (lambda: FuzzyReading("level", 85, {"low": Ramp(0, 1)}), "only one state"),
    ],
)
def test_mistakes_are_named(make, message):
    with pytest.raises(ck.EvidenceError, match=message):
        ck.query(DIAGRAM, sources=[make()])
