import { h } from "./dom.js";
import { MapLayout } from "./layout.js";
import { RasterCache } from "./raster-cache.js";
import { drawHover, drawMap } from "./renderer.js";
import { style } from "./theme.js";
import { createTooltip } from "./tooltip.js";
import "./vis-network.js";

const MAX_RIPPLES = 5;
/** Above this many visible branches, summed over the panes, gestures move a cached raster. */
const MAX_UNCACHED_BRANCHES = 600;
/** A grid with more buses opens zoomed in on the incident, whatever the size of the pane. */
const MAX_OVERVIEW_BUSES = 1000;
const MAX_ARIA_HIGHLIGHTS = 10;

const isSameRef = (a, b) => a?.table === b?.table && a?.index === b?.index;

/** Return the tooltip's offset on one axis: after `pointer` if it fits in `paneLength`, otherwise before. */
const placeTooltip = (pointer, length, paneLength) =>
  pointer + length + 16 < paneLength ? pointer + 14 : Math.max(pointer - length - 14, 0);

/**
 * One interactive map.
 *
 * vis-network provides the canvas and the pan, zoom and click gestures, and holds no nodes or edges. `drawMap` runs in
 * its `afterDrawing` hook, and `MapLayout.pickElement` does the picking.
 */
export class GridMap {
  /** The `RenderState` on display. */
  state = null;
  rasterCache = new RasterCache(() => this.vis.redraw());

