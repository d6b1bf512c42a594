"""Rough chances of every literal, as if the causes of each node were independent.

They only steer proposals. Their errors cost time, never accuracy.
"""

import numpy as np

from ..circuit import ODD, TRUE, Floats, Ints
from ..jit import lean
from .findings import Core
from .network import Flags

POWERS = (1.0, 0.6, 0.25, 0.03)
"""Odds are raised to each of these, so that some proposals follow the priors and others ignore rarity."""

_FLOOR = 1e-200
_MOST_PASSES = 60


def flattened(p: Floats, q: Floats, power: float) -> tuple[Floats, Floats]:
    """The chances whose odds are those of p : q to the `power`."""
    p, q = p**power, q**power
    return p / (p + q), q / (p + q)


def prior_chances(core: Core) -> Floats:
    """(literals,) Before any evidence."""
    return _chances(core, core.network.p, core.network.q, np.ones(2 * core.network.size))


def guides(core: Core) -> Floats:
    """A guide for each power. A finding with a single cause weighs on that cause."""
    network = core.network
    caused = core.finding[network.effect] & (network.cause != TRUE)
    lone = caused & (np.bincount(network.effect[caused], minlength=network.size) == 1)[network.effect]
    leaks = np.bincount(network.effect, network.p * (network.cause == TRUE), minlength=network.size)
    leak = leaks[network.effect[lone]].clip(max=1)
    weight = np.ones(2 * network.size)
    np.multiply.at(weight, network.cause[lone] ^ 1, leak / (leak + network.p[lone] * (1 - leak)))
    return np.array([_guide(core, network.p, network.q, weight, power) for power in POWERS])


def learned_guides(core: Core, fired: Floats, held: Floats) -> Floats:
    """Guides from the shares of past worlds in which each edge fired and each node held."""
    network, source = core.network, core.source
    p = np.where(source, 0.7 * fired + 0.3 * network.p, network.p)
    q = np.where(source, 0.7 * (1 - fired) + 0.3 * network.q, network.q)
    rows = np.array([_guide(core, p, q, np.ones(2 * network.size), power) for power in POWERS[:2]])
    rows = rows[[0, 1, 0, 0]]
    rows[2:, : 2 * network.size] *= 0.3
    rows[2:, : 2 * network.size] += 0.7 * np.column_stack([held, 1 - held]).ravel()
    return rows


def _guide(core: Core, p: Floats, q: Floats, weight: Floats, power: float) -> Floats:
    """(literals + 2 * edges,) The chance of each literal, and then p and q of each edge in turn."""
    p, q = flattened(p, q, power)
    chances = _chances(core, p, q, np.maximum(weight**power, _FLOOR**0.5))
    return np.append(chances, np.column_stack([p, q]))


def _chances(core: Core, p: Floats, q: Floats, weight: Floats) -> Floats:
    network = core.network
    chance = np.tile([0.0, 1.0], network.size)
    counts = np.empty(np.diff(network.first).max() + 2)
    order, first = network.circuit.blocks
    _pass_down(
        network.need, network.first, network.cause, network.inner, order, first, p, q, weight, counts, chance
    )
    return chance


@lean
def _pass_down(
    need: Ints,
    first_edge: Ints,
    cause: Ints,
    inner: Flags,
    order: Ints,
    first: Ints,
    p: Floats,
    q: Floats,
    weight: Floats,
    counts: Floats,
    chance: Floats,
) -> None:
    """Of the edges that enter an OR from its own loop only the best counts, or the loop would feed itself."""
    for block in range(len(first) - 1):
        low, high = first[block], first[block + 1]
        for turn in range(_MOST_PASSES):
            grown = False
            for at in range(low, high):
                node = order[low + high - 1 - at if turn & 1 else at]
                # counts[k] is the chance that k edges fire, or that k fail if fewer of those decide.
                top, failing = need[node], first_edge[node + 1] - first_edge[node] - need[node] + 1
                negated = 0 < failing < top
                top = 1 if top == ODD else failing if negated else top
                for k in range(top + 1):
                    counts[k] = 0.0 if k else 1.0
                best = 0.0
                for edge in range(first_edge[node], first_edge[node + 1]):
                    yes, no = p[edge] * chance[cause[edge]], q[edge] + p[edge] * chance[cause[edge] ^ 1]
                    if negated:
                        yes, no = no, yes
                    if need[node] == ODD:
                        counts[0], counts[1] = (
                            counts[0] * no + counts[1] * yes,
                            counts[1] * no + counts[0] * yes,
                        )
                    elif need[node] == 1 and inner[edge]:
                        best = max(best, yes)
                    else:
                        for k in range(top - 1, -1, -1):
                            counts[k + 1] += counts[k] * yes
                            counts[k] *= no
                yes, no = counts[top] + counts[0] * best, 0.0
                for k in range(top):
                    no += counts[k] * max(1 - best, 0.0)
                if negated:
                    yes, no = no, yes
                yes, no = yes * weight[2 * node], no * weight[2 * node + 1]
                yes, no = max(yes / (yes + no), _FLOOR), max(no / (yes + no), _FLOOR)
                grown |= yes > 2 * chance[2 * node]
                chance[2 * node], chance[2 * node + 1] = yes, no
            if not grown or high - low == 1:
                break
