import json

import pandas as pd
import pytest
from click.testing import CliRunner

from causalkit.cli import main


@pytest.fixture
def run(tmp_path):
    model = tmp_path / "tree.rules"
    model.write_text('IF "=a"(0.1) AND b(0.2) OR c(0.05) THEN x (CF=0.5)\nIF x THEN top', encoding="utf-8")
    return lambda *words: CliRunner().invoke(main, ["cut-sets", str(model), *words])


def test_the_one_top_event_is_the_default(run):
    found = json.loads(run("--json").stdout)
    assert (found["event"], found["count"], found["by_order"]) == ("top", 2, {"1": 1, "2": 1})
    assert found["cut_sets"][1] == {"members": ["=a", "b"], "probability": pytest.approx(0.02)}
    assert "2: 1 of order 1, 1 of order 2" in run().stdout


@pytest.mark.parametrize(
    ("words", "members"),
    [
        (["--max-order", "1"], [["c"]]),
        (["--do", "c=false"], [["=a", "b"]]),
        (["-t", "TOP and b"], [["=a", "b"], ["b", "c"]]),
        (["--links", "--min-probability", "0.02"], [["c", "(=a AND b) OR c -> x"]]),
        (["--top", "0"], []),
    ],
)
def test_options(run, words, members):
    assert [cut["members"] for cut in json.loads(run("--json", *words).stdout)["cut_sets"]] == members


def test_the_table_has_every_set_and_no_formula(run, tmp_path):
    run("--top", "1", "-o", str(tmp_path / "sets.csv"))
    assert pd.read_csv(tmp_path / "sets.csv")["members"].tolist() == ["c", "'=a, b"]


def test_several_top_events_need_a_choice():
    result = CliRunner().invoke(main, ["cut-sets", "cooling-loop"])
    assert result.exit_code and "say which event with -t" in result.stderr and "'puddle'" in result.stderr
