import json
import re
from xml.etree import ElementTree

import pytest
from click.testing import CliRunner

import causalkit as ck
from causalkit.cli import main

STATION = "pump-station"


def run(*arguments, typed=None):
    result = CliRunner().invoke(main, arguments, input=typed)
    assert result.exit_code == 0, result.output
    return result.stdout


def test_the_commands_give_what_python_does():
    plant = ck.example(STATION)
    plan = ck.troubleshoot(plant, problem="FAL-1", repaired=["valve shut"])
    assert (
        json.loads(run("troubleshoot", STATION, "-p", "fal-1", "--repaired", "valve shut", "--json"))
        == plan.to_dict()
    )
    assert run("troubleshoot", STATION, "-p", "FAL-1", "--others-off").startswith("Problem")
    after = ck.what_if(plant, {"FAL-1": True}, fix="fuse blown")
    assert (
        json.loads(run("query", STATION, "-e", "FAL-1", "--fix", "fuse blown", "--json")) == after.to_dict()
    )
    found = json.loads(run("diagnosability", STATION, "-s", "FAL*", "--price", "rattle", "4", "--json"))
    assert found == ck.diagnosability(plant, "FAL-1", {"rattle": 4}).to_dict()


def test_an_interview_shows_actions_and_ends_when_the_problem_is_gone():
    said = run("diagnose", STATION, "--problem", "FAL-1", "-i", typed="no\nyes\nyes\nrattle\n")
    assert "Check low suction (Suction gauge in the red); cost 3 min." in said
    assert "Clean the strainer (strainer blocked); cost 45 min. Is the problem gone?" in said
    assert "solved by the repair of strainer blocked" in said and "Not taken" not in said


def test_the_page_of_a_tree_leads_where_the_plan_does(tmp_path):
    run("troubleshoot", STATION, "-p", "FAL-1", "-o", str(tmp_path / "tree.html"))
    page = (tmp_path / "tree.html").read_text("utf-8")
    sections = dict(re.findall(r'<section id="(\w+)">(.*?)</section>', page, re.S))
    assert "<script" not in page and {link[1:] for link in re.findall('href="(.*?)"', page)} == set(sections)
    at = "s1"
    for answer in ("no", "yes"):
        at = re.search(f'href="#(\\w+)"><span>{answer}<', sections[at])[1]
    assert "<h2>Clean the strainer" in sections[at]


def test_names_stay_text_in_a_tree(tmp_path):
    plant, name = ck.Diagram(), r'<b>"a"&\N</b>'
    plant.add_basic(name, 0.1)
    plant.add_link(name, "<i>x", 0.5)
    plant.add_repair(name, 3)
    plan = ck.troubleshoot(plant, problem="<i>x")
    for suffix in ("svg", "html"):
        ck.write_plan(plan, tmp_path / f"tree.{suffix}")
    assert f"Repair {name}" in list(ElementTree.parse(tmp_path / "tree.svg").getroot().itertext())
    assert not re.search("<[bi]>", (tmp_path / "tree.html").read_text("utf-8"))
    with pytest.raises(ck.CausalKitError, match="must end in"):
        ck.write_plan(plan, tmp_path / "tree.rules")


def test_a_report_leads_with_the_decision_and_keeps_bits_for_the_details(tmp_path):
    diagnosis = ck.diagnose(ck.example(STATION), {"FAL-1": True, "low suction": True, "rattle": True})
    ck.write_report(diagnosis, tmp_path / "out.html")
    front, _, details = (tmp_path / "out.html").read_text("utf-8").partition("<details>")
    answers = re.findall("<b>(.*?)</b>", front)
    assert answers == ["strainer blocked", "Almost certain: 100%", "Clean the strainer (strainer blocked)"]
    assert "bits" in details and "bits" not in front and "Delivery flow low" in front
    assert diagnosis.explanations[0].tree == (
        (0, ("strainer blocked", "low suction", "air in pump")),
        (1, ("rattle",)),
        (1, ("low flow", "FAL-1")),
    )
