// The three kinds of panel of `qsc plot`. uPlot gives each its axes and its cursor, and each draws what lies between them.
"use strict";

/** The height of a lane with its gap, in pixels. */
const LANE = 22;
/** More gaps are not shaded, since the panel would be grey. */
const MOST_SHADED = 50;

/** The numbers of a panel, in the order in which `pages/plot.rs` has written them. */
class Unpacker {
  constructor(bytes, axis) {
    Object.assign(this, { bytes, axis, at: 0 });
  }

  take(count) {
    return this.bytes.subarray(this.at, (this.at += count));
  }

  numbers(count) {
    const [planes, bytes] = [this.take(8 * count), new Uint8Array(8 * count)];
    for (let byte = 0; byte < 8; byte++) for (let index = 0; index < count; index++) bytes[8 * index + byte] = planes[byte * count + index];
    return new Float64Array(bytes.buffer);
  }

  places(count) {
    let sum = 0;
    return this.numbers(count).map((distance) => this.axis.range[0] + (sum += distance) * this.axis.step);
  }

  /** @returns {object} `trace` with its points. NaN begins a gap. */
  trace(trace) {
    return { ...trace, xs: this.places(trace.count), ys: this.numbers(trace.count) };
  }
}

/** The index of the last of `xs` that is at most `x`, or −1. */
function lastUpTo(xs, x) {
  let [low, high] = [0, xs.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (xs[middle] <= x) low = middle + 1;
    else high = middle;
  }
  return low - 1;
}

/** The first and the last index that have a say between two places. */
const reaching = ({ xs }, [from, to]) => [Math.max(0, lastUpTo(xs, from)), Math.min(xs.length - 1, lastUpTo(xs, to) + 1)];

/** The value that holds at `x`, or else that of the nearest point. */
function valueAt({ xs, ys, style }, x, reach) {
  const before = lastUpTo(xs, x);
  if (style === "steps") return before < xs.length - 1 ? ys[before] : NaN;
  const nearest = before < 0 || xs[before + 1] - x < x - xs[before] ? before + 1 : before;
  const isOnLine = style === "line" && !Number.isNaN(ys[before] + ys[before + 1]);
  return isOnLine || Math.abs(xs[nearest] - x) < reach ? ys[nearest] : NaN;
}

const spell = (value, digits) => (Number.isNaN(value ?? NaN) ? "" : String(Number(value.toPrecision(digits))));

/** What a chart shows, in the pixels of its canvas. */
class Frame {
  constructor(plot, shown) {
    const { left, top, width, height } = plot.bbox;
    Object.assign(this, { plot, shown, left, top, width: Math.round(width), height: Math.round(height), ctx: plot.ctx, ratio: uPlot.pxRatio });
  }

  /** From its left edge. */
  x(place) {
    return ((place - this.shown[0]) / (this.shown[1] - this.shown[0])) * this.width;
  }

  /** The first column of pixels that a stretch touches, and the one after the last. */
  touched(from, to) {
    const [first, last] = [this.x(from), this.x(to)];
    if (last < 0 || first > this.width) return [0, 0];
    const start = Math.max(0, Math.min(this.width - 1, Math.floor(first)));
    return [start, Math.max(start + 1, Math.min(this.width, Math.round(last)))];
  }

  /** The runs of columns in which a lane has one state. Of several that touch a column, the lowest in rank has it. */
  blocks(trace, states) {
    const [{ xs, ys }, [first, last], cells] = [trace, reaching(trace, this.shown), new Int32Array(this.width).fill(-1)];
    for (let index = first; index <= last; index++) {
      if (Number.isNaN(ys[index])) continue;
      const [start, end] = this.touched(xs[index], trace.style === "steps" ? (xs[index + 1] ?? xs[index]) : xs[index]);
      for (let at = start; at < end; at++) if (cells[at] < 0 || states[ys[index]].rank < states[cells[at]].rank) cells[at] = ys[index];
    }
    const blocks = [];
    cells.forEach((value, at) => (value === cells[at - 1] ? blocks.at(-1).width++ : blocks.push({ left: this.left + at, width: 1, value })));
    return blocks.filter((block) => block.value >= 0);
  }

  shade(left, width, colour) {
    this.ctx.fillStyle = colour;
    this.ctx.fillRect(left, this.top, width, this.height);
  }
}

class Traces {
  constructor(chart, unpacker) {
    Object.assign(this, chart, { traces: chart.traces.map((trace) => unpacker.trace(trace)) });
    const middle = (_, __, low, high) => [(low + high) / 2];
    if (chart.constant) Object.assign(this, { height: LANE, isLogarithmic: false, axis: { space: 1, splits: middle, values: () => [chart.constant] } });
  }

