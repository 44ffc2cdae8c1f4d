"""Shared utilities: files, serialization, statistics, formatting and executors."""
