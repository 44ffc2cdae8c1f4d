"""Functions that run a controller on an episode."""

import logging
from contextlib import chdir
from functools import partial

from gridcore._utils.formatting import replace_surrogates
from gridcore._utils.timeouts import call_with_timeout
from gridcore.errors import FatalRunError, GridcoreError
from gridcore.microgrid import rules
from gridcore.microgrid.controllers import Controller, ControllerDecision, ControllerLike, DecisionFunction
from gridcore.microgrid.environment import Microgrid
from gridcore.microgrid.episode import MAX_TEXT_LENGTH, Episode, EpisodeStep
from gridcore.microgrid.model import parse_action
from gridcore.microgrid.registry import resolve_controller

logger = logging.getLogger(__name__)


def start(task: str = rules.DEFAULT_TASK, seed: int | None = None) -> Episode:
    """Create an episode with no steps, for `advance` to continue.

    Args:
        task: A key of `TASKS`.
        seed: An integer from 0 to 2**64 - 1. Defaults to a random seed.

    Returns:
        An episode with the status `unfinished`.

    Raises:
        InputError: `task` is unknown, or `seed` is invalid.
    """
    microgrid = Microgrid(task, seed)
    return Episode(task=task, seed=microgrid.seed, start=microgrid.observation)


def play(task: str, controller: ControllerLike, seed: int | None = None) -> Episode:
    """Run one complete episode.

    Args:
        task: A key of `TASKS`.
        controller: A built-in controller's name (`do_nothing`, `random`, `battery_only`, `rule`, `optimal` or
            `llm`), a `Controller`, or a function from an `Observation` to an `Action` or a dict of its fields.
        seed: An integer from 0 to 2**64 - 1. Defaults to a random seed.

    Returns:
        An episode with the status `ok`, or `failed` if the controller failed as `advance` describes.

    Raises:
        InputError: `task` or `controller` is unknown, or `seed` is invalid.
        FatalRunError: An error, such as an invalid API key, would fail every episode.
    """
    return advance(start(task, seed), controller)


def advance(episode: Episode, controller: ControllerLike, steps: int | None = None) -> Episode:
    """Continue an episode with a controller, which may differ from that of the earlier steps.

    Args:
        episode: The episode to continue. It is not modified.
        controller: A built-in controller's name, a `Controller` or a decision function, as in `play`.
        steps: The maximum number of steps to add. Defaults to all remaining steps.

    Returns:
        A new episode. If the controller raises an exception, times out or returns an invalid action, the
        episode has the status `failed`, the completed steps and the cause in `error`. It also fails if it
        ends without an LLM controller having made any valid tool call.

    Raises:
        InputError: `controller` is an unknown name.
        FatalRunError: An error, such as an invalid API key, would fail every episode.
    """
    controller = resolve_controller(controller)
    microgrid = episode.restore_environment()
    decide = controller.factory(episode.tokens)
    new_steps: list[EpisodeStep] = []
    error = None
    try:
        # Restore the working directory afterwards, in case the controller calls `os.chdir`.
        with chdir("."):
            while not microgrid.done and (steps is None or len(new_steps) < steps):
                new_steps.append(_run_step(microgrid, controller, decide))
    except FatalRunError:
        raise
    except (Exception, SystemExit) as cause:
        type_prefix = "" if isinstance(cause, GridcoreError) else f"{type(cause).__name__}: "
        location = f"{controller.name} failed at step {len(microgrid.rewards) + 1}"
        logger.debug("%s.", location, exc_info=True)
        error = replace_surrogates(f"{location}. {type_prefix}{cause}")[:MAX_TEXT_LENGTH]
    all_steps = (*episode.steps, *new_steps)
    controller_steps = (step for step in all_steps if step.controller == controller.name)
    if new_steps and microgrid.done and all(step.gave_up for step in controller_steps):
        error = f"{controller.name} never produced a usable tool call. The steps' notes say why."
    return episode.model_copy(update={"steps": all_steps, "error": error})


def _run_step(microgrid: Microgrid, controller: Controller, decide: DecisionFunction) -> EpisodeStep:
    result = call_with_timeout(partial(decide, microgrid.observation), controller.decision_timeout)
    decision = result if isinstance(result, ControllerDecision) else ControllerDecision(result)
    action = parse_action(decision.action)
    reward = microgrid.apply_action(action.battery_dispatch, action.load_shed, action.switch_cmd)
    return EpisodeStep(
        controller=controller.name,
        action=action,
        observation=microgrid.observation,
        reward=reward,
        note=replace_surrogates(decision.note[:MAX_TEXT_LENGTH]),
        tokens=decision.tokens,
        gave_up=decision.gave_up,
    )
