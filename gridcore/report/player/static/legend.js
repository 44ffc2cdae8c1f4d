import { h } from "./dom.js";
import { drawSymbol } from "./shapes.js";
import { symbols } from "./theme.js";

/** Return the rows of the map's legend: the colour bands, if there is a `title`, and the symbols. */
export function createLegend({ title, bands, symbolNames }, colors) {
  const createSwatch = ({ label, scale, colorIndex, width }) =>
    h("span", {}, h("i", { style: `background: ${colors[scale][colorIndex]}; height: ${width + 1}px` }), label);
  const bandRow = title && h("div", {}, h("b", {}, title), bands.map(createSwatch));
  return [bandRow, h("div", {}, symbolNames.map((name) => createSymbolEntry(name, colors)))].filter(Boolean);
}

function createSymbolEntry(name, colors) {
  const canvas = h("canvas", { width: 48, height: 48 });
  const ctx = canvas.getContext("2d");
  ctx.lineCap = "round";
  drawSymbol(ctx, name, 24, 24, 20.5, colors);
  return h("span", { title: symbols[name].description }, canvas, symbols[name].label);
}