  /** That of the vertical axis. */
  range(shown) {
    let [low, high] = [Infinity, -Infinity];
    for (const trace of this.traces) {
      const [first, last] = reaching(trace, shown);
      // A neighbour counts where the line to it fills the panel.
      const isBeside = (index) => last - first > 20 && (trace.xs[index] < shown[0] || trace.xs[index] > shown[1]) && trace.style !== "steps";
      for (let index = first + isBeside(first); index <= last - isBeside(last); index++) {
        const value = trace.ys[index];
        if (!Number.isFinite(value) || (this.isLogarithmic && value <= 0)) continue;
        if (value < low) low = value;
        if (value > high) high = value;
      }
    }
    if (low > high) [low, high] = [1, 1];
    if (this.isLogarithmic) return [Math.max(low, high * 1e-12) / 1.5, high * 1.5];
    const room = high - low > 1e-13 * Math.abs(high) ? 0.06 * (high - low) : 0.1 * Math.abs(high) || 1;
    return [low - room, high + room];
  }

  /** The points of a trace that are seen: for each column of pixels the first, the lowest, the highest, a gap and the last. */
  static thinned(trace, frame) {
    const [{ xs, ys }, [first, last], kept] = [trace, reaching(trace, frame.shown), []];
    for (let index = first; index <= last; index++) {
      const [start, column] = [index, Math.floor(frame.x(xs[index]))];
      let [low, high, gap] = [index, index, index];
      while (index < last && frame.x(xs[index + 1]) < column + 1) {
        const value = ys[++index];
        if (Number.isNaN(value)) gap = index;
        else {
          if (!(value >= ys[low])) low = index;
          if (!(value <= ys[high])) high = index;
        }
      }
      kept.push(...[...new Set([start, low, high, gap, index])].sort((a, b) => a - b));
    }
    return kept;
  }

  drawTrace(trace, colour, frame) {
    const [{ xs, ys, style }, { ctx, plot, ratio }, kept] = [trace, frame, Traces.thinned(trace, frame)];
    const [{ min, max }, line, dots, gaps] = [plot.scales.y, new Path2D(), new Path2D(), []];
    const y = (value) => plot.valToPos(Number.isFinite(value) && (value > 0 || !this.isLogarithmic) ? value : value > 0 ? max : min, "y", true);
    const [isDense, isMarked] = [kept.length > frame.width, style === "dots" || (style === "line" && kept.length < frame.width / 12 / ratio)];
    const radius = (kept.length > 300 ? 1.25 : 2.25) * ratio;
    kept.forEach((index, at) => {
      const [x, value, before, after] = [frame.left + frame.x(xs[index]), ys[index], ys[kept[at - 1]] ?? NaN, ys[kept[at + 1]] ?? NaN];
      if (style === "steps" && !Number.isNaN(before)) line.lineTo(x, y(before));
      if (Number.isNaN(value)) return Number.isNaN(after) || gaps.push([xs[index], xs[kept[at + 1]]]);
      if (Number.isNaN(before) || style === "dots") line.moveTo(x, y(value));
      else line.lineTo(x, y(value));
      if (isMarked || (Number.isNaN(before) && Number.isNaN(after))) {
        dots.moveTo(x + radius, y(value));
        dots.arc(x, y(value), radius, 0, 2 * Math.PI);
      }
    });
    if (this.traces.length === 1 && style !== "dots" && gaps.length <= Math.min(MOST_SHADED, kept.length / 4)) {
      gaps.map((gap) => frame.touched(...gap)).forEach(([start, end]) => frame.shade(frame.left + start, end - start, "#626d7e22"));
    }
    Object.assign(ctx, { strokeStyle: colour, fillStyle: colour, lineJoin: "bevel", lineWidth: (isDense ? 1 : 1.5) * ratio });
    ctx.globalAlpha = isDense && this.traces.length > 1 ? 0.75 : 1;
    ctx.stroke(line);
    ctx.fill(dots);
  }

  /** @param {Lanes[]} alarms Those whose times are shaded. */
  draw(frame, { alarms }) {
    for (const { traces, states } of alarms) {
      frame.blocks(traces[0], states).forEach(({ left, width, value }) => value && frame.shade(left, width, states[1].colour + "1a"));
    }
    this.traces.forEach((trace, index) => this.drawTrace(trace, this.colours[index], frame));
  }

