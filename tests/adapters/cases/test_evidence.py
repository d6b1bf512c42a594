import pickle

import numpy as np
import pandas as pd
import pytest

import causalkit as ck
from causalkit.adapters.cases import CaseBase, CaseEvidence
from tests.adapters.cases.world import USELESS, World

RULES = """
Pr(wear) = 0.1, Pr(leak) = 0.05, Pr(temp > 80) = 0.2
IF wear THEN alarm (CF=0.8)
IF leak THEN alarm (CF=0.3)
IF temp > 80 THEN alarm (CF=0.1)
Leak(alarm) = 0.05
"""
WHINE = {"wear": 0.8, "leak": 0.2, "none": 0.1}


@pytest.fixture(scope="module")
def diagram():
    return ck.parse_rules(RULES)


def exact_cases(counts):
    """Cases in which the alarm and the noise are independent given the fault, to the row."""
    rows = [
        (alarm, "on" if alarm else "off", noise, fault)
        for fault, count in counts.items()
        for alarm, p in zip((True, False), (0.8, 0.2) if fault == "wear" else (0.3, 0.7), strict=True)
        for noise, q in (("whine", WHINE[fault]), ("quiet", 1 - WHINE[fault]))
        for _ in range(round(count * p * q))
    ]
    return pd.DataFrame(rows, columns=["alarm", "lamp", "noise", "fault"])


@pytest.fixture(scope="module")
def base():
    return CaseBase(exact_cases({"wear": 500, "leak": 2000, "none": 500}))


def chance(diagram, sources, world):
    post = ck.query(diagram, {"alarm": True} | world, sources=sources)
    return np.exp(post.log_evidence)


def test_the_joint_likelihood_is_that_of_the_detail_whatever_the_class_shares(diagram, base):
    source = CaseEvidence(base, {"noise": "whine", "lamp": "on", "alarm": True})
    worlds = [{"wear": wear, "leak": leak} for wear in (False, True) for leak in (False, True)]
    none, leak, wear, both = (chance(diagram, [source], one) / chance(diagram, [], one) for one in worlds)
    assert (wear / leak, wear / none) == pytest.approx((4, 8), rel=0.07)
    assert both == pytest.approx(wear)


def test_a_symptom_counts_once(diagram, base):
    repeated = CaseEvidence(base, {"lamp": "on", "alarm": "yes"})
    assert not repeated(diagram, {"alarm": True}).likelihood
    assert ck.query(diagram, sources=[repeated])["wear"] > 0.15


def test_a_threshold_that_was_observed_counts_once(diagram):
    rng = np.random.default_rng(0)
    wear = rng.random(600) < 0.5
    temp = rng.normal(75 + 10 * wear, 5)
    base = CaseBase(pd.DataFrame({"temp": temp, "hot": temp > 80, "fault": np.where(wear, "wear", "leak")}))
    source = CaseEvidence(base, {"hot": True})
    for evidence in {"temp": 91.0}, {"temp": "> 80"}, {ck.Compare("temp", ">", 80): True}:
        assert not source(diagram, evidence).likelihood
        assert source.similar(evidence)[0].case["hot"]
    assert source(diagram, {}).likelihood


@pytest.mark.parametrize("kind", ["mixed", "tied to symptoms"])
def test_informative_columns_recover_most_of_the_true_gain(kind):
    alone, found, true = World(kind).losses(3000, 400)
    assert alone - found > 0.8 * (alone - true) > 0.1


@pytest.mark.parametrize("cases", [200, 3000])
@pytest.mark.parametrize("kind", USELESS)
def test_useless_columns_cost_nothing(kind, cases):
    alone, found, _ = World(kind).losses(cases, 60)
    assert found < 1.02 * alone


def test_a_tiny_base_adds_nothing_until_cases_are_retained(diagram):
    base = CaseBase(pd.DataFrame({"noise": ["whine", "hiss"], "fault": ["wear", "leak"]}))
    source = CaseEvidence(base, {"noise": "whine"})
    assert ck.query(diagram, sources=[source])["wear"] == pytest.approx(0.1)
    for _ in range(15):
        base.retain({"noise": "whine", "fault": "wear"})
        base.retain({"noise": "hiss", "fault": "leak"})
    post = ck.query(diagram, sources=[source])
    assert post["wear"] > 0.15 and 0 < post["leak"] < 0.03
    assert not CaseEvidence(base, {"noise": "never heard"})(diagram, {}).likelihood


def test_empty_cells_do_not_betray_the_fault(diagram):
    rng = np.random.default_rng(0)
    wear = rng.random(1000) < 0.5
    measured = np.where(rng.random(1000) < np.where(wear, 0.9, 0.2), rng.normal(size=1000), np.nan)
    base = CaseBase(pd.DataFrame({"play": measured, "fault": np.where(wear, "wear", "leak")}))
    assert not CaseEvidence(base, {"play": 0.3})(diagram, {}).likelihood


