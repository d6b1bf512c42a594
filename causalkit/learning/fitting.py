"""Priors, strengths and leaks from records."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Flags, Floats
from ..blas import one_thread
from ..inference import Evaluator, progress
from ..model import BaseDiagram, Condition, Diagram, EvidenceError, Link, Snapshot, linted
from ..model.errors import checked_count, warn
from ..model.notebook import plain
from ..model.parameters import event_name
from ..model.transforms import set_parameters
from .hidden import fit_hidden
from .history import History, is_journal, rounded
from .likelihood import Objective, Point, complete
from .orders import Joint, Naming, Orders
from .records import Records, check_gaps, refusal

_DELAY = "Delay("
_HIDDEN = (
    "Strengths, priors and leaks behind unlogged events keep their numbers. Along a chain of such events "
    "only the sum of the delays is known, and after an unlogged cause only how its branches differ."
)
_EXPECTED_RUNS = 20
_FEWEST, _MOST_HELD_OUT = 20, 2000
_FOLDS, _ENOUGH = 5, 400
"""Fifths of the orders are held out in turn, until about so many have been."""
_ROUGHLY = 0.1
"""The tolerance of the fit that held-out records judge."""


@dataclass(frozen=True)
class Estimate:
    """One probability or median delay, before and after fitting."""

    parameter: str
    before: float | None
    """None if the diagram gave none."""
    after: float
    records: float
    """How many records bear on it: for a link, the expected number in which its cause holds."""


@dataclass(frozen=True)
class HeldOut:
    """The mean log probability of some `records`, under the old numbers and those fitted to the rest."""

    records: int
    before: float
    after: float


class Fitted(Diagram):
    """The diagram with its new probabilities, and an account of the fit."""

    def __init__(
        self,
        diagram: Diagram,
        estimates: Iterable[Estimate],
        objective: Iterable[float],
        log_likelihood: float,
        converged: bool,
        records: int,
        ignored: tuple[str, ...],
        held_out: HeldOut | None,
        notes: tuple[str, ...] = (),
    ) -> None:
        super().__init__(diagram)
        self.objective = tuple(objective)
        """At the start and after each iteration. It never falls. A fit to a journal has none."""
        self.log_likelihood, self.converged, self.held_out = log_likelihood, converged, held_out
        self.records, self.ignored, self.notes = records, ignored, notes
        self.estimates = tuple(sorted(estimates, key=_change, reverse=True))
        """The largest change of odds, or of a delay's logarithm, first."""

    def to_pandas(self) -> pd.DataFrame:
        """The `estimates` as a table."""
        rows = [vars(estimate) for estimate in self.estimates]
        return pd.DataFrame(rows, columns=list(Estimate.__annotations__)).set_index("parameter")

    def to_dict(self) -> dict[str, Any]:
        """The account of the fit in the types of JSON."""
        keys = "records converged log_likelihood objective held_out ignored notes estimates mission_time"
        return dict(plain({key: getattr(self, key) for key in keys.split()}))

    def __repr__(self) -> str:
        return f"{super().__repr__()[:-1]}{'' if self.converged else ', not converged'}>"


def fit(
    diagram: BaseDiagram,
    frame: pd.DataFrame,
    *,
    truth: str | None = None,
    weight: float | None = None,
    fixed: Iterable[str | Link] = (),
    tolerance: float = 1e-4,
    iterations: int = 200,
) -> Fitted:
    """Estimate a diagram's probabilities from records. An empty or absent cell is unobserved.

    It starts from the diagram's own numbers, and takes each to be right within a factor of about ten; or with
    `weight`, to come from so many records. Probabilities of 0 and 1 stay, and so do those of the links in
    `fixed` and, for an event named there, its prior or the links into it. It stops once an iteration raises
    the objective, a logarithm, by less than `tolerance`.

    With `truth` the records are work orders, and that column names the fault found. The diagram's numbers
    then stay if the new ones would diagnose held-out orders worse. A table from `read_journal` fits
    delays too. Of a link whose cause or effect it does not log, it fits only the delay.
    """
    for name, value in (("weight", weight or 0), ("tolerance", tolerance)):
        if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= value < math.inf:
            raise EvidenceError(f"{name} must be a number, 0 or more, not {value!r}")
    checked_count(iterations, "iterations", 1)
    diagram, fixed = linted(diagram), [fixed] if isinstance(fixed, str | Link) else list(fixed)
    if truth is None and is_journal(diagram, frame):
        if (tolerance, iterations) != (1e-4, 200):
            raise EvidenceError("tolerance and iterations do not apply to a journal")
        return _fit_journal(diagram, frame, fixed, weight)
    if truth is not None:
        return _fit_orders(diagram, Orders(diagram, frame, truth), fixed, weight, tolerance, iterations)
    records = Records(diagram, frame)
    free, causes = _free(diagram, records.observed, fixed)

    with one_thread(), progress("fit") as report:
        batches, repeats = [], records.repeats()
        for batch in Evaluator(diagram).batches(
            records.scenarios, causes, gradient=True, runs=_EXPECTED_RUNS
        ):
            batches.append(batch)
            report(batch.rows.stop / len(repeats) / 4, f"planned for {batch.rows.stop:,} distinct records")
        objective = Objective(diagram, complete(batches), causes, free, weight)
        start = objective.at(objective.start, repeats)
        if start.objective == -math.inf:
            kinds = np.flatnonzero(start.logs == -np.inf)
            raise refusal(diagram, records.table, records.scenarios, records.first, kinds, repeats)
        path, held_out = [start], None
        if len(frame) >= _FEWEST:
            report(1 / 4, "fitting without the held-out records")
            held_out, values = _validated(objective, records, start, max(tolerance, _ROUGHLY), iterations)
            path = [max(start, objective.at(values, repeats), key=lambda point: point.objective)]
        report(3 / 4, "fitting to all records")
        path = objective.maximised(path[0], repeats, tolerance, iterations)
    converged = _has_converged(path, tolerance, iterations)
    return _fitted(diagram, free, [start, *path[1:]], converged, len(frame), records.ignored, held_out)


