import pytest
from click.testing import CliRunner

import causalkit as ck
from causalkit.cli import main


@pytest.fixture
def convert(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda *words: CliRunner().invoke(main, ["convert", *words])


def test_through_a_workbook_and_back(convert):
    assert convert("cooling-loop", "plant.xlsx").exit_code == 0
    assert convert("plant.xlsx", "-o", "plant.rules").exit_code == 0
    assert ck.load("plant.rules") == ck.example("cooling-loop")


def test_a_refusal_names_the_cause_and_writes_nothing(convert, tmp_path):
    result = convert("cooling-loop", "plant.xml")
    assert result.exit_code == 1
    assert "cannot carry the states of 'valve'" in result.stderr
    assert not list(tmp_path.iterdir())


def test_a_forgotten_output_does_not_replace_an_input(convert, tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.rules").write_text(f"Pr({name}) = 0.5")
    assert "-o" in convert("a.rules", "b.rules").stderr
    assert ck.load("b.rules").priors == {"b": 0.5}
