"""What an alarm journal says of the links between its tags, beside those that a diagram has."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from ..blas import one_thread
from ..inference import progress
from ..model import And, AtLeast, Condition, Link, Or, Snapshot
from ..model.conditions import events_in
from ..model.errors import listed, warn
from .hazards import Links, select
from .onsets import Onsets

Z95 = 1.6449
_SURPRISE = 2.5
"""A link must gain this, beyond the log of the number of pairs of tags."""
_WEAKEST_RETURN = 0.1


@dataclass(frozen=True)
class Support:
    """A link as the journal has it."""

    cause: Condition
    effect: str
    strength: float
    delay: tuple[float, float]
    """The 5th and 95th percentiles, in seconds."""
    chances: int
    """How often the cause began while the effect was not standing."""
    followed: float
    """The expected number of times that it then brought on the effect."""
    gain: float
    """What the journal's log likelihood would lose without the link."""


def is_journal(diagram: Snapshot, frame: Any) -> bool:
    names = ("time", "tag")
    return isinstance(frame, pd.DataFrame) and all(one in frame and not diagram.find(one) for one in names)


def rounded(*numbers: float) -> Any:
    return tuple(float(f"{number:.3g}") for number in numbers)


class History:
    """The best links into each tag. Those of the diagram are always among them, if the journal logs them."""

    def __init__(self, diagram: Snapshot, journal: pd.DataFrame, window: float | None) -> None:
        self._diagram = diagram
        onsets = self.onsets = Onsets(journal, window, lambda tag: diagram.find(tag) or tag)
        events = diagram.events
        self.strangers = tuple(tag for tag in onsets.tags if tag not in events)
        if unfit := [
            tag for tag in onsets.tags if tag in events and (events[tag].states or events[tag].normal)
        ]:
            warn(f"only events that are normally false are learnt from a journal, so not {listed(unfit, 3)}")
        self._number: dict[Condition, int] = {
            tag: at for at, tag in enumerate(onsets.tags) if tag not in unfit
        }
        self.tags = [tag for tag in onsets.tags if tag not in unfit]
        self._logged = [
            link for link in diagram.links if link.effect in self._number and self._add(link.cause)
        ]
        self._causes = {at: cause for cause, at in self._number.items()}
        self._limit = 2 * math.log(len(onsets.tags)) + _SURPRISE
        self.windows: dict[str, float] = {}
        """For each tag, the longest delay of a link into it."""
        self._links: dict[str, Links] = {}
        self._support: dict[tuple[Condition, str], Support] = {}
        with one_thread(), progress("discover") as report:
            for at, tag in enumerate(self.tags):
                report(at / len(self.tags), "finding the causes of each alarm")
                self.windows[tag] = float(window or self._window(tag))
                self._fit(tag, set())
            echoes = self._echoes()
            for tag in dict.fromkeys(effect for _, effect in echoes):
                kept = {cause for cause, effect in self._support.keys() - echoes if effect == tag}
                self._fit(tag, self._number.keys() - kept)
        self.gain = sum(links.fit for links in self._links.values())
        """In log likelihood, over alarms that all come independently."""

    def known(self) -> Iterator[tuple[Link, Support]]:
        """The diagram's links that the journal logs, but for parallel ones, which it cannot tell apart."""
        pairs = Counter((link.cause, link.effect) for link in self._logged)
        for link in self._logged:
            if link.cause and pairs[link.cause, link.effect] == 1:
                yield link, self._support[link.cause, link.effect]

    def new(self) -> list[Support]:
        """The links that the diagram does not account for, directly or through events that are not logged."""
        above = {tag: self._above(tag) for tag in self.tags}
        return [
            found
            for (cause, effect), found in self._support.items()
            if isinstance(cause, str)
            and cause not in above[effect]
            and not (above[cause] & above[effect]).difference(self.tags)
        ]

    def rates(self) -> dict[str, float]:
        """How often a second each tag begins by itself, where no cause of it goes unlogged."""
        into, logged = self._diagram.into, {link.id for link in self._logged}
        return {
            tag: links.rate
            for tag, links in self._links.items()
            if all(link.cause is None or link.id in logged for link in into.get(tag, ()))
        }

    def _add(self, cause: Condition | None) -> bool:
        """Whether the journal shows when a cause begins. A gate is given its onsets."""
        if (
            cause not in self._number
            and isinstance(cause, And | Or | AtLeast)
            and all(map(self._add, cause.inputs))
        ):
            k = cause.k if isinstance(cause, AtLeast) else len(cause.inputs) if isinstance(cause, And) else 1
            self._number[cause] = self.onsets.add_gate(k, [self._number[one] for one in cause.inputs])
        return cause in self._number

    def _window(self, tag: str) -> float:
        """A long burst, or more for a slower link that the diagram has or the journal shows."""
        stated = [(link.delay or self._diagram.delay)[1] for link in self._logged_into(tag)]
        slowest = max([self.onsets.slowest(self._number[tag], self._limit), *stated])
        return max(self.onsets.burst, min(3 * slowest, self.onsets.span))

    def _logged_into(self, tag: str) -> list[Link]:
        return [link for link in self._diagram.into.get(tag, ()) if link.cause in self._number]

    def _fit(self, tag: str, barred: set[Condition]) -> None:
        diagram, edges = self._diagram, self.onsets.edges(self.windows[tag])
        seen = self.onsets.exposure(self._number[tag], edges)
        own = {link.cause for link in self._logged_into(tag) if link.cause}
        is_root = tag in diagram.events and diagram.events[tag].prior is not None
        barred = barred | {name for cause in own for name in events_in(cause)}
        allowed = own if is_root else own | (set(self.tags) - barred)
        links = self._links[tag] = select(
            seen,
            edges,
            self._limit,
            [self._number[cause] for cause in own],
            [at for at in range(len(seen.chances)) if self._causes.get(at) not in allowed],
        )
        self._support = {pair: one for pair, one in self._support.items() if pair[1] != tag}
        for at, (odds, mean, spread), count, gain in zip(
            links.causes, links.shapes, links.counts, links.gains, strict=True
        ):
            delay = rounded(*np.exp(mean + np.array([-Z95, Z95]) * np.exp(spread)))
            strength, cause = min(*rounded(expit(odds)), 0.999), self._causes[at]
            self._support[cause, tag] = Support(
                cause, tag, strength, delay, int(seen.chances[at]), float(count), float(gain)
            )

    def _echoes(self) -> set[tuple[Condition, str]]:
        """The lesser of two opposite links, unless it has some strength and a delay that the journal shows.

        Alarms that merely come together follow each other both ways.
        """
        own, found = {(link.cause, link.effect) for link in self._logged}, set[tuple[Condition, str]]()
        for (cause, effect), one in self._support.items():
            other = self._support.get((effect, str(cause)))
            is_prompt = (
                self.onsets.step / 2 < math.sqrt(one.delay[0] * one.delay[1]) < self.windows[effect] / 2
            )
            is_earned = (cause, effect) in own or (one.strength > _WEAKEST_RETURN and is_prompt)
            if other and not is_earned and (other.gain > one.gain or (effect, cause) in own):
                found.add((cause, effect))
        return found

    def _above(self, name: str) -> set[str]:
        """Its causes in the diagram, and theirs, as far as the first that are logged."""
        causes = self._diagram.causes.get(name, ())
        return self._diagram.ancestors(causes, self._number) if causes else set()  # type: ignore[arg-type]
