import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import causalkit as ck
from causalkit.cli import main
from tests.learning.cascades import cascade, compared

CHAIN = """
IF a(0.2) THEN b (CF=0.7, delay=20 s)
IF c(0.3) AND b THEN d (CF={}, delay={} s)
IF b THEN e (CF=0.5, delay=100 s)
Leak(b) = 0.02
Leak(d) = 0.02
Leak(e) = 0.02
"""
PLANT = ck.parse_rules(CHAIN.format(0.8, 40))


def _journal(diagram, missions, names=None):
    return ck.simulate(diagram, missions, journal=list(names or diagram.events))


def test_a_looped_diagram_is_recovered_with_its_delays():
    diagram = cascade(20, 0)
    found = ck.discover(_journal(diagram, 2500))
    f1, ratios = compared(found, diagram)
    assert f1 > 0.93 and found.loops and np.quantile(abs(np.log(ratios)), 0.9) < np.log(1.5)
    assert (
        np.median(
            [abs(one.strength - diagram.link(one.cause, one.effect).strength) for one in found.support[:15]]
        )
        < 0.05
    )


def test_independent_alarms_get_no_links():
    rng = np.random.default_rng(0)
    journal = pd.DataFrame({"time": rng.uniform(0, 1e7, 4000), "tag": rng.choice(list("abcdef"), 4000)})
    found = ck.discover(journal)
    assert found.links == () and len(found.snapshot.faults) == 6


def test_units_do_not_cause_each_other_and_chatter_is_folded():
    times = 5000.0 * np.arange(50)
    rows = [
        (t + lag, tag, unit)
        for t in times
        for lag, tag, unit in [(0, "a", 1), (2, "a", 1), (9, "b", 1), (20, "c", 2)]
    ]
    (link,) = ck.discover(pd.DataFrame(rows, columns=["time", "tag", "unit"])).support
    assert (link.cause, link.effect, link.chances) == ("a", "b", 50) and link.delay[0] < 9 < link.delay[1]


def test_a_partial_model_is_kept_and_nothing_counts_twice():
    start = ck.parse_rules("IF a(0.2) THEN b (CF=0.6)\nIF c(0.3) AND b THEN d (CF=0.5)")
    found = ck.discover(_journal(PLANT, 1500), start)
    assert [(str(one.cause), one.effect) for one in found.links if one.cause][2:] == [("b", "e")]
    assert found.link("a", "b").strength == 0.6 and 8 < found.link("a", "b").delay[0] < 12
    hidden = ck.parse_rules("IF a(0.2) THEN b\nIF b THEN e")
    assert ck.discover(_journal(PLANT, 500, "ae"), hidden) == hidden


def test_fit_learns_delays_and_strengths_behind_a_gate():
    start, journal = ck.parse_rules(CHAIN.format(0.3, 400)), _journal(PLANT, 3000)
    link = ck.fit(start, journal).links[1]
    assert link.strength == pytest.approx(0.8, abs=0.1) and link.delay == pytest.approx((20, 80), rel=0.25)
    assert ck.fit(start, journal, fixed="d").links[1] == start.links[1]


@pytest.mark.parametrize(("missions", "stated"), [(1000, 40), (120, 7200)])
def test_a_link_far_slower_than_the_bursts_is_fitted(missions, stated):
    journal = _journal(ck.parse_rules(CHAIN.format(0.8, 7200)), missions)
    link = ck.fit(ck.parse_rules(CHAIN.format(0.8, stated)), journal).links[1]
    assert link.strength > 0.6 and link.delay == pytest.approx((3600, 14400), rel=0.4)


def test_a_link_far_slower_than_the_bursts_is_discovered():
    plant = ck.parse_rules("IF a(0.2) THEN b (delay=5 s)\nIF c(0.2) THEN d (CF=0.7, delay=2 h)\nIF b THEN e")
    assert ck.discover(_journal(plant, 500)).link("c", "d").delay == pytest.approx((3600, 14400), rel=0.3)


def test_a_link_that_always_fires_at_the_same_lag_is_nearly_certain():
    times = np.random.default_rng(0).integers(1000, 9000, 300).cumsum()
    journal = pd.DataFrame({"time": np.r_[times, times + 2], "tag": np.repeat(["a", "b"], 300)})
    assert ck.discover(journal).link("a", "b").strength > 0.99


def test_a_cause_just_before_the_record_closes_has_not_failed():
    rng = np.random.default_rng(0)
    first = rng.uniform(0, 1000, 400)
    time = np.r_[first, first + 400 * rng.lognormal(0, 0.1, 400)]
    journal = pd.DataFrame({"time": time, "tag": np.repeat(["a", "b"], 400), "unit": np.arange(800) % 400})
    assert ck.discover(journal[journal.time < 1000], window=1000).link("a", "b").strength > 0.95


@pytest.mark.parametrize(
    ("columns", "window"),
    [({"x": [1]}, None), ({"time": [1], "tag": ["a"]}, None), ({"time": [1, 2], "tag": ["a", "b"]}, -1)],
)
def test_bad_journals_are_refused(columns, window):
    with pytest.raises(ck.EvidenceError):
        ck.discover(pd.DataFrame(columns), window=window)


def test_the_command_writes_rules_with_their_support(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    _journal(PLANT, 400, "abe").to_csv("log.csv", index=False)
    (tmp_path / "known.csv").write_text("cause,effect\na,b\nb,e\n")
    result = CliRunner().invoke(
        main, ["discover", "log.csv", "-o", "d.rules", "--links", "known.csv", "--json"]
    )
    assert json.loads(result.output)["agreement"] == {"precision": 1, "recall": 1, "f1": 1, "baseline": 0.5}
    assert "# followed" in (tmp_path / "d.rules").read_text()
    assert ck.query(ck.load("d.rules"), {"b": True})["a"] > 0.7
    assert ck.parse_rules(CliRunner().invoke(main, ["discover", "log.csv"]).stdout) == ck.load("d.rules")
    assert "Delay(a -> b)" in CliRunner().invoke(main, ["fit", "d.rules", "log.csv", "--journal"]).output
    assert "pass --journal" in CliRunner().invoke(main, ["fit", "d.rules", "log.csv"]).output
