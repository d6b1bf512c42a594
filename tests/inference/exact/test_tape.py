"""Many rows at once give what each gives alone."""

import numpy as np
import pytest

import causalkit as ck
from causalkit.inference import Evaluator, Scenarios
from causalkit.inference.exact import planning, tape

RULES = """
States(valve) = ok, slow, shut
Pr(valve = slow) = 0.1; Pr(valve = shut) = 0.05
Pr(a) = 0.1; Pr(b) = 0.2; Pr(c) = 0.3
IF 2 OF (a, b, c) THEN trip (CF=0.9)
IF a XOR valve = shut THEN noise (CF=0.7)
IF valve != ok AND NOT b THEN trip (CF=0.5)
IF trip AND noise THEN alarm
Leak(noise) = 0.01
"""


@pytest.fixture
def traced(monkeypatch):
    calls, real = [], tape.Tape.run
    monkeypatch.setattr(tape.Tape, "run", lambda *given: calls.append(1) or real(*given))
    return calls


def random_rows(table, count):
    rows = np.random.default_rng(0).random((count, len(table.values))) ** 3 * (table.values > 0)
    return rows / np.add.reduceat(rows, table.first[:-1], axis=1)[:, table.owner]


@pytest.mark.parametrize("gradient", [False, True])
def test_rows_together_agree_with_rows_alone(traced, gradient):
    plant = ck.parse_rules(RULES).snapshot
    rows, rng = random_rows(plant.parameters, 37), np.random.default_rng(1)
    rows[3, plant.parameters.columns("a")] = 1, 0
    weights = [{"alarm": [0, 1], "valve": rng.random(3).tolist()} for _ in rows]
    weights[5] = {"alarm": [0, 1], "valve": [0, 0, 0]}
    [batch] = Evaluator(plant).batches(
        Scenarios.of(plant, [{"alarm": [0, 1], "valve": [0.5] * 3}]), list(plant.events), gradient=gradient
    )
    stacked = batch.prepared.layout.stacked(weights)
    together = batch.prepared.run(stacked, rows)
    assert traced and together.log_evidence[5] == -np.inf
    for at in range(len(rows)):
        alone = batch.prepared.run(stacked[at : at + 1], rows[at : at + 1])
        assert together.mean[at] == pytest.approx(alone.mean[0], rel=1e-12, abs=0)
        assert together.log_evidence[at] == pytest.approx(alone.log_evidence[0], rel=1e-12)
        assert not gradient or together.ratios[at] == pytest.approx(alone.ratios[0], rel=1e-9)


@pytest.mark.parametrize("given", [{}, {"noise": [0, 1]}])
def test_a_decision_diagram_runs_in_lanes_too(traced, monkeypatch, given):
    plant = ck.parse_rules(
        "IF 2 OF (a(0.1), b(0.2), c(0.3)) OR alarm THEN trip (CF=0.9)\n"
        "IF a XOR d(0.4) THEN noise (CF=0.7)\nIF trip AND noise THEN alarm"
    ).snapshot
    rows = Scenarios.of(plant, [given], random_rows(plant.parameters, 40))
    expected = Evaluator(plant).evaluate(rows, ["trip", "alarm"])
    monkeypatch.setattr(planning._Planner, "eliminate", lambda *_: [])
    monkeypatch.setattr(planning.Subsets, "of", lambda *_: None)
    assert not traced
    found = Evaluator(plant).evaluate(rows, ["trip", "alarm"])
    assert traced and found.mean == pytest.approx(expected.mean, rel=1e-9)
    assert found.log_evidence == pytest.approx(expected.log_evidence, rel=1e-9)


def test_underflow_is_left_to_the_scaled_passes(traced):
    plant = ck.parse_rules("IF a(0.5) AND b(0.5) AND c(0.5) THEN top\nIF d(0.5) THEN top (CF=0.5)").snapshot
    p = np.logspace(-1, -200, 40)
    rows = np.tile(plant.parameters.values, (len(p), 1))
    for name in "abc":
        rows[:, plant.parameters.columns(name)] = np.stack([1 - p, p], axis=1)
    given = [{"top": [0, 1], "d": [1, 0]}]
    found = Evaluator(plant).evaluate(Scenarios.of(plant, given, rows), ["a"])
    assert traced and found.log_evidence == pytest.approx(3 * np.log(p) + np.log(0.5))
    assert (found.mean == 1).all()


@pytest.mark.parametrize("count", [3, 50])
def test_only_the_columns_that_vary_need_be_given(count):
    plant = ck.parse_rules("IF a(0.5) OR b(0.25) THEN top (CF=0.8)").snapshot
    p, span = np.linspace(0, 1, count), plant.parameters.columns("a")
    prepared = Evaluator(plant).prepare([], ["top"])
    found = prepared.run(np.ones((1, 0)), np.stack([1 - p, p], axis=1), np.arange(span.start, span.stop))
    assert found.mean[:, 0] == pytest.approx(0.8 * (1 - 0.75 * (1 - p)))


@pytest.mark.parametrize("rare", [0.1, 1e-7, 1e-20, 1e-140])
def test_a_loop_runs_in_lanes_and_knows_its_error(monkeypatch, rare):
    """The signed sum cancels to `rare` squared: within two words, beyond them, and into underflow."""
    plant = ck.parse_rules(
        f"IF x({rare}) THEN a (CF=0.3)\nIF a THEN b (CF=0.7)\nIF b THEN c (CF={rare})\nIF c THEN a (CF=0.9)\n"
        f"IF b AND c THEN d (CF=0.6)\nIF d THEN b (CF=0.2)\nIF y({rare}) THEN b (CF=0.1)"
    ).snapshot
    calls, real = [], tape.Tape.run_signed
    monkeypatch.setattr(tape.Tape, "run_signed", lambda *given: calls.append(1) or real(*given))
    prepared = Evaluator(plant).prepare(["x", "y", "d"], ["x", "a", "c"])
    weights = np.random.default_rng(0).random((35, 6))
    weights[:3] = [1, 1, 1, 1, 0, 1], [1, 0, 1, 0, 0, 1], [0, 1, 1, 1, 0, 1]
    together = prepared.run(weights)
    assert calls and together.log_evidence[1] == -np.inf
    reaches = 0.31 * rare - 0.021 * rare**2
    assert together.log_evidence[0] == pytest.approx(np.log(reaches * rare * 0.6), abs=1e-9)
    for at in range(5):
        alone = prepared.run(weights[at : at + 1])
        assert together.mean[at] == pytest.approx(alone.mean[0], rel=1e-9, abs=1e-15)
        assert together.log_evidence[at] == pytest.approx(alone.log_evidence[0], abs=1e-9)
