// What this tab knows: the model's events, and the case. The case lives in the address, after the #.

export const model = { files: {}, version: null, events: new Map(), groups: [], details: [], error: null };

const EMPTY = { evidence: [], othersOff: false, problem: "", fix: [], details: [], answers: [] };
const [past, future] = [[], []];

export const tab = { page: "diagnose", case: EMPTY, onChange: () => {} };

export const canUndo = () => past.length > 0;
export const canRedo = () => future.length > 0;

/** The guide's answers belong to the observations that it started from, and go with them. */
export function change(parts) {
  const changed = { ...tab.case, ...(["evidence", "othersOff", "problem"].some((key) => key in parts) && { answers: [] }), ...parts };
  if (!symptoms(changed).includes(changed.problem)) changed.problem = "";
  if (JSON.stringify(changed) === JSON.stringify(tab.case)) return;
  past.push(tab.case);
  future.length = 0;
  become(changed);
}

export const isNormal = ([name, value]) => model.events.get(name)?.states[model.events.get(name).normal] === value;

/** The effects that may have been seen to be abnormal. Only the server reads a number. */
export const symptoms = ({ evidence }) =>
  evidence.filter((pair) => !isNormal(pair) && model.events.get(pair[0])?.role === "effect").map(([name]) => name);

export const clear = () => change(EMPTY);
export const undo = () => move(past, future);
export const redo = () => move(future, past);

/** The pairs with a new value for a name, or without the name if the value is empty. */
export function withPair(pairs, name, value) {
  const found = new Map(pairs);
  if (value) found.set(name, value);
  else found.delete(name);
  return [...found];
}

export const observe = (name, value) => change({ evidence: withPair(tab.case.evidence, name, value) });

export function goTo(page) {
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
  history.replaceState(null, "", `#${tab.page}${query && "?"}${query}`);
  tab.onChange();
}

/** Take the page and the case from the part of a link after its #. */
export function restore(hash) {
  const [, page, query = ""] = hash.match(/^#?(\w*)(?:\?(.*))?/s);
  const given = new URLSearchParams(query);
  const named = (...kinds) =>
    [...given].map(([key, value]) => [...(key.match(/^(\w+)\.(.*)/s)?.slice(1) ?? []), value])
      .filter((one) => one.length === 3 && kinds.includes(one[0]));
  const pairs = (kind) => [...new Map(named(kind).map((one) => one.slice(1)))];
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
  return states.includes(value) ? stateTexts[states.indexOf(value)] : unit && /\d$/.test(value) ? `${value} ${unit}` : value;
}

export const describe = (name) => model.events.get(name)?.description || "";
