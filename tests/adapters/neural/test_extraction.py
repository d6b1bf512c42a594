import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, PolynomialFeatures, StandardScaler

import causalkit as ck
from causalkit.adapters.neural import DataError, NeuralExpert
from causalkit.adapters.neural.logic import simplified
from causalkit.adapters.neural.strengths import fit_strengths

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def gates(condition):
    if hasattr(condition, "inputs"):
        yield type(condition)
        for part in condition.inputs:
            yield from gates(part)


def given(network, **settings):
    return NeuralExpert(
        **{"extraction": "mofn", "effort": 0.1, "random_state": 0, **settings}, network=network
    )


@pytest.mark.parametrize("method", ["subset", "mofn", "rx", "refine"])
def test_each_method_reads_a_network_made_by_hand(switches, method):
    # One unit counts three of a to e, the other copies f, and the output needs the first without the second.
    first = np.array([[10.0, 0]] * 5 + [[0, 10.0]])
    network = ([first, [[10.0], [-10.0]]], [[-25, -5], [-5]])
    y = (switches[list("abcde")].sum(axis=1) >= 3) & ~switches.f
    expert = given(network, extraction=method).fit(switches, y)
    assert expert.extraction_ == method
    for part in ("network", "rules"):
        assert expert.predict(switches, using=part).tolist() == y.tolist()
    causes = [link.cause for link in expert.diagram_.links]
    assert len(set(causes)) == len(causes)
    assert (ck.AtLeast in {kind for cause in causes for kind in gates(cause)}) == (
        method in ("mofn", "refine")
    )
    if method != "refine":
        assert not expert.diagram_.events["unit 1"].basic
        assert expert.explain(switches[y].iloc[0]).covered


def test_rules_follow_a_given_network_and_not_the_labels(switches):
    copies_a = ([np.eye(6)[:, :1] * 10], [[-5]])
    expert = given(copies_a, extraction="auto").fit(
        switches, switches.a.to_numpy() & (switches.b | switches.c).to_numpy()
    )
    assert (expert.n_conditions_, expert.fidelity_) == (1, 1)
    assert expert.predict(switches, using="rules").tolist() == switches.a.tolist()


def test_exactly_two_of_six_from_two_thirds_of_the_cases(switches):
    y = switches.sum(axis=1) == 2
    seen = np.random.default_rng(0).choice(64, 120)
    expert = NeuralExpert("refine", effort=0.3, random_state=0).fit(switches.iloc[seen], y.iloc[seen])
    assert expert.predict(switches, using="rules").tolist() == y.tolist()
    assert expert.n_conditions_ == 12


@pytest.mark.parametrize("activation", ["relu", "tanh", "logistic"])
def test_a_fitted_pipeline_answers_as_it_did(table, unseen, activation):
    encoder = make_column_transformer(
        (OneHotEncoder(), ["valve", "noisy"]), (StandardScaler(), ["age", "temp (°C)"])
    )
    mlp = MLPClassifier((6, 5), activation=activation, solver="lbfgs", max_iter=40, random_state=0)
    pipeline = make_pipeline(encoder, mlp).fit(*table)
    expert = clone(given(pipeline, extraction="refine")).fit(*table)
    assert expert.predict_proba(unseen[0], using="network") == pytest.approx(
        pipeline.predict_proba(unseen[0]), abs=1e-8
    )
    assert np.mean(expert.predict(unseen[0], using="rules") == pipeline.predict(unseen[0])) > 0.9


@pytest.mark.parametrize("as_given", [pd.DataFrame.copy, lambda frame: frame.to_numpy(float)])
def test_a_fitted_mlp_on_dummies_answers_as_it_did(table, as_given, tmp_path):
    X, y = table[0], table[1] == "blocked"
    dummies = as_given(pd.get_dummies(X))
    mlp = MLPClassifier((5,), solver="lbfgs", max_iter=150, random_state=0).fit(dummies, y)
    given(mlp).fit(X, y).save(tmp_path / "saved")
    expert = NeuralExpert.load(tmp_path / "saved")
    assert expert.predict_proba(X, using="network") == pytest.approx(mlp.predict_proba(dummies), abs=1e-8)
    assert expert.teach(X[:1], ~y[:1]).predict(X[:1], using="network") == [not y[0]]


def test_networks_that_do_not_fit_are_refused(switches):
    y = switches.a.to_numpy()
    products = make_pipeline(PolynomialFeatures(), MLPClassifier((2,), max_iter=1)).fit(switches, y)
    for network, message in [
        (MLPClassifier(), "must be a fitted"),
        (([np.ones((5, 1))], [[0]]), "5 inputs"),
        (([np.ones((6, 2)), np.ones((3, 1))], [[0, 0], [0]]), "do not chain"),
        (([np.ones((6, 3))], [[0, 0, 0]]), "3 output units"),
        (([np.ones((6, 1))], [[0]], "step"), "unknown activation"),
        (products, "more than scale"),
    ]:
        with pytest.raises(DataError, match=message):
            given(network).fit(switches, y)


def test_needless_comparisons_go():
    low, high = ck.Compare("a", "<=", 5), ck.Compare("a", "<=", 10)
    red, not_blue = ck.Compare("c", "=", "red"), ck.Compare("c", "!=", "blue")
    assert simplified(ck.And(high, low, red, not_blue, "x", "x")) == ck.And(low, red, "x")
    assert simplified(ck.Or(high, low, red, not_blue)) == ck.Or(high, not_blue)


def test_fitted_strengths_are_those_that_made_the_rows():
    rng = np.random.default_rng(0)
    true = np.array([[0.3, 0.7, 0.0], [0.2, 0.2, 0.6], [0.85, 0.1, 0.05]])
    fired = np.c_[rng.random((20_000, 2)) < 0.4, np.ones(20_000, bool)]
    yields = np.array([rng.choice(3, 20_000, p=chances) for chances in true]).T
    found = fit_strengths(fired[:, :2], np.array([1, 2]), (yields * fired).max(axis=1), np.ones(20_000), 3)
    assert found == pytest.approx(true, abs=0.02)