def _fit_orders(
    diagram: Snapshot,
    orders: Orders,
    fixed: Iterable[str | Link],
    weight: float | None,
    tolerance: float,
    iterations: int,
) -> Fitted:
    check_gaps(diagram, orders.observed, orders.states, np.ones(len(orders)), orders.frame)
    free, causes = _free(diagram, [*orders.observed, *diagram.faults], fixed)
    joint, count = Joint(diagram, orders, causes, _EXPECTED_RUNS), len(orders.known)
    objective, repeats = Objective(diagram, joint, causes, free, weight), joint.repeats()

    def begun(repeats: Floats) -> Point:
        start = objective.at(objective.start, repeats)
        if len(kinds := np.flatnonzero(start.logs == -np.inf)):
            raise refusal(diagram, orders.table, joint.scenarios, joint.first, kinds, repeats)
        objective.variance = objective.likeliest_variance(start)
        return start

    with one_thread(), progress("fit") as report:
        start, held_out = begun(repeats), None
        variance = objective.variance
        if count >= _FEWEST:
            naming, shuffled = Naming(diagram, orders, _FOLDS), np.random.default_rng(0).permutation(count)
            folds = [shuffled[at::_FOLDS] for at in range(math.ceil(_FOLDS * min(1, _ENOUGH / count)))]
            after = []
            for at, fold in enumerate(folds):
                report(at / (len(folds) + 1), "fitting without the held-out orders")
                rest = repeats - joint.repeats(fold)
                found = objective.maximised(begun(rest), rest, max(tolerance, 5 * _ROUGHLY), iterations)[-1]
                after.append(naming.logs(naming.named(found.values))[fold])
            before = naming.logs(naming.named(objective.start))[np.concatenate(folds)]
            held_out = HeldOut(len(before), float(before.mean()), float(np.concatenate(after).mean()))
        if held_out and held_out.after < held_out.before:
            kept = HeldOut(held_out.records, held_out.before, held_out.before)
            warn("the fitted numbers diagnose held-out orders no better, so the diagram's own are kept")
            return _fitted(diagram, free & False, [start], True, count, orders.ignored, kept)
        report(5 / 6, "fitting to all orders")
        objective.variance = variance
        path = objective.maximised(start, repeats, tolerance, iterations)
    converged = _has_converged(path, tolerance, iterations)
    return _fitted(diagram, free, path, converged, count, orders.ignored, held_out)


def _fitted(diagram: Snapshot, free: Flags, path: list[Point], *account: Any) -> Fitted:
    parameters, best, new = diagram.parameters, path[-1], Diagram(diagram)
    owners = [owner for owner, is_free in zip(parameters.owners, free, strict=True) if is_free]
    set_parameters(new, {owner: best.values[parameters.columns(owner)].tolist() for owner in owners})
    objective = (point.objective for point in path)
    return Fitted(new, _estimates(diagram, best, owners), objective, best.log_likelihood, *account)


