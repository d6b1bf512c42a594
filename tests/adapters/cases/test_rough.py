from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import load_wine

import causalkit as ck
from causalkit.adapters.cases import CaseBase, rough


def gamma(rows, kept):
    def agree(one, other):
        return one[-1] == other[-1] or any(one[at] != other[at] for at in kept)

    return sum(all(agree(one, other) for other in rows) for one in rows) / len(rows)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.tuples(*[st.integers(0, 2)] * 6), min_size=1, max_size=14))
def test_against_the_definitions(rows):
    names, every = "abcde", range(5)
    frame, whole = pd.DataFrame(rows, columns=[*names, "fault"]), gamma(rows, every)
    enough = [
        set(kept) for size in range(6) for kept in combinations(every, size) if gamma(rows, kept) == whole
    ]
    minimal = [[names[at] for at in sorted(kept)] for kept in enough if not any(one < kept for one in enough)]
    assert rough.dependency(frame, "fault") == pytest.approx(whole)
    assert rough.reducts(frame, "fault") == minimal
    assert rough.core(frame, "fault") == [name for name in names if all(name in one for one in minimal)]
    falls = {names[at]: whole - gamma(rows, set(every) - {at}) for at in every}
    assert rough.significance(frame, ["fault"]) == pytest.approx(falls)


def test_numbers_are_discretised():
    frame = pd.DataFrame({"x": np.arange(40) / 7, "fault": np.arange(40) >= 15})
    assert rough.dependency(frame, "fault") == 0.75
    assert rough.dependency(frame, "fault", bins=8) == 1
    rare = pd.DataFrame({"x": [0] * 90 + list(np.linspace(1, 2, 10)), "fault": [0] * 90 + [1] * 10})
    assert rough.dependency(rare, "fault") == 1


def test_too_many_reducts_are_refused_unless_limited(monkeypatch):
    monkeypatch.setattr(rough, "_MAX_TRIALS", 50)
    wine = load_wine(as_frame=True).frame
    with pytest.raises(ck.TooLarge, match="limit="):
        rough.reducts(wine, "target")
    some = rough.reducts(wine, "target", limit=3)
    assert [rough.core(wine[[*one, "target"]], "target") for one in some] == some


def test_a_small_table_shares_weight_between_copies_and_drops_the_rest():
    frame = pd.DataFrame({"a": [*"xxyy"], "copy": [1, 1, 2, 2], "b": [*"pqpq"], "fault": [*"mmnn"]})
    assert CaseBase(frame, weights="rough-set").weights == {"a": 0.5, "copy": 0.5, "b": 0}


def test_weights_survive_redundancy_and_noise():
    wine = load_wine(as_frame=True).frame
    assert not any(rough.significance(wine, "target").values())
    noise = pd.DataFrame(np.random.default_rng(0).random((len(wine), 12))).add_prefix("noise")
    noisy = pd.concat([noise, wine], axis=1)
    weights = pd.Series(CaseBase(noisy, "target", "rough-set").weights)
    assert weights[noise.columns].sum() < 0.03
    assert weights["flavanoids"] > 1.5 * weights["ash"]

    def accuracy(frame, how):
        base = CaseBase(frame[::2], "target", how)
        return np.mean(
            [base.retrieve(one, 1)[0].decision == one["target"] for one in frame[1::2].to_dict("records")]
        )

    assert accuracy(wine, "auto") >= accuracy(wine, "equal") - 0.01
    assert accuracy(noisy, "auto") >= accuracy(noisy, "equal") + 0.03


def test_attributes_that_matter_only_together_are_kept():
    frame = pd.DataFrame(np.random.default_rng(0).integers(3, size=(400, 14))).add_prefix("a")
    frame["serial"], frame["fault"] = [f"n{at}" for at in range(400)], frame.a3 == frame.a9
    weights = CaseBase(frame, weights="rough-set").weights
    assert weights["a3"] + weights["a9"] > 0.9 and weights["serial"] == 0


def test_a_rare_fault_is_enough_to_earn_weight():
    frame = pd.DataFrame(np.random.default_rng(0).random((1000, 8))).add_prefix("a")
    weights = CaseBase(frame.assign(fault=frame.a2 > 0.97), weights="rough-set").weights
    assert weights["a2"] > 0.7
