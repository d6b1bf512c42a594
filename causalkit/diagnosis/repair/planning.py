"""From a diagram, a problem and what was seen to a plan."""

import math
from collections import deque
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from ...arrays import Flags, Floats, Ints
from ...blas import one_thread
from ...data.observations import Evidence, event_names, observations, parse_evidence, repair_names, subject
from ...inference import (
    Budget,
    Effort,
    Evaluator,
    Findings,
    Likelihood,
    Sampler,
    Source,
    Stage,
    Worlds,
    gather,
)
from ...model import (
    BaseDiagram,
    Compare,
    Condition,
    Event,
    EvidenceError,
    ImpossibleEvidence,
    Not,
    Or,
    Snapshot,
    TooLarge,
    linted,
)
from ...model.common_cause import set_name
from ...model.conditions import events_in
from ...model.errors import checked_count, listed, warn
from ...model.twin import below
from . import plans
from .plans import Branch, Ending, Plan, Step
from .replay import MOST_CELLS, broken, cells, replay, variables
from .samples import FEWEST, Sample, sample
from .search import PERSISTS, Move, Node, Search
from .sequences import Prices

METHODS = ("auto", "exact", "lookahead")
_MOST_LISTED = 1 << 18
_PROOF_WORK = 1.5e6
_WORK_PER_SAMPLE, _LISTED_WORK_PER_SAMPLE = 1000, 3000
"""Of the look-ahead. More on a sample would mostly fit its noise."""


def troubleshoot(
    diagram: BaseDiagram,
    evidence: Evidence | None = None,
    problem: Condition | None = None,
    *,
    repaired: Mapping[str, Evidence] | Iterable[str] | str = (),
    tests: Iterable[str] | None = None,
    skip: Iterable[str] | str = (),
    likelihood: Likelihood | None = None,
    do: Evidence | None = None,
    sources: Iterable[Source] = (),
    method: str = "auto",
    samples: int = 2000,
    steps: int | None = None,
    seconds: float = 60,
    seed: int = 0,
) -> Plan:
    """The checks and repairs that end `problem` at the least expected cost.

    `problem` is an event that is abnormal or a condition that holds; by default, that any of the symptoms in
    `evidence` is still there. `repaired` lists the repairs that were made in vain, in order, or maps each to
    what was seen after it. `tests` names the events that can be checked, by default those with a cost.
    `skip` names steps that cannot be taken, as "check NAME" or "repair NAME".

    "exact" proves a plan optimal or raises TooLarge, "lookahead" does not try to, and "auto" does where the
    problem is small. A large problem is planned on `samples` worlds, and priced on as many others.
    `steps` limits the size of the tree, as for printing: the branches that gain least become lists.
    """
    if method not in METHODS:
        raise EvidenceError(f"unknown method {method!r}; choose from {', '.join(METHODS)}")
    checked_count(samples, "samples", FEWEST)
    if steps is not None:
        checked_count(steps, "steps", 1)
    with Budget(Effort.checked("auto", 0.01, seconds, seed).seconds), one_thread():
        snapshot = linted(diagram)
        findings = gather(snapshot, evidence, likelihood, do, sources)
        task = _Task(findings, problem_of(snapshot, problem, symptoms(findings)), repaired)
        task.choose_steps(tests, skip)
        return task.plan(method, samples, steps, np.random.default_rng(seed))


def has_repairs(diagram: BaseDiagram) -> bool:
    return any(event.repair for event in diagram.events.values())


def is_repairable(event: Event) -> bool:
    """A basic event, or an effect that is declared a fault. The repair of that cuts the links into it."""
    return event.basic or (event.fault and not event.normal)


def symptoms(findings: Findings) -> list[Condition]:
    """For each effect that was seen to be abnormal, the condition that it is."""
    diagram, found = findings.diagram, []
    for key, state in observations(diagram, findings.evidence.items())[1].items():
        event = subject(diagram, key)[1]
        if state != event.normal and any(not diagram.events[name].basic for name in events_in(key)):
            found.append(_abnormal(event) if isinstance(key, str) else key)
    return found


