import itertools
import random
from collections import defaultdict

import pytest

import causalkit as ck
from causalkit.diagnosis import sensors
from tests import oracle

PLANT = """Pr(a) = 0.1, Pr(b) = 0.05, Pr(seal) = 0.03, Pr(frozen) = 0.01, Pr(c) = 0.01
IF a THEN x (CF=0.6); IF b THEN x (CF=0.9); IF x THEN y (CF=0.5); IF y THEN x; IF c THEN y
IF x AND NOT frozen THEN alarm 1; IF y THEN alarm 2; IF seal THEN puddle; IF b THEN noise; IF x THEN idle"""


def joint_readings(diagram, names):
    """By enumeration: the readings of the healthy plant, and each single failure's prior and readings."""
    events = diagram.events
    healthy = {name: events[name].values[events[name].normal] for name in diagram.faults}

    def readings(do):
        found = defaultdict(float)
        for world, chance in oracle.worlds(diagram, do):
            found[tuple(world[name] for name in names)] += float(chance)
        return found

    return readings(healthy), {
        event.label(state): (event.prior[state], readings(healthy | {event.name: event.values[state]}))
        for event in map(events.get, diagram.faults)
        for state in event.abnormal
        if event.prior[state]
    }


def summed(joint, places):
    found = defaultdict(float)
    for key, chance in joint.items():
        found[tuple(key[at] for at in places)] += chance
    return found


@pytest.mark.parametrize("seed", range(25))
def test_every_field_matches_the_joint_readings(seed, monkeypatch):
    monkeypatch.setattr(sensors, "_CASES", 20_000)
    monkeypatch.setattr(sensors, "_SECONDS_PER_ROW", [1, 1e-12][seed % 3 == 0])
    diagram = oracle.random_diagram(seed, basics=4, links=6).snapshot
    names = random.Random(seed).sample(list(diagram.events), min(4, len(diagram.events)))
    healthy, failures = joint_readings(diagram, names)
    if not failures:
        with pytest.raises(ck.EvidenceError, match="no fault"):
            ck.diagnosability(diagram, names[:2])
        return
    quiet = [max(sorted(one := summed(healthy, [at])), key=one.get)[0] for at in range(len(names))]
    total = sum(prior for prior, _ in failures.values())

    def identified(places):
        tables = [(prior, summed(joint, places)) for prior, joint in failures.values()]
        patterns = {key for _, table in tables for key in table} - {tuple(quiet[at] for at in places)}
        return sum(max(prior * table[key] for prior, table in tables) for key in patterns) / total

    calm, silent, noticed, shown = summed(healthy, (0, 1)), tuple(quiet[:2]), {}, {}
    for label, (_, joint) in failures.items():
        joint = summed(joint, (0, 1))
        if share := noticed.setdefault(label, max(0, 1 - joint[silent] / calm[silent])):
            keys = itertools.product(range(3), repeat=2)
            shown[label] = [(joint[key] - (1 - share) * calm[key]) / share for key in keys]
    found = ck.diagnosability(diagram, names[:2], dict(zip(names[2:], [1, 3], strict=False)))
    assert found.noticed == pytest.approx(noticed, abs=1e-9)
    assert set(found.undetected) == {label for label, share in noticed.items() if share < 0.01}
    assert found.coverage == pytest.approx(sum(failures[one][0] * noticed[one] for one in noticed) / total)
    for pair in itertools.combinations(set(noticed) - set(found.undetected), 2):
        is_alike = shown[pair[0]] == pytest.approx(shown[pair[1]])
        assert any(set(pair) <= set(group) for group in found.ambiguous) == is_alike
    have = [0, 1]
    assert found.identified == pytest.approx(identified(have), abs=0.03)
    for bought in [*found.best_sensors, None]:
        gains = {at: identified([*have, at]) - identified(have) for at in {*range(len(names))} - {*have}}
        best = max((gain / [1, 3][at - 2] for at, gain in gains.items()), default=0)
        assert (bought.gain / bought.cost if bought else 0) == pytest.approx(best, abs=0.03)
        if bought:
            have.append(names.index(bought.event))
            assert bought.gain == pytest.approx(gains[have[-1]], abs=0.03)


def test_false_alarms_among_many_sensors_do_not_hide_what_they_identify(monkeypatch):
    """Each fault has a sensor of its own, so with k false alarms it is named once in k + 1 times."""
    monkeypatch.setattr(sensors, "_CASES", 60_000)
    rules = [f"IF f{at}(0.001) THEN s{at}; Leak(s{at}) = 0.05" for at in range(60)]
    found = ck.diagnosability(ck.parse_rules("\n".join([*rules, "IF z(0.02) THEN extra"])), "s*", "extra")
    assert found.identified == pytest.approx(0.75 * (1 - 0.95**60) / 3, abs=0.03)
    assert found.best_sensors[0].gain == pytest.approx(0.25, abs=0.02)


def test_one_alarm_tells_two_floods_apart():
    rules = ["IF a(0.1) OR b(0.1) THEN trip; IF a THEN s", *(f"IF trip THEN s{at}" for at in range(100))]
    assert not ck.diagnosability(ck.parse_rules("\n".join(rules)), "s*").ambiguous


def test_the_blind_spots_and_the_sensors_that_mend_them():
    found = ck.diagnosability(ck.parse_rules(PLANT), "ALARM *", {"noise": 5, "puddle": None, "idle": 0.1})
    assert (found.undetected, found.ambiguous) == (("seal", "frozen"), (("a", "b"),))
    assert found.coverage == pytest.approx((0.06 + 0.045 + 0.01) / 0.2)
    assert found.identified == pytest.approx(0.06 / 0.2, abs=0.01)
    bought = [(one.event, one.cost, one.gain) for one in found.best_sensors]
    assert bought == [
        ("puddle", 1, pytest.approx(0.15, abs=0.01)),
        ("noise", 5, pytest.approx(0.25, abs=0.01)),
    ]
    assert "cannot be told apart" in repr(found) and found.to_dict()["ambiguous"] == [["a", "b"]]


@pytest.mark.parametrize("asked", [["valve*"], ["alarm"], ["x", {"y": 0}], [5]])
def test_a_mistake_is_refused(asked):
    with pytest.raises(ck.EvidenceError):
        ck.diagnosability(ck.parse_rules(PLANT), *asked)
