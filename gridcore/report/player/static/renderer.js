/**
 * Draws one frame on one canvas. `report/figures/templates/map.svg` draws the same layers with the same `style`.
 *
 * The parameters `edges` and `buses` hold the indices of the visible branches and buses.
 *
 * @typedef {{layout, frame, bands, colors, highlights, largeText}} RenderState
 */

import { drawLabels } from "./labels.js";
import { drawPath, drawSymbol, fillCircle, traceArrow, traceCircle, traceSector, traceTransformer } from "./shapes.js";
import { BranchStatus, style } from "./theme.js";

const { CLOSED, FAULTED, TRIPPED, OPENED, OUT_OF_SERVICE } = BranchStatus;
const BADGE_SYMBOLS = { [FAULTED]: "faulted", [TRIPPED]: "tripped", [OPENED]: "opened" };
const HIGHLIGHT_ALPHA = 0.42;
const HOVER_ALPHA = 0.25;
/** A smaller bus is drawn as a square, or omitted if it has no load. */
const MIN_CIRCLE_RADIUS = 1.6;

/** Draw a `RenderState`, and return the number of visible branches. */
export function drawMap(ctx, state) {
  const { layout } = state;
  const edges = [...layout.edges.keys()].filter((index) => layout.isEdgeVisible(layout.edges[index]));
  const buses = [...layout.nodes.keys()].filter((bus) => layout.isPointVisible(layout.x[bus], layout.y[bus]));
  Object.assign(ctx, { lineCap: "round", lineJoin: "round" });
  if (state.frame.island) drawIslands(ctx, state, edges, buses);
  if (state.frame.unserved) drawLossGlows(ctx, state, buses);
  drawHalos(ctx, state, state.highlights, HIGHLIGHT_ALPHA);
  drawBranches(ctx, state, edges);
  drawUnits(ctx, state);
  drawBuses(ctx, state, buses);
  const badgeBoxes = drawBadges(ctx, state, edges);
  drawLabels(ctx, state, edges, buses, badgeBoxes);
  return edges.length;
}

/** Draw the halo of the hovered element behind the contents of the canvas. */
export function drawHover(ctx, state, ref) {
  Object.assign(ctx, { lineCap: "round", globalCompositeOperation: "destination-over" });
  drawHalos(ctx, state, [ref], HOVER_ALPHA);
}

function drawIslands(ctx, { layout, frame, colors }, edges, buses) {
  const { x, y, symbolSize } = layout;
  drawPath(ctx, { stroke: colors.island, width: style.island_width * symbolSize, alpha: style.island_alpha }, () => {
    for (const index of edges) {
      const edge = layout.edges[index];
      if (frame.island[edge.from] && frame.status[index] === CLOSED) layout.traceEdge(ctx, edge);
    }
    for (const bus of buses.filter((index) => frame.island[index])) {
      ctx.moveTo(x[bus], y[bus]);
      ctx.lineTo(x[bus] + 0.1, y[bus]);
    }
  });
}

function drawLossGlows(ctx, { layout, frame, colors }, buses) {
  for (const bus of buses) {
    const share = frame.unserved[bus] / frame.load[bus];
    // The share is NaN for a bus without load.
    if (!(share > style.min_glow_share)) continue;
    ctx.globalAlpha = style.glow_alpha[0] + style.glow_alpha[1] * share;
    const width = style.glow_width[0] + style.glow_width[1] * layout.symbolSize * Math.sqrt(share);
    fillCircle(ctx, layout.x[bus], layout.y[bus], layout.getBusRadius(bus) + width, colors.bad);
  }
  ctx.globalAlpha = 1;
}

function drawHalos(ctx, { layout, colors }, refs, alpha) {
  const haloSize = Math.max(layout.symbolSize, 0.7);
  drawPath(ctx, { stroke: colors.accent, width: 12 * haloSize, alpha }, () => {
    for (const { table, index } of refs) if (table === "edges") layout.traceEdge(ctx, layout.edges[index]);
  });
  const padding = refs.length > 30 ? 3 * layout.symbolSize : 6 * haloSize;
  for (const ref of refs.filter(({ table }) => table !== "edges")) {
    const { x, y, halfSide } = layout.getElementPoint(ref);
    const radius = (halfSide ?? layout.getBusRadius(ref.index)) + padding;
    drawPath(ctx, { fill: colors.accent, alpha }, () => traceCircle(ctx, x, y, radius));
  }
}

