// Making elements. Users' text goes in as text nodes; only the server's escaped templates go in as HTML.

const MOST_NOTICES = 4;

export const $ = (selector, within = document) => within.querySelector(selector);
export const $$ = (selector, within = document) => [...within.querySelectorAll(selector)];

/** An element. An attribute such as `onclick` is a listener. Attributes and children that are false are left out. */
export function html(tag, attributes = {}, ...children) {
  return filled(document.createElement(tag), attributes, children);
}

export function svg(tag, attributes = {}, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function filled(element, attributes, children) {
  for (const [key, value] of Object.entries(attributes)) {
    if (key.startsWith("on")) element.addEventListener(key.slice(2), value);
    else if (value !== false && value != null) element.setAttribute(key, value);
  }
  element.append(...children.flat().filter((child) => child || child === 0));
  return element;
}

export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

/** Whether each word that was typed is in one of the texts. */
export function matches(typed, ...texts) {
  const all = texts.join(" ").toLowerCase();
  const words = typed.toLowerCase().split(/\s+/);
  return words.every((word) => all.includes(word));
}

/** Show a message in the element, or hide the element if there is none. */
export function say(element, message) {
  element.hidden = !message;
  element.textContent = message || "";
}

/** A line at the top of the window. One of the kind "done" goes by itself. */
export function notify(message, kind = "done") {
  for (const one of $$("#notices span")) if (one.textContent === message) one.parentNode.remove();
  const close = html("button", { "aria-label": "Dismiss", onclick: () => notice.remove() }, "×");
  const notice = html("p", { class: kind }, html("span", {}, message), close);
  $("#notices").append(notice);
  for (const one of $$("#notices p").slice(0, -MOST_NOTICES)) one.remove();
  if (kind === "done") setTimeout(() => notice.remove(), 4000);
}

export function dismiss(kinds) {
  for (const notice of $$(`#notices :is(${kinds})`)) notice.remove();
}

/** Call `act` with the element under a click that fits the selector. */
export function onClick(within, selector, act) {
  within.addEventListener("click", (click) => {
    const element = click.target.closest(selector);
    if (element) act(element, click);
  });
}

export function saveFile(name, content) {
  const href = URL.createObjectURL(content instanceof Blob ? content : new Blob([content]));
  html("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
