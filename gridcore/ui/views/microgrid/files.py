"""Saving, opening, uploading and downloading episodes."""

from functools import partial

import streamlit as st

from gridcore._utils.files import make_file_name
from gridcore._utils.formatting import make_labels_distinct
from gridcore.microgrid import Episode
from gridcore.microgrid.episode import parse_episode
from gridcore.ui.components import downloads, widgets
from gridcore.ui.components.delete import show_delete_button, show_undo
from gridcore.ui.components.theme import get_theme_mode
from gridcore.ui.components.upload import show_file_uploader
from gridcore.ui.state.tab import queue_toast
from gridcore.ui.storage import rate_limits
from gridcore.ui.views.microgrid import query_params
from gridcore.ui.views.microgrid.page_state import MicrogridPageState
from gridcore.ui.views.microgrid.query_params import EPISODE_STORE


def show_save_button(page_state: MicrogridPageState) -> None:
    widgets.show_button(
        "Save", _save_episode, page_state, icon=":material/save:", disabled=not page_state.episode.steps
    )


def show_open_menu(page_state: MicrogridPageState) -> None:
    if not (menu := widgets.show_menu("Open", icon=":material/folder_open:")):
        return
    with menu.container(width=440):
        if labels := make_labels_distinct({entry.key: entry.title for entry in EPISODE_STORE.list_entries()}):
            key = widgets.show_remembered_selectbox("Your saved episodes", labels, "selected_episode")
            with st.container(horizontal=True):
                widgets.show_button(
                    "Replay", lambda: replay_episode(page_state, query_params.load_saved_episode(key)), type="primary"
                )
                show_delete_button("Delete", key, partial(EPISODE_STORE.move_to_trash, key), type="tertiary")
        else:
            st.caption("Episodes that you save appear here.")
        show_undo(EPISODE_STORE.name)
        show_file_uploader("An episode's file", parse_episode, partial(_open_upload, page_state))


def show_download_menu(page_state: MicrogridPageState) -> None:
    if not (menu := widgets.show_menu("Download", icon=":material/download:", pauses_replay=True)):
        return
    from gridcore._utils.spreadsheet import serialize_csv
    from gridcore.report.microgrid import charts, tables
    from gridcore.report.microgrid.diagram import render_diagram

    episode, mode = page_state.episode, get_theme_mode()
    name = f"{episode.task} {episode.seed} {episode.label}"
    with menu, st.container(gap="xsmall"):
        with downloads.create_labelled_row("The episode"):
            serializers = {"json": episode.to_bytes, "csv": lambda: serialize_csv(tables.build_step_table(episode))}
            for file_type, serialize in serializers.items():
                data, file_name = rate_limits.defer_with_job_slot(serialize), make_file_name(name, f".{file_type}")
                st.download_button(file_type.upper(), data, file_name, on_click="ignore")
        downloads.show_svg_downloads(
            partial(render_diagram, page_state.displayed_episode.latest_observation, mode),
            f"step {page_state.step_index} {name}",
            key="microgrid diagram",
            label=f"The diagram at step {page_state.step_index}",
        )
        for chart, panel in charts.PANELS.items():
            build_chart = partial(charts.build_episode_chart, episode, chart, mode)
            downloads.show_chart_downloads(build_chart, f"{chart} {name}", key=chart, label=panel.title)


def replay_episode(page_state: MicrogridPageState, episode: Episode) -> None:
    page_state.open_episode(episode, autoplay=True)
    widgets.close_menus()


def _save_episode(page_state: MicrogridPageState) -> None:
    query_params.save_episode(page_state.episode)
    queue_toast("Saved. It is under Open.")


def _open_upload(page_state: MicrogridPageState, episode: Episode) -> None:
    replay_episode(page_state, episode)
    query_params.save_episode(episode)
