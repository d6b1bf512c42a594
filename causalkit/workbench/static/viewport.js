// Panning and zooming an SVG by mouse, wheel and touch.

const LARGEST = 3;
const LARGEST_FIT = 1.25;
const LEGIBLE = 0.7;
const MARGIN = 24; // pixels
const DRAG = 5; // the pixels that make a press a drag

export class Viewport {
  #size = [1, 1];
  #pointers = new Map();
  /** The corners of what is kept in view as the window changes, until the user moves the picture. */
  #framed = null;
  #isWhole = true;
  x = 0;
  y = 0;
  scale = 1;

  constructor(svg) {
    this.svg = svg;
    new ResizeObserver(() => this.#framed && this.#frame(...this.#framed)).observe(svg.parentNode);
    svg.addEventListener("wheel", (wheel) => this.#onWheel(wheel), { passive: false });
    svg.onpointerdown = (press) => {
      if (press.button === 0) this.#pointers.set(press.pointerId, this.#point(press));
    };
    for (const end of ["pointerup", "pointercancel", "pointerleave"]) {
      svg.addEventListener(end, ({ pointerId }) => this.#pointers.delete(pointerId));
    }
    svg.onpointermove = (move) => this.#drag(move);
  }

  /** A new picture of about the same size keeps the user's view. */
  resize(size) {
    const isFar = size.some((side, axis) => side > 1.5 * this.#size[axis] || 1.5 * side < this.#size[axis]);
    this.#size = size;
    if (this.#isWhole || isFar) this.fit();
  }

  fit() {
    this.#frame([0, 0], this.#size);
    this.#isWhole = true;
  }

  frame(nodes) {
    const least = (axis) => Math.min(...nodes.map(({ at, size }) => at[axis] - size[axis] / 2));
    const most = (axis) => Math.max(...nodes.map(({ at, size }) => at[axis] + size[axis] / 2));
    this.#frame([least(0), least(1)], [most(0), most(1)]);
    this.#isWhole = false;
  }

  /** Move only if the node is out of sight or too small to read. */
  show({ at, size }) {
    const { width, height } = this.svg.getBoundingClientRect();
    const isInside = (axis, offset, room) => {
      const middle = offset + this.scale * at[axis];
      const half = (this.scale * size[axis]) / 2;
      return middle - half > 0 && middle + half < room;
    };
    if (isInside(0, this.x, width) && isInside(1, this.y, height) && this.scale > LEGIBLE / 2) return;
    const scale = Math.max(this.scale, LEGIBLE);
    this.#move(width / 2 - scale * at[0], height / 2 - scale * at[1], scale);
  }

  pan(dx, dy) {
    this.#move(this.x + dx, this.y + dy, this.scale);
  }

  zoom(factor, about) {
    const { width, height } = this.svg.getBoundingClientRect();
    const smallest = Math.min(0.3, width / this.#size[0] / 2, height / this.#size[1] / 2);
    const scale = Math.min(Math.max(this.scale * factor, smallest), LARGEST);
    const [x, y] = about ?? [width / 2, height / 2];
    this.#move(x - ((x - this.x) * scale) / this.scale, y - ((y - this.y) * scale) / this.scale, scale);
  }

  #onWheel(wheel) {
    wheel.preventDefault();
    const perPixel = wheel.ctrlKey ? 0.01 : 0.002; // a pinch on a touchpad comes with Ctrl
    const rate = wheel.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? perPixel : 0.05;
    this.zoom(Math.exp(-wheel.deltaY * rate), this.#point(wheel));
  }

  #frame(start, end) {
    this.#framed = [start, end];
    const [left, top, right, bottom] = [...start, ...end];
    const { width, height } = this.svg.getBoundingClientRect();
    if (height <= 2 * MARGIN) return;
    const scale = Math.min((width - MARGIN) / (right - left), (height - MARGIN) / (bottom - top), LARGEST_FIT);
    this.#set((width - scale * (left + right)) / 2, (height - scale * (top + bottom)) / 2, scale);
  }

  #move(x, y, scale) {
    this.#framed = null;
    this.#isWhole = false;
    this.#set(x, y, scale);
  }

  #set(x, y, scale) {
    Object.assign(this, { x, y, scale });
    this.svg.firstElementChild.setAttribute("transform", `translate(${x} ${y}) scale(${scale})`);
  }

  #point({ clientX, clientY }) {
    const { left, top } = this.svg.getBoundingClientRect();
    return [clientX - left, clientY - top];
  }

  /** Capturing the pointer keeps the end of a drag from counting as a click on a node. */
  #drag(move) {
    const id = move.pointerId;
    const before = this.#pointers.get(id);
    const now = this.#point(move);
    const apart = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);
    if (!before || (!this.svg.hasPointerCapture(id) && apart(before, now) < DRAG)) return;
    this.svg.setPointerCapture(id);
    const other = [...this.#pointers].find(([one]) => one !== id)?.[1];
    if (other) this.zoom(apart(now, other) / apart(before, other), other);
    else this.pan(now[0] - before[0], now[1] - before[1]);
    this.#pointers.set(id, now);
  }
}
