// A text area with line numbers, colours and marked lines. Only the lines in view are drawn, behind it.

import { $, html } from "./dom.js";

const LINE = 20; // pixels, as in the style sheet
const KEYWORD = /\b(?:IF|THEN|AND|OR|NOT|XOR|OF|FOR|IN|END)\b|\b[A-Z][A-Za-z]+(?=\()|\b(?:CF|delay)(?==)/;
const TOKEN = new RegExp(`("[^"]*"?|#.*|${KEYWORD.source})`);
const SIGNS = { error: "✕", slip: "!" };

export class Editor {
  #lines = [""];
  #marks = new Map();

  constructor(element, onEdit) {
    this.area = $("textarea", element);
    this.backdrop = $("div", element);
    this.area.oninput = () => {
      this.#split();
      onEdit();
    };
    this.area.onscroll = () => this.#draw();
    new ResizeObserver(() => this.#draw()).observe(element);
  }

  get text() {
    return this.area.value;
  }

  set text(text) {
    this.area.value = text;
    this.area.setSelectionRange(0, 0);
    this.#split();
  }

  /** Set the text as typing would, so that Ctrl+Z brings the old one back. */
  replace(text) {
    this.area.focus();
    this.area.select();
    // Browsers are slow to insert many lines as text, and quick to insert them as escaped HTML.
    document.execCommand(text ? "insertHTML" : "delete", false, html("i", {}, text).innerHTML);
    if (this.text !== text) this.text = text;
    this.area.oninput();
    this.goTo(1);
  }

  mark(problems) {
    this.#marks = new Map(problems.toReversed().map((one) => [one.line, one]));
    this.#draw();
  }

  goTo(line) {
    const start = this.#lines.slice(0, line - 1).reduce((sum, one) => sum + one.length + 1, 0);
    this.area.setSelectionRange(start, start);
    this.area.focus();
    this.area.scrollTo(0, (line - 1) * LINE - this.area.clientHeight / 3);
  }

  #split() {
    this.#lines = this.text.split("\n");
    this.#draw();
  }

  #draw() {
    const { scrollTop, scrollLeft, clientHeight } = this.area;
    const first = Math.max(0, Math.floor(scrollTop / LINE) - 1);
    const inView = this.#lines.slice(first, first + clientHeight / LINE + 3);
    this.backdrop.style.top = `${first * LINE - scrollTop}px`;
    this.backdrop.replaceChildren(...inView.map((text, at) => this.#row(text, first + at + 1, scrollLeft)));
  }

  #row(text, line, scrollLeft) {
    const mark = this.#marks.get(line);
    const remark = mark && html("em", {}, mark.text);
    const code = html("code", { style: `margin-left: ${-scrollLeft}px` }, coloured(text), remark);
    const number = html("i", {}, `${SIGNS[mark?.kind] ?? ""} ${line}`);
    return html("p", { class: mark && `has-${mark.kind}` }, code, number);
  }
}

/** Splitting leaves the tokens at the odd places. */
function coloured(text) {
  const kind = (token) => ({ "#": "comment", '"': "quoted" })[token[0]] ?? "keyword";
  return text.split(TOKEN).map((piece, at) => (at % 2 ? html("span", { class: kind(piece) }, piece) : piece));
}
