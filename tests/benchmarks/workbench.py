"""How long a click in the workbench takes to show its result, in Chromium.

    python -m tests.benchmarks.workbench [MODEL ...]

Without models it takes the shipped boiler, 17 such boilers on one supply, and a random plant of 1,000 events.
Each case is four alarms of a simulated incident, clicked one after another. A time runs from the click to the
first frame that has the part.
"""

import random
import re
import statistics
import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

import causalkit as ck
from causalkit.adapters.files import example_file
from causalkit.workbench.files import Files
from causalkit.workbench.workers import Workers
from tests.benchmarks.large_models import sparse_plant
from tests.serving import CHROMIUM, QUIET, serving

PARTS = {"faults": "shading and faults", "explanations": "explanations", "next": "next step"}
CLICK = """async (parts) => {
  const start = performance.now(), times = {};
  [...document.querySelectorAll("dialog .ranking button")].at(-1).click();
  while (Object.keys(times).length < parts.length) {
    await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
    for (const part of parts) {
      if (document.querySelector(`[data-panel=${part}]:not(.old)`)) times[part] ??= performance.now() - start;
    }
  }
  return times;
}"""


def boilers(count):
    """A dip in the common supply can stop any pump."""
    head, body = example_file("boiler").read_text().split("# ---- Feed pumps")
    body = re.sub(r"(?m)^(Group|CommonCause|Repair\(\[).*", "", body).replace("{p} hours", "P1 hours")
    names = sorted((name for name in ck.example("boiler").events if "[" not in name), key=len, reverse=True)
    own = "|".join(re.escape(name) for name in names if not re.match(r"P\d|LS\d|fan ", name))
    text = head + "Pr(supply dip) = 0.002; Repair(supply dip) = 1 h\n"
    for unit in (f"B{at}" for at in range(count)):
        rules = re.sub(rf"\b({own}|P\d(?! hours)|LS\d|fan [AB])\b", rf"{unit} \1", body)
        rules += "".join(f"IF supply dip THEN {unit} P{pump} stopped (CF=0.3)\n" for pump in (1, 2, 3))
        text += re.sub(r'Tag\(.*?"(; |\n)', r"\n", rules)
    return ck.parse_rules(text)


def cases(diagram, count=6):
    rng, rows = random.Random(0), ck.simulate(diagram, 3000, seed=0)
    alarms = [name for name, event in diagram.events.items() if event.role == "effect" and not event.states]
    alarms = [name for name in alarms if name in rows and not diagram.events[name].part_of]
    raised = ([name for name in alarms if row[name]] for _, row in rows.iterrows())
    return [rng.sample(names, 4) for names in raised if len(names) >= 4][:count]


def measure(page, path, workers):
    diagram, times = ck.load(path), []
    with serving(Files((path,)), workers) as url:
        start = time.perf_counter()
        page.goto(url)
        page.wait_for_selector("#diagnose[aria-busy=false] .node")
        opened = time.perf_counter() - start
        for case in cases(diagram):
            for name in case:
                page.fill("#diagnose [type=search]", name)
                page.keyboard.press("Enter")
                page.wait_for_selector("dialog[open]")
                times.append(page.evaluate(CLICK, list(PARTS)))
            page.click("#clear")
            page.wait_for_selector("#diagnose[aria-busy=false]")
    print(f"{path.stem}: {len(diagram.events):,} events, opened in {opened:.1f} s, {len(times)} clicks")
    for part, label in PARTS.items():
        own = [one[part] / 1000 for one in times]
        print(f"  {label}: median {statistics.median(own):.2f} s, longest {max(own):.2f} s", flush=True)


def main(paths):
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        if not paths:
            paths = [
                Path(str(example_file("boiler"))),
                Path(folder, "boilers.rules"),
                Path(folder, "plant.rules"),
            ]
            ck.save(boilers(17), paths[1])
            ck.save(sparse_plant(1000)[0], paths[2])
        browser, workers = playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET), Workers()
        for path in paths:
            page = browser.new_page(viewport={"width": 1500, "height": 900})
            page.set_default_timeout(120_000)
            measure(page, path, workers)
            page.close()
        workers.close()


if __name__ == "__main__":
    main([Path(one) for one in sys.argv[1:]])
