"use strict";

drawGraph(JSON.parse(document.getElementById("graph").dataset.graph));
document.querySelectorAll(".machine").forEach((frame, id) => drawMachine(frame, JSON.parse(frame.dataset.diagram), id));
