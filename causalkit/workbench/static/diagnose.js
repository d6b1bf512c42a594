// The Diagnose page.

import { Diagram } from "./diagram.js";
import { $, $$, counted, html, notify, onClick, say } from "./dom.js";
import { openEvent } from "./event.js";
import { Lane, ask, download, sayOutcome } from "./jobs.js";
import { canRedo, canUndo, change, clear, describe, isNormal, model, observe, observed } from "./state.js";
import { redo, symptoms, tab, toggleFix, undo, valueText, withPair } from "./state.js";

const page = $("#diagnose");
const lane = new Lane("Diagnosing");
const diagram = new Diagram($(".stage", page), (name, anchor) => openEvent(name, anchor, looks.get(name)));
/** How each event is shaded. */
let looks = new Map();
/** The paths of each explanation. */
let paths = [];
/** The case that the page shows, as JSON. */
let shown = "";
let isFocused = false;

function asked() {
  const evidence = observed(tab.case);
  return { ...tab.case, evidence, answers: [], focus: $("#focus").checked && evidence.length > 0 };
}

export function show(isNewModel) {
  const given = asked();
  $("#undo").disabled = !canUndo();
  $("#redo").disabled = !canRedo();
  $("#after-repairs").hidden = !tab.case.answers.some(([kind]) => kind === "repair");
  if (isNewModel) listDetails();
  else if (shown === JSON.stringify(given)) return;
  shown = JSON.stringify(given);
  if (!given.focus && (isNewModel || isFocused)) diagram.load();
  isFocused = given.focus;
  page.classList.toggle("focused", isFocused);
  listCase();
  update();
}

/** What is out of date fades until its new content comes, so that nothing jumps. */
async function update() {
  const old = new Map($$("[data-panel]", page).map((panel) => [panel.dataset.panel, panel]));
  let last = { shading: [], isPartial: true };
  page.ariaBusy = true;
  diagram.fade();
  old.forEach((panel) => panel.classList.add("old"));
  const outcome = await lane.run("diagnosis", { ...asked(), aspect: diagram.aspect }, (message) => {
    say($(".error", page), null);
    if (message.layout) diagram.showPart(message.layout);
    if (message.shading) {
      shade(message.shading, message.isPartial);
      last = message;
    }
    if (message.paths) {
      paths = message.paths;
      diagram.trace(tab.case.fix.length ? [] : (paths[0] ?? []));
      $("#add-case input").placeholder = message.suspect ? `such as ${message.suspect}` : "";
    }
    for (const [name, content] of Object.entries(message.panels ?? {})) {
      old.get(name).innerHTML = content;
      old.get(name).classList.remove("old");
      old.delete(name);
    }
  });
  if (!outcome) return;
  page.ariaBusy = false;
  old.forEach((panel) => panel.replaceChildren());
  $("#method").hidden = old.has("method");
  sayOutcome($(".error", page), outcome, update);
  if (last.isPartial) shade(last.shading);
  if (old.has("explanations")) diagram.trace([]);
}

/** After a partial shading, the other events keep their old figures, faded, until the whole one comes. */
function shade(shading, isPartial) {
  const given = new Map(observed(tab.case));
  const kept = isPartial ? [...looks].map(([name, look]) => [name, { ...look, isOld: true }]) : [];
  const fresh = shading.map(([name, look]) => [name, { ...look, ...marked(name, look, given) }]);
  looks = new Map([...kept, ...fresh]);
  diagram.shade(looks);
}

/** The mark and the figure of an event that is seen or repaired. */
function marked(name, look, given) {
  if (tab.case.fix.includes(name)) return { mark: "repaired", figure: "✓ repaired" };
  if (look.seen === null) return {};
  if (tab.case.fix.length) return { mark: "was-seen", figure: `now ${look.figure}` };
  const value = given.get(name) ?? model.events.get(name)?.states[look.seen];
  const isAssumed = !given.has(name) && isNormal([name, value]);
  return { mark: isAssumed ? "off" : "seen", figure: `● ${valueText(name, value)}` };
}

