"""A diagram as a Graphviz graph."""

import html
import textwrap
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

import graphviz

from ..data.cells import read_state
from ..inference import Posterior
from ..model import (
    And,
    AtLeast,
    BaseDiagram,
    CausalKitError,
    Compare,
    Condition,
    Event,
    Gate,
    Link,
    Not,
    Or,
    Xor,
    checked_diagram,
)
from ..model.conditions import event_of, events_in
from ..model.names import Names
from ..model.notebook import Shown
from ..model.readings import pushes_of
from . import text

INK, FAINT, EVIDENCE, LOOP = "#1f2933", "#52606d", "#1237a8", "#7c3aed"
_SHADES = ((255, 255, 255), (254, 232, 170), (250, 152, 122))
"""The fill at probability 0, 1/4 and 1. Dark text stays legible on all of them."""
_GATES = {And: "cds", Or: "diamond", Xor: "hexagon", Not: "circle", AtLeast: "octagon"}
_FONT = "Helvetica"
_MOST_STATES = 8
_LINE = 48
LAYERED_EDGES = 300
_CLUSTERED = 4
"""Springs draw no clusters, so a diagram with groups stays in layers to this many times as many edges."""
_LOOPED = {"color": LOOP, "penwidth": "1.5"}
_FEW_LOOPED = 24
_SPRING_NODES = 700
_DESCRIPTION = 30
_SUMMARY = 3
"""A collapsed group names this many of its alarms, and of its faults."""

Collapse: TypeAlias = Iterable[str] | str | bool
"""The groups to draw as one node each; True for all of them."""


def to_graphviz(
    diagram: BaseDiagram, posterior: Posterior | None = None, *, collapse: Collapse = ()
) -> graphviz.Digraph:
    """Boxes for basic events, ellipses for intermediate ones, dark shapes for gates, strengths on links.

    With a posterior, its events are shaded by probability and its evidence is marked. The diagram may
    be a part of the one that was queried, such as `relevant` gives. Each group is a cluster, or one node if
    `collapse` names it or is True.
    """
    _check(diagram, posterior)
    return Sketch(diagram, posterior, collapse).graph


class Picture(Shown, graphviz.Digraph):  # type: ignore[misc]
    """A Digraph that a notebook can show where no `dot` program is installed."""


