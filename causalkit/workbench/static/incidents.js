// The Incidents page: a journal's incidents, and the replay of one on the diagram.

import { Diagram } from "./diagram.js";
import { $, $$, counted, html, matches, notify, say } from "./dom.js";
import { Lane, download, onUpload } from "./jobs.js";
import { change, goTo, model } from "./state.js";

const [STEP_MS, MOST_LISTED] = [900, 500];
const page = $("#incidents");
const [reading, following] = [new Lane("Reading the journal"), new Lane()];
const diagram = new Diagram($(".stage", page));
const slider = $("#replay input");
const found = new Map();
let [upload, chosen, isPicked, timer, isListing] = [null, null, false, null, false];

const asked = () => ({ upload, options: Object.fromEntries(new FormData($("#journal-options"))) });

export function show(isNewModel) {
  if (!isNewModel) return;
  const { journal } = model.files;
  $("#follow-journal").hidden = !journal;
  diagram.load().then(() => chosen && choose(chosen));
  if (journal || upload) read(following.isBusy);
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
  const running = (isFollowing ? following : reading).run(isFollowing ? "follow" : "journal", asked(), ({ incident }) => {
    if (!incident) return;
    // A whole journal comes newest first, and one that is followed in the order of time.
    incident.order = found.get(incident.start)?.order ?? (isFollowing ? found.size : -found.size);
    found.set(incident.start, incident);
    if (!isListing) setTimeout(list, 150);
    isListing = true;
  });
  list();
  const outcome = await running;
  if (!outcome) return;
  $("#follow-journal").ariaPressed = false;
  say($(".error", page), outcome.error);
  list();
}

/** Until the user picks one, the newest incident is the one that is shown. */
function list() {
  isListing = false;
  const typed = $("#incident-filter").value;
  const fitting = [...found.values()].sort((a, b) => b.order - a.order).filter((one) => matches(typed, one.start, one.cause, one.firstOut, ...one.alarms));
  const current = isPicked ? found.get(chosen?.start) : fitting[0];
  if (current && current !== chosen) choose(current);
  const focused = document.activeElement.closest("#incident-list li");
  const rows = fitting.slice(0, MOST_LISTED).map((incident) => (incident.row ??= row(incident)));
  if (rows.some((one, at) => one !== $("#incident-list").children[at]) || rows.length !== $("#incident-list").children.length) {
    $("#incident-list").replaceChildren(...rows);
    focused?.firstChild.focus({ preventScroll: true });
  }
  markChosen();
  const name = upload?.name ?? model.files.journal;
  const doing = following.isBusy ? `Following ${name}` : reading.isBusy ? `Reading ${name}` : name;
  const part = rows.length < found.size ? `, of which ${rows.length} are listed` : "";
  if (name) $("#journal-state").textContent = `${doing}: ${counted(found.size, "incident")}${part}`;
}

function row(incident) {
  const { start, cause, probability, firstOut, alarms, isRough } = incident;
  const pick = () => ((isPicked = true), choose(incident));
  return html("li", {}, html("button", { onclick: pick },
    html("small", {}, `${start} · ${counted(alarms.length, "alarm")}`),
    html("span", {}, html("b", {}, cause), ` ${probability}`, isRough && " (rough)"),
    html("small", {}, `First out: ${firstOut}`)));
}

function markChosen() {
  for (const button of $$("#incident-list button")) button.ariaCurrent = button.parentNode === chosen?.row ? "true" : null;
}

const involved = (steps) => steps.flatMap(({ event, paths }) => [event, ...paths.flatMap((path) => path.events)]);

function choose(incident) {
  chosen = incident;
  pause();
  markChosen();
  $("#replay").hidden = $("#incident").hidden = !incident;
  if (!incident) return diagram.shade(new Map()), diagram.trace([]);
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
    const look = kind === "fault" ? { figure: `${at + 1}. ≈ ${when}` } : { mark: "seen", figure: `${at + 1}. ${when}` };
    looks.set(event, { ...look, fill: "var(--hot)", abnormal: 1 });
  });
  diagram.shade(looks);
  diagram.trace(steps.flatMap(({ event, paths }) => [{ events: [event] }, ...paths]));
  $$(".timeline > *", page).forEach((cell, at) => cell.classList.toggle("later", !steps.includes(chosen.steps[Math.floor(at / 3)])));
  slider.value = count;
  slider.ariaValueText = $("#replay output").value = count ? `${steps.at(-1).when}  ${steps.at(-1).label}` : "Before it began";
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
  timer = setInterval(() => {
    replay(+slider.value + 1);
    if (slider.value === slider.max) pause();
  }, Math.min(STEP_MS, (20 * STEP_MS) / slider.max));
};
slider.oninput = () => (pause(), replay(+slider.value));
$("#incident-diagnose").onclick = () => {
  goTo("diagnose");
  change({ evidence: chosen.evidence, othersOff: false, fix: [], details: [] });
  notify("This page uses which alarms came, but not when. It may rank the faults otherwise than the incident does.", "warning");
};
$("#incident-filter").oninput = list;
$("#incident-list").onkeydown = (key) => {
  const side = { ArrowDown: "nextSibling", ArrowUp: "previousSibling" }[key.key];
  const button = side && key.target.closest("li")?.[side]?.firstChild;
  if (button) key.preventDefault(), button.focus(), button.click();
};
onUpload($("#choose-journal"), () => model.files.mostUpload, (file) => ((upload = file), read(false)));
$("#open-journal").onclick = () => ((upload = null), read(false));
$("#follow-journal").onclick = () => {
  if (!following.isBusy) return (upload = null), read(true);
  following.cancel();
  $("#follow-journal").ariaPressed = false;
  list();
};
$("#journal-options").onsubmit = (submit) => (submit.preventDefault(), read(following.isBusy));
$("#journal-report").onclick = () => download("journal_file", { ...asked(), format: "html" });
