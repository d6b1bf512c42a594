import math

import numpy as np
import pandas as pd
import pytest
from scipy import linalg, stats

import causalkit as ck
from causalkit.adapters.networkx import from_networkx, to_networkx

PLANT = """
Mission = 720 h
Rate(seal) = 2e-5 /h
MTBF(belt) = 5 y
Pr(bearing) = Weibull(shape=2.1, scale=40000 h, age=21000 h)
Pr(fan down) = Repairable(mtbf=26000 h, mttr=8 h)
Pr(relief) = Tested(rate=1000 FIT, every=300 h)
Rate(motor a) = motor rate; Rate(motor b) = Motor Rate
Let(motor rate) = Lognormal(mean=2e-5 /h, ef=3)
Rate(x) = Gamma(shape=2, scale=1e-5 per hour); Rate(y) = Gamma(2, 1e-5 /h)
CommonCause(x, y) = BetaFactor(10%)
IF seal THEN puddle (CF=0.6..0.9, delay=3 s)
IF belt OR bearing OR x AND y THEN noise (CF=Beta(8, 2))
Leak(noise) = Assumed(0.01)
"""
GRADED = """
States(valve) = ok, stuck, open
Pr(valve = stuck) = 0.01..0.03
Pr(t > 80) = 0.1..0.3; Pr(t <= 95) = 0.95
States(flow) = fine, low, none
IF valve = stuck THEN flow = low (CF=0.5..0.7), none (CF=0.1)
Leak(flow = low) = Beta(1, 99)
"""


def priors(diagram):
    return {name: event.prior[1] for name, event in diagram.events.items() if event.prior}


def test_laws_against_closed_forms():
    plant, wear = ck.parse_rules(PLANT), stats.weibull_min(2.1, scale=40000)
    one = -math.expm1(-2e-5 * 720)
    assert priors(plant) == pytest.approx(
        {
            **dict.fromkeys(["seal", "motor a", "motor b"], one),
            "belt": stats.expon(scale=43800).cdf(720),
            "bearing": 1 - wear.sf(21720) / wear.sf(21000),
            "fan down": linalg.expm(720 * np.array([[-1 / 26000, 1 / 26000], [1 / 8, -1 / 8]]))[0, 1],
            "relief": -math.expm1(-120e-6),
            **{"[x]": 0.9 * one, "[y]": 0.9 * one, "[x y]": 0.1 * one},
        },
        rel=1e-9,
    )
    assert [plant.link("seal", "puddle").strength, plant.link(None, "noise").strength] == [0.75, 0.01]
    assert [slip.message for slip in ck.lint(plant)] == [
        "1 number is still a guess, marked as assumed, for noise"
    ]


def test_rows_at_other_times_equal_the_diagram_loaded_for_them():
    laws, hours = ck.parse_rules(PLANT).snapshot.laws, [0, 24, 300, 301, 9000]
    for row, time in zip(laws.rows(hours), hours, strict=True):
        moved = ck.parse_rules(PLANT)
        moved.set_mission_time(time)
        assert moved == ck.parse_rules(PLANT, mission_time=time)
        assert row == pytest.approx(moved.snapshot.parameters.values, abs=1e-15)
    assert laws.jumps(900).tolist() == [300, 600, 900]


