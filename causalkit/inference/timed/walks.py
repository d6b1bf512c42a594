"""Explaining an onset: walk back along edges to a node that is fixed or to a source, and fix the way there.

A *hope* is a guess at what a walk is worth once it is fixed. Hopes decide which walks are followed, and every
such decision is paid for in the weight, so they change the variance and never the answer. Decisions go
by square roots, which give a poor walk more than its share, since later alarms may speak for it.
"""

import math
from typing import Any

import numpy as np

from ...arrays import Floats
from ..generator import Bits, uniform
from ..jit import helper, lean
from .delays import draw, mass
from .history import FREE, ROOT, Model, age_column, earlier_inputs, foreseen, spared
from .network import ABSENCE, SOURCE, START, Table
from .resampling import resample

STEP = np.dtype(
    [
        *((name, "i8") for name in ("node", "edge", "after", "link", "loose", "pivot")),
        *((name, "f8") for name in ("low", "high", "earliest", "latest", "delay")),
        *((name, "f8") for name in ("ceiling", "slack", "redrawn")),
        *((name, "f8") for name in ("weight", "mass", "hope", "score", "usual")),
    ]
)
"""`node` decides the step `after` through `edge`, and may itself begin between `earliest` and `latest`.

`link` is the nearest edge with a delay on the way there, or ROOT, and must arrive between `low` and `high`.
Its `delay` is drawn only when the walk ends or takes another link, so that it can aim at a fixed node behind
a gate. Until then it is 0. `mass` is the probability of a delay that fits.

A delay is *loose* if it was drawn with no bound to fit. `loose` is the step with the nearest of an unbroken
row of these, or -1, and `slack` the sum of their spreads. `node` begins by `ceiling` whatever they are. The
end of a walk may replace the delay of the step `pivot` by `redrawn`.
"""
SEEN = np.dtype([("node", "i8"), ("low", "f8"), ("high", "f8"), ("mission", "f8"), ("nearby", "f8")])
"""An onset to explain. `nearby` guesses whether a walk from it meets a node that is fixed already."""
HINT = np.dtype([("turn", "i8"), ("edge", "i8"), ("share", "f8")])
"""From this turn on, the edge is a winner in so much more of the histories that are known."""

_BEAM = 3
"""The most walks that go on from one depth to the next for their hope. One more may for being usual."""


def particles(model: Model, size: int) -> tuple[Floats, Table, Table, Floats]:
    """Empty histories: `time`, `won`, the turn in which each node was fixed, and their weights."""
    shape = size, len(model[0])
    return np.full(shape, np.inf), np.full(shape, FREE, np.int32), np.full(shape, -1, np.int32), np.ones(size)


def workspace(model: Model, size: int) -> tuple[Any, ...]:
    """The steps that were followed, those of the newest depth, the onsets that gates are owed, how usual
    each edge is by now, and room for resampling.
    """
    nodes, edges = model[:2]
    widest = int((nodes["stop"] - nodes["first"]).max())
    steps, fresh = (np.empty((_BEAM + 2) * count + 2, STEP) for count in (len(nodes), 2 * widest))
    room = tuple(
        np.empty(count, kind) for count, kind in zip([size] * 2 + [len(edges)] * 2, "dqqd", strict=True)
    )
    return steps, fresh, np.empty(len(edges) + 1, SEEN), np.zeros(len(edges)), room


@lean
def explain(
    model: Model, seen: Table, hints: Table, first: int, stop: int, histories: Any, work: Any, stream: Bits
) -> float:
    """In each turn from `first` to `stop`, fix the causes of one onset in every history, and resample.

    Returns the logarithm of the factor that was taken out of the weights.
    """
    (times, wons, turns, weights), (_, _, owed, usual, room) = histories, work
    log = 0.0
    for turn in range(first, stop):
        for at in range(len(hints)):
            hint = hints[at]
            if hint.turn == turn:
                usual[hint.edge] = max(0.0, usual[hint.edge] + hint.share)
        for row in range(len(weights)):
            owed[0], owing = seen[turn], 1
            while owing and weights[row]:
                factor, owing = _settle(
                    model, times[row], wons[row], turns[row], turn, owing - 1, work, stream
                )
                weights[row] *= factor
        log += resample(model[1], histories, usual, room, stream)
    return log


