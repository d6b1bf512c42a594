"""What Open-PSA has no element for, or a diagram no event for, lasts through both."""

import shutil
import subprocess
import sys

import pytest

import causalkit as ck

PLANT = """
    Mission = 720 h; Delay = 2..9 s
    Let(fan rate) = Lognormal(mean=2e-5 /h, ef=3) "From <the> vendor"
    Rate(fan a) = fan rate; Rate(fan b) = fan rate; Pr(dust) = 0.1
    CommonCause(fan a, fan b) = BetaFactor(0.1)
    Describe(fan a) = "North fan"; Repair(fan a) = 3 h
    Describe([fan a fan b]) = "No supply"; Repair([fan a fan b]) = 1 h
    IF fan a AND fan b THEN hot (CF=0.6..0.9, delay=30 s)
    slow way: IF dust OR fan a THEN hot (CF=0.25, delay=1..20 min)
    Leak(hot) = 0.001
    IF hot THEN trip (delay=1 s)
    IF dust THEN trip
    IF fan b THEN trip
"""


def saved(diagram, path):
    ck.save(diagram, path)
    return ck.load(path)


@pytest.mark.parametrize("suffix", ["xml", "rules", "csv"])
def test_links_delays_groups_and_descriptions_come_back(tmp_path, suffix):
    plant = ck.parse_rules(PLANT)
    back = saved(plant, tmp_path / f"a.{suffix}")
    assert back == plant
    assert {link.label for link in back.links} == {None, "slow way"}
    assert back.snapshot.common_causes == plant.snapshot.common_causes
    assert back.lets["fan rate"].description == "From <the> vendor"


@pytest.mark.skipif(not shutil.which("scram"), reason="needs SCRAM")
def test_scram_takes_the_attributes(tmp_path):
    ck.save(ck.parse_rules(PLANT), tmp_path / "a.xml")
    report = subprocess.run(["scram", "--validate", tmp_path / "a.xml"], capture_output=True, check=False)
    assert not report.returncode, report.stderr


def test_the_label_of_a_group_describes_its_shared_faults(tmp_path):
    (path := tmp_path / "a.xml").write_text("""<opsa-mef><define-CCF-group name="g" model="MGL">
        <label>One supply</label>
        <members><basic-event name="a"/><basic-event name="b"/><basic-event name="c"/></members>
        <distribution><float value="0.1"/></distribution>
        <factors><factor><float value="0.2"/></factor><factor><float value="0.3"/></factor></factors>
        </define-CCF-group></opsa-mef>""")
    tree = ck.load(path)
    described = [name for name, event in tree.events.items() if event.description == "One supply"]
    assert described == ["[a b]", "[a c]", "[b c]", "[a b c]"]
    assert not ck.lint(tree)
    assert saved(tree, path) == tree
    assert path.read_text().count("One supply") == 1


def test_a_link_that_another_gate_has_come_to_use_stays_an_event(tmp_path):
    ck.save(ck.parse_rules("Pr(a) = 0.5; IF a THEN x (CF=0.5)"), path := tmp_path / "a.xml")
    gate = '<define-gate name="y"><basic-event name="link_from_a_to_x"/></define-gate></define-fault-tree>'
    path.write_text(path.read_text().replace("</define-fault-tree>", gate))
    assert ck.query(ck.load(path), {"y": True})["x"] == pytest.approx(0.5)


def test_update_gives_a_link_its_new_strength(tmp_path):
    plant = saved(ck.parse_rules(PLANT), path := tmp_path / "a.xml")
    before = path.read_text()
    plant.set_strength(plant.link(ck.Or("dust", "fan a"), "hot"), 0.375)
    ck.update(plant, path)
    assert path.read_text() == before.replace('"0.25"', '"0.375"')


def test_guesses_stay_marked_and_the_lint_counts_them(tmp_path):
    plant = ck.parse_rules("""
        Mission = 1 y; Let(k) = Assumed(2e-5 /h); Rate(a) = k; Rate(b) = Assumed(1e-5 /h); Pr(c) = Assumed(0)
        IF a OR b THEN x (CF=Assumed(1)); IF c THEN x (CF=Assumed(0.5))
    """)
    with pytest.warns(ck.ModelWarning, match="5 numbers are still guesses"):
        assert saved(plant, tmp_path / "a.xml") == plant


def test_the_delays_of_a_loop_are_not_dropped_in_silence(tmp_path):
    loop = ck.parse_rules("Leak(a) = 0.1; IF a THEN b (CF=0.5, delay=3 s); IF b THEN a (CF=0.5)")
    with pytest.warns(ck.ModelWarning, match="delays of the links into b"):
        ck.save(loop, tmp_path / "a.xml")


def test_an_edited_group_keeps_the_repair_of_failing_alone(tmp_path):
    plant = ck.parse_rules(PLANT + "IF dust THEN fan a (CF=0.1)")
    back = saved(plant, tmp_path / "a.rules")
    assert back == plant
    assert back.events["[fan a]"].repair == 3


def test_describe_makes_no_event_of_a_parameter():
    with pytest.raises(ck.ModelError, match="line 2: 'k' is a parameter"):
        ck.parse_rules('Let(k) = 0.1; Pr(a) = k\nDescribe(k) = "A guess"')


def test_a_tree_of_plain_numbers_loads_without_numpy(tmp_path):
    ck.save(ck.parse_rules("Let(k) = 0.1; Pr(a) = k; Pr(b) = 0.2; IF a OR b THEN x"), tmp_path / "a.xml")
    code = "import sys, causalkit; causalkit.load(sys.argv[1]); assert 'numpy' not in sys.modules"
    subprocess.run([sys.executable, "-c", code, tmp_path / "a.xml"], check=True)
