import numpy as np
import pandas as pd
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import BernoulliNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

import causalkit as ck
from causalkit.adapters.alternatives import Alternatives
from causalkit.adapters.classifier import ClassifierEvidence
from causalkit.adapters.neural import NeuralExpert

DIAGRAM = ck.parse_rules("""
States(fault) = leak, wear
Pr(fault = wear) = 0.5
IF fault = wear THEN alarm (CF=0.8)
IF fault = leak THEN alarm (CF=0.4)
""")
# Nine leaks to one wear. A whine is three times as likely with wear, and independent of the alarm.
CASES = pd.DataFrame(
    [
        (alarm, whine, fault)
        for fault, count, p, q in (("leak", 1800, 0.4, 0.25), ("wear", 200, 0.8, 0.75))
        for alarm in (0, 1)
        for whine in (0, 1)
        for _ in range(round(count * (p if alarm else 1 - p) * (q if whine else 1 - q)))
    ],
    columns=["alarm", "whine", "fault"],
)
X, Y = CASES[["whine"]], CASES["fault"]


@pytest.mark.parametrize(
    ("model", "options"),
    [
        (BernoulliNB(), {}),
        (DecisionTreeClassifier(class_weight={"wear": 5}), {}),
        (RandomForestClassifier(10, random_state=0), {}),
        (GradientBoostingClassifier(n_estimators=15, learning_rate=0.5), {}),
        (LogisticRegression(class_weight="balanced"), {}),
        (LogisticRegression(class_weight={"wear": 3}), {"prior": Y.value_counts()}),
        (make_pipeline(StandardScaler(), LogisticRegression()), {"training": (X, Y)}),
        (NeuralExpert(random_state=0), {}),
    ],
)
def test_the_training_prior_is_divided_out(model, options):
    source = ClassifierEvidence(model.fit(X, Y), {"Whine": 1}, **options)
    assert ck.query(DIAGRAM, sources=[source])["fault"]["wear"] == pytest.approx(0.75, abs=0.03)


def test_a_model_without_names_and_classes_that_are_truth_values():
    model = LinearDiscriminantAnalysis().fit(X.to_numpy(), Y == "wear")
    odds = np.divide(*model.predict_proba([[1]])[0][::-1]) * 9
    post = ck.query(ck.parse_rules("Pr(wear) = 0.5"), sources=[ClassifierEvidence(model, [1], event="wear")])
    assert post["wear"] == pytest.approx(odds / (1 + odds))


def test_a_feature_that_the_diagram_observes_counts_once():
    both = CASES[["alarm", "whine"]]
    model = BernoulliNB().fit(both, Y)
    source = ClassifierEvidence(model, {"whine": 1}, training=(both, Y))
    for alarm, odds in (True, 3 * 2), (False, 3 / 3):
        post = ck.query(DIAGRAM, {"alarm": alarm}, sources=[source])
        assert post["fault"]["wear"] == pytest.approx(odds / (1 + odds), abs=0.01)
    with pytest.raises(ck.EvidenceError, match="count twice"):
        ck.query(DIAGRAM, {"alarm": True}, sources=[ClassifierEvidence(model, {"alarm": 1, "whine": 1})])
    with pytest.raises(ck.EvidenceError, match="needs alarm"):
        ck.query(DIAGRAM, sources=[source])


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: ClassifierEvidence(BernoulliNB(), [1]), "not a fitted"),
        (lambda: ClassifierEvidence(LinearSVC().fit(X, Y), [1]), "CalibratedClassifierCV"),
        (lambda: ClassifierEvidence(LogisticRegression().fit(X, Y), [1]), "does not keep its training prior"),
        (lambda: ClassifierEvidence(BernoulliNB().fit(X, Y), [1], prior={"leak": 1}), "for each"),
        (lambda: ClassifierEvidence(BernoulliNB().fit(X, Y), {"wine": 1}), "did you mean 'whine'"),
    ],
)
def test_mistakes_are_named(make, message):
    with pytest.raises(ck.EvidenceError, match=message):
        make()


def test_many_alternative_faults_get_one_likelihood():
    diagram, names = ck.Diagram(), [f"part {at}" for at in range(120)]
    for name in names:
        diagram.add_basic(name, 0.01)
    ratios = {name: 120.0 - at for at, name in enumerate(names)} | {None: 0.5}
    likelihood = Alternatives.find(diagram, "fault", [*names, "none"]).likelihood(ratios)
    mean = sum(0.99**at * 0.01 * (120 - at) for at in range(120)) + 0.5 * 0.99**120
    assert ck.query(diagram, likelihood=likelihood)["part 0"] == pytest.approx(0.01 * 120 / mean)
