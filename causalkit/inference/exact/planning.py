"""Choosing how a query will be answered, before any table is allocated. The cheap ways are tried first."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ...arrays import Ints
from ...collector import collector_paused
from ...model import TooLarge
from .. import speeds
from ..bdd.builder import BYTES_PER_NODE
from ..bdd.orders import ORDERS
from ..budget import Budget
from ..circuit import FALSE, NO_OUTCOME, TRUE, Circuit, upstream
from ..problem import LONGEST
from ..simplify import VIEW, Net, restructure, simplify
from .annealing import Annealing
from .decision import Compiler
from .elimination import Elimination, wanted_factors
from .factors import Codes, factorise
from .plans import Plan
from .probes import Probes, causes_of
from .slicing import Sliced
from .strategy import Part, Strategy, bytes_text, first_bits
from .subsets import Subsets

_CHEAP = 0.2
"""The estimated seconds below which only one join tree is tried."""
_DENSE = 0.02
"""Those above which a loop is also tried as a sum over subsets."""
_FIRST_SEARCH, _LONG_SEARCH, _MOST_PLANNING = 0.06, 10.0, 15.0
_HOPELESS = 1e5
_WITHIN_REACH = 20
"""By how much a long search may hope to cut the cost."""
_FIRST_NODES, _MOST_NODES = 3_000_000, 40_000_000
_NEARLY_BUILT = 0.9
_MOST_EDGES = 30_000
"""A wide net larger than this is not tried as a decision diagram."""


@collector_paused()
def plan(
    circuit: Circuit,
    weighed: Ints,
    targets: Ints,
    known: Mapping[int, bool] | None = None,
    ratios: bool = False,
    *,
    runs: float = 1,
    seconds: float = LONGEST,
) -> Plan:
    """Plan for the marginals of `targets` under any weights on `weighed`, in the worlds that fit `known`.

    `runs` is how often it should run. Raises TooLarge if a run would take over `seconds`, or the memory.
    At the deadline of the budget, the best plan so far is taken.
    """
    empty = Plan(circuit, np.asarray(weighed), np.asarray(targets), dict(known or {}), ratios, ())
    parts = _Planner(empty, runs, seconds).parts()
    for part in parts:
        part.strategy.prepare()
    return replace(empty, parts=tuple(parts))


@dataclass
class _Trial:
    """The work done so far for some of the targets, which are listed by position."""

    net: Net
    targets: dict[int, int]
    search: Annealing


class _Planner:
    def __init__(self, query: Plan, runs: float, seconds: float) -> None:
        self.query, self.runs, self.seconds = query, runs, seconds
        self.circuit, self.weighed = query.circuit, query.weighed.tolist()
        self.codes = Codes.of(len(self.circuit.probability), len(self.weighed), len(query.targets))
        self.budget = Budget.current()
        self.best: list[Part] = []
        self.needs = "too many variables in one table"

    @property
    def estimated_cost(self) -> float:
        """The most that another way may take, over all the runs, and be of use."""
        return self.total(self.best) if self.best else self.runs * self.seconds

    def total(self, parts: list[Part]) -> float:
        return self.runs * sum(part.strategy.seconds for part in parts)

    def parts(self) -> list[Part]:
        whole = self.trial(dict(enumerate(self.query.targets.tolist())))
        self.offer(self.eliminate(whole))
        if self.estimated_cost > _DENSE or not self.best:
            dense = Subsets.of(whole.net, self.weighed, whole.targets, self.codes, self.query.ratios)
            self.offer(self.fitting(dense, whole) if dense else [])
        if self.estimated_cost > _CHEAP or not self.best:
            self.offer(self.apart(whole))
        edges = len(whole.search.factors.first_entry)
        worth_a_try = (
            edges < _MOST_EDGES and self.estimated_cost > _CHEAP * self.runs + 3 * speeds.PLANNING * edges
        )
        # The fixed point of a loop makes many more nodes than it keeps.
        is_looped = any(node.loop for node in whole.net.nodes.values())
        first = int(min(_FIRST_NODES, self.estimated_cost / speeds.NODE_BUILT / (30 if is_looped else 1)))
        built = self.decide(whole, first) if worth_a_try else {}
        if whole.search.estimated_cost < _WITHIN_REACH * self.estimated_cost and self.estimated_cost > _CHEAP:
            whole.search.improve(min(_LONG_SEARCH, self.estimated_cost / 10))
            self.offer(self.eliminate(whole))
        if (
            built
            and max(built.values()) > _NEARLY_BUILT
            and self.estimated_cost > 2 * _FIRST_NODES * speeds.NODE_BUILT
        ):
            self.decide(whole, _MOST_NODES, [max(built, key=built.__getitem__)])
        if not self.best:
            raise TooLarge(
                f"an exact answer needs {self.needs}, "
                f"and the limits are {bytes_text(self.budget.memory)} and "
                f"{self.seconds:.3g} s{'' if self.budget.left else ', and the time to plan ran out'}; "
                "try fewer targets, more evidence",
                methods=("gibbs", "approx"),
            )
        return self.best

    def offer(self, parts: list[Part]) -> None:
        if parts and self.total(parts) < self.estimated_cost:
            self.best = parts

    def trial(self, targets: dict[int, int], seconds: float = _FIRST_SEARCH) -> _Trial:
        net = simplify(
            self.circuit, [*self.weighed, *targets.values()], self.query.known, not self.query.ratios
        )
        targets = {position: node for position, node in targets.items() if net.literal[node] != FALSE}
        search = Annealing(factorise(net, self.weighed, targets, self.codes), self.runs)
        if search.estimated_cost > speeds.PLANNING * len(search.factors.first_entry) and restructure(net):
            other = Annealing(factorise(net, self.weighed, targets, self.codes), self.runs)
            if not other.estimated_cost < 4 * search.estimated_cost:  # one order of each is a poor guide
                self.first_search(search, seconds)
                self.first_search(other, seconds)
            search = other if other.estimated_cost < 4 * search.estimated_cost else search
        self.first_search(search, seconds)
        return _Trial(net, targets, search)

    def first_search(self, search: Annealing, seconds: float) -> None:
        allowed = self.runs * self.seconds
        # It seldom gains more than a few powers of ten.
        seconds /= 1 if search.estimated_cost < _HOPELESS * allowed else 4
        search.improve(min(seconds * max(1, len(search.factors.first_entry) / 3000), allowed / 10))

    def eliminate(self, trial: _Trial) -> list[Part]:
        tree, factors = trial.search.best, trial.search.factors
        if tree is None:
            return []
        self.needs = f"about 10^{math.log10(tree.cost):.0f} operations"
        strategy = Elimination.along(tree, factors, wanted_factors(factors, self.codes, self.query.ratios))
        found = self.fitting(strategy, trial) if strategy else []
        if found or self.query.ratios or trial.search.estimated_cost > 2 * self.estimated_cost:
            return found
        sliced = Sliced.within(self.budget.memory, tree, factors, self.codes)
        return self.fitting(sliced, trial) if sliced else []

    def fitting(self, strategy: Strategy, trial: _Trial) -> list[Part]:
        memory = strategy.memory(first_bits(strategy))
        self.needs = f"{bytes_text(memory)} and about {strategy.seconds:.2g} s"
        return (
            [Part(strategy, np.array(list(trial.targets), dtype=np.int64))]
            if memory <= self.budget.memory
            else []
        )

    def apart(self, whole: _Trial) -> list[Part]:
        """Targets that no evidence depends on widen the tree for nothing: take them a few at a time."""
        above = upstream(self.circuit, [*self.weighed, *self.query.known])
        later = {at: node for at, node in whole.targets.items() if not self.is_cheap(node, above, whole.net)}
        if len(later) < 2 - above.any() or not self.budget.left:
            return []
        first = self.trial({at: node for at, node in whole.targets.items() if at not in later})
        parts = self.eliminate(first)
        if not parts:
            return []
        parts += self.probe(later, above)
        # The deepest go first, so that a hopeless one is met early.
        depth = np.argsort(self.circuit.blocks[0]).tolist()
        pending = sorted(later.items(), key=lambda item: depth[item[1]])
        planned, size = 0.0, 1
        while pending:
            trial = self.trial(dict(pending[-size:]), _FIRST_SEARCH if size == 1 else 0)
            planning = speeds.PLANNING * (len(trial.search.factors.first_entry) + 200)
            planned += planning
            if size > 1 and trial.search.estimated_cost > 4 * (planning + first.search.estimated_cost):
                size = (size + 1) // 2
                continue
            found = self.eliminate(trial)
            parts += found
            del pending[-size:]
            if (
                not (found and self.budget.left)
                or planned > _MOST_PLANNING
                or planned + self.total(parts) > self.estimated_cost
            ):
                return []
            size += (
                (size + 3) // 4
                if trial.search.estimated_cost < planning + 2 * first.search.estimated_cost
                else 0
            )
        return parts

    def is_cheap(self, target: int, above: NDArray[np.bool_], net: Net) -> bool:
        """Whether a target adds nothing to the tables that the evidence needs."""
        node = net.nodes.get(net.literal[target] >> 1)
        if node and node.threshold == VIEW:
            node = net.nodes[node.edges[0][0] >> 1]
        return bool(above[target]) or node is None or all(cause == TRUE for cause, _ in node.edges)

    def probe(self, later: dict[int, int], above: NDArray[np.bool_]) -> list[Part]:
        """Take out of `later` the ORs of basic events and of what the evidence depends on."""
        if not self.query.known:
            return []
        circuit = self.circuit
        simple = np.ones(circuit.size, dtype=np.bool_)
        simple[circuit.target[circuit.literal != TRUE]] = False
        simple |= above
        fits = circuit.threshold == 1
        plain = (circuit.outcome == NO_OUTCOME) | np.isin(circuit.outcome - 1, circuit.binary)
        fits[circuit.target[~(simple[circuit.literal >> 1] & plain)]] = False
        symptoms = {position: node for position, node in later.items() if fits[node]}
        if not symptoms:
            return []
        weighed = np.concatenate([self.query.weighed, causes_of(circuit, list(symptoms.values()))]).astype(
            np.int64
        )
        none, runs = np.zeros(0, dtype=np.int64), self.runs * len(symptoms)
        try:
            shared = plan(
                circuit, weighed, none, self.query.known, runs=runs, seconds=self.estimated_cost / runs
            )
        except TooLarge:
            return []
        if any(part.strategy.signed for part in shared.parts):
            return []
        for position in symptoms:
            del later[position]
        return [Part(Probes(shared, list(symptoms.values()), self.codes), np.array(list(symptoms)))]

    def decide(self, trial: _Trial, most: int, orders: Sequence[str] = ()) -> dict[str, float]:
        """Try a decision diagram in each order. Returns the share that each built, if none finished."""
        most = int(
            min(most, self.estimated_cost / speeds.NODE_BUILT / 3, self.budget.memory / BYTES_PER_NODE / 1.5)
        )
        built: dict[str, float] = {}
        for order in orders or ORDERS:
            if not self.budget.left:
                return {}
            compiler = Compiler(trial.net, self.circuit, self.weighed, self.codes, order)
            if found := compiler.compile(trial.targets, most, self.query.ratios):
                self.offer([Part(found, np.array(list(trial.targets), dtype=np.int64))])
                return {}
            built[order] = compiler.share
        return built
