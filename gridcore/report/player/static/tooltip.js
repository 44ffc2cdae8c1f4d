// The map's tooltips. Each `describe` function returns a title, then `[name, value]` rows; falsy rows are omitted.

import { h } from "./dom.js";
import { computeLoadingPct, formatLoading, formatMw } from "./formatting.js";
import { BranchStatus } from "./theme.js";

/** Indexed by `BranchStatus`. */
const STATUS_LABELS = ["", "Faulted", "Tripped by its relay", "Opened by the operator", "Out of service"];
const KIND_LABELS = {
  line: "Line",
  transformer: "Transformer",
  impedance: "Impedance",
  gen: "Generator",
  slack: "Slack unit",
  fixed: "Fixed unit",
};

export function createTooltip({ table, index }, layout, frame) {
  const describeElement = { edges: describeBranch, nodes: describeBus, units: describeUnit }[table];
  const [title, ...rows] = describeElement(index, layout, frame);
  const createRow = ([name, value]) => h("div", {}, h("span", {}, name), h("b", {}, value));
  return [h("strong", {}, title), ...rows.filter(Boolean).map(createRow)];
}

function describeBranch(index, { edges, nodes }, frame) {
  const [edge, status, flowMw] = [edges[index], frame.status[index], frame.flow?.[index]];
  const hasFlow = status === BranchStatus.CLOSED && flowMw !== undefined;
  const endBuses = [nodes[edge.from].label, nodes[edge.to].label];
  if (flowMw < 0) endBuses.reverse();
  return [
    `${KIND_LABELS[edge.kind]} ${edge.label}`,
    ["Buses", endBuses.join(hasFlow ? " → " : " – ")],
    status && ["State", STATUS_LABELS[status]],
    hasFlow && edge.rating && ["Loading", formatLoading(computeLoadingPct(edge, flowMw))],
    hasFlow && ["Flow", formatMw(Math.abs(flowMw))],
    ["Rating", edge.rating ? formatMw(edge.rating) : "no limit"],
    frame.timer?.[index] && ["Ticks overloaded", `${frame.timer[index]}`],
    frame.tooltipRows?.[index],
  ];
}

function describeBus(index, { nodes }, frame) {
  const { label, title, isProtected } = nodes[index];
  return [
    `Bus ${label}`,
    title && title !== label && ["Name in the case", title],
    ["Demand", formatMw(frame.load[index])],
    frame.unserved?.[index] > 0 && ["Without power", formatMw(frame.unserved[index])],
    isProtected && ["Protected", "never shed by an operator"],
    frame.island?.[index] && ["Island", "cut off from the main grid"],
  ];
}

function describeUnit(index, { units, nodes }, frame) {
  const { kind, label, bus } = units[index];
  return [`${KIND_LABELS[kind]} ${label}`, ["At bus", nodes[bus].label], ["Output", formatMw(frame.output[index])]];
}
