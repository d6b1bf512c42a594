"""Extracted rules against their targets, and the two experiments of Guan and Li beside Weka.

    python -m tests.benchmarks.neural FOLDER [targets|paper]

FOLDER holds NAME.csv (class last, ? for a gap), NAME.arff for the paper's two tables, and
folds/NAME.txt with each row's test fold (-1: always train). Weka is Debian's package.
"""

import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from causalkit.adapters.neural import NeuralExpert

TARGETS = {
    "monks-1.official": (100, 15),
    "monks-2.official": (100, 30),
    "monks-3.official": (97, 10),
    "car": (97, 141),
    "mushroom": (100, 18),
    "tic-tac-toe": (98, 28),
    "breast-cancer": (71, 10),
    "steel-plates": (72, 140),
    "ai4i": (98.4, 57),
}
# The paper says that it tests 300 cars, and lists 400.
EXPERIMENTS = ("breast-cancer.paper", "car.paper300", "car.paper400")
WEKA = {"JRip": "rules.JRip", "PART": "rules.PART", "Weka's network": "functions.MultilayerPerceptron"}
JAR = Path("/usr/share/java/weka.jar")
PARTS = ("rules", "network", "hybrid")
MANY = 100_000
SEEDS = 6
"""On a single split, one seed can differ from the next by several points."""


def load(folder, split):
    frame = pd.read_csv(folder / f"{split.split('.')[0]}.csv", na_values="?")
    return frame.iloc[:, :-1], frame.iloc[:, -1], np.loadtxt(folder / "folds" / f"{split}.txt", dtype=int)


def timed(function, *arguments, **options):
    start = time.perf_counter()
    return function(*arguments, **options), time.perf_counter() - start


def rate(expert, X, using):
    many = X.iloc[np.arange(MANY) % len(X)]
    return MANY / timed(expert.predict, many, using=using)[1]


def line(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def header(*cells):
    print()
    line(*cells)
    line(*["---"] * len(cells))


def targets(folder):
    header(
        "Table",
        "Target %",
        "Rules %",
        "Network %",
        "Hybrid %",
        "Most allowed",
        "Conditions (largest)",
        "Fit s",
        "Rows/s from rules",
    )
    for split, (accuracy, conditions) in TARGETS.items():
        X, y, folds = load(folder, split)
        right, sizes, seconds = np.zeros(len(PARTS)), [], []
        for fold in range(folds.max() + 1):
            test = folds == fold
            expert, took = timed(NeuralExpert(random_state=0).fit, X[~test], y[~test])
            right += [np.sum(expert.predict(X[test], using=part) == y[test]) for part in PARTS]
            sizes.append(expert.n_conditions_)
            seconds.append(took)
        line(
            split.split(".")[0],
            accuracy,
            *(f"{100 * count / np.sum(folds >= 0):.2f}" for count in right),
            conditions,
            f"{np.mean(sizes):.0f} ({max(sizes)})",
            f"{np.mean(seconds):.1f}",
            f"{rate(expert, X, 'rules'):,.0f}",
        )


def weka(classifier, *arguments):
    command = ["java", "-cp", str(JAR), f"weka.classifiers.{classifier}", *map(str, arguments)]
    return timed(subprocess.run, command, capture_output=True, text=True, check=True)


def weka_results(arff, test, scratch):
    """Weka times its own training. Its rate is from the time that more test rows add, reading included."""
    head, body = re.split(r"(?im)^@data\s*$", arff.read_text())
    rows = np.array([row for row in body.splitlines() if row.strip() and not row.startswith("%")])
    parts = {"train": rows[~test], "test": rows[test], "many": np.resize(rows, MANY + test.sum())}
    for name, part in parts.items():
        (scratch / f"{name}.arff").write_text("\n".join([head, "@data", *part, ""]))
    for name, classifier in WEKA.items():
        model = scratch / "model"
        report = weka(classifier, "-t", scratch / "train.arff", "-T", scratch / "test.arff", "-d", model)[
            0
        ].stdout
        few, many = (
            weka(classifier, "-l", model, "-T", scratch / f"{part}.arff")[1] for part in ("test", "many")
        )
        right = int(re.findall(r"Correctly Classified Instances\s+(\d+)", report)[-1])
        seconds = float(re.search(r"Time taken to build model: ([\d.]+)", report)[1])
        yield name, right / test.sum(), seconds, MANY / (many - few)


def paper(folder):
    header("Experiment", "Method", "Accuracy %", "Fit s", "Rows/s")
    for split in EXPERIMENTS:
        X, y, folds = load(folder, split)
        test, table = folds == 0, split.split(".")[0]
        with tempfile.TemporaryDirectory() as scratch:
            results = (
                list(weka_results(folder / f"{table}.arff", test, Path(scratch))) if JAR.exists() else []
            )
        fits = [timed(NeuralExpert(random_state=seed).fit, X[~test], y[~test]) for seed in range(SEEDS)]
        experts, seconds = [fit[0] for fit in fits], np.mean([fit[1] for fit in fits])
        for part in PARTS:
            accuracy = np.mean([expert.predict(X[test], using=part) == y[test] for expert in experts])
            results.append((f"NeuralExpert, {part}", accuracy, seconds, rate(experts[0], X, part)))
        for name, accuracy, seconds, speed in results:
            line(
                f"{table}, {test.sum()} test rows",
                name,
                f"{100 * accuracy:.1f}",
                f"{seconds:.2f}",
                f"{speed:,.0f}",
            )
    if not JAR.exists():
        print(f"\nWeka is not installed ({JAR}), so its rows are missing.")


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    NeuralExpert(effort=0.1).fit([[0], [1]], [0, 1])  # compiles the kernels
    for name in sys.argv[2:] or ("targets", "paper"):
        {"targets": targets, "paper": paper}[name](Path(sys.argv[1]))
