"""Rough guesses that steer the sampler. Any positive values would give the same answer, only more slowly."""

import numpy as np
from scipy.special import ndtr

from ...arrays import Flags, Floats
from ..circuit import reached
from .history import AGES, Model
from .network import ABSENCE, SOURCE, START, Network, Table

_AGES = 2.0 ** (np.arange(AGES) / 2 - 3)
_QUANTILES = np.array([-0.97, 0.0, 0.97])
"""The middles of the thirds of a normal distribution."""
_DEPTH = 5
"""How many edges ahead a silent alarm is felt."""
_COMMON, _RARER = 0.01, 0.003
_FAVOURS = (1e2, 1e4, 1e6, 1e9)


def guided(network: Network) -> Model:
    """Fill in the nodes' guesses, and add two tables, with a column for each age of an onset.

    `likely` guesses whether a node has begun, and `origin` whether it has by a cause of its own. Before its
    `aim` it would be too early for the alarm that it is `dated_by`. A walk through a finding that has no time
    spares it an explanation of its own, which is worth its `saving`; every history gains that once. A source
    is drawn with the probability `tilted`, which goes by its `odds`, and none of its group at the cost
    `tilted_none`. It `helps` if it can keep an alarm silent. `quiet` is the probability that a node sets off
    no silent alarm, and `passed` the same for an edge.
    """
    nodes, edges, readers = network.arrays
    effect = edges["effect"]
    is_source = nodes["threshold"] == SOURCE
    is_seen = ~is_source & (nodes["high"] <= 0)
    is_silent = ~is_source & ~is_seen & (nodes["low"] >= 0)
    roots = np.where(nodes["threshold"] == ABSENCE, 1.0, nodes["prior"])
    nodes["origin"] = _spread(network, roots, np.where(is_silent, 0.0, 1.0))[0] + 1e-30
    is_untimed = is_seen & (nodes["low"] == -np.inf)
    nodes["saving"] = np.where(is_untimed, 1 / nodes["origin"].clip(1e-4, 1), 1.0)
    # The causes of an alarm have probably begun anyway, and what they set off is paid for anyway.
    is_backed = is_seen.copy()
    is_backed[edges["cause"][is_seen[effect] & (edges["sigma"] > 0)]] = True
    raised = np.maximum(roots, np.where(is_seen, 1.0, 0.3 * is_backed))
    nodes["likely"], through = _spread(network, raised, np.where(is_silent, 0.0, 1.0))
    quiet, passed = _quiet(network, through, is_silent, is_backed)
    # An alarm that one link failed to raise needs another cause.
    offers = through * nodes["likely"][edges["cause"]]
    otherwise = (np.bincount(effect, offers, len(nodes))[effect] - offers).clip(0.01, 1)
    is_link = edges["sigma"] > 0
    passed[is_link & is_seen[effect]] = otherwise[is_link & is_seen[effect], None]
    passed[is_link & is_silent[effect]] = 1.0
    dating = edges[is_link & is_seen[effect]]
    aims = nodes["low"][dating["effect"]] - np.exp(dating["mu"] + 2 * dating["sigma"])
    latest = np.full(len(nodes), -np.inf)
    np.maximum.at(latest, dating["cause"], aims)
    nodes["aim"] = np.where((nodes["threshold"] > 0) & ~is_seen, latest, -np.inf)
    last = dating[aims == latest[dating["cause"]]]
    nodes["dated_by"][last["cause"]] = last["effect"]
    spans = np.diff(np.minimum(_AGES * 2**0.25, network.mission), prepend=0) / network.mission
    calm = np.where(nodes["low"] == START, quiet[:, -1], quiet @ spans + (1 - spans.sum()) * quiet[:, -1])
    tilted = nodes["prior"] * np.where(is_source, calm.clip(0.03, 1), 0)
    if (helping := _helping(network, is_seen | is_silent, is_silent) & (nodes["prior"] > 0)).any():
        tilted[helping] = np.maximum(tilted[helping], min(0.05, 0.3 / helping.sum()))
    nodes["odds"], nodes["helps"] = tilted, helping
    _tilt(nodes)
    return nodes, edges, readers, quiet.clip(0.003, 1), passed


def scouting(network: Network) -> list[Table]:
    """The nodes as each kind of scout takes them: nothing is rare; leaks are rarer; leaks are common; or
    each fault weighs more by one of `_FAVOURS`.

    Where a flood fits the diagram badly, its odd alarms may be leaks or a further fault. The streams tend to
    settle on one of those before the alarms that decide it. A further fault pays at once for its prior, its
    time and the alarms that it failed to raise, and earns that back only over several later alarms.
    """
    true, is_leak = network.nodes["prior"], np.zeros(len(network.nodes), np.bool_)
    is_leak[[node for node, origin in network.origins.items() if not isinstance(origin, tuple)]] = True
    raised = np.where(true > 0, true.clip(_COMMON), 0.0)
    leaks = raised, _RARER * true, np.where(true > 0, true.clip(5 * _COMMON), 0.0)
    priors = [np.where(is_leak, one, raised) for one in leaks]
    priors += [np.where(is_leak, true, favour * true) for favour in _FAVOURS]
    return [_with_priors(network, one) for one in priors]


def _with_priors(network: Network, priors: Floats) -> Table:
    nodes = network.nodes.copy()
    is_source, nodes["prior"] = nodes["threshold"] == SOURCE, priors
    roots = np.where(nodes["threshold"] == ABSENCE, 1.0, nodes["prior"])
    is_silent = ~is_source & (nodes["high"] > 0) & (nodes["low"] >= 0)
    nodes["origin"] = _spread(network, roots, np.where(is_silent, 0.0, 1.0))[0] + 1e-30
    nodes["likely"] = np.maximum(nodes["likely"], nodes["origin"])
    return nodes


