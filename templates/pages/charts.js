// A chart of the live page, with its caption and its key. Users' text is only ever set as text.
"use strict";

/**
 * @typedef {object} Chart
 * @property {string} title
 * @property {string} remark
 * @property {Line[]} lines
 * @property {string} [unit] It stands at the axis, which then begins at 0.
 * @property {string} [bins] The unit of x, if it is a spectrum.
 * @property {string[]} [words] What the values 0, 1, … stand for.
 * @property {Stretch[]} [missed]
 *
 * @typedef {{alarms: Stretch[], hand_overs: number[]}} Marks
 */

/** @type {(name: string) => string} */
const themed = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);

/** @type {(line: Line) => string} */
const toneOf = (line) => (line.shape === "limit" ? "bad" : `c${line.colour % 8}`);

/** @type {(value: number, digits?: number) => string} */
const spelt = (value, digits = 5) =>
  value !== 0 && (Math.abs(value) >= 1e9 || Math.abs(value) < 1e-4)
    ? Number(value.toPrecision(digits)).toExponential()
    : String(Number(value.toPrecision(Math.max(digits, Math.abs(value).toFixed(0).length))));

/** @type {(seconds: number, step: number) => string} As a stopwatch shows it, with the digits that tell steps apart. */
function stopwatch(seconds, step) {
  const decimals = Math.max(0, Math.min(9, Math.ceil(-Math.log10(step) - 1e-6)));
  const rounded = Number(seconds.toFixed(decimals));
  if (rounded < 60) return `${rounded.toFixed(decimals)} s`;
  const two = (number, places = 0) => number.toFixed(places).padStart(places ? places + 3 : 2, "0");
  return `${Math.floor(rounded / 3600)}:${two(Math.floor(rounded / 60) % 60)}:${two(rounded % 60, decimals)}`;
}

/** The steps between the ticks of an axis of time. */
const TIME_STEPS = [...[-9, -8, -7, -6, -5, -4, -3, -2, -1, 0].flatMap((power) => [1, 2, 5].map((digit) => Number(`${digit}e${power}`))), 10, 15, 30, 60, 120, 300, 600];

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

/** It is plotted only while it is in sight. */
class Figure {
  /**
   * @param {HTMLElement} parent
   * @param {Zoom} time That of all charts over time beside it.
   */
  constructor(parent, time) {
    this.time = time;
    this.frequency = new Zoom(() => this.allBins(), { onGrab: time.onGrab });
    this.element = addElement(parent, "figure");
    this.caption = addElement(this.element, "figcaption");
    this.title = addElement(this.caption, "b");
    this.remark = addElement(this.caption, "small");
    this.logarithm = addElement(this.caption, "button", "quiet", "log");
    this.logarithm.hidden = true;
    this.logarithm.ariaPressed = "false";
    this.logarithm.addEventListener("click", () => {
      this.logarithm.ariaPressed = String(!this.isLogarithmic);
      this.show(this.chart, this.marks);
    });
    this.frame = addElement(this.element, "div", "plot");
    this.key = addElement(this.element, "p", "key");
    this.isInSight = false;
    this.observers = [
      new IntersectionObserver((entries) => {
        this.isInSight = entries.at(-1).isIntersecting;
        this.draw();
      }),
      new ResizeObserver(() => this.draw()),
    ];
    this.observers.forEach((observer) => observer.observe(this.frame));
  }

  get zoom() {
    return this.chart?.bins ? this.frequency : this.time;
  }

  get isLogarithmic() {
    return this.logarithm.ariaPressed === "true";
  }

  /**
   * @param {Chart} chart
   * @param {Marks} marks
   */
  show(chart, marks) {
    [this.chart, this.marks] = [chart, marks];
    this.title.textContent = chart.title;
    this.logarithm.hidden = !chart.bins;
    this.element.classList.toggle("spectrum", Boolean(chart.bins));
    const outline = JSON.stringify([chart.bins, Boolean(chart.words), this.isLogarithmic]);
    if (outline !== this.outline) {
      this.outline = outline;
      this.plot?.destroy();
      this.plot = null;
    }
    const labels = JSON.stringify(chart.lines.map((line) => [line.label, toneOf(line)]));
    if (labels !== this.labels) {
      this.labels = labels;
      this.key.replaceChildren();
      this.values = chart.lines.map((line) => {
        const entry = addElement(this.key, "span");
        addElement(entry, "i", `swatch ${toneOf(line)}`);
        entry.append(`${line.label} `);
        return addElement(entry, "b");
      });
    }
    this.tell();
    this.draw();
  }

  /** The latest values, or those under the pointer. */
  tell() {
    const { remark, unit, bins, words, lines } = this.chart;
    const left = this.plot?.cursor.left ?? -1;
    const at = left < 0 ? null : this.plot.posToVal(left, "x");
    lines.forEach((line, number) => {
      const value = at === null ? undefined : line.values[pointAt(line, at)];
      const text = Number.isNaN(value) ? "NULL" : value === undefined ? "–" : (words?.[value] ?? `${spelt(value)} ${line.unit ?? unit ?? ""}`);
      this.values[number].textContent = at === null ? (line.latest ?? "") : text;
    });
    if (at === null) {
      this.remark.textContent = remark;
    } else if (bins) {
      this.remark.textContent = `at ${spelt(lines[0]?.times[pointAt(lines[0], at)] ?? at)} ${bins}`;
    } else {
      this.remark.textContent = `at ${stopwatch(at, (this.time.shown[1] - this.time.shown[0]) / 500)}`;
    }
  }

