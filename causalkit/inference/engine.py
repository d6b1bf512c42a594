"""On-line diagnosis: plan once, then answer for any readings."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..model import Condition, Diagram, EvidenceError, TooLarge, checked_diagram
from . import exact, frames
from .circuit import Circuit, Floats, Ints, lower
from .evidence import Evidence, Findings, gather, missing_prior, without_prior
from .methods import checked_effort, run_exactly, solve
from .posterior import Posterior
from .problem import Answer, Effort, Problem
from .queries import event_names, locate, present
from .sources import Likelihood, Source

if TYPE_CHECKING:
    import pandas as pd

_DEFAULT = Effort()
_EXPECTED_RUNS = 100
"""A compiled plan is searched for as if it will run this often."""
_BATCH_NUMBERS = 2**21
_KEPT_PLANS = 32


class _Compiled(NamedTuple):
    circuit: Circuit
    weighed: Ints
    targets: Ints
    plan: exact.Plan | None


def compile(
    diagram: Diagram,
    observed: Iterable[str] | str = (),
    targets: Iterable[str] | str | None = None,
    *,
    do: Evidence | None = None,
    sources: Iterable[Source] = (),
    method: str = "exact",
    tolerance: float = _DEFAULT.tolerance,
    seconds: float = _DEFAULT.seconds,
    seed: int = _DEFAULT.seed,
) -> "Engine":
    """Plan for queries that observe any subset of `observed`. The other arguments are those of `query`."""
    return Engine(
        diagram, observed, targets, do, sources, method, checked_effort(method, tolerance, seconds, seed)
    )


class Engine:
    """What `compile` gives. It keeps its own copy of the diagram, and threads can share it."""

    def __init__(
        self,
        diagram: Diagram,
        observed: Iterable[str] | str,
        targets: Iterable[str] | str | None,
        do: Evidence | None,
        sources: Iterable[Source],
        method: str,
        effort: Effort,
    ) -> None:
        self.diagram = checked_diagram(diagram).copy()
        self.observed = tuple(event_names(diagram, observed))
        self.targets = tuple(event_names(diagram, targets))
        self._sources, self._method, self._effort = tuple(sources), method, effort
        # Any value will do to show that each event without a prior can be fixed.
        stand_ins = {
            e.name: (e.states or [False])[0] for e in without_prior(diagram) if e.name in self.observed
        }
        checked = gather(diagram, stand_ins, do=do)
        self._do, self._forced = checked.do, checked.forced
        self._main = self._compile(())
        self._others: dict[frozenset[Condition], _Compiled] = {}
        self._rows = locate(self._main.circuit, self.targets)[0]

    @property
    def plan(self) -> exact.Plan | None:
        """Prints its strategy, width, operations and memory. None if each query is solved afresh."""
        return self._main.plan

    def query(
        self,
        evidence: Evidence | None = None,
        likelihood: Likelihood | None = None,
        sources: Iterable[Source] = (),
    ) -> Posterior:
        """The posterior for one set of readings. `sources` are asked as well as the engine's own."""
        findings = self._gather(evidence, likelihood, sources)
        compiled = self._for(findings)
        return present(
            findings, compiled.circuit, self._rows, self._solve(findings), self._method, self._effort
        )

    def query_many(self, frame: "pd.DataFrame", sources: Iterable[Source] = ()) -> "pd.DataFrame":
        """A row of answers for each row of readings. An empty cell is "not observed".

        The columns are the targets (`name = state` where they have states), `log_evidence` and `impossible`.
        An impossible row has no answers. An engine that estimates gives each answer's `low` and `high` too,
        and `method` and `converged` in place of `log_evidence`.
        """
        import pandas as pd

        if not isinstance(frame, pd.DataFrame):
            raise EvidenceError(f"query_many takes a pandas DataFrame, not a {type(frame).__name__}")
        sources, events = tuple(sources), self.diagram.events
        one_by_one = bool(self._sources or sources or self.plan is None)
        positions = frames.match_columns(self.diagram, list(frame.columns), self.observed)
        unseen = frames.Column([], np.full(len(frame), frames.UNSEEN))
        columns = dict.fromkeys(self.observed, unseen) | {
            name: frames.read_column(events[name], frame.iloc[:, at], one_by_one)
            for name, at in positions.items()
        }
        priorless = [event for event in without_prior(self.diagram) if event.name not in self._forced]
        for event in priorless:
            if (gaps := np.flatnonzero(columns[event.name].which == frames.UNSEEN)).size:
                message = missing_prior(self.diagram, event).message
                raise EvidenceError(f"{frame.index.name or 'row'} {frame.index[gaps[0]]}: {message}")
        first, kind = frames.distinct_rows(list(columns.values()), len(frame))

        labels = [
            name if state is None else f"{name} = {state}"
            for name in self.targets
            for state in events[name].states or [None]
        ]
        if self.plan is None:
            labels += [f"{label} {end}" for end in ("low", "high") for label in labels]
            answers, notes = self._estimate_rows(self._findings(columns, first, sources), len(labels))
        else:
            answers, log_evidence = np.empty((len(first), len(labels))), np.empty(len(first))
            if one_by_one:
                self._run_findings(self._findings(columns, first, sources), answers, log_evidence)
            else:
                self._run_states(columns, first, answers, log_evidence)
                log_evidence += sum(math.log(event.size) for event in priorless)
            notes = {"log_evidence": log_evidence, "impossible": log_evidence == -np.inf}
        answers[notes["impossible"]] = np.nan
        result = pd.DataFrame(answers[kind], index=frame.index, columns=labels, copy=False)
        for label, column in notes.items():
            while label in result.columns:
                label += "_"
            result[label] = column[kind]
        return result

    def __repr__(self) -> str:
        return f"<Engine for {len(self.observed)} observed events and {len(self.targets)} targets>"

    def _compile(self, extra: Iterable[Condition]) -> _Compiled:
        keys = [*self.observed, *extra]
        circuit = lower(self.diagram, self._forced, keys)
        weighed = np.array([node for key in keys for node in circuit.nodes[key]], dtype=np.int64)
        targets, plan = locate(circuit, self.targets)[1], None
        try:
            if self._method in ("auto", "exact"):
                plan = exact.plan(circuit, weighed, targets, runs=_EXPECTED_RUNS)
        except TooLarge:
            if self._method == "exact" or (extra and self.plan):
                raise
        return _Compiled(circuit, weighed, targets, plan)

    def _for(self, findings: Findings) -> _Compiled:
        """Likelihoods may weigh what was not planned for. Two threads at worst make the same plan twice."""
        extra = [key for key in findings.weights if key not in self.observed]
        if not extra:
            return self._main
        found = self._others.get(frozenset(extra))
        if found is None:
            found = self._compile(extra)
            self._others = dict(list(self._others.items())[-_KEPT_PLANS:]) | {frozenset(extra): found}
        return found

    def _gather(
        self, evidence: Evidence | None, likelihood: Likelihood | None, sources: Iterable[Source]
    ) -> Findings:
        findings = gather(self.diagram, evidence, likelihood, self._do, (*self._sources, *sources))
        for key in findings.evidence:
            if key not in self.observed:
                raise EvidenceError(
                    f"{key!r} is not among the events that the engine observes; compile it with them"
                )
        return findings

    def _solve(self, findings: Findings) -> Answer | None:
        compiled = self._for(findings)
        if compiled.plan:
            return run_exactly(compiled.plan, _weights(compiled, findings))
        problem = Problem(compiled.circuit, *findings.on(compiled.circuit), compiled.targets)
        return solve(problem, self._method, self._effort)

    def _findings(
        self, columns: dict[str, frames.Column], rows: Ints, sources: Iterable[Source]
    ) -> Iterator[Findings]:
        for row in rows:
            seen = {name: values[which[row]] for name, (values, which) in columns.items() if which[row] >= 0}
            yield self._gather(seen, None, sources)

    def _run_states(
        self, columns: dict[str, frames.Column], rows: Ints, answers: Floats, logs: Floats
    ) -> None:
        assert self.plan
        batch = 16 + _BATCH_NUMBERS // (len(self._main.circuit.chance) + answers.shape[1] + 1)
        for start in range(0, len(rows), batch):
            some = rows[start : start + batch]
            weights = [
                frames.state_weights(self.diagram.events[name], columns[name], some) for name in self.observed
            ]
            totals = self.plan.run(np.concatenate([np.empty((len(some), 0, 2)), *weights], axis=1))
            logs[start : start + batch], answers[start : start + batch] = (
                totals.log_evidence,
                totals.marginals,
            )

    def _run_findings(self, rows: Iterable[Findings], answers: Floats, logs: Floats) -> None:
        waiting: dict[exact.Plan, list[tuple[int, Floats]]] = defaultdict(list)

        def flush() -> None:
            while waiting:
                plan, cases = waiting.popitem()
                indices, weights = map(np.array, zip(*cases, strict=True))
                log_evidence, answers[indices], _ = plan.run(weights)
                logs[indices] += log_evidence

        for index, findings in enumerate(rows):
            compiled = self._for(findings)
            assert compiled.plan
            waiting[compiled.plan].append((index, _weights(compiled, findings)))
            logs[index] = findings.log_scale
            if index % 1024 == 1023:
                flush()
        flush()

    def _estimate_rows(self, rows: Iterable[Findings], width: int) -> tuple[Floats, dict[str, Any]]:
        found = []
        for findings in rows:
            found.append(answer := self._solve(findings))
            if answer:
                present(findings, self._main.circuit, self._rows, answer, self._method, self._effort)
        answers = [np.concatenate([a.mean, a.low, a.high]) if a else np.zeros(width) for a in found]
        return np.reshape(answers, (len(found), width)), {
            "method": np.array([answer.method if answer else "exact" for answer in found], dtype=str),
            "converged": np.array([answer is None or answer.converged for answer in found], dtype=bool),
            "impossible": np.array([answer is None for answer in found], dtype=bool),
        }


def _weights(compiled: _Compiled, findings: Findings) -> Floats:
    """The findings as weights on all the nodes that a plan weighs."""
    nodes, given = findings.on(compiled.circuit)
    order = np.argsort(compiled.weighed)
    weights = np.ones((len(order), 2))
    weights[order[np.searchsorted(compiled.weighed, nodes, sorter=order)]] = given
    return weights
