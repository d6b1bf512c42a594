"""How the analyses of a diagram grow with it: `python -m tests.benchmarks.growth [NAME ...]`.

Each is timed on a small input, a large one and ten times that, in CPU seconds. A command runs in this
process, so its start-up is left out. Names choose the rows whose label contains one.

`diagnose` runs once for each test, on the part of the diagram that bears on it, so it can grow with the
square of the size.
"""

import os
import shlex
import sys
import tempfile
import time

import pandas as pd
from click.testing import CliRunner

import causalkit as ck
from causalkit.cli import main
from tests.benchmarks.everything import Inputs

SIZES = 20, 150, 1500


def tables(size):
    """A ladder of tables that are no noisy-OR."""
    network = ck.parse_rules("Pr(t0) = 0.1\nPr(t1) = 0.2")
    rows = [[[0.9, 0.1], [0.3, 0.7]], [[0.4, 0.6], [0.8, 0.2]]]
    for at in range(2, size):
        network.add_table(f"t{at}", [f"t{at - 2}", f"t{at - 1}"], rows)
    return network


def command(line):
    assert CliRunner().invoke(main, shlex.split(line), catch_exceptions=False).exit_code == 0


def sensors(given):
    return [f"down {unit}" for unit in range(1, given.size // 2, 5)]


def troubleshoot(given):
    for unit in range(given.size // 2):
        given.plant.add_repair(f"fault {unit}", 10 + unit * 37 % 200)
        given.plant.add_cost(f"down {unit}", 1 + unit % 7)
    ck.troubleshoot(given.plant, given.seen, f"down {given.size // 2 - 1}")


def incidents(plant, floods):
    """Floods of two alarms, a day apart. Every tenth unit has an alarm."""
    alarms = [name for name in plant.events if name.startswith("down")][7::10] or ["down 7"]
    units = [int(alarms[flood % len(alarms)].split()[1]) for flood in range(floods)]
    rows = [
        (86400.0 * flood + 20 * later, f"down {unit + later}")
        for flood, unit in enumerate(units)
        for later in range(2)
    ]
    found = list(ck.incidents(plant, pd.DataFrame(rows, columns=["time", "tag"]), alarms=alarms))
    assert len(found) == floods and all(one.diagnosis for one in found)


JOBS = {
    "explain": lambda given: ck.explain(given.plant, given.seen),
    "diagnose": lambda given: ck.diagnose(given.plant, given.seen),
    "what_if": lambda given: ck.what_if(
        given.plant, dict.fromkeys(sensors(given), False) | given.seen, fix="fault 7"
    ),
    "troubleshoot": troubleshoot,
    "query, onsets": lambda given: ck.query(
        given.plant, {"down 7": ck.Onset(10, 11)}, now=60, tolerance=0.05
    ),
    "incidents, 5 floods": lambda given: incidents(given.plant, 5),
    "incidents, 2 to 150 floods": lambda given: incidents(Inputs(SIZES[0]).plant, given.size // 10),
    "diagnosability": lambda given: ck.diagnosability(given.plant, sensors(given), seconds=600),
    "lint": lambda given: ck.lint(given.plant),
    "uncertainty": lambda given: ck.uncertainty(given.tree, "top", trials=1000),
    "study": lambda given: ck.study(given.tree, "top"),
    "compile, tables": lambda given: ck.compile(tables(given.size), ["t9"]),
    "diagnose, tables": lambda given: ck.diagnose(tables(given.size), {"t9": True}),
    "causalkit study": lambda given: command(f"study {given.tree_file} -t top"),
    "causalkit cut-sets -o": lambda given: command(f"cut-sets {given.tree_file} -t top -o out.csv"),
}


def seconds(job, size):
    given = Inputs(size)
    assert given.plant and given.tree_file
    start = time.process_time()
    job(given)
    return time.process_time() - start


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for label, job in JOBS.items():
            if not sys.argv[1:] or any(name in label for name in sys.argv[1:]):
                _, small, large, larger = (seconds(job, size) for size in (SIZES[0], *SIZES))
                print(
                    f"| `{label}` | {small:.3f} | {large:.3f} | {larger:.3f} | {larger / large:.0f}x |",
                    flush=True,
                )
