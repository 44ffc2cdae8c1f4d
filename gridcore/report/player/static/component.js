// The player as a Streamlit component.
//
// Streamlit coalesces rapid state updates, so each report repeats every request that Python has not acknowledged.
// It also resends all data on any change, so a report lists the cached payload parts, and Python omits those.

import { detectThemeMode } from "./colors.js";
import { mountPlayer, parsePart } from "./mount.js";

const POSITION_DEBOUNCE_MS = 250;

const bridges = new WeakMap();

export default function renderComponent({ parentElement, data, setStateValue }) {
  if (!bridges.has(parentElement)) bridges.set(parentElement, new StreamlitBridge(parentElement, data));
  const bridge = bridges.get(parentElement);
  bridge.receiveData(data, setStateValue);
  return () => {
    bridges.delete(parentElement);
    bridge.destroy();
  };
}

class StreamlitBridge {
  /** Parsed payload parts, by content hash. */
  parts = new Map();
  pendingRequests = [];
  abortController = new AbortController();

  constructor(parent, { hasClock, lastRequestId, startMoment, playbackId }) {
    Object.assign(this, { lastRequestId, playbackId, moment: startMoment });
    this.player = mountPlayer(parent, {
      hasClock,
      onClick: (element) => this.data.acceptsClicks && this.#sendRequest(element),
      onPosition: (position) => this.#debouncePosition(position),
    });
    const { clock } = this.player;
    clock?.pauseOnMenuClick(() => this.#reportPosition(clock.current), this.abortController.signal);
  }

  receiveData(data, setStateValue) {
    Object.assign(this, { data, setStateValue });
    this.pendingRequests = this.pendingRequests.filter(({ id }) => id > data.lastRequestId);
    const hashes = [data.network, data.shared, ...data.runs];
    const getPart = (hash) => this.parts.get(hash) ?? (data.parts[hash] && parsePart(data.parts[hash]));
    this.parts = new Map(hashes.map((hash) => [hash, getPart(hash)]).filter(([, part]) => part));
    if (!hashes.every((hash) => this.parts.has(hash))) return this.#sendReport();

    const [network, shared, ...runs] = hashes.map((hash) => this.parts.get(hash));
    const { root } = this.player;
    root.style.height = data.height;
    const startMoment = resolveStartMoment(data.startMoment, shared.moments);
    const view = { ...data, network, shared, runs, startMoment, mode: detectThemeMode(root) };
    this.player.showView(view, data.isLive ? () => this.#sendRequest(null) : null);
  }

  destroy() {
    clearTimeout(this.timer);
    this.abortController.abort();
    this.player.destroy();
  }

  /** Send a click on `element`, or a request to advance the run if it is null. Returns true. */
  #sendRequest(element) {
    this.pendingRequests.push({ id: ++this.lastRequestId, element });
    // The clock may be playing, and Python needs the moment that was displayed at the click.
    [this.moment, this.playbackId] = [this.player.clock?.current?.moment, this.data.playbackId];
    this.#sendReport();
    return true;
  }

  #debouncePosition(position) {
    clearTimeout(this.timer);
    if (!position) return;
    const { pathname } = location;
    this.timer = setTimeout(() => {
      if (location.pathname === pathname) writePositionToUrl(position);
      this.#reportPosition(position);
    }, POSITION_DEBOUNCE_MS);
  }

  #reportPosition({ moment }) {
    const hasChanged = moment !== this.moment || this.data.playbackId !== this.playbackId;
    [this.moment, this.playbackId] = [moment, this.data.playbackId];
    if (hasChanged && this.data.trackPosition) this.#sendReport();
  }

  #sendReport() {
    const { pendingRequests: requests, moment, playbackId } = this;
    const cachedParts = [...this.parts.keys()];
    // Streamlit forwards only changed values, so `time` makes every report distinct.
    this.setStateValue("report", { requests, moment, playbackId, cachedParts, time: Date.now() });
  }
}

/** Return `startMoment`, or the phase of its tick that the URL's fragment names, if the URL is for that tick. */
function resolveStartMoment(startMoment, moments = []) {
  const startTick = moments.find(({ moment }) => moment === startMoment)?.tick;
  if (new URLSearchParams(location.search).get("tick") !== `${startTick}`) return startMoment;
  return moments.find(({ tick, phase }) => tick === startTick && `#${phase}` === location.hash)?.moment ?? startMoment;
}

function writePositionToUrl({ tick, phase }) {
  const url = new URL(location);
  url.searchParams.set("tick", tick);
  url.hash = phase;
  history.replaceState(history.state, "", url);
}
