"""A diagram from an alarm journal."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import pandas as pd

from ..model import BaseDiagram, Diagram, EvidenceError, Snapshot, checked_diagram
from ..model.errors import listed
from ..model.notebook import plain
from .history import History, Support, rounded

_DAY = 24 * 3600.0


@dataclass(frozen=True)
class Agreement:
    """Of directed links with some that are known. `baseline` is the F1 of linking every pair both ways."""

    precision: float
    recall: float
    f1: float
    baseline: float


class Discovered(Diagram):
    """The diagram, and the `support` that the journal gives each of its links."""

    def __init__(self, start: Snapshot, history: History) -> None:
        super().__init__(start)
        self.tags, self.onsets, self.window = (
            tuple(history.tags),
            history.onsets.count,
            max(history.windows.values()),
        )
        self.gain = history.gain / self.onsets
        """In log likelihood for each onset, over the baseline of independent alarms."""
        found = dict(history.known())
        for link, one in found.items():
            if link.delay is None and one.followed >= 5:
                self.set_delay(one.delay, link)
        self.remarks = {
            link.id: f"kept; {_remark(one)}, which gives CF={one.strength:g}" for link, one in found.items()
        }
        """For the `id` of a link, its support in words."""
        new = sorted(history.new(), key=lambda one: -one.gain)
        for one in new:
            self.remarks[self.add_link(one.cause, one.effect, one.strength, delay=one.delay).id] = _remark(
                one
            )
        self.support = (*new, *found.values())
        self._add_origins(start, history, {one.effect for one in new})

    def _add_origins(self, start: Snapshot, history: History, effects: set[str]) -> None:
        """A prior for each tag that nothing causes, and a leak for the others."""
        rates, mission = history.rates(), 3600 * (start.mission_time or 24)
        if not start.events:
            # In a longer mission, a busy plant would be expected to raise everything.
            mission = max(1.25 * self.window, min(_DAY, 1 / sum(rates.values())))
            self.set_mission_time(*rounded(mission / 3600))
        for tag, rate in rates.items():
            chance, links = min(*rounded(-math.expm1(-rate * mission)), 0.999), start.into.get(tag, [])
            if tag in effects or links:
                if all(link.cause for link in links):
                    self.add_leak(tag, chance)
            elif tag not in start.priors:
                self.add_basic(tag, chance)

    def compare(self, links: Iterable[tuple[Any, Any]]) -> Agreement:
        """How well the links between tags agree with these pairs of cause and effect."""
        known = {
            (self.find(str(cause)) or str(cause), self.find(str(effect)) or str(effect))
            for cause, effect in links
        }
        tags = set(self.tags)
        if not (inside := {pair for pair in known if tags.issuperset(pair)}):
            raise EvidenceError(
                f"no known link joins two tags of the journal, which has {listed(self.tags, 3)}"
            )
        own = {(link.cause, link.effect) for link in self.links if tags.issuperset([link.cause, link.effect])}
        hits, pairs = len(own & known), len(tags) * (len(tags) - 1)
        f1, baseline = 2 * hits / (len(own) + len(known)), 2 * len(inside) / (pairs + len(known))
        return Agreement(hits / max(len(own), 1), hits / len(known), f1, baseline)

    def to_pandas(self) -> pd.DataFrame:
        """The `support` as a table."""
        return pd.DataFrame(map(vars, self.support), columns=list(Support.__annotations__))

    def to_dict(self) -> dict[str, Any]:
        """The account of the discovery in the types of JSON."""
        found = {key: getattr(self, key) for key in ("tags", "onsets", "window", "gain", "mission_time")}
        support = [vars(one) | {"cause": str(one.cause)} for one in self.support]
        return dict(plain(found | {"support": support}))


def discover(
    journal: pd.DataFrame, start: BaseDiagram | None = None, *, window: float | None = None
) -> Discovered:
    """Learn links with their strengths and delays, and leaks, from a table that `read_journal` gave.

    The links of `start` are kept. `window` is the longest delay to look for, in seconds; by default it is
    about the length of the journal's longer bursts, and more for an alarm that clearly has a slower cause.
    """
    diagram = checked_diagram(Diagram() if start is None else start)
    return Discovered(diagram, History(diagram, journal, window))


def _remark(one: Support) -> str:
    return f"followed {one.followed:.0f} of {one.chances} times, gain {one.gain:.0f}"
