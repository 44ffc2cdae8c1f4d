import { h } from "./dom.js";

/** The events and transcript of one run, grouped by moment. The group of the clock's moment is marked as current. */
export class EventLog {
  element = h("div.gc-event-log", { role: "list", "aria-label": "Story" });
  groups = [];

  /** Both handlers receive the entry that was clicked. */
  constructor({ onSelect, onExplain }) {
    Object.assign(this, { onSelect, onExplain });
    new ResizeObserver(() => this.scrollToCurrent()).observe(this.element);
  }

  loadRun(run, moments) {
    this.groups = [...Map.groupBy(run.eventLog, (entry) => entry.moment)].map(([moment, entries]) => {
      const { tick, phase, label } = moments.find((item) => item.moment === moment);
      const heading = h("h4", {}, phase !== "start" && h("b", {}, `Tick ${tick}`), label);
      return { moment, element: h("section", {}, heading, entries.map((entry) => this.#createRow(entry))) };
    });
    const note = run.note && h("p.gc-note", {}, run.note);
    this.element.replaceChildren(note, ...this.groups.map((group) => group.element));
    this.currentGroup = null;
  }

  showMoment(moment, shouldScroll) {
    const currentGroup = this.groups.findLast((group) => group.moment <= moment);
    if (currentGroup === this.currentGroup) return;
    this.currentGroup = currentGroup;
    for (const group of this.groups) {
      group.element.className = group === currentGroup ? "gc-now" : group.moment > moment ? "gc-later" : "";
    }
    if (shouldScroll) requestAnimationFrame(() => this.scrollToCurrent());
  }

  /** Centre the selected row, or else the current group. */
  scrollToCurrent() {
    const group = this.currentGroup?.element;
    if (!group) return;
    // The last group may be taller than the panel, and the run's outcome must be visible.
    const target = this.element.querySelector(".gc-selected") ?? group.querySelector(".gc-end, .gc-failed") ?? group;
    this.element.scrollTop = target.offsetTop - Math.max((this.element.clientHeight - target.offsetHeight) / 2, 0);
  }

  clearSelection() {
    this.element.querySelector(".gc-selected")?.classList.remove("gc-selected");
  }

  #createRow(entry) {
    const selectRow = () => {
      this.onSelect(entry);
      row.classList.add("gc-selected");
      // A selected tool call expands, and may then overflow the bottom of the panel.
      const minScrollTop = row.offsetTop + row.offsetHeight - this.element.clientHeight;
      this.element.scrollTop = Math.max(this.element.scrollTop, Math.min(minScrollTop, row.offsetTop));
    };
    const detail = entry.detail && h("small", {}, entry.detail);
    const row = h(
      `div.gc-event.gc-${entry.kind}`, { role: "listitem" },
      h("button.gc-event-text", { onclick: selectRow }, h("span", {}, entry.text), detail),
      entry.explanation && h("button.gc-explain", { onclick: () => this.onExplain(entry) }, "Why?"),
      entry.record && h("pre", {}, entry.record),
    );
    return row;
  }
}
