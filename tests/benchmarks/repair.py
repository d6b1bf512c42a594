"""Repairs and sensors: `python -m tests.benchmarks.repair [MODEL PROBLEM [INCIDENTS]]`.

Without arguments it compares the look-ahead with the optimum on random small problems. With a model it
simulates incidents in which PROBLEM holds, and every event whose name has a hyphen is an alarm that is seen.
A fault with no repair cost is given 30 plus twice the cost of checking it. Times are CPU seconds.
With `errors` before the model, it checks each plan's stated error against a far larger sample.
"""

import random
import sys
import time
from functools import partial

import numpy as np

import causalkit as ck
from causalkit.inference import Evaluator, Sampler, Stage, Worlds
from tests import repairs


def timed(job):
    start = time.process_time()
    return job(), time.process_time() - start


def small(count=200):
    excess = []
    for seed in range(count):
        diagram = repairs.random_problem(seed, faults=5 + seed % 2, checks=3 + seed % 3)
        best, ahead = (
            ck.troubleshoot(diagram, problem="trouble", method=one) for one in ("exact", "lookahead")
        )
        excess.append(
            [ahead.expected_cost / best.expected_cost - 1, best.simple_cost / best.expected_cost - 1]
        )
    for name, column in zip(["look-ahead", "probability over cost"], np.transpose(excess), strict=True):
        print(f"{name}: {column.mean():.2%} above the optimum on average, {column.max():.1%} at most")


def incidents(diagram, problem, count, seed=0):
    """Worlds in which the problem holds, by rejection, as functions from the repairs to the states."""
    rng, states, events = random.Random(seed), repairs.replayer(diagram), diagram.events
    strengths = [events[link.effect].outcomes(link.strength) for link in diagram.links]

    def pick(chances):
        return rng.choices(range(len(chances)), chances)[0]

    while count:
        basics = {name: pick(event.prior) for name, event in events.items() if event.basic}
        world = partial(states, basics, [*map(pick, strengths)])
        if world({})[problem]:
            count -= 1
            yield world


def by_plan(diagram, problem, seen, world, seconds):
    events, done, repaired, cost = diagram.events, {}, {}, 0
    seen = latest = dict(seen)
    while world(done)[problem]:
        plan, spent = timed(partial(ck.troubleshoot, diagram, seen, problem, repaired=repaired))
        seconds.append(spent)
        if plan.next is None:
            break
        event, cost = events[plan.next.event], cost + plan.next.cost
        if plan.next.kind == "repair":
            done[event.name], latest = event.normal, repaired.setdefault(event.name, {})
        else:
            latest[event.name] = event.values[world(done)[event.name]]
    return cost, not world(done)[problem]


def by_rule(diagram, problem, seen, world, power):
    """Repair the causes of the problem in order of probability over cost to some power."""
    events, done, cost = diagram.events, {}, 0
    faults, causes = ck.backward(diagram, seen), diagram.snapshot.ancestors([problem])
    names = [name for name in faults if name in causes]
    for name in sorted(names, key=lambda name: -faults.abnormal(name) / events[name].repair ** power):
        if world(done)[problem]:
            done[name], cost = events[name].normal, cost + events[name].repair
    return cost, not world(done)[problem]


def loaded(path):
    diagram = ck.load(path)
    for event in [diagram.events[name] for name in diagram.snapshot.faults]:
        if not event.repair:
            diagram.add_repair(event.name, 30 + 2 * event.cost)
    return diagram, [name for name in diagram.events if "-" in name]


