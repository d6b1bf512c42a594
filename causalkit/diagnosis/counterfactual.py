"""What would happen if something were changed, given what was seen."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ..blas import one_thread
from ..data.asking import Targets, with_targets
from ..data.observations import Evidence, interventions, repair_names
from ..inference import (
    Answer,
    Budget,
    Effort,
    Evaluator,
    Findings,
    Likelihood,
    Posterior,
    Sampler,
    Source,
    Stage,
    Worlds,
    gather,
    present,
)
from ..model import BaseDiagram, EvidenceError, TooLarge, linted
from ..model.notebook import plain
from ..model.twin import twin

_BATCH = 10_000
_Z99 = 2.576


class WhatIf(Posterior):
    """The probabilities after a change. `evidence` was seen before it, and `do` is the change."""

    def __init__(self, after: Posterior, before: Posterior) -> None:
        super().__init__(after.findings, after._rows, after._answer)
        self.before = before
        """The same events as things are."""

    def select(self, names: Sequence[str]) -> "WhatIf":
        return WhatIf(super().select(names), self.before.select(names))

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"before": plain(dict(self.before))}


def what_if(
    diagram: BaseDiagram,
    evidence: Evidence | None = None,
    do: Evidence | None = None,
    targets: Targets = None,
    *,
    fix: Iterable[str] | str = (),
    likelihood: Likelihood | None = None,
    sources: Iterable[Source] = (),
    method: str = "auto",
    tolerance: float = 0.01,
    seconds: float | None = None,
    seed: int = 0,
) -> WhatIf:
    """The probability of each target after a change, given the `evidence` from before it.

    `do` sets events, and `fix` sets them to normal. Every other basic event and every link keeps its outcome,
    and effects spread afresh. The other arguments are those of `query`.
    """
    effort = Effort.checked(method, tolerance, seconds, seed)
    with Budget(effort.seconds):
        snapshot, names = with_targets(linted(diagram), targets)
        findings = gather(snapshot, evidence, likelihood, None, sources)
        done, change = interventions(snapshot, do)
        for event in map(snapshot.event, repair_names(snapshot, fix)):
            if change.setdefault(event.name, event.normal) != event.normal:
                raise EvidenceError(f"{event.name!r} is both fixed and set to {done[event.name]!r}")
            done.setdefault(event.name, event.values[event.normal])
        if not change:
            raise EvidenceError("what_if needs a change: give do= or fix=")
        with Budget.share(0.3):
            answers = Evaluator(snapshot).answer(findings.weights, names, effort)
        before, after = present(findings, answers, effort), _after(findings, change, names, effort)
    changed = replace(findings, do=done, forced=change)
    return WhatIf(present(changed, replace(answers, estimates=[after]), effort), before)


def _after(findings: Findings, change: Mapping[str, int], names: list[str], effort: Effort) -> Answer | None:
    both, copies = twin(findings.diagram, change, findings.weights, names)
    ask = partial(Evaluator(both).answer, findings.weights, list(copies.values()))
    if effort.method != "auto":
        return ask(effort).row(0)
    with suppress(TooLarge), Budget.share(0.4) as budget:
        return ask(Effort("exact", seconds=max(budget.left, 0.01))).row(0)
    with suppress(TooLarge), Budget.share(0.9), one_thread():
        return _replayed(findings, change, names, effort)
    return ask(effort._replace(whole=False)).row(0)


def _replayed(findings: Findings, change: Mapping[str, int], names: list[str], effort: Effort) -> Answer:
    """An estimate from worlds that are drawn given the evidence, and replayed with the change.

    Markov chains mix badly on a twin network, whose links have become gates.
    """
    diagram, rng = findings.diagram, np.random.default_rng(effort.seed)
    actual, changed = Worlds(Evaluator(diagram), findings.weights), Worlds(Evaluator(diagram, change), ())
    sampler = Sampler(actual, [Stage({}, findings.weights)])
    columns = [
        (at, state)
        for at, event in enumerate(map(diagram.event, names))
        for state in (range(event.size) if event.states else [1])
    ]
    at, state = np.reshape(columns, (-1, 2)).T
    hits, variance, batches, half = np.zeros(len(at)), np.zeros(len(at)), 0, np.ones(len(at))
    while half.max(initial=0) > effort.tolerance or not batches:
        try:
            worlds, weights, _ = sampler.draw(_BATCH, rng)
        except TooLarge:
            if not batches:
                raise
            break
        holds = changed.states(worlds, names)[:, at] == state
        own, shares = weights @ holds, weights**2
        hits, batches = hits + own, batches + 1
        variance += (shares @ holds) * (1 - 2 * own) + shares.sum() * own**2
        # The last term stands for the worlds that are too rare to have been drawn.
        half = (_Z99 * np.sqrt(variance.clip(0)) + 5 * shares.sum()) / batches
    mean, is_close = (hits / batches).clip(0, 1), bool(half.max(initial=0) <= effort.tolerance)
    return Answer("importance", mean, (mean - half).clip(0), (mean + half).clip(max=1), is_close)
