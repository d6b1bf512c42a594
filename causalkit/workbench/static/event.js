// The small window in which an event is observed, or its repair tried.

import { $, html } from "./dom.js";
import { model, observe, observed, tab, toggleFix, valueText } from "./state.js";

const GAP = 8; // pixels
const dialog = $("#event");
dialog.addEventListener("click", ({ target }) => target === dialog && dialog.close());

/** `look` has the probability of each state, and the one that is seen. */
export function openEvent(name, anchor, look = {}) {
  const event = model.events.get(name);
  if (!event) return;
  const given = new Map(observed(tab.case)).get(name);
  const choices = event.order.map((state) => choice(event, state, look, given !== undefined && look.seen === state));
  const repair = tab.case.fix.includes(name) ? "Take the repair back" : "Try a repair";
  const buttons = [
    given !== undefined && html("button", { onclick: closing(observe, name, "") }, "Not known"),
    event.canRepair && html("button", { onclick: closing(toggleFix, name) }, repair),
    html("button", { class: "quiet", onclick: () => dialog.close() }, "Close"),
  ];
  const parts = [
    html("h2", { id: "event-name" }, name),
    html("p", { class: "small" }, [event.description, event.tag].filter(Boolean).join(" · ")),
    event.isReading && readingForm(event, given),
    html("p", { class: "small" }, event.isReading ? "Or say in which range it is:" : "What do you see?"),
    html("div", { class: "ranking" }, choices),
    html("p", { class: "buttons" }, buttons),
  ];
  dialog.replaceChildren(html("div", {}, parts));
  dialog.showModal();
  placeBeside(anchor);
}

/** A listener that closes the window, and then calls `act` with these values. */
function closing(act, ...values) {
  return () => {
    dialog.close();
    act(...values);
  };
}

function choice(event, state, look, isSeen) {
  const [probability, figure] = look.states?.[state] ?? [0, ""];
  const attributes = {
    style: `--share: ${100 * probability}%`,
    "aria-pressed": `${isSeen}`,
    autofocus: !event.isReading && state === event.order.findLast((one) => one !== event.normal),
    onclick: closing(observe, event.name, event.states[state]),
  };
  const normal = state === event.normal && event.role !== "context" && html("small", {}, " normal");
  const label = html("span", {}, valueText(event.name, event.states[state]), normal);
  return html("button", attributes, label, html("b", {}, figure));
}

function readingForm({ name, states, unit }, given) {
  const value = states.includes(given) ? null : given;
  const input = html("input", { required: true, autocomplete: "off", autofocus: true, value });
  const onsubmit = (submit) => {
    submit.preventDefault();
    dialog.close();
    observe(name, input.value.trim());
  };
  const label = html("label", {}, unit ? `Reading in ${unit} ` : "Reading ", input);
  return html("form", { class: "reading", onsubmit }, label, html("button", { class: "primary" }, "Observe"));
}

function placeBeside(anchor) {
  const nowhere = { left: 0, right: innerWidth / 3, top: innerHeight / 4 };
  const { left, top, right } = anchor?.getBoundingClientRect() ?? nowhere;
  const within = (at, size, room) => `${Math.max(GAP, Math.min(at, room - size - GAP))}px`;
  const width = dialog.offsetWidth;
  const fitsRight = right + width + 2 * GAP < innerWidth;
  dialog.style.left = within(fitsRight ? right + GAP : left - width - GAP, width, innerWidth);
  dialog.style.top = within(top - 20, dialog.offsetHeight, innerHeight);
}
