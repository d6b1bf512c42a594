import json
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from scipy import integrate, stats

import causalkit as ck
from causalkit import Onset
from causalkit.inference.timed import sampling
from tests.timed_oracle import random_case

RING = ck.example("air-ring")
FLOOD = {"B tripped": Onset(12, 13), "A flow low": Onset(26, 27), "C tripped": Onset(55, 56)}


def delay(median):
    return stats.lognorm(np.log(2) / stats.norm.ppf(0.95), scale=median)


@pytest.mark.parametrize("seed", [2, 3, 4, 6, 7, 9, 11, 14])
def test_random_diagrams_agree_with_rejection_sampling(seed):
    diagram, evidence, likelihood, ahead, expected, kept = random_case(seed, 30_000)
    found = ck.query(diagram, evidence, likelihood=likelihood, now=0, ahead=ahead, tolerance=0.04)
    for name, states in expected.items():
        for state, probability in enumerate(states):
            _, low, high = found.belief(name, state)
            slack = 3 * np.sqrt((probability * (1 - probability) + 1 / kept) / kept)
            assert low - slack <= probability <= high + slack, (name, state)


def test_the_gap_between_two_alarms_tells_their_cause_as_a_closed_form_says():
    plant = ck.parse_rules("""
        Mission = 1000 h
        Pr(a) = 1e-6, Pr(b) = 1e-6
        IF a THEN x (CF=1, delay=10 s)
        IF a THEN y (CF=1, delay=40 s)
        IF b THEN x (CF=1, delay=20 s)
        IF b THEN y (CF=1, delay=20 s)
    """)
    a, b = (
        integrate.trapezoid(delay(x).pdf(ages := np.linspace(0, 300, 3000)) * delay(y).pdf(ages + 15), ages)
        for x, y in [(10, 40), (20, 20)]
    )
    low, high = ck.query(plant, {"x": Onset(0), "y": Onset(15)}, now=100).interval("a")
    assert low <= a / (a + b) <= high <= low + 0.02


@pytest.fixture
def particles(monkeypatch):
    """The sizes of the streams that were run."""
    sizes, run = [], sampling.run_stream
    monkeypatch.setattr(sampling, "run_stream", lambda *given: sizes.append(given[-1].size) or run(*given))
    return sizes


@pytest.mark.parametrize("first", [{"x": Onset(0)}, {"a": Onset(-1)}])
def test_slow_links_after_a_quick_one_take_few_particles(first, particles):
    plant = ck.parse_rules("""
        Mission = 1000 s
        IF a(0.1) THEN x (CF=1, delay=1 s)
        IF x THEN quick (CF=1, delay=1 s)
        IF quick THEN slow (CF=1, delay=100 s)
        IF slow THEN y (CF=1, delay=200 s)
        IF b(0.5) THEN y (CF=1, delay=1 s)
    """)
    rng = np.random.default_rng(0)
    lags = sum(delay(median).rvs(50_000, rng) for median in (1, 100, *[1] * ("a" in first)))
    gap = 500 + ("a" in first) - lags
    # Either x leads to y before b does, or b comes first. b may also come later, and have no effect.
    by_x, by_b = delay(200).pdf(gap).mean(), delay(200).sf(gap).mean() * 0.5 / 1000
    late = 0.5 * 0.101
    expected = (by_b + by_x * late) / (by_b + by_x * (0.5 + late))
    low, high = ck.query(plant, first | {"y": Onset(500)}, now=600, tolerance=0.03).interval("b")
    assert low <= expected <= high and sum(particles) < 15_000


def test_the_hidden_failure_behind_a_silent_switch_takes_few_particles(particles):
    plant = ck.parse_rules("""
        IF a(0.01) OR b(0.01) THEN low (CF=1, delay=10 s)
        FOR s IN (A, B, C)
            IF low AND NOT {s} stuck(0.03) THEN {s} made (CF=0.999, delay=1 s)
        END
    """)
    seen = {"A made": Onset(0, 1), "B made": Onset(0, 1), "C made": False}
    low, high = ck.query(plant, seen, now=60, tolerance=0.03).interval("C stuck")
    assert low <= 0.03 / (0.03 + 0.97 * 0.001) <= high and sum(particles) < 15_000


def test_a_forecast_counts_the_time_that_has_passed():
    plant = ck.parse_rules("IF a(0.1) THEN x (CF=0.8, delay=60 s)")
    engine = ck.compile(plant, ["a", "x"], "x")
    found = engine.query({"a": Onset(0), "x": False}, now=50, ahead=timedelta(seconds=30))
    before, after = 0.8 * delay(60).cdf([50, 80])
    assert found["x"] == pytest.approx((after - before) / (1 - before), abs=0.01)


