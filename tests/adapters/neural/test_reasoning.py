import numpy as np
import pandas as pd
import pytest

import causalkit as ck
from causalkit.adapters.neural import NeuralExpert, reasoning

UNCERTAIN = """
IF age >= 20 XOR noisy THEN worn (CF=0.6)
Leak(worn) = 0.1
IF 2 OF (worn, storm, VALVE = stuck open) THEN fault = blocked (CF=0.4), overheat (CF=0.2)
Pr(storm) = 0.3
IF age < 2 AND site != other THEN fault = none
"""
LOOP = """
States(wear) = low, some, high
IF age > 15 THEN wear = some (CF=0.5), high (CF=0.2)
IF wear >= some OR shaking THEN loose (CF=0.7)
IF loose THEN shaking (CF=0.5)
IF shaking THEN fault = blocked (CF=0.9)
"""


def fitted(table, **settings):
    return NeuralExpert(
        **{"extraction": "refine", "effort": 0.02, "hidden_layer_sizes": 5, "random_state": 0, **settings}
    ).fit(*table)


def assert_equal_to_queries(expert, X, tmp_path):
    X = X.astype(object).mask(np.random.default_rng(0).random(X.shape) < 0.35)
    ck.save(expert.diagram_, tmp_path / "saved.rules")
    saved = ck.load(tmp_path / "saved.rules")
    asked = [ck.query(saved, row.dropna().to_dict(), ["fault"])["fault"] for _, row in X.iterrows()]
    expected = pd.DataFrame(asked)[expert.classes_].to_numpy()
    assert expert.predict_proba(X, using="rules") == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("settings", [{}, {"extraction": "subset"}, {"rules": UNCERTAIN}, {"rules": LOOP}])
def test_rules_answer_as_a_query_on_the_saved_diagram(table, unseen, settings, tmp_path):
    assert_equal_to_queries(fitted(table, **settings), unseen[0][:15], tmp_path)


def test_rows_that_branch_too_much_go_to_the_engine(expert, unseen, tmp_path, monkeypatch):
    monkeypatch.setattr(reasoning, "_MAX_BRANCHES", 1)
    monkeypatch.setattr(reasoning, "_BATCH", 4)
    assert_equal_to_queries(expert, unseen[0][:15], tmp_path)


@pytest.mark.parametrize("label", ["none", "blocked", "overheat"])
def test_an_experts_rule_overrules_the_rest(table, unseen, label):
    expert = fitted(table, rules=f"IF Age > 25 THEN old\nIF old THEN fault = {label} (CF=0.9)")
    X, y = unseen
    old = X.age > 25
    for part in ("rules", "hybrid"):
        assert set(expert.predict(X[old], using=part)) == {label}
        assert np.mean(expert.predict(X[~old], using=part) == y[~old]) > 0.95
    assert [link.effect for link in expert.explain(X[old].iloc[0]).chain] == ["old", "fault"]


def test_an_experts_rules_as_text_file_or_diagram(table, tmp_path):
    text = "States(fault) = none, blocked\nIF age > 25 THEN fault = blocked"
    (tmp_path / "own.rules").write_text(text)
    first, *others = (
        fitted(table, rules=rules) for rules in (text, tmp_path / "own.rules", ck.parse_rules(text))
    )
    assert [other.diagram_ for other in others] == [first.diagram_] * 2


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ("IF agee > 3 THEN fault = none", "line 1: 'agee' is not a column.*did you mean 'age'"),
        ("\nIF noisy THEN fault = broken", "line 2: 'fault' has no state 'broken'"),
        ("IF age > 3 THEN noisy", "no rule can conclude it"),
        ("IF age THEN fault = none", "with a threshold"),
        ("IF valve > ok THEN fault = none", "have no order"),
        ("Leak(fault) = blocked (CF=0.1)", "fitted to the table"),
    ],
)
def test_mistakes_in_an_experts_rules(table, rules, message):
    with pytest.raises(ck.ModelError, match=message):
        fitted(table, rules=rules)
