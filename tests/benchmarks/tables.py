"""All marginals of Bayesian networks against pyAgrum: `python -m tests.benchmarks.tables [cpcs422b.npz]`.

Each network is queried with no evidence, and with five findings from a simulated case. Times are CPU seconds.
With `--analyses` before the file, it times an engine, the explanations and a diagnosis instead.

Left out are child, link and munin1, for which pyAgrum gives no answer in 8 s and 6 GB.
"""

import gzip
import math
import sys
import tempfile
import time
from importlib import resources
from pathlib import Path

import numpy as np
import pyagrum

import causalkit as ck
from causalkit.adapters.pgmpy import from_pgmpy
from tests.benchmarks.networks import read_arrays
from tests.benchmarks.peers import agrum_engine, apart

NETWORKS = (
    "asia cancer earthquake survey sachs alarm insurance hailfinder hepar2 win95pts andes pigs water "
    "pathfinder mildew barley diabetes munin munin2 munin3 munin4"
)


def best(job):
    times = []
    while len(times) < 5 and sum(times) < 0.1:
        start = time.process_time()
        found = job()
        times.append(time.process_time() - start)
    return min(times), found


def by_agrum(network, evidence):
    engine = agrum_engine(network, "LazyPropagation")
    engine.setEvidence(evidence)
    engine.makeInference()
    return {name: engine.posterior(name).tolist() for name in network.names()}


def compared(name, peer, own):
    """The ratio of the times. A state's place may differ, so each event's probabilities are sorted."""
    rows = {event: list(p.values()) if isinstance(p, dict) else [p, 1 - p] for event, p in own[1].items()}
    error = max(abs(np.sort(rows[event]) - np.sort(row)).max() for event, row in peer[1].items())
    print(f"| {name} | {peer[0]:.4f} | {own[0]:.4f} | {peer[0] / own[0]:.1f} | {error:.0e} |", flush=True)
    return peer[0] / own[0]


def unpacked(name, folder):
    packed = resources.files("pgmpy").joinpath(f"utils/example_models/{name}.bif.gz")
    (path := Path(folder, f"{name}.bif")).write_bytes(gzip.decompress(packed.read_bytes()))
    return path


def shipped(name, folder):
    path = unpacked(name, folder)
    network, diagram = pyagrum.loadBN(str(path)), ck.load(path)
    pyagrum.initRandom(1)
    (cases := pyagrum.BNDatabaseGenerator(network)).drawSamples(1)
    case = cases.to_pandas().iloc[0]
    ck.query(diagram)  # loads the kernels
    for label, seen in ((name, {}), (f"{name}, findings", {n: case[n] for n in diagram.snapshot.ends[:5]})):
        peer = best(lambda seen=seen: by_agrum(network, seen))
        yield compared(label, peer, best(lambda seen=seen: ck.query(diagram, seen, method="exact")))


def ten_findings(model):
    return {name: at % 2 for at, name in enumerate(sorted(model.get_leaves())[::17][:10])}


def arrays(path):
    """Converting a pgmpy model, and then ten findings."""
    model, build = read_arrays(path)
    seen = ten_findings(model)
    peer = apart(lambda: best(lambda: by_agrum(build(), seen)), 120, 12e9)
    own = best(
        lambda: ck.query(from_pgmpy(model), {name: str(at) for name, at in seen.items()}, method="exact")
    )
    compared(Path(path).stem, peer, own)


def analyses(name, diagram, seen):
    """If nothing is seen, five findings are, each in its likeliest state."""
    for end in () if seen else diagram.snapshot.ends[:5]:
        p = ck.query(diagram, seen, [end])[end]
        seen[end] = max(p, key=p.get) if isinstance(p, dict) else p > 0.5
    times = [time.process_time()]
    for job in (lambda *_: ck.compile(diagram, list(seen)).query(seen), ck.explain, ck.diagnose):
        job(diagram, seen)
        times.append(time.process_time())
    print(f"| {name} |", *(f"{spent:.2f} |" for spent in np.diff(times)), flush=True)


if __name__ == "__main__" and sys.argv[1:2] == ["--analyses"]:
    with tempfile.TemporaryDirectory() as folder:
        for name in ("alarm", "pathfinder"):
            analyses(name, ck.load(unpacked(name, folder)), {})
    for path in sys.argv[2:]:
        model, _ = read_arrays(path)
        analyses(Path(path).stem, from_pgmpy(model), {n: str(at) for n, at in ten_findings(model).items()})
elif __name__ == "__main__":
    print("| Network | pyAgrum | causalkit | Ratio | Largest difference |\n|" + " --- |" * 5)
    with tempfile.TemporaryDirectory() as folder:
        pairs = [list(shipped(name, folder)) for name in NETWORKS.split()]
    print(
        "Geometric means:",
        [round(math.prod(ratios) ** (1 / len(ratios)), 1) for ratios in zip(*pairs, strict=True)],
    )
    for path in sys.argv[1:]:
        arrays(path)
