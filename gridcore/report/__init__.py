"""Presentation without Streamlit: text summaries, charts, the replay player, figures and briefings."""