def taught(nodes: Table, shares: Floats) -> Table:
    """The nodes, with better odds for the helping sources that these shares of known histories needed."""
    needed = (nodes["helps"] > 0) & (shares > 2 * nodes["tilted"])
    if needed.any():
        nodes = nodes.copy()
        nodes["odds"][needed] = np.maximum(nodes["odds"], shares / (1.25 - shares))[needed]
        _tilt(nodes)
    return nodes


def _tilt(nodes: Table) -> None:
    """Draw each source in proportion to its `odds`, against the prior probability of none in its group."""
    odds = nodes["odds"]
    sources = np.flatnonzero(nodes["threshold"] == SOURCE)
    group = nodes["group"][sources]
    none = (1 - np.bincount(group, nodes["prior"][sources])[group]).clip(0)
    total = np.bincount(group, odds[sources])[group] + none
    nodes["tilted"][sources] = odds[sources] / total
    nodes["tilted_none"][sources] = np.where(nodes["group_stop"][sources] == sources + 1, total, 1.0)


def _spread(network: Network, roots: Floats, ceiling: Floats) -> tuple[Floats, Floats]:
    """For each node the probability of its best way from the roots, and that of passing each edge."""
    nodes, edges, _ = network.arrays
    cause, effect, strength = (edges[name].copy() for name in ("cause", "effect", "strength"))
    threshold = nodes["threshold"][effect]
    gates = np.flatnonzero(threshold > 1)
    is_and = threshold[gates] == (nodes["stop"] - nodes["first"])[effect[gates]]
    value, through = roots, np.where(threshold == ABSENCE, 0.0, strength)
    for _ in range(len(nodes)):
        if gates.size:
            inputs, into = value[cause[gates]].clip(1e-9), effect[gates]
            every = np.exp(np.bincount(into, np.log(inputs))[into]) / inputs
            some = (np.bincount(into, inputs)[into] - inputs).clip(0, 1) ** (threshold[gates] - 1)
            through[gates] = np.where(is_and, every, some)
        new = roots.copy()
        np.maximum.at(new, effect, through * value[cause])
        value, before = np.minimum(new, ceiling), value
        if (value <= 1.5 * before).all():
            break
    return value, through


def _quiet(network: Network, through: Floats, is_silent: Flags, is_backed: Flags) -> tuple[Floats, Floats]:
    """By passing messages against the edges. None returns along the reverse of the edge that it came by."""
    nodes, edges, readers = network.arrays
    cause, effect = edges["cause"].astype(np.int64), edges["effect"].astype(np.int64)
    width = min(int(np.searchsorted(_AGES, network.mission)) + 1, AGES)
    passed, quiet = np.ones((len(edges), AGES)), np.ones((len(nodes), AGES))
    last = np.flatnonzero(is_silent[effect])
    scores = (np.log(_AGES) - edges["mu"][last, None]) / edges["sigma"][last, None].clip(1e-9)
    arrived = np.where(edges["sigma"][last, None] > 0, ndtr(scores), 1.0)
    passed[last] = (1 - through[last, None] * arrived).clip(1e-3)
    inner = np.flatnonzero(~is_silent[effect] & ~is_backed[effect])
    logs = edges["mu"][inner, None] + edges["sigma"][inner, None] * _QUANTILES
    ages = _AGES[:width] - np.where(edges["sigma"][inner, None] > 0, np.exp(logs), 0.0)[:, :, None]
    # Column 0 also stands for what has not arrived.
    columns = (2 * np.log2(ages.clip(0.125)) + 6.5).astype(np.int64)
    keys = cause * len(nodes) + effect
    order, wanted = np.argsort(keys), effect[inner] * len(nodes) + cause[inner]
    back = order[np.searchsorted(keys[order], wanted).clip(max=len(keys) - 1)]
    has_back = keys[back] == wanted
    causes = np.flatnonzero(nodes["stop_out"] > nodes["first_out"])
    for _ in range(_DEPTH if last.size else 0):
        quiet[causes] = np.multiply.reduceat(passed[readers], nodes["first_out"][causes])
        onward = quiet[effect[inner], :width] / np.where(has_back[:, None], passed[back, :width], 1.0)
        onward[:, 0] = 1.0
        later = onward[np.arange(len(inner))[:, None, None], columns].mean(axis=1)
        passed[inner, :width] = (1 - through[inner, None] * (1 - later)).clip(0.05)
        passed[inner, width:] = passed[inner, width - 1, None]
    return quiet, passed


def above(network: Network, marked: Flags) -> Flags:
    """The marked nodes and all that they depend on."""
    first = np.append(network.nodes["first"], len(network.edges))
    return reached(np.flatnonzero(marked).tolist(), first, network.edges["cause"])


def _helping(network: Network, is_observed: Flags, is_silent: Flags) -> Flags:
    """The nodes whose beginning can keep an alarm silent, or an absence true, by way of another absence."""
    is_absence = network.nodes["threshold"] == ABSENCE
    if not is_absence.any():
        return np.asarray(is_absence)
    is_absence &= above(network, is_observed)
    unwanted = is_silent.copy()
    unwanted[network.edges["cause"][is_absence[network.edges["effect"]]]] = True
    return above(network, is_absence & above(network, unwanted))
