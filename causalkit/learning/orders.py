"""Work orders: rows of observations, each with the one fault that was found.

An order names one of the N faults that are present, each with chance 1/N. Since 1/N is the integral of
t^(N-1) from 0 to 1, a few passes with the odds of every fault multiplied by t give that by Gaussian
quadrature. Orders are written only when something is wrong, so each is conditioned on its stratum: a fault
with some alarm, a fault with none, or where gaps leave that open, just a fault.

Some plants keep only the orders with a single cause. So each further fault may multiply the chance of being
recorded by a `discount`, which the orders themselves choose. Otherwise a fit would lower every prior.
"""

import math
import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from ..arrays import Flags, Floats, Ints
from ..data.binding import bind
from ..data.cells import is_gap, read_state, text
from ..data.columns import row_error
from ..data.observations import parse_evidence
from ..diagnosis.suspects import Suspects
from ..inference import FREE, Batch, Evaluator, Layout, Scenarios
from ..model import BaseDiagram, Compare, Condition, Event, EvidenceError, Not, Place, Snapshot
from ..model.errors import listed, warn
from ..model.names import Names
from .likelihood import Piece
from .records import Distinct, states_of

_STRATA = np.array([[1, -1, -1, 1], [0, 0, 1, -1], [1, -1, 0, 0]])
"""Each stratum as a signed sum of: anything, no fault, no alarm, and neither."""
_MOST_NODES = 8
_DISCOUNTS = (1.0, 0.5, 0.15, 0.01)


class Label(NamedTuple):
    """What an order names: some states of a fault."""

    text: str
    event: str
    states: tuple[int, ...]


class Orders:
    """A table of orders as read against a diagram. Rows that name nothing are left out."""

    def __init__(self, diagram: Snapshot, frame: pd.DataFrame, truth: str) -> None:
        if not isinstance(frame, pd.DataFrame):
            raise EvidenceError(f"the table must be a pandas DataFrame, not a {type(frame).__name__}")
        headers, place = [str(header) for header in frame.columns], Place(frame.attrs.get("file"))
        if (found := Names(headers).find(str(truth))) is None:
            raise EvidenceError(f"there is no column {truth!r}{Names(headers).hint(str(truth))}", place)
        cells = frame.iloc[:, headers.index(found)]
        blank = [cell for cell in cells.dropna().unique() if is_gap(cell)]
        is_named = (cells.notna() & ~cells.isin(blank)).to_numpy()
        self.frame, self.unnamed = frame[is_named], int((~is_named).sum())
        self.table = bind(diagram, self.frame, [found])
        self.ignored = tuple(header for header in self.table.unread if header != found)
        self.observed = [name for name, column in self.table.columns.items() if (column.which >= 0).any()]
        self.labels, self.label = _labels(diagram, cells[is_named], found)
        """The distinct labels, and which each order has. One that the diagram lacks has no states."""
        self.known: Ints = np.flatnonzero([bool(self.labels[at].states) for at in self.label.tolist()])
        """The orders that name a fault of the diagram."""
        self.unknown = tuple(label.text for label in self.labels if not label.states)
        if not len(self.known):
            seen = f"; found {listed(self.unknown, 3)}" if self.unknown else ""
            raise EvidenceError(f"the column {found!r} names no fault of the diagram{seen}", place)
        if not self.observed:
            raise EvidenceError("the records observe no event of the diagram", place)
        if self.unknown:
            count = len(self) - len(self.known)
            names = listed([repr(one) for one in self.unknown], 3)
            warn(f"the diagram has no fault {names}, named by {count:,} of the orders")
        self.states = states_of(self.table, self.observed)

    def __len__(self) -> int:
        return len(self.label)


class Naming(Distinct):
    """For each distinct row of observations, how likely each failure is to be present, and to be named."""

    def __init__(self, diagram: Snapshot, orders: Orders, runs: int = 1) -> None:
        self._diagram, self._orders = diagram, orders
        self.failures = Suspects(diagram.events[name] for name in diagram.faults).failures
        super().__init__(orders.states)
        layout = Layout(diagram, orders.observed)
        rows = Scenarios(layout, layout.observed(orders.states[self.first]))
        self._batches = list(Evaluator(diagram).batches(rows, diagram.faults, runs=3 * runs))
        self._columns = [(diagram.faults.index(event.name), state) for event, state in self.failures]
        self.covers = np.array(
            [
                [event.name == one.event and state in one.states for event, state in self.failures]
                for one in orders.labels
            ]
        )
        """(labels, failures)"""

    def present(self, values: Floats) -> tuple[Floats, Floats]:
        """(rows, failures) The posterior of each, and (rows,) the log probability of the observations."""
        found, (events, states) = (
            [batch.run(values[None]) for batch in self._batches],
            np.array(self._columns).T,
        )
        return (
            np.concatenate([one.table[:, events, states] for one in found]),
            np.concatenate([one.log_evidence for one in found]),
        )

    def named(self, values: Floats) -> Floats:
        """(rows, failures) Each row adds up to 1, or to 0 if the diagram allows it no fault."""
        passes = [(*self.present(tilted), log) for tilted, log in _nodes(self._diagram, values)]
        logs = np.array([own + log for _, own, log in passes])
        chances = sum(share[:, None] * one[0] for share, one in zip(_shares(logs)[1], passes, strict=True))
        return np.asarray(chances / np.maximum(np.sum(chances, axis=1, keepdims=True), 1e-300))

    def logs(self, named: Floats) -> Floats:
        """(known orders,) The log of the chance that `named` gives the fault found, at least that of 1e-6."""
        known = self._orders.known
        chances = (named[self.kind[known]] * self.covers[self._orders.label[known]]).sum(axis=1)
        return np.asarray(np.log(chances.clip(1e-6, 1)))