class Sketch:
    """Builds `graph`. Nodes go by number, since DOT reads a colon in a name as a port."""

    def __init__(self, diagram: BaseDiagram, posterior: Posterior | None, collapse: Collapse) -> None:
        collapsed = _collapsed(diagram, posterior, collapse)
        self._posterior, self._events = posterior, diagram.events
        self._number: dict[Any, int] = {name: index for index, name in enumerate(diagram.events)}
        helpers = {
            name: event.part_of for name, event in diagram.events.items() if event.part_of in self._number
        }
        self._helpers = helpers
        """The events that stand for the two sides of a reading, and are drawn as that reading."""
        groups = diagram.groups
        self._hidden = {name for group in collapsed for name in groups[group]}
        self._number |= {
            name: self._number[groups[group][0]] for group in collapsed for name in groups[group]
        }
        self._number |= {name: self._number[reading] for name, reading in helpers.items()}
        self._hidden |= {name for name, reading in helpers.items() if reading in self._hidden}
        self._merged: dict[tuple[int, int], bool] = {}
        """The arrows into and out of collapsed groups, and whether each is part of a loop."""
        self._clusters = {
            group: _cluster(at, group) for at, group in enumerate(groups) if group not in collapsed
        }
        self._units = {name: f" {event.unit}" for name, event in diagram.events.items() if event.unit}
        self._mission = text.mission(diagram)
        self._gates: dict[Gate, int] = {}
        self._loop = {name: index for index, loop in enumerate(diagram.loops) for name in loop}
        self._marks = _marks(posterior) if posterior is not None else {}
        self._nodes = len(self._number)
        self._edges: list[tuple[int, int, list[str], dict[str, str | None]]] = []
        self.graph = Picture(
            "diagram",
            graph_attr={
                "rankdir": "LR",
                "nodesep": "0.22",
                "ranksep": "0.25",
                "pad": "0.15",
                "fontname": _FONT,
            },
            node_attr={
                "fontname": _FONT,
                "fontsize": "12",
                "fontcolor": INK,
                "color": FAINT,
                "style": "filled",
            },
            edge_attr={
                "fontname": _FONT,
                "fontsize": "10",
                "fontcolor": FAINT,
                "color": "#7b8794",
                "arrowsize": "0.7",
            },
        )
        links = sorted(
            (link for own in diagram.snapshot.plain_into.values() for link in own), key=lambda link: link.id
        )
        leaks: dict[str, list[str]] = defaultdict(list)
        for link in (link for link in links if link.cause is None):
            leaks[helpers.get(link.effect, link.effect)] += _leak_lines(self._events[link.effect], link)
        for event in diagram.events.values():
            if event.name not in self._hidden and event.name not in helpers:
                self._event(event, leaks[event.name])
        for group in (group for group in groups if group in collapsed):
            self._group(group, [self._events[name] for name in groups[group] if name not in helpers])
        for link in links:
            self._link(link)
        for name, table in diagram.snapshot.tables.items():
            for parent in table.parents:
                self._link(Link(parent, name, 1.0), ["table"])
        self._edges += [(*ends, [], {**_LOOPED} if looped else {}) for ends, looped in self._merged.items()]
        self._caption()
        if springs := self._needs_springs():
            self._spread_out()
        for cluster in self._clusters.values():
            if springs:
                cluster.name = None
            self.graph.subgraph(cluster)
        self._arrows(springs)

    def _needs_springs(self) -> bool:
        looped = sum(style.get("color") == LOOP for *_, style in self._edges)
        is_mesh = looped > max(_FEW_LOOPED, len(self._edges) / 2) and not self._clusters
        return len(self._edges) > self._most_layered() or is_mesh

    def _most_layered(self) -> int:
        return LAYERED_EDGES * (_CLUSTERED if self._clusters else 1)

    def _arrows(self, springs: bool) -> None:
        # Springs would put the labels of two opposite links on the same spot, so those go by the arrowheads.
        for tail, head, lines, style in self._edges:
            label = f"<{'<BR/>'.join(map(_line, lines))}>" if lines else None
            self.graph.edge(f"n{tail}", f"n{head}", **{"headlabel" if springs else "label": label}, **style)

    def _spread_out(self) -> None:
        """Springs in place of layers, which can take minutes for many links and tangle a mesh of loops."""
        graph = self.graph
        graph.engine = "neato" if self._nodes <= _SPRING_NODES else "sfdp"
        graph.graph_attr.update(layout=graph.engine, overlap="vpsc", sep="+8", outputorder="edgesfirst")
        graph.graph_attr.update(mode="sgd", K="1.7")
        graph.edge_attr.update(len="2", labeldistance="2.6", labelangle="32", labelfontsize="9")
        if len(self._edges) <= LAYERED_EDGES:
            graph.graph_attr.update(splines="true", sep="+30", esep="+4")

    def _event(self, event: Event, leak: list[str]) -> None:
        posterior, marks = self._posterior, self._marks.get(event.name, [])
        fixed = posterior is not None and (event.name in posterior.evidence or event.name in posterior.do)
        lines = [
            _line(part) for part in textwrap.wrap(text.printable(event.name), _LINE, break_on_hyphens=False)
        ]
        described = textwrap.wrap(event.description, _DESCRIPTION, max_lines=3, placeholder=" ...")
        lines += [_line(part, FAINT, 9) for part in described]
        if posterior is not None and event.name in posterior and not fixed:
            lines += _belief_lines(list(text.beliefs(posterior, event.name).values()))
        elif not fixed:
            lines += [_line(line, FAINT, 10) for line in _few(_model_lines(event, leak))]
        lines += [_line(mark, EVIDENCE, 10, bold=True) for mark in marks]
        style = (
            {"shape": "box", "margin": "0.12,0.06"}
            if event.basic
            else {"shape": "ellipse", "margin": "0.03,0.02"}
        )
        if event.context:
            style["style"] = "filled,rounded"
        if marks:
            style |= {"color": EVIDENCE, "penwidth": "2.5", "style": "filled" if fixed else "filled,dashed"}
        self._clusters.get(event.group, self.graph).node(
            f"n{self._number[event.name]}",
            f"<{'<BR/>'.join(lines)}>",
            fillcolor=shade(_abnormal(posterior, event)),
            **style,
        )

    def _group(self, group: str, members: list[Event]) -> None:
        """One node, which names what is seen to be abnormal in the group, and its likeliest faults."""
        posterior = self._posterior
        lines = [_line(group, INK, 12, bold=True), _line(text.counted(len(members), "event"), FAINT)]
        abnormal = {event.name: _abnormal(posterior, event) for event in members}
        seen = []
        if posterior is not None:
            fixed = {**posterior.evidence, **posterior.do}
            seen = [text.finding(name, fixed[name]) for name in abnormal if name in fixed and abnormal[name]]
            faults = [one.name for one in members if one.role == "fault" and one.name not in fixed]
            faults = sorted((name for name in faults if name in posterior), key=lambda name: -abnormal[name])
            about = "" if posterior.method == "exact" else "about "
            lines += [
                _line(f"{name}: {about}{text.chance(abnormal[name], 3)}", INK)
                for at, name in enumerate(faults[:_SUMMARY])
                if not at or abnormal[name] >= 0.01
            ]
            lines += [_line(line, EVIDENCE, bold=True) for line in _few(seen, _SUMMARY)]
        self.graph.node(
            f"n{self._number[members[0].name]}",
            f"<{'<BR/>'.join(lines)}>",
            shape="box3d",
            margin="0.16,0.1",
            fillcolor=shade(max(abnormal.values())),
            **({"color": EVIDENCE, "penwidth": "2.5"} if seen else {}),
        )

    def _merge(self, cause: str, head: int, effect: str) -> None:
        """One bare arrow stands for all the links between the same two nodes."""
        if (ends := (self._number[cause], head))[0] != head:
            self._merged[ends] = self._merged.get(ends, False) or self._in_loop(cause, effect)

    def _link(self, link: Link, words: Iterable[str] = ()) -> None:
        if link.cause is None or not self._helpers.keys().isdisjoint(events_in(link.cause)):
            return
        if link.effect in self._hidden:
            for cause in events_in(link.cause):
                self._merge(cause, self._number[link.effect], link.effect)
            return
        if self._events[link.effect].cuts and isinstance(link.strength, Mapping):
            lines = _few(_push_lines(self._events[link.effect], link))
        elif isinstance(link.strength, Mapping):
            lines = _few([f"{state} {strength:.4g}" for state, strength in link.strength.items() if strength])
        else:
            lines = [*words] if link.strength == 1 else [text.chance(link.strength)]
        cut = (
            self._posterior is not None and self._helpers.get(link.effect, link.effect) in self._posterior.do
        )
        self._edge(link.cause, self._number[link.effect], link.effect, lines, "dotted" if cut else None)

    def _edge(
        self, cause: Condition, head: int, effect: str, lines: list[str], style: str | None = None
    ) -> None:
        if not isinstance(cause, Gate) and event_of(cause) in self._hidden:
            return self._merge(event_of(cause), head, effect)
        if isinstance(cause, Compare):
            lines = [str(cause).removeprefix(f"{cause.event} ") + self._units.get(cause.event, ""), *lines]
        tail = self._gate(cause, effect) if isinstance(cause, Gate) else self._number[event_of(cause)]
        looped = _LOOPED if self._in_loop(cause, effect) else {}
        self._edges.append((tail, head, lines, {"style": style, **looped}))

    def _gate(self, gate: Gate, effect: str) -> int:
        if gate in self._gates:
            return self._gates[gate]
        number, self._nodes = self._nodes, self._nodes + 1
        label = (
            f"{gate.k} of {len(gate.inputs)}" if isinstance(gate, AtLeast) else type(gate).__name__.upper()
        )
        self._gate_node(number, gate, label, self._events[effect].group)
        for item in gate.inputs:
            self._edge(item, number, effect, [])
        self._gates[gate] = number
        return number

    def _gate_node(self, number: int, gate: Gate, label: str, group: str) -> None:
        self._clusters.get(group, self.graph).node(
            f"n{number}",
            label,
            shape=_GATES[type(gate)],
            fillcolor=FAINT,
            fontcolor="white",
            fontsize="10",
            fixedsize="true",
            width="0.48" if isinstance(gate, Not) else f"{max(0.62, 0.11 * len(label)):.2f}",
            height="0.48",
        )

    def _in_loop(self, cause: Condition, effect: str) -> bool:
        if effect not in self._loop:
            return False
        if isinstance(cause, Gate):
            return any(self._in_loop(item, effect) for item in cause.inputs)
        return self._loop.get(event_of(cause)) == self._loop[effect]

    def _caption(self) -> None:
        posterior = self._posterior
        lines = [_line("Purple links form a feedback loop.", LOOP, 10)] if self._loop else []
        lines += [_line(f"{heading}: {line}.", FAINT, 10) for heading, line in self._mission]
        if posterior is not None:
            said = [
                "Figures: probability. Shading: that of being abnormal. "
                f"Method: {text.method_text(posterior)}."
            ]
            # Evidence that has no node of its own would otherwise be missing from the picture.
            for heading, given, words in [
                ("Also observed", posterior.evidence, text.findings),
                ("Also set", posterior.do, text.findings),
                ("Also weighed", posterior.likelihood, text.weights),
            ]:
                apart = {key: value for key, value in given.items() if key not in self._number}
                said += [f"{heading}: {words(apart)}"] if apart else []
            said += [f"Source: {part.note}" for part in posterior.contributions]
            lines += [
                _line(part, FAINT, 10) for line in said for part in textwrap.wrap(line, 140, max_lines=3)
            ]
        if lines:
            left = '<BR ALIGN="LEFT"/>'
            self.graph.graph_attr.update(label=f"<{left.join(lines)}{left}>", labeljust="l")


