"""`discover` on real and simulated journals: python -m tests.benchmarks.discovery DATA/alarm-logs [floods]"""

import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd

import causalkit as ck
from tests.learning.cascades import cascade, compared


def real(folder, name):
    journal = ck.read_journal(pd.read_csv(folder / f"{name}.csv.gz"))
    start, found = time.process_time(), ck.discover(journal)
    seconds = time.process_time() - start
    score = found.compare(pd.read_csv(folder / f"{name}-links.csv").to_numpy())
    print(f"| {name} | {score.f1:.3f} | {score.baseline:.3f} | | {seconds:.1f} |")


def simulated(size, missions, seeds=3):
    rows = []
    for seed in range(seeds):
        diagram = cascade(size, seed)
        journal = ck.simulate(diagram, missions, seed, journal=list(diagram.events))
        start, found = time.process_time(), ck.discover(journal)
        seconds, (f1, ratios) = time.process_time() - start, compared(found, diagram)
        trivial = found.compare((one.cause, one.effect) for one in diagram.links if one.cause).baseline
        rows.append([f1, trivial, np.mean(abs(np.log(ratios)) < np.log(1.5)), seconds])
    print(
        "| {} alarms, {:,} days | {:.3f} | {:.3f} | {:.1%} | {:.1f} |".format(
            size, missions, *np.mean(rows, 0)
        )
    )


def floods(folder):
    """Learn from the even floods, each with its fault as a row at minute 0, and diagnose the odd ones."""
    table = pd.read_csv(folder / "tep-floods.csv.gz").assign(time=lambda table: 60.0 * table.minute)
    train, test = table[table.flood % 2 == 0], table[table.flood % 2 == 1]
    starts = train.drop_duplicates("flood").assign(time=0.0, alarm=lambda table: table.fault)
    rows = pd.concat([starts, train]).rename(columns={"alarm": "tag", "flood": "unit"})
    found, faults = ck.discover(rows[["time", "tag", "unit"]]), sorted(set(table.fault))
    commonest = test.groupby("flood").fault.first().value_counts(True).max()
    print(f"{len(found.support)} links; always naming the commonest fault: {commonest:.1%}")
    for minutes in (60, 15, 30):
        right = []
        for _, flood in test.groupby("flood"):
            onsets = flood[flood.minute < minutes].groupby("alarm").time.min()
            seen = {tag: False for tag in found.tags if tag not in faults}
            seen |= {tag: ck.Onset(at - 30, at + 30) for tag, at in onsets.items() if tag in seen}
            try:
                answer = ck.query(found, seen, faults, now=60.0 * minutes - 30, tolerance=0.2, seconds=1)
            except ck.TooLarge as error:
                answer = error.result
            right.append(answer is not None and max(faults, key=answer.get) == flood.fault.iloc[0])
        print(f"after {minutes} minutes: {np.mean(right):.1%} of {len(right)}", flush=True)


if __name__ == "__main__":
    if sys.argv[2:]:
        floods(Path(sys.argv[1]))
    else:
        print("| Journal | F1 | Every pair | Delays within a factor of 1.5 | CPU s |")
        for log in ("wireless", "microwave24"):
            real(Path(sys.argv[1]), log)
        for shape in ((30, 500), (30, 2000), (100, 500), (100, 2000)):
            simulated(*shape)
