"""Draws, curves and event trees beside SCRAM, in CPU seconds.

    python tests/benchmarks/study.py STUDY_FOLDER EVENT_TREE_FOLDER [draws] [curves] [hard] [sequences]

The first folder has NAME-lognormal.xml and NAME-tested.xml for each tree, and the second pwr-*.xml. Reading
counts on both sides. SCRAM's time on an empty model, and causalkit's imports and kernel loading, do not.

For the event trees SCRAM gets a copy in which certain events are house events.
"""

import gc
import resource
import subprocess
import sys
import tempfile
import time
import xml.etree.ElementTree as ET
from pathlib import Path

import numpy as np

import causalkit as ck

TREES = ("baobab1", "das9601", "edfpa15r")
CURVE, DRAWS = "--probability 1 --sil 1 --time-step {}", "--uncertainty 1 --num-trials {}"


def children():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def scram(path, options, folder):
    """The seconds, and the report."""
    out, marks = folder / "report.xml", [children()]
    (folder / "empty.xml").write_text("<opsa-mef/>")
    for model in (folder / "empty.xml", path):
        subprocess.run(["scram", "--bdd", "-l", "1", *options.split(), model, "-o", out], check=True)
        marks.append(children())
    return marks[2] - 2 * marks[1] + marks[0], ET.parse(out)


def timed(work):
    gc.collect()  # what SCRAM's reports left behind
    start = time.process_time()
    found = work()
    return time.process_time() - start, found


def line(work, theirs, ours, agreement):
    print(
        f"{work:32} SCRAM {theirs:7.3f}  causalkit {ours:6.3f}  {theirs / ours:6.1f}x  {agreement}",
        flush=True,
    )


def draws(path, trials, folder):
    ours, found = timed(lambda: ck.uncertainty(ck.load(path), trials=trials))
    theirs, report = scram(path, DRAWS.format(trials), folder)
    mean = float(report.find(".//measure/mean").get("value"))
    line(f"{path.stem}, {trials:,}", theirs, ours, f"means {mean:.4g} and {found.mean:.4g}")


def curve(path, step, folder):
    ours, found = timed(lambda: ck.over_time(ck.load(path), hours=np.arange(0, 8761, step)))
    theirs, report = scram(path, CURVE.format(step), folder)
    points = np.array([float(one.get("Y")) for one in report.iter("point")])
    gap = np.max(abs(points[1:] / found.probabilities[1:] - 1))
    line(f"{path.stem}, {len(points):,}", theirs, ours, f"largest relative gap {gap:.0e}")


def with_house_events(path, folder):
    """A copy in which each basic event of probability 0 or 1 is a house event, as SCRAM needs to be quick."""
    tree, certain = ET.parse(path), set()
    for event in tree.iter("define-basic-event"):
        if (number := event.find("float")) is not None and (value := float(number.get("value"))) in (0, 1):
            event.tag, number.tag = "define-house-event", "constant"
            number.set("value", "true" if value else "false")
            certain.add(event.get("name"))
    for reference in list(tree.iter("basic-event")):
        reference.tag = "house-event" if reference.get("name") in certain else reference.tag
    tree.write(folder / "house.xml")
    return folder / "house.xml"


def every_sequence(path):
    diagram = ck.load(path)
    return ck.query(diagram, targets=[name for name, event in diagram.events.items() if event.initiator])


def sequences(paths, folder):
    total = np.zeros(2)
    for path in paths:
        ours, found = timed(lambda path=path: every_sequence(path))
        theirs, report = scram(with_house_events(path, folder), "--probability 1", folder)
        gap = max(abs(float(one.get("value")) - found[one.get("name")]) for one in report.iter("sequence"))
        line(f"{path.stem}, {len(found)}", theirs, ours, f"largest gap {gap:.0e}")
        total += theirs, ours
    line("all event trees", *total, "")


def main(study, event_trees, *parts):
    study, parts = Path(study), parts or ("draws", "curves", "hard", "sequences")
    ck.uncertainty(ck.load(study / "das9601-lognormal.xml"), trials=100)
    ck.over_time(ck.load(study / "das9601-tested.xml"))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for tree in TREES * ("draws" in parts):
            draws(study / f"{tree}-lognormal.xml", 100_000, folder)
        for tree in TREES * ("curves" in parts):
            curve(study / f"{tree}-tested.xml", 1, folder)
        if "hard" in parts:
            curve(study / "cea9601-tested.xml", 24, folder)
            draws(study / "cea9601-lognormal.xml", 1000, folder)
        if "sequences" in parts:
            sequences(sorted(Path(event_trees).glob("pwr-*.xml")), folder)


if __name__ == "__main__":
    main(*sys.argv[1:])
