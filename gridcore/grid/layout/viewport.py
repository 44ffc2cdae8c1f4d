"""The bounds of a layout: x lies in [0, 1] and y in [0, 1 / `ASPECT_RATIO`]."""

# Width divided by height of the map viewport.
ASPECT_RATIO = 1.6
