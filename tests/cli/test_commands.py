import json
import os
import subprocess
import sys

import pytest
from click.testing import CliRunner

import causalkit as ck
from causalkit.cli import COMMANDS, main

PLANT = "cooling-loop"


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(*arguments, typed=None):
    return CliRunner().invoke(main, arguments, input=typed, catch_exceptions=False)


def data(*arguments, typed=None):
    result = run(*arguments, "--json", typed=typed)
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout, parse_constant=pytest.fail)


def words(result):
    return [" ".join(line.split()) for line in result.stdout.splitlines()]


def test_query_ranks_the_faults():
    lines = words(run("query", "wang", "-e", "a6=no"))
    start = lines.index("Faults") + 2
    assert sorted(lines[start : start + 2]) == ["A8 0.7633 0.8", "A9 0.7633 0.8"]
    assert lines[start + 2] == "A1 0.4655 0.8"
    assert {"P(evidence) 0.3742", "A6 (observed) 0"} <= set(lines)
    assert "... and 5 more events" in words(run("query", "wang", "--top", "1"))


def test_query_passes_on_do_likelihoods_and_targets():
    assert data("query", "wang", "--do", "A5", "-t", "a4")["posterior"] == {"A4": pytest.approx(0.953123008)}
    assert data("query", "wang", "-l", "A1=0.25")["posterior"]["A1"] == pytest.approx(0.5)
    ambient = data("query", PLANT, "-l", "ambient=<= 30:0, (30, 38]:1, > 38:5")["posterior"]["ambient"]
    assert list(ambient.values()) == pytest.approx([0, 0.5, 0.5])


def test_an_estimate_is_printed_as_one():
    asked = ("query", "wang", "-e", "A6=false", "--method", "approx", "--tolerance", "0.001")
    low, high = data(*asked)["intervals"]["A1"]
    assert low <= 0.46548717206158474 <= high <= low + 0.002
    assert {"event probability interval prior", "Method approx, an estimate with guaranteed bounds"} <= set(
        words(run(*asked))
    )


def test_the_forms_of_evidence():
    diagram = ck.example(PLANT)
    diagram.add_basic("x=1", 0.5)
    diagram.add_basic("x", 0.5)
    typed = ["PUDDLE", "valve = Stuck Open", "ambient>30", "seal damage>=LIGHT", "x=1=no", "ambient==-4.5"]
    assert ck.parse_evidence(diagram, typed) == {
        "puddle": True,
        "valve": "stuck open",
        ck.Compare("ambient", ">", 30): True,
        ck.Compare("seal damage", ">=", "light"): True,
        "x=1": False,
        "ambient": -4.5,
    }


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["quarry"], "choose from serve, demo"),
        (["query"], "Missing argument"),
        (["query", "nothing.rules"], "nothing.rules"),
        (["query", "bad.rules"], "bad.rules, line 2"),
        (["query", "cooling"], "'cooling-loop'"),
        (["query", PLANT, "-e", "flow alram=yes"], "did you mean 'flow alarm'"),
        (["query", PLANT, "-e", "valve"], "valve=stuck shut"),
        (["query", PLANT, "-e", "flow", "alarm"], "quotes"),
        (["query", PLANT, "-e", "puddle", "-e", "puddle=no"], "given twice"),
        (["query", PLANT, "-e", "ambient>31"], "thresholds"),
        (["query", PLANT, "-l", "puddle=much"], "not a number"),
        (["query", PLANT, "-l", "valve=ok:1,stuck open:2,stuck shut:1,3"], "STATE:WEIGHT"),
        (["query", PLANT, "--json", "--top", "3"], "always complete"),
        (["query", "wang", "-e", "A1=no", "-e", "A2"], "A2"),
        (["draw", "wang"], "-o diagram.svg"),
        (["draw", "wang", "-o", "missing/a.svg"], "missing/a.svg: No such file"),
        (["draw", "wang", "-o", "a.svg", "--relevant", "3"], "-e"),
        (["diagnose", "wang", "--cases", "log.csv"], "--cases needs --output"),
        (["diagnose", "wang", "--cases", "a.csv", "-o", "b.csv", "-i"], "--interactive does not go"),
        (["diagnose", "wang", "--feature", "a=1"], "needs --similar-to"),
        (["diagnose", "wang", "--report", "plant.rules"], ".html"),
    ],
)
def test_a_mistake_is_one_line(tmp_path, arguments, message):
    (tmp_path / "bad.rules").write_text("Pr(a) = 0.1\nIF a b\n")
    result = run(*arguments)
    assert result.exit_code in (1, 2)
    assert (result.stdout, result.stderr.count("\n")) == ("", 1)
    assert message in result.stderr


def test_an_estimate_that_is_too_wide_is_refused_with_its_width(monkeypatch):
    wide = ck.query(ck.example("wang"), {"A6": False}, method="approx")

    def give_up(*_, **__):
        raise ck.TooLarge("not reached", wide, ("approx",))

    monkeypatch.setattr("causalkit.inference.query", give_up)
    result = run("query", "wang")
    assert (result.exit_code, result.stdout) == (1, "")
    assert "Least certain so far: 'A" in result.stderr
    assert "--method approx" in result.stderr


