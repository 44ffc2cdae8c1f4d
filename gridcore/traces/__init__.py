"""Traces of runs: the file format, recording, replay, verification and analysis."""
