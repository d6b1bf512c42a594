import _thread
import itertools
import math
import threading
import time

import numpy as np
import pytest

import causalkit as ck
from causalkit.inference import threads
from tests.benchmarks.large_models import looped_grid, two_layer
from tests.oracle import posterior, random_diagram, random_query


def gibbs(diagram, evidence=None, **options):
    return ck.query(diagram, evidence, method="gibbs", **{"tolerance": 0.03} | options)


def rows(found, exact):
    """Columns: the exact answer, the estimate, and the ends of its interval."""
    table = []
    for name, value in exact.items():
        if isinstance(value, dict):
            table += [(value[state], found[name][state], *found.interval(name)[state]) for state in value]
        else:
            table.append((value, found[name], *found.interval(name)))
    return np.array(table).T


def assert_near(found, exact):
    """Within half as much again as the interval, which is beyond chance."""
    value, mean, low, high = rows(found, exact)
    assert found.converged
    assert np.all(abs(mean - value) <= 1.5 * np.maximum(high - mean, mean - low) + 1e-12 * value)


@pytest.mark.parametrize("rare", [False, True])
def test_random_diagrams_agree_with_enumeration(rare):
    held = []
    for seed in range(40):
        diagram = random_diagram(seed, rare=rare)
        query = random_query(diagram, seed)
        exact, _ = posterior(diagram, **query)
        if exact is not None and (query["evidence"] or query["likelihood"]):
            found = gibbs(diagram, **query, seed=seed)
            assert_near(found, exact)
            value, _, low, high = rows(found, exact)
            held += list(((low <= value) & (value <= high))[low < high])
    assert len(held) > 50
    assert np.mean(held) >= 0.97


def test_priors_of_random_diagrams_agree_with_enumeration():
    for seed in range(25):
        diagram = random_diagram(seed)
        found = gibbs(diagram, tolerance=0.2)
        assert_near(found, posterior(diagram)[0])
        _, mean, low, high = rows(found, dict(found))
        assert np.all(high - low <= 2 * 0.2 * mean)


HARD = {
    "rare faults explain each other away through certain links": (
        "IF a(1e-30) THEN x\nIF x THEN y\nIF b(3e-30) THEN y\nIF y THEN z\nIF x THEN w\nIF w THEN z",
        {"z": True},
    ),
    "cut sets that share nothing": (
        "IF a(1e-9) AND b(1e-9) AND c(1e-9) THEN top\n"
        "IF d(1e-13) AND e(2e-14) THEN top\nIF f(1e-27) THEN top",
        {"top": True},
    ),
    "one common cause against three separate ones": (
        "Pr(all)=2e-24\nIF all THEN x\nIF all THEN y\nIF all THEN z\n"
        "IF a(1e-8) THEN x\nIF b(1e-8) THEN y\nIF c(1e-8) THEN z",
        {"x": True, "y": True, "z": True},
    ),
    "k of n": ("IF 3 OF (a(1e-7), b(2e-7), c(3e-7), d(4e-7), e(5e-7)) THEN top", {"top": True}),
    "a rare absence": (
        "Pr(a)=0.999999999\nIF a THEN x (CF=0.999999998)\nIF NOT x OR b(1e-9) THEN top",
        {"top": True},
    ),
    "parity": ("IF a(1e-9) XOR b(2e-9) XOR c(3e-9) XOR d(0.999999999) THEN odd", {"odd": False}),
    "a chain of XOR gates that leaves two worlds": (
        "\n".join(f"Pr(b{i})=0.4\nIF b{i} XOR b{i + 1} THEN x{i}" for i in range(8)) + "\nPr(b8)=0.4",
        {f"x{i}": True for i in range(8)},
    ),
    "a loop that must not start itself": (
        "IF a(1e-20) THEN x\nIF b(3e-20) THEN y\nIF x THEN y\nIF y THEN z\nIF z THEN x (CF=0.5)",
        {"x": True, "y": True},
    ),
    "either way round a loop of weak links": (
        "IF f(1e-9) THEN n0\n"
        + "\n".join(
            f"IF n{i} THEN n{(i + 1) % 4} (CF=0.001)\nIF n{(i + 1) % 4} THEN n{i} (CF=0.002)"
            for i in range(4)
        ),
        {"n2": True},
    ),
}