def costs_of(plan, machine, worlds):
    """What following the plan's tree costs in each of these worlds, which are repaired on the way."""
    events, position = plan.diagram.events, plan.diagram.parameters.position
    costs, column = np.zeros(worlds.shape[1]), {name: at for at, name in enumerate(events)}
    worlds[[position(name) for name in plan.repaired]] = 0
    states = machine.states(worlds, list(events))

    def repair(name, among):
        costs[among] += events[name].repair
        own = among[worlds[position(name), among] > 0]
        worlds[position(name), own] = 0
        states[own] = machine.states(worlds[:, own], list(events)) if len(own) else 0

    def follow(node, among):
        for name, first in getattr(node, "remaining", ()) if len(among) else ():
            costs[among] += first * events[name].cost
            repair(name, among[states[among, column[name]] >= first])
            among = among[states[among, column[plan.problem]] > 0]
        if len(among) and hasattr(node, "branches"):
            if node.kind == "repair":
                repair(node.event, among)
                shown, values = states[among, column[plan.problem]], ["gone", "persists"]
            else:
                costs[among] += node.cost
                shown, values = states[among, column[node.event]], events[node.event].values
            for branch in node.branches:
                follow(branch.then, among[shown == values.index(branch.outcome)])

    follow(plan.tree, np.arange(len(costs)))
    return costs


def errors(path, problem, count="30"):
    """Before any repair, and after the likeliest one and two faults were repaired in vain."""
    (diagram, alarms), found = loaded(path), [[], [], []]
    machine = Worlds(Evaluator(diagram.snapshot), ())
    for seed, world in enumerate(incidents(diagram, problem, int(count), seed=1)):
        seen, repaired = {name: bool(world({})[name]) for name in alarms}, []
        stages = [Stage({}, {name: [1.0 - on, on] for name, on in (seen | {problem: True}).items()})]
        for rows in found:
            plan = ck.troubleshoot(diagram, seen, problem, repaired=repaired, seed=seed)
            stakes = {name: diagram.events[name].repair for name in plan.suspects}
            worlds, weights, _ = Sampler(machine, stages, stakes).draw(40_000, np.random.default_rng(999))
            cost = weights @ (costs := costs_of(plan, machine, worlds))
            error = np.hypot(plan.error, np.linalg.norm(weights * (costs - cost)))
            rows.append([abs(plan.expected_cost - cost) / error, plan.error / cost])
            repaired = [*repaired, next(iter(plan.suspects))]
            stages.append(Stage(dict.fromkeys(repaired, 0), {problem: [0.0, 1.0]}))
    for made, (off, stated) in enumerate(map(np.transpose, found)):
        print(
            f"after {made} repairs: median error {np.median(stated):.1%}; "
            f"off by {np.sqrt(np.mean(off**2)):.2f} errors (root mean square), "
            f"{off.max():.1f} at most, and by over 2 in {(off > 2).sum()}"
        )


def plant(path, problem, count="100"):
    (diagram, alarms), seconds, found, ratios = loaded(path), [], [], []
    ck.troubleshoot(diagram, problem=problem)
    for world in incidents(diagram, problem, int(count)):
        seen = {name: bool(world({})[name]) for name in alarms}
        given = diagram, problem, seen, world
        found.append([by_plan(*given, seconds), by_rule(*given, 1), by_rule(*given, 0)])
        faults, base = timed(partial(ck.backward, diagram, seen))
        ratios.append(
            [base, timed(partial(ck.what_if, diagram, seen, None, problem, fix=next(iter(faults))))[1]]
        )
    costs, solved = np.transpose(found, (2, 1, 0))
    for name, cost, share in zip(
        ["plan", "probability over cost", "probability"], costs, solved, strict=True
    ):
        error = cost.std() / np.sqrt(len(cost))
        print(f"{name}: mean cost {cost.mean():.0f} ± {error:.0f}, {share.mean():.0%} solved")
        print(f"    where some repair helps: {cost[solved.any(axis=0)].mean():.0f}")
    print(f"next step: median {np.median(seconds):.2f}, at most {max(seconds):.2f}, of {len(seconds)}")
    print("query and what_if for the likeliest fault: medians", np.median(ratios, axis=0).round(3))
    candidates = [name for name, event in diagram.events.items() if event.cost]
    for offered in ([], candidates):
        spent = timed(partial(ck.diagnosability, diagram, alarms, offered))[1]
        print(f"diagnosability with {len({*offered} - {*alarms})} candidates: {spent:.2f}")


if __name__ == "__main__":
    if sys.argv[1:2] == ["errors"]:
        errors(*sys.argv[2:])
    else:
        plant(*sys.argv[1:]) if sys.argv[1:] else small()
