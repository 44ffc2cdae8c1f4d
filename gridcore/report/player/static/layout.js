/**
 * Map geometry and picking. `report/figures/canvas.py` computes the same geometry for the exported figures.
 *
 * @typedef {[kind: "line" | "bus" | "gen", id: number]} MapElement
 * @typedef {{table: "nodes" | "edges" | "units", index: number}} ElementRef
 */

import { style } from "./theme.js";
import { clamp } from "./utils.js";

const EDGE_PICK_DISTANCE = 7;
const BUS_PICK_MARGIN = 2;
const UNIT_PICK_MARGIN = 1.5;
/** Subtracted from the pick scores of buses and units, so that they outrank the branches that end at them. */
const NODE_PICK_PRIORITY = 9;
const MIN_MAP_PIXELS = 10;
const TABLES_BY_KIND = { bus: "nodes", gen: "units", line: "edges" };

/** The projection of a network onto one canvas. Positions are in CSS pixels, unless stated otherwise. */
export class MapLayout {
  /** The bus radii at symbol size 1, from the displayed frame. */
  radii = null;

  constructor({ nodes, edges, units, medianEdgeLength }) {
    Object.assign(this, { nodes, edges, units, medianEdgeLength });
    Object.assign(this, this.computeBounds([...nodes.keys()]));
    this.x = new Float32Array(nodes.length);
    this.y = new Float32Array(nodes.length);
    this.indices = new Map([nodes, edges, units].flatMap((table) =>
      table.map(({ kind = "bus", label }, index) => [`${kind} ${label}`, index])));
  }

  /** Return the `center` and `span` of the bounding box of `buses`, in node coordinates. */
  computeBounds(buses) {
    const computeRange = (axis) => buses.reduce(
      ([min, max], bus) => [Math.min(min, this.nodes[bus][axis]), Math.max(max, this.nodes[bus][axis])],
      [Infinity, -Infinity],
    );
    const [[left, right], [top, bottom]] = [computeRange("x"), computeRange("y")];
    const center = { x: (left + right) / 2, y: (top + bottom) / 2 };
    return { center, span: { x: right - left || 1, y: bottom - top || 1 } };
  }

  /** Compute the horizontal `stretch` and the `fitScale` at which the whole grid fills a canvas. */
  fitToCanvas(width, height) {
    const subtractMargins = (length) =>
      Math.max(length - 2 * style.margin_ratio * Math.sqrt(width * height), MIN_MAP_PIXELS);
    const [scaleX, scaleY] = [subtractMargins(width) / this.span.x, subtractMargins(height) / this.span.y];
    this.stretch = clamp(scaleX / scaleY, ...style.stretch_range);
    Object.assign(this, { width, height, fitScale: Math.min(scaleX / this.stretch, scaleY) });
    /** The zoom at which the symbol size is 1. */
    this.referenceZoom = style.reference_length / (this.medianEdgeLength * this.fitScale * Math.sqrt(this.stretch));
  }

  computeSymbolSize(zoom) {
    return clamp((zoom / this.referenceZoom) ** style.zoom_exponent, style.min_size, style.max_size);
  }

  /** Return the camera `position` and `zoom` that show `buses` with a margin of one median branch length. */
  computeCloseUp(buses) {
    const { center, span } = this.computeBounds(buses);
    const viewSpan = { x: this.width / this.fitScale / this.stretch, y: this.height / this.fitScale };
    const zooms = ["x", "y"].map((axis) => viewSpan[axis] / (span[axis] + 2 * this.medianEdgeLength));
    const zoom = Math.min(...zooms, style.close_up_zoom_factor * Math.max(this.referenceZoom, 1));
    if (zoom < style.min_close_up_zoom) return { position: null, zoom: 1 };
    // Near the grid's boundary, shift the view inward so that it does not show empty space.
    const clampCenter = (axis) => {
      const maxOffset = Math.max((this.span[axis] - viewSpan[axis] / zoom) / 2 + this.medianEdgeLength, 0);
      return clamp(center[axis], this.center[axis] - maxOffset, this.center[axis] + maxOffset);
    };
    return { position: { x: clampCenter("x"), y: clampCenter("y") }, zoom };
  }

  /** Update `x`, `y` and `symbolSize` for a view. `x` and `y` are its centre, in stretched node coordinates. */
  projectBuses({ x, y, scale }) {
    this.nodes.forEach((node, bus) => {
      this.x[bus] = (node.x * this.stretch - x) * scale + this.width / 2;
      this.y[bus] = (node.y - y) * scale + this.height / 2;
    });
    this.symbolSize = this.computeSymbolSize(scale / this.fitScale);
  }

  getBusRadius(bus) {
    return this.radii[bus] * this.symbolSize;
  }

  isPointVisible(x, y, margin = style.cull_margin) {
    return x > -margin && y > -margin && x < this.width + margin && y < this.height + margin;
  }

