import json
import random
from functools import partial

import numpy as np
import pytest

import causalkit as ck
from causalkit.diagnosis.repair import planning, samples
from causalkit.diagnosis.repair.replay import variables
from causalkit.inference import Evaluator, Sampler, Stage, Worlds
from tests import oracle, repairs


def priced(diagram, plan):
    """The expected cost of a plan's tree and its chance of success, by following it in every world."""
    states, sums = repairs.replayer(diagram), np.zeros(3)
    for basics, outcomes, chance in repairs.draws(diagram):
        world = partial(states, basics, outcomes)
        if oracle.holds(diagram, plan.problem, world({})):
            sums += chance * np.array([1, *repairs.cost_of_tree(diagram, plan.problem, plan.tree, world)])
    return tuple(sums[1:] / sums[0])


def steps(node):
    return sum(steps(branch.then) for branch in node.branches) + 1 if hasattr(node, "branches") else 0


@pytest.fixture
def sampled(monkeypatch):
    monkeypatch.setattr(planning, "_MOST_LISTED", 0)


@pytest.mark.parametrize("seed", range(24))
def test_the_plan_is_the_best_of_all_policies_with_any_gates_and_states(seed):
    diagram, rng = oracle.random_diagram(seed, links=5), random.Random(seed)
    for name, event in dict(diagram.events).items():
        if event.basic:
            diagram.add_repair(name, rng.choice([10, 30, 100]))
        if rng.random() < 0.5:
            diagram.add_cost(name, rng.choice([1, 5]))
    event = diagram.events["x0"]
    problem = ck.Compare("x0", ">=", "light") if event.states else "x0"
    if (best := repairs.least_cost(diagram, problem)) is None:
        with pytest.raises(ck.ImpossibleEvidence):
            ck.troubleshoot(diagram, problem=problem)
        return
    plan = ck.troubleshoot(diagram, problem=problem)
    assert plan.optimal and plan.error is None
    assert plan.expected_cost == pytest.approx(best) and plan.simple_cost >= best - 1e-9
    assert priced(diagram, plan) == pytest.approx((plan.expected_cost, plan.solves))


@pytest.mark.parametrize("seed", [0, 2])
def test_every_tree_costs_what_it_says(seed):
    diagram = repairs.random_problem(seed, faults=4, checks=3)
    best, ahead, short = (
        ck.troubleshoot(diagram, problem="trouble", **options)
        for options in ({}, {"method": "lookahead"}, {"steps": 2})
    )
    assert best.expected_cost == pytest.approx(repairs.least_cost(diagram, "trouble"))
    assert steps(short.tree) == 2 and not ahead.optimal
    for plan in (ahead, short):
        assert priced(diagram, plan) == pytest.approx((plan.expected_cost, plan.solves))


def test_the_look_ahead_is_near_the_optimum():
    ratios = []
    for diagram in map(repairs.random_problem, range(3)):
        costs = [
            ck.troubleshoot(diagram, {"trouble": True}, method=one).expected_cost
            for one in planning.METHODS[1:]
        ]
        ratios.append(costs[1] / costs[0])
    assert min(ratios) > 1 - 1e-9 and np.mean(ratios) < 1.02


def test_a_repair_cost_that_cannot_be_used_is_reported():
    plant = ck.parse_rules("IF a(0.2) THEN x; Repair(a) = 30; Repair(x) = 10")
    with pytest.warns(ck.ModelWarning, match="repair cost of x"):
        assert ck.troubleshoot(plant, problem="x").expected_cost == 30


def test_the_simple_rule_goes_by_probability_over_cost():
    plant = ck.parse_rules("IF a(0.2) OR b(0.1) THEN x; Repair(a) = 30; Repair(b) = 10")
    assert ck.troubleshoot(plant, problem="x").simple_cost == pytest.approx(10 + 30 * 0.2 / 0.28)


def test_a_sample_gives_an_honest_price(sampled):
    diagram = repairs.random_problem(1, faults=4, checks=3)
    plan = ck.troubleshoot(diagram, problem="trouble")
    cost, solves = priced(diagram, plan)
    assert not plan.optimal and abs(plan.expected_cost - cost) < 4 * plan.error < 0.2 * cost
    assert cost < 1.05 * repairs.least_cost(diagram, "trouble") and solves == pytest.approx(
        plan.solves, abs=0.02
    )
    assert "estimate" in repr(plan)
    with pytest.raises(ck.TooLarge):
        ck.troubleshoot(diagram, problem="trouble", method="exact")


