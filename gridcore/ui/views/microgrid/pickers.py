"""Pickers for the view, the task and the seed."""

from functools import partial

import streamlit as st

from gridcore.errors import InputError
from gridcore.microgrid import TASKS, rules, start
from gridcore.ui.components import widgets
from gridcore.ui.components.text import escape_markdown
from gridcore.ui.state.tab import make_setter
from gridcore.ui.views.microgrid.page_state import MicrogridPageState

VIEWS = {"operate": "Operate", "compare": "Compare controllers"}


def pick_view(view: str) -> None:
    widgets.show_segmented_control("View", VIEWS, view, make_setter("view", push=True), label_visibility="collapsed")


def pick_episode(page_state: MicrogridPageState) -> None:
    """Show the task and seed inputs. Changing either starts a new episode, and Undo restores the previous one."""

    def restart_episode(task: str | None = None, seed_text: str | None = None) -> None:
        seed = str(page_state.episode.seed) if seed_text is None else seed_text.strip()
        if not seed.isdecimal():
            raise InputError(f"A seed is a whole number from 0 (got {seed!r:.40}).")
        page_state.open_episode(start(task or page_state.episode.task, int(seed)))

    episode = page_state.episode
    labels = {name: f"{task.title} ({task.difficulty})" for name, task in TASKS.items()}
    widgets.show_selectbox("Task", labels, episode.task, restart_episode, label_visibility="collapsed", width=220)
    st.markdown("Seed", width="content", help="The same seed gives the same weather and demand.")
    # A text input, because JavaScript numbers cannot represent every seed.
    widgets.show_text_input(
        "Seed", str(episode.seed), partial(restart_episode, None), max_chars=20, label_visibility="collapsed", width=90
    )
    widgets.show_button(
        "Start over", restart_episode, icon=":material/restart_alt:", type="tertiary", disabled=not episode.steps
    )


def show_task_description(page_state: MicrogridPageState) -> None:
    task = rules.get_task(page_state.episode.task)
    st.caption(
        f"{task.description} The score is the mean reward over {task.step_count} steps; higher is better.",
        width="content",
        help=f"A step's reward is {escape_markdown(task.reward_text)}.\n\nn is supply less the load served, "
        "in MW; u is the share of demand that you leave unserved; P is the battery's power; V and "
        "f are voltage and frequency. Demand and solar move a little after you act.",
    )
