"""One module per command. Each defers its engine imports, so that `--help` loads neither numpy nor pydantic."""
