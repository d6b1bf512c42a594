"""The delays of links that an alarm journal does not log at both ends.

Each round draws histories for the incidents. The gradient of an incident's log likelihood is the mean of that
of its histories, and the gradients' outer products estimate the information. So a round is a step of Fisher
scoring. Unlike EM, that does not slow down where most is hidden, and what the journal cannot tell goes back
to the diagram's own numbers.
"""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from functools import cache

import numpy as np
import pandas as pd
from scipy.special import ndtr

from ..arrays import Floats
from ..blas import one_thread
from ..diagnosis import Incident, incidents
from ..inference import Effort, Histories, Timing, gather, mission_seconds, progress, timed_histories
from ..model import Condition, Diagram, Gate, ImpossibleEvidence, Link, Not, Snapshot, TooLarge, Xor
from ..model.conditions import event_of, events_in, threshold
from ..model.errors import listed, warn
from .history import Z95, rounded

_MOST_INCIDENTS = 300
"""In a round. Each round draws its own."""
_MOST_ROUNDS, _AVERAGED = 16, 3
_WIDE = 1.0
"""The least deviation of a log delay at the start, so that a late alarm is not taken for a false one.

A stated median is trusted no more than one with this deviation: a narrow range may still be misplaced.
"""
_STRIDE = (0.7, 0.4)
"""The longest step in the mean of a log delay, and in the log of its deviation."""


def fit_hidden(
    diagram: Snapshot, journal: pd.DataFrame, logged: set[str], kept: Collection[int], weight: float
) -> tuple[dict[Link, tuple[tuple[float, float], float]], bool]:
    """New delays, each with the expected number of onsets that came by its link; and whether they settled."""
    links = [link for link in _telling(diagram, logged) if link.id not in kept]
    found = list(_incidents(diagram, journal)) if links else []
    if not found:
        return {}, True
    if lacking := diagram.without_prior:
        warn(f"the delays of unlogged links are left alone, for want of a prior for {listed(lacking, 3)}")
        return {}, True
    stated = np.array([_shape(diagram, link) for link in links])
    prior = weight * np.c_[np.exp(stated[:, 1]).clip(_WIDE) ** -2, np.full(len(links), 2)].ravel()
    shapes, rng, settled = np.maximum(stated, [-np.inf, np.log(_WIDE)]), np.random.default_rng(0), 0
    pace, last = np.ones_like(shapes), np.zeros_like(shapes)
    with one_thread(), progress("fit") as report:
        for turn in range(_MOST_ROUNDS):
            trial, chosen = Diagram(diagram), rng.permutation(len(found))[:_MOST_INCIDENTS]
            for link, shape in zip(links, shapes, strict=True):
                trial.set_delay(_delay(shape), link)
            model, rows = trial.snapshot, np.zeros((len(chosen), len(links), 3))
            for at, one in enumerate(found[index] for index in chosen):
                report((turn + at / len(chosen)) / _MOST_ROUNDS, "fitting the delays of unlogged links")
                with suppress(ImpossibleEvidence, TooLarge):  # no history fits, so it says nothing of delays
                    findings = gather(model, one.evidence, timing=Timing.checked(one.now, 0))
                    effort = Effort("particles", seed=int(rng.integers(2**31)))
                    rows[at] = _scores(model, timed_histories(findings, [], effort)[1], links)
            report((turn + 1) / _MOST_ROUNDS, "fitting the delays of unlogged links")
            scores, counts = rows[..., :2].reshape(len(rows), -1), rows[..., 2].sum(axis=0)
            gradient = scores.sum(axis=0) - prior * (shapes - stated).ravel()
            information = _information(scores, counts, shapes)
            inverse = np.linalg.inv(information + np.diag(prior.clip(1)))
            step = inverse @ gradient
            # Once the gain is no more than noise would give, ever shorter steps average the noise out.
            settled += bool(settled or (turn > 1 and gradient @ step < (inverse * information).sum()))
            # A few incidents may understate the information, so a step that turns back is halved.
            step = step.reshape(-1, 2).clip(np.negative(_STRIDE), _STRIDE)
            pace = np.where(step * last < 0, pace / 2, 1.5 * pace).clip(0.25, 1 / max(settled, 1))
            shapes += (last := pace * step)
            if settled > _AVERAGED:
                break
    fitted = zip(links, shapes, counts.tolist(), strict=True)
    return {
        link: (rounded(*_delay(shape)), count) for link, shape, count in fitted if count >= 1
    }, settled > 0


def _information(scores: Floats, counts: Floats, shapes: Floats) -> Floats:
    """Far from the fit the outer products overstate it, so they are cut to what logged links would give."""
    scale = np.sqrt(
        counts[:, None].clip(1) * np.c_[np.exp(-2 * shapes[:, 1]), np.full(len(shapes), 2)]
    ).ravel()
    _, sizes, axes = np.linalg.svd(scores / scale, full_matrices=False)
    root = sizes.clip(max=1)[:, None] * axes * scale
    return np.asarray(root.T @ root)


