"""Every example in the manual runs: Python blocks, doctests, and the `causalkit` lines of `sh` blocks.

A block marked `file=NAME` is added to that file. In a `console` block, the lines under `$ causalkit` are an
excerpt of what it prints, in which `...` stands for the rest of a line.
"""

import doctest
import re
import shlex
from pathlib import Path

import pytest
from click.testing import CliRunner

import causalkit as ck
from causalkit.cli import main

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
DECIMAL = re.compile(r"\b([01]\.\d+)\b")


def run(line):
    result = CliRunner().invoke(main, shlex.split(line, comments=True))
    assert result.exit_code == 0, f"causalkit {line}\n{result.output}"
    return result.output


def agrees(shown, printed, slack):
    """Whether a line is as shown. The probabilities of a block marked `estimates` come from sampling."""
    shown, printed = (" ".join(line.split()) for line in (shown, printed))
    parts = DECIMAL.split(shown.removesuffix("..."))
    pattern = DECIMAL.pattern.join(map(re.escape, parts[::2])) + ".*" * shown.endswith("...")
    found = re.fullmatch(pattern, printed)
    pairs = zip(parts[1::2], found.groups(), strict=True) if found else ()
    return found and all(abs(float(a) - float(b)) <= slack for a, b in pairs)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "example"}
    for language, mark, code in re.findall(
        r"^```(\w+) ?(\S*)\n(.*?)^```", page.read_text("utf-8"), re.S | re.M
    ):
        if mark.startswith("file="):
            with open(mark.removeprefix("file="), "a", encoding="utf-8") as file:
                file.write(code)
        elif language == "console":
            for line, excerpt in re.findall(
                r"^\$ causalkit (.*)\n((?:(?!\$ ).*\n)*)", code.replace("\\\n", " "), re.M
            ):
                printed = iter((output := run(line)).splitlines())
                for shown in filter(None, excerpt.splitlines()):
                    slack = 0.1 * (mark == "estimates")
                    assert any(agrees(shown, one, slack) for one in printed), f"{shown}\nis not in\n{output}"
        elif language == "sh":
            for line in re.findall(r"^causalkit (.*)", code.replace("\\\n", " "), re.M):
                run(line)
        elif language == "python" and ">>>" in code:
            test = doctest.DocTestParser().get_doctest(code, names, page.name, str(page), 0)
            assert not doctest.DocTestRunner().run(test, clear_globs=False).failed
            names = test.globs
        elif language == "python":
            exec(compile(code, page.name, "exec"), names)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    for name, section in re.findall(r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", page.read_text("utf-8")):
        target = page.parent / name if name else page
        assert target.exists(), name
        if section:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.M)
            assert section in [re.sub(r"[^\w -]", "", one).replace(" ", "-") for one in headings], name


def test_the_reference_has_every_public_name():
    reference = (ROOT / "docs" / "reference.md").read_text("utf-8")
    assert [name for name in ck.__all__ if getattr(ck, name) and f"`{name}" not in reference] == []
