"""Whole commands, from start to exit: `python -m tests.benchmarks.commands`. Needs a POSIX system."""

import multiprocessing
import os
import random
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SENSORS = [
    *["flow alarm", "temperature alarm", "vibration", "high current", "puddle", "low level", "low suction"],
    *["fan a failed", "valve", "seal damage", "ambient"],
]
SEEN = '-e "flow alarm" -e "temperature alarm"'


def write_log(path, rows):
    """Simulated shifts of the cooling plant, with a tenth of the cells empty."""
    import numpy as np
    import pandas as pd

    import causalkit as ck

    rng = np.random.default_rng(0)
    log = ck.simulate(ck.example("cooling-loop"), rows)[SENSORS].astype(object)
    log["ambient"] = rng.normal(21, 6, rows).round(1)
    log = log.mask(rng.random(log.shape) < 0.1)
    log.insert(0, "time", pd.date_range("2020-01-01", periods=rows, freq="min"))
    log.to_csv(path, index=False)


def write_plant(path, units):
    """Units that each have a fault, and pass trouble to two of the few before them."""
    rng, lines = random.Random(0), []
    for unit in range(units):
        lines.append(f"IF fault {unit}(0.001) THEN trouble {unit} (CF=0.9)")
        for other in rng.sample(range(max(0, unit - 4), unit), min(unit, 2)):
            lines.append(f"IF trouble {unit} THEN trouble {other} (CF={rng.uniform(0.1, 0.5):.2f})")
    Path(path).write_text("\n".join(lines))


def measure(arguments, repeats):
    """The best wall time, its CPU time, and the peak memory in MB."""
    runs = []
    for _ in range(repeats):
        start = time.perf_counter()
        with subprocess.Popen(arguments, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as child:
            _, status, used = os.wait4(child.pid, 0)
        assert status == 0, arguments
        megabytes = used.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
        runs.append((time.perf_counter() - start, used.ru_utime + used.ru_stime, megabytes))
    return min(runs)


def row(label, arguments, repeats):
    wall, cpu, megabytes = measure([sys.executable, *arguments], repeats)
    print(f"| `{label}` | {wall:.2f} | {cpu:.2f} | {megabytes:.0f} |", flush=True)
    return wall


def command(line, repeats=1):
    return row(f"causalkit {line}", ["-m", "causalkit.cli", *shlex.split(line)], repeats)


def main():
    print("| Command | Seconds | CPU seconds | Peak MB |\n| --- | ---: | ---: | ---: |")
    peer = row("import pgmpy.inference", ["-c", "import pgmpy.inference"], 3)
    command("--help", 3)
    small = command(f"query cooling-loop {SEEN}", 3)
    for line in ["check cooling-loop", "draw cooling-loop -o a.png", "demo", "demo --report a.html"]:
        command(line, 2)
    command(f"diagnose cooling-loop {SEEN} --similar-to cooling-loop --feature noise=whine", 2)
    for units in (500, 5000):
        model = f"{2 * units}-events.rules"
        write_plant(model, units)
        command(f"check {model}")
        command(f"query {model} -e 'trouble 7' --top 0")
        command(f"diagnose {model} -e 'trouble 7' --report a.html")
        command(f"draw {model} -o a.{'svg' if units == 500 else 'dot'}")
    for rows in (1000, 100_000, 1_000_000):
        # Elsewhere, since a child's peak memory starts at its parent's.
        with multiprocessing.Pool(1) as pool:
            pool.apply(write_log, (f"{rows}-rows.csv", rows))
        command(f"diagnose cooling-loop --cases {rows}-rows.csv -o out.csv")
    print(f"\nA whole small query takes {small / peer:.2f} of the time of importing pgmpy.inference.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        main()
