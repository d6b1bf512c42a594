// The Guide page: one question or action at a time.

import { $, html, matches, onClick, say } from "./dom.js";
import { openEvent } from "./event.js";
import { Lane } from "./jobs.js";
import { change, clear, describe, goTo, model, observe, tab, valueText } from "./state.js";

const MOST_SYMPTOMS = 100;
const page = $("#guide");
const lane = new Lane("Finding the next step");
let [shown, latest] = ["", null];

export async function show(isNewModel) {
  if (shown === (shown = JSON.stringify(tab.case)) && !isNewModel) return;
  const hasBegun = tab.case.evidence.length > 0;
  $("#symptoms").hidden = hasBegun;
  $("#step").hidden = $("#guide-so-far").hidden = !hasBegun;
  say($(".error", page), null);
  if (!hasBegun) return lane.cancel(), listSymptoms();
  listHistory();
  // A second tap must not answer a question that has not been shown yet.
  $("#step").inert = $("#guide-show").disabled = page.ariaBusy = true;
  const outcome = await lane.run("step", tab.case, (message) => (latest = message));
  if (!outcome) return;
  $("#step").innerHTML = outcome.isDone ? latest.html : "";
  $("#step").inert = page.ariaBusy = false;
  $("#guide-show").disabled = !outcome.isDone;
  $("#step h2")?.focus();
  say($(".error", page), outcome.error && `${outcome.error}\nGo back, and answer again.`);
}

/** What is usually looked at comes first. A search finds the other effects too. */
function listSymptoms() {
  const typed = $("input", page).value.trim();
  const found = [...model.events.values()].filter((one) =>
    typed ? one.role === "effect" && matches(typed, one.name, one.description, one.tag) : one.isSymptom);
  const choose = ({ name, states, normal, isReading }, { currentTarget }) =>
    isReading || states.length > 2 ? openEvent(name, currentTarget) : observe(name, states[1 - normal]);
  const button = (event) =>
    html("button", { class: "answer", onclick: (click) => choose(event, click) }, event.name, html("small", {}, event.description));
  const rest = found.length > MOST_SYMPTOMS ? ["Search to find the others."] : found.length ? [] : ["Nothing fits."];
  $("#symptoms div").replaceChildren(...found.slice(0, MOST_SYMPTOMS).map(button), ...rest);
}

function listHistory() {
  const seen = (name, value) => [`${name}: ${valueText(name, value)} `, html("small", {}, describe(name))];
  const told = ([kind, name, result]) =>
    kind === "check" ? seen(name, result)
      : kind === "skip" ? `Skipped ${name}`
      : `Repaired ${name}, and the problem ${result === "yes" ? "was gone" : "stayed"}`;
  const lines = [...tab.case.evidence.map((pair) => seen(...pair)), ...tab.case.answers.map(told)];
  $("ol", page).replaceChildren(...lines.map((line) => html("li", {}, line)));
}

const answer = (given) => change({ answers: [...tab.case.answers, given] });

$("input", page).oninput = listSymptoms;
onClick(page, "[data-answer]", ({ dataset }) => answer(JSON.parse(dataset.answer)));
$("#step").onsubmit = (submit) => {
  submit.preventDefault();
  answer(["check", JSON.parse(submit.target.dataset.reading), submit.target.reading.value.trim()]);
};
$("#guide-back").onclick = () => {
  const { answers, evidence } = tab.case;
  change(answers.length ? { answers: answers.slice(0, -1) } : { evidence: evidence.slice(0, -1) });
};
$("#guide-restart").onclick = clear;
$("#guide-show").onclick = () => {
  const { evidence } = latest;
  goTo("diagnose");
  change({ evidence, othersOff: false });
};