def _telling(diagram: Snapshot, logged: set[str]) -> Iterator[Link]:
    """Unlogged links that can lie between two alarms, or between an alarm and a cause shared with another."""
    above = diagram.ancestors(logged)
    causes = {
        link: set(events_in(link.cause)) for link in diagram.links if link.cause and link.effect in above
    }
    uses = Counter(name for names in causes.values() for name in names)
    dated = {*logged, *(name for name, count in uses.items() if count > 1)}
    for link, names in causes.items():
        effect = diagram.events[link.effect]
        is_plain = not (effect.states or effect.part_of or link.fixed)
        if is_plain and {link.effect, *names} - logged and not dated.isdisjoint(diagram.ancestors(names)):
            yield link


def _incidents(diagram: Snapshot, journal: pd.DataFrame) -> Iterator[Incident]:
    """Those with a lag to show. One whose alarms all still stand in the next would count twice."""
    tags = [tag for tag in journal["tag"].unique() if diagram.find(str(tag))]
    journal = journal[journal["tag"].isin(tags)].assign(tag=lambda known: known["tag"].astype(str))
    if journal["time"].dtype.kind == "m":
        journal["time"] = journal["time"].dt.total_seconds()
    for _, own in journal.groupby(journal.get("unit", np.zeros(len(journal))), observed=True, dropna=False):
        found = list(incidents(diagram, own, lazy=True))
        for one, later in zip(found, [*found[1:], None], strict=False):
            carried = (
                {alarm[1:3] for alarm in later.standing if alarm.event in later.evidence} if later else ()
            )
            if len(one.alarms + one.standing) > 1 and any(alarm[1:3] not in carried for alarm in one.alarms):
                yield one


def _shape(diagram: Snapshot, link: Link) -> Floats:
    """The mean of the log delay, and the log of its deviation."""
    low, high = np.log(link.delay or diagram.delay)
    return np.array([(low + high) / 2, np.log((high - low) / (2 * Z95))])


def _delay(shape: Floats) -> tuple[float, float]:
    low, high = np.exp(shape[0] + np.array([-Z95, Z95]) * np.exp(shape[1])).tolist()
    return low, high


def _scores(diagram: Snapshot, histories: Histories, links: Sequence[Link]) -> Floats:
    """(links, 3) The gradient by each shape, and the probability that the link brought on its effect.

    As in `hazards`, a link of strength p has not fired after the lag d with probability 1 - p F(d). That
    covers those that were overtaken or are still on their way. Rivals share an onset by their hazards.
    """
    mission, parameters = mission_seconds(diagram), diagram.parameters

    @cache
    def began(cause: Condition) -> Floats:
        if isinstance(cause, Gate):
            times = np.sort([began(one) for one in cause.inputs], axis=0)
            if not isinstance(cause, Not | Xor):
                return np.asarray(times[threshold(cause) - 1])
            holds = (times < np.inf).sum(axis=0) % 2 == isinstance(cause, Xor)
            return np.where(holds, times.max(axis=0, where=times < np.inf, initial=-np.inf), np.inf)
        event = diagram.events[event_of(cause)]
        time = np.full(len(histories), -np.inf if event.holds(cause, event.normal) else np.inf)
        for state in range(not event.basic, event.size):
            onset = histories.onsets(event.name, state)
            time = (
                np.minimum(time, onset)
                if event.holds(cause, state)
                else np.where(onset < np.inf, np.inf, time)
            )
        return time

    found: dict[int, Floats] = {}
    for effect in {link.effect for link in links}:
        onset = histories.onsets(effect, 1)
        end, total, parts = np.minimum(onset, 0), np.full(len(onset), 1e-300), {}
        for link in diagram.into[effect]:
            strength = parameters.distributions[parameters.position(link)][1]
            if link.cause is None:
                total += (end > -mission) * strength / (mission - strength * (end + mission)).clip(1e-9)
            elif (is_open := (began(link.cause) < end) & (began(link.cause) > -2 * mission)).any():
                mean, spread = _shape(diagram, link)
                lag, deviation = np.where(is_open, end - began(link.cause), 1), np.exp(spread)
                z = (np.log(lag) - mean) / deviation
                waiting = (1 - strength + strength * ndtr(-z)).clip(1e-300)
                slope = is_open * strength * np.exp(-z * z / 2) / np.sqrt(2 * np.pi) / waiting
                total += (hazard := slope / deviation / lag)
                parts[link.id] = hazard, [z / deviation, z * z - 1], [slope / deviation, slope * z]
        for key, (hazard, won, lost) in parts.items():
            share = (onset <= 0) * hazard / total
            found[key] = np.r_[(share * won + (1 - share) * lost).mean(axis=1), share.mean()]
    return np.array([found.get(link.id, np.zeros(3)) for link in links])
