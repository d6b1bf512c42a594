import itertools
import json

import pytest
from click.testing import CliRunner

import causalkit as ck
from causalkit.adapters.neural import NeuralExpert
from causalkit.cli import main


@pytest.fixture
def extract(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = [
        f"{valve};{temp},5;x;{'trip' if temp > 80 and valve == 'shut' else 'runs'}"
        for valve, temp in itertools.product(["open", "shut"], range(60, 100, 2))
    ]
    (tmp_path / "log.csv").write_text("\n".join(["valve;temp;site;State", *rows, "open;?;x;"]))
    return lambda *words: CliRunner().invoke(main, ["extract", "log.csv", "--effort", "0.1", *words])


def test_it_writes_a_diagram_that_answers_queries(extract):
    result = extract("--target", "state", "-o", "model.rules", "--knowledge-base", "model.zip")
    assert "1 rule with 2 conditions from 40 rows" in result.stdout
    assert "leaving out 1 with no class" in result.stdout
    diagram = ck.load("model.rules")
    assert ck.query(diagram, {"valve": "shut", "temp": 95})["State"]["trip"] > 0.9
    assert NeuralExpert.load("model.zip").diagram_ == diagram


def test_without_a_file_it_prints_the_rules(extract):
    words = ("--target", "State", "--drop", "site", "--extraction", "refine")
    diagram = ck.parse_rules(extract(*words).stdout)
    assert set(diagram.events) == {"State", "valve", "temp"}
    assert ck.parse_rules(json.loads(extract(*words, "--json").stdout)["diagram"]) == diagram


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--target stat", "log.csv: there is no column 'stat'; did you mean 'State'?"),
        ("--target site", "log.csv: y has one class"),
        ("--target State --drop valve --drop temp", "no rule on these columns"),
        ("--target State -o model.doc", "cannot write .doc files"),
        ("--target State -o log.csv", "would overwrite"),
        ("--target State -o nowhere/model.rules", "No such file"),
    ],
)
def test_mistakes_take_one_line(extract, words, message):
    result = extract(*words.split())
    assert result.exit_code and message in result.stderr and result.stderr.count("\n") == 1