def test_an_instant_stamp_behind_a_gate_finds_the_hidden_failure():
    plant = ck.parse_rules("""
        Pr(duty) = 0.01, Pr(standby) = 1e-4, Pr(surge) = 1e-4
        IF duty THEN stopped (CF=1, delay=2 s)
        IF stopped AND standby THEN no flow (CF=1, delay=30 s)
        IF surge THEN no flow (CF=1, delay=30 s)
    """)
    found = ck.query(plant, {"stopped": Onset(0), "no flow": Onset(30)}, now=40, seconds=10)
    assert found["standby"] > 0.99 and found["surge"] < 0.01


def test_a_cause_that_needs_an_unlikely_delay_is_not_missed():
    """The fan alone explains both alarms only if the loop is very quick. The plant is symmetric."""
    plant = ck.parse_rules("""
        Mission = 600 s
        Pr(pump) = 0.2, Pr(fan) = 0.2
        IF pump THEN slow (CF=0.9, delay=20 s)
        IF fan THEN hot (CF=0.9, delay=20 s)
        IF slow THEN hot (CF=0.8, delay=60 s)
        IF hot THEN slow (CF=0.8, delay=60 s)
        IF slow THEN x (CF=0.95, delay=5 s)
        IF hot THEN y (CF=0.95, delay=5 s)
    """)
    found = ck.query(plant, dict.fromkeys("xy", Onset(-100, -85)), now=0, tolerance=0.01)
    assert found["pump"] == pytest.approx(found["fan"], abs=0.012)


def test_the_story_names_the_fault_its_time_its_paths_and_what_comes():
    start = datetime(2024, 3, 1, tzinfo=UTC)
    evidence = {name: Onset(start + timedelta(seconds=one.earliest)) for name, one in FLOOD.items()}
    found = ck.diagnose(RING, evidence, now=start + timedelta(seconds=60), tolerance=0.05)
    [cause], [coming] = found.story.causes, found.story.coming
    assert found.suspect == cause.fault == "A motor fault" and cause.probability > 0.9
    assert start - timedelta(seconds=90) < cause.earliest < cause.began < cause.latest < start
    assert str(cause.paths[0]) == "A motor fault -> A stopped -> B stopped -> B tripped"
    assert cause.alarms == tuple(FLOOD) and coming.event == "air pressure low" and 150 < coming.seconds < 230
    assert json.loads(json.dumps(found.to_dict()))["story"]["causes"][0]["fault"] == cause.fault
    assert "What may come next" in repr(found) and "began" in found._repr_mimebundle_()["text/html"]


def test_an_alarm_long_before_the_others_is_put_down_to_a_leak():
    plant = ck.parse_rules("IF a(0.01) THEN x (CF=0.99)\nIF a THEN y (CF=0.99)\nLeak(z) = 0.1\nIF y THEN z")
    found = ck.diagnose(plant, {"z": Onset(-5000), "x": Onset(0), "y": Onset(9)}, now=10, tolerance=0.05)
    assert found.story.unexplained == ("z",) and found.story.causes[0].alarms == ("x", "y")


def test_a_reading_is_timed_at_each_threshold_and_on_either_side(tmp_path):
    tank = ck.parse_rules("""
        IF hole(0.1) THEN level < 20 % (CF=0.9, delay=100 s), < 5 % (CF=0.3)
        IF inlet stuck(0.2) THEN level > 90 % (CF=1, delay=10 s)
        IF inlet stuck THEN noise (CF=1, delay=1 s)
        IF level < 20 % THEN alarm (CF=1, delay=2 s)
        Repair(hole) = 5
    """)
    found = ck.diagnose(
        tank, {"hole": Onset(0), "level": 50, "noise": False}, now=1, ahead=99, tolerance=0.02
    )
    assert found.posterior["level"]["< 5"] == pytest.approx(0.3 / 2, abs=0.02)
    assert {one.label for one in found.story.coming} == {"level < 20 %", "level < 5 %", "alarm"}
    found = ck.diagnose(
        tank, {ck.Compare("level", "<", 20): Onset(0), "alarm": Onset(2)}, now=5, tolerance=0.05
    )
    assert str(found.story.causes[0].paths[1]) == "hole -> level -> alarm"
    ck.write_report(found, tmp_path / "report.html")
    assert "What happened" in (tmp_path / "report.html").read_text("utf-8")


