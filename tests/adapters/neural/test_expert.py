import json
import zipfile

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.utils.estimator_checks import check_estimator

import causalkit as ck
from causalkit.adapters.neural import DataError, NeuralExpert, NoRulesWarning
from causalkit.model.conditions import atoms

PARTS = ("rules", "network", "hybrid")


def quick(**settings):
    return NeuralExpert(**{"extraction": "refine", "effort": 0.05, "random_state": 0, **settings})


@pytest.mark.filterwarnings("ignore")
def test_estimator_checks():
    check_estimator(quick(effort=0.002, hidden_layer_sizes=3))


def test_it_finds_the_rules_that_made_the_table(expert, unseen):
    X, y = unseen
    for part in PARTS:
        assert np.mean(expert.predict(X, using=part) == y) > 0.97
    assert expert.n_conditions_ == 3
    assert expert.n_conditions_ == sum(
        len(list(atoms(link.cause))) for link in expert.diagram_.links if link.cause
    )
    agreement = np.mean(expert.predict(X, using="rules") == expert.predict(X, using="network"))
    assert expert.fidelity_ == pytest.approx(agreement, abs=0.05)


def test_columns_are_basic_events_with_the_priors_of_the_data(expert, table):
    X, y = table
    events = expert.diagram_.events
    assert [name for name, event in events.items() if event.basic] == list(X)
    assert sorted(events["fault"].states) == sorted(set(y))
    assert events["valve"].prior == pytest.approx(X.valve.value_counts(normalize=True).sort_index().tolist())
    assert events["noisy"].prior[1] == pytest.approx(X.noisy.mean())
    (cut,) = events["temp (°C)"].cuts
    assert events["temp (°C)"].prior[1] == pytest.approx(np.mean(X["temp (°C)"] > cut.value))


def test_strengths_are_the_rates_in_the_data():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"smoke": rng.random(2000) < 0.3})
    y = rng.random(2000) < np.where(X.smoke, 0.8, 0.1)
    found = quick().fit(X, y).predict_proba(pd.DataFrame({"smoke": [False, True]}), using="rules")[:, 1]
    assert found == pytest.approx([y[~X.smoke].mean(), y[X.smoke].mean()], abs=0.003)


def test_the_seed_fixes_the_result(expert, table):
    again = clone(expert).fit(*table)
    assert again.diagram_ == expert.diagram_
    assert np.array_equal(again.predict_proba(table[0]), expert.predict_proba(table[0]))


@pytest.mark.parametrize("labels", [(False, True), (-1, 7), (0.5, 1.5), ("IF a", 'b "c"'), (1, "one")])
def test_any_labels(switches, labels, tmp_path):
    y = pd.Series([labels[value] for value in switches.a & switches.b])
    quick().fit(switches, y).save(tmp_path / "saved")
    assert NeuralExpert.load(tmp_path / "saved").predict(switches, using="rules").tolist() == y.tolist()


def test_a_table_as_it_comes(table):
    X, y = table
    rng = np.random.default_rng(0)
    X = X.assign(
        valve=X.valve.astype("category").mask(rng.random(len(X)) < 0.05),
        noisy=X.noisy.astype("boolean").mask(rng.random(len(X)) < 0.05),
        age=X.age.astype(str).mask(rng.random(len(X)) < 0.1, "?"),
        tag=[f"P-{at}" for at in range(len(X))],
        day=pd.date_range("2020-01-01", periods=len(X)),
        empty=np.nan,
        blank=None,
    )
    expert = quick().fit(X, y)
    assert expert.score(X, y) > 0.93
    assert expert.diagram_.events["age"].cuts
    shuffled = X.assign(extra=1).iloc[:, ::-1]
    assert np.array_equal(expert.predict(shuffled), expert.predict(X))
    for part in PARTS:
        new, gap = (expert.predict_proba(X.assign(valve=cell), using=part) for cell in ("new", None))
        assert np.array_equal(new, gap)


def test_a_truth_table_is_learnt_whole():
    X = [[0, 0], [0, 1], [1, 0], [1, 1]]
    expert = NeuralExpert(random_state=0).fit(X, [0, 1, 1, 0])
    assert expert.predict(X, using="rules").tolist() == [0, 1, 1, 0]
    assert expert.held_out_ == 0


