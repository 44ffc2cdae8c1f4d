import { createIconButton, h } from "./dom.js";

/**
 * Return the header and body of the explanation panel.
 * @param explanation `{title, sentences, rows}`, or `{title, sections}` where each section is such an explanation.
 * @param onSelect Receives the clicked row or section, which has a `moment` and `elements`.
 */
export function createExplanation(explanation, onSelect, onClose) {
  const createRow = (row, text = row.text) =>
    h("button.gc-explanation-row", { onclick: () => onSelect(row) }, h("span", {}, text), h("b", {}, row.value));
  const createBody = ({ sentences, rows }) =>
    [...sentences.map((sentence) => h("p", {}, sentence)), ...rows.map((row) => createRow(row))];
  const createSection = (section) => [h("h4", {}, createRow(section, section.title)), ...createBody(section)];
  return [
    h("header", {}, h("h3", {}, explanation.title), createIconButton("close", "Back to the story", onClose)),
    h("div", {}, explanation.sections?.flatMap(createSection) ?? createBody(explanation)),
  ];
}