function drawBranches(ctx, { layout, frame, bands, colors }, edges) {
  const { symbolSize } = layout;
  const edgesByBand = bands.map(() => []);
  const [openEdges, outOfServiceEdges] = [[], []];
  for (const index of edges) {
    if (frame.status[index] === CLOSED) edgesByBand[frame.band[index]].push(index);
    else (frame.status[index] === OUT_OF_SERVICE ? outOfServiceEdges : openEdges).push(index);
  }
  // One path per branch: a software rasterizer is far slower on one large, self-intersecting path.
  const strokeEdges = (indices, color, width, alpha = 1) => {
    Object.assign(ctx, { strokeStyle: color, lineWidth: width, globalAlpha: alpha });
    for (const index of indices) {
      ctx.beginPath();
      layout.traceEdge(ctx, layout.edges[index]);
      ctx.stroke();
    }
    ctx.globalAlpha = 1;
  };

  ctx.lineCap = "butt";
  ctx.setLineDash(style.dash_pattern);
  strokeEdges(outOfServiceEdges, colors.border, style.out_of_service_width);
  strokeEdges(openEdges, colors.open_line, style.open_branch_width);
  ctx.setLineDash([]);

  bands.forEach((band, bandIndex) => {
    const [indices, color] = [edgesByBand[bandIndex], colors[band.scale][band.colorIndex]];
    const width = band.width * Math.max(symbolSize, band.isOverload ? style.min_overload_size : style.min_branch_size);
    if (band.isOverload) strokeEdges(indices, color, width * style.overload_halo_ratio, style.overload_halo_alpha);
    strokeEdges(indices, color, width);
    if (symbolSize < style.min_detail_size) return;
    for (const index of indices) {
      const edge = layout.edges[index];
      if (edge.kind === "transformer") {
        drawPath(ctx, { fill: colors.background, stroke: color, width: style.transformer_stroke_width }, () =>
          traceTransformer(ctx, layout.getEdgePoint(edge), style.transformer_radius * symbolSize));
      } else if (frame.flow?.[index] && (band.isOverload || symbolSize >= style.max_size)) {
        const midpoint = layout.getEdgePoint(edge);
        if (midpoint.length <= style.min_arrow_branch_length) continue;
        if (frame.flow[index] < 0) midpoint.angle += Math.PI;
        drawPath(ctx, { fill: color }, () => traceArrow(ctx, midpoint, width + style.arrow_padding));
      }
    }
  });
  ctx.lineCap = "round";
}

function drawUnits(ctx, { layout, frame, colors }) {
  Object.assign(ctx, { fillStyle: colors.generator, strokeStyle: colors.generator, lineWidth: 1 });
  layout.units.forEach((_, index) => {
    const { x, y, halfSide } = layout.getUnitSquare(index);
    if (!layout.isPointVisible(x, y)) return;
    if (frame.output[index] > 0) ctx.fillRect(x - halfSide, y - halfSide, 2 * halfSide, 2 * halfSide);
    else if (layout.symbolSize >= style.min_detail_size) {
      const innerHalfSide = halfSide - style.offline_unit_inset;
      ctx.globalAlpha = style.offline_unit_alpha;
      ctx.strokeRect(x - innerHalfSide, y - innerHalfSide, 2 * innerHalfSide, 2 * innerHalfSide);
      ctx.globalAlpha = 1;
    }
  });
}

function drawBuses(ctx, { layout, frame, colors }, buses) {
  const { symbolSize } = layout;
  for (const bus of buses) {
    const [x, y, radius] = [layout.x[bus], layout.y[bus], layout.getBusRadius(bus)];
    const hasLoad = frame.load[bus] > 0;
    const share = frame.unserved ? frame.unserved[bus] / frame.load[bus] : 0;
    const outlineColor = share > style.blackout_share ? colors.bad : colors.bus;
    if (radius < MIN_CIRCLE_RADIUS) {
      ctx.fillStyle = outlineColor;
      if (hasLoad) ctx.fillRect(x - radius, y - radius, 2 * radius, 2 * radius);
    } else {
      // Two filled circles are much cheaper than one stroked circle.
      const halfOutline = hasLoad ? Math.min(symbolSize, style.max_bus_outline_width) / 2 : 0;
      fillCircle(ctx, x, y, radius + halfOutline, outlineColor);
      if (hasLoad) fillCircle(ctx, x, y, radius - halfOutline, colors.served);
      if (share > style.min_sector_share) {
        drawPath(ctx, { fill: colors.unserved }, () => traceSector(ctx, x, y, radius - style.sector_inset, share));
      }
    }
    if (layout.nodes[bus].isProtected) {
      const width = style.ring_width * Math.max(symbolSize, style.min_ring_size);
      const ringRadius = radius + style.ring_gap[0] + style.ring_gap[1] * symbolSize;
      drawPath(ctx, { stroke: colors.protected, width }, () => traceCircle(ctx, x, y, ringRadius));
    }
  }
}

/** Draw the status symbol of each open branch, and return their bounding boxes for `drawLabels`. */
function drawBadges(ctx, { layout, frame, colors }, edges) {
  return edges.filter((index) => BADGE_SYMBOLS[frame.status[index]]).map((index) => {
    const { x, y } = layout.getEdgePoint(layout.edges[index]);
    const minSize = frame.status[index] === FAULTED ? style.min_fault_badge_size : style.min_badge_size;
    const radius = style.badge_radius * Math.max(layout.symbolSize, minSize);
    drawSymbol(ctx, BADGE_SYMBOLS[frame.status[index]], x, y, radius, colors);
    return [x, y, 2 * radius, 2 * radius];
  });
}
