"""Diagnosis from onset times: python -m tests.benchmarks.onsets JOB

JOB is floods FOLDER [COUNT], example [COUNT [SEED]], misfit, large or journal.

FOLDER has NAME.rules and NAME.floods: a line of JSON with the `alarms`, then one for each flood, with its
`onsets` in whole seconds before 0 and its true `faults`. Times are CPU seconds.
"""

import json
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd

import causalkit as ck
from causalkit.adapters.journal import journal_pieces
from tests.benchmarks.boiler_records import ALARMS
from tests.inference.timed import test_misfit


def evidence(alarms, onsets):
    return dict.fromkeys(alarms, False) | {name: ck.Onset(at, at + 1) for name, at in onsets.items()}


def floods(folder, count=500, name="*"):
    for path in sorted(Path(folder).glob(f"{name}.floods")):
        diagram = ck.load(path.with_suffix(".rules"))
        header, *cases = map(json.loads, path.read_text().splitlines())
        faults, given, truth, seconds, unconverged = diagram.snapshot.faults, [], [], [], 0
        for case in cases[: int(count)]:
            start, seen = time.process_time(), evidence(header["alarms"], case["onsets"])
            found = ck.backward(diagram, seen, now=0, tolerance=0.05, method="particles", seconds=5)
            seconds.append(time.process_time() - start)
            given.append([found.abnormal(name) for name in faults])
            truth.append([name in case["faults"] for name in faults])
            unconverged += not found.converged
        given, truth = np.array(given), np.array(truth)
        first, near = truth[np.arange(len(given)), given.argmax(axis=1)], abs(given - 0.8) < 0.1
        print(
            f"{path.stem}: first {first.mean():.3f}, Brier {((given - truth) ** 2).sum(axis=1).mean():.3f}; "
            f"of {near.sum()} faults given {given[near].mean():.2f}, {truth[near].mean():.2f} are there; "
            f"median {np.median(seconds):.3f} s, 90% {np.quantile(seconds, 0.9):.2f} s; {unconverged} open",
            flush=True,
        )


def example(count=200, seed=2):
    """Floods of four alarms or more on the shipped boiler, each diagnosed ten minutes after its last."""
    diagram, seconds, unconverged = ck.example("boiler"), [], 0
    names = {diagram.event(name).tag or name: name for name in ALARMS}
    journal = ck.simulate(diagram, 100 * int(count), seed=int(seed), journal=ALARMS)
    missions = [rows for _, rows in journal[journal.event == "raise"].groupby("mission") if len(rows) >= 4]
    for rows in [rows for rows in missions if rows.tag.nunique() >= 4][: int(count)]:
        times = rows.groupby("tag").time.min().rename(names)
        start, seen = time.process_time(), evidence(ALARMS, np.floor(times - times.max() - 600))
        found = ck.diagnose(diagram, seen, now=0, tolerance=0.05, method="particles")
        seconds.append(time.process_time() - start)
        unconverged += not found.faults.converged
    median, most, longest = np.quantile(seconds, [0.5, 0.9, 1])
    print(f"{len(seconds)}: median {median:.2f} s, 90% {most:.2f} s, all {longest:.1f} s; {unconverged} open")


def grid(side, strength, rng):
    """Sites with a fault and an alarm each, which bring down their neighbours."""
    diagram, sites = ck.Diagram(), [(x, y) for x in range(side) for y in range(side)]
    for x, y in sites:
        diagram.add_basic(f"fault {x} {y}", 0.001)
        diagram.add_link(f"fault {x} {y}", f"down {x} {y}", 1.0, delay=10)
        diagram.add_link(f"down {x} {y}", f"alarm {x} {y}", 0.97, delay=3)
        diagram.add_link(None, f"alarm {x} {y}", 0.0005)
        for u, v in ((x + 1, y), (x - 1, y), (x, y + 1), (x, y - 1)):
            if 0 <= u < side and 0 <= v < side:
                link = strength + rng.uniform(-0.2, 0.2)
                diagram.add_link(f"down {x} {y}", f"down {u} {v}", link, delay=rng.choice([10, 30, 60]))
    return diagram, [f"alarm {x} {y}" for x, y in sites]


def large(count=2):
    diagram, alarms = grid(26, 0.5, np.random.default_rng(0))
    journal = ck.simulate(diagram, 200, journal=[*alarms, *diagram.snapshot.faults])
    missions = [rows for _, rows in journal[journal.event == "raise"].groupby("mission")]
    for rows in [rows for rows in missions if 290 < len(rows) < 350][: int(count)]:
        times = dict(zip(rows.tag, np.floor(rows.time - rows.time.max() - 5), strict=True))
        faults = {name for name in times if name.startswith("fault")}
        seen = evidence(alarms, {name: at for name, at in times.items() if name not in faults})
        start = time.process_time()
        found = ck.diagnose(diagram, seen, now=0, tolerance=0.05, method="particles", seconds=300)
        causes = {cause.fault: round(cause.probability, 2) for cause in found.story.causes}
        print(
            f"{len(times) - len(faults)} alarms on {len(diagram.events)} events: "
            f"{time.process_time() - start:.1f} s, converged {found.faults.converged}, {causes} for {faults}",
            flush=True,
        )


def journal(rows=1_000_000):
    diagram, alarms = grid(10, 0.3, rng := np.random.default_rng(0))
    steps = np.where(rng.random(rows) < 0.02, 3600, rng.integers(1, 20, rows))
    stamps = pd.Timestamp("2024-01-01") + pd.to_timedelta(steps.cumsum(), "s")
    table = pd.DataFrame({"Tag": rng.choice(alarms, rows), "Event": rng.choice(["ALM", "RTN", "ACK"], rows)})
    iso = pd.Series(stamps.astype(str))
    spellings = {
        "ISO": iso,
        "day first": iso.str[8:10] + "/" + iso.str[5:7] + "/" + iso.str[:4] + iso.str[10:],
    }
    with tempfile.TemporaryDirectory() as folder:
        for name, texts in spellings.items():
            table.assign(Time=texts)[::-1].to_csv(path := Path(folder) / "log.csv", index=False)
            start = time.process_time()
            count = sum(1 for _ in ck.incidents(diagram, journal_pieces(path), lazy=True))
            print(f"{rows:,} rows, {name}: {count:,} incidents in {time.process_time() - start:.1f} s")


def misfit():
    """Floods that contradict their diagram's delays, against quadrature."""
    errors = []
    for diagram, seen, expected in map(test_misfit.flood, range(1000, 1100)):
        with suppress(ck.TooLarge):
            found = ck.query(diagram, seen, ["f", "g"], now=test_misfit.NOW, tolerance=0.05, seconds=1)
            if found.converged:
                errors.append(max(abs(found[name] - p) for name, p in zip("fg", expected, strict=True)))
    off = {limit: int(sum(error > limit for error in errors)) for limit in (0.1, 0.25)}
    print(f"{len(errors)} of 100 converged in 1 s; off by more than: {off}")


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (floods, example, misfit, large, journal)}
    jobs[sys.argv[1]](*sys.argv[2:])
