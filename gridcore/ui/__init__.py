"""The Streamlit dashboard. Its layers, from the top: `server`, `views`, `components`, `state` and `storage`."""