function chip(kind, name, said, remove) {
  const label = html("button", { title: describe(name), onclick: () => diagram.reveal(name) }, said);
  return html("li", { class: kind }, label, html("button", { "aria-label": `Remove ${said}`, onclick: remove }, "×"));
}

function listCase() {
  const { evidence, fix, details, othersOff } = asked();
  const seen = ([name, value]) => {
    const kind = isNormal([name, value]) ? "normal" : "seen";
    return chip(kind, name, `${name}: ${valueText(name, value)}`, () => observe(name, ""));
  };
  $("#seen").replaceChildren(
    ...evidence.filter((one) => !isNormal(one)).map(seen),
    ...details.map(([name, value]) => chip("detail", name, `${name}: ${value}`, () => setDetail(name, ""))),
    ...fix.map((name) => chip("repaired", name, `What if repaired: ${name}`, () => toggleFix(name))),
    ...evidence.filter(isNormal).map(seen),
  );
  $("#nothing-seen").hidden = evidence.length + details.length > 0;
  const choices = symptoms(tab.case).map((name) => new Option(name, name, false, name === tab.case.problem));
  $("#problem").replaceChildren(new Option("all the symptoms", ""), ...choices);
  $("#problem").parentNode.hidden = !model.hasRepairs || choices.length < 2;
  $("#others-off").checked = othersOff;
  for (const button of $$("[data-what=tree]")) button.hidden = !model.hasRepairs;
  $("#add-case").hidden = !(model.files.addsCases && evidence.length);
  for (const input of $$("#details input")) input.value = new Map(details).get(input.name) ?? "";
}

const setDetail = (name, value) => change({ details: withPair(tab.case.details, name, value) });

function listDetails() {
  const options = (values) => values.map((value) => html("option", { value }));
  const field = ({ name, choices }, at) => {
    const id = `choices-${at}`;
    const input = html("input", { name, list: id, onchange: () => setDetail(name, input.value.trim()) });
    return html("label", {}, name, input, html("datalist", { id }, options(choices)));
  };
  $("#details").hidden = !model.details.length;
  $("#details div").replaceChildren(...model.details.map(field));
  const faults = [...model.events.values()].filter((event) => event.isFault);
  $("#fault-names").replaceChildren(...options(faults.flatMap((one) => one.failures)));
}

$("#undo").onclick = undo;
$("#redo").onclick = redo;
$("#clear").onclick = clear;
$("#others-off").onchange = ({ target }) => change({ othersOff: target.checked });
$("#problem").onchange = ({ target }) => change({ problem: target.value });
$("#focus").onchange = () => show(false);
$("#copy-link").onclick = async () => {
  try {
    await navigator.clipboard.writeText(location.href);
    notify("The link to this case is copied.");
  } catch {
    prompt("The link to this case:", location.href);
  }
};
$("#add-case").onsubmit = async (submit) => {
  submit.preventDefault();
  const fault = submit.target.fault.value;
  submit.target.reset();
  const found = await ask("Adding the case", "add_case", { ...asked(), fault });
  if (!found) {
    submit.target.fault.value = fault;
    return;
  }
  notify(`Added to ${model.files.cases}, which now has ${counted(found.added, "case")}.`);
  if (found.leftOut.length) notify(`The table has no place for: ${found.leftOut.join(", ")}.`, "warning");
  update();
};
onClick(page, "[data-open]", ({ dataset }) => diagram.reveal(JSON.parse(dataset.open)));
onClick(page, "[name=explanation]", ({ value }) => diagram.trace(paths[value]));
onClick($("#diagnosis-files"), "button", ({ dataset }) =>
  download("diagnosis_file", { ...asked(), ...dataset, collapse: diagram.collapse }),
);