@helper
def _settle(
    model: Model, time: Floats, won: Table, turns: Table, turn: int, owing: int, work: Any, stream: Bits
) -> tuple[float, int]:
    """Explain the onset at the top of the stack. Returns the weight, and the new height of the stack."""
    nodes, steps, owed = model[0], work[0], work[2]
    due = owed[owing]
    if won[due.node] != FREE:
        return 1.0 if due.low <= time[due.node] <= due.high else 0.0, owing
    weight = _search(model, time, won, due, work, stream)
    if not weight:
        return 0.0, owing
    if steps[0].earliest == steps[0].latest:
        _draw(model[1], steps[0], stream)
    low, high = _window(steps[0])
    at, edge, onset, delay = 0, ROOT, low + uniform(stream) * (high - low), steps[0].delay
    while at >= 0 and weight:
        step = steps[at]
        if won[step.node] == FREE:
            turns[step.node] = turn
            weight *= _fix(model, time, won, step.node, onset, edge)
            if weight and nodes[step.node].threshold > 1:
                factor, owing = _owe(model, time, won, step.node, owed, owing, stream)
                weight *= factor
        at, edge = step.after, step.edge
        if at >= 0 and edge == step.link:
            onset, delay = onset + delay, steps[0].redrawn if at == steps[0].pivot else steps[at].delay
    return weight, owing


@helper
def _search(model: Model, time: Floats, won: Table, due: Any, work: Any, stream: Bits) -> float:
    """Leave the start of one whole walk in steps[0]. Returns its weight over the chance of finding it."""
    nodes, (steps, fresh, _, usual, _) = model[0], work
    first = fresh[0]
    first.node, first.edge, first.after, first.link = due.node, ROOT, -1, ROOT
    first.low, first.high, first.earliest, first.latest = due.low, due.high, due.low, due.high
    first.weight, first.hope, first.usual = 1.0, 1.0, 1.0
    first.loose, first.slack, first.ceiling = -1, 0.0, due.high
    count, kept = int(_admit(model, time, won, steps, first, stream)), 2
    found, shares, habits = 0.0, 0.0, 0.0
    while count:
        hoped, known = 0.0, 0.0
        for at in range(count):
            step = fresh[at]
            own, step.score = nodes[step.node], step.weight * step.mass * step.hope
            if won[step.node] == FREE and own.threshold > 0:
                width = min(step.high - step.low, step.latest - step.earliest)
                step.score *= own.origin * min(1.0, width / due.mission) + due.nearby * min(1.0, width / 100)
                step.score = math.sqrt(step.score)
                hoped, known = hoped + step.score, known + step.usual
                continue
            # Two whole walks are held: one drawn by its score, and one by how usual it is.
            found, step.score = found + step.score, math.sqrt(step.score)
            shares, habits = shares + step.score, habits + step.usual
            if uniform(stream) * shares < step.score:
                steps[0] = step
            if step.usual and uniform(stream) * habits < step.usual:
                steps[1] = step
            step.score, step.usual = 0.0, 0.0
        start, luck = kept, uniform(stream)
        for at in range(count if hoped else 0):
            chance = min(
                1.0,
                _BEAM * fresh[at].score / (hoped + 2 * math.sqrt(found)) + fresh[at].usual / max(known, 0.5),
            )
            luck -= chance
            if luck < 0:
                steps[kept] = fresh[at]
                steps[kept].weight /= chance
                steps[kept].usual /= chance
                luck, kept = luck + 1, kept + 1
        count = 0
        for at in range(start, kept):
            inputs, begun = range(nodes[steps[at].node].first, nodes[steps[at].node].stop), 1e-3
            for edge in inputs:
                begun += usual[edge]
            for edge in inputs:
                # A cause that another alarm will date is tried both before and after its `aim`.
                cause = model[1][edge].cause
                alarm = nodes[cause].dated_by
                is_open = won[cause] == FREE and won[alarm] == FREE and alarm != due.node
                aim = nodes[cause].aim if is_open else -math.inf
                for side in range(1 if aim == -math.inf else 2):
                    step = fresh[count]
                    step.earliest, step.latest = (-math.inf, aim) if side else (aim, math.inf)
                    step.usual = steps[at].usual * usual[edge] / begun * (0.1 if side else 1.0)
                    count += _extend(model, time, won, steps, at, edge, step, stream)
    return _choose(steps, shares, habits, stream) if shares else 0.0


