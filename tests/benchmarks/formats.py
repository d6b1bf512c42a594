"""Time to save and load each format, at a size and at ten times that size.

python -m tests.benchmarks.formats [folder]

Given a folder of models, it also times loading all of them.
"""

import random
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import causalkit as ck
from causalkit.adapters.networkx import from_networkx, to_networkx
from causalkit.adapters.tables import read_table, write_table

LINKS = {"rules": 10_000, "csv": 10_000, "xlsx": 3_000, "xml": 10_000, "pl": 10_000, "bif": 300}


def layered(links):
    rng, diagram, names = random.Random(0), ck.Diagram(), []
    for at in range(links // 4):
        names.append(f"fault {at}")
        diagram.add_basic(names[-1], rng.random() / 10)
    for at in range(links // 2):
        first, second, third = rng.sample(names, 3)
        names.append(f"effect {at}")
        diagram.add_link(first, names[-1], rng.random())
        diagram.add_link(ck.And(second, ck.Not(third)), names[-1], rng.random())
    diagram.validate()
    return diagram


def timed(function, *arguments):
    start = time.process_time()
    result = function(*arguments)
    return f"{time.process_time() - start:.2f}", result


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def main(folder=None):
    row("Format", "Size", "Write, CPU s", "Read, CPU s")
    row(*["---"] * 4)
    with tempfile.TemporaryDirectory() as scratch:
        for suffix, size in LINKS.items():
            path = Path(scratch, f"model.{suffix}")
            ck.save(layered(20), path)  # imports are not timed
            for links in (size, 10 * size):
                written = timed(ck.save, layered(links), path)[0]
                row(suffix, f"{links:,} links", written, "" if suffix == "pl" else timed(ck.load, path)[0])
        for links in (10_000, 100_000):
            written, graph = timed(to_networkx, layered(links))
            row("networkx", f"{links:,} links", written, timed(from_networkx, graph)[0])
        for rows in (100_000, 1_000_000):
            frame = pd.DataFrame(np.random.default_rng(0).random((rows, 20)).round(4)).add_prefix("reading ")
            path = Path(scratch, "log.csv")
            row(
                "data table", f"{rows:,} x 20", timed(write_table, frame, path)[0], timed(read_table, path)[0]
            )
    if folder:
        paths = [path for path in sorted(Path(folder).iterdir()) if path.suffix != ".json"]
        row(
            Path(folder).name,
            f"{len(paths)} files",
            "",
            timed(lambda: sum(1 for _ in map(ck.load, paths)))[0],
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
