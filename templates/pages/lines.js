// Draws lines on a chart of uPlot. Each has times of its own, and however many points share a pixel, the least and the
// greatest are drawn.
"use strict";

/**
 * @typedef {object} Line
 * @property {string} label
 * @property {"curve" | "steps" | "dots" | "limit"} shape
 * @property {number} colour
 * @property {ArrayLike<number>} times In order. In a spectrum they are frequencies.
 * @property {ArrayLike<number>} values NaN is NULL, which breaks the line.
 * @property {string} [unit]
 * @property {string} [latest] Its value in words.
 * @property {[number, number]} [peak]
 */

/** @type {(times: ArrayLike<number>, time: number) => number} How many are earlier. */
function countBefore(times, time) {
  let [low, high] = [0, times.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (times[middle] < time) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** @type {(line: Line, stretch: Stretch) => [number, number]} The first point that has a part in it, and the one after the last. */
function pointsIn({ times, shape }, [from, to]) {
  const beyond = shape === "dots" ? 0 : 1;
  return [Math.max(0, countBefore(times, from) - beyond), Math.min(times.length, countBefore(times, to) + beyond)];
}

/** @type {(lines: Line[], stretch: Stretch, above: number) => [number, number]} Of the finite values that are `above` that. */
function extremesIn(lines, stretch, above) {
  let [least, most] = [Infinity, -Infinity];
  for (const line of lines) {
    for (let [index, end] = pointsIn(line, stretch); index < end; index++) {
      const value = line.values[index];
      if (value > above && value < Infinity) [least, most] = [Math.min(least, value), Math.max(most, value)];
    }
  }
  return [least, most];
}

/** @type {(line: Line, time: number) => number} The number of the point that holds then, or else of the nearest. */
function pointAt({ times, shape }, time) {
  const next = countBefore(times, time);
  const isEarlier = shape === "steps" || shape === "limit" || next === times.length || time - times[next - 1] < times[next] - time;
  return isEarlier ? next - 1 : next;
}

/**
 * @param {uPlot} plot
 * @param {Line} line
 * @param {string} colour
 */
function drawLine(plot, line, colour) {
  const { ctx, bbox, scales } = plot;
  const { times, values, shape } = line;
  const { min, max } = scales.x;
  const xOf = (time) => bbox.left + ((time - min) / (max - min)) * bbox.width;
  const yOf = (value) => plot.valToPos(Math.max(scales.y.min, Math.min(scales.y.max, value)), "y", true);
  const [path, dots] = [new Path2D(), new Path2D()];
  const dot = (x, y, radius = 1.8 * devicePixelRatio) => {
    dots.moveTo(x + radius, y);
    dots.arc(x, y, radius, 0, 2 * Math.PI);
  };
  let [index, end] = pointsIn(line, [min, max]);
  const isSparse = shape === "curve" && end - index < bbox.width / (12 * devicePixelRatio);
  // Where the line has come to, or null after a NULL.
  let held = null;
  while (index < end) {
    const [x, first] = [xOf(times[index]), values[index]];
    const pixel = Math.floor(x);
    let [least, most, last] = [Infinity, -Infinity, NaN];
    do {
      last = values[index++];
      if (last < least) least = last;
      if (last > most) most = last;
    } while (index < end && Math.floor(xOf(times[index])) === pixel);
    if (held !== null && (shape === "steps" || shape === "limit")) path.lineTo(x, held);
    const isJoined = held !== null && !Number.isNaN(first);
    if (least <= most && shape === "dots") {
      new Set([least, most]).forEach((value) => dot(x, yOf(value)));
    } else if (least <= most) {
      if (isJoined) path.lineTo(x, yOf(first));
      else path.moveTo(x, yOf(least));
      if (least < most) [least, most, last].filter((value) => !Number.isNaN(value)).forEach((value) => path.lineTo(x, yOf(value)));
      const isAlone = !isJoined && (Number.isNaN(last) || Number.isNaN(values[index] ?? NaN));
      if (isSparse || isAlone) dot(x, yOf(most));
    }
    held = Number.isNaN(last) ? null : yOf(last);
  }
  Object.assign(ctx, { strokeStyle: colour, fillStyle: colour, lineJoin: "bevel", lineWidth: (shape === "curve" ? 1.25 : 1.6) * devicePixelRatio });
  ctx.setLineDash(shape === "limit" ? [6, 4] : []);
  ctx.stroke(path);
  ctx.fill(dots);
}