@helper
def _choose(steps: Table, shares: float, habits: float, stream: Bits) -> float:
    trust = min(habits, 0.5)
    if uniform(stream) < trust:
        steps[0] = steps[1]
    walk = steps[0]
    return float(
        walk.weight * walk.mass / ((1 - trust) * walk.score / shares + walk.usual / max(2 * habits, 1.0))
    )


@helper
def _extend(
    model: Model, time: Floats, won: Table, steps: Table, at: int, edge: int, step: Any, stream: Bits
) -> bool:
    """Fill in the step that follows an edge back from steps[at], if a walk can go that way."""
    nodes, edges, readers, _, _ = model
    link, later = edges[edge], steps[at]
    cause, own = link.cause, nodes[link.cause]
    step.node, step.edge, step.after = cause, edge, at
    step.weight, step.hope = later.weight * link.strength, later.hope
    is_loose = later.link != ROOT and later.earliest == -math.inf and later.latest >= later.ceiling
    step.loose, step.slack = (later.loose, later.slack) if is_loose else (-1, 0.0)
    step.ceiling = later.ceiling
    if link.sigma:
        _draw(edges, later, stream)
        step.low, step.high = _window(later)
        if is_loose:
            step.loose, step.slack = at, later.slack + edges[later.link].spread
        else:
            step.ceiling = step.high
        step.link, step.weight = edge, step.weight * later.mass
    else:
        step.low, step.high = later.low, later.high
        step.earliest, step.latest = max(step.earliest, later.earliest), min(step.latest, later.latest)
        step.link = later.link
    while at >= 0 and won[cause] == FREE:
        if steps[at].node == cause:
            return False
        at = steps[at].after
    if not _admit(model, time, won, steps, step, stream):
        return False
    onset = min(step.high, step.latest)
    if nodes[link.effect].threshold > 1:
        step.hope *= _support(model, time, won, edge, min(step.ceiling, step.latest))
    if won[cause] == FREE:
        step.hope *= own.saving
        if step.link != ROOT and step.earliest == -math.inf:
            onset = min(step.latest, step.high - math.exp(edges[step.link].mu - edges[step.link].sigma))
        column = age_column(onset)
        for out in range(own.first_out, own.stop_out):
            if readers[out] != edge and won[edges[readers[out]].effect] == FREE:
                step.hope *= max(foreseen(model, readers[out], onset, column), 1e-3)
    return bool(step.hope > 0)


@helper
def _bounds(nodes: Table, time: Floats, won: Table, node: int) -> tuple[float, float]:
    if won[node] != FREE:
        return time[node], time[node]
    return (START, START) if nodes[node].threshold == ABSENCE else (nodes[node].low, nodes[node].high)


