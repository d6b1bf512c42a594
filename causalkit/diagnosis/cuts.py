"""Minimal cut sets: the analytic form of an event."""

import itertools
import math
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self, TypeAlias, overload

import numpy as np

from ..inference.circuit import Circuit, lower
from ..inference.evidence import Evidence, missing_prior
from ..model import Compare, Condition, Diagram, Link, TooLarge
from ..model.probability import checked
from .checks import checked_count, forced_states, top_event
from .family import Family
from .graph import normal_state
from .minimal import minimal
from .results import state_text
from .structure import structure

if TYPE_CHECKING:
    import pandas as pd

Member: TypeAlias = str | Compare | Link
"""A basic event, a state of one, or a link or leak. Into a graded event, it has only the state it yields."""

MAX_ROWS = 10_000_000


class CutSet(frozenset[Member]):
    """Failures that together bring an event about, none of which can be spared."""

    __slots__ = ("probability",)
    probability: float | None
    """The product of the members' probabilities; None if one has no prior."""

    def __new__(cls, members: Iterable[Member], probability: float | None = None) -> Self:
        found = super().__new__(cls, members)
        found.probability = probability
        return found

    @property
    def order(self) -> int:
        return len(self)

    @property
    def names(self) -> list[str]:
        """The members as text: events in alphabetical order, then links."""
        return [name for _, name in sorted((isinstance(member, Link), _name(member)) for member in self)]

    def __str__(self) -> str:
        return "{" + ", ".join(self.names) + "}"

    def __repr__(self) -> str:
        return f"CutSet({self}, probability={self.probability})"


class CutSets:
    """The minimal cut sets of an event. Iterating, indexing and slicing list them lazily, likeliest first."""

    def __init__(
        self,
        event: Condition,
        family: Family,
        members: Sequence[Member],
        chances: Sequence[float | None],
        max_order: int | None,
        min_probability: float,
    ) -> None:
        self.event = event
        self._family, self._members, self._chances = family, members, chances
        self._most = family.largest if max_order is None else min(max_order, family.largest)
        # The slack keeps 0.1 * 0.1 * 0.1 on the right side of 0.001.
        self._budget = 1e-9 - math.log(min_probability) if min_probability else math.inf

    @cached_property
    def by_order(self) -> dict[int, int]:
        """How many there are of each order, counted without listing them."""
        sizes = self._family.sizes(self._most, self._budget)
        return {order: count for order, count in enumerate(sizes) if count}

    @property
    def count(self) -> int:
        """How many there are. Unlike `len`, it has no upper limit."""
        return sum(self.by_order.values())

    def __len__(self) -> int:
        if self.count > sys.maxsize:
            raise TooLarge(f"there are {self.count:,} cut sets, more than len() can return; use .count")
        return self.count

    def __bool__(self) -> bool:
        return bool(self[:1])

    def __iter__(self) -> Iterator[CutSet]:
        for cost, chosen in self._family.cheapest(self._most):
            if cost > self._budget:
                return
            chances: list[Any] = [self._chances[at] for at in chosen]
            probability = None if None in chances else math.prod(chances, start=1.0)
            yield CutSet([self._members[at] for at in chosen], probability)

    @overload
    def __getitem__(self, index: int) -> CutSet: ...
    @overload
    def __getitem__(self, index: slice) -> list[CutSet]: ...
    def __getitem__(self, index: int | slice) -> CutSet | list[CutSet]:
        if not isinstance(index, slice):
            if found := self[index : index + 1 or None]:
                return found[0]
            raise IndexError(f"there is no cut set {index}")
        if index.stop is None or min(index.start or 0, index.stop, index.step or 1) < 0:
            if self.count > MAX_ROWS:
                raise TooLarge(
                    f"{self.count:,} cut sets are too many to list; take the first few, or set a limit"
                )
            return list(iter(self))[index]
        return list(itertools.islice(self, index.start, index.stop, index.step))

    def to_pandas(self, rows: int | None = None) -> "pd.DataFrame":
        """The likeliest `rows` of them, or all."""
        import pandas as pd

        listed = self[: None if rows is None else checked_count(rows, "rows")]
        table = [(cut.names, cut.order, cut.probability) for cut in listed]
        return pd.DataFrame(table, columns=["members", "order", "probability"])

    def __repr__(self) -> str:
        lines = [f"{self.count:,} minimal cut set{'s' * (self.count != 1)} of {self.event}"]
        for cut in self[:10]:
            lines.append(f"  {'' if cut.probability is None else format(cut.probability, '.6g'):<12}{cut}")
        return "\n".join(lines + ["  ..."] * (self.count > 10))


def cut_sets(
    diagram: Diagram,
    event: Condition,
    *,
    links: bool = False,
    max_order: int | None = None,
    min_probability: float = 0.0,
    do: Evidence | None = None,
) -> CutSets:
    """The minimal sets of failures that bring about an event or a condition, with all else normal.

    The members are basic events and leaks, and the other links may go either way. With `links`, the
    uncertain links are members too. What has probability 0 or 1 is a constant, and is in no set.
    """
    if max_order is not None:
        checked_count(max_order, "max_order")
    min_probability = checked(min_probability, "min_probability", None)
    top = top_event(diagram, event)
    circuit = lower(diagram, forced_states(diagram, do), [top])
    normal = {
        choice: normal_state(diagram.events[origin]) if isinstance(origin, str) else 0
        for choice, origin in enumerate(circuit.origin)
        if links or isinstance(origin, str) or origin.cause is None
    }
    function = structure(circuit, {circuit.nodes[top][0]: True}, normal)
    members, chances = [], []
    for slot in function.slots:
        members.append(_member(diagram, circuit, slot))
        origin = circuit.origin[circuit.choice[slot]]
        unknown = isinstance(origin, str) and diagram.events[origin].prior is None
        if unknown and min_probability:
            raise missing_prior(diagram, diagram.events[str(origin)])
        chances.append(None if unknown else float(circuit.chance[slot]))
    family = minimal(function.paths(-np.log(circuit.chance[function.slots])), function.rising)
    return CutSets(top, family, members, chances, max_order, min_probability)


def _member(diagram: Diagram, circuit: Circuit, slot: int) -> Member:
    choice = int(circuit.choice[slot])
    origin, outcome = circuit.origin[choice], slot - int(circuit.first_slot[choice])
    states = diagram.events[origin if isinstance(origin, str) else origin.effect].states
    if not states:
        return origin
    if isinstance(origin, str):
        return Compare(origin, "=", states[outcome])
    return replace(origin, strength={states[outcome]: float(circuit.chance[slot])})


def _name(member: Member) -> str:
    if isinstance(member, Compare):
        return state_text(member.event, str(member.value))
    if isinstance(member, Link) and not isinstance(member.strength, float | int):
        return f"{member} = {next(iter(member.strength))}"
    return str(member)
