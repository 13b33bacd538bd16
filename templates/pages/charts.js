// Plots the monitor's series with uPlot. Users' text is only ever set as text.
"use strict";

/**
 * @typedef {object} Line
 * @property {string} label
 * @property {"curve" | "joined" | "steps" | "dots" | "limit"} shape
 * @property {number} colour
 * @property {(number | null)[]} values
 *
 * @typedef {object} Chart
 * @property {string} title
 * @property {string} remark
 * @property {string} unit
 * @property {number[]} times
 * @property {Line[]} lines
 */

/** @type {(name: string) => string} */
const themed = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);

/** @type {(line: Line) => string} */
const toneOf = (line) => (line.shape === "limit" ? "bad" : `c${line.colour}`);

/** @type {(value: number) => string} */
const spelt = (value) =>
  value !== 0 && (Math.abs(value) >= 1e6 || Math.abs(value) < 1e-3)
    ? Number(value.toPrecision(3)).toExponential()
    : String(Number(value.toPrecision(6)));

/**
 * @param {Element} parent
 * @param {string} tag
 * @param {string} [className]
 * @param {string} [text]
 * @returns {HTMLElement}
 */
function addElement(parent, tag, className = "", text = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), { className, textContent: text }));
}

/**
 * @param {Line} line
 * @returns {object} uPlot's options for it.
 */
function seriesOf(line) {
  const stroke = () => themed(toneOf(line));
  const shapes = {
    curve: { width: 1.2 },
    joined: { spanGaps: true },
    steps: { paths: uPlot.paths.stepped({ align: 1 }) },
    dots: { paths: () => null, points: { show: true, size: 3, width: 0, fill: stroke } },
    limit: { paths: uPlot.paths.stepped({ align: 1 }), dash: [6, 4] },
  };
  return { stroke, width: 1.5, points: { show: false }, ...shapes[line.shape] };
}

/** A figure, which is plotted only while it is in sight. */
class Figure {
  /** @param {HTMLElement} parent */
  constructor(parent) {
    this.element = addElement(parent, "figure");
    const caption = addElement(this.element, "figcaption");
    this.title = addElement(caption, "span");
    this.remark = addElement(caption, "small");
    this.frame = addElement(this.element, "div", "plot");
    this.key = addElement(this.element, "p", "key");
    this.isInSight = false;
    this.sight = new IntersectionObserver((entries) => {
      this.isInSight = entries.at(-1).isIntersecting;
      this.draw();
    });
    this.sight.observe(this.element);
  }

  /**
   * @param {Chart} chart
   * @param {number[]} marks The times that get a vertical line.
   */
  show(chart, marks) {
    [this.chart, this.marks] = [chart, marks];
    this.title.textContent = chart.title;
    const outline = JSON.stringify([chart.unit, chart.lines.map(({ label, shape, colour }) => [label, shape, colour])]);
    if (outline !== this.outline) {
      this.outline = outline;
      this.plot?.destroy();
      this.plot = null;
      this.key.replaceChildren();
      for (const line of chart.unit ? chart.lines : []) {
        const entry = addElement(this.key, "span", "name");
        addElement(entry, "i", `swatch ${toneOf(line)}`);
        entry.append(line.label);
      }
    }
    this.caption();
    this.draw();
  }

  /** The remark, or the values under the pointer. */
  caption() {
    const { remark, unit, lines } = this.chart;
    const index = this.plot?.cursor.idx;
    const values = lines.map((line) => (line.values[index] == null ? "–" : spelt(line.values[index])));
    this.remark.textContent = index == null ? remark : `${values.join(", ")} ${unit}`;
  }

  draw() {
    if (!this.isInSight) return;
    const size = { width: this.frame.clientWidth, height: this.frame.clientHeight };
    const data = [this.chart.times, ...this.chart.lines.map((line) => line.values)];
    this.plot ??= new uPlot({ ...size, ...this.options() }, data, this.frame);
    if (this.plot.width !== size.width) this.plot.setSize(size);
    this.plot.setData(data);
  }

  /** @returns {object} uPlot's options, but for the size. */
  options() {
    const { unit, lines } = this.chart;
    const axis = (suffix) => ({
      stroke: () => themed("faint"),
      font: "10px system-ui, sans-serif",
      grid: { stroke: () => themed("rule"), width: 1 },
      ticks: { show: false },
      gap: 3,
      values: (_, ticks) => ticks.map((tick) => `${spelt(tick)} ${suffix}`.trim()),
    });
    const fromZero = { range: (_plot, _least, most) => [0, 1.12 * most || 1] };
    return {
      padding: [6, 20, 0, 0],
      legend: { show: false },
      cursor: { y: false, drag: { x: false } },
      scales: { x: { time: false }, y: unit ? fromZero : {} },
      axes: [{ ...axis("s"), size: 20, space: 56 }, { ...axis(unit), size: unit ? 52 : 44, space: unit ? 22 : 14 }],
      series: [{}, ...lines.map(seriesOf)],
      hooks: { setCursor: [() => this.caption()], draw: [(plot) => this.mark(plot)] },
    };
  }

  /** @param {uPlot} plot */
  mark(plot) {
    plot.ctx.fillStyle = themed("good");
    for (const time of this.marks.filter((time) => plot.scales.x.min <= time && time <= plot.scales.x.max)) {
      plot.ctx.fillRect(plot.valToPos(time, "x", true), plot.bbox.top, devicePixelRatio, plot.bbox.height);
    }
  }

  remove() {
    this.sight.disconnect();
    this.plot?.destroy();
    this.element.remove();
  }
}

/** @type {Record<string, Figure[]>} */
const figures = {};

/**
 * @param {string} id The element that holds them.
 * @param {Chart[]} charts
 * @param {number[]} marks
 */
function drawCharts(id, charts, marks) {
  const own = (figures[id] ??= []);
  own.splice(charts.length).forEach((figure) => figure.remove());
  while (own.length < charts.length) own.push(new Figure(document.getElementById(id)));
  charts.forEach((chart, index) => own[index].show(chart, marks));
}
