"use strict";

/** In pixels: what a sheet of A4 has within the margins. */
const PAPER = 680;

/** @param {number} room */
function draw(room) {
  drawGraph(JSON.parse(document.getElementById("graph").dataset.graph), room);
  document.querySelectorAll(".machine").forEach((frame, id) => drawMachine(frame, JSON.parse(frame.dataset.diagram), id, room));
}

const drawOnScreen = () => draw(document.getElementById("graph").clientWidth);
addEventListener("beforeprint", () => draw(PAPER));
["afterprint", "resize"].forEach((event) => addEventListener(event, drawOnScreen));
drawOnScreen();
