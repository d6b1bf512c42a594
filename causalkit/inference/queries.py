"""Forward, backward and mixed queries."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from ..model import Diagram, EvidenceError, TooLarge, checked_diagram
from .circuit import Circuit, Ints, lower
from .evidence import Evidence, Findings, gather
from .methods import checked_effort, impossible, solve
from .posterior import Posterior
from .problem import Answer, Effort, Problem
from .sources import Likelihood, Source

_DEFAULT = Effort()


def query(
    diagram: Diagram,
    evidence: Evidence | None = None,
    targets: Iterable[str] | str | None = None,
    likelihood: Likelihood | None = None,
    do: Evidence | None = None,
    sources: Iterable[Source] = (),
    method: str = "auto",
    tolerance: float = _DEFAULT.tolerance,
    seconds: float = _DEFAULT.seconds,
    seed: int = _DEFAULT.seed,
) -> Posterior:
    """The probability of each target, by default every event, given what is known.

    `evidence` is observed, `likelihood` and `sources` weigh the belief, and `do` sets events by force.
    `method` is "exact", "gibbs", "approx" or "auto", which is exact when that fits. An estimate stops
    when its intervals have the half-width `tolerance` (relative, for a prior) or after `seconds`.
    """
    effort = checked_effort(method, tolerance, seconds, seed)
    findings = gather(diagram, evidence, likelihood, do, sources)
    circuit = lower(diagram, findings.forced, findings.weights)
    rows, nodes = locate(circuit, event_names(diagram, targets))
    answer = solve(Problem(circuit, *findings.on(circuit), nodes), method, effort)
    return present(findings, circuit, rows, answer, method, effort)


def forward(
    diagram: Diagram,
    evidence: Evidence | None = None,
    targets: Iterable[str] | str | None = None,
    **options: Any,
) -> Posterior:
    """`query`, showing the intermediate events unless `targets` says otherwise."""
    effects = [name for name, event in checked_diagram(diagram).events.items() if not event.basic]
    return query(diagram, evidence, effects if targets is None else targets, **options)


def backward(
    diagram: Diagram,
    evidence: Evidence | None = None,
    targets: Iterable[str] | str | None = None,
    **options: Any,
) -> Posterior:
    """`query`, showing the basic events unless `targets` says otherwise, likeliest first."""
    faults = [name for name, event in checked_diagram(diagram).events.items() if event.basic]
    return query(diagram, evidence, faults if targets is None else targets, **options).ranked()


def event_names(diagram: Diagram, names: Iterable[str] | str | None) -> list[str]:
    """The diagram's spelling of each name, once; all its events for None."""
    if names is None:
        return list(diagram.events)
    if not isinstance(names, Iterable):
        raise EvidenceError(f"expected a list of events, not {names!r}")
    return list(
        dict.fromkeys(diagram.event(name).name for name in ([names] if isinstance(names, str) else names))
    )


def locate(circuit: Circuit, names: Iterable[str]) -> tuple[dict[str, range], Ints]:
    """(which rows of an answer belong to each event, the node of each row)."""
    rows: dict[str, range] = {}
    nodes: list[int] = []
    for name in names:
        start = len(nodes)
        nodes += circuit.nodes[name]
        rows[name] = range(start, len(nodes))
    return rows, np.array(nodes, dtype=np.int64)


def present(
    findings: Findings,
    circuit: Circuit,
    rows: dict[str, range],
    answer: Answer | None,
    method: str,
    effort: Effort,
) -> Posterior:
    """The posterior, or the error that stands in for it. By default no poor estimate gets through."""
    if answer is None:
        raise impossible(findings, circuit)
    posterior = Posterior(findings, rows, answer)
    if method == "auto" and not answer.converged:
        raise TooLarge(
            f"this query is too large to answer exactly, and {answer.method} did not reach the tolerance "
            f"of {effort.tolerance:g} in {effort.seconds:g} s (its widest interval is "
            f"{np.max(answer.high - answer.low, initial=0):.2g}); try more seconds, a wider tolerance or "
            f"fewer targets, or method='{answer.method}' to take the estimate as it is",
            posterior,
        )
    return posterior
