"""Where each event, gate, group and arrow of a diagram lies, for a page that draws and shades it itself."""

import json
import textwrap
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import networkx as nx
from rich.cells import cell_len, set_cell_size

from ..model import BaseDiagram, CausalKitError, Event, Gate
from . import text
from .graph import LAYERED_EDGES, LOOP, Collapse, Sketch
from .pictures import render

if TYPE_CHECKING:
    from ..diagnosis.results import Path

_POINTS = 72
"""In an inch. A point is a pixel on the page."""
_NAME, _DESCRIPTION = 16, 24
"""The letters of a line."""
_LETTER, _SMALL_LETTER, _LINE, _SMALL_LINE = 7.8, 5.6, 16, 13
_CAPITAL = 0.25
"""How much wider a capital is."""
_NARROWEST, _MARGIN, _FIGURE = 104, 20, 29
_FITS = 700
"""The pixels that a window is likely to be high."""
_COLUMNS = 3
"""A tall, narrow picture, such as that of a failure-mode sheet, has its final effects in this many."""
_MOST_LAYERED, _MOST_STARTS = 2500, 60


def layout(diagram: BaseDiagram, collapse: Collapse = (), is_downward: bool = False) -> dict[str, Any]:
    """The `nodes`, `edges` and `groups` of the picture, in pixels from its top left corner.

    No size depends on a probability or an observation, so one layout serves every query.
    """
    found = _placed(_Cards(diagram, collapse), is_downward)
    width, height = found["size"]
    if is_downward or height < 2 * max(width, _FITS) or len(found["edges"]) > LAYERED_EDGES:
        return found
    with suppress(CausalKitError):  # if Graphviz fails at this one, the first will do
        staggered = _placed(_Cards(diagram, collapse, _COLUMNS), is_downward)
        if staggered["size"][1] < 0.9 * height:
            return staggered
    return found


def _placed(cards: "_Cards", is_downward: bool) -> dict[str, Any]:
    cards.graph.graph_attr.update(rankdir="TB" if is_downward else "LR")
    placed = json.loads(render(cards.graph, "json0"))
    left, bottom, right, top = map(float, placed["bb"].split(","))

    def point(pair: str) -> list[float]:
        x, y = pair.split(",")[-2:]
        return [round(float(x) - left, 1), round(top - float(y), 1)]

    nodes, groups, edges, names = [], [], [], cards.groups
    for one in placed.get("objects", ()):
        if "pos" in one:
            nodes.append({"id": one["name"], "at": point(one["pos"]), **cards.nodes[one["name"]]})
        elif one["name"].startswith("cluster_") and one.get("nodes"):
            x, y, x_end, y_end = one["bb"].split(",")
            corners = {"from": point(f"{x},{y_end}"), "to": point(f"{x_end},{y}")}
            groups.append({"group": names[int(one["name"].removeprefix("cluster_"))], **corners})
    for one in placed.get("edges", ()):
        if "pos" in one:
            tip, *curve = map(point, one["pos"].split(";")[0].split())
            curve = curve[::-1] if one.get("dir") == "back" else curve
            edges.append({"curve": curve, "tip": tip, **cards.edges[int(one["id"])]})
    size = [right - left, top - bottom]
    return {"size": size, "isDownward": is_downward, "nodes": nodes, "edges": edges, "groups": groups}


def fitted_layout(diagram: BaseDiagram, aspect: float, collapse: Collapse = ()) -> dict[str, Any]:
    """From left to right, or from the top down if that is clearly larger in a window of this aspect ratio."""

    def scale(found: dict[str, Any]) -> float:
        return float(1 / max(found["size"][0] / aspect, found["size"][1], _FITS))

    across = layout(diagram, collapse)
    if len(across["edges"]) > LAYERED_EDGES or across["size"][0] < aspect * max(across["size"][1], _FITS):
        return across
    down = layout(diagram, collapse, is_downward=True)
    return down if scale(down) > 1.1 * scale(across) else across


def route(path: "Path") -> dict[str, Any]:
    """What picks a path out in a layout: its events, and the conditions of the gates that it goes through."""
    return {
        "events": path.events,
        "gates": [str(one.cause) for one in path.links if isinstance(one.cause, Gate)],
    }


