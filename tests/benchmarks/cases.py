"""Retrieval, weights and case evidence: `python -m tests.benchmarks.cases [folder of labelled CSV tables]`.

The comparison with cbrkit needs Python 3.13. `--only speed`, `weights` or `evidence` runs one part.
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import datasets

from causalkit.adapters.cases import CaseBase, CaseEvidence
from tests.adapters.cases.world import INFORMATIVE, USELESS, World


def mixed_cases(rows, numbers=7, words=4, seed=0):
    rng = np.random.default_rng(seed)
    fault = rng.integers(5, size=rows)
    columns = {f"x{at}": rng.normal(fault * (at % 3) / 3, 1).round(4) for at in range(numbers)}
    for at in range(words):
        codes = np.where(rng.random(rows) < at % 2 / 2, fault, rng.integers(8, size=rows))
        columns[f"c{at}"] = np.array([f"level {n}" for n in range(8)], dtype=object)[codes]
    return pd.DataFrame(columns | {"fault": np.array([*"ABCDE"], dtype=object)[fault]})


def seconds(work, repeats=1):
    """The median CPU time, and the last result."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        result = work()
        times.append(time.process_time() - start)
    return float(np.median(times)), result


def table(title, *headers):
    print(f"\n### {title}\n\n| {' | '.join(headers)} |\n|{' --- |' * len(headers)}")


def row(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def cbrkit_top_ten(frame, query):
    import cbrkit

    measures = {
        name: cbrkit.sim.generic.equality()
        if isinstance(value, str)
        else cbrkit.sim.numbers.linear(max=float(np.ptp(frame[name])))
        for name, value in query.items()
    }
    similarity = cbrkit.sim.attribute_value(measures, aggregator=cbrkit.sim.aggregator(pooling="mean"))
    retriever = cbrkit.retrieval.dropout(cbrkit.retrieval.build(similarity), limit=10)
    cases = frame.to_dict("index")
    taken, result = seconds(lambda: cbrkit.retrieval.apply_query(cases, query, retriever), 3)
    return taken, list(result.ranking)


def retrieval():
    table("One top-10 query, 11 mixed attributes", "Cases", "causalkit", "cbrkit", "Ratio", "Same ten")
    for rows in 1_000, 100_000:
        frame = mixed_cases(rows)
        base, query = CaseBase(frame, weights="equal"), mixed_cases(1, seed=1).drop(columns="fault").iloc[0]
        ours, found = seconds(lambda base=base, query=dict(query): base.retrieve(query, 10), 51)
        try:
            theirs, ranking = cbrkit_top_ten(frame, dict(query))
        except ImportError:
            row(f"{rows:,}", f"{1e3 * ours:.2f} ms", "not installed", "", "")
            continue
        same = ranking == [one.id for one in found]
        row(f"{rows:,}", f"{1e3 * ours:.2f} ms", f"{1e3 * theirs:,.0f} ms", f"{theirs / ours:,.0f}x", same)


def scale():
    table("Size", "Job", "CPU time", "Peak memory of the process")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "cases.csv")
        maker = f"from {__spec__.name} import mixed_cases as m; m(10**6).to_csv({str(path)!r}, index=False)"
        subprocess.run([sys.executable, "-c", maker], check=True)
        subprocess.run([sys.executable, "-m", __spec__.name, "--measure", path], check=True)
    wide = mixed_cases(100_000, 20, 10)
    for how in "rough-set", "auto":
        taken, _ = seconds(lambda how=how: CaseBase(wide, weights=how).weights)
        row(f"Weights ({how}), 100,000 x 30", f"{taken:.1f} s", "")
    world = World("mixed")
    for cases in 3_000, 300_000:
        _, seen, extra, _ = world.draw(1, world.prior)
        source, seen = CaseEvidence(world.cases(cases), dict(extra.iloc[0])), seen.to_dict("records")[0]
        for what, repeats in ("first call", 1), ("later calls", 51):
            taken, _ = seconds(lambda source=source, seen=seen: source(world.diagram, seen), repeats)
            row(f"CaseEvidence, {cases:,} cases x 27, {what}", f"{1e3 * taken:,.1f} ms", "")


def measure(path):
    query = dict(mixed_cases(1, seed=1).iloc[0])
    loading, base = seconds(lambda: CaseBase(path))
    weighing, _ = seconds(lambda: base.weights)
    retrieving, _ = seconds(lambda: base.retrieve(query, 10), 5)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    times = f"{loading:.1f} s, {weighing:.1f} s, {1e3 * retrieving:.0f} ms"
    row("A million cases x 11 from CSV: load, weigh, retrieve", times, f"{peak:,.0f} MB")


def accuracy(frame, weights, folds=5):
    """How often the nearest case of the other folds has the right decision, in percent."""
    decision, right = frame.columns[-1], 0
    for fold in range(folds):
        held_out = np.arange(len(frame)) % folds == fold
        base = CaseBase(frame[~held_out], decision, weights)
        right += sum(
            base.retrieve(one, 1)[0].decision == one[decision] for one in frame[held_out].to_dict("records")
        )
    return 100 * right / len(frame)


def weighting(folder):
    frames = {
        name: getattr(datasets, f"load_{name}")(as_frame=True).frame
        for name in ("iris", "wine", "breast_cancer", "digits")
    }
    frames |= {path.stem: pd.read_csv(path) for path in sorted(Path(folder).glob("*.csv"))} if folder else {}
    ways = ("equal", "auto", "rough-set")
    title = "Accuracy % of the nearest case (5 folds, at most 2,000 rows)"
    table(title, "Table", *ways, *(f"{way}, 10 noise columns" for way in ways))
    for name, whole in frames.items():
        frame, rng = whole.sample(min(len(whole), 2_000), random_state=1), np.random.default_rng(1)
        noise = {
            f"noise {at}": rng.random(len(frame)) if at % 2 else rng.choice([*"abc"], len(frame))
            for at in range(10)
        }
        noisy = pd.concat([pd.DataFrame(noise, index=frame.index), frame], axis=1)
        row(name, *(f"{accuracy(one, way):.1f}" for one in (frame, noisy) for way in ways))


def evidence(seeds=range(100, 105)):
    title = f"Case evidence on skewed cases: mean (worst) of {len(seeds)} simulated plants"
    table(title, "Extra columns", "Figure", "3,000 cases", "200 cases")
    for kind in INFORMATIVE + USELESS:
        cells = []
        for cases in 3_000, 200:
            alone, found, true = np.array([World(kind, seed).losses(cases, 1_000) for seed in seeds]).T
            figure = (alone - found) / (alone - true) if kind in INFORMATIVE else found / alone - 1
            worst = figure.min() if kind in INFORMATIVE else figure.max()
            cells.append(f"{figure.mean():.1%} ({worst:.1%})")
        row(kind, "share of the true gain" if kind in INFORMATIVE else "added log-loss", *cells)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?")
    parser.add_argument("--only", choices=["speed", "weights", "evidence"])
    parser.add_argument("--measure", help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.measure:
        sys.exit(measure(given.measure))
    if given.only in (None, "speed"):
        retrieval()
        scale()
    if given.only in (None, "weights"):
        weighting(given.folder)
    if given.only in (None, "evidence"):
        evidence()