def _cluster(number: int, group: str) -> graphviz.Digraph:
    style = {"style": "filled,rounded", "fillcolor": "#f3f5f8", "color": "#c3ccd6", "labeljust": "l"}
    label = f"<{_line(group, FAINT, 13, bold=True)}>"
    return graphviz.Digraph(f"cluster_{number}", graph_attr={"label": label, **style})


def _collapsed(diagram: BaseDiagram, posterior: Posterior | None, collapse: Collapse) -> set[str]:
    """A part of a diagram may lack some groups of the whole."""
    groups = diagram.groups
    if isinstance(collapse, bool) and not collapse:
        return set()
    known = Names(groups if posterior is None else groups | posterior.diagram.groups)
    if collapse and not groups and (posterior is None or not posterior.diagram.groups):
        raise CausalKitError("the diagram has no groups to collapse; declare them with Group(name) = ...")
    found = set()
    for name in (
        groups if isinstance(collapse, bool) else [collapse] if isinstance(collapse, str) else collapse
    ):
        if (group := known.find(str(name))) is None:
            raise CausalKitError(f"the diagram has no group {name!r}{known.hint(str(name))}")
        found.add(group)
    return found & groups.keys()


def shade(probability: float) -> str:
    """Faults are rare, so the scale is the square root: 0.05 already shows."""
    position = 2 * max(probability, 0.0) ** 0.5
    step = min(int(position), 1)
    pairs = zip(_SHADES[step], _SHADES[step + 1], strict=True)
    return "#" + "".join(f"{round(low + (high - low) * (position - step)):02x}" for low, high in pairs)


