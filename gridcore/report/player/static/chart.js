import { h } from "./dom.js";
import { waitForPaint } from "./utils.js";

/** An Altair chart over time, rendered by Vega. The playhead is a DOM element, so a step does not redraw the chart. */
export class TimelineChart {
  #renderQueue = Promise.resolve();

  /**
   * @param {string} name The key of this chart in `specs` and `titles`.
   * @param {(time: number) => void} onSeek Called with the x value of a click.
   * @param loadSpecs Returns or resolves to `{specs, titles, chartsWithLegend?}`.
   */
  constructor(name, onSeek, loadSpecs = () => import("./specs.js")) {
    Object.assign(this, { name, loadSpecs });
    this.title = h("span");
    this.subtitle = h("small");
    this.canvas = h("div.gc-canvas");
    this.playhead = h("i.gc-playhead", { hidden: "" });
    this.plot = h("div.gc-plot", {}, this.canvas, this.playhead);
    this.legend = h("div.gc-chart-legend", { hidden: "" });
    this.element = h("figure.gc-chart", {}, h("figcaption", {}, this.title, this.subtitle), this.legend, this.plot);
    this.plot.onclick = ({ clientX }) => {
      const { left, width } = this.plot.getBoundingClientRect();
      const x = ((clientX - left) * this.size.width) / width;
      if (this.view) onSeek(this.view.scale("x").invert(x - this.view.origin()[0]));
    };
    this.resizeObserver = new ResizeObserver(([{ contentRect }]) => {
      this.size = contentRect;
      this.#scheduleRender();
    });
    this.resizeObserver.observe(this.plot);
  }

  /** `datasets` holds the rows of each of the specification's named datasets. `mode` is "light" or "dark". */
  loadData(datasets, mode, subtitle = "") {
    this.subtitle.textContent = subtitle;
    if (datasets === this.datasets && mode === this.mode) return;
    Object.assign(this, { datasets, mode });
    this.#scheduleRender();
  }

  movePlayhead(time) {
    const { view, playhead } = this;
    this.time = time;
    playhead.hidden = !view;
    if (!view) return;
    const [left, top] = view.origin();
    playhead.style.height = `${view.height()}px`;
    playhead.style.translate = `${left + Math.min(view.scale("x")(time), view.width())}px ${top}px`;
  }

  destroy() {
    this.datasets = null;
    this.resizeObserver.disconnect();
    this.view?.finalize();
  }

  /** Render after the map has been painted. Requests that arrive in the meantime are coalesced. */
  #scheduleRender() {
    if (this.isRenderPending) return;
    this.isRenderPending = true;
    this.#renderQueue = this.#renderQueue.then(waitForPaint).then(() => this.#renderChart());
  }

  async #renderChart() {
    this.isRenderPending = false;
    if (!this.datasets || !this.size?.height) return;
    // These modules are large, so they are not imported until a map is visible.
    const [{ specs, titles, chartsWithLegend }] = await Promise.all([this.loadSpecs(), import("./vega.js")]);
    const { datasets, mode, size } = this;
    if (!datasets) return;
    this.title.textContent = titles[this.name];
    if (this.renderedMode !== mode) {
      this.renderedMode = mode;
      this.view?.finalize();
      const overrides = { autosize: "fit", width: 300, height: 150, padding: 0, background: null };
      const spec = { ...specs[this.name][mode], ...overrides, datasets: structuredClone(datasets) };
      const options = { renderer: "svg", actions: false, defaultStyle: false, tooltip: { theme: mode } };
      this.view = (await globalThis.vegaEmbed(this.canvas, spec, options)).view;
    }
    // Vega mutates the rows that it receives.
    for (const [name, rows] of Object.entries(datasets)) this.view.data(name, structuredClone(rows));
    await this.view.width(size.width).height(size.height).resize().runAsync();
    if (chartsWithLegend?.includes(this.name)) this.#renderLegend();
    this.movePlayhead(this.time);
  }

  /** Render the legend in HTML. Vega's does not shrink to the available width, or reflow when its labels change. */
  #renderLegend() {
    const colorScale = this.view.scale("color");
    const createEntry = (name) => h("span", { title: name, style: `--run: ${colorScale(name)}` }, name);
    this.legend.replaceChildren(...colorScale.domain().map(createEntry));
    this.legend.hidden = false;
  }
}
