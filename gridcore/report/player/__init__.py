"""The replay player: its JavaScript modules, and the payloads that they render."""