def _check(diagram: BaseDiagram, posterior: Posterior | None) -> None:
    checked_diagram(diagram)
    if posterior is None:
        return
    if not isinstance(posterior, Posterior):
        raise CausalKitError(
            f"shade by a query's result or a diagnosis's .posterior, not by a {type(posterior).__name__}"
        )
    if diagram.events and diagram.events.keys().isdisjoint(posterior.diagram.events):
        raise CausalKitError("the posterior comes from another diagram: they have no event in common")


def _marks(posterior: Posterior) -> dict[Any, list[str]]:
    marks = defaultdict(list)
    for word, given in (("observed", posterior.evidence), ("set", posterior.do)):
        for key, value in given.items():
            event, is_number = posterior.diagram.events.get(key), isinstance(value, int | float)
            unit = event.unit if event and is_number else ""
            marks[key].append(f"{word}: {text.value_text(value)} {unit}".rstrip())
    sources = (
        ("source", part.likelihood) for part in posterior.contributions if text.is_plain(part.likelihood)
    )
    for word, given in (("likelihood", posterior.likelihood), *sources):
        for key, value in given.items():
            weight = "" if isinstance(value, Mapping) else f" {text.weight_text(value)}"
            marks[posterior.diagram.find(key)].append(word + weight)
    return marks