def test_the_picture_of_a_timed_answer_keeps_the_likely_fault():
    found = ck.query(RING, FLOOD, now=60, tolerance=0.1)
    part = ck.relevant(RING, posterior=found, limit=7)
    assert "A motor fault" in part.events and "C motor fault" not in part.events


def test_what_is_set_holds_from_the_start_and_a_seed_repeats():
    assert ck.query(RING, do={"A stopped": True}, now=0)["A flow low"] == pytest.approx(0.98, abs=0.01)
    first, second = (ck.backward(RING, FLOOD, now=60, tolerance=0.05, seed=3).to_dict() for _ in range(2))
    assert first == second


@pytest.mark.parametrize(
    ("evidence", "options", "error", "words"),
    [
        ({"x": Onset(1)}, {}, ck.EvidenceError, "needs now"),
        ({}, {"ahead": 5}, ck.EvidenceError, "give now"),
        ({"x": Onset(9)}, {"now": 5}, ck.EvidenceError, "after now"),
        ({"x": Onset(1)}, {"now": "2024-03-01 10:00"}, ck.EvidenceError, "cannot compare"),
        ({}, {"now": 0, "method": "gibbs"}, ck.EvidenceError, "particles"),
        ({}, {"method": "particles"}, ck.EvidenceError, "needs now"),
        ({"x": Onset(-1e6)}, {"now": 0}, ck.ImpossibleEvidence, "Mission of 24 h"),
        ({"x": Onset(5), "y": Onset(2)}, {"now": 9}, ck.ImpossibleEvidence, "y = began 2"),
        ({"x": False, "y": True}, {"now": 9}, ck.ImpossibleEvidence, "y = True"),
        ({"y": True}, {"now": 9, "tolerance": 1e-6, "seconds": 0.2}, ck.TooLarge, "seconds"),
    ],
)
def test_bad_questions_are_refused(evidence, options, error, words):
    plant = ck.parse_rules("IF a(0.1) OR b(0.1) THEN x (CF=0.9)\nIF x THEN y (CF=0.9)")
    with pytest.raises(error, match=words):
        ck.query(plant, evidence, **options)


def test_a_simulated_journal_has_the_diagrams_probabilities_and_delays():
    journal = ck.simulate(
        plant := ck.parse_rules("IF a(0.5) THEN x (CF=0.8, delay=60 s)"), 4000, journal=["a", "x"]
    )
    onsets = journal[journal.event == "raise"].pivot(index="mission", columns="tag", values="time")
    assert onsets["x"].count() / 4000 == pytest.approx(ck.query(plant)["x"], abs=0.025)
    assert (onsets["x"] - onsets["a"]).quantile([0.05, 0.95]).tolist() == pytest.approx([30, 120], rel=0.08)


def late_support(between, rare, leak):
    """`common` or `rare` upsets x, which raises some alarms. Only `rare` or leaks raise the six last."""
    plant, seen = ck.Diagram(), {"x": Onset(0)}
    for name, prior in (("common", 0.01), ("rare", rare)):
        plant.add_basic(name, prior)
        plant.add_link(name, "x", 0.9, delay=10)
    for at in range(between):
        plant.add_link("x", f"early {at}", 0.9, delay=30)
        seen[f"early {at}"] = Onset(20 + at % 20)
    for at in range(6):
        plant.add_link("rare", f"late {at}", 0.9, delay=300)
        plant.add_link(None, f"late {at}", leak)
        seen[f"late {at}"] = Onset(250 + 20 * at)
    return plant, seen


@pytest.mark.parametrize("between", [0, 60])
def test_a_rare_fault_that_late_alarms_prove_takes_the_first_alarm_too(between):
    found = ck.backward(*late_support(between, 1e-10, 1e-9), now=600, tolerance=0.05)
    assert found["rare"] > 0.99
    assert found["common"] < 0.02  # it is 0.001: the prior, times the chance that its link failed


@pytest.mark.parametrize("between", [0, 50])
def test_a_rare_fault_that_only_all_late_alarms_together_support_gets_its_share(between):
    ages, leak, prior = np.linspace(0, 100, 2000), 0.3, 4e-19
    late = [0.9 * (1 - leak) * delay(300).pdf(ages + 250 + 20 * at) for at in range(6)]
    rare = prior * integrate.trapezoid(delay(10).pdf(ages) * np.prod(late, axis=0), ages)
    expected = rare / (rare + 0.01 * (leak / 86400) ** 6)
    assert 0.2 < expected < 0.9
    low, high = ck.backward(*late_support(between, prior, leak), now=600, tolerance=0.05).interval("rare")
    assert low <= expected <= high
