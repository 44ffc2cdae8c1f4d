"""The warm-up status that the server sets and the views read."""

from threading import Event

planner_loading = Event()
"""Set while a call to the planner could block on numba compilation."""
