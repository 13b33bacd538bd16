// The charts of the live page: which there are, what stretch of the run they show, and pausing them.
"use strict";

/** A monitor that takes longer is taken to stand still. */
const PATIENCE_MS = 3000;
/** More than any screen has. The monitor then gives as many points as it will. */
const ALL_PIXELS = 1e9;

/** @type {(path: string, query: Record<string, string | number>, patience?: number) => Promise<Response>} */
async function ask(path, query, patience = PATIENCE_MS) {
  const reply = await fetch(`${path}${location.search}&${new URLSearchParams(query)}`, { signal: AbortSignal.timeout(patience) });
  if (!reply.ok) throw Object.assign(new Error(reply.statusText), { status: reply.status });
  return reply;
}

/** @type {(bytes: ArrayBuffer) => Chart} */
function unpack(bytes) {
  let at = 4 + new DataView(bytes).getUint32(0, true);
  const chart = JSON.parse(new TextDecoder().decode(bytes.slice(4, at)));
  for (const line of chart.lines) {
    [line.times, line.values] = [0, 1].map((part) => new Float64Array(bytes, at + 8 * part * line.count, line.count));
    at += 16 * line.count;
  }
  return chart;
}

class Charts {
  /** @type {Map<string, Figure>} By what each shows, as JSON. */
  signals = new Map();
  /** @type {Figure[]} */
  timing = [];
  /** @type {string[] | null} What the user has chosen. It stands in the URL, so a bookmark keeps it. */
  chosen = null;
  /** @type {View | null} The one that the charts are of. It stays while they are paused. */
  view = null;
  /** @type {View | null} */
  newest = null;
  isPaused = false;
  /** Counts pauses and resumptions. What was asked for before the latest is of no use. */
  era = 0;

  constructor() {
    const last = (seconds) => {
      const end = Math.max(this.view?.now ?? 0, Math.min(seconds, 10));
      return [Math.max(0, end - seconds), end];
    };
    const onGrab = () => this.pause(true);
    const onChange = () => this.isPaused && this.loadSpectra();
    this.zoom = new Zoom(() => last(this.view?.kept ?? 1), { home: () => last(Number(document.getElementById("span").value)), onGrab, onChange });
    this.timingZoom = new Zoom(() => last(60), { onGrab });
    try {
      this.chosen = JSON.parse(decodeURIComponent(location.hash.slice(1))).map((choice) => JSON.stringify(choice));
    } catch {
      // Nothing has been chosen.
    }
  }

  /** @returns {string[]} */
  get choices() {
    return this.chosen ?? this.view?.suggested.map((choice) => JSON.stringify(choice)) ?? [];
  }

  /** @param {string[] | null} chosen */
  choose(chosen) {
    this.chosen = chosen;
    history.replaceState(null, "", chosen ? `#${encodeURIComponent(`[${chosen}]`)}` : location.search);
    this.arrange();
  }

  /** @param {string} choice Its chart is added in the first place, or removed. */
  toggle(choice) {
    this.choose(this.signals.has(choice) ? this.choices.filter((other) => other !== choice) : [choice, ...this.choices]);
  }

  /** Makes the figures those of the choices. */
  arrange() {
    const [parent, choices] = [document.getElementById("signals"), this.choices];
    for (const [choice, figure] of this.signals) {
      if (!choices.includes(choice) && this.signals.delete(choice)) figure.remove();
    }
    choices.forEach((choice, place) => {
      if (this.signals.has(choice)) return;
      const figure = new Figure(parent, this.zoom);
      parent.insertBefore(figure.element, parent.children[place]);
      const close = Object.assign(addElement(figure.caption, "button", "quiet close", "×"), { ariaLabel: "Remove this chart" });
      close.addEventListener("click", () => this.toggle(choice));
      this.signals.set(choice, figure);
      this.load(choice);
    });
    document.getElementById("reset").hidden = !this.chosen;
    document.querySelectorAll("[data-choice]").forEach((button) => (button.ariaPressed = String(this.signals.has(button.dataset.choice))));
  }

  /**
   * A live chart gets as many points as it has pixels. A paused one gets all, so that it zooms by itself.
   * @param {string} choice
   */
  async load(choice) {
    const [figure, { view, era, isPaused }] = [this.signals.get(choice), this];
    const isWhole = isPaused && !figure.chart?.bins;
    const [from, to] = isWhole ? this.zoom.whole() : this.zoom.shown;
    const pixels = isWhole ? ALL_PIXELS : Math.ceil(figure.frame.clientWidth * devicePixelRatio);
    const request = (figure.request = {});
    const bytes = await ask("chart", { of: choice, from, to, pixels }, 10 * PATIENCE_MS).then((reply) => reply.arrayBuffer()).catch(() => null);
    if (figure.request !== request) return;
    figure.request = null;
    if (bytes && era === this.era && this.signals.get(choice) === figure) figure.show(unpack(bytes), view);
  }

  /** A spectrum is that at the right edge of the other charts. */
  loadSpectra() {
    this.signals.forEach((figure, choice) => figure.chart?.bins && this.load(choice));
  }

  /** @param {View} view */
  show(view) {
    const isRestart = this.newest && this.newest.pid !== view.pid;
    this.newest = view;
    if (isRestart && this.isPaused) return this.pause(false);
    if (this.isPaused) return this.arrange();
    this.view = view;
    this.arrange();
    this.signals.forEach((figure, choice) => !figure.request && (figure.isInSight || !figure.chart) && this.load(choice));
    this.timing.splice(view.timing.length).forEach((figure) => figure.remove());
    view.timing.forEach(({ times, lines, ...chart }, place) => {
      const present = (line) => (_, index) => line.values[index] !== null;
      const own = (line) => ({ ...line, times: times.filter(present(line)), values: line.values.filter(present(line)) });
      this.timing[place] ??= new Figure(document.getElementById("timing"), this.timingZoom);
      this.timing[place].show({ ...chart, lines: lines.map(own) }, { ...view, alarms: [] });
    });
  }

  /** @param {boolean} isPaused */
  pause(isPaused) {
    if (isPaused === this.isPaused || !this.view) return;
    [this.isPaused, this.era] = [isPaused, this.era + 1];
    Object.assign(document.getElementById("pause"), { textContent: isPaused ? "Paused · go live" : "Pause", ariaPressed: String(isPaused) });
    if (!isPaused) {
      [...this.signals.values(), ...this.timing].forEach((figure) => (figure.zoom.chosen = null));
      this.zoom.chosen = null;
      this.show(this.newest);
    }
    this.signals.forEach((_, choice) => this.load(choice));
  }

  /** @param {number} time The charts pause around it. */
  visit(time) {
    if (time > this.view.now) this.pause(false);
    this.pause(true);
    const half = Math.min(5, Number(document.getElementById("span").value)) / 2;
    this.zoom.choose([time - half, time + half]);
  }
}