class Selection(NamedTuple):
    """The three strata, from the four rows of `_STRATA`."""

    logs: Floats
    shares: Floats
    """(strata, 4) Signed, and adding up to 1."""
    ratios: Floats
    mean: Floats


class Joint(Distinct):
    """The probability of each distinct known order, fault and observations together, given its stratum."""

    def __init__(
        self,
        diagram: Snapshot,
        orders: Orders,
        targets: Sequence[Condition],
        runs: int = 1,
        discount: float | None = None,
    ) -> None:
        self._diagram, self._orders, self._targets, self._runs = diagram, orders, targets, runs
        states, label = orders.states[orders.known], orders.label[orders.known]
        super().__init__(np.column_stack([label, states]))
        self.label, self._states, self.first = label[self.first], states[self.first], orders.known[self.first]
        events = [diagram.events[name] for name in orders.observed]
        effects = [event for event in events if not event.basic]
        self._alarms = [event for event in effects if not event.states] or effects
        seen = self._states[:, [events.index(event) for event in self._alarms]]
        is_raised = ((seen != FREE) & (seen != [event.normal for event in self._alarms])).any(axis=1)
        self.stratum: Ints = np.where(is_raised, 0, np.where((seen == FREE).any(axis=1), 2, 1))
        self.discount = discount or self._likeliest_discount()

    def _likeliest_discount(self) -> float:
        fits, repeats = [], self.repeats()
        for self.discount in _DISCOUNTS:
            logs = np.concatenate([piece.logs for piece in self(self._diagram.parameters.values)])
            fits.append(repeats @ np.where(logs > -np.inf, logs, 0) + 2 * (self.discount == 1))
            if fits[-1] < max(fits):
                break
        return _DISCOUNTS[int(np.argmax(fits))]

    @cached_property
    def scenarios(self) -> Scenarios:
        diagram, orders = self._diagram, self._orders
        named = [label.event for label in orders.labels if label.states]
        layout = Layout(diagram, dict.fromkeys([*orders.observed, *named]))
        gaps = len(layout.keys) - len(orders.observed)
        weights = layout.observed(np.pad(self._states, [(0, 0), (0, gaps)], constant_values=FREE))
        allowed = layout.stacked([_weights_of(diagram, label) for label in orders.labels]) > 0
        return Scenarios(layout, weights & allowed[self.label])

    @cached_property
    def _batches(self) -> list[Batch]:
        evaluator = Evaluator(self._diagram)
        return list(evaluator.batches(self.scenarios, self._targets, gradient=True, runs=2 * self._runs))

    @cached_property
    def _strata(self) -> list[Batch]:
        diagram = self._diagram
        faults = [diagram.events[name] for name in diagram.faults]
        sound, quiet = (
            {event.name: np.eye(event.size)[event.normal].tolist() for event in events}
            for events in (faults, self._alarms)
        )
        rows: list[Any] = [{}, sound, quiet, sound | quiet]
        return list(Evaluator(diagram).batches(rows, self._targets, gradient=True, runs=self._runs))

    def selection(self, values: Floats) -> Selection:
        tilted = _tilted(self._diagram, values, self.discount)[0]
        found = [batch.run(tilted[None]) for batch in self._strata]
        logs, ratios, mean = (
            np.concatenate([getattr(one, part) for one in found])
            for part in ("log_evidence", "ratios", "mean")
        )
        terms = _STRATA * np.exp(logs)
        totals = terms.sum(axis=1).clip(1e-300)
        return Selection(np.log(totals), terms / totals[:, None], ratios * tilted / values.clip(1e-300), mean)

    def __call__(self, values: Floats) -> Iterator[Piece]:
        nodes, selection = list(_nodes(self._diagram, values, self.discount)), self.selection(values)
        expected = selection.shares @ selection.ratios
        for batch in self._batches:
            found = [batch.run(tilted[None]) for tilted, _ in nodes]
            logs, shares = _shares(
                np.array([one.log_evidence + node[1] for one, node in zip(found, nodes, strict=True)])
            )
            ratios: Any = 0.0
            mean: Any = 0.0
            for one, share, (tilted, _) in zip(found, shares[:, :, None], nodes, strict=True):
                ratios = ratios + share * one.ratios * (tilted / values.clip(1e-300))
                mean = mean + share * one.mean
            stratum = self.stratum[batch.rows]
            yield Piece(batch.rows, logs - selection.logs[stratum], ratios, mean, expected[stratum])


