// The numbers that the browser derives and formats from a frame's columns, for labels and tooltips.

import { overloadThresholdPct } from "./theme.js";

const [TENTHS, HUNDREDTHS] = [1, 2].map((digits) => new Intl.NumberFormat("en", { maximumFractionDigits: digits }));

export const computeLoadingPct = (edge, flowMw) => (100 * Math.abs(flowMw)) / edge.rating;

/** As `report.formatting.format_loading`: a branch that is just over its rating must not read as 100%. */
export const formatLoading = (pct) =>
  `${pct > overloadThresholdPct && pct < 101 ? Math.max(pct, 100.1).toFixed(1) : pct.toFixed(0)}%`;

export const formatMw = (value) => `${(Math.abs(value) < 1 ? HUNDREDTHS : TENTHS).format(value)} MW`;
