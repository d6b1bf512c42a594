from itertools import combinations

import pytest

import causalkit as ck
from causalkit.display.layout import layout


def reach(node, point):
    """How far a point lies outside a node's box."""
    return max(abs(point[axis] - node["at"][axis]) - node["size"][axis] / 2 for axis in (0, 1))


@pytest.mark.parametrize("is_downward", [False, True])
def test_each_arrow_runs_from_its_cause_to_its_effect_and_one_closes_the_loop(is_downward):
    boiler = ck.example("boiler")
    found = layout(boiler, ["P1"], is_downward)
    nodes = {node["id"]: node for node in found["nodes"]}
    drawn = [name for node in nodes.values() for name in node.get("members", [node.get("event")]) if name]
    assert sorted(drawn) == sorted(name for name, event in boiler.events.items() if not event.part_of)
    for a, b in combinations(nodes.values(), 2):
        assert any(2 * abs(a["at"][at] - b["at"][at]) > a["size"][at] + b["size"][at] for at in (0, 1))
    ends = [(nodes[edge["tail"]], nodes[edge["head"]], edge) for edge in found["edges"]]
    assert all(reach(tail, one["curve"][0]) < 3 and reach(head, one["tip"]) < 3 for tail, head, one in ends)
    assert sum(tail["at"][is_downward] > head["at"][is_downward] for tail, head, _ in ends) == 1
