import { formatRunStyle } from "./colors.js";
import { h } from "./dom.js";
import { GridMap } from "./map.js";
import { findLatest } from "./utils.js";

const RIPPLE_EVENT_KINDS = ["fault", "trip", "plan"];

/** One run: a header with its operator and lost load, its map, and a caption of the latest events. */
export class RunPane {
  constructor(network, camera, { onClick, onFocus, onExplainLoss }) {
    this.map = new GridMap(network, camera, onClick);
    this.nameButton = h("button.gc-run-name", { onclick: onFocus });
    this.lossButton = h("button.gc-lost", { title: "Where, when and why load was lost", onclick: onExplainLoss });
    this.caption = h("p.gc-caption");
    this.header = h("header", {}, this.nameButton, this.lossButton);
    this.element = h("section.gc-pane", {}, this.header, this.map.element, this.caption);
  }

  /** Without a `name`, as on a static map, the header and the caption are hidden. */
  loadRun(run, name, colorIndex = 0) {
    this.run = run;
    this.element.style = formatRunStyle(colorIndex);
    this.header.hidden = this.caption.hidden = !name;
    this.nameButton.title = [name, run.description].filter(Boolean).join("\n");
    this.nameButton.replaceChildren(
      h("b", {}, name),
      run.statusLabel ? h(`mark.gc-${run.status}`, {}, run.statusLabel) : "",
      h(run.note ? "small.gc-note" : "small", {}, run.description),
    );
  }

  /** `mapOptions` are passed to `GridMap.showFrame`. Events ripple only if the clock `steppedForward` onto them. */
  showMoment(moment, mapOptions, steppedForward) {
    const { frames, captions, eventLog, status, lastMoment } = this.run;
    const frame = findLatest(frames, moment);
    this.map.showFrame({ ...mapOptions, frame });
    if (this.header.hidden) return;
    this.lossButton.replaceChildren(h("b", {}, frame.lossText), h("small", {}, frame.lossShareText));
    this.lossButton.classList.toggle("gc-has-loss", frame.hasLoss);
    const caption = findLatest(captions, moment);
    this.caption.textContent = this.caption.title = caption.text;
    this.caption.classList.toggle("gc-stale", caption.moment < moment && (moment < lastMoment || status !== "ok"));
    if (moment === this.moment) return;
    this.moment = moment;
    const hasRipple = (entry) => entry.moment === moment && RIPPLE_EVENT_KINDS.includes(entry.kind);
    this.map.showRipples(steppedForward ? eventLog.filter(hasRipple).flatMap((entry) => entry.elements) : []);
  }
}