class _Cards(Sketch):
    """Graphviz gets empty boxes of the right size. What they say is kept in `nodes` and `edges`."""

    def __init__(self, diagram: BaseDiagram, collapse: Collapse, columns: int = 0) -> None:
        self.groups, self._columns = list(diagram.groups), columns
        self.nodes: dict[str, dict[str, Any]] = {}
        self._ungrouped: set[int] = set()
        self.edges: list[dict[str, Any]] = []
        super().__init__(diagram, None, collapse)
        self.graph.graph_attr.update(nodesep="0.14", ranksep="0.36", newrank="true")
        if len(self.edges) > LAYERED_EDGES:  # fewer rounds of untangling, and no detours for arrows
            self.graph.graph_attr.update(nslimit="1", nslimit1="2", mclimit="0.2", splines="line")

    def _most_layered(self) -> int:
        return _MOST_LAYERED

    def _event(self, event: Event, leak: list[str]) -> None:
        card = _card(event.name, event.description)
        longest = 0 if event.cuts else max(map(cell_len, event.states or [""]))
        card["size"][0] = max(card["size"][0], round(_SMALL_LETTER * (min(longest, _NAME) + 11)))
        self._box(self._number[event.name], event.group, card | {"kind": event.role, "event": event.name})

    def _group(self, group: str, members: list[Event]) -> None:
        card = _card(group, text.counted(len(members), "event"))
        card["size"][0] = max(card["size"][0], 2 * _NARROWEST)  # for the name of its likeliest fault
        card |= {"kind": "group", "group": group, "members": [one.name for one in members]}
        self._box(self._number[members[0].name], "", card)

    def _gate_node(self, number: int, gate: Gate, label: str, group: str) -> None:
        size = [14 + 7 * len(label), 20]
        self._box(number, group, {"kind": "gate", "lines": [label], "condition": str(gate), "size": size})

    def _box(self, number: int, group: str, node: dict[str, Any]) -> None:
        self.nodes[f"n{number}"] = node
        if group not in self._clusters:
            self._ungrouped.add(number)
        width, height = (f"{side / _POINTS:.3f}" for side in node["size"])
        self._clusters.get(group, self.graph).node(
            f"n{number}", "", shape="box", fixedsize="true", width=width, height=height
        )

    def _arrows(self, springs: bool) -> None:
        backward = _backward([ends[:2] for ends in self._edges])
        last = sorted(self._ungrouped - {tail for tail, *_ in self._edges}) if self._columns else []
        reach = {node: str(2 + at % self._columns) for at, node in enumerate(last)}
        for at, (tail, head, lines, style) in enumerate(self._edges):
            if (tail, head) in backward:
                self.graph.edge(f"n{head}", f"n{tail}", id=str(at), dir="back", weight="0")
            else:
                self.graph.edge(f"n{tail}", f"n{head}", id=str(at), minlen=reach.get(head))
            ends = {"tail": f"n{tail}", "head": f"n{head}"}
            self.edges.append({**ends, "lines": lines, "looped": style.get("color") == LOOP})

    def _caption(self) -> None:
        """The page has a legend."""


def _backward(arrows: list[tuple[int, int]]) -> set[tuple[int, int]]:
    """A few arrows that close the loops. Left to itself, Graphviz may turn the main flow round instead."""
    graph, found = nx.DiGraph(arrows), set[tuple[int, int]]()
    for members in (one for one in nx.strongly_connected_components(graph) if len(one) > 1):
        loop, choices = graph.subgraph(members).copy(), []
        for start in sorted(members)[:_MOST_STARTS]:
            finished = {node: at for at, node in enumerate(nx.dfs_postorder_nodes(loop, start))}
            choices.append({(tail, head) for tail, head in loop.edges if finished[tail] < finished[head]})
        found |= min(choices, key=len)
    return found


def _card(name: str, description: str) -> dict[str, Any]:
    lines = textwrap.wrap(text.printable(name), _NAME, break_on_hyphens=False, break_long_words=False)
    lines = [_cut(line, 2 * _NAME) for line in [*lines[:2], *[" ".join(lines[2:])] * bool(lines[2:])]]
    notes = textwrap.wrap(text.printable(description), _DESCRIPTION, max_lines=2, placeholder="…")
    widths = [
        *(_LETTER * _width(line) for line in lines),
        *(_SMALL_LETTER * _width(one) for one in notes),
    ]
    size = [round(max([_NARROWEST - _MARGIN, *widths])) + _MARGIN, _FIGURE + _LINE * len(lines)]
    size[1] += _SMALL_LINE * len(notes)
    return {"lines": lines, "notes": notes, "size": size}


def _width(line: str) -> float:
    """In small letters."""
    return cell_len(line) + _CAPITAL * sum(map(str.isupper, line))


def _cut(line: str, cells: int) -> str:
    return line if cell_len(line) <= cells else f"{set_cell_size(line, cells - 1)}…"
