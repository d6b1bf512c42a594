"""Each job of the workbench, end to end in Chromium."""

import os
import re
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

import causalkit as ck
from causalkit.display.repair import percent
from tests.serving import CHROMIUM, QUIET

pytestmark = pytest.mark.xdist_group("workbench")
PATIENCE = 120_000  # milliseconds: the first job may have to compile its kernels
JOURNAL = "Time,Tag,Event\n2024-03-14 09:30:12,FAL-1,ALM\n2024-03-14 09:30:26,TAH-2,ALM\n"


@pytest.fixture(scope="module")
def browser(workers):
    if not CHROMIUM:
        (pytest.fail if os.environ.get("CAUSALKIT_NEEDS_CHROMIUM") else pytest.skip)("no Chromium on PATH")
    expect.set_options(timeout=PATIENCE)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET)


@pytest.fixture
def visit(browser):
    """Opens a tab. None may fail in a script, break its content policy, or ask another host for anything."""
    context, faults = browser.new_context(viewport={"width": 1400, "height": 900}), []
    context.set_default_timeout(PATIENCE)
    context.on("weberror", lambda error: faults.append(error.error))
    context.on("console", lambda said: said.type == "error" and faults.append(said.text))
    context.on(
        "request", lambda one: re.match(r"(blob:)?http://127\.0\.0\.1:", one.url) or faults.append(one.url)
    )

    def tab(url):
        page = context.new_page()
        page.goto(url)
        return page

    yield tab
    context.close()
    assert faults == []


def node(page, name, within="#diagnose"):
    return page.locator(f'{within} [data-event="{name}"]')


def press(page, name):
    page.get_by_role("button", name=name).click()


def downloaded(page, *clicks):
    with page.expect_download() as found:
        for selector in clicks:
            page.locator(selector).first.click()
    return Path(found.value.path()).read_bytes()


def test_diagnosing_by_clicks(serve, visit, model, tmp_path):
    (cases := tmp_path / "cases.csv").write_text("TAH-2,vibration,fault\nyes,1,fan failed\nyes,8,pump wear\n")
    plant, page = ck.load(model), visit(url := serve(cases=cases))
    fan, seen = node(page, "fan failed"), {"TAH-2": True, "vibration": 6}
    expect(fan).to_contain_text("5%")
    place = fan.bounding_box()
    node(page, "TAH-2").click()
    press(page, "yes")
    expect(page.locator(".card.failed")).to_contain_text("fan failed")
    node(page, "vibration").click()
    page.keyboard.type("6\n")
    expect(fan).to_contain_text(percent(ck.query(plant, seen)["fan failed"]))
    expect(page.locator(".card.next")).to_contain_text("Replace the impeller")
    traced = page.locator("#diagnose .traced[data-event]").evaluate_all(
        "all => all.map(one => one.dataset.event)"
    )
    assert set(traced) == {"pump wear", "low flow", "overheat", "TAH-2", "vibration"}
    assert fan.bounding_box() == place
    expect(page.locator(".case").first).to_contain_text("pump wear")

    expect(visit(url).locator("#nothing-seen")).to_be_visible()
    expect(visit(page.url).locator("#seen")).to_contain_text("vibration: 6 mm/s")

    node(page, "pump wear").click()
    press(page, "Try a repair")
    expect(node(page, "TAH-2")).to_contain_text(
        f"now {percent(ck.what_if(plant, seen, fix='pump wear')['TAH-2'])}"
    )
    press(page, "Undo")
    expect(node(page, "TAH-2")).to_contain_text("● yes")
    assert b"Replace the impeller" in downloaded(page, "#diagnose aside .menu summary", "[data-what=report]")
    page.get_by_label("The fault that was found").fill("pump wear")
    press(page, "Add to the past cases")
    expect(page.locator(".case")).to_have_count(3)
    assert cases.read_text().endswith("yes,8,pump wear\nyes,6,pump wear\n")


def test_moving_about_by_keyboard_and_mouse(serve, visit):
    page = visit(serve())
    page.locator("#diagnose text[data-group=pump]").click()
    expect(node(page, "low flow")).to_have_count(0)
    page.keyboard.type("/low fl\n")
    expect(page.get_by_role("dialog")).to_contain_text("low flow")
    page.keyboard.press("Enter")
    expect(node(page, "low flow")).to_have_accessible_name("low flow, ● yes")
    expect(node(page, "low flow")).to_be_focused()
    page.keyboard.press("ArrowRight")
    expect(node(page, "low flow")).not_to_be_focused()
    page.keyboard.press("Control+z")
    expect(page.locator("#nothing-seen")).to_be_visible()

    before = node(page, "overheat").bounding_box()
    node(page, "overheat").hover()
    page.mouse.down()
    page.mouse.move(before["x"] + before["width"] / 2 - 60, before["y"] + before["height"] / 2)
    page.mouse.up()
    assert node(page, "overheat").bounding_box()["x"] == pytest.approx(before["x"] - 60, abs=2)
    expect(page.get_by_role("dialog")).to_be_hidden()
    page.keyboard.press("+")
    assert node(page, "overheat").bounding_box()["width"] > 1.2 * before["width"]


