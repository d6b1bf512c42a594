"""Forward spread: from the outcomes of the choices to the nodes that hold, 64 worlds to a machine word."""

import numpy as np

from .circuit import NO_SLOT, ODD, Circuit, Ints
from .coins import ALL, NONE, Bits, toss
from .jit import kernel


def draw(circuit: Circuit, words: int, rng: np.random.Generator) -> Bits:
    """(slots, words): which slots are on, in `64 * words` worlds drawn from the priors."""
    chance, rank = circuit.chance, np.arange(len(circuit.chance)) - circuit.first_slot[circuit.choice]
    levels = [np.flatnonzero(rank == level) for level in range(1, rank.max(initial=0) + 1)]
    at_least = chance.copy()
    for slots in reversed(levels):
        at_least[slots - 1] += at_least[slots]
    # Each slot is drawn as if the one below it were on, and then is on only where that one is.
    p, q = np.ones(len(chance)), np.zeros(len(chance))
    for slots in levels:
        below = np.where(at_least[slots - 1] > 0, at_least[slots - 1], 1.0)
        p[slots], q[slots] = at_least[slots] / below, chance[slots - 1] / below
    on = np.empty((len(chance), words), dtype=np.uint64)
    toss(p, q, rng.integers(2**64, size=1, dtype=np.uint64), on)
    for slots in levels[1:]:
        on[slots] &= on[slots - 1]
    return on


def spread(circuit: Circuit, on: Bits) -> Bits:
    """(nodes, words): which nodes hold in each world, given which slots are `on`."""
    holds = np.empty((circuit.size, on.shape[1]), dtype=np.uint64)
    spread_into(holds, on, circuit.need, circuit.first_edge, circuit.literal, circuit.slot, *circuit.schedule)
    return holds


@kernel
def spread_into(
    holds: Bits,
    on: Bits,
    need: Ints,
    first_edge: Ints,
    literal: Ints,
    slot: Ints,
    order: Ints,
    first: Ints,
    first_reader: Ints,
    reader: Ints,
) -> None:
    """The kernel of `spread`. In a loop, a node is looked at again only when one of its causes has risen."""
    words = on.shape[1]
    count = np.empty((max(need.max(), 1) + 1, words), dtype=np.uint64)
    queue = np.empty(len(need), dtype=np.int64)
    queued = np.zeros(len(need), dtype=np.bool_)
    for block in range(len(first) - 1):
        size = first[block + 1] - first[block]
        for at in range(size):
            node = order[first[block] + at]
            queue[at], queued[node] = node, True
            for word in range(words):
                holds[node, word] = 0
        head, waiting = 0, size
        while waiting:
            node = queue[head]
            head, waiting, queued[node] = (head + 1) % size, waiting - 1, False
            # count[k] marks the worlds in which k or more of the edges so far fire.
            top = 1 if need[node] == ODD else need[node]
            for level in range(top + 1):
                for word in range(words):
                    count[level, word] = NONE if level else ALL
            for edge in range(first_edge[node], first_edge[node + 1]):
                cause, flip, coin = literal[edge] >> 1, ALL if literal[edge] & 1 else NONE, slot[edge]
                if need[node] == ODD:
                    for word in range(words):
                        count[1, word] ^= holds[cause, word] ^ flip
                elif coin != NO_SLOT:
                    for word in range(words):
                        count[1, word] |= (holds[cause, word] ^ flip) & on[coin, word]
                else:
                    highest, left = min(top, edge - first_edge[node] + 1), first_edge[node + 1] - edge
                    for level in range(highest, max(0, top - left), -1):
                        for word in range(words):
                            count[level, word] |= count[level - 1, word] & (holds[cause, word] ^ flip)
            risen = NONE
            for word in range(words):
                risen |= count[top, word] ^ holds[node, word]
                holds[node, word] = count[top, word]
            if risen:
                for at in range(first_reader[node], first_reader[node + 1]):
                    if not queued[reader[at]]:
                        queue[(head + waiting) % size], queued[reader[at]] = reader[at], True
                        waiting += 1
