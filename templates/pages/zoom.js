// Zooms and pans uPlot's charts along x. Charts with the same `Zoom` move together.
//
// A drag zooms to what it covers, and the wheel zooms around the pointer. With Shift, both pan. A double click goes back.
"use strict";

/** @typedef {[from: number, to: number]} Stretch */

/** Fewer pixels are a click. */
const LEAST_DRAG = 4;
/** Pixels of the wheel that double the stretch. */
const WHEEL_DOUBLING = 300;

class Zoom {
  /**
   * @param {() => Stretch} whole All that there is to see.
   * @param {object} [options]
   * @param {() => Stretch} [options.home] What is shown until the user zooms.
   * @param {() => void} [options.onGrab] Called as a drag or a turn of the wheel begins.
   * @param {() => void} [options.onChange] Called once `chosen` has changed, before the charts are drawn.
   */
  constructor(whole, { home = whole, onGrab = () => {}, onChange = () => {} } = {}) {
    Object.assign(this, { whole, home, onGrab, onChange });
    /** @type {Stretch | null} */
    this.chosen = null;
    /** @type {Set<uPlot>} */
    this.plots = new Set();
  }

  /** @returns {Stretch} What the charts show. */
  get shown() {
    return this.chosen ?? this.home();
  }

  /** @param {Stretch | null} stretch It is moved into the whole. `null` goes back home. */
  choose(stretch) {
    if (stretch) {
      const [least, most] = this.whole();
      // uPlot cannot place ticks that a double hardly tells apart.
      const shortest = 1e-12 * Math.max(Math.abs(least), Math.abs(most), 1);
      const length = Math.max(shortest, Math.min(stretch[1] - stretch[0], most - least));
      const from = Math.max(least, Math.min(stretch[0], most - length));
      stretch = [from, from + length];
    }
    this.chosen = stretch;
    this.onChange();
    this.redraw();
  }

  redraw() {
    const [min, max] = this.shown;
    this.plots.forEach((plot) => plot.setScale("x", { min, max }));
  }

  /** @returns {object} For `plugins` in the options of a chart, whose x scale has to be linear. */
  plugin() {
    return {
      opts: (_, options) => {
        options.cursor = { ...options.cursor, drag: { x: false, y: false }, bind: { mousedown: () => null, dblclick: () => null } };
        options.scales = { ...options.scales, x: { ...options.scales?.x, range: () => this.shown } };
      },
      hooks: { init: (plot) => this.attach(plot), destroy: (plot) => this.plots.delete(plot) },
    };
  }

  /** @param {uPlot} plot */
  attach(plot) {
    const { over } = plot;
    const shareOf = (event) => Math.max(0, Math.min(1, (event.clientX - over.getBoundingClientRect().left) / over.clientWidth));
    const at = ([from, to], share) => from + share * (to - from);
    const pan = (stretch, share) => this.choose([at(stretch, share), at(stretch, 1 + share)]);
    const mark = (from, to) => plot.setSelect({ left: from * over.clientWidth, width: (to - from) * over.clientWidth, top: 0, height: over.clientHeight }, false);
    const covered = (event) => [drag.share, shareOf(event)].sort((a, b) => a - b);
    let drag = null;
    const listeners = {
      pointerdown: (event) => {
        if (event.button !== 0) return;
        this.onGrab();
        drag = { share: shareOf(event), stretch: this.shown, pans: event.shiftKey };
        over.setPointerCapture(event.pointerId);
      },
      pointermove: (event) => {
        if (drag?.pans) pan(drag.stretch, drag.share - shareOf(event));
        else if (drag) mark(...covered(event));
      },
      pointerup: (event) => {
        const [from, to] = drag && !drag.pans ? covered(event) : [0, 0];
        if ((to - from) * over.clientWidth >= LEAST_DRAG) this.choose([at(drag.stretch, from), at(drag.stretch, to)]);
      },
      lostpointercapture: () => {
        drag = null;
        mark(0, 0);
      },
      dblclick: () => this.choose(null),
      wheel: (event) => {
        event.preventDefault();
        this.onGrab();
        const [x, y] = [event.deltaX, event.deltaY].map((delta) => (event.deltaMode ? 33 * delta : delta));
        if (event.shiftKey || Math.abs(x) > Math.abs(y)) return pan(this.shown, (x || y) / over.clientWidth);
        const [share, factor] = [shareOf(event), 2 ** (y / WHEEL_DOUBLING)];
        this.choose([at(this.shown, share * (1 - factor)), at(this.shown, share + (1 - share) * factor)]);
      },
    };
    Object.entries(listeners).forEach(([kind, listener]) => over.addEventListener(kind, listener, { passive: false }));
    Object.assign(over.style, { touchAction: "pan-y", cursor: "crosshair" });
    this.plots.add(plot);
  }
}
