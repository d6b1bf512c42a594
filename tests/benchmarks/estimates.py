"""Estimates: error against time beside pyAgrum, the coverage of intervals, and diagrams beyond exact reach.

`python -m tests.benchmarks.estimates [folder]`. The folder holds promedas/, two-layer/ and loops/, with
NAME.rules beside the queries and answers in NAME.json. Without it, small diagrams are generated and solved
exactly. Needs a POSIX system.

An error is the largest over all events, for the median query and in brackets the worst; no answer counts as
1. Approx may end with an exact run. Coverage is over ten seeds a query, or three for the mode switches, which
are generated diagrams in which many findings tie a switch to rare faults.
"""

import argparse
import json
import resource
import statistics
import time
from functools import partial
from pathlib import Path

import numpy as np

import causalkit as ck
from tests.benchmarks.large_models import looped_grid, sparse_plant, two_layer
from tests.benchmarks.peers import agrum_net, apart
from tests.modes import KINDS, modes

SECONDS = (0.2, 1, 5)
PEERS = ("GibbsSampling", "ImportanceSampling", "LoopyBeliefPropagation")


def reference_cases(folder):
    """{set: [(diagram, evidence, exact answers)]}, for queries with evidence."""
    if folder is None:
        made = {
            "two-layer": [two_layer(100, 300, 12, seed) for seed in range(3)],
            "loops": [(looped_grid(5, seed)[0], {"down 0": True, "down 18": True}) for seed in range(3)],
        }
        return {
            name: [(*case, dict(ck.backward(*case, method="exact"))) for case in cases]
            for name, cases in made.items()
        }
    found = {}
    for name in ("promedas", "two-layer", "loops"):
        for path in sorted((folder / name).glob("*.rules")):
            diagram, cases = ck.load(path), json.loads(path.with_suffix(".json").read_text(encoding="utf-8"))
            if name != "loops" or len(diagram.events) <= 300:
                asked = [
                    (diagram, case["evidence"], case["posterior"]) for case in cases if case.get("evidence")
                ]
                found.setdefault(name, []).extend(asked)
    return found


def largest_error(method, seconds, diagram, evidence, exact):
    if method in PEERS:
        import pyagrum as gum

        engine = getattr(gum, method)(agrum_net(diagram, [*evidence, *exact]))
        engine.setEvidence({name: int(value) for name, value in evidence.items()})
        engine.setMaxTime(seconds)
        engine.setEpsilon(1e-12)
        engine.setMinEpsilonRate(1e-15)
        engine.setMaxIter(10**9)
        engine.makeInference()
        found = {name: engine.posterior(name)[1] for name in exact}
    else:
        found = ck.query(diagram, evidence, list(exact), method=method, tolerance=1e-6, seconds=seconds)
    return float(np.nan_to_num([abs(found[name] - value) for name, value in exact.items()], nan=1).max())


def errors(sets):
    print("\nLargest error over all events: the median query (the worst query). No answer counts as 1.\n")
    print("| Set | Method |", " | ".join(f"{seconds} s" for seconds in SECONDS), "|")
    print("| --- | --- |" + " ---: |" * len(SECONDS))
    for name, cases in sets.items():
        for method in ("gibbs", "approx", *(PEERS if name != "loops" else ())):
            cells = []
            for seconds in SECONDS:
                found = [
                    apart(partial(largest_error, method, seconds, *case), 10 + 2 * seconds) for case in cases
                ]
                found = [1.0 if error is None else error for error in found]
                cells.append(f"{statistics.median(found):.2g} ({max(found):.2g})")
            label = f"pyAgrum {method}" if method in PEERS else method
            print(f"| {name}, {len(cases)} queries | {label} |", " | ".join(cells), "|", flush=True)


def coverage(sets, seeds):
    print(f"\nGibbs at a tolerance of 0.02, with {seeds} seeds for each query.\n")
    print("| Set | Intervals that hold the answer | In the worst query | Runs converged | Mean time |")
    print("| --- | ---: | ---: | ---: | ---: |")
    for name, cases in sets.items():
        shares, converged, start = [], [], time.perf_counter()
        for diagram, evidence, exact in cases:
            held = []
            for seed in range(seeds):
                found = ck.query(diagram, evidence, list(exact), method="gibbs", tolerance=0.02, seed=seed)
                spans = ((value, *found.interval(event)) for event, value in exact.items())
                # Some published answers have only six digits.
                held += [
                    low <= value * 1.00001 and value <= high * 1.00001
                    for value, low, high in spans
                    if low < high
                ]
                converged.append(found.converged)
            shares.append(np.mean(held))
        mean_time = (time.perf_counter() - start) / len(converged)
        cells = f"{np.mean(shares):.2%} | {min(shares):.2%} | {np.mean(converged):.0%} | {mean_time:.2f} s"
        print(f"| {name} | {cells} |", flush=True)


def answer_automatically(make, observed, seed):
    diagram, evidence = make()
    start = time.perf_counter()
    try:
        found = ck.query(diagram, evidence if observed else None, seed=seed)
    except ck.TooLarge as error:
        found = error.result
    seconds, spans = time.perf_counter() - start, np.array([found.interval(name) for name in found])
    return (
        found.method,
        found.converged,
        seconds,
        resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024,
        spans,
    )


def beyond_reach():
    print('\n`method="auto"` at its defaults, with two seeds. Time and memory are those of the worse.\n')
    print("| Diagram | Method | Converged | Time | Peak memory | Intervals that overlap |")
    print("| --- | --- | --- | ---: | ---: | ---: |")
    for name, make, observed in [
        ("30 x 30 looped grid, prior", looped_grid, False),
        ("30 x 30 looped grid, 90 observed", looped_grid, True),
        ("500 faults, 60 related symptoms", two_layer, True),
        ("500 faults, 60 unrelated symptoms", partial(two_layer, related=False), True),
        ("Plant of 50,000 events, prior", sparse_plant, False),
        ("Plant of 50,000 events, 500 observed", sparse_plant, True),
    ]:
        runs = [apart(partial(answer_automatically, make, observed, seed), 600) for seed in (0, 1)]
        methods, converged, seconds, memory, (one, other) = zip(*runs, strict=True)
        overlap = np.mean((one[:, 0] <= other[:, 1]) & (other[:, 0] <= one[:, 1]))
        cells = f"{all(converged)} | {max(seconds):.1f} s | {max(memory):.0f} MB | {overlap:.3%}"
        print(f"| {name} | {methods[0]} | {cells} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--only", choices=["errors", "coverage", "large"])
    parser.add_argument("--most", type=int, default=6, help="queries from each set, evenly spaced")
    parser.add_argument("--seeds", type=int, default=10)
    options = parser.parse_args()
    small, evidence = two_layer(30, 100, 3)
    for method in ("gibbs", "approx"):  # compile, and load the kernels before any fork
        for given in (evidence, None):
            ck.query(small, given, method=method, seconds=1)
    if options.only in (None, "large"):
        beyond_reach()
    if options.only != "large":
        sets = {
            name: [
                cases[index] for index in np.unique(np.linspace(0, len(cases) - 1, options.most, dtype=int))
            ]
            for name, cases in reference_cases(options.folder).items()
        }
        if options.only in (None, "errors"):
            errors(sets)
        if options.only in (None, "coverage"):
            made = (modes(kind, seed, 8 + 4 * seed) for kind in KINDS for seed in range(3))
            sets["mode switches"] = [(diagram, seen, {name: truth}) for diagram, seen, name, truth in made]
            coverage(sets, options.seeds)


if __name__ == "__main__":
    main()