def _fit_journal(
    diagram: Snapshot, journal: pd.DataFrame, fixed: Iterable[str | Link], weight: float | None
) -> Fitted:
    """Each number moves towards the journal's, as far as the onsets behind it outweigh `weight`."""
    history, new, estimates = History(diagram, journal, None), Diagram(diagram), []
    free = _free(diagram, list(diagram.events), fixed)[0]
    held, changes, delays = _held(diagram, fixed), dict[str | Link, list[float]](), {}

    weight = 2.0 if weight is None else weight

    def blend(old: Any, found: Any, count: float) -> Any:
        return old + (np.asarray(found) - old) * count / (count + weight)

    def moved(owner: str | Link, found: float, count: float) -> None:
        if free[diagram.parameters.position(owner)] and count:
            old = float(diagram.parameters.values[diagram.parameters.columns(owner)][1])
            value = float(blend(old, found, count))
            changes[owner] = [1 - value, value]
            estimates.append(
                Estimate(f"Pr({owner})" if isinstance(owner, str) else str(owner), old, value, count)
            )

    for link, found in history.known():
        moved(link, found.strength, found.chances)
        if found.followed >= 1 and not held & {link, link.effect}:
            old = np.log(link.delay or diagram.delay)
            logs = blend(old, np.log(found.delay), found.followed)
            delays[link] = rounded(*np.exp(logs))
            estimates.append(
                Estimate(f"{_DELAY}{link}), s", math.exp(old.mean()), math.exp(logs.mean()), found.followed)
            )
    mission = 3600 * (diagram.mission_time or 24)
    for name, rate in history.rates().items():
        for owner in diagram.owners_of(name) if name in diagram.events else ():
            if isinstance(owner, str) or owner.cause is None:
                moved(owner, -math.expm1(-rate * mission), history.onsets.seconds / mission)
    set_parameters(new, changes)
    for link, delay in delays.items():
        new.set_delay(delay, link)
    kept = {link.id for link in diagram.links if held & {link, link.effect}}
    logged = {tag for tag in history.onsets.tags if tag in diagram.events}
    hidden, converged = fit_hidden(new.snapshot, journal, logged, kept, weight)
    for link, (delay, count) in hidden.items():
        before, after = (math.sqrt(low * high) for low, high in (link.delay or diagram.delay, delay))
        estimates.append(Estimate(f"{_DELAY}{link}), s", before, after, count))
        new.set_delay(delay, link)
    if not estimates:
        raise EvidenceError(
            "the journal bears on no number: it must log a basic event, or alarms that the diagram connects "
            "and that come together"
        )
    account = history.onsets.count, history.strangers, None, (_HIDDEN,) * bool(hidden)
    return Fitted(new, estimates, (), history.gain, converged, *account)


def _held(diagram: Snapshot, fixed: Iterable[str | Link]) -> set[str | Link]:
    links, held = set(diagram.links), set[str | Link]()
    for item in fixed:
        if isinstance(item, Link) and item not in links:
            raise EvidenceError(f"the diagram has no link {item} of strength {item.strength}")
        held.add(item if isinstance(item, Link) else diagram.event(item).name)
    return held


def _has_converged(path: list[Point], tolerance: float, iterations: int) -> bool:
    return path[-1].objective - path[-2].objective <= tolerance or len(path) <= iterations


def _free(
    diagram: Snapshot, observed: list[str], fixed: Iterable[str | Link]
) -> tuple[Flags, list[Condition]]:
    """For each owner of parameters, whether they are uncertain, bear on the records and may change.

    Also the causes of such links.
    """
    held = _held(diagram, fixed) | set(diagram.laws.held)
    used, parameters = diagram.ancestors(observed) - held, diagram.parameters
    is_used = np.array([event_name(owner) in used and owner not in held for owner in parameters.owners])
    free = is_used & (np.bincount(parameters.owner, parameters.values > 0) > 1)
    owners = (owner for owner, is_free in zip(parameters.owners, free, strict=True) if is_free)
    return free, list({link.cause: None for link in owners if isinstance(link, Link) and link.cause})


def _validated(
    objective: Objective, records: Records, start: Point, tolerance: float, iterations: int
) -> tuple[HeldOut, Floats]:
    """How a fifth of the records fare under a fit to the rest, and that fit."""
    count = min(len(records.kind) // 5, _MOST_HELD_OUT)
    held = records.repeats(np.random.default_rng(0).permutation(len(records.kind))[:count])
    rest = records.repeats() - held
    found = objective.maximised(objective.at(objective.start, rest), rest, tolerance, iterations)[-1]
    return HeldOut(count, float(held @ start.logs) / count, float(held @ found.logs) / count), found.values


def _estimates(diagram: Snapshot, point: Point, owners: list[str | Link]) -> Iterator[Estimate]:
    for owner in owners:
        event, columns = diagram.events[event_name(owner)], diagram.parameters.columns(owner)
        before, after = diagram.parameters.values[columns].tolist(), point.values[columns].tolist()
        # One state is only the rest, but any interval of a measurement may matter.
        for state in (
            range(event.size)
            if event.cuts and event.basic
            else event.abnormal
            if event.states and event.basic
            else range(1, event.size)
        ):
            if before[state]:
                name = (
                    f"Pr({event.label(state)})"
                    if event.basic
                    else str(diagram.stated(owner) if isinstance(owner, Link) else owner)
                    + event.label(state)[len(event.name) :]
                )
                known = before[state] if event.prior or not event.basic else None
                yield Estimate(name, known, after[state], float(point.counts[columns].sum()))


def _change(estimate: Estimate) -> float:
    if estimate.parameter.startswith(_DELAY) and estimate.before:
        return abs(math.log(estimate.after / estimate.before))
    before, after = (min(max(p, 1e-300), 1 - 1e-16) for p in (estimate.before or 0.5, estimate.after))
    return abs(math.log(after / (1 - after)) - math.log(before / (1 - before)))
