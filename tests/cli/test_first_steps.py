"""A new user's way from a failure-mode sheet and a journal to a diagnosis."""

import json
from pathlib import Path

import pytest
from click.testing import CliRunner

import causalkit as ck
from causalkit.cli import main

SHEET, JOURNAL = "lube-oil-fmea.csv", "lube-oil-journal.csv"


def run(*words):
    return CliRunner().invoke(main, words, catch_exceptions=False)


@pytest.fixture(autouse=True)
def among_the_examples(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run("examples", ".")


def test_examples_are_copied_with_their_comments_and_edits_are_kept():
    assert ck.load("air-ring.rules") == ck.example("air-ring")
    assert Path("air-ring.rules").read_text().startswith("# Three compressors")
    Path("wang.rules").write_text("mine")
    assert "Kept wang.rules" in run("examples", ".").stdout
    assert Path("wang.rules").read_text() == "mine"


def test_a_new_draft_does_not_replace_an_edited_one():
    convert = ("convert", SHEET, "-o", "plant.rules")
    assert run(*convert).exit_code == run(*convert).exit_code == 0
    draft = (path := Path("plant.rules")).read_text()
    path.write_text(edited := draft + "Cost(hot oil) = 5 min\n")
    refused = run(*convert)
    assert (refused.exit_code, path.read_text()) == (1, edited) and "--force" in refused.stderr
    assert run(*convert, "--force").exit_code == 0 and path.read_text() == draft


def test_a_draft_says_when_its_assumed_year_makes_faults_common():
    assert "'F-411 element dirty' is 63% likely" in run("convert", SHEET, "a.rules").stdout  # 1 - 1/e
    said = run("convert", SHEET, "b.rules", "--mission-time", "720").stdout
    assert "4 faults" in said and "likely" not in said
    assert run("convert", SHEET, "-o", "-").stdout == Path("a.rules").read_text()


def test_check_says_in_words_that_answers_will_be_exact():
    assert "small enough for exact answers" in run("check", SHEET).stdout


def test_tags_are_compared_with_the_model():
    found = json.loads(run("journal", SHEET, JOURNAL, "--check-tags", "--json").stdout)
    assert found["unknown"] == {"TAH400": "TAH-400", "XA-400": None}
    assert sorted(found["known"]) == ["PAL-410", "PDAH-411", "TAH-412"]
    assert sorted(found["unlogged"]) == ["TAH-400", "VAH-400"]
    assert found["raises"]["PAL-410"] == 4
    Path("dcs.csv").write_text("Time,Tag\n1,U4.VAH_400.HI\n2,VAH-401\n")
    found = json.loads(run("journal", SHEET, "dcs.csv", "--check-tags", "--json").stdout)
    assert found["unknown"] == {"U4.VAH_400.HI": "VAH-400", "VAH-401": None}


def test_one_incident_is_diagnosed_as_it_is_among_all():
    whole = run("journal", SHEET, JOURNAL)
    assert run("journal", SHEET, JOURNAL, "--only", "2024-06").stdout == whole.stdout.splitlines(True)[1]
    assert whole.output.index("XA-400. causalkit journal --check-tags") > whole.output.index("2024-08-02")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["journal", JOURNAL, "wang.rules"], "the model first"),
        (["journal", SHEET, JOURNAL, "--only", "2023"], "from 2024-05-06 07:12:40 to 2024-08-02 03:41:09"),
        (["journal", SHEET, JOURNAL, "--check-tags", "--seed", "0"], "--seed does not go"),
        (["check", JOURNAL], "a failure-mode sheet for"),
        (["check", "mine"], "write mine.rules"),
    ],
)
def test_a_mistake_says_what_to_do(words, message):
    Path("mine.rules").write_text("Pr(a) = 0.1")
    result = run(*words)
    assert result.exit_code and message in result.stderr
