import ast
import subprocess
import sys
import tomllib
from importlib.util import resolve_name
from pathlib import Path

ROOT = Path(__file__).parent.parent
LAYERS = [
    "atomic",
    "collector",
    "model",
    "inference",
    "diagnosis",
    "learning",
    "display",
    "examples",
    "adapters",
    "cli",
]


def modules():
    """(package, path) of each source file."""
    for path in [*(ROOT / "causalkit").rglob("*.py"), *(ROOT / "adapters").rglob("*.py")]:
        folders = path.relative_to(ROOT).parent.parts
        yield ".".join(folders if folders[0] == "causalkit" else ("causalkit", *folders)), path


def imported(package, path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)


def test_imports_run_one_way():
    upward = []
    for package, path in modules():
        if package != "causalkit":
            own = package.split(".")[1]
            allowed = ["model"] if own == "model" else LAYERS[: LAYERS.index(own) + 1]
            ours = [name for name in imported(package, path) if name.startswith("causalkit.")]
            upward += [
                (path.name, name) for name in ours if name.split(".")[1] not in allowed and own != "cli"
            ]
    assert upward == []


def test_every_package_goes_into_the_wheel():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["tool"]["setuptools"]["packages"]
    assert set(listed) == {package for package, _ in modules()}


def test_importing_and_help_load_nothing_heavy():
    code = (
        "import sys, causalkit, causalkit.cli; causalkit.cli.main(['--help'], standalone_mode=False); "
        "print([name for name in ('numba', 'pandas', 'sklearn', 'pgmpy') if name in sys.modules])"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).splitlines()[-1] == "[]"
