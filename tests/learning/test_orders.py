import json
import math

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import causalkit as ck
from causalkit.cli import main
from tests.learning.orders import ALARMS, PLANT, draw_orders

MODEL = ck.parse_rules(PLANT)
TWO = ck.parse_rules("IF a(0.3) THEN x (CF=0.8)\nIF b(0.2) THEN x (CF=0.5)\nIF b THEN y")


def _orders(diagram, count, **options):
    return draw_orders(diagram, count, **options)[[*ALARMS, "fault"]]


def test_scores_equal_the_closed_form():
    orders = pd.DataFrame({"x": True, "fault": ["a", "a", "b", None]})
    a, b, both = 0.3 * 0.8 * 0.8, 0.7 * 0.2 * 0.5, 0.3 * 0.2 * 0.9
    named = (a + both / 2) / (a + b + both)
    score = ck.evaluate(TWO, orders)
    assert (score.top(1), score.top(2), score.unnamed) == (2 / 3, 1, 1)
    assert score.log_loss == pytest.approx(-(2 * math.log(named) + math.log(1 - named)) / 3)
    assert [tuple(vars(one).values()) for one in score.confusion] == [("b", "a", 1)]
    assert (score.worst[0].order, score.worst[0].abnormal) == (2, ("x",))
    assert score.top_interval(1)[0] < 2 / 3 < score.top_interval(1)[1]


def test_unknown_faults_and_impossible_orders_are_misses():
    orders = pd.DataFrame(
        {"x": [True, True, False], "y": [False, False, True], "fault": ["a", "gremlin", "a"]}
    )
    with pytest.warns(ck.ModelWarning, match="gremlin"):
        score = ck.evaluate(TWO, orders.assign(b=False))
    assert (score.top(3), score.unknown, score.impossible) == (1 / 3, ("gremlin",), 1)
    json.dumps(score.to_dict(), allow_nan=False)


@pytest.mark.parametrize(
    ("truth", "cell", "message"),
    [
        ("falt", "wear", "no column 'falt'"),
        ("fault", "valve = ajar", "row 0.*ajar"),
        ("fault", "heat", "names no fault"),
    ],
)
def test_bad_orders_are_refused(truth, cell, message):
    with pytest.raises(ck.EvidenceError, match=message):
        ck.evaluate(MODEL, pd.DataFrame({"heat alarm": [True], "fault": [cell]}), truth=truth)


@pytest.mark.parametrize("single", [False, True])
def test_a_correct_model_gets_no_suggestion(single):
    score = ck.evaluate(MODEL, _orders(MODEL, 2000, single=single))
    assert score.suggestions == score.contradicted == ()
    assert single or all(abs(one.observed - one.predicted) < 0.06 for one in score.calibration)


def test_missing_and_false_links_are_found():
    plant = MODEL.copy()
    plant.add_link("drift", "heat", 0.5)
    plant.add_link("heat", "low flow", 0.4)
    plant.set_strength(plant.link("friction", "noise alarm"), 0.3)
    score = ck.evaluate(MODEL, _orders(plant, 2000))
    found = {(one.cause, one.effect): one.strength for one in score.suggestions[:5]}
    assert found["drift", "heat"] == pytest.approx(0.5, abs=0.2)
    assert found["heat", "low flow"] == pytest.approx(0.4, abs=0.2)
    assert (score.contradicted[0].cause, score.contradicted[0].effect) == ("friction", "noise alarm")


def test_links_from_alarms_to_their_own_causes_do_not_crowd_out_a_weak_one():
    plant = MODEL.copy()
    plant.add_link("drift", "heat", 0.06)
    best = ck.evaluate(MODEL, _orders(plant, 4000)).suggestions[0]
    assert (best.cause, best.effect) == ("drift", "heat")


@pytest.mark.parametrize("single", [False, True])
def test_fit_allows_for_selection(single):
    start = MODEL.copy()
    start.set_strength(start.link("wear", "friction"), 0.3)
    start.set_strength(start.link("low flow", "heat"), 0.9)
    fitted = ck.fit(start, _orders(MODEL, 3000, single=single), truth="fault")
    assert fitted.link("low flow", "heat").strength == pytest.approx(0.5, abs=0.08)
    assert 0.6 < np.prod([fitted.priors[key] / p for key, p in MODEL.priors.items()]) ** 0.2 < 1.6
    fresh = _orders(MODEL, 3000, seed=1, single=single)
    assert ck.evaluate(fitted, fresh).log_loss < ck.evaluate(start, fresh).log_loss


def test_the_commands(tmp_path):
    model, table = str(tmp_path / "m.rules"), str(tmp_path / "o.csv")
    ck.save(MODEL, model)
    _orders(MODEL, 15).rename(columns={"fault": "found"}).to_csv(table, index=False)

    def run(command, *more):
        return CliRunner().invoke(main, [command, model, table, "--truth", "found", *more]).output

    assert "commonest fault" in run("evaluate")
    assert (
        json.loads(run("evaluate", "--json"))["orders"] == json.loads(run("fit", "--json"))["records"] == 15
    )