  /** @returns {string[]} For the outputs of the legend. */
  readings(x, reach) {
    return this.traces.map((trace) => spell(valueAt(trace, x, reach), this.traces.length > 1 ? Math.min(6, trace.digits) : trace.digits));
  }
}

class Lanes {
  constructor(chart, unpacker) {
    Object.assign(this, chart, { traces: chart.traces.map((trace) => unpacker.trace(trace)) });
    this.height = LANE * Math.max(1, this.traces.length);
    const labels = this.traces.map(({ label }) => (label.length > 18 ? `${label.slice(0, 17)}…` : label));
    this.axis = { splits: () => labels.map((_, index) => -index - 0.5), values: () => labels, grid: { show: false } };
    this.widest = Math.max(0, ...labels.map((label) => label.length));
  }

  range() {
    return [-Math.max(1, this.traces.length), 0];
  }

  draw(frame, { faint, rule }) {
    const { ctx, ratio } = frame;
    Object.assign(ctx, { font: `600 ${11 * ratio}px system-ui, sans-serif`, textAlign: "center", textBaseline: "middle" });
    this.traces.forEach((trace, index) => {
      const [top, height] = [frame.top + (index * LANE + 2) * ratio, (LANE - 4) * ratio];
      // The narrow ones are widened, and lie on top.
      const isNarrow = ({ width, value }) => width < 2 * ratio && (value > 0 || !this.isAlarm);
      for (const block of frame.blocks(trace, this.states).sort((a, b) => isNarrow(a) - isNarrow(b))) {
        const { word, colour } = this.states[block.value];
        ctx.fillStyle = colour ?? rule;
        ctx.fillRect(block.left, top, isNarrow(block) ? 2 * ratio : block.width, height);
        ctx.fillStyle = colour ? "#fff" : faint;
        if (ctx.measureText(word).width + 8 * ratio < block.width) ctx.fillText(word, block.left + block.width / 2, top + height / 2);
      }
    });
  }

  reading(x, reach, y) {
    const trace = this.traces[this.traces.length > 1 ? Math.floor(-y) : 0];
    return trace ? `${trace.label} ${this.states[valueAt(trace, x, reach)]?.word ?? ""}` : "";
  }
}

class Spectrogram {
  constructor(chart, unpacker) {
    const { range: ends, ...rest } = chart;
    Object.assign(this, rest, { ends, hasLogarithmicColours: chart.isLogarithmic, isLogarithmic: false, traces: [] });
    /** The start and the end of each slice. */
    this.edges = unpacker.places(2 * chart.slices);
    this.levels = unpacker.take(chart.slices * chart.bands);
    this.axis = { values: (_, splits) => splits.map((split) => `${spell(split, 9)} ${this.unit}`) };
  }

  range() {
    return this.frequencies;
  }

  /** A pixel has the highest of the cells that touch it. */
  draw(frame) {
    const [{ width, height }, { bands, levels, edges }] = [frame, this];
    const [highest, image] = [new Uint8Array(width * height), new ImageData(width, height)];
    for (let slice = 0; slice < this.slices; slice++) {
      const [start, end] = frame.touched(edges[2 * slice], edges[2 * slice + 1]);
      for (let row = 0; row < height && start < end; row++) {
        const [first, base] = [Math.floor((row * bands) / height), (height - 1 - row) * width];
        let level = levels[slice * bands + first];
        for (let band = first + 1; band < Math.floor(((row + 1) * bands) / height); band++) level = Math.max(level, levels[slice * bands + band]);
        for (let at = base + start; at < base + end; at++) highest[at] = Math.max(highest[at], level);
      }
    }
    const colours = new Uint32Array(new Uint8Array(this.heat.flat()).buffer).fill(0, 0, 1);
    new Uint32Array(image.data.buffer).set(Uint32Array.from(highest, (level) => colours[level]));
    frame.ctx.putImageData(image, frame.left, frame.top);
  }

  reading(x, _, frequency) {
    const [edge, [lowest, highest], [low, high]] = [lastUpTo(this.edges, x), this.frequencies, this.ends];
    const band = Math.floor(((frequency - lowest) / (highest - lowest)) * this.bands);
    const level = edge % 2 === 0 && band >= 0 && band < this.bands && this.levels[(edge / 2) * this.bands + band];
    if (!level) return "";
    const share = (level - 1) / 254;
    const value = this.hasLogarithmicColours ? low * (high / low) ** share : low + share * (high - low);
    return `${spell(frequency, 4)} ${this.unit}: ${level === 1 ? "≤" : level === 255 ? "≥" : "≈"} ${spell(value, 2)}`;
  }
}
