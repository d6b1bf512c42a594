"""The same queries put to other programs, each at its best settings. Each gives (seconds, answers)."""

import gc
import multiprocessing
import os
import re
import resource
import signal
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

import causalkit as ck
from causalkit.adapters import problog as problog_format


def apart(work, seconds, memory=None):
    """The result of `work` in a process of its own; None if that fails or passes a limit."""

    def child():
        os.setsid()
        if memory:
            resource.setrlimit(resource.RLIMIT_DATA, (int(memory), int(memory)))
        with suppress(Exception):
            sender.send(work())

    gc.freeze()  # else the child's first collection copies every page of the parent
    receiver, sender = multiprocessing.Pipe(duplex=False)
    process = multiprocessing.get_context("fork").Process(target=child)
    process.start()
    sender.close()
    try:
        return receiver.recv() if receiver.poll(seconds) else None
    except EOFError:
        return None
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.kill()
        process.join()


def timed(work, prepare=lambda: None):
    """(the best time of `work(prepare())`, its result). Short jobs are repeated."""
    times = []
    while len(times) < 5 and sum(times) < 0.5:
        given = prepare()
        start = time.perf_counter()
        result = work(given)
        times.append(time.perf_counter() - start)
    return min(times), result


def problog(diagram, evidence, targets):
    from problog.formula import LogicDAG, LogicFormula
    from problog.program import PrologString
    from problog.sdd_formula import SDD

    atoms = {problog_format.atom(name): name for name in targets}
    lines = [line for line in problog_format.to_text(diagram).splitlines() if not line.startswith("query(")]
    lines += [f"query({atom})." for atom in atoms]
    lines += [
        f"evidence({problog_format.atom(name)}, {str(seen).lower()})." for name, seen in evidence.items()
    ]

    def solve(program):
        ground = LogicFormula.create_from(program, propagate_evidence=True)
        return SDD.create_from(LogicDAG.create_from(ground), sdd_auto_gc=True).evaluate()

    def parsed():
        program = PrologString("\n".join(lines))
        list(program)
        return program

    seconds, found = timed(solve, parsed)
    return seconds, {atoms[str(atom)]: chance for atom, chance in found.items()}


def tables(diagram, names):
    """{node: (parents, P(node | parents))}, parents first, for `names` and their causes. No loops or gates.

    An OR of many links becomes a chain of small ones. The last axis of a table is the node's own.
    """
    links, found = {name: [] for name in diagram.events}, {}
    for link in diagram.links:
        links[link.effect].append(link)

    def add(name, leak, causes):
        silent = np.array(1 - leak)
        for _, strength in causes:
            silent = np.multiply.outer(silent, [1, 1 - strength])
        found[name] = [cause for cause, _ in causes], np.stack([silent, 1 - silent], axis=-1)
        return name

    def build(name):
        if name not in found:
            event = diagram.events[name]
            leak = event.prior[1] if event.basic else sum(k.strength for k in links[name] if k.cause is None)
            causes = [(build(link.cause), link.strength) for link in links[name] if link.cause is not None]
            while len(causes) > 4:
                causes = [(add(f"{name} {len(causes)}", 0.0, causes[:4]), 1.0), *causes[4:]]
            add(name, leak, causes)
        return name

    for name in names:
        build(name)
    return found


def agrum_net(diagram, names):
    """The nodes are added in the order of the numbers in their names, which suits its triangulation."""
    import pyagrum as gum

    net, found = gum.BayesNet(), tables(diagram, names)
    for name in sorted(found, key=lambda name: [int(number) for number in re.findall(r"\d+", name)]):
        net.add(gum.LabelizedVariable(name, "", 2))
    for name, (parents, table) in found.items():
        for parent in reversed(parents):
            net.addArc(parent, name)
        net.cpt(name).fillWith(table.ravel().tolist())
    return net


def agrum_engine(net, kind):
    import pyagrum as gum

    engine = getattr(gum, kind)(net)
    engine.setNumberOfThreads(1)
    return engine


def agrum_answer(engine, evidence, targets):
    engine.setEvidence({name: int(seen) for name, seen in evidence.items()})
    engine.makeInference()
    return {name: engine.posterior(name)[1] for name in targets}


def pyagrum(kind, diagram, evidence, targets):
    net = agrum_net(diagram, [*evidence, *targets])
    return timed(lambda _: agrum_answer(agrum_engine(net, kind), evidence, targets))


def pgmpy(diagram, evidence, targets):
    from pgmpy.factors.discrete import TabularCPD
    from pgmpy.inference import VariableElimination
    from pgmpy.models import DiscreteBayesianNetwork

    net, found = DiscreteBayesianNetwork(), tables(diagram, [*evidence, *targets])
    net.add_nodes_from(found)
    for name, (parents, table) in found.items():
        net.add_edges_from((parent, name) for parent in parents)
        net.add_cpds(TabularCPD(name, 2, table.reshape(-1, 2).T, parents or None, [2] * len(parents) or None))
    seen = {name: int(value) for name, value in evidence.items()}

    def solve(_):
        engine = VariableElimination(net)
        return {n: engine.query([n], seen, show_progress=False).values[1] for n in targets if n not in seen}

    return timed(solve)


def scram(path):
    """Reading and P(top), less the time that it takes on a tree of one gate."""

    def run(model):
        command = ["scram", "--bdd", "--probability", "true", "-l", "1", "-o", str(report), str(model)]
        return timed(lambda _: subprocess.run(command, check=True, capture_output=True))[0]

    with tempfile.TemporaryDirectory() as folder:
        report, least = Path(folder, "report.xml"), Path(folder, "least.xml")
        ck.save(ck.parse_rules("IF a(0.5) AND b(0.5) THEN top"), least)
        start_up = run(least)
        seconds = max(run(path) - start_up, 1e-3)
        tops = ElementTree.parse(report).iter("sum-of-products")
        return seconds, {top.get("name"): float(top.get("probability")) for top in tops}
