// DOM construction. Strings only ever become text nodes, so untrusted text is never parsed as HTML.

const SVG_NAMESPACE = "http://www.w3.org/2000/svg";
const ICON_PATHS = {
  play: "M8 5.5v13l10.5-6.5z",
  pause: "M8 6v12h1.5V6zM14.5 6v12H16V6z",
  back: "M14.5 6l-6 6 6 6",
  forward: "M9.5 6l6 6-6 6",
  start: "M7 6v12M17 6l-6 6 6 6",
  end: "M17 6v12M7 6l6 6-6 6",
  plus: "M12 6v12M6 12h12",
  minus: "M6 12h12",
  fit: "M5 9V5h4M15 5h4v4M19 15v4h-4M9 19H5v-4",
  target: "M12 3.5v4M12 16.5v4M3.5 12h4M16.5 12h4M6 12a6 6 0 1 0 12 0a6 6 0 1 0-12 0",
  expand: "M14 5h5v5M19 5l-5.5 5.5M10 19H5v-5M5 19l5.5-5.5",
  close: "M7 7l10 10M17 7L7 17",
};

/**
 * Create an element, in the style of hyperscript.
 * @param {string} selector A tag name with optional classes, such as "div.gc-map".
 * @param {object} attributes Those whose names start with "on" are set as event handlers.
 * @param children Nodes, strings or arrays of them. Falsy values are skipped.
 */
export function h(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element[name] = value;
    else element.setAttribute(name, value);
  }
  element.append(...children.flat().filter(Boolean));
  return element;
}

export function createIcon(name) {
  const svg = document.createElementNS(SVG_NAMESPACE, "svg");
  svg.setAttribute("viewBox", "0 0 24 24");
  svg.appendChild(document.createElementNS(SVG_NAMESPACE, "path")).setAttribute("d", ICON_PATHS[name]);
  return svg;
}

export function createIconButton(iconName, label, onclick, shortcut = "") {
  const title = shortcut ? `${label} (${shortcut})` : label;
  return h("button.gc-icon", { "aria-label": label, title, onclick }, createIcon(iconName));
}
