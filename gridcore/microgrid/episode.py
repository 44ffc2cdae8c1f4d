"""The episode record and its file format."""

import math
from itertools import groupby
from pathlib import Path
from typing import Any, Literal

from pydantic import ConfigDict, Field

from gridcore._utils.documents import DocumentFormat
from gridcore._utils.files import StrPath, read_file, write_file
from gridcore._utils.serialization import FrozenModel
from gridcore.errors import GridcoreError, InputError
from gridcore.microgrid import rules
from gridcore.microgrid.environment import Microgrid
from gridcore.microgrid.model import Action, Observation, Seed
from gridcore.version import __version__

MAX_TEXT_LENGTH = 2_000


class EpisodeStep(FrozenModel):
    """One recorded step of an episode.

    Attributes:
        controller: The name of the controller that chose the action.
        action: The requested action.
        observation: The observation after the step.
        reward: The step's reward.
        note: An LLM controller's text and notices for this step.
        tokens: The LLM tokens used for this step.
        gave_up: Whether an LLM exhausted its turns or tokens, so that the step ran with no action.
    """

    controller: str = Field(min_length=1, max_length=200)
    action: Action
    observation: Observation
    reward: float
    note: str = Field(default="", max_length=MAX_TEXT_LENGTH)
    tokens: int = Field(default=0, ge=0, le=10**12)
    gave_up: bool = False


class Episode(FrozenModel):
    """The immutable record of an episode, as `start`, `advance`, `play` and `load_episode` return it.

    Attributes:
        format: The identifier of the file format.
        format_version: The version of the file format.
        product_version: The Gridcore version that created the episode.
        task: A key of `TASKS`.
        seed: The seed of the initial state, the drift of load and solar, and the fault.
        fault_blocks_battery: Whether the battery power is 0 in the step in which the fault occurs. It is
            false for an episode of format version 1 that includes that step.
        error: The cause of the controller's failure after the last recorded step, or None.
        start: The initial observation.
        steps: The completed steps, in order.
    """

    model_config = ConfigDict(title="microgrid episode")

    format: Literal["gridcore-microgrid-episode"] = "gridcore-microgrid-episode"
    format_version: Literal[2] = 2
    product_version: str = Field(default=__version__, max_length=100)
    task: str
    seed: Seed
    fault_blocks_battery: bool = True
    error: str | None = Field(default=None, max_length=MAX_TEXT_LENGTH)
    start: Observation
    steps: tuple[EpisodeStep, ...] = ()

    @property
    def observations(self) -> list[Observation]:
        """The initial observation, followed by the observation after each step."""
        return [self.start, *(step.observation for step in self.steps)]

    @property
    def latest_observation(self) -> Observation:
        """The observation after the last step, or the initial observation if there is no step."""
        return self.steps[-1].observation if self.steps else self.start

    @property
    def status(self) -> Literal["ok", "failed", "unfinished"]:
        """`failed` if `error` is set, `ok` if all steps of the task are complete, and `unfinished` otherwise."""
        if self.error is not None:
            return "failed"
        return "ok" if self.latest_observation.done else "unfinished"

    @property
    def score(self) -> float | None:
        """The mean reward, clamped to the range 0 to 1, or None unless `status` is `ok`."""
        if self.status != "ok":
            return None
        return rules.compute_score(rules.get_task(self.task), self.latest_observation.episode_reward)

    @property
    def tokens(self) -> int:
        """The LLM tokens used by all steps."""
        return sum(step.tokens for step in self.steps)

    @property
    def label(self) -> str:
        """The names of the controllers in order, such as `rule` or `by hand, then rule`."""
        names = [name for name, _ in groupby(step.controller for step in self.steps)]
        if len(names) > 3:
            return f"{' and '.join(dict.fromkeys(names))}, in turns"
        return ", then ".join(names) or "not started"

    def truncate_steps(self, step_count: int) -> Episode:
        """Return a copy with only the first steps and no error, which `advance` can continue.

        Args:
            step_count: The number of steps to retain. A negative value counts as 0.
        """
        steps = self.steps[: max(step_count, 0)]
        blocks_battery = self.fault_blocks_battery or not _includes_fault(self.task, len(steps))
        return self.model_copy(update={"steps": steps, "error": None, "fault_blocks_battery": blocks_battery})

    def restore_environment(self) -> Microgrid:
        """Replay the recorded actions, and return the `Microgrid` in its state after the last step."""
        microgrid = Microgrid(self.task, self.seed, fault_blocks_battery=self.fault_blocks_battery)
        for step in self.steps:
            microgrid.step(step.action)
        return microgrid

    def to_bytes(self) -> bytes:
        """Serialize the episode as UTF-8 JSON."""
        return self.model_dump_json().encode()

    def save(self, path: StrPath, *, overwrite: bool = False) -> Path:
        """Write the episode to a JSON file, which `load_episode` and the dashboard can open.

        Args:
            path: The output file.
            overwrite: Whether to replace an existing file.

        Returns:
            The path of the file.

        Raises:
            InputError: The file exists and `overwrite` is false, or it cannot be written.
        """
        return write_file(path, self.to_bytes(), overwrite=overwrite)

    def __repr__(self) -> str:
        outcome = self.status if self.score is None else f"score {self.score:.3f}"
        return f"<Episode {self.task}, seed {self.seed}, under {self.label!r}: {outcome}>"

    __str__ = __repr__


