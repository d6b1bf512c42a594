"""Laying a graph out and writing it, with the Graphviz library that pygraphviz brings along."""

import os
import shutil
import subprocess
import sys

import graphviz

from ..atomic import output_suffix, replacing
from ..inference import Budget, Posterior
from ..model import BaseDiagram, CausalKitError, Condition, Place, TooLarge, checked_diagram
from ..model.errors import listed, warn
from .graph import Collapse, to_graphviz
from .trees import fault_tree, is_fault_tree

FORMATS = {".svg": "svg", ".png": "png", ".pdf": "pdf", ".dot": "dot", ".gv": "dot"}
MOST_PARTS = 15_000
"""Events, gates and arrows together."""
MOST_SECONDS = 60
_SMALLER = "draw the part that matters (ck.relevant, or --relevant), or write a .dot file"
# A bitmap is scaled down to 8,000 pixels a side; a PDF page may not pass 200 inches.
_ARGUMENTS = {"svg": "", "json0": "", "png": "-Gdpi=144 -Gsize=55,55", "pdf": "-Gsize=195,195"}
_RENDER = """
import sys, pygraphviz
graph = pygraphviz.AGraph(string=sys.stdin.buffer.read().decode())
sys.stdout.buffer.write(graph.draw(format=sys.argv[1], prog=sys.argv[2], args=sys.argv[3]))
"""


def draw(
    diagram: BaseDiagram,
    path: str | os.PathLike[str],
    posterior: Posterior | None = None,
    *,
    top: Condition | None = None,
    depth: int | None = None,
    tree: bool | None = None,
    collapse: Collapse = (),
) -> None:
    """Write the picture of `to_graphviz` as SVG, PNG, PDF or DOT, by the suffix of `path`.

    With `tree`, `top` or `depth` it is that of `fault_tree`, as by default for a diagram that is one.
    Raises TooLarge past 15,000 events, gates and arrows together. DOT has no limit.
    """
    kind, is_part = format_of(path), top is not None or depth is not None
    if tree is None:
        is_plain = kind != "dot" and posterior is None and not collapse
        tree = is_part or (is_plain and is_fault_tree(checked_diagram(diagram)))
    if is_part and not tree:
        raise CausalKitError("a top and a depth apply only to a fault tree")
    if tree and collapse:
        raise CausalKitError("groups collapse in a graph, not in a fault tree")
    if tree:
        return fault_tree(diagram, top, depth, posterior).save(path)
    if kind != "dot" and isinstance(diagram, BaseDiagram) and not collapse:
        plain = diagram.snapshot.plain_into.values()
        _check_size(len(diagram.events) + sum(link.cause is not None for links in plain for link in links))
    graph = to_graphviz(diagram, posterior, collapse=collapse)
    if kind in ("png", "pdf") and (missing := _without_font(graph.source)):
        warn(
            f"no installed font has {listed(missing)}, so {path} shows boxes; "
            "install one, such as Noto, or draw an SVG"
        )
    with replacing(path) as draft:
        draft.write(graph.source.encode() if kind == "dot" else render(graph, kind))


def format_of(path: str | os.PathLike[str]) -> str:
    if not isinstance(path, str | os.PathLike):
        raise CausalKitError(
            f"draw takes a diagram, a path and then a posterior; a {type(path).__name__} is no path"
        )
    suffix = output_suffix(path, ".svg")
    if suffix not in FORMATS:
        raise CausalKitError(f"a picture's name must end in one of {', '.join(FORMATS)}", Place(str(path)))
    return FORMATS[suffix]


def render(graph: graphviz.Digraph, kind: str) -> bytes:
    """Graphviz gets a process of its own: inside ours it would ignore Ctrl-C and any time limit,
    print its warnings, and crash when two threads draw.
    """
    _check_size(len(graph.body))
    command = [sys.executable, "-P", "-c", _RENDER, kind, graph.engine, _ARGUMENTS[kind]]
    seconds = min(MOST_SECONDS, Budget.current().left)
    try:
        done = subprocess.run(command, input=graph.source.encode(), capture_output=True, timeout=seconds)
    except subprocess.TimeoutExpired:
        raise TooLarge(f"the layout took more than {seconds:.3g} s; {_SMALLER}") from None
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip().splitlines() or [f"exit code {done.returncode}"]
        raise CausalKitError(f"Graphviz could not draw the diagram ({said[-1]}); {_SMALLER}")
    return bytes(done.stdout)


def inline_svg(graph: graphviz.Digraph) -> str:
    """The picture as an element for an HTML page."""
    svg = render(graph, "svg").decode()
    return svg[svg.index("<svg") :]


def _without_font(text: str) -> list[str]:
    """The characters that no font has. Windows and macOS come with fonts for every script."""
    if sys.platform != "linux":
        return []
    ranges = "20-24f"  # without fontconfig's own tools, only Latin fonts are to be expected
    if shutil.which("fc-list"):
        ranges = subprocess.run(["fc-list", "--format", "%{charset} "], capture_output=True, text=True).stdout
    spans = [(int(one.split("-")[0], 16), int(one.split("-")[-1], 16)) for one in set(ranges.split())]
    return [
        c
        for c in dict.fromkeys(text)
        if c.strip() and c.isprintable() and not any(a <= ord(c) <= b for a, b in spans)
    ]


def _check_size(parts: int) -> None:
    if parts > MOST_PARTS:
        raise TooLarge(
            f"the picture would have {parts:,} or more events, gates and arrows, "
            f"and the limit is {MOST_PARTS:,}; {_SMALLER}"
        )