def test_a_class_that_never_wins_still_gets_a_rule():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"worn": rng.random(1000) < 0.2, "shift": rng.choice(["day", "night"], 1000)})
    expert = quick().fit(X, rng.random(1000) < np.where(X.worn, 0.3, 0.02))
    assert [link.cause for link in expert.diagram_.links] == ["worn", None]


def test_a_model_without_rules_says_so():
    with pytest.warns(NoRulesWarning):
        expert = quick().fit(pd.DataFrame({"same": ["x"] * 40}), [0, 0, 0, 1] * 10)
    assert expert.predict_proba([["x"]], using="rules")[0] == pytest.approx([0.75, 0.25], abs=0.01)


def test_explain(expert):
    row = {"temp (°C)": 50, "valve": "stuck shut", "noisy": True}
    why = expert.explain(row)
    assert (why.answer, why.answered_by, why.covered) == ("blocked", "rules", True)
    assert [link.cause for link in why.chain] == [ck.And("noisy", ck.Compare("valve", "!=", "ok"))]
    assert why.facts == {"valve": "stuck shut", "noisy": True}
    assert "THEN fault = blocked" in str(why)

    normal = expert.explain({**row, "noisy": False})
    assert (normal.answer, normal.covered) == ("none", False)
    assert "do not cover this case" in str(normal)

    unsure = expert.explain({**row, "valve": None})
    assert (unsure.answer, unsure.covered, unsure.undecided) == ("blocked", False, why.chain)
    assert "valve is missing" in str(unsure)


def test_the_network_answers_where_rules_fall_short():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(900, 6)), columns=list("abcdef"))
    y = X.sum(axis=1) > 0
    expert = quick().fit(X[:400], y[:400])
    rules, network, hybrid = (expert.predict(X[400:], using=part) for part in PARTS)
    assert np.mean(hybrid == y[400:]) >= np.mean(network == y[400:]) - 0.01 > np.mean(rules == y[400:])
    why = expert.explain(X[400:][hybrid != rules].iloc[0])
    assert (why.answered_by, why.answer) == ("network", why.network_answer)


def test_teach_takes_corrections_and_keeps_the_rest(table, unseen, tmp_path):
    X, y = table
    quick().fit(X, y).save(tmp_path / "saved")
    expert = NeuralExpert.load(tmp_path / "saved")
    wrong = X[y == "none"][:1]
    novel = X[y == "none"][1:4].assign(valve="missing")
    expert.teach(wrong.iloc[0], "overheat").teach(pd.concat([wrong, novel]), ["blocked", *["absent"] * 3])
    for part in PARTS:
        assert expert.predict(pd.concat([wrong, novel]), using=part).tolist() == ["blocked", *["absent"] * 3]
        assert np.mean(expert.predict(unseen[0], using=part) == unseen[1]) > 0.93


def test_save_and_load(expert, unseen, tmp_path):
    expert.save(tmp_path / "saved")
    loaded = NeuralExpert.load(tmp_path / "saved")
    assert (loaded.diagram_, loaded.fidelity_) == (expert.diagram_, expert.fidelity_)
    for part in PARTS:
        assert np.array_equal(loaded.predict_proba(unseen[0], part), expert.predict_proba(unseen[0], part))


