"""Laying a graph out and writing it, with the Graphviz library that pygraphviz brings along."""

import os
import subprocess
import sys
from pathlib import Path

import graphviz

from ..atomic import replacing
from ..inference.posterior import Posterior
from ..model import CausalKitError, Diagram, Place, TooLarge
from .graph import to_graphviz

FORMATS = {".svg": "svg", ".png": "png", ".pdf": "pdf", ".dot": "dot", ".gv": "dot"}
MOST_PARTS = 15_000
"""Events, gates and arrows together."""
MOST_SECONDS = 60
_SMALLER = "draw the part that matters (ck.relevant, or --relevant), or write a .dot file"
# A bitmap is scaled down to 8,000 pixels a side; a PDF page may not pass 200 inches.
_ARGUMENTS = {"svg": "", "png": "-Gdpi=144 -Gsize=55,55", "pdf": "-Gsize=195,195"}
_RENDER = """
import sys, pygraphviz
graph = pygraphviz.AGraph(string=sys.stdin.buffer.read().decode())
sys.stdout.buffer.write(graph.draw(format=sys.argv[1], prog=sys.argv[2], args=sys.argv[3]))
"""


def draw(diagram: Diagram, path: str | os.PathLike[str], posterior: Posterior | None = None) -> None:
    """Write the picture of `to_graphviz` as SVG, PNG, PDF or DOT, by the suffix of `path`.

    Raises TooLarge past 15,000 events, gates and arrows together. DOT has no limit.
    """
    kind = format_of(path)
    if kind != "dot" and isinstance(diagram, Diagram):
        _check_size(len(diagram.events) + sum(link.cause is not None for link in diagram.links))
    graph = to_graphviz(diagram, posterior)
    with replacing(path) as draft:
        draft.write_bytes(graph.source.encode() if kind == "dot" else render(graph, kind))


def format_of(path: str | os.PathLike[str]) -> str:
    if not isinstance(path, str | os.PathLike):
        raise CausalKitError(
            f"draw takes a diagram, a path and then a posterior; a {type(path).__name__} is no path"
        )
    suffix = Path(path).suffix.lower()
    if suffix not in FORMATS:
        raise CausalKitError(f"a picture's name must end in one of {', '.join(FORMATS)}", Place(str(path)))
    return FORMATS[suffix]


def render(graph: graphviz.Digraph, kind: str) -> bytes:
    """Graphviz gets a process of its own: inside ours it would ignore Ctrl-C and any time limit,
    print its warnings, and crash when two threads draw.
    """
    _check_size(len(graph.body))
    command = [sys.executable, "-P", "-c", _RENDER, kind, graph.engine, _ARGUMENTS[kind]]
    try:
        done = subprocess.run(command, input=graph.source.encode(), capture_output=True, timeout=MOST_SECONDS)
    except subprocess.TimeoutExpired:
        raise TooLarge(f"the layout took more than {MOST_SECONDS} s; {_SMALLER}") from None
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip().splitlines() or [f"exit code {done.returncode}"]
        raise CausalKitError(f"Graphviz could not draw the diagram ({said[-1]}); {_SMALLER}")
    return bytes(done.stdout)


def inline_svg(graph: graphviz.Digraph) -> str:
    """The picture as an element for an HTML page."""
    svg = render(graph, "svg").decode()
    return svg[svg.index("<svg") :]


def _check_size(parts: int) -> None:
    if parts > MOST_PARTS:
        raise TooLarge(
            f"the picture would have {parts:,} or more events, gates and arrows, "
            f"and the limit is {MOST_PARTS:,}; {_SMALLER}"
        )