@pytest.mark.parametrize("seed", range(4))
def test_the_error_allows_for_rare_dear_faults_behind_quiet_alarms(seed):
    """Any fault that is present keeps x on, so the true cost of a list of repairs has a closed form."""
    dear = [f"d{at}" for at in range(8)]
    rules = ["IF first(0.3) THEN x; IF usual(0.2) THEN x; Repair(first) = 1; Repair(usual) = 1"]
    rules += [f"IF {name}(0.02) THEN x; Repair({name}) = 1000" for name in dear]
    rules += [f"IF {name} THEN {name} alarm {at} (CF=0.7)" for name in dear for at in range(4)]
    quiet = {f"{name} alarm {at}": False for name in dear for at in range(4)}
    plan = ck.troubleshoot(ck.parse_rules("\n".join(rules)), quiet, "x", repaired="first", seed=seed)
    rare = 0.02 * 0.3**4 / (0.02 * 0.3**4 + 0.98)
    problem = 1 - 0.8 * (1 - rare) ** 8
    cost = 1 + sum(1000 * (1 - (1 - rare) ** left) for left in range(1, 9)) / problem
    assert str(plan.next) == "repair usual" and set(dear) < set(plan.suspects)
    assert abs(plan.expected_cost - cost) < 2.5 * plan.error < 0.25 * cost


@pytest.mark.parametrize("seed", range(12))
def test_a_fault_that_has_causes_is_repaired_like_any_other(seed):
    diagram, rng = oracle.random_diagram(seed, links=5), random.Random(seed)
    for name, event in dict(diagram.events).items():
        if name != "x0" and (event.basic or not event.normal):
            diagram.add_repair(name, rng.choice([30, 100] if event.basic else [5, 20]))
            if not event.basic:
                diagram.add_attributes(name, {"fault": True})
        if rng.random() < 0.5:
            diagram.add_cost(name, rng.choice([1, 5]))
    problem = ck.Compare("x0", ">=", "light") if diagram.events["x0"].states else "x0"
    if (best := repairs.least_cost(diagram, problem)) is not None:
        plan, short = (ck.troubleshoot(diagram, problem=problem, steps=one) for one in (None, 1))
        assert plan.optimal and plan.expected_cost == pytest.approx(best)
        assert priced(diagram, short) == pytest.approx((short.expected_cost, short.solves))
        now = ck.query(diagram, {problem: True})
        assert plan.suspects == pytest.approx({name: now.abnormal(name) for name in plan.suspects})


@pytest.mark.parametrize("listed", [0, 100])
def test_the_repair_of_a_fault_that_has_causes_leaves_those(listed, monkeypatch):
    monkeypatch.setattr(planning, "_MOST_LISTED", listed)
    rules = """IF dry(0.2) THEN seized (CF=0.5); IF seized THEN hot; IF dry THEN hot (CF=0.4)
        Fault(seized); Repair(seized) = 10; Repair(dry) = 100"""
    plant = ck.parse_rules(rules)
    plan = ck.troubleshoot(plant, problem="hot")
    assert plan.expected_cost == pytest.approx(10 + 100 * 0.4 / 0.7, abs=3 * (plan.error or 1e-9))
    dialogue = ck.Dialogue(plant, {"hot": True})
    dialogue.answer("repaired seized, and it did not help")
    assert str(dialogue.next) == "repair dry" and dialogue.plan.suspects == pytest.approx({"dry": 1})
    with pytest.raises(ck.EvidenceError, match="must be normal while none"):
        ck.troubleshoot(ck.parse_rules(rules + "; Normal(seized) = true"), problem="hot")


def test_a_list_leaves_out_the_causes_of_a_fault_that_it_has_repaired():
    rules = """IF a(0.2) THEN flat; IF flat OR b(0.3) OR c(0.01) THEN x; Fault(flat)
        Repair(a) = 50; Repair(flat) = 10; Repair(b) = 1; Repair(c) = 50"""
    plan = ck.troubleshoot(ck.parse_rules(rules), problem="x", steps=1)
    assert plan.tree.branches[-1].then.remaining == (("flat", False), ("c", False))


def test_a_sample_follows_rare_evidence_through_repairs(monkeypatch):
    rules = """Pr(a) = 1e-3, Pr(b) = 1e-6, Pr(c) = 3e-6, Repair(a) = 1, Repair(b) = 5, Repair(c) = 9
        IF a THEN x; IF b THEN x (CF=0.9); IF c THEN y (CF=0.6); IF y THEN x; IF x THEN y (CF=0.5)"""
    ask = partial(
        ck.troubleshoot, ck.parse_rules(rules), {}, "x", repaired={"a": {"y": True}}, likelihood={"b": 2}
    )
    expected = {"b": 2 * 0.45 / 2.7, "c": 1.8 / 2.7}
    assert ask().suspects == pytest.approx(expected, abs=1e-4)
    monkeypatch.setattr(planning, "_MOST_LISTED", 0)
    assert ask().suspects == pytest.approx(expected, abs=0.04)