def test_draws_follow_their_distributions_and_a_name_is_drawn_once():
    plant = ck.parse_rules(PLANT + GRADED).snapshot
    laws, columns = plant.laws, plant.parameters.columns
    shares = np.random.default_rng(0).random((50, len(laws.names)))
    drawn, share = (dict(zip(laws.names, one.T, strict=True)) for one in (laws.draws(shares), shares))
    sigma = math.log(3) / stats.norm.ppf(0.95)
    for name, known in {
        "motor rate": stats.lognorm(sigma, scale=2e-5 / math.exp(sigma**2 / 2)),
        "total of [x y]": stats.gamma(2, scale=1e-5),
        "seal -> puddle": stats.uniform(0.6, 0.3),
        "Leak(flow = low)": stats.beta(1, 99),
    }.items():
        assert drawn[name] == pytest.approx(known.ppf(share[name]))
    rows = laws.rows(uniform=shares)
    for name in ("motor a", "motor b"):
        assert rows[:, columns(name)][:, 1] == pytest.approx(-np.expm1(-720 * drawn["motor rate"]))
    hot = drawn["Pr(t > 80)"]
    assert rows[:, columns("t")] == pytest.approx(np.c_[1 - hot, hot - 0.05, np.full(50, 0.05)])
    assert np.add.reduceat(rows, plant.parameters.first[:-1], axis=1) == pytest.approx(1)
    assert laws.sample(np.random.default_rng(0), 20000).mean(0) == pytest.approx(laws.means, rel=0.03)


@pytest.mark.parametrize("suffix", [".rules", ".csv", ".xlsx"])
def test_saving_keeps_the_laws(tmp_path, suffix):
    plant = ck.parse_rules(PLANT + GRADED)
    ck.save(plant, path := tmp_path / f"plant{suffix}")
    with pytest.warns(ck.ModelWarning, match="assumed"):
        again = ck.load(path)
    for one in (again, from_networkx(to_networkx(plant))):
        assert one == plant and one.snapshot.common_causes == plant.snapshot.common_causes != ()


def test_a_fault_tree_keeps_laws_and_labels(tmp_path):
    plant = ck.parse_rules(PLANT + 'Describe(seal) = "Seal <worn>"; Describe(fan down) = "Two\\nlines"')
    ck.save(plant, tree := tmp_path / "plant.xml")
    ck.save(ck.load(tree), rules := tmp_path / "plant.rules")
    again, wanted = ck.load(rules, mission_time=1000), priors(ck.parse_rules(PLANT, mission_time=1000))
    assert {name: priors(again)[name] for name in wanted} == pytest.approx(wanted, rel=1e-9)
    assert sorted(again.snapshot.laws.means) == pytest.approx(sorted(plant.snapshot.laws.means))
    assert again.attributes == plant.attributes and "CommonCause(x, y)" in rules.read_text()
    assert again == ck.load(tree, mission_time=1000)


def test_in_python_the_mission_may_come_last():
    plant, rate = ck.Diagram(), ck.Let("rate", ck.Law("Lognormal", mean=1e-4, ef=3))
    plant.add_basic("a", ck.Law("Exponential", rate))
    with pytest.raises(ck.ModelError, match="needs a mission time"):
        plant.validate()
    plant.set_mission_time(100)
    assert plant == ck.parse_rules("Mission = 100 h; Let(rate) = Lognormal(1e-4 /h, 3); Rate(a) = rate")
    with pytest.raises(ck.ModelError, match="two values"):
        plant.add_basic("b", ck.Let("rate", 0.5))


def test_fit_learns_rates_and_guesses_and_leaves_the_other_laws(tmp_path):
    text = PLANT.replace("Assumed(0.01)", "0.01") + "IF motor a THEN noise (CF=Assumed(0.5))"
    (path := tmp_path / "plant.rules").write_text(text)
    plant = ck.parse_rules(text)
    fitted = ck.fit(plant, ck.simulate(ck.parse_rules(text, mission_time=5000), 300, seed=0))
    ck.update(fitted, path)
    pairs = zip(text.splitlines(), path.read_text().splitlines(), strict=True)
    changed = [new for old, new in pairs if old != new]
    assert [line[:7] for line in changed] == [
        "Rate(se",
        "MTBF(be",
        "IF seal",
        "IF belt",
        "Leak(no",
        "IF moto",
    ]
    assert changed[1].endswith(" y") and priors(ck.load(path)) == pytest.approx(priors(fitted))


