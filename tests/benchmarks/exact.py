"""Exact inference beside ProbLog, pyAgrum, pgmpy and SCRAM: `python -m tests.benchmarks.exact [folder ...]`.

A folder holds NAME.rules or NAME.xml, and may hold NAME.json, a list of {"evidence": ..., "targets": ...}.
Rule files get the last query, planning included. Fault trees get the first, reading included. Without a
folder, models are generated. Needs a POSIX system, the `benchmark` extra, and `scram` on the path.

Each model is also run with its lines shuffled, and the answers must agree. A peer has its best settings:
ProbLog with SDDs, the better of pyAgrum's two engines, pgmpy by variable elimination, and SCRAM with BDDs,
less its start-up. These times are on the clock, so they need a quiet machine.
"""

import argparse
import json
import math
import random
import re
import statistics
import tempfile
from functools import partial
from pathlib import Path
from unittest import mock

import pandas as pd

import causalkit as ck
from causalkit.inference.exact import planning
from causalkit.model.conditions import atoms, event_of
from tests.benchmarks import large_models, peers

AGRUM_ENGINES = ("LazyPropagation", "ShaferShenoyInference")


def generate(folder):
    rng = random.Random(0)
    made = {f"grid{n}.rules": (large_models.looped_grid(n)[0], {"down 0": True}) for n in (2, 3, 4, 6)}
    made |= {f"layers{n}.rules": large_models.two_layer(60, 200, n, related=False) for n in (2, 6, 12)}
    for size in (60, 120):
        tree = ck.Diagram()
        for index in range(size):
            tree.add_basic(f"e{index}", rng.uniform(0.001, 0.1))
        unread = list(tree.events)
        while len(unread) > 1:
            inputs = {*unread[:2], rng.choice(list(tree.events))}
            unread = [*unread[2:], f"g{len(unread)}"]
            tree.add_link(rng.choice([ck.And, ck.Or, ck.Or])(*sorted(inputs)), unread[-1])
        made[f"tree{size}.xml"] = tree, {}
    for name, (diagram, evidence) in made.items():
        ck.save(diagram, folder / name)
        targets = [event.name for event in diagram.events.values() if event.basic] if evidence else None
        (folder / name).with_suffix(".json").write_text(
            json.dumps([{"evidence": evidence, "targets": targets}])
        )


def question(path):
    diagram, queries = ck.load(path), path.with_suffix(".json")
    query = json.loads(queries.read_text())[0 if path.suffix == ".xml" else -1] if queries.exists() else {}
    read = {event_of(atom) for link in diagram.links if link.cause for atom, _ in atoms(link.cause)}
    default = [name for name in diagram.events if path.suffix != ".xml" or name not in read]
    return diagram, query.get("evidence") or {}, query.get("targets") or default


def ours(path, evidence, targets):
    def answer(diagram):
        return dict(ck.query(diagram or ck.load(path), evidence, targets, method="exact"))

    return peers.timed(answer, lambda: None if path.suffix == ".xml" else ck.load(path))


def shuffled(path, folder):
    """A copy with its rules in another order; for a fault tree, its gates and the inputs of each."""
    rng, text = random.Random(0), path.read_text(encoding="utf-8")
    for pattern in [r"<define-gate.*?</define-gate>", r"(?:<(?:gate|basic-event) [^>]*/>\s*)+"] * (
        path.suffix == ".xml"
    ):
        found = re.findall(pattern, text, flags=re.DOTALL)
        mixed = rng.sample(found, len(found))
        if pattern.startswith("(?:"):
            mixed = [
                "".join(rng.sample(inputs, len(inputs))) for inputs in map(re.compile("<.*?>").findall, found)
            ]
        text = re.sub(pattern, lambda _, pieces=iter(mixed): next(pieces), text, flags=re.DOTALL)  # noqa: B008
    lines = text.splitlines()
    (folder / path.name).write_text(
        text if path.suffix == ".xml" else "\n".join(rng.sample(lines, len(lines))), "utf-8"
    )
    return folder / path.name


def rivals(path, diagram, evidence, targets):
    """{peer: its settings, of which the fastest counts}"""
    asked = diagram, evidence, targets
    if path.suffix == ".xml":
        return {"SCRAM": [partial(peers.scram, path)]}
    if diagram.loops:
        return {"ProbLog": [partial(peers.problog, *asked)]}
    return {
        "pyAgrum": [partial(peers.pyagrum, kind, *asked) for kind in AGRUM_ENGINES],
        "pgmpy": [partial(peers.pgmpy, *asked)],
        "ProbLog": [partial(peers.problog, *asked)],
    }


