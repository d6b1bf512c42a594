// The Incidents page: a journal's incidents, and the replay of one on the diagram.

import { Diagram } from "./diagram.js";
import { $, $$, counted, html, matches, notify, say } from "./dom.js";
import { Lane, download, onUpload, sayOutcome } from "./jobs.js";
import { begin, goTo, model } from "./state.js";

const STEP_MS = 900;
const MOST_LISTED = 500;
const page = $("#incidents");
const reading = new Lane("Reading the journal");
const following = new Lane();
const diagram = new Diagram($(".stage", page));
const slider = $("#replay input");
/** The incidents, by their start. */
const found = new Map();
/** The journal that was opened in the browser, if it is not the one that the workbench was started with. */
let upload = null;
let chosen = null;
/** Whether it was the user who chose it. */
let isPicked = false;
let isListing = false;
let timer = null;

const asked = () => ({ upload, options: Object.fromEntries(new FormData($("#journal-options"))) });

export function show(isNewModel) {
  if (!isNewModel) return;
  const { journal } = model.files;
  $("#follow-journal").hidden = !journal;
  diagram.load().then(() => chosen && choose(chosen));
  if (journal || upload) read(following.isBusy);
}

function open(file, isFollowing) {
  upload = file;
  read(isFollowing);
}

async function read(isFollowing) {
  reading.cancel();
  following.cancel();
  found.clear();
  isPicked = false;
  choose(null);
  say($(".error", page), null);
  $("#follow-journal").ariaPressed = isFollowing;
  $("#journal-report").disabled = false;
  say($("#open-journal"), upload && model.files.journal && `Back to ${model.files.journal}`);
  const take = ({ incident }) => {
    if (!incident) return;
    // A whole journal comes newest first, and one that is followed in the order of time.
    incident.order = found.get(incident.start)?.order ?? (isFollowing ? found.size : -found.size);
    found.set(incident.start, incident);
    if (!isListing) setTimeout(list, 150);
    isListing = true;
  };
  const running = isFollowing ? following.run("follow", asked(), take) : reading.run("journal", asked(), take);
  list();
  const outcome = await running;
  if (!outcome) return;
  $("#follow-journal").ariaPressed = false;
  sayOutcome($(".error", page), outcome, () => read(isFollowing));
  list();
}

/** Until the user picks one, the newest incident is the one that is shown. */
function list() {
  isListing = false;
  const typed = $("#incident-filter").value;
  const fits = (one) => matches(typed, one.start, one.cause, one.firstOut, ...one.alarms);
  const fitting = [...found.values()].filter(fits).sort((a, b) => b.order - a.order);
  const current = isPicked ? found.get(chosen?.start) : fitting[0];
  if (current && current !== chosen) choose(current);
  const focused = document.activeElement.closest("#incident-list li");
  const rows = fitting.slice(0, MOST_LISTED).map((incident) => (incident.row ??= row(incident)));
  const listed = $("#incident-list").children;
  if (rows.length !== listed.length || rows.some((one, at) => one !== listed[at])) {
    $("#incident-list").replaceChildren(...rows);
    focused?.firstChild.focus({ preventScroll: true });
  }
  markChosen();
  const name = upload?.name ?? model.files.journal;
  const doing = (following.isBusy && "Following ") || (reading.isBusy && "Reading ") || "";
  const part = rows.length < found.size ? `, of which ${rows.length} are listed` : "";
  if (name) $("#journal-state").textContent = `${doing}${name}: ${counted(found.size, "incident")}${part}`;
}

function row(incident) {
  const { start, cause, probability, firstOut, alarms, isRough } = incident;
  const pick = () => {
    isPicked = true;
    choose(incident);
  };
  const lines = [
    html("small", {}, `${start} · ${counted(alarms.length, "alarm")}`),
    html("span", {}, html("b", {}, cause), ` ${probability}`, isRough && " (rough)"),
    html("small", {}, `First out: ${firstOut}`),
  ];
  return html("li", {}, html("button", { onclick: pick }, lines));
}

function markChosen() {
  for (const row of $("#incident-list").children) row.firstChild.ariaCurrent = row === chosen?.row ? "true" : null;
}

const involved = (steps) => steps.flatMap(({ event, paths }) => [event, ...paths.flatMap((path) => path.events)]);

function choose(incident) {
  chosen = incident;
  pause();
  markChosen();
  $("#replay").hidden = $("#incident").hidden = !incident;
  if (!incident) {
    diagram.shade(new Map());
    diagram.trace([]);
    return;
  }
  $("#incident").innerHTML = incident.html;
  $("#incident").prepend(html("h2", {}, `Incident of ${incident.start}`));
  slider.max = incident.steps.length;
  replay(incident.steps.length);
  diagram.frame(involved(incident.steps));
}

/** The diagram and the timeline once the first `count` things have happened. */
function replay(count) {
  const steps = chosen.steps.toSorted((a, b) => a.seconds - b.seconds).slice(0, count);
  const looks = new Map(chosen.standing.map((name) => [name, { mark: "off", figure: "● standing" }]));
  for (const name of involved(steps)) if (!looks.has(name)) looks.set(name, { fill: "var(--warm)" });
  steps.forEach(({ kind, when, event }, at) => {
    const isEstimate = kind === "fault";
    const figure = `${at + 1}. ${isEstimate ? "≈ " : ""}${when}`;
    looks.set(event, { figure, mark: isEstimate ? "" : "seen", fill: "var(--hot)", abnormal: 1 });
  });
  diagram.shade(looks);
  diagram.trace(steps.flatMap(({ event, paths }) => [{ events: [event] }, ...paths]));
  $$(".timeline > *", page).forEach((cell, at) => {
    const step = chosen.steps[Math.floor(at / 3)]; // each has three cells
    cell.classList.toggle("later", !steps.includes(step));
  });
  slider.value = count;
  const last = steps.at(-1);
  slider.ariaValueText = $("#replay output").value = last ? `${last.when}  ${last.label}` : "Before it began";
}

function pause() {
  clearInterval(timer);
  timer = null;
  $("#play").textContent = "Replay";
}

$("#play").onclick = () => {
  if (timer) return pause();
  $("#play").textContent = "Pause";
  if (slider.value === slider.max) replay(0);
  const step = () => {
    replay(slider.valueAsNumber + 1);
    if (slider.value === slider.max) pause();
  };
  timer = setInterval(step, STEP_MS * Math.min(1, 20 / slider.max)); // a long cascade goes faster
};
slider.oninput = () => {
  pause();
  replay(slider.valueAsNumber);
};
$("#incident-diagnose").onclick = () => {
  goTo("diagnose");
  begin(chosen.evidence);
  notify("This page uses which alarms came, but not when, so it may rank the faults differently.", "warning");
};
$("#incident-filter").oninput = list;
$("#incident-list").onkeydown = (key) => {
  const side = { ArrowDown: "nextSibling", ArrowUp: "previousSibling" }[key.key];
  const button = side && key.target.closest("li")?.[side]?.firstChild;
  if (!button) return;
  key.preventDefault();
  button.focus();
  button.click();
};
onUpload($("#choose-journal"), (file) => open(file, false));
$("#open-journal").onclick = () => open(null, false);
$("#follow-journal").onclick = () => {
  if (!following.isBusy) return open(null, true);
  following.cancel();
  $("#follow-journal").ariaPressed = false;
  list();
};
$("#journal-options").onsubmit = (submit) => {
  submit.preventDefault();
  read(following.isBusy);
};
$("#journal-report").onclick = () => download("journal_file", { ...asked(), format: "html" });