def parse_episode(data: bytes, name: str) -> Episode:
    """Parse an episode, and verify it by replaying its seed and actions. `name` identifies it in errors."""
    episode = DocumentFormat(Episode, {1: _migrate_version_1}).load(data, name)
    try:
        _verify_episode(episode)
    except GridcoreError as error:
        raise InputError(f"{name} does not replay. {error}") from None
    return episode


def load_episode(path: StrPath) -> Episode:
    """Load an episode file, and verify it by replaying its seed and actions.

    Args:
        path: A plain or gzipped JSON file of format version 1 or 2.

    Returns:
        The episode, migrated to the current format version.

    Raises:
        InputError: The file is unreadable or invalid, or a stored value differs from the replayed one.
    """
    return parse_episode(read_file(path), str(path))


def _migrate_version_1(document: dict[str, Any]) -> dict[str, Any]:
    """Migrate format version 1, whose fault does not block the battery, retaining that rule if a step used it."""
    steps = document.get("steps")
    has_fault = isinstance(steps, list) and _includes_fault(str(document.get("task")), len(steps))
    return document | {"fault_blocks_battery": not has_fault}


def _includes_fault(task: str, step_count: int) -> bool:
    fault_step = rules.TASKS[task].fault_step if task in rules.TASKS else None
    return fault_step is not None and step_count >= fault_step


def _verify_episode(episode: Episode) -> None:
    microgrid = Microgrid(episode.task, episode.seed, fault_blocks_battery=episode.fault_blocks_battery)
    if len(episode.steps) > microgrid.task.step_count:
        raise InputError(f"It has {len(episode.steps)} steps; its task has {microgrid.task.step_count}.")
    _check_fields_match("At the start", dict(episode.start), dict(microgrid.observation))
    for step in episode.steps:
        observation, reward = microgrid.step(step.action)
        stored = dict(step.observation, reward=step.reward)
        _check_fields_match(f"At step {observation.step}", stored, dict(observation, reward=reward))


def _check_fields_match(location: str, stored: dict[str, object], replayed: dict[str, Any]) -> None:
    """Raise `InputError` at the first stored field that differs from the replayed one. Floats have a tolerance."""
    for field, value in stored.items():
        expected = replayed[field]
        is_close = isinstance(value, float) and math.isclose(value, expected, abs_tol=1e-6)
        if value != expected and not is_close:
            raise InputError(f"{location}, {field} is {value!r:.40}, but the rules give {expected!r}.")
