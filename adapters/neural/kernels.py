"""Growing and improving rules, on rows packed 64 to a word.

`bits` is (words, tests): bit r of bits[w, t] says that row r of word w passes test t. A *literal* is
2 * test, plus 1 if negated. A rule is a matrix with one line per m-of-n count: m, n, then n literals;
n = 0 marks a free line. `live` marks the rows on which the rule matters, and `gain[w]` is what it earns,
or loses, for each of them in word w that it covers.
"""

from typing import Any, TypeAlias

import numpy as np
from numba.extending import intrinsic
from numpy.typing import NDArray

from ...arrays import Floats, Ints
from ...inference import helper, lean

Words: TypeAlias = NDArray[np.uint64]
_Index: TypeAlias = int | np.int64
"""Kernels pass np.int64, since Numba compiles a callee once more for each literal that it is given."""

MAX_COUNTS = 10
MAX_TESTS = 10
THRESHOLD, SIZE, FIRST = 0, 1, 2
_ALL, _NONE = np.uint64(2**64 - 1), np.uint64(0)
_SLACK, _ATTEMPTS = 1e-6, 3
CALL = 60_000
"""The work that any step of the search counts as, at least. One unit is one test on one word."""

Table: TypeAlias = tuple[Words, float, Floats, int, Words, Floats, Floats]
"""bits, their density, the price of each test, the most literals in a rule, and three scratch arrays."""
Rules: TypeAlias = tuple[Ints, Ints, Words, Floats]
"""For each rule: the rank of its class, its lines, the rows that it covers, and its price."""
Classes: TypeAlias = tuple[Ints, Words, Floats, Words, Floats]
"""For each word: the rank of its class, the bits that are rows, their weight, `live` and `gain`."""
Seeds: TypeAlias = tuple[Words, Ints, Floats, Floats, Words]
"""Their bits; a line for each and for its negation; two scratch arrays; and the random generator's state."""


@intrinsic  # type: ignore[untyped-decorator]
def _popcount(_: Any, word: Any) -> Any:
    return word(word), lambda _context, builder, _signature, arguments: builder.ctpop(arguments[0])


@helper
def _earned(word: Any, gain: float) -> Any:
    return gain * np.int32(_popcount(word))


@lean
def _gains(bits: Words, rows: Words, gain: Floats, out: Floats) -> float:
    """What `rows` earn; and in `out`, what those of them earn that pass each test."""
    total = 0.0
    for test in range(len(out)):
        out[test] = 0.0
    for word in range(len(rows)):
        mask, each = rows[word], gain[word]
        if mask != _NONE and each != 0.0:
            total += _earned(mask, each)
            for test in range(len(out)):
                out[test] += _earned(mask & bits[word, test], each)
    return total


@lean
def _at_least(bits: Words, line: Ints, skip: _Index, out: Words) -> None:
    """out[m]: the rows that pass m or more of the line's literals, leaving out the one at `skip`."""
    for level in range(line[SIZE] + 2):
        for word in range(len(bits)):
            out[level, word] = _NONE if level else _ALL
    for at in range(line[SIZE]):
        if at != skip:
            test, flip = line[FIRST + at] >> 1, _ALL if line[FIRST + at] & 1 else _NONE
            for level in range(at + 1, 0, -1):
                for word in range(len(bits)):
                    out[level, word] |= out[level - 1, word] & (bits[word, test] ^ flip)


@lean
def narrow(bits: Words, rule: Ints, skip: _Index, start: Words, levels: Words, out: Words) -> None:
    """The rows of `start` that pass each count of the rule but the one at `skip`."""
    for word in range(len(out)):
        out[word] = start[word]
    for at in range(len(rule)):
        if at == skip or not rule[at, SIZE]:
            continue
        if rule[at, SIZE] == rule[at, THRESHOLD]:
            for place in range(FIRST, FIRST + rule[at, SIZE]):
                test, flip = rule[at, place] >> 1, _ALL if rule[at, place] & 1 else _NONE
                for word in range(len(out)):
                    out[word] &= bits[word, test] ^ flip
        else:
            _at_least(bits, rule[at], np.int64(-1), levels)
            for word in range(len(out)):
                out[word] &= levels[rule[at, THRESHOLD], word]


