"""Encoding episodes as URL parameters, and storing them among the visitor's saves.

Manual steps and offline controllers' steps are encoded in the URL, so the link works for any visitor:
`moves=rule-6,2.5_0.1_1` is six steps of `rule`, then one manual step. An episode that cannot be reproduced offline,
such as a model's, is stored in the visitor's files and referenced by its key.
"""

import gzip
import math
import re
from itertools import groupby
from typing import Literal

from pydantic import NonNegativeInt

from gridcore.errors import InputError, make_unknown_name_error
from gridcore.microgrid import Action, Controller, Episode, advance, rules, start
from gridcore.microgrid.controllers import MANUAL_CONTROLLER_NAME
from gridcore.microgrid.episode import parse_episode
from gridcore.microgrid.model import parse_action
from gridcore.microgrid.registry import OFFLINE_CONTROLLERS
from gridcore.ui.state.url import UrlState
from gridcore.ui.storage.file_store import FileStore

EPISODE_FIELDS = ("task", "seed", "moves", "episode")
EPISODE_STORE = FileStore("episodes", "episode")
DRAFT_STORE = FileStore("episode-drafts", "episode", ".json.gz", max_entries=300)


class MicrogridUrlState(UrlState):
    """The Microgrid page's URL parameters. `episode` is a store key, and takes precedence over `moves`."""

    page = "microgrid"

    task: str | None = None
    seed: NonNegativeInt | None = None
    moves: str | None = None
    episode: str | None = None
    step: NonNegativeInt | None = None
    job: str | None = None
    view: Literal["operate", "compare"] = "operate"
    seeds: int | None = None

    def get_episode_params(self) -> dict[str, str]:
        values = self.model_dump(include=set(EPISODE_FIELDS), exclude_none=True)
        return {name: str(value) for name, value in values.items()}


def load_saved_episode(key: str) -> Episode:
    return load_episode_from_state(MicrogridUrlState(episode=key))


def save_episode(episode: Episode) -> None:
    outcome = f"{episode.status} at step {len(episode.steps)}"
    if episode.score is not None:
        outcome = f"score {episode.score:.3f}"
    title = f"{episode.task} · seed {episode.seed} · {episode.label:.80} · {outcome}"
    EPISODE_STORE.save_file(episode.to_bytes(), title, None, **make_task_params(episode))


def find_matching_saves(episode: Episode) -> list[str]:
    """Return the keys of the saved episodes with the task and seed of `episode`, newest first."""
    return [entry.key for entry in EPISODE_STORE.list_entries() if entry.details == make_task_params(episode)]


def apply_manual_step(episode: Episode, action: Action) -> Episode:
    return advance(episode, Controller.of(lambda _: action, MANUAL_CONTROLLER_NAME, decision_timeout=math.inf), steps=1)


def make_task_params(episode: Episode) -> dict[str, str]:
    return {"task": episode.task, "seed": str(episode.seed)}


def make_episode_params(episode: Episode) -> dict[str, str]:
    """Return URL parameters that restore `episode`. Store it as a draft if `moves` cannot reproduce it."""
    params = make_task_params(episode)
    controller_names = {step.controller for step in episode.steps}
    if controller_names <= {MANUAL_CONTROLLER_NAME, *OFFLINE_CONTROLLERS}:
        encoded_params = params | ({"moves": _encode_moves(episode)} if controller_names else {})
        decoded_episode = load_episode_from_state(MicrogridUrlState.from_params(encoded_params))
        if (decoded_episode.steps, decoded_episode.error) == (episode.steps, episode.error):
            return encoded_params
    data = gzip.compress(episode.to_bytes(), mtime=0)
    return params | {"episode": DRAFT_STORE.save_file(data, episode.task)}


def load_episode_from_state(state: MicrogridUrlState) -> Episode:
    if key := state.episode:
        return parse_episode((DRAFT_STORE if key in DRAFT_STORE else EPISODE_STORE).read_bytes(key), "That episode")
    episode = start(state.task or rules.DEFAULT_TASK, state.seed or 0)
    for move in filter(None, (state.moves or "").split(",")):
        episode = _apply_move(episode, move)
    return episode


def _encode_moves(episode: Episode) -> str:
    moves = []
    for name, steps in groupby(episode.steps, lambda step: step.controller):
        if name == MANUAL_CONTROLLER_NAME:
            moves += ["_".join(f"{value:g}" for _, value in step.action) for step in steps]
        else:
            moves.append(f"{name}-{len(list(steps))}")
    return ",".join(moves)


def _apply_move(episode: Episode, move: str) -> Episode:
    if episode.latest_observation.done:
        raise InputError(f"The link has more moves than its task's {len(episode.steps)} steps.")
    if match := re.fullmatch(r"([a-z_]+)(?:-([1-9][0-9]?))?", move):
        name, count = match.groups()
        # Accept only offline controllers, so that a link never starts a model.
        if name not in OFFLINE_CONTROLLERS:
            raise make_unknown_name_error("controller in a link", name[:60], OFFLINE_CONTROLLERS)
        return advance(episode, OFFLINE_CONTROLLERS[name], int(count) if count else None)
    if len(values := move.split("_")) != len(Action.model_fields):
        raise InputError(f"The link's move {move!r:.40} is neither like rule-6 nor like 2.5_0.1_0.")
    return apply_manual_step(episode, parse_action(dict(zip(Action.model_fields, values, strict=True))))
