// Unsaved rule text, kept by the browser. A draft is {base, text}, where `base` is what the edits started from.
//
// A tab finds its own draft again in its session. Each draft also has a key of its own in the local storage, which
// outlives the tab, so that no tab can overwrite another's.

import { notify } from "./dom.js";
import { model } from "./state.js";

const ID = Math.random().toString(36).slice(2);
const prefix = () => `causalkit ${model.files.key}\n`;

/** The draft that this tab had before it was reloaded, or null. */
export function ownDraft() {
  try {
    return JSON.parse(sessionStorage.getItem(prefix()));
  } catch {
    return null; // the browser lets no page store anything
  }
}

/** Those of other tabs, open or closed, the newest first. */
export function otherDrafts() {
  try {
    const keys = Object.keys(localStorage).filter((key) => key.startsWith(prefix()) && key !== prefix() + ID);
    return keys.map((key) => JSON.parse(localStorage.getItem(key))).sort((a, b) => b.time - a.time);
  } catch {
    return [];
  }
}

export const forgetDraft = (draft) => localStorage.removeItem(prefix() + draft.id);

/** Keep this tab's draft, or with null forget it. */
export function keepDraft(draft) {
  window.onbeforeunload = null;
  try {
    sessionStorage.removeItem(prefix());
    forgetDraft({ id: ID });
    if (!draft) return;
    const stored = JSON.stringify({ ...draft, id: ID, time: Date.now() });
    sessionStorage.setItem(prefix(), stored);
    localStorage.setItem(prefix() + ID, stored);
  } catch {
    if (!draft) return;
    window.onbeforeunload = (leaving) => leaving.preventDefault();
    notify("The browser cannot keep this text. Save or download it before you leave.", "warning");
  }
}
