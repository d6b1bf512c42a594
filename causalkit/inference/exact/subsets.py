"""The third strategy: a dense loop of plain links, summed over the subsets of its events in 3^n steps.

The loop meets the rest of the net at its *seeds*, the events that a cause outside starts, and at the set of
events that hold in the end. A join tree over the rest, with a table of ones in place of each, gives the
weight of every set of seeds and of every final set. The sum over subsets turns each into the other's true
table, and a second run gives the answers. A cause of both the seeds and of what follows the loop is
conditioned on.

Let f(S) be the probability that S holds every seed, and that the seeds reach all of S. Then f(S) is the
probability of holding them, less the sum over the proper subsets T of f(T) times the probability that no link
leads from T to the rest of S.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...arrays import Flags, Floats, Ints
from ...model import TooLarge
from ...model.loops import connected
from .. import speeds
from ..circuit import FALSE, NO_OUTCOME
from ..jit import helper, kernel
from ..simplify import EITHER, Net, Node
from . import numbers
from .annealing import Annealing
from .elimination import MARGIN, Elimination, wanted_factors
from .factors import FIRST_CODE, Codes, factorise_around
from .numbers import Numbers, add_product, clear, copy, load, split
from .passes import STOP

_FEWEST, _MOST = 6, 22
"""Events in a loop that is worth trying."""
_MOST_CONDITIONS = 12
_SMALLEST = 1e-280


@dataclass(frozen=True, eq=False)
class Subsets:
    name = "sum over subsets"
    signed = True

    rest: Elimination
    """Its last codes are two tables of (cases, subsets): for the seeds, and for the final set."""
    cases: int
    allowed: Flags
    """(subsets,) The final sets that fit what is known."""
    links: Ints
    """(links, 3) The cause, the effect, and the code of the link's not occurring, or -1 if it is certain."""

    @classmethod
    def of(
        cls, net: Net, weighed: Sequence[int], targets: Mapping[int, int], codes: Codes, ratios: bool
    ) -> "Subsets | None":
        """For the largest loop of a net, if that is of ORs and of a fitting size."""
        loops: dict[int, list[int]] = {}
        for number, node in net.nodes.items():
            if node.loop:
                loops.setdefault(node.loop, []).append(number)
        members = max(loops.values(), key=len, default=[])
        if not _FEWEST <= len(members) <= _MOST or any(net.nodes[one].threshold != 1 for one in members):
            return None
        net, bit = replace(net, nodes=dict(net.nodes)), {2 * one: at for at, one in enumerate(members)}
        links, seeds, held = [], [], 0
        for at, number in enumerate(members):
            edges = net.nodes[number].edges
            links += [
                (bit[c], at, -1 if on == NO_OUTCOME else FIRST_CODE + on - 1) for c, on in edges if c in bit
            ]
            seeds.append(net.add(Node(1, [edge for edge in edges if edge[0] not in bit])) >> 1)
            held |= (net.nodes[number].states != EITHER) << at
            net.nodes[number] = Node(1, [])
        shared = _shared(net, members, seeds)
        # A case that cannot happen has no tables, and so no ratio for an outcome that would bring it about.
        if len(shared) > (0 if ratios else _MOST_CONDITIONS):
            return None
        if math.prod(net.nodes[one].size for one in shared) << len(members) > 1 << _MOST:
            return None
        factors, cases = factorise_around(net, weighed, targets, codes, shared, seeds, members)
        search = Annealing(factors, 2)
        search.improve(0.1)
        rest = (
            Elimination.along(search.best, factors, wanted_factors(factors, codes, ratios))
            if search.best
            else None
        )
        allowed = np.arange(1 << len(members)) & held == held
        return cls(rest, cases, allowed, np.array(links, dtype=np.int64)) if rest else None

    @property
    def width(self) -> int:
        return len(self.allowed).bit_length() - 1

    @property
    def operations(self) -> float:
        return 6 * self.cases * 3.0**self.width + 2 * self.rest.operations

    @property
    def seconds(self) -> float:
        return self.operations * speeds.SIGNED_OPERATION + 2 * self.rest.seconds + speeds.CALL

    @property
    def ticks(self) -> int:
        return 2 * self.rest.ticks

    def memory(self, bits: int) -> float:
        each = (2 * self.width + 6) * numbers.bytes_each(bits) + 100 * self.cases
        return self.rest.memory(bits) + each * len(self.allowed)

    def prepare(self) -> object:
        return self.rest.prepare()

    def run(self, high: Floats, paired: Flags, bits: int, asked: Ints, out: Floats, watch: Ints) -> None:
        shape, known = (2, self.cases, len(self.allowed)), high.shape[1]
        tables = np.ones(shape)
        tables[1] = self.allowed
        paired = np.append(paired, np.zeros(tables.size, dtype=np.bool_))

        def around(values: Floats, tables: Floats, asked: Ints) -> Floats:
            found = np.empty((1, 2 + len(asked)))
            own = numbers.FLOAT if bits == numbers.DOUBLE and not self.rest.signed else bits
            self.rest.run(np.append(values, tables)[None], paired, own, asked, found, watch)
            return np.asarray(found[0])

        for values, row in zip(high, out, strict=True):
            first = around(values, tables, known + np.arange(tables.size))
            row[:2], row[2:] = first[:2], 0
            if watch[STOP] or first[0] == -np.inf:
                continue
            weights = np.maximum(first[2:].reshape(shape), 0) * tables
            total, error, true, slopes = self._summed(values, weights, bits, watch)
            error += math.exp(min(first[1], 0)) * tables.size + _SMALLEST
            if total <= error:
                row[:2] = -np.inf, 0
                if bits > 1024:
                    raise TooLarge("this evidence is too improbable for a dense loop", methods=("gibbs",))
                continue
            second = around(values, true * tables, asked)
            row[:2] = first[0] + math.log(total), np.logaddexp(second[1], math.log(error / total))
            row[2:] = second[2:] + slopes[asked] / total

    def _summed(
        self, values: Floats, weights: Floats, bits: int, watch: Ints
    ) -> tuple[float, float, Floats, Floats]:
        """The total, its error, the two true tables up to a factor, and the derivative by each code."""
        size, (cause, effect, code) = self.width, self.links.T
        misses = np.where(code < 0, 0, values[code])
        miss, spared = np.ones((size, size)), np.zeros((size, size))
        np.multiply.at(miss, (cause, effect), misses)
        with np.errstate(divide="ignore"):
            np.add.at(spared, (cause, effect), np.log1p(-np.where(code < 0, 1, values[code + 1])))
        products, product_slopes, work = (numbers.allocate(count << size, bits) for count in (size, size, 5))
        rooms = products, product_slopes, work
        total, error, true, by_pair = 0.0, 0.0, np.zeros_like(weights), np.zeros((size, size))
        for case, (seeds, ends) in enumerate(weights.transpose(1, 0, 2)):
            if not (share := seeds.sum()):
                continue
            found, slopes = np.zeros((2, len(seeds))), np.zeros((size, size))
            index = np.empty(len(seeds), dtype=np.int64)
            mass = _sum(
                miss, -np.expm1(spared), seeds / share, ends / share, *rooms, index, found, slopes, watch
            )
            own, noise = found[1] @ ends / share, math.ldexp(mass, MARGIN - bits)
            error += share * noise
            if own > noise:
                total, by_pair = total + share * own, by_pair + share * slopes
                true[:, case] = np.maximum(found, 0) / math.sqrt(own)
        by_code = np.zeros(len(values))
        for at in np.flatnonzero(code >= 0).tolist():
            parallel = (cause == cause[at]) & (effect == effect[at]) & (np.arange(len(code)) != at)
            by_code[code[at]] += by_pair[cause[at], effect[at]] * misses[parallel].prod()
        return total, error, true / (true.max(axis=(1, 2), keepdims=True) + _SMALLEST), by_code