@pytest.mark.parametrize("seed", range(10))
def test_sampled_worlds_have_the_distribution_of_the_listed_ones(seed):
    """Also in the links that the evidence never consults, on which the effect of a later repair depends."""
    plant, rng = oracle.random_diagram(seed, links=8).snapshot, random.Random(seed)
    machine, events = Worlds(Evaluator(plant), ()), plant.events
    world, stages, changed = machine.listed([Stage({}, {})], 10**6)[0], [], {}
    world = world[:, [rng.randrange(world.shape[1])]]
    for fault in [
        None,
        rng.choice([name for name in events if events[name].basic or not events[name].normal]),
    ]:
        if fault:
            changed = {fault: events[fault].normal}
            world[variables(plant, fault)] = events[fault].normal
        names, other = rng.sample(list(events), 2), rng.choice([0, 0, 0.2])
        seen = zip(names, machine.states(world, names)[0], strict=True)
        stages.append(
            Stage(changed, {one: np.eye(events[one].size)[at].clip(other).tolist() for one, at in seen})
        )
    sampler = Sampler(machine, stages, {fault: 5.0})
    found, expected = (
        np.einsum(
            "w,wi,wj->ij", weights, *[np.hstack([worlds.T > 0, machine.states(worlds, list(events)) > 0])] * 2
        )
        for worlds, weights, *_ in (
            sampler.draw(3000, np.random.default_rng(0)),
            machine.listed(stages, 10**6),
        )
    )
    assert found == pytest.approx(expected, abs=0.05)


def test_a_sample_keeps_the_rivals_of_the_likeliest_cause():
    """Two chains of rare events give the alarm, so that no one product of marginals suits both."""
    rules = [f"Pr({side}{at}) = {chance}" for side, chance in (("a", 0.015), ("b", 0.01)) for at in range(6)]
    rules += [f"IF {' AND '.join(f'{side}{at}' for at in range(6))} THEN x (CF=0.8)" for side in "ab"]
    plant = ck.parse_rules("\n".join(rules)).snapshot
    machine, seen = Worlds(Evaluator(plant), ()), [Stage({}, {"x": [0.0, 1.0]})]
    worlds, weights, _ = Sampler(machine, seen).draw(4000, np.random.default_rng(0))
    rival = 1 / (1 + 1.5**6)
    assert weights @ machine.states(worlds, ["b0"])[:, 0] == pytest.approx(
        rival + 0.01 * (1 - rival), abs=0.02
    )


def test_a_plan_goes_on_as_its_own_branch_does():
    plant = ck.example("pump-station")
    plan = ck.troubleshoot(plant, {"motor stopped": True}, "FAL-1")
    assert str(plan.next) == "repair fuse blown"
    rest = ck.troubleshoot(plant, {"motor stopped": True}, "FAL-1", repaired=["fuse blown"])
    still = ck.what_if(plant, {"motor stopped": True}, fix="fuse blown")["FAL-1"]
    assert plan.expected_cost == pytest.approx(15 + still * rest.expected_cost)
    assert json.loads(json.dumps(rest.to_dict()))["next"]["event"] == rest.next.event


def test_a_false_alarm_among_the_symptoms_is_named_as_a_reason_for_no_plan():
    plant = ck.parse_rules("IF a(0.1) THEN x; IF b(0.1) THEN y; Leak(y) = 0.01; Repair(a) = 1; Repair(b) = 1")
    plan = ck.troubleshoot(plant, {"x": True, "y": True, "b": False})
    assert plan.next is None and "false alarm" in repr(plan)


def test_a_problem_may_be_a_state_or_the_loss_of_something():
    plant = ck.parse_rules("IF NOT fuse(0.1) THEN running; Normal(running) = true; Repair(fuse) = 2 h")
    for problem in ("running", "running=no", ck.Not("running")):
        assert ck.troubleshoot(plant, problem=problem).expected_cost == 2
    plan = ck.troubleshoot(plant, {"running": False}, skip="repair fuse")
    assert plan.next is None and "may be fuse, which was skipped" in plan.dead_end


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({}, "name the problem"),
        ({"problem": "FAL-1", "evidence": {"FAL-1": False}}, "seen not to hold"),
        ({"problem": "FAL-1", "evidence": {"low flow": False}}, "cannot hold together"),
        ({"problem": "motor stopped", "repaired": "fuse blown"}, "cannot outlast"),
        ({"problem": "FAL-1", "repaired": "rattle"}, "no fault"),
        ({"problem": "FAL-1", "skip": "rattle"}, "check NAME"),
        ({"problem": "FAL-1", "method": "gibbs"}, "unknown method"),
        ({"problem": "FAL-1", "steps": 0}, "steps"),
    ],
)
def test_a_mistake_is_named(asked, message):
    with pytest.raises(ck.EvidenceError, match=message):
        ck.troubleshoot(ck.example("pump-station"), **asked)


