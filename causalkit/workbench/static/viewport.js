// Panning and zooming an SVG by mouse, wheel and touch.

const [LARGEST, LARGEST_FIT, LEGIBLE, MARGIN, DRAG] = [3, 1.25, 0.7, 24, 5];

export class Viewport {
  #size = [1, 1];
  #pointers = new Map();
  #isFitted = true; // until the user moves it, the picture follows the size of the window
  x = 0;
  y = 0;
  scale = 1;

  constructor(svg) {
    this.svg = svg;
    new ResizeObserver(() => this.#isFitted && this.fit()).observe(svg.parentNode);
    svg.addEventListener("wheel", (wheel) => {
      wheel.preventDefault();
      this.zoom(Math.exp(-wheel.deltaY * (wheel.deltaMode ? 0.05 : wheel.ctrlKey ? 0.01 : 0.002)), this.#point(wheel));
    }, { passive: false });
    svg.onpointerdown = (press) => press.button || this.#pointers.set(press.pointerId, this.#point(press));
    svg.onpointerup = svg.onpointercancel = svg.onpointerleave = ({ pointerId }) => this.#pointers.delete(pointerId);
    svg.onpointermove = (move) => this.#drag(move);
  }

  resize(size) {
    const isFar = Math.max(...size.map((side, axis) => Math.abs(Math.log(side / this.#size[axis])))) > 0.4;
    this.#size = size;
    if (this.#isFitted || isFar) this.fit();
  }

  fit() {
    this.#frame([0, 0], this.#size);
    this.#isFitted = true;
  }

  frame(nodes) {
    const ends = (pick, side) => [0, 1].map((axis) => pick(...nodes.map(({ at, size }) => at[axis] + (side * size[axis]) / 2)));
    this.#frame(ends(Math.min, -1), ends(Math.max, 1));
  }

  /** Move only if the node is out of sight or too small to read. */
  show({ at, size }) {
    const { width, height } = this.svg.getBoundingClientRect();
    const isInside = [[this.x, width], [this.y, height]].every(([offset, room], axis) =>
      Math.abs(offset + this.scale * at[axis] - room / 2) + (this.scale * size[axis]) / 2 < room / 2);
    if (isInside && this.scale > LEGIBLE / 2) return;
    const scale = Math.max(this.scale, LEGIBLE);
    this.#set(width / 2 - scale * at[0], height / 2 - scale * at[1], scale);
  }

  pan(dx, dy) {
    this.#set(this.x + dx, this.y + dy, this.scale);
  }

  zoom(factor, about) {
    const { width, height } = this.svg.getBoundingClientRect();
    const smallest = Math.min(0.3, width / this.#size[0] / 2, height / this.#size[1] / 2);
    const scale = Math.min(Math.max(this.scale * factor, smallest), LARGEST);
    const [x, y] = about ?? [width / 2, height / 2];
    this.#set(x - ((x - this.x) * scale) / this.scale, y - ((y - this.y) * scale) / this.scale, scale);
  }

  #frame([left, top], [right, bottom]) {
    const { width, height } = this.svg.getBoundingClientRect();
    if (height <= 2 * MARGIN) return;
    const scale = Math.min((width - MARGIN) / (right - left), (height - MARGIN) / (bottom - top), LARGEST_FIT);
    this.#set((width - scale * (left + right)) / 2, (height - scale * (top + bottom)) / 2, scale);
  }

  #set(x, y, scale) {
    Object.assign(this, { x, y, scale });
    this.#isFitted = false;
    this.svg.firstChild.setAttribute("transform", `translate(${x} ${y}) scale(${scale})`);
  }

  #point({ clientX, clientY }) {
    const { left, top } = this.svg.getBoundingClientRect();
    return [clientX - left, clientY - top];
  }

  /** Capturing the pointer keeps the end of a drag from counting as a click on a node. */
  #drag(move) {
    const [id, before, now] = [move.pointerId, this.#pointers.get(move.pointerId), this.#point(move)];
    const apart = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);
    if (!before || (!this.svg.hasPointerCapture(id) && apart(before, now) < DRAG)) return;
    this.svg.setPointerCapture(id);
    const other = [...this.#pointers].find(([one]) => one !== id)?.[1];
    if (other) this.zoom(apart(now, other) / apart(before, other), other);
    else this.pan(now[0] - before[0], now[1] - before[1]);
    this.#pointers.set(id, now);
  }
}