@lean
def judge(
    covered: Words, ranks: Ints, own: Ints, used: Words, weight: Floats, rank: int, live: Words, gain: Floats
) -> float:
    """The weight of the rows that come out wrong. Each rule has a rank, and so has the class of each word.

    Fills in the rows that one more rule of this `rank` would put right or wrong, and their signed weights.
    """
    wrong = 0.0
    for word in range(len(used)):
        at_own, over_own = _NONE if own[word] else _ALL, _NONE
        taken = _NONE if rank else _ALL
        for rule in range(len(ranks)):
            rows = covered[rule, word]
            at_own |= rows if ranks[rule] == own[word] else _NONE
            over_own |= rows if ranks[rule] > own[word] else _NONE
            taken |= rows if ranks[rule] >= rank else _NONE
        right = used[word] & at_own & ~over_own
        wrong += _earned(used[word] & ~right, weight[word])
        live[word] = (used[word] if own[word] == rank else right) & ~taken
        gain[word] = weight[word] if own[word] == rank else -weight[word]
    return wrong


@lean
def _grow(
    bits: Words,
    live: Words,
    gain: Floats,
    rule: Ints,
    favour: Floats,
    masks: Words,
    sums: Floats,
    part: Floats,
) -> None:
    """Add the literals of highest information gain, times `favour`, until the rule covers no loss."""
    rows = masks[-1]
    for word in range(len(gain)):
        part[word] = max(gain[word], 0.0)
    for at in range(len(rule)):
        if rule[at, SIZE]:
            continue
        narrow(bits, rule, at, live, masks, rows)
        good = _gains(bits, rows, part, sums[0])
        bad = good - _gains(bits, rows, gain, sums[1])
        if good < _SLACK or bad < _SLACK:
            return
        best, before = _SLACK, np.log(good / (good + bad))
        for literal in range(len(favour)):
            kept, net = sums[0, literal >> 1], sums[1, literal >> 1]
            if literal & 1:
                kept, net = good - kept, good - bad - net
            if kept * -before * favour[literal] > best and kept > _SLACK:
                merit = favour[literal] * kept * (np.log(kept / (2 * kept - net)) - before)
                if merit > best:
                    best, rule[at, THRESHOLD], rule[at, SIZE], rule[at, FIRST] = merit, 1, 1, literal
        if not rule[at, SIZE]:
            return


@lean
def _improve_count(
    bits: Words, price: Floats, gate: float, room: int, gain: Floats, line: Ints, masks: Words, sums: Floats
) -> bool:
    """Make the best single change to one count: drop it, change m, or add, drop or swap a literal.

    masks[-1] holds the live rows that pass the rest of the rule.
    """
    rows, edge = masks[-1], masks[-2]
    threshold, size = line[THRESHOLD], line[SIZE]
    paid = 0.0
    for at in range(size):
        paid += price[line[FIRST + at] >> 1]
    present, best, best_skip, best_need, best_literal = -np.inf, -np.inf, -1, 0, -1
    for skip in range(-1, size):
        _at_least(bits, line, skip, masks)
        left, cost = (size, paid) if skip < 0 else (size - 1, paid - price[line[FIRST + skip] >> 1])
        for level in range(left + 2):
            base = 0.0
            for word in range(len(rows)):
                base += _earned(rows[word] & masks[level, word], gain[word])
            worth = base - (cost + (gate if level < left else 0.0) if level else 0.0)
            if skip < 0 and level == threshold:
                present = worth
            if level <= left and worth > best:
                best, best_skip, best_need, best_literal = worth, skip, level, -1
            # A longer plain conjunction needs no scan here: the free line stands for it.
            grows = skip < 0 and size < MAX_TESTS and room > 0 and (gate < np.inf or size == 0)
            if not level or not (
                (level == threshold and (grows or skip >= 0))
                or (level == threshold + 1 and grows and (threshold < size or size == 0))
            ):
                continue
            for word in range(len(rows)):
                edge[word] = rows[word] & masks[level - 1, word] & ~masks[level, word]
            total = _gains(bits, edge, gain, sums)
            base -= cost + (gate if level <= left else 0.0)
            for at in range(size):
                if at != skip:
                    sums[line[FIRST + at] >> 1] = np.nan
            for test in range(len(sums)):
                worth = base + max(sums[test], total - sums[test]) - price[test]
                if worth > best + _SLACK:
                    best, best_skip, best_need = worth, skip, level
                    best_literal = 2 * test + (2 * sums[test] < total)
    if best <= present + _SLACK:
        return False
    if best_skip >= 0:
        size -= 1
        line[FIRST + best_skip] = line[FIRST + size]
    if best_literal >= 0:
        line[FIRST + size] = best_literal
        size += 1
    line[THRESHOLD], line[SIZE] = best_need, size if best_need else 0
    return True


