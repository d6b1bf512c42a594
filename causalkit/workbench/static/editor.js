// A text area with line numbers, colours and marked lines. Only the lines in view are drawn, behind it.

import { $, html } from "./dom.js";

const LINE = 20; // pixels, as in the style sheet
const TOKENS = /("[^"]*"?|#.*|\b(?:IF|THEN|AND|OR|NOT|XOR|OF|FOR|IN|END)\b|\b[A-Z][A-Za-z]+(?=\()|\b(?:CF|delay)(?==))/;

export class Editor {
  #lines = [""];
  #marks = new Map();

  constructor(element, onEdit) {
    [this.area, this.backdrop] = [$("textarea", element), $("div", element)];
    this.area.oninput = () => (this.#split(), onEdit());
    this.area.onscroll = () => this.#draw();
    new ResizeObserver(() => this.#draw()).observe(element);
  }

  get text() {
    return this.area.value;
  }

  set text(text) {
    this.area.value = text;
    this.#split();
  }

  /** Set the text as typing would, so that Ctrl+Z brings the old one back. */
  replace(text) {
    this.area.focus();
    this.area.select();
    // Browsers are slow to insert many lines as text, and quick to insert them as escaped HTML.
    if (!(text ? document.execCommand("insertHTML", false, html("i", {}, text).innerHTML) : false) || this.text !== text) this.text = text;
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
    const coloured = (piece, at) =>
      at % 2 ? html("span", { class: piece[0] === "#" ? "comment" : piece[0] === '"' ? "quoted" : "keyword" }, piece) : piece;
    const row = (text, at) => {
      const mark = this.#marks.get(first + at + 1);
      const sign = mark ? { error: "✕", slip: "!" }[mark.kind] : "";
      return html("p", { class: mark?.kind && `has-${mark.kind}` },
        html("code", { style: `margin-left: ${-scrollLeft}px` }, text.split(TOKENS).map(coloured), mark && html("em", {}, mark.text)),
        html("i", {}, `${sign} ${first + at + 1}`));
    };
    this.backdrop.style.top = `${first * LINE - scrollTop}px`;
    this.backdrop.replaceChildren(...this.#lines.slice(first, first + clientHeight / LINE + 3).map(row));
  }
}
