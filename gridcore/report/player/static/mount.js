// The entry point that the Streamlit component and the briefing share.

import { applyTheme } from "./colors.js";
import { h } from "./dom.js";
import { unpackFrames } from "./frames.js";
import { PaneGrid } from "./pane-grid.js";
import { ReplayPlayer } from "./player.js";
import { css, palettes } from "./theme.js";
import { waitForPaint } from "./utils.js";

/** Parse the JSON of one payload part, and unpack its frames if it has any. */
export function parsePart(text) {
  const part = JSON.parse(text);
  return part.frames ? { ...part, frames: unpackFrames(part.frames) } : part;
}

/**
 * Append a replay player to `parent`, or a static map if `hasClock` is false.
 * `onClick` and `onPosition` are those of `ReplayPlayer`; the arguments of `showView` are those of its `loadView`.
 */
export function mountPlayer(parent, { hasClock, onClick = () => false, onPosition = () => {} }) {
  const root = h(`div.gc-player.${hasClock ? "gc-replay" : "gc-static"}`, { tabindex: -1 });
  const styleElement = h("style", {}, css);
  parent.append(styleElement, root);
  const player = hasClock ? new ReplayPlayer(root, { onClick, onPosition }) : null;
  const paneGrid = player?.paneGrid ?? new PaneGrid({ onClick: (_, element) => element && onClick(element) });
  if (!player) root.append(paneGrid.element);
  // For browser tests and benchmarks, which cannot query a canvas for its elements.
  root.locate = (element, paneIndex = 0) => paneGrid.panes[paneIndex].map.locateElement(element);
  return {
    root,
    clock: player?.clock,
    showView(view, onAdvance = null) {
      const colors = palettes[view.mode];
      applyTheme(root, view.mode);
      if (player) player.loadView(view, colors, onAdvance);
      else {
        // The camera of a map that accepts clicks must not move between them.
        paneGrid.loadRuns(view, colors, !view.acceptsClicks && view.shared.affectedBuses !== paneGrid.affectedBuses);
        paneGrid.showMoment(0, () => view.highlights);
      }
      // A map is first drawn by its ResizeObserver, just before the next paint.
      waitForPaint().then(() => (root.dataset.ready = true));
    },
    destroy() {
      (player ?? paneGrid).destroy();
      root.remove();
      styleElement.remove();
    },
  };
}
