/**
 * @typedef {object} PlayerView
 * @property network The parsed part from `build_network_payload`.
 * @property shared The parsed part from `build_shared_payload`.
 * @property runs The parsed parts from `build_run_payload`.
 * @property {string} playbackId While it is unchanged, new runs extend the playback instead of restarting it.
 * @property {number} startMoment
 * @property {boolean} autoplay
 * @property highlights `[kind, id, label]` of each element to highlight in every pane.
 * @property {boolean} presenting
 * @property {"light" | "dark"} mode
 */

import { TimelineChart } from "./chart.js";
import { PlaybackClock } from "./clock.js";
import { formatRunStyle } from "./colors.js";
import { PlaybackControls } from "./controls.js";
import { h } from "./dom.js";
import { EventLog } from "./event-log.js";
import { createExplanation } from "./explanation-panel.js";
import { PaneGrid } from "./pane-grid.js";

const MAX_LABELLED_SELECTION = 6;

/** The map panes, the event log, two charts and the playback controls, all driven by one clock. */
export class ReplayPlayer {
  /** The index of the run that the side panel shows. */
  focusedIndex = 0;
  /** `{paneIndex, moment, elements}`, or null. A null `paneIndex` highlights `elements` in every pane. */
  selection = null;
  explanation = null;

  /**
   * `onClick(element)` returns whether the host page handles the click on a `MapElement`.
   * `onPosition` is called after every update with the clock's current moment, or with null during playback.
   */
  constructor(root, { onClick, onPosition }) {
    Object.assign(this, { root, onPosition });
    this.clock = new PlaybackClock((steppedForward) => this.#showMoment(steppedForward));
    this.controls = new PlaybackControls(this.clock, root);
    this.paneGrid = new PaneGrid({
      onFocus: (paneIndex) => this.#focusPane(paneIndex),
      onExplainLoss: (paneIndex) => {
        this.#focusPane(paneIndex);
        this.#showExplanation(this.focusedRun.lossExplanation);
      },
      onClick: (paneIndex, element) => {
        // The ripple gives immediate feedback while the server's response is pending.
        if (element && onClick(element)) this.paneGrid.panes[paneIndex].map.showRipples([element]);
        else this.#inspectElement(paneIndex, element);
      },
    });
    this.eventLog = new EventLog({
      onSelect: (entry) => this.#selectElements(entry),
      onExplain: (entry) => {
        this.#selectElements(entry);
        this.#showExplanation(entry.explanation === "loss" ? this.focusedRun.lossExplanation : entry.explanation);
      },
    });
    const seekToTime = (time) =>
      this.clock.seekTo(this.clock.moments.findLast((item) => item.time <= time)?.moment ?? 0);
    this.loadingChart = new TimelineChart("loading", seekToTime);
    this.lossChart = new TimelineChart("loss", seekToTime);
    this.charts = h("div.gc-charts", {}, this.loadingChart.element, this.lossChart.element);
    this.tabs = h("nav.gc-tabs");
    this.explanationPanel = h("div.gc-explanation", { hidden: "" });
    const logPanel = h("div.gc-log-panel", {}, this.explanationPanel, this.tabs, this.eventLog.element);
    this.sidePanel = h("aside.gc-side", {}, logPanel);
    root.onkeydown = ({ key }) => key === "Escape" && this.explanation && this.#showExplanation(null);
    root.append(this.paneGrid.element, this.sidePanel, this.controls.element);
  }

  get focusedRun() {
    return this.view.runs[this.focusedIndex];
  }

  /** Show a `PlayerView`. `onAdvance` requests more of a live run, and is null for any other run. */
  loadView(view, colors, onAdvance) {
    const [previous, { shared, runs }] = [this.view, view];
    const isNewPlayback = view.playbackId !== previous?.playbackId;
    const hasNewData = isNewPlayback || shared !== previous.shared || runs.some((run, i) => run !== previous.runs[i]);
    this.view = view;
    this.clock.onAdvance = onAdvance;
    this.root.dataset.panes = runs.length;
    this.root.classList.toggle("gc-presenting", view.presenting);
    this.paneGrid.loadRuns(view, colors, isNewPlayback);
    // Two or three panes leave a cell of the grid free for the charts.
    const chartParent = [2, 3].includes(runs.length) ? this.paneGrid.container : this.sidePanel;
    if (chartParent.lastChild !== this.charts) chartParent.append(this.charts);
    if (!hasNewData) {
      this.#loadCharts();
      return this.#showMoment(false);
    }
    this.controls.loadTimeline(shared);
    this.selection = null;
    this.#loadSidePanel(isNewPlayback || this.focusedIndex >= runs.length ? 0 : this.focusedIndex);
    if (isNewPlayback) this.clock.loadMoments(shared.moments, view.startMoment, view.autoplay);
    else this.clock.updateMoments(shared.moments);
  }

  destroy() {
    for (const child of [this.clock, this.paneGrid, this.controls, this.loadingChart, this.lossChart]) child.destroy();
  }

  #showMoment(steppedForward) {
    const { current, playing } = this.clock;
    if (this.selection && this.selection.moment !== current.moment) this.#clearSelection();
    const { paneIndex = null, elements = [] } = this.selection ?? {};
    const selected = elements.map(([kind, id]) =>
      [kind, id, elements.length <= MAX_LABELLED_SELECTION && `${kind === "gen" ? "generator" : kind} ${id}`]);
    const getHighlights = (index) => [...this.view.highlights, ...((paneIndex ?? index) === index ? selected : [])];
    this.paneGrid.showMoment(current.moment, getHighlights, { steppedForward, largeText: this.view.presenting });
    this.eventLog.showMoment(current.moment, !this.selection);
    this.controls.showClockState();
    for (const chart of [this.loadingChart, this.lossChart]) chart.movePlayhead(current.time);
    Object.assign(this.root.dataset, { tick: current.tick, phase: current.phase, playing });
    this.onPosition(playing ? null : current);
  }

