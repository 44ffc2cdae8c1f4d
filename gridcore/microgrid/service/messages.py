"""Request and response models, shared by the HTTP routes and the WebSocket.

The docstring of an HTTP model is published in `/openapi.json`, unless the model sets or inherits
`describe_in_schema`.
"""

from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from gridcore._utils.serialization import FrozenModel, describe_in_schema, format_validation_error
from gridcore.errors import GridcoreError, InputError
from gridcore.microgrid import rules
from gridcore.microgrid.environment import EpisodeStateError, Microgrid
from gridcore.microgrid.model import Action, ActionLike, Observation, Seed
from gridcore.microgrid.service.episode_store import CapacityError, UnknownEpisodeError

MAX_MESSAGE_BYTES = 65_536
_TASK_ENUM_SCHEMA: dict[str, Any] = {"enum": [*rules.TASKS, None]}
_STATUS_AND_CODE_BY_ERROR = {
    InputError: (422, "VALIDATION_ERROR"),
    EpisodeStateError: (409, "EXECUTION_ERROR"),
    UnknownEpisodeError: (404, "SESSION_ERROR"),
    CapacityError: (429, "CAPACITY_REACHED"),
}


class EpisodeRequest(FrozenModel):  # noqa: D101
    episode_id: str | None = Field(default=None, max_length=255, description="Leave out for the default episode")


class ResetRequest(EpisodeRequest):  # noqa: D101
    task: str | None = Field(default=None, json_schema_extra=_TASK_ENUM_SCHEMA)
    seed: Seed | None = None
    new_episode: bool = Field(default=False, description="Ask for an episode of your own")

    def create_environment(self) -> Microgrid:
        """Create the simulator for the requested task and seed."""
        return Microgrid(rules.DEFAULT_TASK if self.task is None else self.task, self.seed)


class SentAction(Action):
    """An action as a client sends it, with OpenEnv's optional metadata."""

    metadata: dict[str, Any] | None = Field(default=None, description="From OpenEnv; ignored")


class StepRequest(SentAction, EpisodeRequest):
    """The body of `POST /step`."""

    model_config = describe_in_schema("An action's fields, or the same inside `action`.")

    action: SentAction | None = None
    timeout_s: float | None = Field(default=None, description="From OpenEnv; ignored")
    request_id: str | None = Field(default=None, description="From OpenEnv; ignored")

    @model_validator(mode="after")
    def _check_single_form(self) -> Self:
        if self.action is not None and not self.model_fields_set.isdisjoint(Action.model_fields):
            raise ValueError('Give the action\'s fields inside "action" or beside it, not both')
        return self


class GraderRequest(EpisodeRequest):
    """Other fields, such as a client's own rewards, are ignored."""

    model_config = ConfigDict(extra="ignore")

    task: str | None = Field(default=None, json_schema_extra=_TASK_ENUM_SCHEMA)


class SocketMessage(FrozenModel):
    """A client's WebSocket message. The schema of `data` depends on `type`."""

    type: Literal["reset", "step", "state", "close"]
    data: dict[str, Any] | None = None


class ResetReply(Observation):
    """The initial observation and the episode's id."""

    episode_id: str | None = Field(default=None, description="Absent for the default episode")


class StepReply(FrozenModel):  # noqa: D101
    observation: Observation
    reward: float
    done: bool
    info: dict[str, float] = Field(description="After the last step, the score")


class GraderReply(FrozenModel):  # noqa: D101
    task: str
    score: float
    success: bool
    steps: int
    rewards: list[float]


class ErrorReply(FrozenModel):  # noqa: D101
    error: str
    code: str


def parse_message[M: BaseModel](model: type[M], body: bytes | str) -> M:
    """Parse `body` as JSON, regardless of its content type. An empty body is parsed as `{}`."""
    try:
        return model.model_validate_json(body.strip() or "{}")
    except ValidationError as error:
        raise InputError(f"The request is not valid: {format_validation_error(error)}.") from None


def run_step(microgrid: Microgrid, action: ActionLike) -> StepReply:
    """Apply `action`, and return the reply, which includes the score after the last step."""
    observation, reward = microgrid.step(action)
    info = {"score": microgrid.score} if microgrid.done else {}
    return StepReply(observation=observation, reward=reward, done=microgrid.done, info=info)


def compute_grade(microgrid: Microgrid, task: str | None) -> GraderReply:
    """Score the episode. Raise `InputError` if `task` is given and is not the episode's task."""
    if task is not None and rules.get_task(task) is not microgrid.task:
        raise InputError(f"This episode's task is {microgrid.task.name!r}, not {task!r}.")
    return GraderReply(
        task=microgrid.task.name,
        score=microgrid.score,
        success=microgrid.score >= rules.SUCCESS_SCORE,
        steps=len(microgrid.rewards),
        rewards=microgrid.rewards,
    )


def make_error_reply(error: GridcoreError) -> tuple[int, ErrorReply]:
    """Return the HTTP status and the reply for a rejected request. The error codes are OpenEnv's."""
    status, code = _STATUS_AND_CODE_BY_ERROR[type(error)]
    return status, ErrorReply(error=str(error), code=code)