def _shared(net: Net, members: list[int], seeds: list[int]) -> list[int]:
    """The nodes that are joined to the seeds, and that something downstream of the loop reads."""
    below = set(members)
    for block in reversed(net.blocks(list(net.nodes))):
        if any(cause >> 1 in below for number in block for cause, _ in net.nodes[number].edges):
            below.update(block)
    pairs = [(c >> 1, number) for number, node in net.nodes.items() for c, _ in node.edges if c > FALSE]
    edges = [pair for pair in pairs if pair[1] not in below] + [(seeds[0], seed) for seed in seeds]
    above = next(set(part) for part in connected(net.count, edges) if seeds[0] in part)
    return sorted({cause for cause, number in pairs if number in below and cause in above})


@helper
def _terms(closed: int, size: int, misses: Numbers, work: Numbers, index: Ints) -> int:
    """For each set outside `closed`, the weight of `closed` times the probability that it spares that set."""
    terms, count = 2 << size, 1
    copy(work, terms, work, closed, 1.0)
    index[0] = closed
    for event in range(size):
        if not closed >> event & 1:
            for at in range(count):
                index[count + at] = index[at] | 1 << event
                clear(work, terms + count + at)
                add_product(work, terms + count + at, work, terms + at, misses, closed * size + event, 0)
            count *= 2
    return count


