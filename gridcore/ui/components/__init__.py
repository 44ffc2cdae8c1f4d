"""Widgets that the pages share, and the page runner."""
