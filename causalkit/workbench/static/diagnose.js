// The Diagnose page.

import { Diagram } from "./diagram.js";
import { $, $$, counted, html, notify, onClick, say } from "./dom.js";
import { openEvent } from "./event.js";
import { Lane, ask, download } from "./jobs.js";
import { canRedo, canUndo, change, clear, describe, isNormal, model, observe, redo, symptoms, tab, undo, valueText, withPair } from "./state.js";

const page = $("#diagnose");
const lane = new Lane("Diagnosing");
const diagram = new Diagram($(".stage", page), (name, anchor) => openEvent(name, anchor, looks.get(name)));
let [looks, paths, shown, isFocused] = [new Map(), [], "", false];

const asked = () => ({ ...tab.case, answers: [], focus: $("#focus").checked && tab.case.evidence.length > 0 });

export function show(isNewModel) {
  $("#undo").disabled = !canUndo();
  $("#redo").disabled = !canRedo();
  if (isNewModel) listDetails();
  if (shown === (shown = JSON.stringify(asked())) && !isNewModel) return;
  if (!asked().focus && (isNewModel || isFocused)) diagram.load();
  isFocused = asked().focus;
  page.classList.toggle("focused", isFocused);
  listCase();
  update();
}

/** What is out of date fades until its new content comes, so that nothing jumps. */
async function update() {
  const old = new Map($$("[data-panel]", page).map((panel) => [panel.dataset.panel, panel]));
  let last = { shading: [], isPartial: true };
  page.ariaBusy = true;
  old.forEach((panel) => panel.classList.add("old"));
  const outcome = await lane.run("diagnosis", { ...asked(), aspect: diagram.aspect }, (message) => {
    say($(".error", page), null);
    if (message.layout) diagram.draw(message.layout);
    if (message.shading) {
      shade(message.shading, message.isPartial);
      last = message;
    }
    if (message.paths) {
      paths = message.paths;
      diagram.trace(tab.case.fix.length ? [] : paths[0] ?? []);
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
  say($(".error", page), outcome.error);
  if (outcome.error) shown = "";
  if (last.isPartial) shade(last.shading);
  if (old.has("explanations")) diagram.trace([]);
}

/** After a partial shading, the other events keep their looks until the whole one comes. */
function shade(shading, isPartial) {
  const [given, isAfter] = [new Map(tab.case.evidence), tab.case.fix.length > 0];
  looks = new Map([...(isPartial ? looks : []), ...shading]);
  for (const [name, look] of shading) {
    const value = given.get(name) ?? model.events.get(name)?.states[look.seen];
    if (tab.case.fix.includes(name)) Object.assign(look, { mark: "repaired", figure: "✓ repaired" });
    else if (look.seen === null) continue;
    else if (isAfter) Object.assign(look, { mark: "was-seen", figure: `now ${look.figure}` });
    else Object.assign(look, { mark: look.seen === model.events.get(name)?.normal && !given.has(name) ? "off" : "seen", figure: `● ${valueText(name, value)}` });
  }
  diagram.shade(looks);
}

function listCase() {
  const { evidence, fix, details, othersOff } = tab.case;
  const chip = (kind, name, said, remove) =>
    html("li", { class: kind },
      html("button", { title: describe(name), onclick: () => diagram.reveal(name) }, said),
      html("button", { "aria-label": `Remove ${said}`, onclick: remove }, "×"));
  const seen = (kind) => ([name, value]) => chip(kind, name, `${name}: ${valueText(name, value)}`, () => observe(name, ""));
  $("#seen").replaceChildren(
    ...evidence.filter((one) => !isNormal(one)).map(seen("seen")),
    ...details.map(([name, value]) => chip("detail", name, `${name}: ${value}`, () => setDetail(name, ""))),
    ...fix.map((name) => chip("repaired", name, `What if repaired: ${name}`, () => change({ fix: fix.filter((one) => one !== name) }))),
    ...evidence.filter(isNormal).map(seen("normal")),
  );
  $("#nothing-seen").hidden = evidence.length > 0;
  const choices = symptoms(tab.case).map((name) => new Option(name, name, false, name === tab.case.problem));
  $("#problem").replaceChildren(new Option("all the symptoms", ""), ...choices);
  $("#problem").parentNode.hidden = !model.hasRepairs || choices.length < 2;
  $("#others-off").checked = othersOff;
  $("#add-case").hidden = !(model.files.addsCases && evidence.length);
  for (const input of $$("#details input")) input.value = new Map(details).get(input.name) ?? "";
}

const setDetail = (name, value) => change({ details: withPair(tab.case.details, name, value) });

function listDetails() {
  const options = (values) => values.map((value) => html("option", { value }));
  const field = ({ name, choices }, at) =>
    html("label", {}, name,
      html("input", { name, list: `choices-${at}`, onchange: ({ target }) => setDetail(name, target.value.trim()) }),
      html("datalist", { id: `choices-${at}` }, options(choices)));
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
  const found = await ask("Adding the case", "add_case", { ...tab.case, fault });
  if (!found) return (submit.target.fault.value = fault);
  notify(`Added to ${model.files.cases}, which now has ${counted(found.added, "case")}.`);
  if (found.leftOut.length) notify(`The table has no place for: ${found.leftOut.join(", ")}.`, "warning");
  update();
};
onClick(page, "[data-open]", ({ dataset }) => diagram.reveal(JSON.parse(dataset.open)));
onClick(page, "[name=explanation]", ({ value }) => diagram.trace(paths[value]));
onClick($("#diagnosis-files"), "button", ({ dataset }) =>
  download("diagnosis_file", { ...asked(), ...dataset, collapse: diagram.collapse }));
