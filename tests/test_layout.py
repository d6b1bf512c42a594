import ast
import subprocess
import sys
import tomllib
from functools import cache
from importlib.util import resolve_name
from pathlib import Path

import pytest

from causalkit import inference

ROOT = Path(__file__).parent.parent
LAYERS = (
    "arrays atomic blas collector model language data inference diagnosis reliability "
    "learning display examples adapters workbench cli"
)
METHODS = {
    "simplify": [],
    "bdd": ["simplify"],
    "exact": ["simplify", "bdd"],
    "gibbs": [],
    "timed": [],
    "maxsat": [],
    "approx": ["simplify", "bdd", "exact"],
}
"""The folders of `inference`, and which of the others each may use."""
ADAPTERS = {
    "rules": [],
    "tables": [],
    "pgmpy": [],
    "openpsa": ["rules"],
    "cases": ["tables"],
    "fmea": ["rules", "tables"],
    "journal": ["tables"],
    "neural": ["rules"],
}


def modules():
    """(package, path) of each source file."""
    for path in [*(ROOT / "causalkit").rglob("*.py"), *(ROOT / "adapters").rglob("*.py")]:
        folders = path.relative_to(ROOT).parent.parts
        yield ".".join(folders if folders[0] == "causalkit" else ("causalkit", *folders)), path


@cache
def imports(path):
    return [
        node
        for node in ast.walk(ast.parse(path.read_text("utf-8")))
        if isinstance(node, ast.Import | ast.ImportFrom)
    ]


def imported(package, path):
    for node in imports(path):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)


def edges():
    """(importer, imported), each as the parts of its name after `causalkit`."""
    for package, path in modules():
        own = [*package.split(".")[1:], path.stem]
        yield from (
            (own, name.split(".")[1:]) for name in imported(package, path) if name.startswith("causalkit.")
        )


def test_imports_run_one_way():
    rank = {layer: at for at, layer in enumerate(LAYERS.split())}
    assert [(own, used) for own, used in edges() if own[0] in rank and rank[used[0]] > rank[own[0]]] == []


def test_the_layers_above_use_only_what_inference_exports():
    # The ProbLog writer translates the circuit itself.
    outside = [
        (own, used) for own, used in edges() if used[0] == "inference" != own[0] and own[-1] != "problog"
    ]
    assert outside and [(own, used) for own, used in outside if used[1] not in inference.__all__] == []


@pytest.mark.parametrize(("layer", "folders"), [("inference", METHODS), ("adapters", ADAPTERS)])
def test_subpackages_keep_apart(layer, folders):
    inside = [(own[1], used[1]) for own, used in edges() if own[0] == used[0] == layer and own[1] in folders]
    assert {
        (own, used) for own, used in inside if used in folders and used not in [own, *folders[own]]
    } == set()


def test_there_is_one_clock():
    assert [path.name for package, path in modules() if "time" in imported(package, path)] == ["budget.py"]


def test_every_package_goes_into_the_wheel():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["tool"]["setuptools"]["packages"]
    assert set(listed) == {package for package, _ in modules()}


def test_importing_and_help_load_nothing_heavy():
    code = (
        "import sys, causalkit, causalkit.cli; causalkit.cli.main(['--help'], standalone_mode=False); "
        "print([name for name in ('numba', 'pandas', 'sklearn', 'pgmpy') if name in sys.modules])"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).splitlines()[-1] == "[]"