def compare(folder, scratch, options):
    print(f"\n{folder.name}: seconds (times slower than causalkit)\n")
    print("| Model | causalkit | shuffled | Peers |\n| --- | ---: | ---: | --- |")
    pairs = {}
    for path in sorted(path for path in folder.iterdir() if path.suffix in (".rules", ".xml")):
        diagram, evidence, targets = question(path)
        mine, mixed = (
            peers.apart(partial(ours, file, evidence, targets), 180, options.memory)
            for file in (path, shuffled(path, scratch))
        )
        cells = []
        for peer, settings in rivals(path, diagram, evidence, targets).items():
            if peer in options.skip:
                continue
            runs = [peers.apart(setting, options.seconds, options.memory) for setting in settings]
            best = min(filter(None, runs), key=lambda run: run[0], default=None)
            cells.append(f"{peer} {best[0]:.3g}" if best else f"{peer} unfinished")
            if best and mine:
                agree = all(
                    math.isclose(p, mine[1][name], rel_tol=1e-4, abs_tol=1e-9) for name, p in best[1].items()
                )
                cells[-1] += f" ({best[0] / mine[0]:.3g}x){'' if agree else ' DISAGREES'}"
                pairs.setdefault(peer, []).append((mine[0], best[0]))
        times = " | ".join(f"{run[0]:.3g}" if run else "unfinished" for run in (mine, mixed))
        print(f"| {path.stem} | {times} | {', '.join(cells)} |", flush=True)
    for peer, both in pairs.items():
        ratios, totals = (
            [theirs / own for own, theirs in both],
            [sum(times) for times in zip(*both, strict=True)],
        )
        print(
            f"\n{peer} finished {len(both)}: geometric mean {statistics.geometric_mean(ratios):.3g}x, "
            f"least {min(ratios):.3g}x, in total {totals[1]:.3g} s against {totals[0]:.3g} s"
        )


def compiled(path):
    """New evidence on an engine that is planned already."""
    diagram, evidence, targets = question(path)
    engine, rng = ck.compile(diagram, evidence), random.Random(0)
    rows = {tuple(rng.choice([True, False, None]) for _ in evidence) for _ in range(4000)}
    frame = pd.DataFrame(sorted(rows, key=str), columns=list(evidence))
    ours_one = peers.timed(lambda _: dict(engine.query(evidence)))[0]
    ours_row = peers.timed(lambda _: engine.query_many(frame))[0] / len(frame)
    theirs = []
    for kind in AGRUM_ENGINES:
        rival = peers.agrum_engine(peers.agrum_net(diagram, targets), kind)
        other = partial(
            peers.agrum_answer, rival, {name: not seen for name, seen in evidence.items()}, targets
        )
        theirs.append(
            peers.timed(lambda _, rival=rival: peers.agrum_answer(rival, evidence, targets), other)[0]
        )
    print(f"\n| New evidence on {path.stem} | ms | pyAgrum, ms | Ratio |\n| --- | ---: | ---: | ---: |")
    for label, seconds in (("one query", ours_one), (f"a row of {len(frame):,} distinct ones", ours_row)):
        print(f"| {label} | {1e3 * seconds:.3g} | {1e3 * min(theirs):.3g} | {min(theirs) / seconds:.0f}x |")


def warm_up():
    """Load the peers and every kernel before the processes fork."""
    import pgmpy.inference
    import problog.sdd_formula
    import pyagrum  # noqa: F401

    del pgmpy, problog
    ck.query(large_models.looped_grid(6)[0])
    with mock.patch.object(planning._Planner, "eliminate", return_value=[]):
        ck.query(ck.example("wang"))
    ck.query(ck.parse_rules("IF a(1e-200) THEN b\nIF b THEN c WITH 0.5\nIF c THEN b"))
    ck.query(ck.parse_rules("IF a(0.5) THEN b"))
    ck.query(ck.parse_rules("IF a(1e-200) THEN b"))


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folders", nargs="*", type=Path)
    parser.add_argument("--seconds", type=float, default=20, help="the time cap for a peer on one model")
    parser.add_argument("--memory", type=float, default=8e9, help="the memory cap, in bytes")
    parser.add_argument("--skip", action="append", default=[], metavar="PEER", help="leave out a peer")
    parser.add_argument("--compiled", type=Path, metavar="MODEL", help="time a compiled engine on this model")
    options = parser.parse_args()
    warm_up()
    with tempfile.TemporaryDirectory() as scratch:
        if not options.folders and not options.compiled:
            options.folders = [Path(scratch, "generated")]
            options.folders[0].mkdir()
            generate(options.folders[0])
        for folder in options.folders:
            compare(folder, Path(scratch), options)
    if options.compiled:
        compiled(options.compiled)


if __name__ == "__main__":
    main()