def expected_events(diagram: BaseDiagram, frame: pd.DataFrame, truth: str) -> tuple[list[Condition], Floats]:
    """Each abnormal state, and (rows, those) its probability given a row's observations and its fault.

    A row that names no fault of the diagram, or is impossible, has NaN.
    """
    diagram = diagram.snapshot
    orders, tests = Orders(diagram, frame.reset_index(drop=True), truth), state_tests(diagram)
    joint, found = Joint(diagram, orders, tests), np.full((len(frame), len(tests)), np.nan)
    pieces = joint(diagram.parameters.values)
    mean = np.concatenate([np.where(one.logs[:, None] > -np.inf, one.mean, np.nan) for one in pieces])
    found[orders.frame.index[orders.known]] = mean[joint.kind]
    return tests, found


def state_tests(diagram: Snapshot) -> list[Condition]:
    """What a rule could have as its one cause."""
    events = (event for event in diagram.events.values() if not event.part_of)
    return [_state_test(event, state) for event in events for state in event.abnormal]


def _state_test(event: Event, state: int) -> Condition:
    """The condition that a rule would use for an abnormal state."""
    if event.cuts:
        return event.passed(state)
    if not event.states:
        return event.name if state else Not(event.name)
    is_graded = not event.basic and event.normal < state < event.size - 1
    return Compare(event.name, ">=" if is_graded else "=", event.states[state])


def _weights_of(diagram: Snapshot, label: Label) -> dict[Condition, list[float]]:
    if not label.states:
        return {}
    return {label.event: [float(state in label.states) for state in range(diagram.events[label.event].size)]}


def _nodes(diagram: Snapshot, values: Floats, discount: float = 1.0) -> Iterator[tuple[Floats, float]]:
    """For each node of the quadrature, the parameters and the log of their weight."""
    # n nodes are exact up to 2n faults at once. The count must not move while `values` are fitted.
    expected = discount * float(diagram.parameters.values[_failures(diagram)].sum())
    count = int(np.clip(round((1 + expected + 3 * math.sqrt(expected)) / 2), 2, _MOST_NODES))
    points, weights = np.polynomial.legendre.leggauss(1 if expected < 0.02 and discount < 1 else count)
    values = _tilted(diagram, values, discount)[0]
    for t, weight in zip((points + 1) / 2, weights / 2, strict=True):
        tilted, log = _tilted(diagram, values, t)
        yield tilted, math.log(weight / t) + log


def _tilted(diagram: Snapshot, values: Floats, factor: float) -> tuple[Floats, float]:
    """The parameters with the odds of each failure times `factor`, and the log of their normaliser."""
    tilted, owner = np.where(_failures(diagram), factor * values, values), diagram.parameters.owner
    totals = np.bincount(owner, tilted)
    return tilted / totals[owner], float(np.log(totals).sum())


def _failures(diagram: Snapshot) -> Flags:
    found = np.zeros(len(diagram.parameters.values), dtype=np.bool_)
    for name in diagram.faults:
        found[diagram.parameters.columns(name)][diagram.events[name].abnormal] = True
    return found


def _shares(logs: Floats) -> tuple[Floats, Floats]:
    """The log of the sum over the first axis, and each term's share of it."""
    with np.errstate(divide="ignore"):
        total = logsumexp(logs, axis=0)
    return total, np.exp(logs - np.where(total > -np.inf, total, 0))


def _labels(diagram: Snapshot, cells: "pd.Series[Any]", header: str) -> tuple[list[Label], Ints]:
    which, distinct = pd.factorize(cells)
    places: dict[Label, int] = {}
    found = []
    for at, cell in enumerate(distinct.tolist()):
        try:
            found.append(places.setdefault(_label(diagram, text(cell).strip(), header), len(places)))
        except EvidenceError as error:
            raise row_error(EvidenceError, cells, int(np.argmax(which == at)), error.message) from None
    return list(places), np.array(found, dtype=np.int64)[which]


def _label(diagram: Snapshot, cell: str, header: str) -> Label:
    """A fault's name, `fault = state`, or a state of the fault that the column is named after."""
    states: list[int] = []
    if name := diagram.find(cell):
        states = diagram.events[name].abnormal
    elif name := diagram.find(re.split(r"[<>!=]", cell)[0]):
        ((key, value),), event = parse_evidence(diagram, [cell]).items(), diagram.events[name]
        if isinstance(key, str):
            states = [read_state(event, value)[0]]
        else:
            states = [state for state in range(event.size) if event.holds(key, state)]
    elif (name := diagram.find(header)) and (own := Names(diagram.events[name].states or ()).find(cell)):
        states = [diagram.events[name].index(own)]
    elif near := Names(diagram.faults).misspelt(cell):
        raise EvidenceError(f"{cell!r} is no fault of the diagram; did you mean {near!r}?")
    if name is None or name not in diagram.faults:
        return Label(cell, "", ())
    event = diagram.events[name]
    if not (states := [state for state in states if state != event.normal]):
        return Label(cell, "", ())
    return Label(event.label(states[0]) if len(states) == 1 else cell, name, tuple(states))
