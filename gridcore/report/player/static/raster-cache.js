const REDRAW_DEBOUNCE_MS = 120;
const MAX_SCALE_RATIO = 1.7;
/** As a fraction of the pane's width or height. */
const MAX_SHIFT_RATIO = 0.25;

/** The last image of a dense map, which is shifted and scaled during a gesture because a redraw is too slow. */
export class RasterCache {
  #image = document.createElement("canvas");
  /** The `{x, y, scale}` at which the image was drawn, or null if the cache is empty. */
  #view = null;
  #timer;

  /** `onRedraw` is called when the camera has stopped moving. */
  constructor(onRedraw) {
    this.onRedraw = onRedraw;
  }

  storeImage(canvas, view) {
    const { width, height } = canvas;
    if (this.#image.width !== width || this.#image.height !== height) Object.assign(this.#image, { width, height });
    const ctx = this.#image.getContext("2d");
    ctx.globalCompositeOperation = "copy";
    ctx.drawImage(canvas, 0, 0);
    this.#view = view;
  }

  invalidate() {
    clearTimeout(this.#timer);
    this.#view = null;
  }

  /** Draw the image transformed to a view. Returns false if the cache is empty or the view has moved too far. */
  drawImage(ctx, { x, y, scale }, width, height) {
    const cachedView = this.#view;
    if (!cachedView) return false;
    const scaleRatio = scale / cachedView.scale;
    const [dx, dy] = [(cachedView.x - x) * scale, (cachedView.y - y) * scale];
    const shiftRatio = Math.max(Math.abs(dx) / width, Math.abs(dy) / height);
    if (Math.max(scaleRatio, 1 / scaleRatio) > MAX_SCALE_RATIO || shiftRatio > MAX_SHIFT_RATIO) return false;
    const getOrigin = (length, shift) => Math.round((length * (1 - scaleRatio)) / 2 + shift);
    // Keep the image's aspect ratio: `height` may be fractional, and resampling would blur the image.
    const imageHeight = (width * this.#image.height) / this.#image.width;
    const [left, top] = [getOrigin(width, dx), getOrigin(height, dy)];
    ctx.drawImage(this.#image, left, top, width * scaleRatio, imageHeight * scaleRatio);
    if (!shiftRatio && scaleRatio === 1) return true;
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => {
      this.invalidate();
      this.onRedraw();
    }, REDRAW_DEBOUNCE_MS);
    return true;
  }
}
