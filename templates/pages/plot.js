// The page of `qsc plot`: a chart for each panel. Those of a section zoom together.
"use strict";

const KINDS = { traces: Traces, lanes: Lanes, spectrogram: Spectrogram };
/** The height of the labels of a horizontal axis. */
const LABELS = 26;

async function unpack(figure, axis) {
  const chart = JSON.parse(figure.dataset.chart);
  const text = atob(figure.dataset.bytes);
  const packed = new Uint8Array(text.length).map((_, index) => text.charCodeAt(index));
  const bytes = await new Response(new Blob([packed]).stream().pipeThrough(new DecompressionStream("deflate"))).arrayBuffer();
  return new KINDS[chart.kind](chart, new Unpacker(new Uint8Array(bytes), axis));
}

/** With as many digits as tell them apart. */
function spellTicks(_, splits) {
  return splits.map((split) => (split === null ? null : Math.abs(split) >= 1e13 || (split && Math.abs(split) < 1e-4) ? Number(split.toPrecision(12)).toExponential() : spell(split, 14)));
}

class Drawing {
  constructor(section, panels, axis) {
    Object.assign(this, { section, panels, axis });
    this.zoom = new Zoom(() => axis.range, { onChange: () => this.explain() });
    this.alarms = panels.filter((panel) => panel.isAlarm && panel.traces.length === 1);
    const longest = (panel) => panel.widest ?? Math.max(...panel.range(axis.range).map((end) => Math.abs(end).toFixed(0).length)) + 2;
    this.axisWidth = Math.min(130, Math.max(72, 12 + 7 * Math.max(...panels.map(longest))));
    this.key = `section ${[...section.parentNode.children].indexOf(section)}`;
    section.style.setProperty("--axis", `${this.axisWidth}px`);
    section.querySelector("button").onclick = () => this.zoom.choose(null);
    section.querySelectorAll("figure").forEach((figure, index) => this.chart(figure, panels[index], index));
  }

  colour(name) {
    return getComputedStyle(this.section).getPropertyValue(`--${name}`);
  }

  /** As `--from` takes it. */
  spellPlace(x) {
    const { unit, zone, isTime } = this.axis;
    const digits = Math.max(0, Math.min(9, Math.ceil(Math.log10(2000 / (this.zoom.shown[1] - this.zoom.shown[0])))));
    if (!zone) return Number(x.toFixed(digits)) + (isTime ? unit.replace("µ", "u") : ` ${unit}`);
    const [whole, fraction] = x.toFixed(Math.min(digits, 6)).split(".");
    const local = new Date(1000 * whole).toLocaleString("sv", { timeZone: zone }).replace(" ", "T");
    return fraction ? `${local}.${fraction}` : local;
  }

  /** Says so once a pixel is finer than what the page has kept. */
  explain() {
    const [[from, to], note] = [this.zoom.shown, this.section.querySelector(".thinned")];
    const resolution = Math.max(0, ...this.panels.flatMap((panel) => panel.traces.map((trace) => trace.resolution)));
    this.section.querySelector("button").hidden = !this.zoom.chosen;
    note.hidden = resolution < (2 * (to - from)) / this.section.clientWidth;
    note.textContent = `This page has only the first, lowest, highest and last sample of each ${spell(resolution, 2)} ${this.axis.unit}.`;
    if (this.axis.isTime) note.append(` For more, plot with --from ${this.spellPlace(from)} --to ${this.spellPlace(to)}`);
  }

  showCursor(plot, figure, panel) {
    const { left, top } = plot.cursor;
    const [x, reach] = [left >= 0 ? plot.posToVal(left, "x") : NaN, plot.posToVal(8, "x") - plot.posToVal(0, "x")];
    const readings = (left >= 0 && panel.readings?.(x, reach)) || [];
    figure.querySelectorAll("span > span > output").forEach((output, index) => (output.textContent = readings[index] ?? ""));
    const y = plot.over.matches(":hover") ? plot.posToVal(top, "y") : NaN;
    figure.querySelector(".reading").textContent = (left >= 0 && panel.reading?.(x, reach, y)) || "";
    this.section.querySelector(".place").textContent = left >= 0 ? this.spellPlace(x) : "";
  }

  draw(plot, panel) {
    const frame = new Frame(plot, this.zoom.shown);
    plot.ctx.save();
    plot.ctx.beginPath();
    plot.ctx.rect(frame.left, frame.top, frame.width, frame.height);
    plot.ctx.clip();
    panel.draw(frame, { alarms: this.alarms, faint: this.colour("faint"), rule: this.colour("rule") });
    plot.ctx.restore();
  }

  chart(figure, panel, index) {
    const [box, { zone, range }, isLast] = [figure.querySelector(".canvas"), this.axis, index === this.panels.length - 1];
    const [isLanes, hasLabels] = [panel instanceof Lanes, isLast || index % 4 === 3];
    const [room, grid] = [isLanes ? 0 : 6, { stroke: () => this.colour("rule"), width: 1 }];
    const axis = { stroke: () => this.colour("faint"), font: "11px system-ui, sans-serif", grid, ticks: { show: false } };
    const dates = [[3600 * 24 * 365, "{YYYY}"], [3600 * 24 * 28, "{YYYY}-{MM}"], [3600 * 24, "{YYYY}-{MM}-{DD}"]].map((row) => [...row, ...Array(6).fill(null), 1]);
    const clocks = [[60, "{HH}:{mm}"], [1, "{HH}:{mm}:{ss}"], [0.001, "{HH}:{mm}:{ss}.{fff}"]].map((row) => [...row, ...Array(2).fill(null), "\n{YYYY}-{MM}-{DD}", ...Array(3).fill(null), 1]);
    const labels = hasLabels ? { size: zone ? LABELS + 12 : LABELS, values: zone ? [...dates, ...clocks] : spellTicks } : { size: 0, values: () => [] };
    const size = () => ({ width: box.clientWidth, height: panel.height + 2 * room + labels.size });
    const options = {
      ...size(),
      padding: [room, 24, room, 0],
      legend: { show: false },
      cursor: { y: false, points: { show: false }, sync: { key: this.key, scales: ["x", null] } },
      scales: { x: { time: Boolean(zone) }, y: { distr: panel.isLogarithmic ? 3 : 1, range: () => panel.range(this.zoom.shown) } },
      tzDate: zone ? (seconds) => uPlot.tzDate(new Date(1000 * seconds), zone) : undefined,
      series: [{}, { paths: () => null, points: { show: false } }],
      axes: [{ ...axis, space: 100, ...labels }, { ...axis, size: this.axisWidth, space: 24, values: spellTicks, ...panel.axis }],
      hooks: { draw: [(plot) => this.draw(plot, panel)], setCursor: [(plot) => this.showCursor(plot, figure, panel)] },
      plugins: [this.zoom.plugin()],
    };
    const plot = new uPlot(options, [range, [null, null]], box);
    new ResizeObserver(() => plot.width !== box.clientWidth && plot.setSize(size())).observe(box);
  }
}

/** One for each section, once the page is ready. */
const drawings = [];

document.querySelectorAll(".drawing").forEach(async (section, index) => {
  const axis = JSON.parse(section.dataset.axis);
  const panels = await Promise.all([...section.querySelectorAll("figure")].map((figure) => unpack(figure, axis)));
  drawings[index] = new Drawing(section, panels, axis);
});