def test_ctrl_c_ends_quietly(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("causalkit.cli.options.load_model", interrupt)
    result = run("check", "wang")
    assert (result.exit_code, result.output) == (130, "")


def test_a_closed_pipe_ends_quietly():
    reading, writing = os.pipe()
    os.close(reading)
    command = [sys.executable, "-m", "causalkit.cli", "draw", "--help"]
    done = subprocess.run(command, stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (done.returncode, done.stderr) == (1, b"")


@pytest.mark.parametrize(
    ("arguments", "heavy"),
    [(["--help"], "numba numpy pandas sklearn pgmpy"), (["query", "wang"], "pandas sklearn pgmpy networkx")],
)
def test_start_up_loads_nothing_heavy(arguments, heavy):
    script = (
        f"import sys, causalkit.cli as c; c.main({arguments}, standalone_mode=False); print(*sys.modules)"
    )
    *output, modules = subprocess.check_output([sys.executable, "-c", script], text=True).splitlines()
    assert not set(heavy.split()) & set(modules.split())
    if arguments == ["--help"]:
        assert set(COMMANDS) <= {line.split()[0] for line in output if line}


def test_check_gives_sizes_loops_and_the_plan(tmp_path):
    found = data("check", PLANT)
    sizes = [found[key] for key in ("basic_events", "intermediate_events", "gates", "links", "leaks")]
    assert sizes == [11, 13, 5, 23, 8]
    assert [set(loop) for loop in found["loops"]] == [{"low flow", "overheat", "boiling", "cavitation"}]
    assert found["plan"] == str(ck.compile(ck.example(PLANT), observed=[]).plan)
    (tmp_path / "typo.rules").write_bytes("Pr(fuite) = 0.1\nIF fuité THEN puddle\n".encode("cp1252"))
    lines = words(run("check", "typo.rules", "--encoding", "cp1252"))
    assert {"No link fuite", "Loops none"} <= set(lines)
    assert "No prior fuité (a query must observe or set these)" in lines


def test_a_model_beyond_exact_reach_is_still_valid(monkeypatch):
    def refuse(*_):
        raise ck.TooLarge("the plan needs 9 TB")

    monkeypatch.setattr("causalkit.inference.compile", refuse)
    result = run("check", "wang")
    assert result.exit_code == 0
    assert {"Model wang is valid", "Exact plan the plan needs 9 TB"} <= set(words(result))


def test_draw(tmp_path):
    assert run("draw", "wang", "a.dot").exit_code == 0
    assert (tmp_path / "a.dot").read_text() == ck.to_graphviz(ck.example("wang")).source
    run("draw", PLANT, "-e", "puddle", "--relevant", "5", "-o", "a.dot")
    drawn = (tmp_path / "a.dot").read_text()
    assert ("observed: true" in drawn, "coolant leak" in drawn, "fan a" in drawn) == (True, True, False)


def test_the_demo_shows_the_command_that_it_runs(tmp_path):
    result = run("demo", "--report", "demo.html")
    (line,) = (line for line in result.stdout.splitlines() if line.startswith("$ causalkit "))
    again = CliRunner().invoke(main, line.removeprefix("$ causalkit "))
    assert "What to check next" in again.stdout
    assert again.stdout in result.stdout
    assert "<svg" in (tmp_path / "demo.html").read_text(encoding="utf-8")


def test_diagnose_as_json(tmp_path):
    (tmp_path / "three.rules").write_text("IF A(0.10) OR B(0.11) OR C(0.12) THEN S")
    found = data("diagnose", "three.rules", "-e", "S", "-k", "3", "--test", "A")
    assert [(one["faults"], round(one["probability"], 6)) for one in found["explanations"]] == [
        ({"C": True}, 0.325698),
        ({"B": True}, 0.295202),
        ({"A": True}, 0.265384),
    ]
    assert found["explanations"][0]["paths"] == [{"origin": "fault", "events": ["C", "S"]}]
    assert (list(found["faults"]), found["priors"]["C"]) == (["C", "B", "A"], 0.12)
    assert [test["event"] for test in found["next_tests"]] == ["A"]


def test_diagnose_points_at_the_odd_reading():
    seen = ["low flow", "overheat", "temperature alarm", "flow alarm=no"]
    result = run("diagnose", PLANT, *(f"--evidence={one}" for one in seen))
    assert "The one to doubt is flow alarm = false." in result.stdout


def test_similar_cases_move_the_faults_and_are_named():
    asked = ("diagnose", PLANT, "-e", "flow alarm")
    plain = data(*asked)
    helped = data(*asked, "--similar-to", PLANT, "--feature", "noise=whine")
    assert helped["faults"] != plain["faults"]
    assert len(helped["similar_cases"]) == 5
    printed = run(*asked, "--similar-to", PLANT, "--feature", "noise=whine").stdout
    assert helped["sources"][0]["note"] in printed


def interview(*answers):
    return data("diagnose", PLANT, "-e", "flow alarm", "-i", typed="".join(f"{one}\n" for one in answers))


def test_an_interview_asks_for_the_best_test_and_can_go_back():
    plant = ck.example(PLANT)
    first, second = (test.event for test in ck.diagnose(plant, {"flow alarm": True}).next_tests[:2])
    assert not (plant.events[first].states or plant.events[second].states)
    found = interview("perhaps", "yes", "ambient=35", "puddle", "undo", "show", "quit", "yes")
    assert found["evidence"] == {"flow alarm": True, first: True, "ambient": 35}
    assert found["faults"]["pump wear"] == pytest.approx(ck.query(plant, found["evidence"])["pump wear"])
    assert interview("undo", "skip", "no")["evidence"] == {"flow alarm": True, second: False}
    assert interview("skip", "undo", "no")["evidence"] == {"flow alarm": True, first: False}


def test_an_interview_survives_an_impossible_answer():
    result = run("diagnose", "wang", "-e", "A2", "-i", typed="A1=no\nA8=no\n")
    assert "Not taken" in result.stdout
    assert (result.exit_code, words(result).count("Evidence A2, A8 = false")) == (0, 2)


def test_check_points_at_misspelt_names(tmp_path):
    (tmp_path / "m.rules").write_text("""
        IF fan a(0.1) OR fan b(0.1) OR pumpA(0.1) OR pumpB(0.1) THEN low pressure
        IF low presure THEN alarm 1; IF pumpA THEN alarm 2; IF pumpB THEN inlet hot; IF pumpB THEN outlet hot
        IF fan a THEN vibration; IF fan b THEN vibartion; IF fan_a THEN alarms 1
    """)
    assert {frozenset(pair) for pair in data("check", "m.rules")["alike"]} == {
        frozenset(pair.split("/"))
        for pair in ("low pressure/low presure", "vibration/vibartion", "fan a/fan_a", "alarm 1/alarms 1")
    }
    assert "'low pressure' and 'low presure'" in run("check", "m.rules").stdout
    assert data("check", PLANT)["alike"] == []


def test_evidence_as_people_type_it():
    plant = ck.example(PLANT)
    typed = ck.parse_evidence(plant, ["ambient=36,5", "NOT puddle", "!vibration"])
    assert typed == {"ambient": 36.5, "puddle": False, "vibration": False}
    assert data("query", "wang", "-l", "A1=0,25")["posterior"]["A1"] == pytest.approx(0.5)
    assert run("query", PLANT, "-e", "ambient=1,250").exit_code == 1
    assert "each name on its own" in run("query", PLANT, "-e", "puddle, vibration").stderr
    assert "its own -e" in run("query", PLANT, "puddle").stderr


def test_the_report_lists_the_nearest_cases(tmp_path):
    asked = ["-e", "flow alarm", "--similar-to", PLANT, "--feature", "noise=whine", "--report", "r.html"]
    nearest = data("diagnose", PLANT, *asked)["similar_cases"]
    table = (tmp_path / "r.html").read_text(encoding="utf-8").partition("Similar cases")[2]
    assert len(nearest) == table.count("whine (1.00)") == 5
    assert all(f"<td>{case['id']}</td>" in table for case in nearest)


def test_a_feature_may_have_a_decimal_comma():
    comma, point = (data("similar", PLANT, "-e", f"bearing temp={value}") for value in ("75,5", "75.5"))
    assert comma == point


@pytest.mark.parametrize(
    "line",
    [
        "convert m.csv -o ./m.csv",
        "cut-sets m.csv -o m.csv",
        "fit m.csv log.csv -o log.csv",
        "diagnose m.csv --cases log.csv -o m.csv",
        "diagnose m.csv --cases log.csv -o log.csv",
    ],
)
def test_no_result_is_written_over_its_input(tmp_path, line):
    files = {"m.csv": "cause,prior,effect,strength,notes\na,0.1,b,0.5,mine\n", "log.csv": "a,b\n1,1\n0,0\n"}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert "would overwrite" in run(*line.split()).stderr
    assert {name: (tmp_path / name).read_text() for name in files} == files


def test_an_interview_takes_a_denial():
    assert data("diagnose", PLANT, "-i", typed="not puddle\n")["evidence"] == {"puddle": False}


def test_a_move_too_small_to_print_is_not_listed(tmp_path):
    rules = "IF a(0.4) THEN x (CF=0.5)\nIF b(0.5) THEN x (CF=0.001)\nLeak(x) = 0.3"
    (tmp_path / "m.rules").write_text(rules)
    assert "if true (0.5): no other fault moves" in words(
        run("diagnose", "m.rules", "-e", "x", "--test", "b")
    )


def test_the_help_groups_the_commands_by_job():
    sections = CliRunner().invoke(main, ["--help"]).output.split("\n\n")
    [finding] = [one for one in sections if one.startswith("Find the fault:")]
    assert "diagnose" in finding and "journal" in finding and "convert" not in finding
