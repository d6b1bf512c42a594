"""Events as the statements of a diagram define them."""

from bisect import bisect_left, bisect_right
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from .conditions import Compare, number_text
from .errors import ModelError
from .links import Strength
from .names import Names
from .probability import SLACK, complement, rest

if TYPE_CHECKING:
    from ..arrays import Floats, Ints


class Cut(NamedTuple):
    """A threshold of a measurement. A reading is above it when `> value` if strict, else `>= value`."""

    value: float
    strict: bool

    @classmethod
    def of(cls, test: Compare) -> "Cut":
        return cls(float(test.value), test.operator in (">", "<="))


@dataclass(frozen=True)
class Event:
    """A basic or intermediate event. Its states are numbered from 0; false is 0 and true is 1."""

    name: str
    basic: bool
    states: tuple[str, ...] | None = None
    """The names of the states, lowest first; None for an event that is false or true."""
    prior: tuple[float, ...] | None = None
    """The probability of each state; None if the event is intermediate or its prior is not given."""
    cuts: tuple[Cut, ...] = ()
    """The thresholds between the states of a measurement."""
    cost: float | None = None
    normal: int = 0
    """The state in which nothing is wrong."""
    context: bool = False
    """Whether it is declared to be a circumstance, never a fault."""
    unit: str = ""
    """Of a measurement's thresholds."""
    cost_unit: str = ""
    """Of `cost` and `repair`."""
    repair: float | None = None
    """What it costs to set the event to normal."""
    description: str = ""
    tag: str = ""
    """Its name in logs."""
    action: str = ""
    """What to do about it."""
    group: str = ""
    below: int = 0
    """How many of `cuts` lie below normal, in a reading that links push down.

    Its states then run from the normal interval downwards, and then upwards from just above that.
    """
    part_of: str = ""
    """The two-sided reading, if this is one of the helper events that make it up."""
    initiator: str = ""
    """Of a sequence of an event tree: its initiating event."""
    frequency: float | None = None
    """Of an initiating event, in the model's own unit."""

    fault: bool = False
    """Whether it is declared to be a fault, which a diagnosis ranks even though it has causes."""

    @classmethod
    def of(cls, **given: Any) -> "Event":
        """`Event(**given)` but quicker: the fields left out are read from the class."""
        event = object.__new__(cls)
        vars(event).update(given)
        return event

    def changed(self, **given: Any) -> "Event":
        return self.of(**vars(self) | given)

    @property
    def role(self) -> Literal["fault", "context", "effect"]:
        """What it is to a query. That must observe or set a basic event with no prior, which is no fault."""
        return "effect" if not self.basic else "context" if self.context or self.prior is None else "fault"

    @property
    def values(self) -> tuple[str, ...] | tuple[bool, bool]:
        """What is observed in each state."""
        return self.states or (False, True)

    @property
    def abnormal(self) -> list[int]:
        return [state for state in range(self.size) if state != self.normal]

    @property
    def ascending(self) -> list[int]:
        """Its states as they are listed, but those of a reading from its lowest interval to its highest."""
        return [*map(self._state, range(self.size))]

    def label(self, state: int) -> str:
        """The event in a state, as a user would type it: `wear`, `valve = shut`, `temp > 80 °C`."""
        if not self.states:
            return self.name if state else f"{self.name} = false"
        text = f"{self.states[state]} {self.unit}".rstrip()
        return f"{self.name} {text}" if self.cuts and text[0] in "<>" else f"{self.name} = {text}"

    def holds(self, atom: str | Compare, state: int) -> bool:
        """Whether a test of this event is true in a state."""
        low, high, inside = self.span(atom)
        return (low <= state < high) == inside

    @property
    def size(self) -> int:
        return len(self.states) if self.states else 2

    def state_of(self, reading: float) -> int:
        """The state in which a reading of this measurement falls."""
        return self._state(bisect_right(self.cuts, (reading, False)))

    def states_of(self, readings: "Floats") -> "Ints":
        """`state_of` for an array without NaN."""
        import numpy as np

        edges = [np.nextafter(cut.value, np.inf) if cut.strict else cut.value for cut in self.cuts]
        return np.array(self.ascending)[np.searchsorted(edges, readings, side="right")]

    def passed(self, state: int) -> Compare:
        """The furthest threshold that a reading has passed, on its way from normal to an abnormal state."""
        interval = self._state(state)
        is_high = interval > self._state(self.normal)
        value, strict = self.cuts[interval - is_high]
        return Compare(self.name, [["<", "<="], [">=", ">"]][is_high][strict], value)

    def _state(self, interval: int) -> int:
        """The state of an interval, counted from the lowest; and the other way round."""
        return self.below - interval if interval <= self.below else interval

    def index(self, state: str) -> int:
        if not self.states:
            raise ModelError(f"{self.name!r} has no state {state!r}; declare States({self.name}) = ...")
        if state not in self.states:
            raise ModelError(f"{self.name!r} has no state {state!r}{Names(self.states).hint(state)}")
        return self.states.index(state)

    def span(self, atom: str | Compare) -> tuple[int, int, bool]:
        """(low, high, inside): `atom` holds when `low <= state < high` equals `inside`."""
        if isinstance(atom, str):
            if self.states:
                example = f"> {number_text(self.cuts[0].value)}" if self.cuts else f"= {self.states[-1]}"
                raise ModelError(f"{atom!r} is not simply true or false; write, say, {atom} {example}")
            return 1, 2, True
        if isinstance(atom.value, str):
            state = self.index(atom.value)
            if atom.operator in ("=", "!="):
                return state, state + 1, atom.operator == "="
            low = state + (atom.operator in (">", "<="))
        else:
            low = bisect_left(self.cuts, Cut.of(atom)) + 1
            if atom.operator in ("=", "!=") or self.cuts[low - 1 : low] != (Cut.of(atom),):
                raise ModelError(f"{atom} is not one of the thresholds that the diagram gives {self.name!r}")
            if low <= self.below:
                return self._state(low - 1), self.below + 1, atom.operator in ("<", "<=")
        return low, self.size, atom.operator in (">", ">=")

    def outcomes(self, strength: Strength) -> tuple[float, ...]:
        """The probability that a link of this strength yields each state. State 0 is "nothing"."""
        if isinstance(strength, float | int):
            if self.states:
                what = "is a reading: say which threshold" if self.cuts else "has states: say which of them"
                raise ModelError(f"{self.name!r} {what} the link {'passes' if self.cuts else 'yields'}")
            return complement(strength), strength
        probabilities = [0.0] * self.size
        for state, probability in strength.items():
            probabilities[self.index(state)] = probability
        if not probabilities[0] or sum(probabilities) < 1 - SLACK:
            probabilities[0] = rest(probabilities[1:])
        return tuple(probabilities)


def interval_names(cuts: tuple[Cut, ...]) -> tuple[str, ...]:
    """The states of a measurement: `<= 80`, `(80, 95]`, `> 95`."""
    first, last = cuts[0], cuts[-1]
    between = (
        f"{'[('[low.strict]}{number_text(low.value)}, {number_text(high.value)}{')]'[high.strict]}"
        for low, high in pairwise(cuts)
    )
    return (
        f"{'<=' if first.strict else '<'} {number_text(first.value)}",
        *between,
        f"{'>' if last.strict else '>='} {number_text(last.value)}",
    )