def problem_of(diagram: Snapshot, problem: Condition | None, seen: Sequence[Condition] = ()) -> Condition:
    """The problem as a condition. It may be typed, as `pump running=no`, or left to the symptoms `seen`."""
    if problem is None:
        if not seen:
            raise EvidenceError("name the problem to be solved, or give a symptom as evidence")
        return Or(*seen) if seen[1:] else seen[0]
    if not isinstance(problem, str):
        return subject(diagram, problem)[0]
    if diagram.find(problem):
        return _abnormal(diagram.event(problem))
    [(key, state)] = observations(diagram, parse_evidence(diagram, problem).items())[1].items()
    if states := subject(diagram, key)[1].states:
        return Compare(key, "=", states[state])
    return key if state else Not(key)


def _abnormal(event: Event) -> Condition:
    if event.states:
        return Compare(event.name, "!=", event.states[event.normal])
    return Not(event.name) if event.normal else event.name


class _Task:
    def __init__(
        self, findings: Findings, problem: Condition, repaired: Mapping[str, Evidence] | Iterable[str] | str
    ) -> None:
        self.findings, self.diagram, self.problem = findings, findings.diagram, problem
        if not has_repairs(self.diagram):
            raise EvidenceError("no fault has a repair cost; give some, as in Repair(seal worn) = 90 min")
        if not isinstance(repaired, Mapping):
            repaired = {name: {} for name in event_names(self.diagram, repaired)}
        self.stages = [Stage({}, self._with_problem(findings.weights))]
        self.repaired: dict[str, Evidence] = {}
        for name, seen in repaired.items():
            event = self.diagram.events[repair_names(self.diagram, [name])[0]]
            if not is_repairable(event) or event.name in findings.forced:
                raise EvidenceError(f"{event.name!r} is no fault that could have been repaired")
            self.repaired[event.name], states = observations(self.diagram, seen.items())
            sizes = {key: subject(self.diagram, key)[1].size for key in states}
            weights = {key: np.eye(sizes[key])[state].tolist() for key, state in states.items()}
            changed = {**self.stages[-1].changed, event.name: event.normal}
            self.stages.append(Stage(changed, self._with_problem(weights)))

    def _with_problem(self, weights: Mapping[Condition, list[float]]) -> dict[Condition, list[float]]:
        if not weights.get(self.problem, [1, 1])[1]:
            raise ImpossibleEvidence(f"the problem is '{self.problem}', but that was seen not to hold")
        return {**weights, self.problem: [0.0, 1.0]}

    def choose_steps(self, tests: Iterable[str] | None, skip: Iterable[str] | str) -> None:
        """Keep the part of the diagram that bears on the problem, and the steps in it."""
        diagram, forced, skipped = self.diagram, self.findings.forced, set()
        for text in [skip] if isinstance(skip, str) else map(str, skip):
            kind, _, name = text.strip().partition(" ")
            if kind.lower() not in ("check", "repair"):
                raise EvidenceError(f"a step to skip is 'check NAME' or 'repair NAME', not {text!r}")
            named = repair_names if kind.lower() == "repair" else event_names
            skipped.add((kind.lower(), named(diagram, name)[0]))
        if tests is None:
            tests = [name for name, event in diagram.events.items() if event.cost]
        names = [name for name in event_names(diagram, tests) if ("check", name) not in skipped]
        kept = diagram.ancestors([*self.repaired, *(key for one in self.stages for key in one.weights)])
        while related := (below(diagram, kept) - kept).intersection(names):
            kept |= diagram.ancestors(related)
        _warn_of_gaps(diagram, kept)
        self.part = diagram.part([name for name in diagram.events if name in kept])
        self.checks = [diagram.events[name] for name in names if name in kept]
        causes = diagram.ancestors([self.problem], forced)
        self.skipped = tuple(sorted(name for kind, name in skipped if kind == "repair" and name in causes))
        self.repairs = [
            event
            for name, event in self.part.events.items()
            if event.repair
            and is_repairable(event)
            and name not in {*forced, *self.repaired}
            and ("repair", name) not in skipped
        ]

    def plan(self, method: str, samples: int, steps: int | None, rng: np.random.Generator) -> Plan:
        search, drawn = self._search(method, samples, rng)
        best = None
        if method != "lookahead" and not search.is_sample:
            with suppress(*[TooLarge] * (method == "auto")), Budget.share(0.5 if method == "auto" else 1):
                best = search.optimal(_PROOF_WORK if method == "auto" else math.inf)
        rows, table = search.replay.start, search.replay
        present = (table.bit & table.wrong[rows] > 0) @ table.weight
        present = (np.where(np.isnan(drawn.present), present, drawn.present) if drawn else present).clip(0, 1)
        helpful = sorted(search.listing(search.root)[0].tolist(), key=lambda at: -present[at])
        simple = sorted(helpful, key=lambda at: -present[at] / search.prices.repair[at])
        node = best or min(
            search.looked_ahead(samples * (_WORK_PER_SAMPLE if drawn else _LISTED_WORK_PER_SAMPLE)),
            search.in_order(simple, search.root),
            key=lambda one: one.cost,
        )
        node = node if steps is None else search.pruned(node, steps)
        costs, solved = np.zeros(len(rows)), np.zeros(len(rows), np.bool_)
        tree = self._tree(search, node, rows, costs, solved)
        weight = table.weight * drawn.held_out if drawn else table.weight
        weight = weight / weight.sum()
        return Plan(
            diagram=self.diagram,
            problem=self.problem,
            evidence=self.findings.evidence,
            repaired=self.repaired,
            tree=tree,
            expected_cost=float(weight @ costs),
            simple_cost=float(weight @ _simple_costs(search, simple)),
            solves=float(1 - weight @ ~solved) if solved.any() else 0.0,
            suspects={self.repairs[at].name: round(float(present[at]), 12) for at in helpful},
            optimal=best is not None and node.cost <= best.cost * (1 + 1e-9),
            error=drawn.error(costs) if drawn else None,
            skipped=self.skipped,
        )

    def _search(self, method: str, samples: int, rng: np.random.Generator) -> tuple[Search, Sample | None]:
        """The search, and the sample that it runs on, unless the worlds are all listed."""
        part, forced = self.part, self.findings.forced
        evaluator = Evaluator(part, {name: state for name, state in forced.items() if name in part.events})
        machine = Worlds(evaluator, [key for stage in self.stages for key in stage.weights])
        every = machine.listed(self.stages, min(_MOST_LISTED, MOST_CELLS // len(part.parameters.values)))
        if every and cells(every[0], broken(machine, every[0], self.repairs)).sum() > MOST_CELLS:
            every = None
        if not every:
            causes = part.ancestors([self.problem], forced)
            self.repairs = [event for event in self.repairs if event.name in causes]
        stakes = {event.name: event.repair or 0.0 for event in self.repairs}
        sampler = None if every or method == "exact" else Sampler(machine, self.stages, stakes)
        first = replace(self.findings, weights=dict(self.stages[0].weights))  # type: ignore[arg-type]
        is_possible = len(every[1]) if every else sampler and sampler.exact is not None
        if not is_possible and evaluator.clash(first.weights):
            raise replace(first, evidence={**first.evidence, self.problem: True}).impossible()
        if every and not len(every[1]):
            raise ImpossibleEvidence(
                f"impossible evidence: '{self.problem}' cannot outlast the repairs, given what was seen"
            )
        drawn = None
        if not every:
            if sampler is None:
                raise TooLarge("there are too many worlds to prove a plan the best", methods=("lookahead",))
            drawn = sample(machine, sampler, self.repairs, 2 * samples, rng, is_first=not self.repaired)
            every = drawn.worlds, drawn.weights
        worlds, weights = every
        for name, state in self.stages[-1].changed.items():
            worlds[variables(part, name)] = state
        table = replay(machine, worlds, weights, self.problem, self.repairs, self.checks, merge=not drawn)
        rows = table.start[~drawn.held_out] if drawn else table.start
        return Search(table, self._prices(), rows, bool(drawn)), drawn

    def _prices(self) -> Prices:
        check = np.array([event.cost or 1.0 for event in self.checks], np.float64)
        position = {event.name: at for at, event in enumerate(self.checks)}
        own = np.array([position.get(event.name, -1) for event in self.repairs], np.int64)
        names = [event.name for event in self.repairs if not event.basic]
        behind, covered = (_behind(self.part, self.problem, one, self.repairs) for one in (position, names))
        covers = np.zeros((len(own), len(own)), np.bool_)
        covers[[not event.basic for event in self.repairs]] = covered
        repair = np.array([event.repair for event in self.repairs], np.float64)
        normal = np.array([event.normal for event in self.checks], np.int64)
        return Prices(repair, np.append(check, np.inf)[own], own, check, normal, behind, covers)

    def _tree(self, search: Search, node: Node, rows: Ints, costs: Floats, solved: Flags) -> Step | Ending:
        """A node in the diagram's words. The worlds of `rows` follow it, and add to `costs` and `solved`."""
        world, move = search.replay.world[rows], node.move
        if move is None:
            order, first = search.ending(node.belief)
            spent, ends = search.followed(rows, order, first)
            costs[world] += spent
            solved[world] = search.replay.gone[ends]
            return Ending(False, tuple((self.repairs[at].name, bool(first[at])) for at in order))
        costs[world] += search.price(move)
        event = (self.checks if move.is_check else self.repairs)[move.at]
        parts, mass, branches = search.split(rows, move), search.mass(rows), []
        if not move.is_check and len(cured := rows[search.replay.gone[search.repaired(rows, move.at)]]):
            solved[search.replay.world[cured]] = True
            branches.append(Branch(plans.GONE, search.mass(cured) / mass, Ending(True)))
        elif not move.is_check and search.is_sample:
            branches.append(Branch(plans.GONE, 0.0, Ending(True)))
        # A sample rules out no result, so each gets a branch.
        every = range(event.size) if move.is_check else [PERSISTS]
        for result in every if search.is_sample else parts:
            some = parts.get(result, rows[:0])
            then = node.branches.get(result) or Node(0.0, search.after(node.belief, move, result, rows[:0]))
            outcome = event.values[result] if move.is_check else plans.PERSISTS
            branches.append(
                Branch(outcome, search.mass(some) / mass, self._tree(search, then, some, costs, solved))
            )
        return Step("check" if move.is_check else "repair", event.name, search.price(move), tuple(branches))


def _behind(diagram: Snapshot, problem: Condition, checks: Collection[str], faults: Sequence[Event]) -> Flags:
    """(checks, faults) Whether every path from the fault to the problem passes the check: its dominators."""
    own = dict(zip(checks, np.eye(len(checks), dtype=np.bool_), strict=True))
    through = {name: own.get(name, np.zeros(len(checks), np.bool_)) for name in events_in(problem)}
    pending = deque(through)
    while pending:
        for cause in diagram.causes[name := pending.popleft()]:
            passed, known = through[name] | own.get(cause, False), through.get(cause)
            if known is None or (known & ~passed).any():
                through[cause] = passed if known is None else known & passed
                pending.append(cause)
    is_cause = np.array([name in through for name in checks], np.bool_)
    found = np.array([through.get(one.name, is_cause) for one in faults], np.bool_)
    return found.reshape(len(faults), len(checks)).T.copy()


def _warn_of_gaps(diagram: Snapshot, kept: Collection[str]) -> None:
    """Of repair costs that do less than their author may think."""
    events, effects = diagram.events, [name for name in kept if not diagram.events[name].basic]
    unused = sorted(name for name in effects if events[name].repair and not is_repairable(events[name]))
    if refused := [name for name in unused if events[name].fault]:
        raise EvidenceError(
            f"the repair of {listed(refused)} cannot be planned: a fault that has causes must be normal "
            "while none of them acts, so false or in its first state; give the repair cost to its causes"
        )
    if unused:
        warn(
            f"the repair cost of {listed(unused)} is not used, since an effect is repaired only if it is "
            f"declared a fault, as in Fault({unused[0]})"
        )
    members = [name for name in effects if (alone := events.get(set_name([name]))) and alone.repair]
    sets = {cause for name in members for cause in diagram.causes[name] if events[cause].basic}
    if shared := sorted(name for name in sets if not events[name].repair):
        warn(
            f"the repair of a member does not end a common cause, so the plan cannot mend {listed(shared)}; "
            f'give it a cost, as in Repair("{shared[0]}") = ...'
        )


def _simple_costs(search: Search, repairs: Sequence[int]) -> Floats:
    """(worlds,) The cost of these repairs in order, leaving out what can no longer help."""
    rows, table = search.replay.start, search.replay
    costs = np.zeros(len(rows))
    for at in repairs:
        if search.is_sample or (table.helps[rows] & table.bit[at][table.world[rows]]).any():
            costs[table.world[rows]] += search.prices.repair[at]
            rows = search.split(rows, Move(False, at)).get(PERSISTS, rows[:0])
    return costs
