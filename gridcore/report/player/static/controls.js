import { createIcon, createIconButton, h } from "./dom.js";

const SPEEDS = [0.5, 1, 2, 4];
const MAX_TICK_LABELS = 14;

/** The transport bar, the timeline and the keyboard shortcuts of a `PlaybackClock`. */
export class PlaybackControls {
  /** `root` is the element that goes full screen. `tickName` is the word displayed before a tick's number. */
  constructor(clock, root, tickName = "Tick") {
    Object.assign(this, { clock, root, tickName });
    this.playButton = h("button.gc-icon.gc-play", { onclick: () => clock.togglePlayback() });
    this.slider = h("input", {
      type: "range",
      "aria-label": "Time",
      oninput: () => clock.seekTo(clock.moments[this.slider.value].moment),
    });
    this.scale = h("div.gc-scale");
    this.readout = h("div.gc-readout");
    this.speedButton = h("button.gc-speed", { title: "Speed (+ and −)", "aria-label": "Speed" });
    this.speedButton.onclick = () => this.#changeSpeed(1, SPEEDS[0]);
    this.jumpButtons = h("div.gc-jumps");
    const transportBar = h(
      "div.gc-transport", {},
      createIconButton("start", "Go to the start", () => clock.seekTo(0), "Home"),
      createIconButton("back", "Step back", () => clock.stepBy(-1), "←"),
      this.playButton,
      createIconButton("forward", "Step forward", () => clock.stepBy(1), "→"),
      createIconButton("end", "Go to the end", () => clock.seekTo(Infinity), "End"),
      this.readout,
      h("div.gc-timeline", {}, this.slider, this.scale),
      this.speedButton,
      createIconButton("expand", "Full screen", () => this.#toggleFullScreen(), "F"),
    );
    this.element = h("div.gc-controls", {}, this.jumpButtons, transportBar);
    this.keyListener = (event) => this.#handleKey(event);
    document.addEventListener("keydown", this.keyListener);
  }

  loadTimeline({ moments, keyMoments }) {
    this.keyMoments = keyMoments;
    this.slider.max = moments.length - 1;
    const formatOffset = (moment) =>
      `left: ${(100 * moments.findIndex((item) => item.moment === moment)) / (moments.length - 1 || 1)}%`;
    const tickStarts = moments.filter(({ tick }, index) => index && (index === 1 || tick !== moments[index - 1].tick));
    const labelStride = Math.ceil(tickStarts.length / MAX_TICK_LABELS);
    const bindSeek = (moment) => () => this.clock.seekTo(moment);
    this.scale.replaceChildren(
      ...tickStarts.filter((_, index) => index % labelStride === 0)
        .map(({ moment, tick }) => h("span", { style: formatOffset(moment) }, `${tick}`)),
      ...keyMoments.filter(({ kind }) => kind !== "end").map(({ moment, label, kind }) =>
        h(`button.gc-key-moment.gc-${kind}`, { style: formatOffset(moment), title: label, onclick: bindSeek(moment) },
          kind === "difference" && h("em", {}, label))),
    );
    const createJumpButton = ({ moment, label }) => h("button", { onclick: bindSeek(moment) }, label);
    this.jumpButtons.replaceChildren(...keyMoments.map(createJumpButton));
  }

  showClockState() {
    const { current, index, playing, speed, moments } = this.clock;
    const label = playing ? "Pause" : "Play";
    if (this.playButton.ariaLabel !== label) {
      Object.assign(this.playButton, { ariaLabel: label, title: `${label} (space)` });
      this.playButton.replaceChildren(createIcon(label.toLowerCase()));
    }
    this.slider.value = index;
    this.slider.ariaValueText = `${this.tickName} ${current.tick}: ${current.label}`;
    this.slider.style.setProperty("--progress", index / (moments.length - 1 || 1));
    this.readout.replaceChildren(h("b", {}, `${this.tickName} ${current.tick}`), h("span", {}, current.label));
    this.speedButton.textContent = `${speed}×`;
    const activeIndex = this.keyMoments.findLastIndex(({ moment }) => moment <= current.moment);
    [...this.jumpButtons.children].forEach((button, i) => button.classList.toggle("gc-now", i === activeIndex));
  }

  destroy() {
    document.removeEventListener("keydown", this.keyListener);
  }

  /** Move `offset` entries along `SPEEDS`. Past either end, select `fallback`. */
  #changeSpeed(offset, fallback = this.clock.speed) {
    this.clock.speed = SPEEDS[SPEEDS.indexOf(this.clock.speed) + offset] ?? fallback;
    this.showClockState();
  }

  #toggleFullScreen() {
    if (document.fullscreenElement) document.exitFullscreen();
    else this.root.requestFullscreen();
  }

  #handleKey(event) {
    const { clock, keyMoments, root } = this;
    const path = event.composedPath();
    const isInPlayer = path.includes(root);
    const isInWidget = path[0].closest?.("input, textarea, select, button, a, summary, [role]");
    if (!keyMoments || event.ctrlKey || event.metaKey || event.altKey || (isInWidget && !isInPlayer)) return;
    if (event.key === " " && path[0].matches("button:focus-visible, summary")) return;
    const globalShortcuts = {
      " ": () => clock.togglePlayback(),
      ArrowLeft: () => clock.stepBy(-1),
      ArrowRight: () => clock.stepBy(1),
      "+": () => this.#changeSpeed(1),
      "-": () => this.#changeSpeed(-1),
      f: () => this.#toggleFullScreen(),
    };
    // These keys scroll the page, unless the player has the focus or is in presentation mode.
    const focusShortcuts = (isInPlayer || root.classList.contains("gc-presenting")) && {
      Home: () => clock.seekTo(0),
      End: () => clock.seekTo(Infinity),
      PageUp: () => clock.seekTo(keyMoments.findLast(({ moment }) => moment < clock.current.moment)?.moment ?? 0),
      PageDown: () => clock.seekTo(keyMoments.find(({ moment }) => moment > clock.current.moment)?.moment ?? Infinity),
    };
    const action = globalShortcuts[event.key] ?? focusShortcuts[event.key];
    if (!action) return;
    event.preventDefault();
    action();
  }
}