  #focusPane(paneIndex) {
    if (paneIndex === this.focusedIndex && !this.explanation) return;
    this.#loadSidePanel(paneIndex);
    this.#showMoment(false);
  }

  #loadSidePanel(paneIndex) {
    const { names, colorIndices, moments, divergence } = this.view.shared;
    this.focusedIndex = paneIndex;
    this.eventLog.loadRun(this.focusedRun, moments);
    this.paneGrid.panes.forEach((pane, index) => pane.element.classList.toggle("gc-focus", index === paneIndex));
    const createTab = (name, index) => h("button", {
      style: formatRunStyle(colorIndices[index]),
      title: name,
      "aria-pressed": index === paneIndex,
      onclick: () => this.#focusPane(index),
    }, name);
    const explainDivergence = () => {
      const focusedPairs = divergence.pairs.filter(({ runIndices }) => runIndices.includes(paneIndex));
      const sections = focusedPairs.length ? focusedPairs : divergence.pairs;
      this.#selectElements(sections[0], null);
      this.#showExplanation({ title: divergence.title, sections }, null);
    };
    this.tabs.replaceChildren(
      h("div", {}, h("h3", {}, "What happened"),
        divergence && h("button.gc-explain", { onclick: explainDivergence }, "Why do they differ?")),
      names.length > 1 ? h("div.gc-runs", {}, names.map(createTab)) : "",
    );
    this.#showExplanation(null);
  }

  /** Open the explanation panel, or close it if `explanation` is null. Its rows select elements in `paneIndex`. */
  #showExplanation(explanation, paneIndex = this.focusedIndex) {
    const shouldRefocus = Boolean(explanation) !== Boolean(this.explanation) && this.root.matches(":focus-within");
    this.explanation = explanation;
    this.explanationPanel.hidden = !explanation;
    const onSelect = (row) => this.#selectElements(row, paneIndex);
    const onClose = () => this.#showExplanation(null);
    if (explanation) this.explanationPanel.replaceChildren(...createExplanation(explanation, onSelect, onClose));
    requestAnimationFrame(() => this.eventLog.scrollToCurrent());
    // The focused button may now be hidden, and the player must keep the keyboard focus.
    if (shouldRefocus) this.root.focus({ preventScroll: true });
    this.#loadCharts();
  }

  #loadCharts() {
    const { shared, mode, runs } = this.view;
    const runName = runs.length > 1 ? shared.names[this.focusedIndex] : "";
    this.loadingChart.loadData(this.explanation?.loadingDatasets ?? this.focusedRun.loadingDatasets, mode, runName);
    this.lossChart.loadData(shared.lossDatasets, mode);
  }

  /** Seek to `moment` and highlight `elements` until the clock moves. */
  #selectElements({ moment, elements }, paneIndex = this.focusedIndex) {
    this.#clearSelection();
    moment ??= this.clock.current.moment;
    this.selection = { paneIndex, moment, elements };
    this.clock.seekTo(moment);
    this.paneGrid.panes[paneIndex ?? 0].map.revealElements(elements);
  }

  #clearSelection() {
    this.selection = null;
    this.eventLog.clearSelection();
  }

  /** Handle a click that the host page does not: select `element`, and explain its last trip if it has one. */
  #inspectElement(paneIndex, element) {
    this.#focusPane(paneIndex);
    const { moment } = this.clock.current;
    const trip = element?.[0] === "line" && this.focusedRun.eventLog.findLast((entry) =>
      entry.kind === "trip" && entry.moment <= moment && entry.elements[0][1] === element[1]);
    this.#selectElements({ moment, elements: element ? [element] : [] });
    if (trip?.explanation) this.#showExplanation(trip.explanation);
  }
}