  isEdgeVisible({ from, to }) {
    const { x, y, width, height } = this;
    return !(
      Math.max(x[from], x[to]) < 0 || Math.min(x[from], x[to]) > width ||
      Math.max(y[from], y[to]) < 0 || Math.min(y[from], y[to]) > height
    );
  }

  /** Return the point at `fraction` of a branch's curve, with the `angle` and `length` of its chord. */
  getEdgePoint({ from, to, lane }, fraction = 0.5) {
    const [dx, dy] = [this.x[to] - this.x[from], this.y[to] - this.y[from]];
    const length = Math.hypot(dx, dy);
    const offset = (4 * fraction * (1 - fraction) * lane * style.lane_width * this.symbolSize) / (length || 1);
    const [x, y] = [this.x[from] + dx * fraction - dy * offset, this.y[from] + dy * fraction + dx * offset];
    return { x, y, length, angle: Math.atan2(dy, dx) };
  }

  /** Add a branch to the current path of `ctx`. */
  traceEdge(ctx, edge) {
    const { x, y } = this;
    const { from, to } = edge;
    ctx.moveTo(x[from], y[from]);
    if (!edge.lane) return ctx.lineTo(x[to], y[to]);
    const midpoint = this.getEdgePoint(edge);
    const control = [2 * midpoint.x - (x[from] + x[to]) / 2, 2 * midpoint.y - (y[from] + y[to]) / 2];
    ctx.quadraticCurveTo(...control, x[to], y[to]);
  }

  /** Return the point `gap` pixels outside a bus's circle. `angle` is in node coordinates, before the stretch. */
  offsetFromBus(bus, angle, gap) {
    const [dx, dy] = [Math.cos(angle) * this.stretch, Math.sin(angle)];
    const distance = (this.getBusRadius(bus) + gap) / Math.hypot(dx, dy);
    return { x: this.x[bus] + dx * distance, y: this.y[bus] + dy * distance };
  }

  getUnitSquare(index) {
    const { bus, angle, ordinal } = this.units[index];
    const halfSide = style.unit_half_side * this.symbolSize;
    const { x, y } = this.offsetFromBus(bus, angle, halfSide * (style.unit_offset + style.unit_pitch * ordinal));
    return { x, y, halfSide };
  }

  /** @returns {ElementRef | undefined} The reference to a `MapElement`, if the network has it. */
  findElement([kind, id]) {
    const index = this.indices.get(`${kind} ${id}`);
    return index === undefined ? undefined : { table: TABLES_BY_KIND[kind], index };
  }

  /** @returns {MapElement | undefined} Undefined for the kinds that cannot be selected, such as transformers. */
  getMapElement({ table, index }) {
    const { kind = "bus", label } = this[table][index];
    return kind in TABLES_BY_KIND ? [kind, Number(label)] : undefined;
  }

  getElementBuses({ table, index }) {
    if (table === "edges") return [this.edges[index].from, this.edges[index].to];
    return [table === "units" ? this.units[index].bus : index];
  }

  getElementPoint({ table, index }, fraction = 0.5) {
    if (table === "edges") return this.getEdgePoint(this.edges[index], fraction);
    return table === "units" ? this.getUnitSquare(index) : { x: this.x[index], y: this.y[index] };
  }

  /** @returns {ElementRef | undefined} The element under the pointer, by a linear scan of all elements. */
  pickElement(pointerX, pointerY) {
    let [bestRef, bestScore] = [undefined, EDGE_PICK_DISTANCE];
    const addCandidate = (table, index, score) => {
      if (score < bestScore) [bestRef, bestScore] = [{ table, index }, score];
    };
    this.nodes.forEach((_, index) => {
      const distance = Math.hypot(pointerX - this.x[index], pointerY - this.y[index]);
      const radius = this.getBusRadius(index);
      if (distance < radius + BUS_PICK_MARGIN) addCandidate("nodes", index, distance / radius - NODE_PICK_PRIORITY);
    });
    this.units.forEach((_, index) => {
      const { x, y, halfSide } = this.getUnitSquare(index);
      const distance = Math.max(Math.abs(pointerX - x), Math.abs(pointerY - y));
      if (distance < halfSide + UNIT_PICK_MARGIN) {
        addCandidate("units", index, distance / halfSide - NODE_PICK_PRIORITY);
      }
    });
    this.edges.forEach((edge, index) => {
      const [x, y] = [this.x[edge.from], this.y[edge.from]];
      const [dx, dy] = [this.x[edge.to] - x, this.y[edge.to] - y];
      const fraction = clamp(((pointerX - x) * dx + (pointerY - y) * dy) / (dx * dx + dy * dy || 1), 0, 1);
      const nearest = this.getEdgePoint(edge, fraction);
      addCandidate("edges", index, Math.hypot(pointerX - nearest.x, pointerY - nearest.y));
    });
    return bestRef;
  }
}
