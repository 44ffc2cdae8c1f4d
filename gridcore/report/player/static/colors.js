// The theme's colours as CSS custom properties.

import { font, palettes } from "./theme.js";

/** Set the font and the palette of `mode` on `root`. A list of colours becomes `--name-0`, `--name-1` and so on. */
export function applyTheme(root, mode) {
  Object.assign(root.style, { colorScheme: mode, fontFamily: font });
  for (const [name, value] of Object.entries(palettes[mode])) {
    if (!Array.isArray(value)) root.style.setProperty(`--${name}`, value);
    else value.forEach((color, index) => root.style.setProperty(`--${name}-${index}`, color));
  }
}

/** Return "light" or "dark". Streamlit exposes its theme only through its colours. */
export function detectThemeMode(root) {
  const background = getComputedStyle(root).getPropertyValue("--st-background-color").trim();
  return parseInt(background.slice(3, 5), 16) < 128 ? "dark" : "light";
}

/** Return an inline style that sets `--run` to a colour of the `series` palette. */
export const formatRunStyle = (colorIndex) => `--run: var(--series-${colorIndex})`;
