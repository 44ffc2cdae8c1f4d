"""Implementations of `ModelBackend`."""