def test_a_dialogue_follows_the_plan_until_the_problem_is_solved():
    dialogue, asked = ck.Dialogue(ck.example("pump-station"), {"FAL-1": True}), []
    for answer in ("yes", "repaired, and it did not help", "yes"):
        asked.append(str(dialogue.next))
        dialogue.answer(answer)
    assert asked == ["check motor stopped", "repair fuse blown", "check low suction"]
    assert dialogue.plan.repaired == {"fuse blown": {"low suction": True}}
    assert "still wrong  strainer blocked" in repr(dialogue.diagnosis)
    for wrong in ("perhaps", "repaired", "motor stopped", "repaired fuse blown, and it helped"):
        with pytest.raises(ck.EvidenceError):
            dialogue.answer(wrong)
    dialogue.answer("yes")
    assert dialogue.solved and dialogue.next is None and "strainer blocked" in dialogue.conclusion
    assert dialogue.diagnosis.faults["strainer blocked"] == 1
    assert dialogue.undo() and dialogue.skip() and "strainer blocked" not in dialogue.plan.suspects


def test_a_symptom_that_is_taken_back_is_no_problem():
    dialogue = ck.Dialogue(ck.example("pump-station"), {"rattle": True})
    dialogue.answer("rattle=no")
    assert dialogue.plan is None
    dialogue.answer("FAL-1")
    assert dialogue.plan.problem == "FAL-1"


def test_without_repair_costs_a_dialogue_stops_when_the_fault_is_confirmed():
    dialogue = ck.Dialogue(ck.example("cooling-loop"), {"flow alarm": True, "high current": True})
    dialogue.observe({"pump wear": True})
    assert dialogue.diagnosis.next_tests and dialogue.next is None and "confirmed" in dialogue.conclusion
    dialogue.observe({"low level": True})
    assert dialogue.next


def test_one_unlucky_draw_does_not_cost_the_plan(sampled, monkeypatch):
    diagram, importance = repairs.random_problem(1, faults=4, checks=3), Sampler._importance

    def unlucky(*given):
        logs = importance(*given)
        return logs + 15 * (np.arange(len(logs)) == 0)

    expected = ck.backward(diagram, {"trouble": True})
    monkeypatch.setattr(Sampler, "_importance", unlucky)
    found = ck.troubleshoot(diagram, problem="trouble").suspects
    assert found == pytest.approx({name: expected[name] for name in found}, abs=0.06)


def test_a_starved_fault_gets_its_exact_weight(sampled, monkeypatch):
    plant = ck.parse_rules("IF a(0.2) OR b(0.02) THEN x; Repair(a) = 1; Repair(b) = 1000")
    importance, at = Sampler._importance, plant.snapshot.parameters.position("b")
    monkeypatch.setattr(Sampler, "_importance", lambda *given: importance(*given) - 2.0 * given[1][at])
    plan = ck.troubleshoot(plant, problem="x")
    assert plan.suspects == pytest.approx({"a": 0.2 / 0.216, "b": 0.02 / 0.216})
    assert plan.expected_cost == pytest.approx(1 + 1000 * 0.02 / 0.216, rel=0.01)
    assert "over 99% of cases (an estimate)" in repr(plan)


def test_the_error_counts_what_truncation_cut():
    even, held_out, costs = np.full(1000, 1e-3), np.arange(1000) % 2 == 1, np.eye(1000)[1] * 100
    drawn = samples.Sample(None, even, held_out, costs / 100 * 0.3, None, 0.0)
    assert drawn.error(costs) > 30 > 1 > drawn._replace(cut=0 * even).error(costs)


def test_mending_a_member_leaves_the_common_cause():
    rules = """Pr(a) = 0.01; Pr(b) = 0.01; CommonCause(a, b) = BetaFactor(0.1); IF a AND b THEN x
        Repair(a) = 5; Repair(b) = 5"""
    with pytest.warns(ck.ModelWarning, match=r"cannot mend \[a b\]"):
        ck.troubleshoot(ck.parse_rules(rules), problem="x")
    plant, shared = ck.parse_rules(rules + '; Repair("[a b]") = 8'), 0.001 / (0.001 + 0.999 * 0.009**2)
    assert ck.what_if(plant, {"x": True}, fix=["a", "b"])["x"] == pytest.approx(shared)
    assert ck.troubleshoot(plant, problem="x", repaired="a").suspects == {"[a b]": 1}
    assert "[a]" not in ck.troubleshoot(plant, problem="x", skip="repair a").suspects
    dialogue = ck.Dialogue(plant, {"x": True})
    dialogue.answer("repaired a, and it did not help")
    assert str(dialogue.next) == "repair [a b]"