  /** `onClick` receives the clicked `MapElement`, or a falsy value if the click selected none. */
  constructor(network, camera, onClick) {
    this.camera = camera;
    this.layout = new MapLayout(network);
    this.surface = h("div.gc-surface");
    this.tooltip = h("div.gc-tip", { hidden: "" });
    this.element = h("div.gc-map", { role: "img" }, this.surface, this.tooltip);
    this.vis = new globalThis.vis.Network(this.surface, {}, network.options);
    this.vis.on("afterDrawing", (ctx) => this.#drawCanvas(ctx));
    this.vis.on("zoom", () => this.#updateCamera());
    this.vis.on("dragging", () => {
      this.#updateHover();
      // vis-network emits the event before it moves the view.
      queueMicrotask(() => this.#updateCamera());
    });
    this.vis.on("click", ({ pointer }) => {
      // vis-network rounds the pointer position differently, and a click must select what the tooltip names.
      const ref = this.hoveredRef ?? (this.state && this.layout.pickElement(pointer.DOM.x, pointer.DOM.y));
      onClick(ref && this.layout.getMapElement(ref));
    });
    this.surface.onpointermove = (event) => {
      if (!event.buttons) this.#updateHover({ x: event.offsetX, y: event.offsetY });
    };
    this.surface.onpointerleave = () => this.#updateHover();
    this.element.addEventListener("wheel", (event) => this.#shouldScrollPage(event) && event.stopPropagation(), true);
    this.resizeObserver = new ResizeObserver(([{ contentRect }]) => this.#resizeCanvas(contentRect));
    this.resizeObserver.observe(this.element);
    camera.maps.add(this);
  }

  /** Draw `{frame, bands, colors, largeText, highlights}` if it has changed. A highlight is `[kind, id, label]`. */
  showFrame({ highlights, ...state }) {
    const { layout } = this;
    state.highlightKey = JSON.stringify(highlights);
    if (Object.keys(state).every((name) => state[name] === this.state?.[name])) return;
    this.rasterCache.invalidate();
    const refs = highlights.map((highlight) => ({ ...layout.findElement(highlight), label: highlight[2] }));
    layout.radii = state.frame.radius;
    this.state = { ...state, layout, highlights: refs.filter((ref) => ref.table) };
    const names = highlights.slice(0, MAX_ARIA_HIGHLIGHTS).map(([kind, id]) => `${kind} ${id}`).join(", ");
    this.element.ariaLabel = `Map of the grid${names && `. Marked: ${names}`}`;
    if (!this.width) return;
    this.vis.redraw();
    this.#updateHover(this.pointer);
  }

  applyCamera() {
    if (!this.width) return;
    const { center, fitScale, stretch } = this.layout;
    const { x, y } = this.camera.position ?? center;
    this.vis.moveTo({ position: { x: x * stretch, y }, scale: fitScale * this.camera.zoom });
  }

  zoomToBuses(buses) {
    if (buses.length) this.camera.setView(this.layout.computeCloseUp(buses));
  }

  /** Zoom to `buses` if the whole grid would be illegible. This is deferred until the map has a size. */
  setInitialView(buses) {
    this.pendingInitialBuses = this.width ? null : buses;
    if (!this.width) return;
    const hasDetail = this.layout.computeSymbolSize(1) >= style.min_detail_size;
    if (!hasDetail || this.layout.nodes.length > MAX_OVERVIEW_BUSES) this.zoomToBuses(buses);
  }

  /** Move the camera to `elements` if the symbols are too small for detail, or if none of them is visible. */
  revealElements(elements) {
    const { layout } = this;
    const refs = this.#findElements(elements);
    if (!refs.length) return;
    if (layout.symbolSize < style.min_detail_size) {
      return this.zoomToBuses(refs.flatMap((ref) => layout.getElementBuses(ref)));
    }
    if (refs.map((ref) => layout.getElementPoint(ref)).some(({ x, y }) => layout.isPointVisible(x, y, 0))) return;
    this.camera.setView({ position: layout.computeBounds(layout.getElementBuses(refs[0])).center });
  }

  /** Replace the ripple animations with one at each of `elements`. They run in CSS, so the canvas is not redrawn. */
  showRipples(elements) {
    for (const ripple of this.element.querySelectorAll(".gc-ripple")) ripple.remove();
    if (!this.width) return;
    for (const ref of this.#findElements(elements.slice(0, MAX_RIPPLES))) {
      const { x, y } = this.layout.getElementPoint(ref);
      const ripple = h("i.gc-ripple", { style: `left: ${x}px; top: ${y}px`, onanimationend: () => ripple.remove() });
      this.element.append(ripple);
    }
  }

  /** Return a point in viewport coordinates at which a click selects `element`. */
  locateElement(element) {
    const { layout } = this;
    const ref = layout.findElement(element);
    const points = [0.5, 0.4, 0.6, 0.3, 0.7].map((fraction) => layout.getElementPoint(ref, fraction));
    const picksElement = ({ x, y }) => isSameRef(layout.pickElement(Math.floor(x), Math.floor(y)), ref);
    const { x, y } = points.find(picksElement) ?? points[0];
    const { left, top } = this.element.getBoundingClientRect();
    return { x: left + x, y: top + y };
  }

  destroy() {
    this.camera.maps.delete(this);
    this.rasterCache.invalidate();
    this.resizeObserver.disconnect();
    this.vis.destroy();
  }

  #findElements(elements) {
    return elements.map((element) => this.layout.findElement(element)).filter(Boolean);
  }

  #resizeCanvas({ width, height }) {
    Object.assign(this, { width, height });
    if (!width) return;
    this.layout.fitToCanvas(width, height);
    this.rasterCache.invalidate();
    // vis-network reads its new size only when it draws. That image is discarded, so the map is omitted from it.
    const { state } = this;
    this.state = null;
    this.vis.redraw();
    if (this.pendingInitialBuses) this.setInitialView(this.pendingInitialBuses);
    this.applyCamera();
    this.state = state;
    this.vis.redraw();
  }

  /** Without Ctrl, the wheel scrolls the page if the map is fully zoomed out, or is unfocused in a document. */
  #shouldScrollPage({ deltaY, ctrlKey }) {
    const isUnfocusedInDocument = this.element.closest(".gc-in-document:not(:focus-within)");
    return !ctrlKey && (isUnfocusedInDocument || (deltaY > 0 && this.camera.zoom < 1.01));
  }

  /** Copy this map's view to the camera, and so to the other maps. */
  #updateCamera() {
    const { x, y } = this.vis.getViewPosition();
    const { fitScale, stretch } = this.layout;
    this.camera.setView({ position: { x: x / stretch, y }, zoom: this.vis.getScale() / fitScale }, this);
  }

  #drawCanvas(ctx) {
    if (!this.state || !this.width) return;
    const view = { ...this.vis.getViewPosition(), scale: this.vis.getScale() };
    this.layout.projectBuses(view);
    const pixelRatio = ctx.canvas.width / this.width;
    ctx.save();
    ctx.setTransform(pixelRatio, 0, 0, pixelRatio, 0, 0);
    if (!this.rasterCache.drawImage(ctx, view, this.width, this.height)) {
      this.rasterCache.invalidate();
      const branchCount = drawMap(ctx, this.state) * this.camera.maps.size;
      if (branchCount > MAX_UNCACHED_BRANCHES) this.rasterCache.storeImage(ctx.canvas, view);
    }
    if (this.hoveredRef) drawHover(ctx, this.state, this.hoveredRef);
    ctx.restore();
    this.element.dataset.zoom = this.camera.zoom.toFixed(2);
  }

  /** Show the halo and tooltip of the element under `pointer`. Without a `pointer`, hide them. */
  #updateHover(pointer) {
    const { tooltip } = this;
    const ref = pointer && this.state ? this.layout.pickElement(pointer.x, pointer.y) : undefined;
    const hasChanged = !isSameRef(ref, this.hoveredRef);
    Object.assign(this, { pointer, hoveredRef: ref });
    tooltip.hidden = !ref;
    this.surface.style.cursor = ref ? "pointer" : "";
    if (hasChanged) this.vis.redraw();
    if (!ref) return;
    tooltip.replaceChildren(...createTooltip(ref, this.layout, this.state.frame));
    tooltip.style.left = `${placeTooltip(pointer.x, tooltip.offsetWidth, this.width)}px`;
    tooltip.style.top = `${placeTooltip(pointer.y, tooltip.offsetHeight, this.height)}px`;
  }
}