def test_other_files_are_refused(expert, tmp_path):
    expert.save(tmp_path / "saved")
    (tmp_path / "cut").write_bytes((tmp_path / "saved").read_bytes()[:500])
    with zipfile.ZipFile(tmp_path / "newer", "w") as archive:
        archive.writestr("manifest.json", json.dumps({"format": "causalkit neural expert", "version": 2}))
    with zipfile.ZipFile(tmp_path / "saved") as old, zipfile.ZipFile(tmp_path / "pickled", "w") as new:
        for name in old.namelist():
            with new.open(name, "w") as file:
                np.save(file, np.array([{}])) if name == "labels.npy" else file.write(old.read(name))
    for name, cause in {"cut": "damaged", "newer": "version 2", "pickled": "allow_pickle"}.items():
        with pytest.raises(ck.ModelError, match=f"{name}: .*{cause}"):
            NeuralExpert.load(tmp_path / name)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda e, X, y: quick(extraction="trepan").fit(X, y), "choose from auto, refine"),
        (lambda e, X, y: quick(effort=0).fit(X, y), "above 0"),
        (lambda e, X, y: quick().fit(X.assign(fault=y), y), "also a column"),
        (lambda e, X, y: quick().fit(X, y.mask(y.index == 7)), "position 7"),
        (lambda e, X, y: quick().fit(X, X["temp (°C)"].to_numpy()), "readings, not classes"),
        (lambda e, X, y: quick().fit(X, ["none"] * len(X)), "one class"),
        (lambda e, X, y: quick().fit(X[["age", "age"]], y), "two columns are named 'age'"),
        (lambda e, X, y: e.predict(X.drop(columns="valve")), "no column 'valve'"),
        (lambda e, X, y: e.predict(X.assign(age="old")), "'age' holds numbers, but one cell is 'old'"),
        (lambda e, X, y: e.predict(X.assign(age=np.inf)), "'age' holds infinity"),
        (lambda e, X, y: e.predict(X, using="both"), "choose from hybrid, rules, network"),
        (lambda e, X, y: e.explain({"valv": "ok"}), "did you mean 'valve'"),
        (lambda e, X, y: e.explain(X), "one row"),
    ],
)
def test_mistakes_are_named(expert, table, mistake, message):
    with pytest.raises(DataError, match=message):
        mistake(expert, *table)


@pytest.mark.parametrize("seed", range(4))
def test_random_labels_give_no_rules(seed):
    rng = np.random.default_rng(seed)
    X, y = pd.DataFrame(rng.normal(size=(100 * (seed + 1), 6))), rng.random(100 * (seed + 1)) < 0.3
    with pytest.warns(NoRulesWarning, match="commonest class scores [67]"):
        expert = quick().fit(X, y)
    assert expert.n_conditions_ == 0 and expert.scores_["rules"] == expert.baseline_


def test_a_real_rule_is_kept_where_the_folds_were_too_small_to_show_it():
    rng = np.random.default_rng(2)
    X = pd.DataFrame(rng.random((200, 8)) < 0.4).add_prefix("x")
    rule = quick().fit(X, rng.random(200) < np.where(X.x0 & X.x1, 0.65, 0.2)).diagram_.links[0]
    assert {atom for atom, _ in atoms(rule.cause)} == {"x0", "x1"}


def test_an_identifier_is_no_feature(tmp_path):
    hot = np.arange(120) >= 80
    X = pd.DataFrame({"Case ID": np.arange(120), "hot": hot ^ (np.arange(120) % 17 == 0)})
    with pytest.warns(ck.ModelWarning, match="'Case ID' only names its rows"):
        quick().fit(X, hot).save(tmp_path / "saved")
    expert = NeuralExpert.load(tmp_path / "saved")
    assert list(expert.diagram_.events) == ["class", "hot"] and list(expert.predict(X)) == list(X["hot"])


@pytest.mark.parametrize(
    "rules",
    [
        "IF x > 0 OR b THEN a\nIF a THEN b (0.5)\nIF a THEN class = p",
        "States(g) = no, some\nIF x > 0 THEN g = some\nIF g = some THEN class = p",
    ],
)
def test_an_experts_rule_may_rest_on_a_loop_or_a_graded_event(tmp_path, rules):
    X = pd.DataFrame({"x": np.linspace(-3, 1, 80)})
    quick(rules=rules).fit(X, np.where(X.x < -1.5, "p", "q")).save(tmp_path / "saved")
    expert = NeuralExpert.load(tmp_path / "saved")
    assert [expert.explain({"x": x}).answer for x in (-2.5, -0.5, 0.5)] == ["p", "q", "p"]


@pytest.mark.parametrize("extraction", ["refine", "subset"])
def test_no_rule_is_longer_than_the_cap(extraction):
    X = pd.DataFrame(np.random.default_rng(0).random((200, 5)) < 0.7, columns=[*"abcde"])
    y = (X.a & X.b & X.c) | (X.d & ~X.e)
    expert = NeuralExpert(extraction, effort=0.05, max_rule_length=2, random_state=0).fit(X, y)
    assert 0 < max(len(list(atoms(link.cause))) for link in expert.diagram_.links if link.cause) <= 2
    with pytest.raises(ValueError, match="max_rule_length"):
        NeuralExpert(max_rule_length=0).fit(X, y)
