"""Forward spread: from the outcomes of the choices to the nodes that hold, 64 worlds to a machine word."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from .circuit import NO_SLOT, ODD, Circuit, Ints
from .jit import kernel

Bits: TypeAlias = NDArray[np.uint64]

NONE, ALL = np.uint64(0), np.uint64(2**64 - 1)


def draw(circuit: Circuit, words: int, rng: np.random.Generator) -> Bits:
    """(slots, words): which slots are on, in `64 * words` worlds drawn from the priors."""
    on = np.empty((len(circuit.chance), words), dtype=np.uint64)
    _draw(circuit.first_slot, circuit.chance, rng, on)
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
                cause, flip = holds[literal[edge] >> 1], ALL if literal[edge] & 1 else NONE
                if need[node] == ODD:
                    for word in range(words):
                        count[1, word] ^= cause[word] ^ flip
                elif slot[edge] != NO_SLOT:
                    for word in range(words):
                        count[1, word] |= (cause[word] ^ flip) & on[slot[edge], word]
                else:
                    highest, left = min(top, edge - first_edge[node] + 1), first_edge[node + 1] - edge
                    for level in range(highest, max(0, top - left), -1):
                        for word in range(words):
                            count[level, word] |= count[level - 1, word] & (cause[word] ^ flip)
            risen = NONE
            for word in range(words):
                risen |= count[top, word] ^ holds[node, word]
                holds[node, word] = count[top, word]
            if risen:
                for at in range(first_reader[node], first_reader[node + 1]):
                    if not queued[reader[at]]:
                        queue[(head + waiting) % size], queued[reader[at]] = reader[at], True
                        waiting += 1


@kernel
def _draw(first_slot: Ints, chance: NDArray[np.float64], rng: np.random.Generator, on: Bits) -> None:
    """A slot is on with a chance given the one below it. The rarer case is found by geometric skips."""
    words = on.shape[1]
    for choice in range(len(first_slot) - 1):
        for word in range(words):
            on[first_slot[choice], word] = ALL
        for slot in range(first_slot[choice] + 1, first_slot[choice + 1]):
            stop, go = chance[slot - 1], 0.0
            for higher in range(slot, first_slot[choice + 1]):
                go += chance[higher]
            for word in range(words):
                on[slot, word] = ALL if go > stop else NONE
            if min(go, stop) > 0:
                rate = -np.log1p(-min(go, stop) / (go + stop))
                world = np.floor(rng.standard_exponential() / rate)
                while world < 64 * words:
                    on[slot, int(world) >> 6] ^= np.uint64(1) << np.uint64(int(world) & 63)
                    world += 1 + np.floor(rng.standard_exponential() / rate)
            for word in range(words):
                on[slot, word] &= on[slot - 1, word]