def test_what_cannot_be_observed_is_said_and_can_be_taken_back(serve, visit):
    page = visit(f"{serve()}#diagnose?seen.TAH-2=yes&seen.overheat=no")
    expect(page.locator("#diagnose .error")).to_contain_text("overheat")
    expect(node(page, "fan failed")).not_to_contain_text("%")
    press(page, "Remove overheat")
    expect(page.locator(".card.failed")).to_contain_text("fan failed")


def test_the_guide_leads_to_a_repair_on_a_phone(serve, visit):
    page = visit(f"{serve()}#guide")
    page.set_viewport_size({"width": 360, "height": 640})
    step = page.locator("#step > h2")
    press(page, "Outlet hot")
    expect(step).to_have_text("Check vibration")
    page.get_by_label("What does it read").fill("lots")
    press(page, "Go on")
    expect(page.locator("#guide .error")).to_contain_text("give a number")
    press(page, "≤ 4.5 mm/s")
    expect(step).to_have_text("Repair fan failed")
    page.get_by_role("button", name="Yes, it is gone").dispatch_event(
        "click", {"detail": 2}
    )  # a double click
    press(page, "Show on the diagram")
    expect(page.locator("#seen li")).to_have_text(["TAH-2: yes×", "vibration: ≤ 4.5 mm/s×"])
    page.go_back()
    expect(step).to_have_text("Repair fan failed")
    press(page, "No, it is still there")
    expect(step).to_contain_text("Replace the impeller")
    page.reload()
    press(page, "Yes, it is gone")
    expect(step).to_have_text("The problem is solved by the repair of pump wear.")
    press(page, "Back")
    expect(step).to_contain_text("Replace the impeller")
    assert page.evaluate("document.querySelector('main').scrollWidth") <= 360


def test_a_journal_is_opened_replayed_and_followed(serve, visit, tmp_path):
    (journal := tmp_path / "alarms.csv").write_text(JOURNAL)
    page = visit(f"{serve(journal=journal)}#incidents")
    expect(page.locator("#incident-list li")).to_have_text([re.compile("2 alarms.*pump wear.*FAL-1")])
    expect(page.locator(".timeline span.alarm")).to_have_text(["FAL-1", "TAH-2"])
    expect(node(page, "TAH-2", "#incidents")).to_contain_text("3. +14 s")
    page.get_by_role("slider").press("ArrowLeft")
    expect(node(page, "TAH-2", "#incidents")).not_to_contain_text("+14 s")
    expect(node(page, "FAL-1", "#incidents")).to_contain_text("2. +0 s")

    press(page, "Follow")
    expect(page.locator("#journal-state")).to_have_text("Following alarms.csv: 1 incident")
    with journal.open("a") as file:
        file.write(
            "2024-03-14 09:40:00,FAL-1,RTN\n2024-03-14 09:40:00,TAH-2,RTN\n2024-03-20 10:00:00,TAH-2,ALM\n"
        )
    expect(page.locator("#incident-list li").first).to_contain_text("fan failed")

    other = {
        "name": "other.csv",
        "mimeType": "text/csv",
        "buffer": JOURNAL.replace("03-14", "05-01").encode(),
    }
    page.locator("#incidents [type=file]").set_input_files(other)
    expect(page.locator("#incident > h2")).to_contain_text("2024-05-01")
    assert b"2024-05-01" in downloaded(page, "#journal-report")
    press(page, "Diagnose these alarms")
    expect(page.locator("#seen li")).to_have_count(2)


