// The Model page. Text that is valid takes the place of the saved model in this tab, on every page.

import { Diagram } from "./diagram.js";
import { $, html, notify, onClick, saveFile, say } from "./dom.js";
import { forgetDraft, keepDraft, otherDrafts, ownDraft } from "./drafts.js";
import { Editor } from "./editor.js";
import { Lane, ask, download, onUpload, shared } from "./jobs.js";
import { model, tab } from "./state.js";

const PAUSE_MS = 350;
const page = $("#model");
const checking = new Lane("Checking the rules");
const shading = new Lane();
const editor = new Editor($(".editor", page), onEdit);
const diagram = new Diagram($(".stage", page), (name) => lines.has(name) && editor.goTo(lines.get(name)));
/** The text that the edits started from, and the version of the file that held it. */
let base = null;
/** The version of the file that was last compared with the text. */
let compared = null;
/** The line that first names each event. */
let lines = new Map();
let timer = null;
let isValid = true;
let isSaving = false;

export const hooks = { onDraft: () => {} };

const isEdited = () => base !== null && editor.text !== base.text;
const fileName = () => model.files.target ?? `${model.files.name.replace(/\.\w+(,.*)?$/, "")}.rules`;
const keep = () => keepDraft(isEdited() ? { base, text: editor.text } : null);

export async function show(isNewModel) {
  if (isNewModel && model.error) diagram.clear();
  else if (isNewModel) diagram.load().then(shade);
  if (compared !== model.version) await followDisk();
  showState();
  offerDrafts();
}

/** Each event shows how likely it is before anything is seen. */
async function shade() {
  let looks = [];
  const outcome = await shading.run("priors", {}, (message) => (looks = message.shading));
  if (outcome) diagram.shade(new Map(looks));
}

/** Bring back what this tab had not saved. Resolves to whether that has become the tab's model. */
export async function recoverDraft() {
  const draft = ownDraft();
  if (!draft) {
    if (tab.page !== "model" && otherDrafts().length)
      notify("Another tab has left unsaved text. The Model page can bring it here.", "warning");
    return false;
  }
  takeDraft(draft);
  notify("Your unsaved text is back on the Model page.");
  return check();
}

function takeDraft(draft) {
  base = draft.base;
  editor.text = draft.text;
  forgetDraft(draft);
  keep();
}

/** The text of another tab is never used unasked: that tab may still be at work on it. */
function offerDrafts() {
  const offer = (draft) => {
    const when = new Date(draft.time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
    const take = () => {
      takeDraft(draft);
      onEdit();
    };
    const discard = () => {
      forgetDraft(draft);
      offerDrafts();
    };
    const buttons = [
      html("button", { onclick: take }, "Bring it here"),
      html("button", { onclick: discard }, "Delete it"),
    ];
    return html("p", { class: "buttons" }, html("span", {}, `Another tab left unsaved text on ${when}.`), buttons);
  };
  for (const draft of otherDrafts())
    if (draft.text === base?.text && base.version === model.version) forgetDraft(draft);
  $("#drafts").replaceChildren(...otherDrafts().map(offer));
}

/** Show the file's text, unless that would lose edits, or the last copy of a file that has been deleted. */
async function followDisk() {
  compared = model.version;
  const source = (await ask("Reading the rules", "source", {}))?.source;
  if (!source) {
    compared = null;
    return;
  }
  const isDeleted = source.isNew && base !== null && !base.isNew;
  if (isDeleted) notify(`${fileName()} is no longer on disk. Save writes it again.`, "warning");
  else if (!isEdited()) editor.text = source.text;
  else if (editor.text !== source.text) return;
  base = source;
  onEdit(0);
}

function onEdit(pause = PAUSE_MS) {
  keep();
  showState();
  clearTimeout(timer);
  timer = setTimeout(async () => (await check()) && hooks.onDraft(), pause);
}

/** Mark the text's problems. Resolves to whether the model that this tab uses has changed. */
async function check() {
  const text = editor.text;
  const found = { isValid: false, problems: [] };
  const outcome = await checking.run("check", { text, draft: null }, (message) => Object.assign(found, message));
  if (!outcome || text !== editor.text) return false;
  isValid = found.isValid;
  if (isValid) lines = new Map(found.lines);
  listProblems(outcome.error ? [{ kind: "error", text: outcome.error }] : found.problems, found.summary);
  showState();
  const before = shared.draft;
  if (!isEdited()) shared.draft = null;
  else if (isValid) shared.draft = text;
  return shared.draft !== before;
}

function listProblems(problems, summary) {
  const item = ({ kind, line, text }) => {
    const heading = `${kind === "error" ? "Error" : "Likely slip"}${line ? ` on line ${line}` : ""}: `;
    const button = html("button", { onclick: () => line && editor.goTo(line) }, html("b", {}, heading), text);
    return html("li", { class: `has-${kind}` }, button);
  };
  const meanwhile = isEdited() && !model.error ? "the last valid model stays in use" : "the model cannot be used";
  const verdict = isValid ? `✓ Valid: ${summary}` : `Until this is mended, ${meanwhile}.`;
  $("#problems").replaceChildren(...problems.map(item), html("li", { class: "small" }, verdict));
  $(".stage", page).classList.toggle("old", !isValid);
  editor.mark(problems);
}

export function showState() {
  const { target, readOnly, isNew } = model.files;
  editor.area.readOnly = base === null;
  $("#save").disabled = base === null || !target || !(isEdited() || isNew);
  $("#revert").disabled = !isEdited();
  $("#drafts").hidden = base === null || isEdited();
  $("#save-state").textContent = saveState();
  const unsaved = isValid ? "Using your unsaved text" : "Your unsaved text has an error";
  say($("#model-state"), isEdited() ? unsaved : readOnly && "Read-only");
}

function saveState() {
  const { target, readOnly, isNew } = model.files;
  if (base === null) return "";
  if (readOnly) return "Read-only: try changes here, and download them.";
  if (!target) return "To keep changes, download them, or start with -o FILE.rules.";
  if (!isNew && base.version !== model.version) return `${target} has changed on disk since this text was read.`;
  return isEdited() || isNew ? `Not yet saved to ${target}` : `Saved in ${target}`;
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
  base = { text, version: found.saved };
  model.version = compared = found.saved;
  keep();
  showState();
  await check();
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
$("#take-disk").onclick = () => {
  saveFile(`my-${fileName()}`, editor.text);
  revert();
};
onUpload($("#import"), async (upload) => {
  const found = await ask("Converting", "convert", { upload, draft: null });
  if (found && base !== null) editor.replace(found.text);
});
onClick($("#model-files"), "button", ({ dataset: { format } }) => {
  if (format === "rules") saveFile(fileName(), editor.text);
  else download("export", { format, draft: isEdited() ? editor.text : null, collapse: diagram.collapse });
});
