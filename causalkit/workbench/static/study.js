// The Study page.

import { $, $$, html, saveFile, say } from "./dom.js";
import { Lane, download, sayOutcome } from "./jobs.js";
import { model } from "./state.js";

const PIXELS = 3000; // the width of a PNG
const page = $("#study");
const lane = new Lane("Studying");
let studied = "";

export function show(isNewModel) {
  if (!isNewModel) return;
  const effects = [...model.events.values()].filter((event) => event.role === "effect");
  const failures = effects.flatMap((event) => event.failures);
  $("#tops").replaceChildren(...failures.map((value) => html("option", { value })));
  run();
}

async function run() {
  const event = $("input", page).value;
  $("#study-report").disabled = page.ariaBusy = true;
  $("#study-result").classList.add("old");
  say($(".error", page), null);
  const outcome = await lane.run("analysis", { event }, (message) => {
    $("#study-result").innerHTML = message.html;
    $("input", page).placeholder = event ? "the main top event" : message.event;
    $$("figure:has(svg)", page).forEach(offerPicture);
  });
  if (!outcome) return;
  studied = event;
  page.ariaBusy = false;
  $("#study-result").classList.remove("old");
  $("#study-report").disabled = !outcome.isDone;
  sayOutcome($(".error", page), outcome, run);
  if (outcome.error) $("#study-result").replaceChildren();
}

function offerPicture(figure, at) {
  const picture = $("svg", figure);
  const name = `study-picture-${at + 1}`;
  const file = () => new Blob([new XMLSerializer().serializeToString(picture)], { type: "image/svg+xml" });
  const png = async () => {
    const image = html("img", { src: URL.createObjectURL(file()) });
    await image.decode();
    const canvas = new OffscreenCanvas(PIXELS, Math.round((PIXELS * image.height) / image.width));
    canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
    saveFile(`${name}.png`, await canvas.convertToBlob());
  };
  const buttons = [
    html("button", { onclick: () => saveFile(`${name}.svg`, file()) }, "Download SVG"),
    html("button", { onclick: png }, "Download PNG"),
  ];
  figure.append(html("p", { class: "buttons" }, buttons));
}

$("form", page).onsubmit = (submit) => {
  submit.preventDefault();
  run();
};
$("#study-report").onclick = () => download("analysis_file", { event: studied, format: "html" });
