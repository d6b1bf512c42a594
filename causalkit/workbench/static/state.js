// What this tab knows: the model's events, and the case. The case lives in the address, after the #.

export const model = { files: {}, version: null, events: new Map(), groups: [], details: [], error: null };

const EMPTY = { evidence: [], othersOff: false, problem: "", fix: [], details: [], answers: [] };
const OURS = "causalkit"; // marks the steps of the browser's history that this page has written
const past = [];
const future = [];

export const tab = { page: "diagnose", case: EMPTY, onChange: () => {} };

export const canUndo = () => past.length > 0;
export const canRedo = () => future.length > 0;

/** The guide's answers belong to the case that it started from. If that changes, what they showed is kept. */
export function change(parts) {
  const endsGuide = ["evidence", "othersOff", "problem", "details"].some((key) => key in parts);
  const before = endsGuide ? { ...tab.case, evidence: observed(tab.case), answers: [] } : tab.case;
  const changed = { ...before, ...parts };
  if (!symptoms(changed).includes(changed.problem)) changed.problem = "";
  if (JSON.stringify(changed) === JSON.stringify(tab.case)) return;
  past.push(tab.case);
  future.length = 0;
  become(changed);
}

/** The observations, with the guide's checks before any repair and the fault that it mended. */
export function observed({ evidence, answers }) {
  const seen = new Map(evidence);
  let isAsFound = true;
  for (const [kind, name, result] of answers) {
    if (kind === "check" && isAsFound) seen.set(name, result);
    if (kind !== "repair") continue;
    isAsFound = false;
    const event = model.events.get(name);
    if (result === "yes" && event?.states.length === 2) seen.set(name, event.states[1 - event.normal]);
  }
  return [...seen];
}

export function isNormal([name, value]) {
  const event = model.events.get(name);
  return event?.states[event.normal] === value;
}

/** The effects that may have been seen to be abnormal. Only the server reads a number. */
export function symptoms(given) {
  const names = observed(given)
    .filter((pair) => !isNormal(pair))
    .map(([name]) => name);
  return names.filter((name) => model.events.get(name)?.role === "effect");
}

export const begin = (evidence) => change({ ...EMPTY, evidence });
export const clear = () => begin([]);
export const undo = () => move(past, future);
export const redo = () => move(future, past);
/** Undo a change that is not worth redoing. */
export const retract = () => move(past, []);

/** The pairs with a new value for a name, or without the name if the value is empty. */
export function withPair(pairs, name, value) {
  const found = new Map(pairs);
  if (value) found.set(name, value);
  else found.delete(name);
  return [...found];
}

export const observe = (name, value) => change({ evidence: withPair(observed(tab.case), name, value) });

/** Try the repair of a fault, or take it back. */
export function toggleFix(name) {
  const { fix } = tab.case;
  change({ fix: fix.includes(name) ? fix.filter((one) => one !== name) : [...fix, name] });
}

/** Each page is a step in the browser's history, so that its Back button does not leave the workbench. */
export function goTo(page) {
  if (page !== tab.page) history.pushState(OURS, "");
  tab.page = page;
  become(tab.case);
}

function move(from, to) {
  if (!from.length) return;
  to.push(tab.case);
  become(from.pop());
}

function become(next) {
  tab.case = next;
  const query = new URLSearchParams([
    ...next.evidence.map(([name, value]) => [`seen.${name}`, value]),
    ...(next.othersOff ? [["others", "off"]] : []),
    ...(next.problem ? [["problem", next.problem]] : []),
    ...next.fix.map((name) => ["fix", name]),
    ...next.details.map(([name, value]) => [`detail.${name}`, value]),
    ...next.answers.map(([kind, name, result]) => [`${kind}.${name}`, result]),
  ]).toString();
  history.replaceState(OURS, "", `#${tab.page}${query && "?"}${query}`);
  tab.onChange();
}

/** Back and Forward change the page and keep the case. An address that the user enters gives both. */
export function onNewAddress() {
  if (history.state !== OURS) return restore(location.hash);
  tab.page = location.hash.match(/\w+/)[0];
  become(tab.case);
}

/** Take the page and the case from the part of a link after its #. */
export function restore(hash) {
  const [, page, query = ""] = hash.match(/^#?(\w*)(?:\?(.*))?/s);
  const given = new URLSearchParams(query);
  const parts = []; // `seen.valve=stuck` is ["seen", "valve", "stuck"]
  for (const [key, value] of given) {
    const dot = key.indexOf(".");
    if (dot > 0) parts.push([key.slice(0, dot), key.slice(dot + 1), value]);
  }
  const named = (...kinds) => parts.filter(([kind]) => kinds.includes(kind));
  const pairs = (kind) => [...new Map(named(kind).map(([, name, value]) => [name, value]))];
  tab.page = page || "diagnose";
  if (tab.case !== EMPTY) past.push(tab.case);
  become({
    evidence: pairs("seen"),
    othersOff: given.get("others") === "off",
    problem: given.get("problem") ?? "",
    fix: given.getAll("fix"),
    details: pairs("detail"),
    answers: named("check", "repair", "skip"),
  });
}

/** A state or a reading of an event, as it is shown. */
export function valueText(name, value) {
  const { states = [], stateTexts, unit } = model.events.get(name) ?? {};
  if (states.includes(value)) return stateTexts[states.indexOf(value)];
  return unit && /\d$/.test(value) ? `${value} ${unit}` : value;
}

export const describe = (name) => model.events.get(name)?.description || "";
