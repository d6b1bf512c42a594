// The diagram on a page: drawing a layout, shading it, and moving about in it.

import { $, $$, counted, html, onClick, say, svg } from "./dom.js";
import { attachFinder } from "./finder.js";
import { Lane, sayOutcome } from "./jobs.js";
import { describe, model } from "./state.js";
import { Viewport } from "./viewport.js";

const MOST_EXPANDED = 200; // events; a larger diagram starts with its groups collapsed
const FADE_MS = 250;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

const eventsOf = (node) => node.members ?? [node.event];

export class Diagram {
  collapsed = null;
  #isDownward = null;
  #lane = new Lane("Laying out the diagram");
  #nodes = [];
  #byEvent = new Map();
  #looks = new Map();
  #paths = [];
  #fading = null;
  #drawn = "";
  #listed = null;

  /** `open(name, element)` is called when an event is clicked or found. */
  constructor(stage, open = () => {}) {
    stage.append($("#stage").content.cloneNode(true));
    this.stage = stage;
    this.open = open;
    this.svg = $("svg", stage);
    this.view = new Viewport(this.svg);
    $(".groups", stage).hidden = true;
    attachFinder($(".finder", stage), (name) => this.reveal(name));
    onClick(stage, "[data-zoom]", ({ dataset }) => this.view.zoom(Number(dataset.zoom)));
    onClick(stage, ".fit", () => this.view.fit());
    onClick(stage, ".turn", () => {
      this.#isDownward = !this.#isDownward;
      this.load();
    });
    this.svg.addEventListener("keydown", (key) => this.#onKey(key));
  }

  /** Fetch the layout of the whole model. */
  async load() {
    if (!this.collapsed && model.events.size) {
      this.collapsed = new Set(model.events.size > MOST_EXPANDED ? model.groups : []);
    }
    this.#listGroups();
    const asked = { collapse: this.collapse, aspect: this.aspect, isDownward: this.#isDownward };
    const outcome = await this.#lane.run("picture", asked, ({ layout }) => {
      this.#isDownward = layout.isDownward;
      this.#draw(layout);
    });
    if (!outcome) return;
    if (outcome.error) this.clear();
    sayOutcome($(".hint", this.stage), outcome, () => this.load());
  }

  /** Draw this layout in place of the whole model's. */
  showPart(layout) {
    this.#lane.cancel();
    say($(".hint", this.stage), null);
    this.#draw(layout);
  }

  clear() {
    this.showPart({ size: [1, 1], nodes: [], edges: [], groups: [] });
  }

  get aspect() {
    return this.stage.clientWidth / Math.max(this.stage.clientHeight - 80, 1);
  }

  get collapse() {
    return model.groups.filter((group) => this.collapsed?.has(group));
  }

