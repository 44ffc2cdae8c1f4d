// The timers of dashboard.py. They run in the page, so that they exclude Playwright's latency.

(() => {
  const MEASUREMENT_MS = 2000;
  const SEEK_COUNT = 24;
  const SEEK_INTERVAL_MS = 60;
  const RESPONSE_TIMEOUT_MS = 20_000;

  const sleep = (durationMs) => new Promise((resolve) => setTimeout(resolve, durationMs));
  const waitForFrame = () => new Promise(requestAnimationFrame);
  // A task that is queued during a frame runs after that frame is painted.
  const waitForPaint = () => waitForFrame().then(() => sleep(0));
  const pressKey = (root, key) =>
    root.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true, composed: true }));

  /** Return the optional `onStart`, `onFrame(frameIndex)` and `onEnd` callbacks of each interaction. */
  function createInteractions(root) {
    const canvas = root.querySelector(".gc-surface canvas");
    const { x, y, width, height } = canvas.getBoundingClientRect();
    const makeEventInit = (dx) =>
      ({ clientX: x + width / 2 + dx, clientY: y + height / 2, bubbles: true, composed: true });
    const dispatchPointer = (type, dx) =>
      canvas.dispatchEvent(new PointerEvent(type, { ...makeEventInit(dx), pointerType: "mouse", buttons: 1 }));
    return {
      playing: {
        onStart: () => ["Home", "+", "+", " "].forEach((key) => pressKey(root, key)),
        onEnd: () => pressKey(root, "Home"),
      },
      panning: {
        onStart: () => dispatchPointer("pointerdown", 0),
        onFrame: (frameIndex) => dispatchPointer("pointermove", 40 * Math.sin(frameIndex / 5)),
        onEnd: () => dispatchPointer("pointerup", 0),
      },
      zooming: {
        onFrame: (frameIndex) =>
          canvas.dispatchEvent(new WheelEvent("wheel", { ...makeEventInit(0), deltaY: frameIndex % 6 < 3 ? -1 : 1 })),
      },
    };
  }

  globalThis.bench = {
    /** Return the frames per second during the interaction `name`: "playing", "panning" or "zooming". */
    async measureFrameRate(root, name) {
      const { onStart, onFrame, onEnd } = createInteractions(root)[name];
      const captureCanvas = () => root.querySelector(".gc-pane:last-of-type canvas").toDataURL();
      const initialImage = captureCanvas();
      onStart?.();
      const startMs = await waitForFrame();
      let [frameCount, nowMs] = [0, startMs];
      for (; nowMs - startMs < MEASUREMENT_MS; nowMs = await waitForFrame(), frameCount++) onFrame?.(frameCount);
      onFrame?.(1);
      await waitForPaint();
      if (captureCanvas() === initialImage) throw new Error(`The map did not change while ${name}.`);
      onEnd?.();
      return (1000 * frameCount) / (nowMs - startMs);
    },

    /** Return the milliseconds from input to paint of `SEEK_COUNT` seeks. `seekType` is "step" or "scrub". */
    async measureSeekLatencies(root, seekType) {
      const slider = root.querySelector("input");
      const latenciesMs = [];
      while (latenciesMs.length < SEEK_COUNT) {
        if (slider.value === slider.max) pressKey(root, "Home");
        await sleep(SEEK_INTERVAL_MS);
        const startMs = performance.now();
        if (seekType === "step") pressKey(root, "ArrowRight");
        else {
          slider.value = (Number(slider.value) + 7) % (Number(slider.max) + 1);
          slider.dispatchEvent(new Event("input"));
        }
        await waitForPaint();
        latenciesMs.push(performance.now() - startMs);
      }
      return latenciesMs;
    },

    /** Set `this.clickLatency` to a promise of the milliseconds from the next click until its result is painted. */
    startClickTimer(root) {
      let startMs;
      root.addEventListener("pointerup", ({ timeStamp }) => (startMs = timeStamp), { once: true, capture: true });
      this.clickLatency = new Promise((resolve, reject) => {
        setTimeout(reject, RESPONSE_TIMEOUT_MS, new Error("The click did not change the event log."));
        new MutationObserver(resolve).observe(root.querySelector(".gc-event-log"), { childList: true });
      }).then(waitForPaint).then(() => performance.now() - startMs);
    },
  };
})();
