"""From conditional probability tables to links."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from ...arrays import Floats
from ...model import Diagram, ModelError
from ...model.diagram import ATTRIBUTES
from ...model.names import fold
from ...model.tables import row_sums, state_tests, strength_of
from .noisy import NoisyMax, recognised
from .variables import Network, Variable

MAX_ROWS = 1_000_000
"""How many combinations of parent states the tables that are not noisy-MAX may have together."""

_ROUNDING = 0.01
"""How far from 1 a row may add up, as in pgmpy. It is then scaled to 1."""
_SMALL = 1000
_NORMAL = {"false", "f", "no", "n", "absent", "normal", "ok", "none", "off", "negative"}


def from_pgmpy(model: Any) -> Diagram:
    """The diagram of a `DiscreteBayesianNetwork`, with the same joint distribution.

    A noisy-OR or noisy-MAX table becomes links from single parents and a leak. Any other is kept
    whole, as by `Diagram.add_table`. States keep their names; a variable is simply true or false if
    its states are False and True, or 0 and 1, or if it is in a `NoisyORCPD`.
    """
    from pgmpy.factors.discrete import NoisyORCPD
    from pgmpy.models import DiscreteBayesianNetwork

    if not isinstance(model, DiscreteBayesianNetwork):
        raise ModelError(f"from_pgmpy takes a DiscreteBayesianNetwork, not {type(model).__name__}")
    cpds = {cpd.variable: cpd for cpd in model.cpds}
    switches = {node for cpd in model.cpds if isinstance(cpd, NoisyORCPD) for node in cpd.variables}
    _distinct(list(model), "the network has two variables")
    for node in model:
        if node not in cpds or set(cpds[node].variables[1:]) != set(model.predecessors(node)):
            raise ModelError(f"the variable {node!r} needs a table over exactly its parents")
    variables = {}
    for node in model:
        cpd = cpds[node]
        table, parents = np.moveaxis(np.array(cpd.values, dtype=np.float64), 0, -1), cpd.variables[1:]
        for axis, parent in enumerate(parents):
            here, there = list(cpd.state_names[parent]), list(cpds[parent].state_names[parent])
            if here == there:
                continue
            if Counter(here) == Counter(there):
                table = table.take([here.index(state) for state in there], axis)
            elif list(range(len(there))) not in (here, there) or len(here) != len(there):
                raise ModelError(f"the table of {node!r} gives {parent!r} the states {here}, not {there}")
        states = list(cpd.state_names[node])
        if node in switches and sorted(map(str, states)) == ["False", "True"]:
            states = [str(state) == "True" for state in states]
        attributes = {kind: value for kind, value in model.nodes[node].items() if kind in ATTRIBUTES}
        variables[str(node)] = Variable(states, [*map(str, parents)], table, attributes)
    for node, cpd in cpds.items():
        if isinstance(cpd, NoisyORCPD) and node in model:
            _keep_strengths(variables[str(node)], cpd.prob_values.tolist(), variables)
    return from_network(Network(variables, model.graph.get("mission_time")))


def _keep_strengths(variable: Variable, strengths: list[float], variables: Mapping[str, Variable]) -> None:
    """Those of a `NoisyORCPD`, if its table is still theirs: making that has rounded the small ones."""
    lists = [variable.states, *(variables[parent].states for parent in variable.parents)]
    if all(set(states) == {False, True} for states in lists):
        pairs = zip(strengths, lists[1:], strict=True)
        rows = [[[1 - p, p] if state else [1.0, 0.0] for state in states] for p, states in pairs]
        given = NoisyMax([variable.states.index(state) for state in (False, True)], [1.0, 0.0], rows)
        if np.allclose(given.table(), variable.table, rtol=0, atol=1e-14):
            variable.definition = given


def from_network(network: Network) -> Diagram:
    diagram, room, variables = Diagram(), MAX_ROWS, network.variables
    diagram.set_mission_time(network.mission_time)
    _scale(variables)
    tests = {name: _declare(diagram, name, variable) for name, variable in variables.items()}
    for name, variable in variables.items():
        own, causes = tests[name], [tests[parent] for parent in variable.parents]
        if not causes:
            prior = own.completed(variable.table[own.order].tolist())
            given = {state: p for state, p in zip(own.states or (), prior, strict=False) if p}
            diagram.add_basic(name, given if own.states else prior[1])
        elif own.noisy:
            _add_noisy(diagram, name, own, variable.parents, causes)
        else:
            room -= variable.table.size // len(variable.states)
            if room < 0:
                raise ModelError(f"with that of {name!r}, the tables have more than {MAX_ROWS:,} rows")
            diagram.add_table(name, variable.parents, _arranged(variable.table, [*causes, own]))
    _add_normals(diagram, variables, tests)
    diagram.validate()
    return diagram


def _arranged(table: Floats, axes: list["_Declared"]) -> Floats:
    """With the states of each axis as the diagram has them."""
    for axis, one in enumerate(axes):
        if len(one.order) == 1:
            # The second state that the diagram adds never holds, so any row will do for it.
            table = np.concatenate([table, table * (axis < len(axes) - 1)], axis)
        elif one.order != sorted(one.order):
            table = table.take(one.order, axis)
    return table


def _add_noisy(
    diagram: Diagram, name: str, own: "_Declared", parents: Sequence[str], causes: list["_Declared"]
) -> None:
    assert own.noisy
    links = [
        (test, rows[at])
        for parent, cause, rows in zip(parents, causes, own.noisy.rows, strict=True)
        for test, at in zip(state_tests(parent, cause.states), cause.order, strict=False)
        if any(rows[at][1:])
    ]
    for test, row in links:
        diagram.add_link(test, name, strength_of(own.states, own.completed(row)))
    if any(own.noisy.leak[1:]) or not links:
        diagram.add_leak(name, strength_of(own.states, own.completed(own.noisy.leak)))


def _add_normals(
    diagram: Diagram, variables: Mapping[str, Variable], declared: Mapping[str, "_Declared"]
) -> None:
    """Unless the network says, a variable is normal in its likeliest state given normal parents."""
    try:
        order = list(TopologicalSorter({name: one.parents for name, one in variables.items()}).static_order())
    except CycleError as error:
        raise ModelError(
            f"the variables {', '.join(error.args[1][1:21])} form a loop; a network has none"
        ) from None
    normal: dict[str, int] = {}
    for name in order:
        variable, own = variables[name], declared[name]
        states, given = [*map(str, variable.states)], variable.attributes.get("normal")
        parents, table = [normal[parent] for parent in variable.parents], variable.definition
        row = (table.given(parents) if isinstance(table, NoisyMax) else table[tuple(parents)]).tolist()
        normal[name] = max(own.order, key=row.__getitem__) if own.states else own.order[0]
        if given is not None:
            if str(given) not in states:
                raise ModelError(f"{name!r} has no state {given!r} to be normal in")
            normal[name] = states.index(str(given))
        # For a root, a likeliest state that the file does not list first stays a guess, which the lint
        # reports.
        if given is not None or (normal[name] != own.order[0] and (variable.parents or not normal[name])):
            diagram.add_normal(
                name, states[normal[name]] if own.states else bool(variable.states[normal[name]])
            )


@dataclass
class _Declared:
    order: list[int]
    """The network's number of each state, in the diagram's order."""
    states: list[str] | None
    noisy: NoisyMax | None

    def completed(self, probabilities: list[float]) -> list[float]:
        """An event has two states or more, where a variable may have one."""
        return probabilities + [0.0] * (len(probabilities) == 1)


def _declare(diagram: Diagram, name: str, variable: Variable) -> _Declared:
    """Add the event. Its lowest state comes first, since that is what holds when no link fires."""
    names = _distinct(variable.states, f"{name!r} has two states")
    is_switch = len(names) == 2 and set(variable.states) == {False, True}
    order = list(range(len(names)))
    if isinstance(noisy := variable.definition, NoisyMax):
        noisy.leak = _scaled(name, np.array(noisy.leak)).tolist()
        noisy.rows = [_scaled(name, np.array(rows)).tolist() for rows in noisy.rows]
        order, is_switch = noisy.order, is_switch and not variable.states[noisy.order[0]]
        found: NoisyMax | None = noisy
    else:
        orders = _orders(variable, names, is_switch)
        tried = orders if variable.parents else []
        found = next(filter(None, (recognised(noisy, one) for one in tried)), None)
        order = found.order if found else orders[0]
        # A strength near 1 would lose the digits of a tiny probability of false.
        is_switch = is_switch and not (((false := noisy[..., order[0]]) > 0) & (false < 1e-9)).any()
    diagram.add_basic(name)
    if attributes := {kind: value for kind, value in variable.attributes.items() if kind != "normal"}:
        diagram.add_attributes(name, attributes)
    if is_switch:
        return _Declared(order, None, found)
    states = [names[at] for at in order] + [f"not {names[0]}"] * (len(names) == 1)
    diagram.add_states(name, states)
    return _Declared(order, states, found)


def _orders(variable: Variable, names: list[str], is_switch: bool) -> list[list[int]]:
    """The orders that the states may take: the usual one, and any other in which to look for a noisy-MAX."""
    order = list(range(len(names)))
    if is_switch:
        return [sorted(order, key=lambda at: bool(variable.states[at]))]
    normal = next((at for at in order if fold(names[at]) in _NORMAL), None)
    if normal is not None and (len(names) == 2 or not variable.parents):
        return [sorted(order, key=lambda at: at != normal)]
    return [order, order[::-1]] if variable.parents[1:] and normal != 0 else [order]


def _scale(variables: Mapping[str, Variable]) -> None:
    """Make each row add up to 1. Small tables of one width go together, since each call of NumPy is dear."""
    groups: dict[object, list[tuple[str, Floats]]] = {}
    for name, variable in variables.items():
        if not isinstance(table := variable.definition, NoisyMax):
            groups.setdefault(table.shape[-1] if table.size < _SMALL else name, []).append((name, table))
    for group in groups.values():
        rows = [table.reshape(-1, table.shape[-1]) for _, table in group]
        try:
            scaled = _scaled(group[0][0], np.concatenate(rows) if rows[1:] else rows[0])
        except ModelError:
            for name, table in group:  # to name the table at fault
                _scaled(name, table)
            raise
        for (name, table), (start, stop) in zip(
            group, pairwise([0, *accumulate(map(len, rows))]), strict=True
        ):
            variables[name].definition = scaled[start:stop].reshape(table.shape)


def _scaled(name: str, table: Floats) -> Floats:
    totals = row_sums(table).reshape(*table.shape[:-1], 1)
    if not table.min() >= 0:
        raise ModelError(f"the table of {name!r} holds {table[~(table >= 0)][0]}, which is no probability")
    errors = abs(totals - 1)
    if (worst := errors.max()) > _ROUNDING + 1e-9:
        raise ModelError(f"a row of the table of {name!r} adds up to {totals.flat[errors.argmax()]:g}, not 1")
    return np.minimum(table / np.where(errors > 2.3e-16, totals, 1) if worst > 2.3e-16 else table, 1)


def _distinct(things: Sequence[Hashable], what: str) -> list[str]:
    names = [str(thing) for thing in things]
    if len(set(names)) < len(names):
        raise ModelError(f"{what} named {Counter(names).most_common(1)[0][0]!r}")
    return names
