// Asking the server. A job answers with lines of JSON, and is cancelled by hanging up.

import { $, dismiss, html, notify, saveFile, say } from "./dom.js";
import { model } from "./state.js";

const QUIET_MS = 600;

/** What goes with every job, and who hears which version of the model answered. */
export const shared = { draft: null, onVersion: () => {} };

/** One job at a time: a new one takes the place of the last. */
export class Lane {
  #controller = null;

  constructor(label) {
    this.label = label;
  }

  get isBusy() {
    return this.#controller !== null;
  }

  cancel() {
    this.#controller?.abort();
    this.#controller = null;
  }

  /**
   * Pass each message to `take`. Resolves to {isDone} or {error}, or to null if a newer job has taken over.
   * An error has `mayPass` if the same job could succeed next time.
   */
  async run(job, given, take) {
    this.cancel();
    const controller = new AbortController();
    this.#controller = controller;
    const progress = this.label && showProgress(this.label, () => controller.abort());
    let outcome = { error: "The workbench stopped answering.", mayPass: true };
    try {
      for await (const message of messages(job, given, controller.signal)) {
        if (controller.signal.aborted) break;
        if (message.error) outcome = { error: sentence(message.error), mayPass: message.mayPass };
        else if (message.done) outcome = { isDone: true };
        else if (message.progress) progress?.update(message.progress);
        else if (message.warning) notify(sentence(message.warning), "warning");
        else if (message.version) shared.onVersion(message.version);
        else take(message);
      }
    } catch (error) {
      if (!(error instanceof Refusal || controller.signal.aborted)) throw error;
      outcome = { error: error.message, mayPass: true };
    } finally {
      progress?.remove();
    }
    if (this.#controller !== controller) return null;
    this.#controller = null;
    return controller.signal.aborted ? { error: "Cancelled.", mayPass: true } : outcome;
  }
}

class Refusal extends Error {}

const sentence = (text) => (/^[a-z]+ /.test(text) ? text[0].toUpperCase() + text.slice(1) : text);

async function* messages(job, given, signal) {
  const lost = () => {
    throw new Refusal("The workbench does not answer. Is 'causalkit serve' still running?");
  };
  const body = JSON.stringify({ draft: shared.draft, ...given });
  const response = await fetch(`job/${job}`, { method: "POST", body, signal }).catch(lost);
  if (!response.ok) throw new Refusal(await response.text());
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  while (true) {
    const { value, done } = await reader.read().catch(lost);
    if (done) return;
    const lines = value.split("\n");
    lines[0] = rest + lines[0];
    rest = lines.pop();
    yield* lines.map((line) => JSON.parse(line));
  }
}

function showProgress(label, cancel) {
  const bar = html("progress", { "aria-label": label });
  const note = html("span", {}, label);
  const row = html("p", {}, note, bar, html("button", { onclick: cancel }, "Cancel"));
  const timer = setTimeout(() => $("#jobs").append(row), QUIET_MS);
  return {
    update({ stage, done, note: said }) {
      note.textContent = `${label}: ${said || stage}`;
      if (done === undefined) bar.removeAttribute("value");
      else bar.value = done;
    },
    remove() {
      clearTimeout(timer);
      row.remove();
    },
  };
}

/** Show a job's error in the element, or hide the element if there is none. */
export function sayOutcome(element, { error, mayPass }, retry) {
  say(element, error);
  if (mayPass) element.append(" ", html("button", { onclick: () => retry() }, "Try again"));
}

/** The messages of a job as one object; or null, once the user has been told why not. */
export async function ask(label, job, given) {
  const found = {};
  dismiss(".error");
  const { error } = await new Lane(label).run(job, given, (message) => Object.assign(found, message));
  if (error) notify(error, "error");
  return error ? null : found;
}

export async function download(job, given) {
  const found = await ask("Writing the file", job, given);
  if (found)
    saveFile(
      found.file.name,
      Uint8Array.from(atob(found.file.data), (one) => one.charCodeAt(0)),
    );
}

/** Have a button open a file of the user's, and pass it to `take` in the form that a job reads. */
export function onUpload(button, take) {
  const input = button.nextElementSibling;
  button.onclick = () => input.click();
  input.onchange = () => {
    const [file] = input.files;
    const most = model.files.mostUpload;
    if (file.size > most) {
      notify(`${file.name} is larger than ${most / 1e6} MB. Name it when you start the workbench.`, "error");
    } else {
      const reader = new FileReader();
      reader.onload = () => take({ name: file.name, data: reader.result.split(",")[1] ?? "" });
      reader.onerror = () => notify(`${file.name} cannot be read.`, "error");
      reader.readAsDataURL(file);
    }
    input.value = "";
  };
}
