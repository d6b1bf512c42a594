import json

import pytest
from click.testing import CliRunner

from causalkit.cli import main

TABLE = "id;Temp;alarm;fault\na;60,5;yes;leak\nb;80,5;no;wear\nc;;yes;wear\n"


@pytest.fixture
def similar(tmp_path):
    path = tmp_path / "cases.csv"
    path.write_text(TABLE)
    yield lambda *words: CliRunner().invoke(main, ["similar", str(path), *words])
    assert path.read_text() == TABLE


def test_json(similar):
    result = similar(
        "-e", "temp=65.5", "-e", "alarm", "--weights", "temp=3", "--weights", "alarm=1", "--json"
    )
    found = json.loads(result.stdout)
    assert [(one["id"], one["similarity"]) for one in found["cases"]] == [
        ("c", 1),
        ("a", 0.8125),
        ("b", 0.1875),
    ]
    assert found["weights"] == {"Temp": 0.75, "alarm": 0.25}


def test_table(similar):
    result = similar("-e", "temp=161", "--similarity", "temp=ratio", "-k", "1")
    assert "b 0.500 wear 80.5 (0.50)" in " ".join(result.stdout.split())


@pytest.mark.parametrize(
    ("words", "message"),
    [(["-e", "tmp=1"], "did you mean 'Temp'"), (["-e", "alarm", "--weights", "temp=x"], "with a number")],
)
def test_a_mistake_is_one_line(similar, words, message):
    result = similar(*words)
    assert result.exit_code and message in result.stderr and result.stderr.count("\n") == 1


def test_diagnose_takes_past_cases():
    words = ["diagnose", "cooling-loop", "-e", "flow alarm", "--similar-to", "cooling-loop"]
    output = CliRunner().invoke(main, [*words, "--feature", "bearing temp=76"]).stdout
    assert "400 past cases, by bearing temp: pump wear" in output and "Similar cases" in output
