"""The controller interface."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from gridcore._utils.timeouts import DECISION_TIMEOUT_SECONDS, validate_timeout
from gridcore.microgrid.model import ActionLike, Observation

LLM_CONTROLLER_NAME = "llm"
MANUAL_CONTROLLER_NAME = "by hand"


class ControllerDecision(NamedTuple):
    """An action with the metadata of an LLM controller. `EpisodeStep` describes the fields."""

    action: ActionLike
    note: str = ""
    tokens: int = 0
    gave_up: bool = False


DecisionFunction = Callable[[Observation], ActionLike | ControllerDecision]


@dataclass(frozen=True)
class Controller:
    """A named microgrid controller. Use `Controller.of` to create one from a function.

    Attributes:
        name: The name that episodes and evaluations record.
        factory: Returns the decision function. It is called each time the controller starts or resumes an
            episode, with the number of tokens that the episode has used.
        summary: A one-line description.
        concurrency: The number of episodes that an evaluation runs at once, on threads. A value above 1
            helps only if decisions wait for I/O.
        decision_timeout: The timeout of one decision, in seconds. It is `math.inf` for the built-in
            controllers, which bound their own run time.

    Raises:
        InputError: `decision_timeout` is not positive.
    """

    name: str
    factory: Callable[[int], DecisionFunction]
    summary: str = ""
    concurrency: int = 1
    decision_timeout: float = DECISION_TIMEOUT_SECONDS

    def __post_init__(self) -> None:
        validate_timeout(self.decision_timeout)

    @classmethod
    def of(
        cls,
        decide: DecisionFunction,
        name: str | None = None,
        summary: str = "",
        *,
        decision_timeout: float = DECISION_TIMEOUT_SECONDS,
    ) -> Controller:
        """Create a controller from a decision function.

        Args:
            decide: A function that takes an `Observation` and returns an `Action` or a dict of its fields.
            name: The controller's name. Defaults to the name of `decide`.
            summary: A one-line description.
            decision_timeout: The timeout of one decision, in seconds, or `math.inf` for none.

        Returns:
            A controller that calls `decide` at every step of every episode.

        Raises:
            InputError: `decision_timeout` is not positive.
        """
        default_name = getattr(decide, "__name__", type(decide).__name__)
        return cls(name or default_name, lambda tokens: decide, summary, decision_timeout=decision_timeout)


ControllerLike = Controller | DecisionFunction | str
