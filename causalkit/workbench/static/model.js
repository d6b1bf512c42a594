// The Model page. Text that is valid takes the place of the saved model in this tab, on every page.

import { Diagram } from "./diagram.js";
import { $, html, notify, onClick, saveFile } from "./dom.js";
import { Editor } from "./editor.js";
import { Lane, ask, download, onUpload, shared } from "./jobs.js";
import { model } from "./state.js";

const PAUSE_MS = 350;
const page = $("#model");
const [lane, shading] = [new Lane("Checking the rules"), new Lane()];
const editor = new Editor($(".editor", page), onEdit);
const diagram = new Diagram($(".stage", page), (name) => lines.has(name) && editor.goTo(lines.get(name)));
let [lines, timer, isSaving] = [new Map(), null, false];
/** The text that the edits started from, and the version of the file that held it. */
let base = null;

export const hooks = { onDraft: () => {} };

const isEdited = () => base !== null && editor.text !== base.text;
const storageKey = () => `causalkit ${model.files.key}`;
const fileName = () => model.files.target ?? `${model.files.name.replace(/\.\w+(,.*)?$/, "")}.rules`;

export async function show(isNewModel) {
  if (!isNewModel) return;
  if (!model.error) diagram.load().then(shade);
  if (base === null || (!isEdited() && base.version !== model.version)) await loadText();
  showState();
}

/** Each event shows how likely it is before anything is seen. */
async function shade() {
  let looks = [];
  if (await shading.run("priors", {}, (message) => (looks = message.shading))) diagram.shade(new Map(looks));
}

/** Whether this tab, or an earlier one, left text that was not saved and is valid. */
export async function recoverDraft() {
  const kept = JSON.parse(sessionStorage.getItem(storageKey()) ?? localStorage.getItem(storageKey()));
  if (!kept) return false;
  base = kept.base;
  editor.text = kept.text;
  keep();
  notify("Your unsaved text is back on the Model page.");
  return check(false);
}

async function loadText() {
  editor.area.readOnly = true;
  const found = await ask("Reading the rules", "source", {});
  editor.area.readOnly = false;
  base = found?.source ?? { text: "", version: null };
  editor.text = base.text;
  editor.area.setSelectionRange(0, 0);
  check();
}

function onEdit() {
  keep();
  showState();
  clearTimeout(timer);
  timer = setTimeout(check, PAUSE_MS);
}

/** The session's copy is this tab's own. The other outlives the tab. */
function keep() {
  const [own, kept] = [sessionStorage.getItem(storageKey()), JSON.stringify({ base, text: editor.text })];
  try {
    if (isEdited()) for (const storage of [sessionStorage, localStorage]) storage.setItem(storageKey(), kept);
    else if (own === localStorage.getItem(storageKey())) localStorage.removeItem(storageKey());
    if (!isEdited()) sessionStorage.setItem(storageKey(), "null");
    onbeforeunload = null;
  } catch {
    for (const storage of [sessionStorage, localStorage]) storage.removeItem(storageKey());
    onbeforeunload = (leaving) => leaving.preventDefault();
    notify("This text is too long for the browser to keep. Save or download it before you leave.", "warning");
  }
}

/** Mark the text's problems. Resolves to whether the model that this tab uses has changed. */
async function check(tells = true) {
  const [text, found] = [editor.text, { problems: [] }];
  const outcome = await lane.run("check", { text, draft: null }, (message) => Object.assign(found, message));
  if (!outcome || text !== editor.text) return false;
  const problems = outcome.error ? [{ kind: "error", text: outcome.error }] : found.problems;
  const item = ({ kind, line, text: said }) =>
    html("li", { class: `has-${kind}` }, html("button", { onclick: () => line && editor.goTo(line) },
      html("b", {}, `${kind === "error" ? "Error" : "Likely slip"}${line ? ` on line ${line}` : ""}: `), said));
  const verdict = found.isValid ? `✓ Valid: ${found.summary}` : "Until this is mended, the last valid model stays in use.";
  $("#problems").replaceChildren(...problems.map(item), html("li", { class: "small" }, verdict));
  editor.mark(problems);
  $(".stage", page).classList.toggle("old", !found.isValid);
  if (found.isValid) lines = new Map(found.lines);
  const draft = !isEdited() ? null : found.isValid ? text : shared.draft;
  if (draft === shared.draft) return false;
  shared.draft = draft;
  if (tells) hooks.onDraft();
  return true;
}

function showState() {
  const { target, readOnly, isNew } = model.files;
  $("#save").disabled = !target || !(isEdited() || isNew);
  $("#revert").disabled = !isEdited();
  $("#save-state").textContent =
    readOnly ? "Read-only: try changes here, and download them."
      : !target ? "To keep changes, download them, or start with -o FILE.rules."
      : isEdited() || isNew ? `Not yet saved to ${target}`
      : `Saved in ${target}`;
}

export async function save() {
  if ($("#save").disabled || isSaving) return;
  const text = editor.text;
  isSaving = true;
  const found = await ask("Saving", "save", { text, base: base.version, draft: null });
  isSaving = false;
  if (!found) return;
  $("#conflict").hidden = !found.conflict;
  if (found.conflict) {
    $("#conflict p").textContent = `Not saved: ${found.conflict}. Your text differs from it in these lines.`;
    $("#conflict pre").textContent = found.changes;
    return;
  }
  base = { text, version: (model.version = found.saved) };
  keep();
  showState();
  await check(false);
  hooks.onDraft();
}

async function revert() {
  const found = await ask("Reading the rules", "source", {});
  if (!found) return;
  base = found.source;
  $("#conflict").hidden = true;
  editor.replace(base.text);
}

$("#save").onclick = save;
$("#revert").onclick = revert;
$("#take-disk").onclick = () => (saveFile(`my-${fileName()}`, editor.text), revert());
onUpload($("#import"), () => model.files.mostUpload, async (upload) => {
  const found = await ask("Converting", "convert", { upload, draft: null });
  if (found) editor.replace(found.text);
});
onClick($("#model-files"), "button", ({ dataset: { format } }) =>
  format === "rules" ? saveFile(fileName(), editor.text)
    : download("export", { format, draft: isEdited() ? editor.text : null, collapse: diagram.collapse }));
