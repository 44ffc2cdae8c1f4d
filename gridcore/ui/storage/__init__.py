"""Per-visitor file storage, the repositories built on it, and the limits of a shared server."""
