"""Floods whose delays vary far more than the diagram says."""

import numpy as np
import pytest
from scipy.special import ndtr

import causalkit as ck

DAY, NOW, ALARMS = 86400, 3600, 16


def _by_quadrature(strengths, delays, times):
    """P(each of two faults), on a grid of their onsets. The last point stands for never."""
    edges = np.r_[NOW - DAY, np.linspace(-5000, NOW, 200)]
    onsets, prior = np.r_[(edges[1:] + edges[:-1]) / 2, np.inf], np.r_[0.2 * np.diff(edges) / DAY, 0.8]

    def quiet(alarm, time):
        scores = np.log((time - onsets).clip(1e-9) / delays[:, alarm, None]) * 1.6449 / np.log(2)
        return np.outer(*(1 - strengths[:, alarm, None] * ndtr(scores))) * (
            1 - 0.001 * (time - edges[0]) / DAY
        )

    joint = np.outer(prior, prior)
    for alarm, time in enumerate(times):
        joint *= quiet(alarm, time - 30) - quiet(alarm, time + 30) if time < 3500 else quiet(alarm, NOW)
    return joint[:-1].sum() / joint.sum(), joint[:, :-1].sum() / joint.sum()


def flood(seed):
    """A diagram, alarms whose delays spread 2.4 times as far as it says, and the right answer."""
    rng, diagram = np.random.default_rng(seed), ck.Diagram()
    strengths, delays = rng.choice([0.05, 0.5, 0.99], (2, ALARMS)), rng.uniform(300, 3000, (2, ALARMS))
    for at, fault in enumerate("fg"):
        diagram.add_basic(fault, 0.2)
        for alarm in range(ALARMS):
            diagram.add_link(fault, f"a{alarm}", strengths[at, alarm], delay=delays[at, alarm])
    for alarm in range(ALARMS):
        diagram.add_leak(f"a{alarm}", 0.001)
    times = delays[0] * rng.lognormal(0, 1, ALARMS)
    seen = {
        f"a{at}": time < 3500 and ck.Onset(time - 30, time + 30) for at, time in enumerate(times.tolist())
    }
    return diagram, seen, _by_quadrature(strengths, delays, times)


@pytest.mark.parametrize("seed", [68, 106, 120, 147])
def test_odd_alarms_are_weighed_as_leaks_and_as_a_further_fault(seed):
    diagram, seen, expected = flood(seed)
    found = ck.query(diagram, seen, ["f", "g"], now=NOW, tolerance=0.1)
    assert (found["f"], found["g"]) == pytest.approx(expected, abs=0.15)
