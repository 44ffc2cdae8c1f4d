"""The Microgrid page's widgets and state."""
