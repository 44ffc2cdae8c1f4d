// A microgrid episode as a Streamlit component. It reuses the replay player's clock, controls and charts.

const PLAYER_MODULES = ["chart", "clock", "colors", "controls", "dom", "theme"];
const POSITION_DEBOUNCE_MS = 120;
const INITIAL_SPEED = 2;

const boards = new WeakMap();

export default async function renderComponent(component) {
  const { parentElement, data } = component;
  const importModule = (name) => import(new URL(`${data.modules}${name}.js`, location.href));
  const playerApi = Object.assign({}, ...(await Promise.all(PLAYER_MODULES.map(importModule))));
  if (!boards.has(parentElement)) boards.set(parentElement, new EpisodeBoard(parentElement, playerApi));
  const board = boards.get(parentElement);
  board.receiveData(component);
  return () => {
    boards.delete(parentElement);
    board.destroy();
  };
}

class EpisodeBoard {
  charts = [];
  abortController = new AbortController();

  /** `playerApi` holds the exports of `PLAYER_MODULES`. */
  constructor(parent, playerApi) {
    const { h, css, PlaybackClock, PlaybackControls } = (this.playerApi = playerApi);
    this.root = h("div.gc-player", { tabindex: -1 });
    this.clock = Object.assign(new PlaybackClock(() => this.#showStep()), { speed: INITIAL_SPEED });
    this.clock.pauseOnMenuClick(() => this.#reportPosition(), this.abortController.signal);
    this.controls = new PlaybackControls(this.clock, this.root, "Step");
    this.header = h("header", { "aria-live": "polite" });
    this.diagram = h("div.mg-diagram");
    this.note = h("p.mg-note");
    this.sideCard = h("div.mg-card.mg-side");
    this.chartRow = h("div.mg-card.mg-chart-row");
    const diagramCard = h("div.mg-card.mg-diagram-card", {}, this.header, this.diagram);
    const board = h("div.mg-board", {}, diagramCard, this.sideCard, this.chartRow, this.controls.element);
    this.root.append(h("style", {}, css), board);
    parent.append(this.root);
  }

  /** `data.scene` identifies the playback. When it changes, the clock restarts at step `data.open`. */
  receiveData({ data, setStateValue, setTriggerValue }) {
    const { applyTheme, detectThemeMode } = this.playerApi;
    const [previous, mode] = [this.data, detectThemeMode(this.root)];
    Object.assign(this, { data, setStateValue });
    applyTheme(this.root, mode);
    // Before there is an episode to replay, the Play button requests one.
    this.clock.onAdvance = data.startable ? () => this.clock.playing && setTriggerValue("play", true) : null;
    if (data.task !== previous?.task) this.#createCharts(data);
    if (data.scene !== previous?.scene) {
      this.datasets = data.datasets;
      this.reportedState = { moment: data.open, playing: data.autoplay };
      this.note.hidden = !data.moments.some(({ note }) => note);
      this.sideCard.classList.toggle("mg-empty", data.moments.length < 2);
      this.controls.loadTimeline(data);
      this.clock.loadMoments(data.moments, data.open, data.autoplay);
    }
    for (const chart of this.charts) chart.loadData(this.datasets, mode);
  }

  destroy() {
    clearTimeout(this.timer);
    this.abortController.abort();
    for (const child of [this.clock, this.controls, ...this.charts]) child.destroy();
    this.root.remove();
  }

  #createCharts(data) {
    const { TimelineChart } = this.playerApi;
    for (const chart of this.charts) chart.destroy();
    const seekToStep = (step) => this.clock.seekTo(Math.round(step));
    this.charts = Object.keys(data.titles).map((name) => new TimelineChart(name, seekToStep, () => data));
    const [powerChart, ...otherCharts] = this.charts.map(({ element }) => element);
    this.sideCard.replaceChildren(powerChart, this.note);
    this.chartRow.replaceChildren(...otherCharts);
  }

  #showStep() {
    const { h } = this.playerApi;
    const { moment, lineIndices, text, note, metrics } = this.clock.current;
    const createMetric = ([name, value]) => h("div.mg-metric", {}, h("small", {}, name), h("b", {}, value));
    this.header.replaceChildren(h("p.mg-text", {}, text), ...Object.entries(metrics).map(createMetric));
    // The diagram is the only markup that is parsed, and it contains no text from a user or a model.
    this.diagram.innerHTML = lineIndices.map((index) => this.data.lines[index]).join("");
    this.note.textContent = note || "…";
    this.controls.showClockState();
    for (const chart of this.charts) chart.movePlayhead(moment);
    this.root.dataset.step = moment;
    clearTimeout(this.timer);
    this.timer = setTimeout(() => this.#reportPosition(), POSITION_DEBOUNCE_MS);
  }

  /** Report the start of playback and each paused position to Python, but not the steps of a playback. */
  #reportPosition() {
    const { current: { moment }, playing } = this.clock;
    if (playing === this.reportedState.playing && (playing || moment === this.reportedState.moment)) return;
    this.reportedState = { moment, playing };
    this.setStateValue("clock", { scene: this.data.scene, moment, playing });
  }
}
