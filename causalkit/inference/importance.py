"""Whole worlds given evidence, by adaptive importance sampling.

The proposal is a mixture. In each part the variables are independent, with their posterior marginals: exact
for the first stage, then adapted by the cross-entropy method. One part alone starves every explanation but
the likeliest, so there are wider parts, and one given each rival cause. A world is weighed against them all.

A link whose cause does not hold, or whose effect an earlier link has brought about, is never *consulted*: all
its outcomes fit the evidence alike. It is left out of the weight and drawn afresh from its prior. So a part
holds a link's distribution given that it is consulted, as in likelihood weighting. Its plain marginal would
count a quiet alarm twice against a rare cause: once in the cause, and again in the link that must fail.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..arrays import Flags, Floats, Ints
from ..model import TooLarge
from ..model.conditions import events_in
from ..model.twin import below
from .budget import Budget
from .circuit import NO_OUTCOME, TRUE, upstream
from .generator import ALL, NONE, Bits
from .scenarios import Scenarios, Weights
from .spread import draw
from .worlds import Stage, Worlds, normalised

_RIVALS = 12
"""The last parts of the mixture, each of which is given a rival cause."""
_WIDTHS = np.array([0.1, 1, 2, 4, *[1] * _RIVALS])[:, None] / 4
"""In each part of the mixture, the share of its prior that an outcome keeps at least."""
_SURPRISES = 8
"""Evidence that moves more variables than this narrows the parts, or too few worlds would fit it."""
_FAVOURED = 1
"""The part that leans to the stakes."""
_WORDS = 512
"""Of 64 worlds each, drawn at once."""
_RARE = 0.1
_PILOT, _FEWEST = 4000, 50
"""The most and the fewest worlds from which the proposal is adapted."""
_ROUNDS = 4
_EVEN = 8
"""A proposal will do if a sample is worth one in this many of its worlds."""
_PIECE = 512
_MOST_DRAWS = 60
_SEED_SECONDS, _RIVAL_SECONDS = 5.0, 1.0
_UNUSED = -1
"""In a world, the outcome of a link that is not consulted."""


class Drawn(NamedTuple):
    worlds: Ints
    weights: Floats
    """They add up to 1."""
    truncated: Floats
    """The weights if none of the n worlds that were tried counts for much over 1/sqrt(n).

    Their bias fades as n grows, and one unlucky draw cannot outweigh all the others.
    """


class Sampler:
    """Draws the worlds that fit some stages.

    `stakes` says what it costs if an event is abnormal. Worlds are drawn more often for what is at stake
    in them, and weigh less for it.
    """

    def __init__(
        self, worlds: Worlds, stages: Sequence[Stage], stakes: Mapping[str, float] | None = None
    ) -> None:
        self._worlds, self._circuit, self._prior = worlds, worlds.circuit, worlds.prior
        self._steps = [Stage(one.changed, {key: row}) for one in stages for key, row in one.weights.items()]
        self._stages, self._links = stages, _Links(worlds, stages)
        self._stakes = np.zeros(len(self._prior))
        for name, stake in (stakes or {}).items():
            for columns in worlds.columns(name):
                self._stakes[columns] = stake * (worlds.rank[columns] != worlds.diagram.events[name].normal)
        is_random = (self._prior > 0) & (self._totals(self._prior[None] > 0)[0] > 1)
        self._free = np.flatnonzero(self._links.is_relevant & is_random)
        """The outcomes whose proposal may differ from the prior."""
        self.exact: Floats | None = None
        """(outcomes,) The posterior marginals given the first stage, if it is possible and within reach."""
        self._proposal: Floats | None = None
        self._parts = self._seed()
        self._possible = self._parts[0] > 0

    def draw(self, count: int, rng: np.random.Generator) -> Drawn:
        """`count` worlds that fit, or fewer. Raises TooLarge if too few do.

        They are the pick of many more, by priority sampling (Duffield, Lund and Thorup, 2007).
        """
        if self._proposal is None:
            self._proposal = self._adapted(rng)
        logs, favours, priorities = np.zeros((3, 0))
        worlds: Ints = np.zeros((len(self._worlds.first) - 1, 0), self._worlds.dtype)
        kept, bar = np.zeros(0, np.int64), -np.inf
        for _ in range(_MOST_DRAWS * (1 + count // 10_000)):
            on, fits = self._draw(self._proposal, rng)
            new = self._taken(on, fits[-1], 2 * count)
            own, favour = self._importance(new, len(self._steps), self._proposal), self._favour(new)
            # A power of the weight keeps more of the rare worlds than resampling would.
            priority = 0.8 * (own + np.log(favour)) - np.log1p(-rng.random(len(own)))
            above = np.flatnonzero(priority > bar)
            kept, worlds = np.append(kept, len(logs) + above), np.hstack([worlds, new[:, above]])
            logs, favours = np.append(logs, own), np.append(favours, favour)
            priorities = np.append(priorities, priority)
            if len(kept) > count:
                bar = np.partition(priorities[kept], -count - 1)[-count - 1]
                kept, worlds = kept[priorities[kept] > bar], worlds[:, priorities[kept] > bar]
            favoured = _truncated(normalised(logs + np.log(favours)))
            size = 1 / (favoured @ favoured) if len(logs) else 0
            if size > count or (len(logs) > 8 * count and size > 2 * _FEWEST):
                break
        if size < min(_FEWEST, count / 4):
            raise TooLarge(
                "too few worlds were found that fit all that was seen: it is impossible, or too rare"
            )
        chance = (0.8 * (logs + np.log(favours))[kept] - bar).clip(max=0)
        return Drawn(
            self._filled(worlds, rng),
            normalised(logs[kept] - chance),
            normalised(np.log(_truncated(normalised(logs))[kept]) - chance),
        )

    def _seed(self) -> Floats:
        """What `_modes` gives, as far as exact answers can tell it."""
        first, last = self._stages[0], self._stages[-1]
        found = np.tile(self._prior * self._worlds.allowed(first), (len(_WIDTHS), 1))
        with suppress(TooLarge), Budget.share(0.5), Budget(_SEED_SECONDS):
            if not (exact := self._exactly(first.weights, self._prior, 0 if last.changed else _RIVALS)):
                return found
            found[:] = self.exact = exact[0]
            if last.changed:
                mended = self._prior.copy()
                for name, state in last.changed.items():
                    for columns in self._worlds.columns(name):
                        mended[columns] = self._worlds.rank[columns] == state
                # Each variable follows whichever of the two worlds moves it further.
                after = np.reshape(self._exactly(self._lasting(), mended, _RIVALS), (-1, len(mended)))
                moves = self._totals(abs(after - mended)), self._totals(abs(found[:1] - self._prior))
                exact = [self.exact, *np.where(moves[0] > moves[1], after, self.exact)[1:]]
            found[len(found) - len(exact) + 1 :] = np.reshape(exact[1:], (-1, len(self._prior)))
        return found

    def _lasting(self) -> Weights:
        """What was seen last, and what was seen before and is likely to hold still."""
        diagram, last = self._worlds.diagram, self._stages[-1]
        reached, found = below(diagram, last.changed), {}
        for key, row in (item for stage in self._stages for item in stage.weights.items()):
            if reached.isdisjoint(events_in(key)) or (
                isinstance(key, str) and row[diagram.events[key].normal]
            ):
                found[key] = row
        return {**found, **last.weights}

    def _exactly(self, weights: Weights, prior: Floats, rivals: int) -> list[Floats]:
        """The marginals under `prior`, and then those given each rival cause. None if nothing fits."""
        rows = Scenarios.of(self._worlds.diagram, [weights], prior[None])
        [batch] = self._worlds.evaluator.batches(rows, gradient=True, seconds=_SEED_SECONDS)
        if (answers := batch.run()).ratios is None or answers.log_evidence[0] == -np.inf:
            return []
        found = [prior * answers.ratios[0].clip(0)]
        excess = self._excess(found[0], found[0])
        for _ in range(min(rivals, int(_RIVAL_SECONDS / (batch.prepared.plan.cost + 1e-9)))):
            if excess.max(initial=0) <= 1e-4:
                break
            Budget.current().check()
            rival = excess.argmax()
            given = prior * (self._circuit.variable != self._circuit.variable[rival])
            given[rival] = 1
            if (ratios := batch.prepared.run(rows.weights, given[None]).ratios) is not None:
                found.append(given * ratios[0].clip(0))
                excess -= found[0][rival] * found[-1]
            excess[rival] = 0
        return found

    def _excess(self, marginals: Floats, whole: Floats) -> Floats:
        """(outcomes,) How far each is a rival cause: rare, but more often there than chance would have it."""
        favour = 1 + self._stakes / max(float(whole @ self._stakes), 1e-300)
        is_rival = ((self._prior < _RARE) | (self._stakes > 0)) & (whole < 1 - _RARE)
        return np.asarray((marginals * favour - 1.5 * self._prior) * is_rival)

    def _adapted(self, rng: np.random.Generator) -> Floats:
        """A proposal for all the steps. Each round takes in as many more as enough worlds fit."""
        parts, total = self._links.consulted(self._parts, self._stages[0]), len(self._steps)
        seed, floor, rounds, stuck = parts[0], 1.5 / (25 + len(self._prior)), _ROUNDS, 0
        plain = self._parts[0]
        done = 0 if self.exact is None else len(self._stages[0].weights)
        while rounds and stuck < _MOST_DRAWS:
            # If what was seen next takes something rare, rare outcomes are tried more often, by turns.
            proposal = self._mixture(parts, plain, min(0.3, floor * 3 ** (stuck % 5)))
            on, fits = self._draw(proposal, rng)
            reached = int((np.bitwise_count(fits[1:]).sum(axis=1) >= max(1, _FEWEST >> stuck)).sum())
            if (reached <= done and reached < total) or not fits[reached].any():
                stuck += 1
                continue
            worlds = self._taken(on, fits[reached], _PILOT)
            weights = normalised(self._importance(worlds, reached, proposal))
            is_even = (weights @ weights) * max(len(weights), _PILOT / 4) < _EVEN
            done, stuck, (parts, plain) = reached, 0, self._modes(worlds, weights, seed)
            if done == total and is_even:
                break
            rounds -= done == total
        return self._mixture(parts, plain, floor)

    def _modes(self, worlds: Ints, weights: Floats, seed: Floats) -> tuple[Floats, Floats]:
        """(parts, outcomes) The marginals of all worlds, of the favoured, and of those with each rival.

        Then those of all the worlds again, with the links that are not consulted at their priors.
        """
        has, weights = self._has(worlds), _truncated(weights)
        subsets, left = np.tile(weights, (len(_WIDTHS), 1)), weights.astype(np.float32)
        subsets[_FAVOURED] *= self._favour(worlds)
        shares, is_new = np.zeros(len(self._prior)), np.ones(len(self._free))
        shares[self._free] = has @ left
        unused = (1 - self._totals(shares[None])[0]) * self._prior
        plain = shares + unused
        for row in subsets[-_RIVALS:]:
            excess = self._excess(shares + unused * left.sum(), plain)[self._free] * is_new
            if excess.max(initial=0) > 0:
                own, is_new[excess.argmax()] = has[excess.argmax()] > 0, 0
                row *= own
                left[own] *= 0.3
                shares[self._free] = has @ left
        [whole] = self._marginals(has, weights[None], seed)
        return self._marginals(has, subsets, whole), plain

    def _marginals(self, has: NDArray[np.float32], weights: Floats, seed: Floats) -> Floats:
        """(rows of weights, outcomes) Noise would spoil the weights, so they move only where they must."""
        weights = weights / weights.sum(axis=1, keepdims=True).clip(1e-300)
        sums = np.zeros((2 * len(weights), len(seed)))
        sums[:, self._free] = np.vstack([weights, weights**2]).astype(np.float32) @ has.T
        mass, squares = np.split(self._totals(sums), 2)
        found = sums[: len(weights)] / mass.clip(1e-15)
        noise = squares * seed * (1 - seed) / mass.clip(1e-15) ** 2
        moved = self._totals(((found - seed) ** 2 > 5 * noise) & (mass > 1e-15)) > 0
        return np.where(moved, found, seed)

    def _totals(self, values: Floats | Flags) -> Floats:
        """(rows, outcomes) The sum over the outcomes of the same variable."""
        sums = np.add.reduceat(values, self._worlds.first[:-1], axis=1, dtype=np.float64)
        return np.asarray(sums[:, self._circuit.variable])

    def _mixture(self, parts: Floats, plain: Floats, floor: float) -> Floats:
        """(parts, outcomes) Nothing that is possible is rarer in it than `floor`."""
        narrowing = _SURPRISES / max(_SURPRISES, (self._prior - plain).clip(0).sum())
        least = (np.where(_WIDTHS < 1, _WIDTHS * narrowing, 1) * self._prior).clip(floor)
        raised = np.tile(self._prior, (len(parts), 1))
        raised[:, self._free] = (np.maximum(parts, least) * self._possible)[:, self._free]
        return np.asarray(raised / self._totals(raised).clip(1e-300))

    def _draw(self, proposal: Floats, rng: np.random.Generator) -> tuple[Bits, Bits]:
        """The outcomes that are on, and (steps + 1, words) the worlds that fit so many of the steps."""
        Budget.current().check()
        starts = np.arange(len(proposal))[:, None] * len(self._prior) + self._worlds.first[:-1]
        every = replace(
            self._circuit, probability=proposal.ravel(), first_outcome=np.append(starts, proposal.size)
        )
        on = draw(every, _WORDS // len(proposal), rng).reshape(*proposal.shape, -1)
        on = on.transpose(1, 2, 0).reshape(-1, _WORDS)
        fits = np.full((len(self._steps) + 1, _WORDS), ALL)
        for at, (step, _, holds) in enumerate(self._worlds.replayed(on, self._steps), 1):
            fits[at] = fits[at - 1]
            [(key, row)] = step.weights.items()
            for node, value in self._circuit.ruled_out(key, row):
                fits[at] &= holds[node] if value else ~holds[node]
        return on, fits

    def _taken(self, on: Bits, fits: Bits, most: int) -> Ints:
        """The first worlds that fit, about `most`, with as many tries from each part of the mixture."""
        counts = np.bitwise_count(fits).reshape(-1, len(_WIDTHS)).sum(axis=1)
        words = (np.searchsorted(counts.cumsum(), most) + 1) * len(_WIDTHS)
        places = np.flatnonzero(np.unpackbits(fits[:words].view(np.uint8), bitorder="little"))
        return self._links.blanked(self._worlds.unpacked(on, places))

    def _has(self, worlds: Ints) -> NDArray[np.float32]:
        """(free outcomes, worlds) 1 where a world has the outcome."""
        ranks = self._worlds.rank[self._free, None].astype(worlds.dtype)
        return np.asarray(worlds[self._circuit.variable[self._free]] == ranks, np.float32)

    def _importance(self, worlds: Ints, steps: int, proposal: Floats) -> Floats:
        """The log weights of worlds that were drawn from `proposal`, and fit so many of the steps."""
        ratios = proposal[:, self._free] / self._prior[self._free]
        table = np.log(np.where(ratios > 0, ratios, 1)).astype(np.float32)
        logs = np.empty((len(table), worlds.shape[1]), np.float32)
        for start in range(0, worlds.shape[1], _PIECE):
            logs[:, start : start + _PIECE] = table @ self._has(worlds[:, start : start + _PIECE])
        top = logs.max(axis=0)
        found = -(top + np.log(np.exp(logs - top).sum(axis=0))).astype(np.float64)
        if soft := [one for one in self._steps[:steps] if {*next(iter(one.weights.values()))} - {0, 1}]:
            for step, _, holds in self._worlds.replayed(self._worlds.packed(worlds), soft):
                found += self._worlds.weighed(holds, step.weights, len(found))
        return np.asarray(found)

    def _favour(self, worlds: Ints) -> Floats:
        """(worlds,) 1, and 1 more for each average stake."""
        at = np.flatnonzero(self._stakes)
        has = worlds[self._circuit.variable[at]] == self._worlds.rank[at, None].astype(worlds.dtype)
        return np.asarray(1 + self._stakes[at] @ has / max(float(self._parts[0] @ self._stakes), 1e-300))

    def _filled(self, worlds: Ints, rng: np.random.Generator) -> Ints:
        fresh = draw(self._circuit, -(-worlds.shape[1] // 64), rng)
        return np.where(worlds == _UNUSED, self._worlds.unpacked(fresh, np.arange(worlds.shape[1])), worlds)


class _Links:
    """Which links a world consults.

    The edges into a node are tried in turn until one fires: those from outside its loop, and then its leak.
    If none does, all those from inside are. Each decision rests only on outcomes that were consulted before.
    """

    def __init__(self, worlds: Worlds, stages: Sequence[Stage]) -> None:
        self._worlds, self._stages, circuit = worlds, stages, worlds.circuit
        edges = np.lexsort((circuit.literal == TRUE, circuit.inner, circuit.target))
        edges = edges[circuit.outcome[edges] != NO_OUTCOME]
        self._edges: list[Ints] = []
        """For each stage, the edges that its evidence depends on."""
        for stage in stages:
            above = upstream(circuit, (node for key in stage.weights for node in circuit.nodes[key]))
            self._edges.append(edges[above[circuit.target[edges]]])
        relevant = circuit.variable[circuit.outcome[np.concatenate(self._edges)]]
        self.is_relevant: Flags = np.isin(circuit.variable, relevant)
        """(outcomes,) Whether some world may consult the variable."""

    def blanked(self, worlds: Ints) -> Ints:
        """The worlds, without the outcomes that they do not consult."""
        circuit, on = self._worlds.circuit, self._worlds.packed(worlds)
        used = np.zeros_like(on)
        for (_, own, holds), edges in zip(self._worlds.replayed(on, self._stages), self._edges, strict=True):
            literal, outcome, target = circuit.literal[edges], circuit.outcome[edges], circuit.target[edges]
            active = holds[literal >> 1] ^ np.where(literal & 1, ALL, NONE)[:, None]
            fired, gap = active & own[outcome] & np.where(circuit.inner[edges], NONE, ALL)[:, None], 1
            while len(later := np.flatnonzero(target[gap:] == target[:-gap])):  # a prefix scan in each node
                fired[later + gap] |= fired[later]
                gap *= 2
            later = np.flatnonzero(target[1:] == target[:-1])
            active[later + 1] &= ~fired[later]
            used[outcome] |= active
        unused = ~np.bitwise_or.reduceat(used, self._worlds.first[:-1])
        flags = np.unpackbits(unused.view(np.uint8), axis=1, count=worlds.shape[1], bitorder="little")
        return np.asarray(worlds | -flags.view(np.int8))

    def consulted(self, marginals: Floats, stage: Stage) -> Floats:
        """The marginals, with what an observed event says of a link into it that is consulted."""
        diagram, found = self._worlds.circuit.diagram, marginals.copy()
        looped = {name for loop in diagram.loops for name in loop}
        for key, weights in stage.weights.items():
            for link in diagram.into[key] if isinstance(key, str) else ():
                columns = diagram.parameters.columns(link)
                is_last = link.cause is None and key not in looped
                fit = self._worlds.prior[columns] * (
                    weights if is_last else np.maximum.accumulate(weights[::-1])[::-1]
                )
                if fit.any() and (is_last or not weights[-1]):
                    found[:, columns] = fit / fit.sum()
        return found


def _truncated(weights: Floats) -> Floats:
    for _ in range(20):
        if weights.max(initial=0) ** 2 * len(weights) <= 1.01:
            break
        weights = weights.clip(max=len(weights) ** -0.5)
        weights /= weights.sum()
    return weights
