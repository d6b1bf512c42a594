"""Whole worlds: an outcome for every basic event and link, so that each can be replayed."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..arrays import Flags, Floats, Ints
from ..model import Condition
from .budget import Budget
from .evaluator import Evaluator
from .generator import ALL, NONE, Bits
from .scenarios import Weights
from .spread import draw, spread

_WORDS_AT_ONCE = 1 << 22


class Stage(NamedTuple):
    """What was seen while some events were set to a state, which for an effect must be its first."""

    changed: Mapping[str, int]
    weights: Weights


class Worlds:
    """A set of worlds is an array of (variables, worlds): the outcome of each owner of parameters."""

    def __init__(self, evaluator: Evaluator, keys: Iterable[Condition]) -> None:
        """`keys` are the conditions that will be weighed or read."""
        self.evaluator, self.circuit = evaluator, evaluator.circuit(keys)
        self.diagram = self.circuit.diagram
        self.first, self.prior = self.circuit.first_outcome, self.circuit.probability
        self.rank = np.arange(len(self.prior)) - self.first[self.circuit.variable]
        """(outcomes,) The number of each among those of its variable."""
        self._levels = [np.flatnonzero(self.rank == at) for at in range(1, self.rank.max(initial=0) + 1)]
        self.dtype: np.dtype[np.int64] = np.min_scalar_type(-len(self._levels) - 1)

    def states(self, worlds: Ints, keys: Sequence[Condition]) -> Ints:
        """(worlds, keys) The state of each event or condition."""
        return np.ascontiguousarray(
            self.read(spread(self.circuit, self.packed(worlds)), keys, worlds.shape[1]).T
        )

    def listed(self, stages: Sequence[Stage], most: int) -> tuple[Ints, Floats] | None:
        """Every world that fits, with its probability; None if over `most` would have to be tried."""
        allowed = self.allowed(stages[0])
        if (count := math.prod(np.bincount(self.circuit.variable, allowed).astype(int).tolist())) > most:
            return None
        worlds, period = np.zeros((len(self.first) - 1, count), self.dtype), 1
        for row, outcomes in zip(
            worlds, map(np.flatnonzero, np.split(allowed, self.first[1:-1])), strict=True
        ):
            row[:] = np.resize(np.repeat(outcomes, period), count)
            period *= max(1, len(outcomes))
        logs = np.zeros(count)
        with np.errstate(divide="ignore"):
            for row, first in zip(worlds, self.first, strict=False):
                logs += np.log(self.prior[first : first + row.max(initial=0) + 1])[row]
        for stage, _, holds in self.replayed(self.packed(worlds), stages):
            logs += self.weighed(holds, stage.weights, count)
        return worlds[:, logs > -np.inf], normalised(logs[logs > -np.inf])

    def under(
        self,
        changes: Sequence[Mapping[str, int]],
        keys: Sequence[Condition],
        parameters: Floats,
        count: int,
        rng: np.random.Generator,
    ) -> Ints:
        """(keys, changes * count) The states in the same `count` worlds, a multiple of 64, under each."""
        on, found = draw(replace(self.circuit, probability=parameters), count // 64, rng), []
        step = 1 + _WORDS_AT_ONCE // on.size
        for start in range(0, len(changes), step):
            Budget.current().check()
            some = np.hstack([self._changed(on, one) for one in changes[start : start + step]])
            found.append(self.read(spread(self.circuit, some), keys, 64 * some.shape[1]))
        return np.hstack(found)

    def columns(self, name: str) -> list[slice]:
        """The outcomes of a basic event, or of each link into an effect."""
        return [self.diagram.parameters.columns(owner) for owner in self.diagram.owners_of(name)]

    def allowed(self, stage: Stage) -> Flags:
        """(outcomes,) Those that are possible, by the priors and what was seen of the basic events."""
        allowed, events = self.prior > 0, self.diagram.events
        for key, weights in stage.weights.items():
            if isinstance(key, str) and events[key].basic and key not in self.evaluator.do:
                allowed[self.columns(key)[0]] &= np.array(weights) > 0
        return allowed

    def packed(self, worlds: Ints) -> Bits:
        """(outcomes, words) The outcomes that are on."""
        on = np.zeros((len(self.prior), -(-worlds.shape[1] // 64)), np.uint64)
        for level, at in enumerate(self._levels, 1):
            octets = np.packbits(worlds[self.circuit.variable[at]] >= level, axis=1, bitorder="little")
            on.view(np.uint8)[at, : octets.shape[1]] = octets
        return on

    def unpacked(self, on: Bits, places: Ints) -> Ints:
        """The worlds at these places among the bits."""
        worlds = np.zeros((len(self.first) - 1, len(places)), self.dtype)
        for at in self._levels:
            octets = on.view(np.uint8)[at].take(places >> 3, axis=1)
            worlds[self.circuit.variable[at]] += (octets & (1 << (places & 7)).astype(np.uint8)) > 0
        return worlds

    def replayed(self, on: Bits, stages: Iterable[Stage]) -> Iterator[tuple[Stage, Bits, Bits]]:
        """Each stage, with the outcomes that are on and the nodes that hold in it."""
        last = None
        for stage in stages:
            if stage.changed != last:
                own, last = self._changed(on, stage.changed), stage.changed
                holds = spread(self.circuit, own)
            yield stage, own, holds

    def _changed(self, on: Bits, change: Mapping[str, int]) -> Bits:
        own = on.copy() if change else on
        for name, state in change.items():
            for columns in self.columns(name):
                own[columns] = np.where(self.rank[columns] <= state, ALL, NONE)[:, None]
        return own

    def weighed(self, holds: Bits, weights: Weights, count: int) -> Floats:
        """The log of the weight that the evidence gives each world."""
        logs = np.zeros(count)
        with np.errstate(divide="ignore"):
            for row, states in zip(weights.values(), self.read(holds, list(weights), count), strict=True):
                logs += np.log(row)[states]
        return logs

    def read(self, holds: Bits, keys: Sequence[Condition], count: int) -> Ints:
        """(keys, worlds) The state of each event or condition."""
        found = np.zeros((len(keys), count), self.dtype)
        for row, key in zip(found, keys, strict=True):
            for node in self.circuit.levels[key] if isinstance(key, str) else self.circuit.nodes[key]:
                row += np.unpackbits(holds[node].view(np.uint8), count=count, bitorder="little").view(np.int8)
        return found


def normalised(logs: Floats) -> Floats:
    weights = np.exp(logs - logs.max(initial=-np.inf))
    return np.asarray(weights / weights.sum()) if len(weights) else weights
