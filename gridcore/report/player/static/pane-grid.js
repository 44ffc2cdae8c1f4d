// The map panes with their shared camera, legend and zoom buttons. Without a clock, this is the static map.

import { MapCamera } from "./camera.js";
import { createIconButton, h } from "./dom.js";
import { createLegend } from "./legend.js";
import { RunPane } from "./pane.js";

const ZOOM_STEP = 1.5;

export class PaneGrid {
  camera = new MapCamera();
  panes = [];

  /** `handlers` are those of `RunPane`, each with the pane's index as an additional first argument. */
  constructor(handlers) {
    this.handlers = handlers;
    this.container = h("div.gc-panes");
    this.legend = h("div.gc-legend");
    this.element = h("div.gc-pane-grid", {}, this.container, this.legend);
    this.incidentButton = createIconButton("target", "Zoom to the incident", () =>
      this.panes[0].map.zoomToBuses(this.affectedBuses));
    this.zoomButtons = h(
      "div.gc-zoom", {},
      createIconButton("plus", "Zoom in", () => this.camera.zoomBy(ZOOM_STEP)),
      createIconButton("minus", "Zoom out", () => this.camera.zoomBy(1 / ZOOM_STEP)),
      createIconButton("fit", "Show the whole grid", () => this.camera.resetView()),
      this.incidentButton,
    );
  }

  /** Show one pane per run. `isNewPlayback` is false if the runs only extend the ones already loaded. */
  loadRuns({ network, runs, shared }, colors, isNewPlayback) {
    const { legend, affectedBuses, names, colorIndices } = shared;
    if (network !== this.network) {
      this.destroy();
      this.camera.resetView();
    }
    Object.assign(this, { network, colors, affectedBuses, bands: legend.bands });
    this.incidentButton.hidden = !affectedBuses.length;
    this.#truncatePanes(runs.length);
    while (this.panes.length < runs.length) this.#addPane(this.panes.length);
    this.panes.forEach((pane, index) => pane.loadRun(runs[index], names?.[index], colorIndices?.[index]));
    if (isNewPlayback) this.panes[0].map.setInitialView(affectedBuses);
    const legendKey = JSON.stringify([legend, colors]);
    if (legendKey !== this.legendKey) this.legend.replaceChildren(...createLegend(legend, colors), this.zoomButtons);
    this.legendKey = legendKey;
  }

  /** Show `moment` in every pane, each with the highlights that `getHighlights(paneIndex)` returns. */
  showMoment(moment, getHighlights, { steppedForward = false, largeText = false } = {}) {
    const { bands, colors } = this;
    this.panes.forEach((pane, index) =>
      pane.showMoment(moment, { bands, colors, largeText, highlights: getHighlights(index) }, steppedForward));
  }

  destroy() {
    this.#truncatePanes(0);
  }

  #addPane(index) {
    const handlers = Object.entries(this.handlers).map(([name, handler]) => [name, handler.bind(null, index)]);
    const pane = new RunPane(this.network, this.camera, Object.fromEntries(handlers));
    this.panes.push(pane);
    this.container.append(pane.element);
  }

  #truncatePanes(count) {
    for (const pane of this.panes.splice(count)) {
      pane.map.destroy();
      pane.element.remove();
    }
  }
}
