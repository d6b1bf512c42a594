"""Time and memory of every public function and command, on a small input, a large one and ten times that.

python -m tests.benchmarks.everything [NAME ...]

Names choose the rows whose label contains one. It reads peak memory from /proc, so it needs Linux.

A command's figures are those of its whole process. `compile` grows faster than its input, since it searches
longer for a plan as more is at stake.
"""

import ctypes
import inspect
import os
import random
import re
import shlex
import subprocess
import sys
import tempfile
import time
from functools import cache, cached_property, partial
from pathlib import Path

import numpy as np
from sklearn.naive_bayes import GaussianNB

import causalkit as ck
from causalkit.adapters.cases import CaseBase, CaseEvidence, rough
from causalkit.adapters.classifier import ClassifierEvidence
from causalkit.adapters.fuzzy import FuzzyReading, Ramp
from causalkit.adapters.networkx import from_networkx, to_networkx
from causalkit.adapters.neural import NeuralExpert
from causalkit.adapters.pgmpy import from_pgmpy, to_pgmpy
from causalkit.adapters.tables import read_table, write_table
from tests.benchmarks.cases import mixed_cases
from tests.benchmarks.large_models import sparse_plant
from tests.benchmarks.peers import apart

LONGEST = 30
COOLING = ck.example("cooling-loop")
SENSORS = [
    *["flow alarm", "temperature alarm", "vibration", "high current", "puddle", "low level", "low suction"],
    *["fan a failed", "valve", "seal damage", "ambient"],
]
FAULTS = ck.parse_rules("\n".join(f"IF {fault}(0.01) THEN alarm WITH 0.9" for fault in "ABCDE"))
DETAILS = {"x1": 0.5, "x2": 1.5, "c1": "level 2"}
RAMP = Ramp(0, 1)


