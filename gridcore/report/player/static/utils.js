export const clamp = (value, min, max) => Math.min(Math.max(value, min), max);

/** Return the last of `items`, which are sorted by `moment`, that is not after `moment`; failing that, the first. */
export const findLatest = (items, moment) => items.findLast((item) => item.moment <= moment) ?? items[0];

/** Resolve after the next frame is painted: a task that is queued during a frame runs after its paint. */
export const waitForPaint = () => new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
