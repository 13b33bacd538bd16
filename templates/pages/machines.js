// Draws a state machine. Users' text is only ever set as text.
"use strict";

/**
 * @typedef {object} Diagram
 * @property {{name: string, kind: string}[]} states
 * @property {[from: number, to: number, label: string][]} edges
 */

const STATE_HEIGHT = 32;
const LONGEST_LABEL = 40;

/**
 * A path from the first point to the last, which the others bend.
 * @param {Point[]} points
 * @returns {string}
 */
function bentThrough([first, ...rest]) {
  const last = rest.pop();
  const bends = rest.map((bend, index) => {
    const next = rest[index + 1];
    const end = next ? { x: (bend.x + next.x) / 2, y: (bend.y + next.y) / 2 } : last;
    return `Q${bend.x} ${bend.y} ${end.x} ${end.y}`;
  });
  return `M${first.x} ${first.y}${bends.join("") || `L${last.x} ${last.y}`}`;
}

/**
 * @param {SVGElement} svg
 * @param {string} kind
 * @param {string} text
 * @param {number} padding
 * @param {number} height
 * @returns {{group: SVGElement, width: number, height: number}} Its drawing, around the origin.
 */
function addBoxed(svg, kind, text, padding, height) {
  const group = addShape(svg, "g", { class: kind });
  addShape(group, "title", {}, text);
  const box = addShape(group, "rect", { y: -height / 2, height, rx: height / 2 });
  const letters = [...text];
  const shown = letters.length > LONGEST_LABEL ? `${letters.slice(0, LONGEST_LABEL - 1).join("")}…` : text;
  const length = /** @type {SVGTextElement} */ (addShape(group, "text", { y: 4 }, shown)).getComputedTextLength();
  const width = length && length + padding;
  box.setAttribute("x", String(-width / 2));
  box.setAttribute("width", String(width));
  return { group, width, height };
}

/**
 * @param {HTMLElement} frame
 * @param {Diagram} diagram
 * @param {number} id
 * @param {number} room The width that it has.
 */
function drawMachine(frame, diagram, id, room) {
  frame.replaceChildren();
  const svg = addShape(frame, "svg", { role: "img", "aria-label": "The states and their transitions" });
  const arrow = addShape(svg, "marker", { id: `tip${id}`, refX: 6, refY: 3, markerWidth: 6, markerHeight: 6, orient: "auto" });
  addShape(arrow, "path", { d: "M0 0L6 3L0 6z" });
  const labels = diagram.edges.map(([, , label]) => ({ ...addBoxed(svg, "label", label, 8, 16), labelpos: "c" }));
  const states = diagram.states.map(({ name, kind }) => addBoxed(svg, `state ${kind}`, name, 28, STATE_HEIGHT));
  const layout = fittingLayout(room, (rankdir) => {
    const layout = new dagre.graphlib.Graph({ multigraph: true });
    layout.setGraph({ rankdir, nodesep: 24, ranksep: 36, edgesep: 16, marginx: 6, marginy: 6 });
    states.forEach((state, number) => layout.setNode(String(number), { ...state }));
    diagram.edges.forEach(([from, to], number) => layout.setEdge(String(from), String(to), { ...labels[number] }, String(number)));
    return layout;
  });
  const placed = diagram.edges.map(([from, to], number) => layout.edge(String(from), String(to), String(number)));

  [...layout.nodes().map((node) => layout.node(node)), ...placed].forEach(({ group, x = 0, y = 0 }) => group.setAttribute("transform", `translate(${x} ${y})`));
  for (const { points } of placed) {
    svg.prepend(addShape(svg, "path", { class: "edge", d: bentThrough(points), "marker-end": `url(#tip${id})` }));
  }
  const { x, y, width, height } = /** @type {SVGSVGElement} */ (svg).getBBox();
  svg.setAttribute("viewBox", `${x - 4} ${y - 4} ${width + 8} ${height + 8}`);
  svg.style.maxWidth = `${width + 8}px`;
}
