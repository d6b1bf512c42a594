// The Guide page: one question or action at a time.

import { $, html, matches, onClick, say } from "./dom.js";
import { openEvent } from "./event.js";
import { Lane, sayOutcome } from "./jobs.js";
import { change, clear, describe, goTo, model, observe, retract, tab, valueText } from "./state.js";

const MOST_SYMPTOMS = 100;
const page = $("#guide");
const lane = new Lane("Finding the next step");
/** The case that the page shows, as JSON. */
let shown = "";
/** The answers, if the last of them has just been given. */
let answered = null;

export function show(isNewModel) {
  if (shown === JSON.stringify(tab.case) && !isNewModel) return;
  shown = JSON.stringify(tab.case);
  const hasBegun = tab.case.evidence.length > 0;
  $("#symptoms").hidden = hasBegun;
  $("#step").hidden = $("#guide-so-far").hidden = !hasBegun;
  if (hasBegun) return update();
  lane.cancel();
  say($(".error", page), null);
  $("#step").replaceChildren();
  listSymptoms();
}

async function update() {
  const isAnswer = tab.case.answers === answered;
  answered = null;
  let content = "";
  say($(".error", page), null);
  listHistory();
  $("#step").inert = page.ariaBusy = true;
  const outcome = await lane.run("step", tab.case, (message) => (content = message.html));
  if (!outcome) return;
  $("#step").inert = page.ariaBusy = false;
  if (isAnswer && outcome.error && !outcome.mayPass && shown === JSON.stringify(tab.case)) {
    // An answer that cannot be taken leaves its question on the page.
    shown = JSON.stringify({ ...tab.case, answers: tab.case.answers.slice(0, -1) });
    retract();
    listHistory();
  } else {
    $("#step").innerHTML = content;
  }
  $("#step h2")?.focus();
  sayOutcome($(".error", page), outcome, update);
}

/** What is usually looked at comes first. A search finds the other effects too. */
function listSymptoms() {
  const typed = $("input", page).value.trim();
  const fits = (event) => event.role === "effect" && matches(typed, event.name, event.description, event.tag);
  const found = [...model.events.values()].filter(typed ? fits : (event) => event.isSymptom);
  $("#symptoms div").replaceChildren(...found.slice(0, MOST_SYMPTOMS).map(symptomButton));
  if (found.length > MOST_SYMPTOMS) $("#symptoms div").append("Search to find the others.");
  if (!found.length) $("#symptoms div").append("Nothing fits.");
}

function symptomButton({ name, description, states, normal, isReading }) {
  const choose = ({ currentTarget }) => {
    if (isReading || states.length > 2) openEvent(name, currentTarget);
    else observe(name, states[1 - normal]);
  };
  return html("button", { class: "answer", onclick: choose }, name, html("small", {}, description));
}

function listHistory() {
  const { evidence, othersOff, answers } = tab.case;
  const seen = ([name, value]) => [`${name}: ${valueText(name, value)} `, html("small", {}, describe(name))];
  const told = ([kind, name, result]) => {
    if (kind === "check") return seen([name, result]);
    if (kind === "skip") return `Skipped ${name}`;
    return `Repaired ${name}, and the problem ${result === "yes" ? "was gone" : "stayed"}`;
  };
  const lines = [...evidence.map(seen), othersOff && "Every other alarm is off", ...answers.map(told)];
  $("ol", page).replaceChildren(...lines.filter(Boolean).map((line) => html("li", {}, line)));
}

function answer(given) {
  answered = [...tab.case.answers, given];
  change({ answers: answered });
}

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
$("#guide-show").onclick = () => goTo("diagnose");
