"""The Incidents page: browses, generates, builds and saves incidents."""
