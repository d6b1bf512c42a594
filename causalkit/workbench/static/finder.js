// The search box over a diagram. It also takes a link to a case that another run of the workbench gave.

import { $, html, matches } from "./dom.js";
import { model, restore } from "./state.js";

const MOST = 12;

export function attachFinder(finder, choose) {
  const input = $("input", finder);
  const list = $("ul", finder);
  list.id = `${finder.closest("section").id}-found`;
  input.setAttribute("aria-controls", list.id);
  let found = [];
  let at = 0;

  function offer(events, chosen = 0) {
    found = events;
    at = chosen;
    const option = ({ name, description }, index) => {
      const attributes = { role: "option", id: `${list.id}-${index}`, "aria-selected": `${index === at}` };
      return html("li", { ...attributes, onclick: () => take(name) }, name, html("small", {}, description));
    };
    list.replaceChildren(...found.map(option));
    if (!found.length) list.append(html("li", {}, "No event has that in its name, tag or description."));
    list.hidden = !input.value.trim() || document.activeElement !== input;
    input.ariaExpanded = !list.hidden;
    input.setAttribute("aria-activedescendant", found.length ? `${list.id}-${at}` : "");
  }

  function take(name) {
    input.value = "";
    offer([]);
    if (name) choose(name);
  }

  function search() {
    const typed = input.value.trim();
    const link = typed.match(/^http\S+(#\w+\?\S+)$/);
    if (link) {
      take(null);
      return restore(link[1]);
    }
    const rank = ({ name }) => (matches(typed, name) ? name.length : 1000);
    const events = [...model.events.values()].filter((one) => matches(typed, one.name, one.description, one.tag));
    offer(events.sort((a, b) => rank(a) - rank(b)).slice(0, MOST));
  }

  for (const kind of ["input", "focus", "blur"]) input.addEventListener(kind, search);
  input.onkeydown = (key) => {
    const step = { ArrowDown: 1, ArrowUp: found.length - 1 }[key.key];
    if (list.hidden || !found.length || (step === undefined && key.key !== "Enter")) return;
    key.preventDefault();
    if (key.key === "Enter") take(found[at].name);
    else offer(found, (at + step) % found.length);
  };
  list.onpointerdown = (press) => press.preventDefault(); // the box keeps the focus until the click
}
