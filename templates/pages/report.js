"use strict";

drawGraph(JSON.parse(document.getElementById("graph").dataset.graph));
