"""How the faults of an explanation most likely brought about each symptom."""

import heapq
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from ..inference.circuit import NO_SLOT, ODD, Floats, upstream
from ..model import Link
from .results import Path
from .scenarios import batches, stacked
from .situation import Situation


def causal_paths(situation: Situation, joints: Sequence[Mapping[int, int]]) -> Iterator[tuple[Path, ...]]:
    """The paths for each joint state of the basic events."""
    circuit = situation.circuit
    used = upstream(circuit, situation.weights)
    targets = np.flatnonzero(used)
    scenarios = [dict(situation.weights) for _ in joints]
    for scenario, joint in zip(scenarios, joints, strict=True):
        for at in situation.involved:
            scenario |= situation.seen(situation.basics[at].name, joint[at])
    tracer = _Tracer(situation)
    for batch in batches(
        circuit, lambda rows: stacked(scenarios[rows]), len(joints), lambda _: targets, ratios=True
    ):
        totals = batch.run()
        assert totals.ratios is not None
        for joint, marginals, ratios in zip(joints[batch.rows], totals.marginals, totals.ratios, strict=True):
            holds = np.zeros(circuit.size)
            holds[targets] = marginals
            faults = {
                situation.basics[at].name for at, state in joint.items() if state != situation.normal[at]
            }
            reasons = tracer.derive(holds, ratios)
            found = (path for node in tracer.symptoms(holds) for path in tracer.walk(node, reasons, faults))
            yield tuple(dict.fromkeys(found))


class _Tracer:
    def __init__(self, situation: Situation) -> None:
        self._findings, self._circuit = situation.findings, situation.circuit
        circuit = situation.circuit
        self._event = {node: name for name, planes in circuit.planes.items() for node in planes}
        self._literal, self._target = circuit.literal.tolist(), circuit.target.tolist()

    def symptoms(self, holds: Floats) -> Iterator[int]:
        """The nodes that the evidence speaks for and that probably hold."""
        circuit = self._circuit
        for key, weights in self._findings.weights.items():
            if max(weights[1:]) > weights[0]:
                nodes = circuit.planes[key] if isinstance(key, str) else circuit.nodes[key]
                yield from [node for node in nodes if holds[node] > 0.5][-1:]

    def derive(self, holds: Floats, ratios: Floats) -> dict[int, list[int]]:
        """For each node that can hold, the edges of its likeliest derivation (Knuth, 1977).

        An edge is weighed by the probability that it fired, given that its node holds.
        """
        circuit = self._circuit
        cause = holds[circuit.literal >> 1]
        cause = np.where(circuit.literal & 1, 1 - cause, cause)
        # Where its cause does not hold, the evidence says nothing about a link.
        fired = self._on(circuit.chance * ratios) - self._on(circuit.chance) * (1 - cause)
        fired = np.where(circuit.slot == NO_SLOT, cause, np.minimum(fired, cause))
        edges = np.flatnonzero((fired > 0) & (holds[circuit.target] > 0))
        costs = (np.log(holds[circuit.target[edges]]) - np.log(fired[edges])).clip(0)

        heap: list[tuple[float, int, int]] = []
        readers = defaultdict(list)
        for edge, cost in zip(edges.tolist(), costs.tolist(), strict=True):
            literal = self._literal[edge]
            if literal & 1 or not circuit.need[literal >> 1]:
                heap.append((cost, 0, edge))
            else:
                readers[literal >> 1].append((cost, edge))
        heapq.heapify(heap)
        arrived: dict[int, list[int]] = defaultdict(list)
        total: dict[int, float] = defaultdict(float)
        while heap:
            cost, length, edge = heapq.heappop(heap)
            node = self._target[edge]
            need = 1 if circuit.need[node] == ODD else circuit.need[node]
            if len(arrived[node]) < need:
                arrived[node].append(edge)
                total[node] += cost
                for more, onward in readers[node] if len(arrived[node]) == need else ():
                    heapq.heappush(heap, (total[node] + more, length + 1, onward))
        return arrived

    def _on(self, chance: Floats) -> Floats:
        """(edges,) The probability that each edge's slot is on."""
        choice, on = self._circuit.choice, chance.copy()
        for step in range(1, np.diff(self._circuit.first_slot).max(initial=1)):
            on[:-step] += chance[step:] * (choice[step:] == choice[:-step])
        return np.append(on, math.nan)[self._circuit.slot]

    def walk(self, symptom: int, reasons: Mapping[int, list[int]], faults: set[str]) -> list[Path]:
        """A path from each origin in the derivation of a node."""
        circuit, findings = self._circuit, self._findings
        found: dict[object, Path] = {}
        normal = []
        pending: list[tuple[int, tuple[Link, ...]]] = [(symptom, ())]
        seen = {symptom}
        for node, onward in pending:
            for edge in reasons.get(node, ()):
                literal, slot, links = self._literal[edge], circuit.slot[edge], onward
                if slot != NO_SLOT:
                    link = circuit.origin[circuit.choice[slot]]
                    if isinstance(link, str):
                        continue
                    links = (link, *onward)
                name = self._event.get(literal >> 1)
                root = name is not None and (name in findings.forced or findings.diagram.events[name].basic)
                if literal >> 1 and not literal & 1 and not root:
                    if literal >> 1 not in seen:
                        seen.add(literal >> 1)
                        pending.append((literal >> 1, links))
                    continue
                effects = tuple(link.effect for link in links)
                if not links:
                    continue
                if links[0].cause is None:
                    found.setdefault(links[0], Path(effects, links, "leak"))
                elif name and (name in faults or (name in findings.forced and not literal & 1)):
                    found.setdefault(name, Path((name, *effects), links, "fault" if name in faults else "do"))
                else:
                    normal.append(Path(effects, links, "normal"))
        return list(found.values()) or normal[:1]
