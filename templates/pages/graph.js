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

/** Below this scale the names cannot be read, so a graph that would need it runs downwards if that gives it more. */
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
 * A path that passes each point in the direction of the graph.
 * @param {Point[]} points
 * @param {boolean} isDownwards
 * @returns {string}
 */
function curveThrough([first, ...rest], isDownwards) {
  const curves = rest.map((to, index) => {
    const from = rest[index - 1] ?? first;
    const [x, y] = [(from.x + to.x) / 2, (from.y + to.y) / 2];
    return `C${isDownwards ? `${from.x} ${y} ${to.x} ${y}` : `${x} ${from.y} ${x} ${to.y}`} ${to.x} ${to.y}`;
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
 * Lays a graph out across the page, or downwards if that leaves its names more readable.
 * @param {number} room The width that it has.
 * @param {(direction: "LR" | "TB") => dagre.graphlib.Graph} make
 * @returns {dagre.graphlib.Graph}
 */
function fittingLayout(room, make) {
  const laidOut = (direction) => {
    const layout = make(direction);
    dagre.layout(layout);
    return layout;
  };
  const across = laidOut("LR");
  const down = room / across.graph().width < LEAST_SCALE && laidOut("TB");
  return down && down.graph().width < across.graph().width ? down : across;
}

/**
 * @param {HTMLElement} frame
 * @param {Graph} graph
 * @param {number} room
 */
function layOut(frame, graph, room) {
  frame.replaceChildren();
  const svg = addShape(frame, "svg", { role: "img", "aria-label": "The operator graph" });
  const arrow = addShape(svg, "marker", { id: "arrow", refX: 5, refY: 2.5, markerWidth: 5, markerHeight: 5, orient: "auto" });
  addShape(arrow, "path", { d: "M0 0L5 2.5L0 5z" });
  const drawings = graph.nodes.map((node) => addOperator(svg, node));
  const layout = fittingLayout(room, (rankdir) => {
    const layout = new dagre.graphlib.Graph().setGraph({ rankdir, nodesep: 14, ranksep: 34, marginx: 3, marginy: 3 });
    drawings.forEach(({ width }, id) => layout.setNode(String(id), { width, height: NODE_HEIGHT }));
    graph.edges.forEach(([from, to]) => layout.setEdge(String(from), String(to), {}));
    return layout;
  });
  const { width, height, rankdir } = layout.graph();
  const isDownwards = rankdir === "TB";

  drawings.forEach(({ group }, id) => {
    const { x, y } = layout.node(String(id));
    group.setAttribute("transform", `translate(${x} ${y})`);
  });
  const side = (node, sign, gap) =>
    isDownwards ? { x: node.x, y: node.y + sign * (node.height / 2 + gap) } : { x: node.x + sign * (node.width / 2 + gap), y: node.y };
  for (const [from, to, isFused] of graph.edges) {
    const bends = layout.edge(String(from), String(to)).points.slice(2, -2);
    const points = [side(layout.node(String(from)), 1, 0), ...bends, side(layout.node(String(to)), -1, 7)];
    svg.prepend(addShape(svg, "path", { class: isFused ? "edge" : "edge apart", d: `${curveThrough(points, isDownwards)}${isDownwards ? "v" : "h"}6` }));
  }
  svg.setAttribute("viewBox", `0 0 ${width} ${height}`);
  svg.style.maxWidth = `${width}px`;
}

/** The graph that is laid out, without its levels, and the width that it had. */
let drawnGraph = "";

/**
 * @param {Graph} graph
 * @param {number} [room]
 */
function drawGraph(graph, room = document.getElementById("graph").clientWidth) {
  const frame = document.getElementById("graph");
  const outline = JSON.stringify([graph, room], (key, value) => (key === "level" ? undefined : value));
  if (outline !== drawnGraph) {
    drawnGraph = outline;
    layOut(frame, graph, room);
  }
  frame.querySelectorAll(".node").forEach((group, id) => group.setAttribute("data-level", graph.nodes[id].level));
}