@lean
def _polish(
    bits: Words,
    price: Floats,
    gate: float,
    longest: int,
    live: Words,
    gain: Floats,
    rule: Ints,
    masks: Words,
    sums: Floats,
) -> tuple[float, float, int]:
    """Change the rule until no single change pays. Returns what it earns, its price, and the counts tried.

    `gate` is the extra price of a count that is not a plain conjunction; infinity forbids them.
    The rule grows to at most `longest` literals.
    """
    rows = masks[-1]
    at = calm = tried = 0
    while calm < len(rule):
        calm += 1
        is_first_free = True
        for other in range(at):
            is_first_free &= rule[other, SIZE] > 0
        if rule[at, SIZE] or is_first_free:
            narrow(bits, rule, np.int64(at), live, masks, rows)
            tried += 1 + rule[at, SIZE]
            room = longest
            for other in range(len(rule)):
                room -= rule[other, SIZE]
            if _improve_count(bits, price, gate, room, gain, rule[at], masks, sums):
                calm = 0
        at = (at + 1) % len(rule)
    narrow(bits, rule, np.int64(-1), live, masks, rows)
    earned = paid = 0.0
    for word in range(len(rows)):
        earned += _earned(rows[word], gain[word])
    for at in range(len(rule)):
        paid += gate if rule[at, THRESHOLD] < rule[at, SIZE] else 0.0
        for place in range(rule[at, SIZE]):
            paid += price[rule[at, FIRST + place] >> 1]
    return earned, paid, tried


