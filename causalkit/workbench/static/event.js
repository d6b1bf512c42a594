// The small window in which an event is observed, or its repair tried.

import { $, html } from "./dom.js";
import { change, model, observe, tab, valueText } from "./state.js";

const dialog = $("#event");
dialog.addEventListener("click", ({ target }) => target === dialog && dialog.close());

/** `look` has the probability of each state, and the one that is seen. */
export function openEvent(name, anchor, look = {}) {
  const event = model.events.get(name);
  if (!event) return;
  const [given, isFixed] = [new Map(tab.case.evidence).get(name), tab.case.fix.includes(name)];
  const closing = (act) => (happening) => {
    happening.preventDefault();
    dialog.close();
    act(happening.target);
  };
  const choice = (state) => {
    const [probability, figure] = look.states?.[state] ?? [0, ""];
    const attributes = {
      style: `--share: ${100 * probability}%`,
      "aria-pressed": `${given !== undefined && look.seen === state}`,
      autofocus: !event.isReading && state === event.order.findLast((one) => one !== event.normal),
      onclick: closing(() => observe(name, event.states[state])),
    };
    const normal = state === event.normal && event.role !== "context" && html("small", {}, " normal");
    return html("button", attributes, html("span", {}, valueText(name, event.states[state]), normal), html("b", {}, figure));
  };
  const reading = html("input", { required: true, autocomplete: "off", autofocus: true, value: event.states.includes(given) ? null : given });
  const fix = () => change({ fix: isFixed ? tab.case.fix.filter((one) => one !== name) : [...tab.case.fix, name] });
  dialog.replaceChildren(html(
    "div", {},
    html("h2", { id: "event-name" }, name),
    html("p", { class: "small" }, [event.description, event.tag].filter(Boolean).join(" · ")),
    event.isReading && html("form", { class: "reading", onsubmit: closing(() => observe(name, reading.value.trim())) },
      html("label", {}, `Reading${event.unit && ` in ${event.unit}`} `, reading), html("button", { class: "primary" }, "Observe")),
    html("p", { class: "small" }, event.isReading ? "Or say in which range it is:" : "What do you see?"),
    html("div", { class: "ranking" }, event.order.map(choice)),
    html("p", { class: "buttons" },
      given !== undefined && html("button", { onclick: closing(() => observe(name, "")) }, "Not known"),
      event.canRepair && html("button", { onclick: closing(fix) }, isFixed ? "Take the repair back" : "Try a repair"),
      html("button", { class: "quiet", onclick: () => dialog.close() }, "Close")),
  ));
  dialog.showModal();
  const { left, top, right } = anchor?.getBoundingClientRect() ?? { left: 0, right: innerWidth / 3, top: innerHeight / 4 };
  const within = (at, size, room) => `${Math.max(8, Math.min(at, room - size - 8))}px`;
  const width = dialog.offsetWidth;
  dialog.style.left = within(right + width + 16 < innerWidth ? right + 8 : left - width - 8, width, innerWidth);
  dialog.style.top = within(top - 20, dialog.offsetHeight, innerHeight);
}
