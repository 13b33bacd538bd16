// Asks the monitor for its view, and shows it.
"use strict";

/**
 * @typedef {object} View
 * @property {string} name
 * @property {Record<string, string>} parts HTML that the monitor has escaped, by the ID of its element.
 * @property {Graph} graph
 * @property {{timing: Chart[], signals: Chart[]}} charts
 * @property {number[]} hand_overs Seconds into the run.
 */

/** As often as the monitor reads the executable. */
const BEAT_MS = 500;

/** @type {Record<string, string>} */
const shownParts = {};

/** @param {View} view */
function show(view) {
  document.title = `${view.name} · QStream`;
  for (const [id, html] of Object.entries(view.parts)) {
    if (html !== shownParts[id]) document.getElementById(id).innerHTML = shownParts[id] = html;
  }
  drawGraph(view.graph);
  drawCharts("timing", view.charts.timing, view.hand_overs);
  drawCharts("signals", view.charts.signals, []);
}

/** A hidden page asks nothing, so the executable stops tracing. */
async function refresh() {
  const start = performance.now();
  try {
    if (document.hidden) return;
    const view = await fetch(`view${location.search}`).then((reply) => reply.json()).catch(() => null);
    document.getElementById("lost").hidden = view !== null;
    if (view) show(view);
  } finally {
    setTimeout(refresh, start + BEAT_MS - performance.now());
  }
}

refresh();