  #draw(layout) {
    const drawn = JSON.stringify(layout);
    if (drawn === this.#drawn) return;
    this.#drawn = drawn;
    const focused = this.#nodes.find((node) => node.element === document.activeElement);
    const byId = new Map(layout.nodes.map((node) => [node.id, Object.assign(node, { out: [], edges: [] })]));
    for (const edge of layout.edges) {
      Object.assign(edge, { to: byId.get(edge.head), element: drawEdge(edge), label: drawLabel(edge) });
      byId.get(edge.tail).out.push(edge);
      for (const end of [edge.tail, edge.head]) byId.get(end).edges.push(edge);
    }
    this.#nodes = layout.nodes.filter((node) => node.kind !== "gate");
    this.#byEvent = new Map(this.#nodes.flatMap((node) => eventsOf(node).map((name) => [name, node])));
    const parts = document.createDocumentFragment();
    for (const group of layout.groups) parts.append(drawGroup(group, () => this.#toggle(group.group)));
    for (const edge of layout.edges) parts.append(edge.element);
    for (const node of layout.nodes) {
      node.element = this.#drawNode(node);
      parts.append(node.element);
    }
    for (const edge of layout.edges) parts.append(edge.label);
    $("g", this.svg).replaceChildren(parts);
    const first = (focused && this.#byEvent.get(eventsOf(focused)[0])) ?? this.#nodes[0];
    first?.element.setAttribute("tabindex", 0);
    if (focused) first?.element.focus({ preventScroll: true });
    this.view.resize(layout.size);
    this.shade(this.#looks);
    this.trace(this.#paths);
  }

  /** `looks` maps an event to its {fill, abnormal, figure, mark, isOld}, any of which may be missing. */
  shade(looks) {
    this.#looks = looks;
    clearTimeout(this.#fading);
    this.svg.classList.remove("waiting");
    for (const node of this.#nodes)
      shadeNode(node, node.members ? summary(node, looks) : (looks.get(node.event) ?? {}));
  }

  /** Show that the figures are out of date, until the next shading. */
  fade() {
    clearTimeout(this.#fading);
    this.#fading = setTimeout(() => this.svg.classList.add("waiting"), FADE_MS);
  }

  /** Pick out paths, each given by its `events` and by the `gates` that it goes through. */
  trace(paths) {
    this.#paths = paths;
    $$(".traced", this.svg).forEach((one) => one.classList.remove("traced"));
    const traced = new Set();
    for (const { events, gates = [] } of paths) {
      const nodes = events.map((name) => this.#byEvent.get(name)).filter(Boolean);
      nodes.forEach((node, at) => {
        traced.add(node);
        if (!at || nodes[at - 1] === node) return;
        let edges = edgesBetween(nodes[at - 1], node, (gate) => gates.includes(gate.condition));
        // In a part of the diagram, a gate may have lost some of its inputs, and so have another condition.
        if (!edges.length) edges = edgesBetween(nodes[at - 1], node, () => true);
        for (const edge of edges) traced.add(edge).add(edge.to);
      });
    }
    traced.forEach((one) => one.element.classList.add("traced"));
    this.svg.classList.toggle("tracing", traced.size > 0);
  }

  /** Zoom to these events. */
  frame(names) {
    const nodes = names.map((name) => this.#byEvent.get(name)).filter(Boolean);
    if (nodes.length) this.view.frame(nodes);
  }

  /** Bring an event into view, opening its group if need be, and open it. */
  async reveal(name) {
    if (this.#byEvent.get(name)?.members) await this.#toggle(this.#byEvent.get(name).group);
    const node = this.#byEvent.get(name);
    if (node) this.#focus(node);
    this.open(name, node?.element);
  }

  #focus(node) {
    $("[tabindex='0']", this.svg)?.setAttribute("tabindex", -1);
    node.element.setAttribute("tabindex", 0);
    this.view.show(node);
    node.element.focus({ preventScroll: true });
  }

  #activate(node) {
    if (node.members) return this.#toggle(node.group).then(() => this.frame(node.members));
    this.open(node.event, node.element);
  }

  #toggle(group) {
    if (!this.collapsed.delete(group)) this.collapsed.add(group);
    return this.load();
  }

  #listGroups() {
    const menu = $(".groups", this.stage);
    const all = (label, groups) => {
      const onclick = () => {
        this.collapsed = new Set(groups);
        this.load();
      };
      return html("button", { onclick }, label);
    };
    const box = (group) => {
      const input = html("input", { type: "checkbox", onchange: () => this.#toggle(group) });
      return html("label", {}, input, group);
    };
    menu.hidden = !model.groups.length;
    if (this.#listed !== model.groups) {
      this.#listed = model.groups;
      $("div", menu).replaceChildren(
        all("Expand all", []),
        all("Collapse all", model.groups),
        ...model.groups.map(box),
      );
    }
    $$("input", menu).forEach((input, at) => (input.checked = !this.collapsed?.has(model.groups[at])));
  }

  #drawNode(node) {
    const [x, y] = node.at;
    const [width, height] = node.size;
    const round = { effect: 14, context: 14, gate: 10 }[node.kind] ?? 2;
    const text = (line, top, kind) => svg("text", { x: width / 2, y: top, class: kind }, line);
    const place = { class: `node ${node.kind}`, transform: `translate(${x - width / 2} ${y - height / 2})` };
    node.box = svg("rect", { class: "box", width, height, rx: round });
    if (node.kind === "gate") return svg("g", place, node.box, text(node.lines[0], 14));
    node.meter = svg("rect", { class: "meter", x: 8, y: height - 7, height: 3 });
    node.figure = text("", height - 11, "figure");
    const events = {
      onpointerenter: () => markLinks(node, true),
      onpointerleave: () => markLinks(node, false),
      onfocus: () => markLinks(node, node.element.matches(":focus-visible")),
      onblur: () => markLinks(node, false),
      onclick: () => this.#activate(node),
    };
    return svg(
      "g",
      { ...place, ...events, role: "button", tabindex: -1, "data-event": node.event, "data-group": node.group },
      svg("title", {}, node.members ? "Click to expand" : `${node.event}\n${describe(node.event)}`),
      node.members && svg("rect", { class: "box", x: 5, y: 5, width, height, rx: round }),
      node.box,
      node.kind === "fault" && svg("rect", { class: "stripe", width: 5, height }),
      node.lines.map((line, at) => text(line, 19 + 16 * at, "name")),
      node.notes.map((line, at) => text(line, 16 + 16 * node.lines.length + 13 * at, "note")),
      node.figure,
      node.meter,
    );
  }

  #onKey(key) {
    const from = this.#nodes.find((node) => node.element === key.target);
    if (!from || key.ctrlKey || key.metaKey || key.altKey) return;
    if (key.key in ARROWS) {
      const [dx, dy] = ARROWS[key.key];
      if (key.shiftKey) this.view.pan(-80 * dx, -80 * dy);
      else this.#focus(neighbour(this.#nodes, from, dx, dy));
    } else if (key.key === "Enter" || key.key === " ") this.#activate(from);
    else if ("+=-".includes(key.key)) this.view.zoom(key.key === "-" ? 0.77 : 1.3);
    else if (key.key === "0") this.view.fit();
    else return;
    key.preventDefault();
  }
}

function shadeNode(node, { fill = "", abnormal = 0, figure = "", mark = "", isOld = false }) {
  const look = [fill, abnormal.toFixed(2), figure, mark, isOld].join();
  if (look === node.look) return;
  node.look = look;
  const room = Math.floor((node.size[0] - 12) / 5.9); // letters
  node.box.style.fill = fill;
  node.meter.setAttribute("width", mark ? 0 : abnormal * (node.size[0] - 16));
  node.figure.textContent = figure.length > room ? `${figure.slice(0, room - 7)}… ${figure.slice(-5)}` : figure;
  node.element.classList.toggle("waiting", isOld);
  node.element.dataset.mark = mark;
  node.element.ariaLabel = [node.event ?? `Group ${node.group}`, ...node.notes, figure].filter(Boolean).join(", ");
}

function markLinks(node, isNear) {
  for (const edge of node.edges) {
    edge.element.classList.toggle("near", isNear);
    edge.label.classList.toggle("near", isNear);
  }
}

/** The arrows that lead from a node to the goal, directly or through gates of which the last is one that `fits`. */
function edgesBetween(node, goal, fits) {
  return node.out.flatMap((edge) => {
    if (edge.to === goal) return node.kind !== "gate" || fits(node) ? [edge] : [];
    const onward = edge.to.kind === "gate" ? edgesBetween(edge.to, goal, fits) : [];
    return onward.length ? [edge, ...onward] : [];
  });
}

/** The nearest node in a direction, where a step aside counts double. */
function neighbour(nodes, from, dx, dy) {
  const distance = ({ at }) => {
    const [x, y] = [at[0] - from.at[0], at[1] - from.at[1]];
    const ahead = x * dx + y * dy;
    const aside = Math.abs(x * dy + y * dx);
    return ahead > 8 ? ahead + 2 * aside : Infinity;
  };
  return nodes.reduce((best, node) => (distance(node) < distance(best) ? node : best), from);
}

/** A collapsed group shows its likeliest fault, and the outline of what is seen in it. */
function summary({ members }, looks) {
  const known = members.filter((name) => looks.has(name));
  const abnormal = (name) => looks.get(name).abnormal ?? 0;
  const worst = (names) => names.reduce((best, name) => (abnormal(name) > abnormal(best) ? name : best), names[0]);
  const seen = known.filter((name) => looks.get(name).mark === "seen");
  const fault = worst(known.filter((name) => model.events.get(name)?.isFault && looks.get(name).figure));
  const look = { fill: looks.get(worst(known))?.fill, mark: seen.length ? "seen" : "" };
  if (fault) return { ...look, abnormal: abnormal(fault), figure: `${fault} ${looks.get(fault).figure}` };
  return { ...look, figure: seen.length ? `${counted(seen.length, "event")} seen` : "" };
}

function drawEdge({ curve, tip, looped }) {
  const end = curve.at(-1);
  const angle = (Math.atan2(tip[1] - end[1], tip[0] - end[0]) * 180) / Math.PI;
  return svg(
    "g",
    { class: looped ? "edge looped" : "edge" },
    svg("path", { d: `M${curve[0]} C${curve.slice(1).join(" ")}` }),
    svg("polygon", { points: "0,0 -11,-4 -11,4", transform: `translate(${tip}) rotate(${angle})` }),
  );
}

/** A link's strength. There is room to show it all the time only if it is one number. */
function drawLabel({ curve, lines }) {
  const [x, y] = halfway(curve);
  const text = (line, at) => svg("text", { x, y: y + 12 * (at + 0.8 - lines.length / 2) }, line);
  return svg("g", { class: lines.join().length > 5 ? "label" : "label short" }, lines.map(text));
}

/** The middle of a chain of cubic curves, by their number. */
function halfway(curve) {
  const at = (curve.length - 1) / 2;
  if (Number.isInteger(at)) return curve[at];
  const [a, b, c, d] = curve.slice(at - 1.5);
  return [0, 1].map((axis) => (a[axis] + 3 * b[axis] + 3 * c[axis] + d[axis]) / 8);
}

function drawGroup({ group, from: [x, y], to }, collapse) {
  const title = { x: x + 10, y: y + 19, onclick: collapse, "data-group": group };
  return svg(
    "g",
    { class: "cluster" },
    svg("rect", { x, y, width: to[0] - x, height: to[1] - y, rx: 10 }),
    svg("text", title, svg("title", {}, "Click to collapse"), `▾ ${group}`),
  );
}
