import random
from collections import defaultdict

import pytest

import causalkit as ck
from causalkit.inference import Evaluator
from causalkit.model.twin import twin
from tests import oracle, repairs

STRAINER = """Pr(strainer blocked) = 0.05, Pr(impeller worn) = 0.005
IF strainer blocked THEN low flow (CF=0.9); IF impeller worn THEN low flow (CF=0.9); IF low flow THEN alarm"""


@pytest.mark.parametrize("seed", [*range(30), 169])
def test_what_if_is_the_replay_of_every_world(seed):
    diagram, rng = oracle.random_diagram(seed, links=6), random.Random(seed)
    events, states, worlds = diagram.events, repairs.replayer(diagram), list(repairs.draws(diagram))
    basics, outcomes, _ = rng.choice(worlds)
    seen = dict(rng.sample(sorted(states(basics, outcomes, {}).items()), 2))
    change = {name: rng.randrange(events[name].size) for name in rng.sample(list(events), rng.randint(1, 2))}
    sums, total = defaultdict(float), 0
    for basics, outcomes, chance in worlds:
        if seen.items() <= states(basics, outcomes, {}).items():
            total += chance
            for pair in states(basics, outcomes, change).items():
                sums[pair] += chance
    given = ({name: events[name].values[state] for name, state in one.items()} for one in (seen, change))
    found = ck.what_if(diagram, *given)
    for name, event in events.items():
        for state in range(event.size):
            assert found.belief(name, state)[0] == pytest.approx(sums[name, state] / total, abs=1e-9)


@pytest.mark.parametrize("method", ["exact", "approx"])
def test_a_repair_clears_the_symptom_unless_another_cause_is_there(method):
    found = ck.what_if(ck.parse_rules(STRAINER), {"alarm": True}, fix="Strainer Blocked", method=method)
    assert found["alarm"] == pytest.approx(0.0045 / 0.0492975, abs=0.01 if method == "approx" else 1e-12)
    assert found.ranked().before["alarm"] == found.to_dict()["before"]["alarm"] == pytest.approx(1)
    assert "Clears" in repr(found) and "(observed)" not in repr(found)


def test_past_exact_reach_sampled_worlds_are_replayed(monkeypatch):
    asked = ck.example("cooling-loop"), {"flow alarm": True, "seal damage": "light"}, {"overheat": False}
    exact, answer = ck.what_if(*asked, fix="strainer clogged"), Evaluator.answer

    def refuse(self, weights, targets, effort):
        if effort.method == "exact":
            raise ck.TooLarge("too wide")
        return answer(self, weights, targets, effort)

    monkeypatch.setattr(Evaluator, "answer", refuse)
    found = ck.what_if(*asked, fix="strainer clogged", tolerance=0.02)
    assert found.method == "importance" and "99% intervals" in repr(found)
    for name in exact:
        _, low, high = found.belief(name, 1)
        assert low - 0.003 <= exact.belief(name, 1)[0] <= high + 0.003 and high - low <= 0.04


def test_a_repair_adds_no_event_for_the_links_of_a_loop():
    """Those would put a dense loop out of exact reach."""
    links = [f"IF x{one} THEN x{other} (CF=0.2)" for one in range(5) for other in range(5) if one != other]
    plant = ck.parse_rules("\n".join([*links, "IF a(0.1) THEN x0; IF b(0.2) THEN x0"]))
    assert len(twin(plant.snapshot, {"a": 0}, ["x1"], ["x1"])[0].events) == 13
    assert ck.what_if(plant, {"x1": True}, fix="a")["x1"] == pytest.approx(0.2 / 0.28)


def test_a_loop_does_not_sustain_itself_after_a_repair():
    loop = ck.parse_rules("IF spark(0.1) THEN fire (CF=0.5); IF fire THEN heat; IF heat THEN fire")
    assert ck.what_if(loop, {"heat": True}, {"spark": False})["fire"] == 0


def test_do_above_the_evidence_points_to_fix():
    plant = ck.parse_rules(STRAINER)
    assert "--fix" in repr(ck.query(plant, {"alarm": True}, do={"strainer blocked": False}))
    assert "--fix" not in repr(ck.query(plant, {"impeller worn": True}, do={"strainer blocked": False}))


@pytest.mark.parametrize("change", [{}, {"fix": "strainer"}, {"fix": "alarm", "do": {"alarm": True}}])
def test_a_change_must_make_sense(change):
    with pytest.raises(ck.EvidenceError):
        ck.what_if(ck.parse_rules(STRAINER), {"alarm": True}, **change)