@helper
def _value(x: Numbers, at: int) -> float:
    mantissa, exponent = split(x, at)
    return math.ldexp(mantissa, exponent) if x.ndim == 2 else float(mantissa)


@kernel
def _sum(
    miss: Floats,
    hit: Floats,
    seeds: Floats,
    ends: Floats,
    misses: Numbers,
    miss_slopes: Numbers,
    work: Numbers,
    index: Ints,
    found: Floats,
    slopes: Floats,
    watch: Ints,
) -> float:
    """Fill `found` with the derivatives by `seeds` and by `ends`, and `slopes` with those by `miss`.

    The weight of a set is the probability that it holds the seeds and that they reach all of it: that of
    holding them, less the weight of each proper subset times the probability that no link leads from there to
    the rest. `work` has the weights, their derivatives, the terms of one set, their derivatives, and the
    number 1. Returns the sum of |term * derivative|.
    """
    size, sets = len(miss), len(seeds)
    back, terms, term_slopes, one = sets, 2 * sets, 3 * sets, 4 * sets
    load(work, one, 1.0, 0.0)
    for closed in range(sets):
        load(work, closed, seeds[closed], 0.0)
        for event in range(size):
            load(misses, closed * size + event, 0.0 if closed else 1.0, 0.0)
            clear(miss_slopes, closed * size + event)
    for cause in range(size):
        for event in range(size):
            high = miss[cause, event]
            load(work, terms, high, (1 - high) - hit[cause, event] if high >= 0.5 else 0.0)
            for low in range(1 << cause):
                add_product(
                    misses, (low | 1 << cause) * size + event, misses, low * size + event, work, terms, 0
                )
        for closed in range(sets):
            if closed >> cause & 1:
                add_product(work, closed, work, closed ^ 1 << cause, work, one, 0)
    for closed in range(sets if not watch[STOP] else 0):
        count = _terms(closed, size, misses, work, index)
        for at in range(1, count):
            add_product(work, index[at], work, terms + at, work, one, 1)
        found[1, closed] = _value(work, terms + count - 1)
        if watch[STOP]:
            break

    mass = 0.0
    for closed in range(sets - 1, -1, -1):
        if watch[STOP]:
            break
        count = _terms(closed, size, misses, work, index)
        clear(work, term_slopes)
        for at in range(1, count):
            clear(work, term_slopes + at)
            add_product(work, term_slopes + at, work, back + index[at], work, one, 1)
            mass += abs(_value(work, term_slopes + at) * _value(work, terms + at))
        load(work, one + 1, ends[closed], 0.0)
        add_product(work, term_slopes + count - 1, work, one + 1, work, one, 0)
        _unwind(closed, size, count, misses, miss_slopes, work)
        copy(work, back + closed, work, term_slopes, 1.0)
        mass += abs(_value(work, term_slopes) * _value(work, terms))
    _unwind_tables(miss, hit, misses, miss_slopes, work, slopes)
    for closed in range(sets):
        found[0, closed] = _value(work, back + closed)
    return mass


@helper
def _unwind(closed: int, size: int, count: int, misses: Numbers, miss_slopes: Numbers, work: Numbers) -> None:
    """The pass back through `_terms`."""
    terms, slopes = 2 << size, 3 << size
    for event in range(size - 1, -1, -1):
        if not closed >> event & 1:
            count //= 2
            for at in range(count):
                add_product(work, slopes + at, work, slopes + count + at, misses, closed * size + event, 0)
                add_product(
                    miss_slopes, closed * size + event, work, slopes + count + at, work, terms + at, 0
                )


@helper
def _unwind_tables(
    miss: Floats, hit: Floats, misses: Numbers, miss_slopes: Numbers, work: Numbers, slopes: Floats
) -> None:
    """The pass back through the products of `miss`, and through the sums of the seeds."""
    size = len(miss)
    back, link, one = 1 << size, 2 << size, 4 << size
    for cause in range(size - 1, -1, -1):
        for event in range(size):
            high = miss[cause, event]
            load(work, link, high, (1 - high) - hit[cause, event] if high >= 0.5 else 0.0)
            clear(work, link + 1)
            for low in range(1 << cause):
                wider = (low | 1 << cause) * size + event
                add_product(miss_slopes, low * size + event, miss_slopes, wider, work, link, 0)
                add_product(work, link + 1, miss_slopes, wider, misses, low * size + event, 0)
            slopes[cause, event] = _value(work, link + 1)
        for closed in range(1 << size):
            if closed >> cause & 1:
                add_product(work, back + (closed ^ 1 << cause), work, back + closed, work, one, 0)