@helper
def _admit(model: Model, time: Floats, won: Table, steps: Table, step: Any, stream: Bits) -> bool:
    """Narrow a step to when its node can begin, and weigh it by a source's chance to do so."""
    own, (earliest, latest) = model[0][step.node], _bounds(model[0], time, won, step.node)
    step.earliest, step.latest = max(step.earliest, earliest), min(step.latest, latest)
    if step.earliest > min(step.latest, step.ceiling):
        return False
    step.mass, step.delay, step.pivot = 1.0, 0.0, -1
    is_end = (own.threshold == SOURCE or won[step.node] != FREE) and latest > START
    if is_end and step.slack and _is_hard(step, model[1][step.link].spread):
        step.mass = _bridge(model[1], steps, step, stream)
    elif step.earliest > step.high:
        return False
    elif step.link != ROOT:
        step.mass = mass(model[1][step.link], step.low - step.latest, step.high - step.earliest)
    if own.threshold == SOURCE and won[step.node] == FREE:
        step.weight *= own.prior
        if step.mass and earliest < latest:
            _draw(model[1], step, stream)
            low, high = _window(step)
            step.weight *= (high - low) / (latest - earliest)
    return bool(step.weight * step.mass > 0)


@helper
def _is_hard(step: Any, spread: float) -> bool:
    """Whether the loose delays would seldom leave a gap that a last link of this spread can close.

    That is so if they are much the wider, or must help it to span a long time. What was drawn for them must
    have no say in this.
    """
    room = step.high - step.low + step.latest - step.earliest
    is_long = step.ceiling - step.latest > step.slack + spread
    return bool(step.slack > (0.3 if is_long else 2.0) * spread + 2 * room)


@helper
def _bridge(edges: Table, steps: Table, step: Any, stream: Bits) -> float:
    """Make the last delays of a walk fit its end, by drawing one of them to suit the others.

    That *pivot* is chosen by its spread. Returns the probability of the delays over that of drawing them, by
    any pivot.
    """
    total = step.slack + edges[step.link].spread
    step.delay = draw(edges[step.link], 0.0, math.inf, uniform(stream))
    # Any one delay must grow by between `least` and `most`.
    least, most = step.low - step.latest - step.delay, step.high - step.earliest - step.delay
    pivot, luck = step, uniform(stream) * total
    while pivot.loose >= 0 and luck >= edges[pivot.link].spread:
        luck -= edges[pivot.link].spread
        step.pivot = pivot.loose
        pivot = steps[pivot.loose]
    fit = mass(edges[pivot.link], pivot.delay + least, pivot.delay + most)
    if not fit:
        return 0.0
    step.redrawn = draw(edges[pivot.link], pivot.delay + least, pivot.delay + most, uniform(stream))
    growth, ways = step.redrawn - pivot.delay, edges[pivot.link].spread / fit
    least, most, at = least - growth, most - growth, step.loose
    while at >= 0:
        if at != step.pivot:
            ways += _way(edges, steps[at], least, most)
        at = steps[at].loose
    if step.pivot < 0:
        step.delay = step.redrawn
    else:
        ways += _way(edges, step, least, most)
        step.low, step.high = step.low - growth, step.high - growth
    return float(total / ways)


@helper
def _way(edges: Table, step: Any, least: float, most: float) -> float:
    """How readily a step would have given these delays, had it been the pivot."""
    return float(edges[step.link].spread / mass(edges[step.link], step.delay + least, step.delay + most))


@helper
def _draw(edges: Table, step: Any, stream: Bits) -> None:
    if step.link == ROOT or step.delay:
        return
    share = uniform(stream)
    if step.latest == math.inf and step.mass < 0.3:
        # Only a short delay reaches the aim, and the alarm there may call for a shorter one still.
        step.mass, share = step.mass * 3 * share * share, share * share * share
    step.delay = draw(edges[step.link], step.low - step.latest, step.high - step.earliest, share)


@helper
def _window(step: Any) -> tuple[float, float]:
    """When a step's node can begin, once its delay is drawn. Rounding must not move it off its bounds."""
    low = min(max(step.low - step.delay, step.earliest), step.latest)
    return low, max(min(step.high - step.delay, step.latest), low)