@pytest.mark.parametrize("name", HARD)
def test_chains_cross_between_explanations(name):
    text, evidence = HARD[name]
    diagram = ck.parse_rules(text)
    assert_near(gibbs(diagram, evidence), posterior(diagram, evidence)[0])


@pytest.mark.parametrize(
    "case",
    [
        lambda: two_layer(30, 100, 8),
        lambda: (looped_grid(4)[0], {"down 0": True, "down 15": True, "down 3": False}),
    ],
)
def test_larger_diagrams_agree_with_exact_inference(case):
    diagram, evidence = case()
    assert_near(gibbs(diagram, evidence), dict(ck.query(diagram, evidence, method="exact")))


def test_an_event_never_seen_is_not_called_impossible():
    found = gibbs(ck.parse_rules("IF a(0.5) OR b(1e-12) THEN x"), {"x": True})
    low, high = found.interval("b")
    assert low <= 2e-12 <= high < 0.01
    assert found.interval("x") == (1, 1)
    assert found.ess("a") > 1000
    assert 1 <= found.rhat("a") < 1.01


def test_a_rare_prior_gets_a_relative_tolerance():
    diagram = ck.parse_rules(
        "IF a(1e-200) THEN x (CF=0.5)\nIF b(3e-200) THEN y\nIF x THEN y (CF=0.3)\nIF y THEN x (CF=0.4)\n"
        "IF y AND NOT c(0.2) THEN z\nIF d(0.01) THEN w\nIF w XOR e(0.02) THEN v"
    )
    assert_near(gibbs(diagram, tolerance=0.01), posterior(diagram)[0])


def test_a_prior_out_of_reach_is_not_converged():
    diagram = ck.parse_rules("IF a(1e-9) AND b(1e-9) THEN top\nIF c(1e-19) THEN top")
    found = gibbs(diagram, seconds=0.1)
    low, high = found.interval("top")
    assert not found.converged
    assert low <= 1.1e-18 <= high


def test_a_prior_that_cannot_happen_is_zero():
    found = gibbs(ck.parse_rules("Pr(a)=0.3\nIF a THEN x\nIF x AND NOT a THEN never"))
    assert found.converged
    assert found.interval("never") == (0, 0)


@pytest.mark.parametrize("evidence", [None, {"down 0": True, "down 8": True}])
def test_a_seed_gives_the_same_result_on_any_number_of_cores(monkeypatch, evidence):
    diagram, results = looped_grid(3)[0], []
    for cores, seed in [(1, 5), (3, 5), (3, 6)]:
        monkeypatch.setattr(threads, "cores", lambda cores=cores: cores)
        found = gibbs(diagram, evidence, seed=seed, tolerance=0.05)
        results.append([(found[name], found.interval(name), found.ess(name)) for name in found])
    assert results[0] == results[1] != results[2]


@pytest.mark.parametrize(
    ("evidence", "seconds"), list(itertools.product([None, {"down 0": True}], [1e-6, 0.1]))
)
def test_running_out_of_time_gives_an_honest_result(evidence, seconds):
    found = gibbs(looped_grid(3)[0], evidence, seconds=seconds, tolerance=1e-6)
    _, mean, low, high = rows(found, dict(found))
    assert not found.converged
    assert np.all((low >= 0) & (low <= mean) & (mean <= high) & (high <= 1))
    assert not any(math.isnan(found.ess(name) + found.rhat(name)) for name in found)


def test_ctrl_c_stops_every_thread():
    diagram, threads = looped_grid(3)[0], set(threading.enumerate())
    gibbs(diagram, {"down 0": True}, seconds=0.01)
    timer, start = threading.Timer(0.2, _thread.interrupt_main), time.monotonic()
    with pytest.raises(KeyboardInterrupt):
        timer.start()
        gibbs(diagram, {"down 0": True}, tolerance=1e-9, seconds=60)
    timer.join()
    # A pool that is interrupted while it starts a thread does not wait for that one.
    for thread in set(threading.enumerate()) - threads:
        thread.join(30)
    assert time.monotonic() - start < 30
    assert set(threading.enumerate()) <= threads