def test_update_changes_one_use_of_a_parameter_and_refuses_what_has_no_place(tmp_path):
    (path := tmp_path / "plant.rules").write_text(
        "Let(q) = 0.1\nPr(a) = q # one\nPr(b) = q\nMission = 1 y\nRate(c) = 1 /y"
    )
    plant = ck.load(path)
    plant.set_prior("a", 0.3)
    ck.update(plant, path)
    assert path.read_text().startswith("Let(q) = 0.1\nPr(a) = 0.3 # one\nPr(b) = q")
    plant.set_prior("c", 0.3)
    with pytest.raises(ck.ModelError, match="rate on line 5"):
        ck.update(plant, path)


def test_the_rates_of_states_are_still_rates_after_a_fit(tmp_path):
    text = "Mission = 1 y\nStates(v) = ok, shut, open\nRate(v = shut) = 0.1 /y\nPr(v = open) = 0.1\n"
    (path := tmp_path / "plant.rules").write_text(text)
    fitted = ck.fit(ck.load(path), pd.DataFrame({"v": ["ok"] * 6 + ["shut"] * 3 + ["open"]}), weight=0)
    ck.update(fitted, path)
    assert ck.load(path, mission_time=2 * 8760).events["v"].prior == pytest.approx(
        [0.39, 0.51, 0.1], abs=1e-3
    )


def test_a_component_may_be_down_while_it_is_tested():
    law = "Tested(rate=1e-3 /h, every=100 h, mttr=5 h, duration=10 h, available_in_test=0)"
    plant = ck.parse_rules(f"Mission = 104 h; Pr(a) = {law}")
    assert plant.priors["a"] == pytest.approx(1) and plant.snapshot.laws.jumps(150).tolist() == [100, 110]


def test_a_member_of_a_common_cause_hands_its_repair_to_its_own_fault():
    events = ck.example("boiler").events
    assert (events["fan A failed"].repair, events["[fan A failed]"].repair) == (None, 300)


def test_a_long_chain_of_parameters():
    lines = [f"Let(p{at}) = Mean(p{at + 1}, p{at + 1})" for at in range(1500)]
    plant = ck.parse_rules("\n".join([*lines, "Let(p1500) = 0.1..0.3", "Pr(a) = p0"]))
    assert plant.snapshot.laws.rows(uniform=[[1.0]])[0] == pytest.approx([0.7, 0.3])


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("Rate(a) = 1e-5 /h", "needs a mission time"),
        ("Rate(a) = 1e-5", "must be a rate"),
        ("MTBF(a) = 1e-5 /h", "must be a time"),
        ("Rate(a) = -1 /h", "0 or more"),
        ("Pr(a) = 1e-5 /h", "write Rate"),
        ("Pr(a) = 0.5..1.2", "from 0 to 1"),
        ("Pr(a) = 0.5..0.2", "must rise"),
        ("Pr(a) = Weibul(2, 3 h)", "did you mean 'Weibull'"),
        ("Pr(a) = Weibull(shape=2)", "needs scale"),
        ("Pr(a) = Weibull(shape=2,1, scale=3 h)", "decimal point"),
        ("Pr(a) = Tested(rate=1 /h, every=1 h, coverage=0.9)", "needs mttr"),
        ("Let(guess) = 0.1; Pr(a) = gess", "did you mean 'guess'"),
        ("Let(p) = q; Let(q) = p", "depends on itself"),
        ("Let(p) = 0.1; Let(P) = 0.2", "defined twice"),
        ("Pr(a) = 0.1; Pr(b) = 0.2; CommonCause(a, b) = BetaFactor(0.1)", "same prior"),
        ("Pr(a) = 0.1; Pr(b) = 0.1; CommonCause(a, b) = BetaFactor(2)", "from 0 to 1"),
    ],
)
def test_mistakes(line, message):
    with pytest.raises(ck.ModelError, match=f"line 1: .*{message}"):
        ck.parse_rules(line)


def test_two_repair_costs_are_named_with_their_units():
    with pytest.raises(ck.ModelError, match=r"two repair costs, 0\.5 h \(line 2\) and 30 min"):
        ck.parse_rules("Pr(pump) = 0.1\nRepair(pump) = 0.5 h\nRepair(pump) = 30 min")
