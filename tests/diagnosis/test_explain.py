import json
import math
import random
from collections import defaultdict

import pytest

import causalkit as ck
from causalkit.diagnosis.best_first import Search
from causalkit.diagnosis.explanations import likeliest
from causalkit.diagnosis.situation import Situation
from causalkit.inference import OutOfTime, gather
from tests.oracle import random_diagram, random_query, weighed_worlds


def enumerated(diagram, query):
    """The probability of each set of faults together with the evidence."""
    found, faults = defaultdict(float), [diagram.events[name] for name in diagram.snapshot.faults]
    for world, weight in weighed_worlds(diagram, **query):
        wrong = ((e.name, e.values[world[e.name]]) for e in faults if world[e.name] != e.normal)
        found[frozenset(wrong)] += float(weight)
    return found


def check(diagram, query, ks=(1, 7, 1000, None)):
    expected = enumerated(diagram, query)
    if not expected:
        with pytest.raises(ck.ImpossibleEvidence):
            ck.explain(diagram, **query)
        return
    ranked = sorted(expected.values(), reverse=True)
    for k in ks:
        found = ck.explain(diagram, k=k, **query)
        best = ranked[:k] if k else [p for p in ranked if p > ranked[0] * (1 - 1e-10)]
        assert found.proven and len({frozenset(one.faults.items()) for one in found}) == len(best)
        assert [one.odds * best[0] for one in found] == pytest.approx(best, rel=1e-6, abs=0)
        assert [expected[frozenset(one.faults.items())] for one in found] == pytest.approx(
            best, rel=1e-6, abs=0
        )
    assert found[-1].probability == pytest.approx(best[-1] / sum(ranked))


def circuit(seed):
    rng, wires, lines = random.Random(seed), ["x", "y"], ["Context(x)", "Pr(x) = 0.5", "Pr(y) = 0.3"]
    for at in range(6):
        a, b = rng.sample(wires[-3:], 2)
        gate = rng.choice([f"{a} AND {b}", f"NOT ({a} OR {b})", f"{a} XOR {b}", f"NOT {b}"])
        prior = rng.choice([0.01, 0.01, 0.01, 0.002, 0.8] if seed % 2 else [0.01])
        lines.append(f"IF ({gate}) {rng.choice(['XOR'] * 5 + ['OR'])} g{at}({prior}) THEN w{at}")
        wires.append(f"w{at}")
    evidence = {name: rng.random() < 0.5 for name in ["x", "w5", rng.choice(wires[1:])]}
    return ck.parse_rules("\n".join(lines)), {
        "evidence": evidence,
        "likelihood": {"w2": 3.0} if seed % 5 == 0 else {},
    }


def two_layers(seed, faults, findings, causes):
    rng = random.Random(seed)
    lines = [f"Pr(f{at}) = {rng.choice([0.001, 0.01, 0.03]) * rng.uniform(1, 2):.5f}" for at in range(faults)]
    for at in range(findings):
        lines += [
            f"IF f{f} THEN s{at} (CF={rng.choice([0.1, 0.45, 0.8, 1])})"
            for f in rng.sample(range(faults), causes)
        ]
        lines += [f"Leak(s{at}) = 0.002"] * (at % 2)
    return ck.parse_rules("\n".join(lines)), {f"s{at}": rng.random() < 0.8 for at in range(findings)}


@pytest.mark.parametrize("seed", range(10))
def test_circuits(seed):
    check(*circuit(seed))


@pytest.mark.parametrize("seed", range(12))
def test_any_diagram(seed):
    diagram = random_diagram(seed)
    if seed % 2:
        for link in diagram.links:
            states = diagram.events[link.effect].states
            diagram.set_strength(link, {states[-1]: 1.0} if states else 1.0)
    check(diagram, random_query(diagram, seed), (4, None))


@pytest.mark.parametrize("seed", range(5))
def test_faults_that_cause_the_findings_directly(seed):
    diagram, evidence = two_layers(seed, 5, 3, 2)
    check(diagram, {"evidence": evidence | ({"f0": True} if seed == 1 else {})})


@pytest.mark.parametrize("seed", range(6))
def test_candidates_are_scored_exactly_without_marginals(seed):
    diagram = random_diagram(seed)
    query = {"evidence": random_query(diagram, seed)["evidence"]}
    joints, _ = likeliest(Situation(gather(diagram.snapshot, **query), 60), 3, within_reach=False)
    best = sorted(enumerated(diagram, query).values(), reverse=True)[:3]
    assert [math.exp(log) for log, _ in joints] == pytest.approx(best, rel=1e-6, abs=0)


def test_beyond_exact_reach_there_are_odds_and_a_note():
    diagram, evidence = two_layers(0, 60, 50, 20)
    evidence = dict.fromkeys(evidence, True)
    found = ck.explain(diagram, evidence, k=2)

    def joint(faults):
        def miss(name):
            return math.prod(
                1 - k.strength for k in diagram.snapshot.into[name] if k.cause in (None, *faults)
            )

        priors = math.prod(diagram.events[name].prior[name in faults] for name in diagram.snapshot.faults)
        return priors * math.prod(1 - miss(name) for name in evidence)

    best = set(found[0].faults)
    assert found.proven and found[1].odds == pytest.approx(joint(found[1].faults) / joint(best))
    assert max(joint(best ^ {name}) for name in diagram.snapshot.faults) < joint(best)
    with ck.Budget(0.05):
        assert found[0].probability is None
    assert "odds against the best" in repr(found) and "odds" in found.notes[0]
    assert json.loads(json.dumps(found.to_dict()))["explanations"][0]["odds"] == 1


def test_paths_are_found_when_read():
    [best] = ck.explain(ck.parse_rules("IF a(0.1) THEN b (CF=0.5)\nIF b THEN c"), {"c": True}, k=1)
    assert [str(path) for path in best.paths] == ["a -> b -> c"]


def test_a_run_that_is_stopped_keeps_what_was_found(monkeypatch):
    lines = [f"IF f{at}(0.{at}) THEN b (CF=0.5)" for at in (1, 2, 3)]
    diagram, runs, run = ck.parse_rules("\n".join([*lines, "IF b THEN c"])), [], Search._run

    def stopping(search, fixed):
        if len(runs) == most:
            raise OutOfTime("stopped")
        runs.append(fixed)
        return run(search, fixed)

    monkeypatch.setattr(Search, "_run", stopping)
    most = None
    whole = ck.explain(diagram, {"c": True}, k=7)
    most = len(runs) - 1
    runs.clear()
    found = ck.explain(diagram, {"c": True}, k=7)
    assert whole.proven and not found.proven and found[0].faults == whole[0].faults


def test_a_proof_that_cannot_end_leaves_a_local_optimum():
    """Thirty nearly even faults share a finding, so each joint state has about a billionth."""
    priors = [0.45 + 0.1 * (at % 2) + at / 1000 for at in range(30)]
    lines = [f"IF f{at}({p}) THEN b (CF=0.001)" for at, p in enumerate(priors)]
    diagram = ck.parse_rules("\n".join([*lines, "Leak(b) = 0.5", "IF b THEN c (CF=0.9)"]))
    found = ck.explain(diagram, {"c": True}, k=2, seconds=2)
    assert not found.proven and found.notes
    assert set(found[0].faults) == {f"f{at}" for at in range(1, 30, 2)}
    assert set(found[1].faults) - set(found[0].faults) == {"f28"}
    assert found[1].odds == pytest.approx(0.478 / 0.522 * (1 - 0.5 * 0.999**16) / (1 - 0.5 * 0.999**15))
