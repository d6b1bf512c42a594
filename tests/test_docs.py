"""Every example in the manual runs: Python blocks, doctests, and the `causalkit` lines of `sh` blocks."""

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


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "example"}
    for language, code in re.findall(r"^```(python|sh)\n(.*?)^```", page.read_text("utf-8"), re.S | re.M):
        if language == "sh":
            for line in re.findall(r"^causalkit (.*)", code.replace("\\\n", " "), re.M):
                result = CliRunner().invoke(main, shlex.split(line, comments=True))
                assert result.exit_code == 0, f"causalkit {line}\n{result.output}"
        elif ">>>" in code:
            test = doctest.DocTestParser().get_doctest(code, names, page.name, str(page), 0)
            assert not doctest.DocTestRunner().run(test, clear_globs=False).failed
            names = test.globs
        else:
            exec(compile(code, page.name, "exec"), names)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!http)([^)#\s]+)", page.read_text("utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_reference_has_every_public_name():
    reference = (ROOT / "docs" / "reference.md").read_text("utf-8")
    assert [name for name in ck.__all__ if getattr(ck, name) and f"`{name}" not in reference] == []