@lean
def _improve(
    table: Table, gate: float, used: Words, live: Words, gain: Floats, rule: Ints, covered: Words
) -> tuple[float, int]:
    """Polish a rule and fill in what it covers. Returns its price, or 0 if it does not pay, and the work."""
    bits, density, price, longest, masks, sums, _ = table
    earned, paid, tried = _polish(bits, price, gate, longest, live, gain, rule, masks, sums[0])
    words = 0
    for word in range(len(live)):
        words += live[word] != _NONE
    work = CALL + int(density * tried * words * (bits.shape[1] // 2 + 20))
    if earned <= paid + _SLACK or not paid:
        return 0.0, work
    narrow(bits, rule, np.int64(-1), used, masks, covered)
    return paid, work


@lean
def settle(table: Table, gate: float, rules: Rules, classes: Classes, only: int) -> int:
    """Improve each rule beside the others, or those of rank `only`. A dropped one gets the price 0."""
    (ranks, lines, covered, prices), (own, used, weight, live, gain) = rules, classes
    work = 0
    for at in range(len(ranks)):
        if only < 0 or ranks[at] == only:
            for word in range(len(used)):
                covered[at, word] = _NONE
            judge(covered, ranks, own, used, weight, ranks[at], live, gain)
            prices[at], spent = _improve(table, gate, used, live, gain, lines[at], covered[at])
            work += spent + CALL + 2000 * len(ranks)
    return work


@lean
def extend(
    table: Table, gate: float, rules: Rules, classes: Classes, seeds: Seeds, count: int, discount: float
) -> tuple[int, int]:
    """Fill the places from `count` on with rules that pay `discount` times their price, until attempts fail.

    Returns the new count, and the work.
    """
    (ranks, lines, covered, prices), (own, used, weight, live, gain) = rules, classes
    work = failures = 0
    while failures < _ATTEMPTS and count < len(ranks):
        if not failures:
            judge(covered[:count], ranks[:count], own, used, weight, ranks[count], live, gain)
            work, lacking = work + CALL + 2000 * count, False
            for word in range(len(gain)):
                gain[word] /= discount
                lacking |= gain[word] > 0 and live[word] != _NONE
            if not lacking:
                break
        work += _sprout(table, seeds, gate < np.inf, live, gain, lines[count])
        prices[count], spent = _improve(table, gate, used, live, gain, lines[count], covered[count])
        work, failures = work + spent, 0 if prices[count] else failures + 1
        count += not failures
    return count, work


@helper
def _uniform(state: Words) -> Any:
    """The top bits of Knuth's linear congruential generator."""
    state[0] = state[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return (state[0] >> np.uint64(11)) / 2.0**53


@lean
def _favour_one_row(bits: Words, live: Words, gain: Floats, chance: float, favour: Floats) -> None:
    """Leave only the literals that one row passes, drawn by its weight from those that lack a rule."""
    left, last = 0.0, 0
    for word in range(len(live)):
        left += _earned(live[word], max(gain[word], 0.0))
    left *= chance
    for word in range(len(live)):
        if gain[word] > 0 and live[word] != _NONE:
            last, here = word, _earned(live[word], gain[word])
            if left < here:
                break
            left -= here
    mask, one = live[last], np.uint64(1)
    for _ in range(min(int(left / gain[last]), int(np.int64(_popcount(mask))) - 1)):
        mask &= mask - one
    row = mask & ~(mask - one)
    for test in range(bits.shape[1]):
        favour[2 * test + (bits[last, test] & row != _NONE)] = 0.0


@lean
def _sprout(table: Table, seeds: Seeds, may_seed: bool, live: Words, gain: Floats, rule: Ints) -> int:
    """Draft a rule, at times from seeds, at times around one row that lacks a rule. Returns the work."""
    (bits, _, _, longest, masks, sums, part), (seed_bits, seed_lines, seed_sums, draws, rng) = table, seeds
    favour, seed_favour = draws[: 2 * bits.shape[1]], draws[2 * bits.shape[1] :]
    for at in range(len(rule)):
        rule[at, THRESHOLD] = rule[at, SIZE] = 0
    if may_seed and len(seed_lines) and _uniform(rng) < 0.5:
        for at in range(len(seed_favour)):
            seed_favour[at] = 0.3 + 0.7 * _uniform(rng)
        _grow(seed_bits, live, gain, rule[: 1 + (_uniform(rng) < 0.5)], seed_favour, masks, seed_sums, part)
        for at in range(2):
            if rule[at, SIZE]:
                seed = rule[at, FIRST]
                for place in range(rule.shape[1]):
                    rule[at, place] = seed_lines[seed, place]
    for at in range(len(favour)):
        favour[at] = 0.6 + 0.4 * _uniform(rng)
    if _uniform(rng) < 0.5:
        _favour_one_row(bits, live, gain, _uniform(rng), favour)
    _grow(bits, live, gain, rule[:-2], favour, masks, sums, part)
    work, length = CALL, 0
    for at in range(len(rule)):
        length += rule[at, SIZE]
        work += (rule[at, SIZE] > 0) * (bits.size // 2 + 40 * bits.shape[1])
        if length > longest:
            rule[at, THRESHOLD] = rule[at, SIZE] = 0
    return work
