import { clamp } from "./utils.js";

const MIN_ZOOM = 0.5;
const MAX_ZOOM = 60;

/** The position and zoom that all maps share. A zoom of 1 fits the grid to its pane, so a resize preserves it. */
export class MapCamera {
  maps = new Set();
  /** The centre of the view in node coordinates, or null for the centre of the grid. */
  position = null;
  zoom = 1;

  resetView() {
    this.setView({ position: null, zoom: 1 });
  }

  zoomBy(factor) {
    this.setView({ zoom: clamp(this.zoom * factor, MIN_ZOOM, MAX_ZOOM) });
  }

  /** Set `position`, `zoom` or both, and update every map but `sourceMap`, whose gesture caused the change. */
  setView(view, sourceMap) {
    Object.assign(this, view);
    for (const map of this.maps) if (map !== sourceMap) map.applyCamera();
  }
}