@helper
def _promise(model: Model, time: Floats, won: Table, node: int, by: float) -> float:
    """A guess at whether a node has begun by a time. It is 0 only where it cannot have."""
    nodes, edges = model[0], model[1]
    low, _ = _bounds(nodes, time, won, node)
    if low > by or won[node] != FREE:
        return 0.0 if low > by else 1.0
    guess = nodes[node].likely
    for edge in range(nodes[node].first, nodes[node].stop):
        guess += edges[edge].strength if time[edges[edge].cause] < by else 0.0
    return float(min(1.0, guess + 1e-3))


@helper
def _support(model: Model, time: Floats, won: Table, edge: int, by: float) -> float:
    """A guess at whether enough other inputs of a gate came before this one. It is 0 if too many did.

    Inputs often share a cause, so the root is taken of what they would promise on their own.
    """
    nodes, edges = model[0], model[1]
    node, onset = edges[edge].effect, time[edges[edge].cause]
    gate, total, product = nodes[node], 0.0, 1.0
    if onset < math.inf and earlier_inputs(nodes, edges, time, node, onset, edge) >= gate.threshold:
        return 0.0
    for other in range(gate.first, gate.stop):
        if other != edge:
            guess = _promise(model, time, won, edges[other].cause, by)
            total, product = total + guess, product * max(guess, 1e-3 if guess else 0.0)
    if gate.threshold < gate.stop - gate.first:
        product = math.pow(min(total, 1.0), gate.threshold - 1.0)
    return math.sqrt(max(product, 1e-12))


@helper
def _fix(model: Model, time: Floats, won: Table, node: int, onset: float, winner: int) -> float:
    """Fix a node. Returns the probability that it and its fixed neighbours do not come too early."""
    nodes, edges, readers, _, _ = model
    own, weight, column = nodes[node], float(nodes[node].saving), age_column(onset)
    for sibling in range(own.group, own.group_stop):
        won[sibling] = ROOT
    time[node], won[node] = onset, winner
    for edge in range(own.first, own.stop):
        before = time[edges[edge].cause]
        if before < math.inf:
            weight /= foreseen(model, edge, before, age_column(before))
            weight *= 1.0 if edge == winner else spared(nodes, edges, time, won, edge)
    for at in range(own.first_out, own.stop_out):
        edge = readers[at]
        if won[edges[edge].effect] == FREE:
            weight *= foreseen(model, edge, onset, column)
        else:
            weight *= spared(nodes, edges, time, won, edge)
    return weight


@helper
def _owe(
    model: Model, time: Floats, won: Table, gate: int, owed: Table, owing: int, stream: Bits
) -> tuple[float, int]:
    """Choose which other inputs of a gate came before the one that decided it, and put them on the stack."""
    nodes, edges = model[0], model[1]
    own, onset, weight = nodes[gate], time[gate], 1.0
    wanted, left, total = own.threshold - 1, 0, 0.0
    for edge in range(own.first, own.stop):
        cause = edges[edge].cause
        if won[cause] != FREE:
            wanted -= time[cause] < onset or (time[cause] == onset and edge < won[gate])
        else:
            guess = _promise(model, time, won, cause, onset)
            left, total = left + (guess > 0), total + math.sqrt(guess)
    for edge in range(own.first, own.stop):
        cause = edges[edge].cause
        guess = math.sqrt(_promise(model, time, won, cause, onset)) if won[cause] == FREE else 0.0
        if guess and 0 < wanted <= left:
            chance = 1.0 if wanted == left else min(wanted * guess / total, 0.95)
            left, total = left - 1, total - guess
            if uniform(stream) < chance:
                owed[owing] = owed[0]
                due = owed[owing]
                due.node, due.low = cause, -math.inf
                due.high = onset if edge < won[gate] else np.nextafter(onset, -math.inf)
                weight, wanted, owing = weight / chance, wanted - 1, owing + 1
            else:
                weight /= 1 - chance
    return 0.0 if wanted else weight, owing
