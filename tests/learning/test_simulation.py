import math
from collections import Counter

import pytest

import causalkit as ck
from tests.oracle import random_diagram, worlds


@pytest.mark.parametrize("seed", range(12))
def test_cases_follow_the_joint_distribution(seed):
    diagram, rows = random_diagram(seed), 20_001
    do = {"x0": diagram.events["x0"].states[1] if diagram.events["x0"].states else True} if seed % 3 else {}
    frame = ck.simulate(diagram, rows, seed, do=do)
    codes = [column.cat.codes if column.dtype == "category" else column for _, column in frame.items()]
    seen = Counter(zip(*(column.astype(int) for column in codes), strict=True))
    expected = {tuple(world.values()): float(chance) for world, chance in worlds(diagram, do)}
    assert set(seen) <= set(expected)
    for world, chance in expected.items():
        assert abs(seen[world] - rows * chance) < 5 * math.sqrt(rows * chance) + 2


def test_the_seed_decides_the_cases():
    diagram = ck.example("cooling-loop")
    assert ck.simulate(diagram, 500, 1).equals(ck.simulate(diagram, 500, 1))
    assert not ck.simulate(diagram, 500, 1).equals(ck.simulate(diagram, 500, 2))
    assert ck.simulate(diagram, 0).shape == (0, len(diagram.events))


@pytest.mark.parametrize(("rows", "message"), [(-1, "rows must"), (2.5, "rows must"), (10**12, "in parts")])
def test_a_bad_number_of_rows_is_refused(rows, message):
    with pytest.raises(ck.CausalKitError, match=message):
        ck.simulate(ck.example("cooling-loop"), rows)
