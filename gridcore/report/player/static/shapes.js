// Canvas primitives. A `trace` function only adds to the current path. The named symbols are from `report/symbols.py`.

import { style, symbols } from "./theme.js";

const TAU = 2 * Math.PI;
const SHAPE_PATHS = new Map(Object.values(symbols).flatMap(({ shapes }) =>
  shapes.map((shape) => [shape, new Path2D(shape.path)])));

/** Begin a path, call `tracePath` to build it, then fill it, stroke it or both. */
export function drawPath(ctx, { fill, stroke, width = 1, alpha = 1 }, tracePath) {
  ctx.beginPath();
  tracePath();
  ctx.globalAlpha = alpha;
  if (fill) {
    ctx.fillStyle = fill;
    ctx.fill();
  }
  if (stroke) {
    ctx.strokeStyle = stroke;
    ctx.lineWidth = width;
    ctx.stroke();
  }
  ctx.globalAlpha = 1;
}

export function drawSymbol(ctx, name, x, y, radius, colors) {
  ctx.save();
  ctx.transform(radius, 0, 0, radius, x, y);
  for (const shape of symbols[name].shapes) {
    const { fill, stroke, width, alpha } = shape;
    Object.assign(ctx, { fillStyle: colors[fill], strokeStyle: colors[stroke], lineWidth: width, globalAlpha: alpha });
    if (fill) ctx.fill(SHAPE_PATHS.get(shape));
    if (stroke) ctx.stroke(SHAPE_PATHS.get(shape));
  }
  ctx.restore();
}

export function fillCircle(ctx, x, y, radius, color) {
  ctx.fillStyle = color;
  ctx.beginPath();
  ctx.arc(x, y, radius, 0, TAU);
  ctx.fill();
}

export function traceCircle(ctx, x, y, radius) {
  ctx.moveTo(x + radius, y);
  ctx.arc(x, y, radius, 0, TAU);
}

/** Trace two overlapping circles along `angle`. */
export function traceTransformer(ctx, { x, y, angle }, radius) {
  const offset = radius * style.transformer_offset_ratio;
  const [dx, dy] = [Math.cos(angle) * offset, Math.sin(angle) * offset];
  traceCircle(ctx, x - dx, y - dy, radius);
  traceCircle(ctx, x + dx, y + dy, radius);
}

/** Trace the fraction `share` of a disc, clockwise from the top. */
export function traceSector(ctx, x, y, radius, share) {
  if (share > 1 - style.min_sector_share) return traceCircle(ctx, x, y, radius);
  ctx.moveTo(x, y);
  ctx.arc(x, y, radius, -TAU / 4, TAU * (share - 0.25));
  ctx.closePath();
}

/** Trace a triangle that points along `angle` and is inscribed in a circle of `radius`. */
export function traceArrow(ctx, { x, y, angle }, radius) {
  const getCorner = (offset) => [x + Math.cos(angle + offset) * radius, y + Math.sin(angle + offset) * radius];
  ctx.moveTo(...getCorner(0));
  ctx.lineTo(...getCorner(style.arrow_corner_angle));
  ctx.lineTo(...getCorner(-style.arrow_corner_angle));
  ctx.closePath();
}
