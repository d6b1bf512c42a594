"""Diagrams beyond exact reach, each with evidence. They are made from a seed."""

import itertools
import random

import causalkit as ck


def _log_uniform(rng, low, high):
    return low * (high / low) ** rng.random()


def _cascade(count, lines, rng):
    """Each unit has a rare fault of its own, and can bring down its neighbours."""
    diagram = ck.Diagram()
    for unit in range(count):
        diagram.add_basic(f"fault {unit}", _log_uniform(rng, 1e-4, 1e-2))
        diagram.add_link(f"fault {unit}", f"down {unit}")
    for line in lines:
        for cause, effect in itertools.permutations(line):
            diagram.add_link(f"down {cause}", f"down {effect}", rng.uniform(0.1, 0.7))
    return diagram


def _world(diagram, faults, rng):
    """The events that hold in one world where the `faults` do, in a diagram without gates."""
    effects = {}
    for link in diagram.links:
        if rng.random() < link.strength:
            effects.setdefault(link.cause, []).append(link.effect)
    holding, pending = {None, *faults}, [None, *faults]
    while pending:
        new = [effect for effect in effects.get(pending.pop(), ()) if effect not in holding]
        holding.update(new)
        pending += new
    return holding


def looped_grid(side=30, seed=0):
    """A cascade on a square grid. A tenth of the units are observed, in a world with three faults."""
    rng, count = random.Random(seed), side * side
    lines = [(unit, unit + 1) for unit in range(count) if (unit + 1) % side]
    diagram = _cascade(count, lines + [(unit, unit + side) for unit in range(count - side)], rng)
    world = _world(diagram, [f"fault {unit}" for unit in rng.sample(range(count), 3)], rng)
    return diagram, {
        f"down {unit}": f"down {unit}" in world for unit in rng.sample(range(count), count // 10)
    }


def two_layer(faults=500, symptoms=2000, present=60, seed=0, related=True):
    """Faults over symptoms, with 40 seen absent. The present ones share a few faults, if `related`."""
    rng, diagram = random.Random(seed), ck.Diagram()
    causes, names = (
        [f"fault {index}" for index in range(faults)],
        [f"symptom {index}" for index in range(symptoms)],
    )
    for cause in causes:
        diagram.add_basic(cause, _log_uniform(rng, 1e-4, 2e-2))
    for name in names:
        diagram.add_leak(name, _log_uniform(rng, 1e-4, 1e-2))
        for cause in rng.sample(causes, rng.randint(3, 30)):
            diagram.add_link(cause, name, rng.choice([0.025, 0.2, 0.5, 0.8, 0.985]))
    world = (
        _world(diagram, rng.sample(causes, 2 + present // 15), rng) if related else rng.sample(names, present)
    )
    evidence = dict.fromkeys(rng.sample([name for name in names if name in world], present), True)
    return diagram, evidence | dict.fromkeys(
        rng.sample([name for name in names if name not in world], 40), False
    )


def sparse_plant(events=50_000, seed=0):
    """Units fed by one or two of the 200 before them, some through AND gates and some in small loops.

    One unit in fifty is observed, in a world with one fault for every 40 units.
    """
    rng, diagram, count = random.Random(seed), ck.Diagram(), events // 2
    for unit in range(count):
        diagram.add_basic(f"fault {unit}", _log_uniform(rng, 1e-4, 1e-2))
        diagram.add_link(f"fault {unit}", f"down {unit}")
        feeds = [
            f"down {feed}"
            for feed in rng.sample(range(max(0, unit - 200), unit), min(unit, rng.choice([1, 2])))
        ]
        if len(feeds) == 2 and rng.random() < 0.2:
            diagram.add_link(ck.And(*feeds), f"down {unit}", rng.uniform(0.7, 0.95))
            continue
        for feed in feeds:
            diagram.add_link(feed, f"down {unit}", rng.uniform(0.1, 0.7))
            if rng.random() < 0.05:
                diagram.add_link(f"down {unit}", feed, rng.uniform(0.1, 0.7))
    world = _world(diagram, [f"fault {unit}" for unit in rng.sample(range(count), count // 40)], rng)
    return diagram, {
        f"down {unit}": f"down {unit}" in world for unit in rng.sample(range(count), count // 50)
    }
