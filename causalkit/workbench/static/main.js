// Loads the model, and shows the page that the address names.

import * as diagnose from "./diagnose.js";
import { $, $$, dismiss, notify, onClick } from "./dom.js";
import * as editor from "./model.js";
import * as guide from "./guide.js";
import * as incidents from "./incidents.js";
import { Lane, sayOutcome, shared } from "./jobs.js";
import { goTo, model, onNewAddress, redo, restore, tab, undo } from "./state.js";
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
  sayOutcome($("#no-model .error"), outcome, loadModel);
  if (!isLoaded && found.files) {
    isLoaded = true;
    if (await editor.recoverDraft()) return loadModel();
    if (model.error && !outcome.mayPass) tab.page = "model";
  }
  document.title = `${model.files.name ?? "causalkit"} · causalkit`;
  $("#model-name").textContent = model.files.name;
  editor.showState();
  pages.forEach((page) => stale.add(page));
  goTo(tab.page);
}

tab.onChange = () => {
  if (!pages.has(tab.page)) tab.page = "diagnose";
  const page = pages.get(tab.page);
  const isReady = isLoaded && (page === editor || !model.error);
  for (const name of pages.keys()) $(`#${name}`).hidden = !isReady || name !== tab.page;
  for (const link of $$("nav a")) link.ariaCurrent = link.dataset.page === tab.page ? "page" : null;
  $("#no-model").hidden = isReady || !model.error;
  if (isReady) page.show(stale.delete(page));
};

shared.onVersion = (version) => {
  const isNew = model.version !== null && version !== model.version;
  model.version = version;
  if (isNew) loadModel();
};
editor.hooks.onDraft = loadModel;

onClick(document, "[data-page]", (link, click) => {
  click.preventDefault();
  dismiss(".error, .warning");
  goTo(link.dataset.page);
});
// The second half of a double click must not answer a question that its first half has only just brought up.
function dropSecondClick(click) {
  if (click.detail > 1 && click.target.closest("dialog, .node, .answer, [data-answer]")) click.stopPropagation();
}
document.addEventListener("click", dropSecondClick, { capture: true });
document.addEventListener("click", ({ target }) => {
  for (const menu of $$("details.menu[open]")) menu.open = menu.contains(target) && !target.matches("[data-format]");
});
document.addEventListener("keydown", (key) => {
  if (key.key === "Escape") $$("details.menu[open]").forEach((menu) => (menu.open = false));
  const act = shortcut(key);
  if (!act) return;
  key.preventDefault();
  act();
});

/** What a key does, if anything. */
function shortcut(key) {
  const command = (key.ctrlKey || key.metaKey) && key.key.toLowerCase();
  if (command === "s" && tab.page === "model") return editor.save;
  const isTyping = key.target.matches("textarea, input:not([type=checkbox], [type=radio], [type=range])");
  if (isTyping || $("dialog[open]")) return null;
  if (key.key === "/") return () => $$("section:not([hidden]) input[type=search]").at(-1)?.focus();
  if (!["diagnose", "guide"].includes(tab.page)) return null;
  if (command === "y" || (command === "z" && key.shiftKey)) return redo;
  return command === "z" ? undo : null;
}

addEventListener("hashchange", onNewAddress);
// The file may have been edited in another program meanwhile.
addEventListener("focus", () => isLoaded && new Lane().run("ping", {}, () => {}));

restore(location.hash);
loadModel();
