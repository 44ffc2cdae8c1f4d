"""The immutable grid model, with its file readers, line ratings and map layout."""
