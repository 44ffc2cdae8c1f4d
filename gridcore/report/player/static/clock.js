import { clamp, findLatest } from "./utils.js";

const MOMENT_DURATION_MS = 1300;
const CATCH_UP_SPEED = 2;

/** The playback position that all panes, charts and controls share. A moment is one phase of one tick. */
export class PlaybackClock {
  /** Objects with `moment`, `tick` and `label`, sorted by `moment`. */
  moments = [];
  index = 0;
  playing = false;
  speed = 1;
  /** Called to request more moments of a live run, or null if the run cannot be advanced. */
  onAdvance = null;
  /** The moment at which catch-up playback pauses; Infinity during normal playback. */
  #catchUpMoment = Infinity;
  #timer;

  /** @param {(steppedForward: boolean) => void} onChange Called after every change of state. */
  constructor(onChange) {
    this.onChange = onChange;
  }

  get current() {
    return this.moments[this.index];
  }

  get isAtEnd() {
    return this.index === this.moments.length - 1;
  }

  /** Start a new playback at `startMoment`. */
  loadMoments(moments, startMoment, autoplay) {
    this.moments = moments;
    this.seekTo(startMoment);
    if (autoplay && (!this.isAtEnd || this.onAdvance)) this.startPlayback();
  }

  /** Lengthen or shorten the current playback. A paused clock plays any new moments at `CATCH_UP_SPEED`. */
  updateMoments(moments) {
    const [moment, oldEnd, newEnd] = [this.current.moment, this.moments.at(-1).moment, moments.at(-1).moment];
    const wasAtEnd = this.isAtEnd;
    this.moments = moments;
    this.index = moments.indexOf(findLatest(moments, moment));
    if (newEnd < oldEnd) return this.seekTo(newEnd);
    if (this.isAtEnd || (newEnd === oldEnd && !this.playing)) return this.#setIndex(this.index);
    if (!this.playing || this.#catchUpMoment < Infinity) this.#catchUpMoment = newEnd;
    this.playing = true;
    this.#setIndex(wasAtEnd ? this.index + 1 : this.index);
  }

  /** Pause at the last moment that is not after `moment`. */
  seekTo(moment) {
    this.playing = false;
    this.#setIndex(this.moments.indexOf(findLatest(this.moments, moment)));
  }

  stepBy(count) {
    this.playing = false;
    if (count > 0 && this.isAtEnd) this.onAdvance?.();
    this.#setIndex(clamp(this.index + count, 0, this.moments.length - 1));
  }

  startPlayback() {
    [this.playing, this.#catchUpMoment] = [true, Infinity];
    if (this.isAtEnd && !this.onAdvance) this.#setIndex(0);
    else this.#playNextMoment();
  }

  togglePlayback() {
    if (this.playing) this.seekTo(this.current.moment);
    else this.startPlayback();
  }

  /** Until `signal` aborts, pause and call `onPause` when a menu that uses the playback position is opened. */
  pauseOnMenuClick(onPause, signal) {
    const handleClick = ({ target }) => {
      if (!this.current || !target.closest?.("[class*=st-key-pausing_menu_]")) return;
      if (this.playing) this.seekTo(this.current.moment);
      onPause();
    };
    addEventListener("click", handleClick, { capture: true, signal });
  }

  destroy() {
    clearTimeout(this.#timer);
  }

  #playNextMoment() {
    if (!this.isAtEnd) return this.#setIndex(this.index + 1);
    this.onAdvance?.();
    this.onChange(false);
  }

  #setIndex(index) {
    clearTimeout(this.#timer);
    const steppedForward = index === this.index + 1;
    this.index = index;
    if (this.current.moment >= this.#catchUpMoment || (this.isAtEnd && !this.onAdvance)) this.playing = false;
    if (this.playing) {
      const speed = this.speed * (this.#catchUpMoment < Infinity ? CATCH_UP_SPEED : 1);
      this.#timer = setTimeout(() => this.#playNextMoment(), MOMENT_DURATION_MS / speed);
    }
    this.onChange(steppedForward);
  }
}
