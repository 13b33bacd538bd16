// Asks the monitor for its view, and shows it.
"use strict";

/**
 * @typedef {object} View
 * @property {string} name
 * @property {number} pid
 * @property {number} now Seconds into the run, as all times are.
 * @property {number} kept How far back the monitor remembers.
 * @property {boolean} is_live
 * @property {boolean} is_current Whether it is how the run is, or how it has ended.
 * @property {boolean} is_well
 * @property {Record<string, string>} parts HTML that the monitor has escaped, by the ID of its element.
 * @property {Graph} graph
 * @property {object[]} timing Charts whose lines share their times.
 * @property {object[]} suggested The charts for a user who has chosen none.
 * @property {Stretch[]} alarms
 * @property {number[]} hand_overs
 */

/** As often as the monitor reads the executable. */
const BEAT_MS = 500;

const charts = new Charts();
const search = document.getElementById("search");
/** @type {Record<string, string>} */
const shownParts = {};
/** When the monitor last answered. */
let heard = new Date();

/**
 * Gives `old` the content of `fresh`. What stays keeps its node, and so its focus, its selection and a click under way.
 * @param {Node} old
 * @param {Node} fresh
 */
function patch(old, fresh) {
  const children = [...fresh.childNodes];
  [...old.childNodes].slice(children.length).forEach((child) => child.remove());
  children.forEach((child, place) => {
    const own = old.childNodes[place];
    if (!own) return old.appendChild(child);
    if (own.nodeName !== child.nodeName) return own.replaceWith(child);
    if (own.nodeValue !== child.nodeValue) own.nodeValue = child.nodeValue;
    if (!(own instanceof Element)) return;
    own.getAttributeNames().filter((name) => name !== "open" && !child.hasAttribute(name)).forEach((name) => own.removeAttribute(name));
    [...child.attributes].forEach(({ name, value }) => own.getAttribute(name) !== value && own.setAttribute(name, value));
    patch(own, child);
  });
}

/** @type {(id: string, html: string) => void} */
function fill(id, html) {
  if (html === shownParts[id]) return;
  shownParts[id] = html;
  patch(document.getElementById(id), Object.assign(document.createElement("template"), { innerHTML: html }).content);
}

/** @param {View} view */
function show(view) {
  heard = new Date();
  document.title = `${view.is_well && view.is_live ? "" : "⚠ "}${view.name} · QStream`;
  document.getElementById("lost").hidden = true;
  document.body.classList.toggle("stale", !view.is_current);
  Object.entries(view.parts).forEach(([id, html]) => fill(id, html));
  drawGraph(view.graph);
  charts.show(view);
}

/** @param {Error & {status?: number}} error */
function showLoss(error) {
  const why = error.status === 401 ? "has another token now; open the URL that it printed" : error.name === "TimeoutError" ? "does not answer: it is stopped, or far behind" : "is gone";
  const lost = Object.assign(document.getElementById("lost"), { hidden: false });
  const text = `The monitor ${why}. This is what it showed at ${heard.toLocaleTimeString()}. The run may be going on.`;
  if (lost.textContent !== text) lost.textContent = text;
  document.title = `⚠ ${document.title.replace("⚠ ", "")}`;
  document.body.classList.add("stale");
  const status = document.getElementById("status");
  status.querySelectorAll(".badge, p").forEach((part) => part.remove());
  addElement(status, "span", "badge bad", "No contact");
  delete shownParts.status;
}

async function refresh() {
  const text = search.value;
  const view = await ask("view", { search: text }).then((reply) => reply.json()).catch(showLoss);
  if (view && text === search.value) show(view);
}

/** A hidden page asks nothing. */
async function beat() {
  const start = performance.now();
  try {
    if (!document.hidden) await refresh();
  } finally {
    setTimeout(beat, start + BEAT_MS - performance.now());
  }
}

search.addEventListener("input", refresh);
search.addEventListener("keydown", (event) => event.key === "Enter" && document.querySelector("#found [data-choice]")?.click());
document.getElementById("pause").addEventListener("click", () => charts.pause(!charts.isPaused));
document.getElementById("reset").addEventListener("click", () => charts.choose(null));
document.getElementById("span").addEventListener("change", () => (charts.isPaused ? charts.zoom.choose(null) : refresh()));
document.addEventListener("click", (event) => {
  const { choice, search: text, at } = event.target.closest("button")?.dataset ?? {};
  if (choice) charts.toggle(choice);
  if (at) charts.visit(Number(at));
  if (text) {
    search.value = text;
    refresh();
  }
});
beat();
