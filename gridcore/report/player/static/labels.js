// Text on the map. Labels are placed in order of priority, and one that would overlap an earlier one is omitted.

import { computeLoadingPct, formatLoading } from "./formatting.js";
import { drawPath } from "./shapes.js";
import { BranchStatus, font, style } from "./theme.js";
import { clamp } from "./utils.js";

/** A pane lower than `height` pixels has fewer and smaller labels. */
const COMPACT_PANE = { height: 280, fontSize: 10, maxOverloadLabels: 3 };
const LARGE_TEXT_SCALE = 1.25;
/** The gap from the centre of a highlighted bus or unit to its label, at symbol size 1. */
const NODE_LABEL_GAP = 14;

/**
 * Draw the labels of highlights, then those of the worst overloads, then the bus ids.
 * @param {number[]} edges The indices of the visible branches.
 * @param {number[]} buses The indices of the visible buses.
 * @param {number[][]} occupiedBoxes `[centerX, centerY, width, height]` of each area to avoid. Labels are appended.
 */
export function drawLabels(ctx, { layout, frame, bands, colors, highlights, largeText }, edges, buses, occupiedBoxes) {
  const isCompact = layout.height < COMPACT_PANE.height;
  const fontSize = (isCompact ? COMPACT_PANE.fontSize : style.label_font_size) * (largeText ? LARGE_TEXT_SCALE : 1);
  const reserveBox = (x, y, width, height) => {
    const overlaps = ([otherX, otherY, otherWidth, otherHeight]) =>
      Math.abs(otherX - x) < (otherWidth + width) / 2 && Math.abs(otherY - y) < (otherHeight + height) / 2;
    return !occupiedBoxes.some(overlaps) && occupiedBoxes.push([x, y, width, height]);
  };
  const drawLabel = (text, anchor, fill) => {
    if (!layout.isPointVisible(anchor.x, anchor.y, 0)) return;
    const [width, height] = [ctx.measureText(text).width + style.label_padding[0], fontSize + style.label_padding[1]];
    const center = listLabelCenters(layout, anchor, width, height).find(([x, y]) => reserveBox(x, y, width, height));
    if (!center) return;
    const [x, y] = center;
    drawPath(ctx, { fill }, () => ctx.roundRect(x - width / 2, y - height / 2, width, height, style.label_radius));
    ctx.fillStyle = colors.background;
    ctx.fillText(text, x, y + 0.5);
  };

  Object.assign(ctx, { textAlign: "center", textBaseline: "middle", font: `600 ${fontSize}px ${font}` });
  for (const { label, ...ref } of highlights) if (label) drawLabel(label, layout.getElementPoint(ref), colors.accent);
  const worstOverloads = edges
    .filter((index) => frame.status[index] === BranchStatus.CLOSED && bands[frame.band[index]].isOverload)
    .map((index) => [index, computeLoadingPct(layout.edges[index], frame.flow[index])])
    .sort((a, b) => b[1] - a[1])
    .slice(0, isCompact ? COMPACT_PANE.maxOverloadLabels : style.max_overload_labels);
  for (const [index, pct] of worstOverloads) {
    drawLabel(formatLoading(pct), layout.getEdgePoint(layout.edges[index]), colors.loading[frame.band[index]]);
  }

  if (layout.symbolSize < style.min_bus_id_size || buses.length > style.max_bus_ids) return;
  Object.assign(ctx, { font: `${style.bus_id_font_size}px ${font}`, fillStyle: colors.muted });
  for (const bus of buses) {
    const { label, labelAngle, isProtected } = layout.nodes[bus];
    const digitGap = style.bus_id_digit_gap * Math.abs(Math.cos(labelAngle)) * (label.length - 1);
    const gap = (isProtected ? style.protected_bus_id_gap : style.bus_id_gap) + digitGap;
    const { x, y } = layout.offsetFromBus(bus, labelAngle, gap);
    if (reserveBox(x, y, style.digit_box[0] * label.length, style.digit_box[1])) ctx.fillText(label, x, y);
  }
}

/** Return the candidate centres of a label around `anchor`, in order of preference, clamped to the pane. */
function listLabelCenters(layout, anchor, width, height) {
  const normalAngle = (((anchor.angle ?? 0) + Math.PI) % Math.PI) - Math.PI / 2;
  const gap = (anchor.length ? style.label_gap : NODE_LABEL_GAP) * layout.symbolSize;
  return style.label_angles.map((angle) => {
    const [dx, dy] = [Math.cos(normalAngle + angle), Math.sin(normalAngle + angle)];
    const distance = (Math.abs(dx) * width + Math.abs(dy) * height) / 2 + gap;
    return [
      clamp(anchor.x + dx * distance, width / 2, layout.width - width / 2),
      clamp(anchor.y + dy * distance, height / 2, layout.height - height / 2),
    ];
  });
}