def test_a_model_is_written_from_nothing(serve, visit, tmp_path):
    page = visit(serve(path := tmp_path / "new.rules"))
    text, problems = page.get_by_role("textbox", name="Rules"), page.locator("#problems")
    expect(problems).to_contain_text("0 events")
    text.fill("Pr(pump wear) = 0.1\nIF pump wear THEN noise (CF=8)")
    expect(problems).to_contain_text("Error on line 2")
    rules = "Pr(pump wear) = 0.1\nIF pump wear THEN noise (CF=0.8)\nIF pump waer THEN leak\n"
    text.fill(rules)
    expect(problems).to_contain_text("Likely slip on line 3")
    expect(node(page, "noise", "#model")).to_be_visible()
    page.reload()
    expect(text).to_have_value(rules)
    assert not path.exists()
    text.press("Control+s")
    expect(page.locator("#save-state")).to_have_text("Saved in new.rules")
    assert path.read_text() == rules

    text.fill(mine := "Pr(mine) = 0.5")
    path.write_text(theirs := "Pr(theirs) = 0.1\n\nIF theirs THEN a <b>  c\n")
    press(page, "Save")
    expect(page.locator("#conflict")).to_contain_text("changed on disk")
    assert downloaded(page, "#take-disk").decode() == mine and path.read_text() == theirs
    expect(text).to_have_value(theirs)
    text.press("Control+z")
    expect(text).to_have_value(mine)

    ck.save(ck.example("wang"), tmp_path / "links.csv")
    page.locator("#model [type=file]").set_input_files(tmp_path / "links.csv")
    expect(problems).to_contain_text(f"{len(ck.example('wang').events)} events")
    assert ck.parse_rules(text.input_value()) == ck.example("wang")


def test_no_tab_loses_its_unsaved_text_or_gets_that_of_another(serve, visit, model):
    saved, first = model.read_text(), visit(url := f"{serve()}#model")
    expect(first.locator("textarea")).to_have_value(saved)
    first.locator("textarea").fill("Pr(first) = 0.1")
    page = visit(url)
    text = page.locator("textarea")
    expect(text).to_have_value(saved)
    first.close()
    text.fill("Pr(second) = 0.1")
    press(page, "Save")
    press(page, "Bring it here")
    expect(text).to_have_value("Pr(first) = 0.1")
    expect(page.locator("#save-state")).to_contain_text("changed on disk")

    press(page, "Discard changes")
    expect(page.locator("#save-state")).to_have_text("Saved in plant.rules")
    model.unlink()
    page.evaluate("dispatchEvent(new Event('focus'))")
    expect(page.locator("#notices")).to_contain_text("no longer on disk")
    expect(text).to_have_value("Pr(second) = 0.1")


def test_a_study_is_shown_and_downloaded(serve, visit, model):
    page = visit(f"{serve()}#study")
    page.get_by_label("Event", exact=True).fill("overheat")
    page.keyboard.press("Enter")
    expect(page.locator("#study-result")).to_contain_text(f"{ck.query(ck.load(model))['overheat']:.6g}")
    titles = page.locator("#study-result h2").all_inner_texts()
    assert {"Main cut sets", "Importance", "Over time", "Uncertainty"} <= set(titles)
    assert downloaded(page, "text=Download PNG").startswith(b"\x89PNG")
    assert b"Main cut sets" in downloaded(page, "#study-report")


def test_a_long_job_shows_progress_and_is_cancelled(serve, visit, tmp_path):
    rows = (f"{3600 * at},{3600 * at + 60},FAL-1\n" for at in range(20_000))
    (journal := tmp_path / "alarms.csv").write_text("start,end,tag\n" + "".join(rows))
    page = visit(f"{serve(journal=journal)}#incidents")
    expect(page.locator("#jobs")).to_contain_text("of 20,000 incidents")
    page.locator("#jobs p", has_text="incidents").get_by_role("button").click()
    expect(page.locator("#incidents .error")).to_have_text("Cancelled. Try again")


def test_users_text_stays_text(serve, visit, model, tmp_path):
    name, said = "<img src=x>'&amp;", "</td><i>it</i>"
    model.write_text(
        f'Pr("{name}") = 0.1; Describe("{name}") = "{said}"; Repair("{name}") = 5\n'
        f'Action("{name}") = "{said}"; IF "{name}" THEN alarm; Group("{said}") = alarm'
    )
    (cases := tmp_path / "cases.csv").write_text(f"alarm,{said},fault\nyes,{said},{name}\n")
    (journal := tmp_path / "alarms.csv").write_text("Time,Tag\n2024-03-14 09:30:12,alarm\n")
    page = visit(f"{serve(cases=cases, journal=journal)}#diagnose?seen.alarm=yes")
    for tab, part in (
        ("diagnose", ".case"),
        ("guide", "#step"),
        ("incidents", "#incident"),
        ("model", ".editor"),
    ):
        page.locator(f"nav [data-page={tab}]").click()
        expect(page.locator(part)).to_contain_text(name)
        assert page.locator("main img, main i:text-is('it')").count() == 0