def test_a_misspelt_decision_is_refused_until_it_is_explained(diagram):
    base = CaseBase(exact_cases({"wear": 200, "leak": 200}).replace({"leak": "leaks"}))
    with pytest.raises(ck.EvidenceError, match="did you mean 'leak'"):
        CaseEvidence(base, {"noise": "whine"})(diagram, {})
    source = CaseEvidence(base, {"noise": "whine"}, labels={"leaks": "leak"})
    assert ck.query(diagram, sources=[source])["leak"] < 0.04
    with pytest.raises(ck.EvidenceError, match="not events of the diagram"):
        CaseEvidence(base, {})(ck.example("wang"), {})


@pytest.mark.parametrize("method", ["exact", "gibbs", "approx"])
def test_every_method_and_diagnose_use_the_source(diagram, base, method):
    source, evidence = CaseEvidence(base, {"noise": "whine"}), {"alarm": True}
    ratios = list(source(diagram, evidence).likelihood.values())
    joint = [
        chance(diagram, [], world) * ratio
        for world, ratio in zip(
            [{"wear": True}, {"wear": False, "leak": True}, {"wear": False, "leak": False}],
            ratios,
            strict=True,
        )
    ]
    expected = pytest.approx(joint[0] / sum(joint), abs=1e-9 if method == "exact" else 0.02)
    post = ck.backward(diagram, evidence, sources=[source], method=method)
    assert post["wear"] == expected and "3,000 past cases, by noise: wear ×" in post.contributions[0].note
    assert ck.diagnose(diagram, evidence, sources=[source], method=method).faults["wear"] == expected


def test_a_compiled_engine_asks_the_source_for_each_row(diagram, base):
    source = CaseEvidence(base, {"lamp": "on", "noise": "quiet"})
    expected = [
        ck.query(diagram, one, sources=[source])["wear"] for one in ({"alarm": True}, {}, {"alarm": False})
    ]
    engine = ck.compile(diagram, observed=["alarm"])
    log = pd.DataFrame({"alarm": [True, None, False]})
    found = engine.query_many(log, sources=[pickle.loads(pickle.dumps(source))])
    assert found["wear"].tolist() == pytest.approx(expected)
    assert engine.query({"alarm": True}, sources=[source])["wear"] == pytest.approx(expected[0])


def test_the_example_tells_two_causes_of_one_alarm_apart():
    plant, base = ck.example("cooling-loop"), CaseBase.example("cooling-loop")
    for fault, details in ("pump wear", {"bearing temp": 76}), ("strainer clogged", {"strainer drop": 30}):
        source = CaseEvidence(base, details)
        without, post = (ck.backward(plant, {"flow alarm": True}, sources=one) for one in ([], [source]))
        assert post[fault] > 0.75 > without[fault]


def test_a_small_base_of_many_faults_gains_from_a_detail_that_marks_one():
    rng, names = np.random.default_rng(0), [f"fault {at}" for at in range(20)]
    diagram = ck.parse_rules(
        "".join(f"IF {name}(0.01) THEN alarm\n" for name in names[:2])
        + "".join(f"Pr({name}) = 0.01\n" for name in names[2:])
    )
    fault = np.arange(160) % 20
    noise = {f"noise {at}": rng.normal(size=160) for at in range(5)}
    cells = {
        "alarm": fault < 2,
        "stack": rng.normal(170 + 25 * (fault == 0), 5),
        "fault": np.array(names)[fault],
    }
    base = CaseBase(pd.DataFrame(cells | noise))
    hot, cool = (
        ck.query(diagram, {"alarm": True}, sources=[CaseEvidence(base, {"stack": t})]) for t in (195, 170)
    )
    assert hot["fault 0"] > 0.9 and cool["fault 0"] < 0.25
    assert not CaseEvidence(base, dict.fromkeys(noise, 0.5))(diagram, {"alarm": True}).likelihood


def test_a_thousand_cases_are_still_few_for_sixty_faults():
    rng, names = np.random.default_rng(0), np.array([f"fault {at}" for at in range(60)])
    diagram = ck.parse_rules("".join(f"Pr({name}) = 0.001\n" for name in names))
    fault = np.arange(1020) % 60
    readings = {f"reading {at}": rng.normal(4 * (fault == at)) for at in range(3)}
    base = CaseBase(pd.DataFrame(readings | {"fault": names[fault]}))
    source = CaseEvidence(base, {"reading 0": 4, "reading 1": 0, "reading 2": 0})
    post = ck.query(diagram, sources=[source])
    assert post["fault 0"] > 100 * max(post[name] for name in names[1:])


@pytest.mark.parametrize(("header", "scale"), [("lag [min]", 1 / 60), ("lag (s)", 1), ("KT-1", 1)])
def test_a_column_with_a_unit_or_a_tag_is_its_event_and_counts_once(header, scale):
    plant = ck.parse_rules(
        'IF a(0.1) THEN lag > 90 s (CF=0.9); Leak(lag > 90 s) = 0.1; Pr(b) = 0.1; Tag(lag) = "KT-1"'
    )
    base = CaseBase(pd.DataFrame({header: [120 * scale, 30 * scale] * 40, "fault": ["a", "b"] * 40}))
    source = CaseEvidence(base, {header: 120 * scale})
    assert source(plant, {}).likelihood and not source(plant, {"lag": 120.0}).likelihood
    [match] = CaseEvidence(base, {}).similar({"lag": 30.0}, k=1, diagram=plant)
    assert (match.decision, match.similarity) == ("b", 1)