def _abnormal(posterior: Posterior | None, event: Event) -> float:
    if posterior is None or event.role == "context":
        return 0.0
    if event.name in posterior:
        return posterior.abnormal(event.name)
    value = posterior.do.get(event.name, posterior.evidence.get(event.name))
    return float(value is not None and read_state(event, value)[0] != event.normal)


def _model_lines(event: Event, leak: list[str]) -> list[str]:
    states = event.states or ()
    if event.prior and states:
        return [f"{state}: prior {text.chance(p)}" for state, p in zip(states, event.prior, strict=True)]
    if event.prior:
        return [f"prior {text.chance(event.prior[1])}"]
    return [*([] if event.cuts and not event.basic else states), *leak]


def _leak_lines(event: Event, leak: Link) -> list[str]:
    if event.cuts:
        return [f"leak {line}" for line in _push_lines(event, leak)]
    return [f"leak {text.chance(sum(event.outcomes(leak.strength)[1:]))}"]


def _push_lines(reading: Event, link: Link) -> list[str]:
    """The chance that a link takes a reading past each threshold, as a rule gives it."""
    pushes = pushes_of(reading, reading.outcomes(link.strength), link).items()
    unit = f" {reading.unit}".rstrip()
    return [f"{str(test).removeprefix(f'{test.event} ')}{unit}: {text.chance(p)}" for test, p in pushes]


def _belief_lines(beliefs: list[text.Belief]) -> list[str]:
    if len(beliefs) == 1:
        ((state, mean, span),) = beliefs
        return [
            _line(f"{state}: " * bool(state) + text.chance(mean, 3), INK, 12, bold=True),
            *([_line(text.span(span, 3), INK)] if span else []),
        ]
    likeliest = sorted(beliefs, key=lambda belief: -belief.mean)[:_MOST_STATES]
    lines = [
        f"{state}: {text.chance(mean, 3)}" + (f" {text.span(span, 3)}" if span else "")
        for state, mean, span in beliefs
        if (state, mean, span) in likeliest
    ]
    lines += [f"and {len(beliefs) - len(lines)} more"] * (len(beliefs) > len(lines))
    return [_line(line, INK) for line in lines]


def _few(lines: list[str], most: int = _MOST_STATES) -> list[str]:
    extra = len(lines) - most
    return [*lines[:most], f"and {extra} more"] if extra > 1 else lines


def _line(line: str, colour: str | None = None, size: int = 10, bold: bool = False) -> str:
    """One line of an HTML-like label. Graphviz reads backslashes even there."""
    line = html.escape(text.printable(line).replace("\\", "\\\\"), quote=False)
    line = f"<B>{line}</B>" if bold else line
    return f'<FONT COLOR="{colour}" POINT-SIZE="{size}">{line}</FONT>' if colour else line