  draw() {
    if (!this.isInSight || !this.chart) return;
    const size = { width: this.frame.clientWidth, height: this.frame.clientHeight };
    // uPlot draws the axes and the cursor. It is given no more data than it needs to do that.
    const data = [[0, 1], [1, 2]];
    this.plot ??= new uPlot({ ...size, ...this.options() }, data, this.frame);
    if (this.plot.width !== size.width) this.plot.setSize(size);
    this.plot.setData(data);
  }

  /** @returns {Stretch} The frequencies of a spectrum. */
  allBins() {
    const ends = this.chart.lines.flatMap(({ times }) => (times.length ? [times[0], times[times.length - 1]] : []));
    const [least, most] = [Math.min(...ends), Math.max(...ends)];
    return least < most ? [least, most] : [0, 1];
  }

  /** @returns {[number, number]} That of y. */
  range() {
    const { unit, words, bins, lines } = this.chart;
    if (words) return [-0.4, Math.max(words.length, 1) - 0.6];
    const [least, most] = extremesIn(lines, this.zoom.shown, this.isLogarithmic ? 0 : -Infinity);
    if (this.isLogarithmic) return least > most ? [0.1, 1] : uPlot.rangeLog(Math.max(least, most / 1e8), 2 * most, 10, true);
    if (least > most) return [0, 1];
    if ((unit || bins) && least >= 0) return [0, (bins ? 1.2 : 1.12) * most || 1];
    const margin = Math.max(0.08 * (most - least), 1e-9 * Math.abs(most)) * (least < most) || 0.1 * Math.abs(most) || 1;
    return [least - margin, most + margin];
  }

  /** @returns {object} uPlot's options, but for the size. */
  options() {
    const { unit, bins, words } = this.chart;
    const axis = (spell) => ({
      stroke: () => themed("faint"),
      font: "11px system-ui, sans-serif",
      grid: { stroke: () => themed("rule"), width: 1 },
      ticks: { show: false },
      gap: 4,
      values: (_plot, ticks, _axis, _space, step) => ticks.map((tick) => (tick === null ? "" : spell(tick, step))),
    });
    const x = bins ? axis((tick) => (bins === "Hz" ? `${spelt(tick, 9)} Hz` : spelt(tick, 9))) : { ...axis((tick, step) => (tick < 0 ? "" : stopwatch(tick, step))), incrs: TIME_STEPS };
    const decades = (_, ticks) => ticks.map((tick) => (tick.toExponential(0).startsWith("1") ? tick : null));
    const y = words
      ? { ...axis((tick) => [...(this.chart.words[tick] ?? "")].slice(0, 16).join("")), incrs: [1, 2, 5, 10, 20, 50, 100, 200, 500, 1000], space: 13 }
      : { ...axis((tick) => `${spelt(tick, 12)} ${unit ?? ""}`.trim()), space: 26, ...(this.isLogarithmic && { filter: decades, grid: { ...axis().grid, filter: decades } }) };
    const longest = (_, labels) => Math.max(50, 12 + 7 * Math.max(0, ...(labels ?? []).map((label) => label.length)));
    return {
      padding: [6, 24, 0, 0],
      legend: { show: false },
      cursor: { y: false, points: { show: false }, sync: bins ? undefined : { key: this.element.parentElement.id, filters: { pub: (kind) => /move|leave/.test(kind) } } },
      scales: { x: { time: false }, y: { distr: this.isLogarithmic ? 3 : 1, range: () => this.range() } },
      axes: [{ ...x, size: 24, gap: 7, space: 84 }, { ...y, size: longest }],
      series: [{}, { paths: () => null, points: { show: false } }],
      plugins: [this.zoom.plugin()],
      hooks: { setCursor: [() => this.tell()], draw: [(plot) => this.paint(plot)] },
    };
  }

  /** @param {uPlot} plot */
  paint(plot) {
    const { ctx, bbox, scales } = plot;
    const { bins, lines, missed = [] } = this.chart;
    const xOf = (time) => plot.valToPos(Math.max(scales.x.min, Math.min(scales.x.max, time)), "x", true);
    const shade = (stretches, tone) => {
      ctx.fillStyle = themed(tone);
      for (const [from, to] of stretches.filter(([from, to]) => !bins && from <= scales.x.max && to >= scales.x.min)) {
        ctx.fillRect(xOf(from), bbox.top, Math.max(devicePixelRatio, xOf(to) - xOf(from)), bbox.height);
      }
    };
    ctx.save();
    ctx.beginPath();
    ctx.rect(bbox.left, bbox.top - 2, bbox.width + 2, bbox.height + 4);
    ctx.clip();
    shade(missed, "missed");
    shade(this.marks.alarms, "alarmed");
    shade(this.marks.hand_overs.map((at) => [at, at]), "good");
    lines.forEach((line) => drawLine(plot, line, themed(toneOf(line))));
    const inSight = lines.filter(({ peak }) => peak && scales.x.min <= peak[0] && peak[0] <= scales.x.max);
    const [place, height] = inSight.map((line) => line.peak).sort((a, b) => b[1] - a[1])[0] ?? [];
    if (place !== undefined) {
      const [x, isLeft] = [xOf(place), xOf(place) < bbox.left + bbox.width / 2];
      Object.assign(ctx, { fillStyle: themed("ink"), font: `600 ${12 * devicePixelRatio}px system-ui, sans-serif`, textAlign: isLeft ? "left" : "right", textBaseline: "bottom" });
      ctx.fillText(`${spelt(place)} ${bins}`, x + (isLeft ? 4 : -4), plot.valToPos(height, "y", true));
    }
    ctx.restore();
  }

  remove() {
    this.observers.forEach((observer) => observer.disconnect());
    this.plot?.destroy();
    this.element.remove();
  }
}