def narrow_plant(events):
    """Units that each have a fault, and are fed by two of the four before them. It has gates and loops."""
    rng, plant = random.Random(1), ck.Diagram()
    for unit in range(events // 2):
        plant.add_basic(f"fault {unit}", rng.uniform(1e-4, 3e-3))
        plant.add_link(f"fault {unit}", down := f"down {unit}", 0.9)
        feeds = [f"down {feed}" for feed in rng.sample(range(max(0, unit - 4), unit), min(unit, 2))]
        for feed in [ck.And(*feeds)] if unit % 5 == 4 else feeds:
            plant.add_link(feed, down, rng.uniform(0.1, 0.5))
        if unit % 20 == 5:
            plant.add_link(down, feeds[0], 0.3)
    plant.validate()
    return plant


def _written(write, what, suffix):
    """An input that is the path of a file, which holds the input `what`."""

    def path(inputs):
        write(getattr(inputs, what), name := f"{what}-{inputs.size}.{suffix}")
        return name

    return cached_property(path)


@cache
class Inputs:
    """What a job of one size may ask for, by the names of its parameters. Making it is not timed."""

    def __init__(self, size):
        self.size = size

    plant = cached_property(lambda self: narrow_plant(self.size))
    seen = property(lambda self: {f"down {unit}": unit % 4 == 3 for unit in range(7, self.size // 2, 101)})
    wide = cached_property(lambda self: sparse_plant(self.size, seed=1))
    flags = property(lambda self: shlex.join(f"-e{name}={seen}" for name, seen in self.seen.items()))
    posterior = cached_property(lambda self: ck.query(self.plant, self.seen))
    report = cached_property(lambda self: ck.diagnose(self.plant, self.seen, tests=()))
    graph = cached_property(lambda self: to_networkx(self.plant))
    network = cached_property(lambda self: to_pgmpy(self.plant))
    text = cached_property(lambda self: Path(self.rules).read_text(encoding="utf-8"))
    rules, sheet, xlsx, xml, bif = (
        _written(ck.save, "plant", end) for end in ("rules", "csv", "xlsx", "xml", "bif")
    )

    @cached_property
    def tree(self):
        """A fault tree of about `size` events, in which neighbouring trains share their supplies."""
        tree = ck.Diagram()
        for at in range(self.size // 4):
            for part in ("pump", "spare", "supply"):
                tree.add_basic(f"{part} {at}", 1e-3 / (1 + at % 7))
            lost = ck.AtLeast(2, f"pump {at}", f"spare {at}", f"supply {max(0, at - 1)}")
            tree.add_link(ck.Or(lost, ck.And(f"supply {at}", f"pump {at}")), f"train {at}")
            tree.add_link(f"train {at}", "top")
        return tree

    tree_file = _written(ck.save, "tree", "xml")

    @cached_property
    def log(self):
        """Simulated shifts of the cooling plant, with a tenth of the cells empty."""
        rng, log = np.random.default_rng(0), ck.simulate(COOLING, self.size)[SENSORS].astype(object)
        log["ambient"] = rng.normal(21, 6, self.size).round(1)
        return log.mask(rng.random(log.shape) < 0.1)

    engine = cached_property(lambda _: ck.compile(COOLING, SENSORS))
    sourced = cached_property(
        lambda _: ck.compile(COOLING, SENSORS, sources=[FuzzyReading("pump wear", 0.7, RAMP)])
    )
    cases = cached_property(lambda self: mixed_cases(self.size))
    features = cached_property(lambda self: self.cases.drop(columns="fault"))
    base = cached_property(lambda self: (base := CaseBase(self.cases), base.weights)[0])
    log_file, case_file = _written(write_table, "log", "csv"), _written(write_table, "cases", "csv")
    expert = cached_property(lambda _: _expert())
    classifier = cached_property(lambda self: GaussianNB().fit(self.cases[["x1", "x2"]], self.cases.fault))


@cache
def _expert():
    return NeuralExpert(effort=0.2, random_state=0).fit(Inputs(100).features, Inputs(100).cases.fault)


def _asked(source):
    return ck.query(FAULTS, {"alarm": True}, sources=[source])


# For each unit and its small and large size, the jobs. Text is a command, with inputs in braces.
JOBS = {
    ("events", 20, 1000): {
        "Diagram, add_basic, add_link": lambda size: narrow_plant(size),
        "Diagram.copy, ==": lambda plant: plant.copy() == plant,
        "parse_rules": lambda text: ck.parse_rules(text),
        "load .rules": lambda rules: ck.load(rules),
        "load .csv": lambda sheet: ck.load(sheet),
        "load .xml": lambda xml: ck.load(xml),
        **{
            f"save .{end}": partial(lambda end, plant: ck.save(plant, f"out.{end}"), end)
            for end in ("rules", "csv", "xml", "pl")
        },
        "to_networkx": lambda plant: to_networkx(plant),
        "from_networkx": lambda graph: from_networkx(graph),
        "to_graphviz": lambda plant: ck.to_graphviz(plant).source,
        "relevant": lambda plant, seen: ck.relevant(plant, seen),
        "simulate, 1,000 rows": lambda plant: ck.simulate(plant, 1000),
        "cut_sets": lambda tree: ck.cut_sets(tree, "top").to_pandas(100),
        "importance": lambda tree: ck.importance(tree, "top"),
        "causalkit convert": "convert {rules} out.csv",
        "causalkit cut-sets": "cut-sets {tree_file} -t top",
    },
    ("events", 20, 400): {
        "load .xlsx": lambda xlsx: ck.load(xlsx),
        "save .xlsx": lambda plant: ck.save(plant, "out.xlsx"),
        "load .bif": lambda bif: ck.load(bif),
        "save .bif": lambda plant: ck.save(plant, "out.bif"),
        "to_pgmpy": lambda plant: to_pgmpy(plant),
        "from_pgmpy": lambda network: from_pgmpy(network),
        "query": lambda plant, seen: ck.query(plant, seen).to_pandas(),
        "forward": lambda plant: ck.forward(plant, {"fault 0": True}),
        "backward": lambda plant, seen: ck.backward(plant, seen),
        "query, gibbs": lambda wide: ck.query(*wide, method="gibbs"),
        "query, approx": lambda plant, seen: ck.query(plant, seen, ["fault 0"], method="approx"),
        "compile": lambda plant, seen: ck.compile(plant, list(seen)),
        "causalkit check": "check {rules}",
        "causalkit query": "query {rules} {flags}",
    },
    ("events", 20, 150): {
        "write_report": lambda report: ck.write_report(report, "out.html"),
        "causalkit diagnose --report": "diagnose {rules} {flags} --report out.html",
    },
    ("events", 20, 100): {
        "draw .svg": lambda plant, posterior: ck.draw(plant, "out.svg", posterior),
        "causalkit draw": "draw {rules} -o out.svg",
    },
    ("rows", 100, 100_000): {
        "simulate": lambda size: ck.simulate(COOLING, size),
        "Engine.query_many, with gaps": lambda engine, log: engine.query_many(log),
        "read_table": lambda log_file: read_table(log_file),
        "causalkit diagnose --cases": "diagnose cooling-loop --cases {log_file} -o out.csv",
    },
    ("rows", 100, 10_000): {
        "fit": lambda log: ck.fit(COOLING, log),
        "Engine.query_many, with a source": lambda sourced, log: sourced.query_many(log),
        "CaseBase, weights": lambda case_file: CaseBase(case_file).weights,
        "CaseBase.retrieve": lambda base: base.retrieve(DETAILS),
        "CaseBase.retain": lambda base: base.retain(DETAILS | {"fault": "A"}),
        "CaseBase.save": lambda base: base.save("out.csv"),
        "CaseEvidence, first call": lambda base: _asked(CaseEvidence(base, DETAILS)),
        "ClassifierEvidence": lambda classifier: _asked(ClassifierEvidence(classifier, {"x1": 0, "x2": 1})),
        "rough.dependency, significance, core": lambda cases: [
            measure(cases, "fault") for measure in (rough.dependency, rough.significance, rough.core)
        ],
        "rough.reducts": lambda cases: rough.reducts(cases, "fault"),
        "NeuralExpert.predict": lambda expert, features: expert.predict(features),
        "causalkit similar": "similar {case_file} -e x1=0.5 -e x2=1.5",
    },
    ("rows", 50, 200): {
        "causalkit fit": "fit cooling-loop {log_file} -o out.rules",
        "NeuralExpert.fit": lambda features, cases: NeuralExpert(effort=0.2).fit(features, cases.fault),
        "NeuralExpert.teach": lambda expert, features, cases: expert.teach(features, cases.fault),
        "causalkit extract": "extract {case_file} --target fault --effort 0.2 -o out.rules",
    },
    ("calls", 1, 20): {
        "example": lambda size: [ck.example("cooling-loop") for _ in range(size)],
        "Engine.query, with a source": lambda sourced, size: [
            sourced.query({"vibration": True}) for _ in range(size)
        ],
        "NeuralExpert.explain": lambda expert, size: [expert.explain(DETAILS) for _ in range(size)],
        "NeuralExpert.save, load": lambda expert, size: [
            expert.save("out.json") or NeuralExpert.load("out.json") for _ in range(size)
        ],
    },
}
SMALL_QUERY = 'query cooling-loop -e "flow alarm" -e "temperature alarm"'


def _megabytes(status, field):
    return int(re.search(rf"{field}:\s*(\d+)", status)[1]) / 1e3


def call(work):
    """Seconds, and the most memory taken beyond what the process had."""
    status = Path("/proc/self/status")
    ctypes.CDLL(None).malloc_trim(0)  # else the job reuses freed memory unseen
    Path("/proc/self/clear_refs").write_text("5")  # forgets the peak so far
    before, start = _megabytes(status.read_text(), "VmRSS"), time.perf_counter()
    work()
    return time.perf_counter() - start, max(0, _megabytes(status.read_text(), "VmHWM") - before)


def process(code, line="", **environment):
    """Seconds from start to exit, and the peak memory. The system's own count starts at the parent's."""
    last = (
        "import atexit; atexit.register(lambda: open('status', 'w').write(open('/proc/self/status').read()))"
    )
    arguments, start = [sys.executable, "-c", f"{last}; {code}", *shlex.split(line)], time.perf_counter()
    subprocess.run(arguments, check=True, capture_output=True, env=os.environ | environment)
    return time.perf_counter() - start, _megabytes(Path("status").read_text(), "VmHWM")


command = partial(process, "import runpy; runpy.run_module('causalkit.cli', run_name='__main__')")


def measure(job, size, warm):
    """Each run is in a process of its own. To `warm` loads the job's imports and kernels beforehand."""
    names = re.findall(r"\{(\w+)\}", job) if isinstance(job, str) else inspect.signature(job).parameters
    given = {name: getattr(Inputs(size), name) for name in names}
    if isinstance(job, str):
        return apart(partial(command, job.format(**given)), LONGEST)
    if warm:
        job(**given)
    return apart(partial(call, partial(job, **given)), LONGEST)


def row(label, sizes, runs, remark=""):
    cells = [f"{run[0]:.3f} s, {run[1]:,.0f} MB" if run else f"failed or over {LONGEST} s" for run in runs]
    print(f"| `{label}` | {sizes} | {' | '.join([*cells, '', ''][:3])} | {remark} |", flush=True)


def start_up():
    def best(run, *arguments):
        return min(run(*arguments) for _ in range(3))

    peer, small = best(process, "import pgmpy.inference"), best(command, SMALL_QUERY)
    row("import pgmpy.inference", "", [peer])
    row("import causalkit", "", [best(process, "import causalkit")])
    row("causalkit --help", "", [best(command, "--help")])
    row("causalkit query", "cooling-loop", [small], f"{small[0] / peer[0]:.2f} of pgmpy's import")
    cold = command(SMALL_QUERY, NUMBA_CACHE_DIR=str(Path("no kernels yet").resolve()))
    row("causalkit query", "cooling-loop, first after installing", [cold])
    row("causalkit demo", "", [command("demo")])


def main(names):
    def chosen(label):
        return not names or any(name in label for name in names)

    print("| Job | Sizes | Small | Large | Ten times large | Growth in time |")
    print("| --- | --- | ---: | ---: | ---: | ---: |")
    for (unit, small, large), jobs in JOBS.items():
        sizes = small, large, 10 * large
        for label in filter(chosen, jobs):
            runs = [measure(jobs[label], size, size == small) for size in sizes]
            growth = f"{runs[2][0] / runs[1][0]:.1f}x" if all(runs) else ""
            row(label, f"{' / '.join(f'{size:,}' for size in sizes)} {unit}", runs, growth)
    if chosen("start-up"):
        start_up()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        main(sys.argv[1:])
