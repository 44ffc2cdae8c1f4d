"""The Control room page: replays one run, or lets the visitor operate it."""
