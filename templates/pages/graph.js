// Draws the operator graph into #graph. Users' text is only ever set as text.
"use strict";

/**
 * @typedef {object} Operator
 * @property {string} name
 * @property {string} section
 * @property {string} detail
 * @property {string} task
 * @property {number} colour
 * @property {string} level
 *
 * @typedef {object} Graph
 * @property {Operator[]} nodes
 * @property {[from: number, to: number, isFused: boolean][]} edges
 *
 * @typedef {{x: number, y: number}} Point
 */

/** Below this scale the names cannot be read, so the graph scrolls unless it is asked to fit. */
const LEAST_SCALE = 0.65;
const NODE_HEIGHT = 42;
const LONGEST_NAME = 22;

/**
 * @param {Element} parent
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 * @param {string} [text]
 * @returns {SVGElement}
 */
function addShape(parent, tag, attributes, text = "") {
  const shape = document.createElementNS("http://www.w3.org/2000/svg", tag);
  Object.entries(attributes).forEach(([name, value]) => shape.setAttribute(name, String(value)));
  shape.textContent = text;
  return parent.appendChild(shape);
}

/**
 * A path that passes each point horizontally.
 * @param {Point[]} points
 * @returns {string}
 */
function curveThrough([first, ...rest]) {
  const curves = rest.map((to, index) => {
    const from = rest[index - 1] ?? first;
    const middle = (from.x + to.x) / 2;
    return `C${middle} ${from.y} ${middle} ${to.y} ${to.x} ${to.y}`;
  });
  return `M${first.x} ${first.y}${curves.join("")}`;
}

/**
 * @param {SVGElement} svg
 * @param {Operator} node
 * @returns {{group: SVGElement, width: number}} Its drawing, around the origin.
 */
function addOperator(svg, node) {
  const group = addShape(svg, "g", { class: `node c${node.colour}` });
  addShape(group, "title", {}, `${node.name}\n${node.detail}\nin task ${node.task}`);
  const box = addShape(group, "rect", { y: -NODE_HEIGHT / 2, height: NODE_HEIGHT, rx: node.section === "stream" ? 5 : 18 });
  const letters = [...node.name];
  const name = letters.length > LONGEST_NAME ? `${letters.slice(0, LONGEST_NAME - 1).join("")}…` : node.name;
  const lines = [addShape(group, "text", { y: -2 }, name), addShape(group, "text", { y: 13 }, node.detail)];
  const width = 22 + Math.max(...lines.map((line) => /** @type {SVGTextElement} */ (line).getComputedTextLength()));
  box.setAttribute("x", String(-width / 2));
  box.setAttribute("width", String(width));
  return { group, width };
}

/**
 * @param {HTMLElement} frame
 * @param {Graph} graph
 */
function layOut(frame, graph) {
  frame.replaceChildren();
  const svg = addShape(frame, "svg", { role: "img", "aria-label": "The operator graph" });
  const arrow = addShape(svg, "marker", { id: "arrow", refX: 5, refY: 2.5, markerWidth: 5, markerHeight: 5, orient: "auto" });
  addShape(arrow, "path", { d: "M0 0L5 2.5L0 5z" });
  const layout = new dagre.graphlib.Graph().setGraph({ rankdir: "LR", nodesep: 14, ranksep: 34, marginx: 3, marginy: 3 });
  const drawings = graph.nodes.map((node) => addOperator(svg, node));
  drawings.forEach(({ width }, id) => layout.setNode(String(id), { width, height: NODE_HEIGHT }));
  graph.edges.forEach(([from, to]) => layout.setEdge(String(from), String(to), {}));
  dagre.layout(layout);

  drawings.forEach(({ group }, id) => {
    const { x, y } = layout.node(String(id));
    group.setAttribute("transform", `translate(${x} ${y})`);
  });
  for (const [from, to, isFused] of graph.edges) {
    const [tail, head] = [layout.node(String(from)), layout.node(String(to))];
    const bends = layout.edge(String(from), String(to)).points.slice(2, -2);
    const points = [{ x: tail.x + tail.width / 2, y: tail.y }, ...bends, { x: head.x - head.width / 2 - 7, y: head.y }];
    svg.prepend(addShape(svg, "path", { class: isFused ? "edge" : "edge apart", d: `${curveThrough(points)}h6` }));
  }
  svg.setAttribute("viewBox", `0 0 ${layout.graph().width} ${layout.graph().height}`);
}

function scaleGraph() {
  const [frame, fit] = [document.getElementById("graph"), document.getElementById("fit")];
  const svg = frame.querySelector("svg");
  if (!svg) return;
  const { width, height } = svg.viewBox.baseVal;
  const across = (frame.offsetWidth - 18) / width;
  const whole = Math.min(1, across, (parseFloat(getComputedStyle(frame).maxHeight) || height) / height);
  fit.hidden = whole >= LEAST_SCALE;
  const scale = fit.hidden || fit.querySelector("input").checked ? whole : Math.max(LEAST_SCALE, Math.min(1, across));
  svg.setAttribute("width", String(Math.floor(width * scale)));
  svg.setAttribute("height", String(Math.floor(height * scale)));
}

/** The graph that is laid out, without its levels. */
let drawnGraph = "";

/** @param {Graph} graph */
function drawGraph(graph) {
  const frame = document.getElementById("graph");
  const outline = JSON.stringify(graph, (key, value) => (key === "level" ? undefined : value));
  if (outline !== drawnGraph) {
    drawnGraph = outline;
    layOut(frame, graph);
    scaleGraph();
  }
  frame.querySelectorAll(".node").forEach((group, id) => group.setAttribute("data-level", graph.nodes[id].level));
}

addEventListener("resize", scaleGraph);
document.getElementById("fit").addEventListener("change", scaleGraph);
