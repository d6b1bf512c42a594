// Loads the model, and shows the page that the address names.

import * as diagnose from "./diagnose.js";
import { $, $$, notify, onClick, say } from "./dom.js";
import * as editor from "./model.js";
import * as guide from "./guide.js";
import * as incidents from "./incidents.js";
import { Lane, shared } from "./jobs.js";
import { goTo, model, redo, restore, tab, undo } from "./state.js";
import * as study from "./study.js";

/** Each page has `show(isNewModel)`, which is called whenever it may have something new to show. */
const pages = new Map(Object.entries({ diagnose, guide, incidents, model: editor, study }));
const stale = new Set();
const lane = new Lane("Reading the model");
let isLoaded = false;

async function loadModel() {
  const found = { events: [], groups: [], details: [] };
  const outcome = await lane.run("about", {}, (message) => Object.assign(found, message));
  if (!outcome) return;
  if (outcome.error && found.events.length) notify(outcome.error, "error");
  const events = new Map(found.events.map((event) => [event.name, event]));
  Object.assign(model, found, { events, error: events.size ? null : outcome.error });
  if (!isLoaded && found.files) {
    isLoaded = true;
    if (await editor.recoverDraft()) return loadModel();
    if (model.error) tab.page = "model";
  }
  document.title = `${model.files.name ?? "causalkit"} · causalkit`;
  $("#model-name").textContent = model.files.name;
  say($("#model-state"), shared.draft === null ? model.files.readOnly && "Read-only" : "Using your unsaved text");
  pages.forEach((page) => stale.add(page));
  goTo(tab.page);
}

tab.onChange = () => {
  if (!pages.has(tab.page)) return goTo("diagnose");
  const page = pages.get(tab.page);
  const isReady = isLoaded && (page === editor || !model.error);
  for (const name of pages.keys()) $(`#${name}`).hidden = !isReady || name !== tab.page;
  for (const link of $$("nav a")) link.ariaCurrent = link.dataset.page === tab.page ? "page" : null;
  $("#no-model").hidden = isReady || !model.error;
  $("#no-model .error").textContent = model.error;
  if (isReady) page.show(stale.delete(page));
};

shared.onVersion = (version) => {
  const isNew = model.version !== null && version !== model.version;
  model.version = version;
  if (isNew && !lane.isBusy) loadModel();
};
editor.hooks.onDraft = loadModel;

onClick(document, "[data-page]", (link, click) => {
  click.preventDefault();
  goTo(link.dataset.page);
});
document.addEventListener("click", ({ target }) => {
  for (const menu of $$("details.menu[open]")) menu.open = menu.contains(target) && !target.matches("[data-format]");
});
document.addEventListener("keydown", (key) => {
  const isTyping = key.target.matches("textarea, input:not([type=checkbox], [type=radio], [type=range])");
  const command = (key.ctrlKey || key.metaKey) && key.key.toLowerCase();
  const hasCase = ["diagnose", "guide"].includes(tab.page);
  if (key.key === "Escape") return $$("details.menu[open]").forEach((menu) => (menu.open = false));
  if (command === "s" && tab.page === "model") editor.save();
  else if (isTyping || $("dialog[open]")) return;
  else if (hasCase && (command === "z" || command === "y")) (command === "y" || key.shiftKey ? redo : undo)();
  else if (key.key === "/") $$("section:not([hidden]) input[type=search]").at(-1)?.focus();
  else return;
  key.preventDefault();
});
addEventListener("hashchange", () => restore(location.hash));
// The file may have been edited in another program meanwhile.
addEventListener("focus", () => isLoaded && new Lane().run("ping", {}, () => {}));

restore(location.hash);
loadModel();
