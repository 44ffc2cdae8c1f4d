"""Paired evaluation of controllers on common seeds."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from threading import Event
from time import perf_counter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gridcore._utils.statistics import compute_mean_interval, run_paired_test
from gridcore._utils.timeouts import MAX_TIMEOUTS, TIMEOUT_MESSAGE
from gridcore.errors import FatalRunError, InputError
from gridcore.microgrid import rules
from gridcore.microgrid.controllers import Controller, ControllerLike
from gridcore.microgrid.episode import Episode
from gridcore.microgrid.registry import OFFLINE_CONTROLLERS, resolve_controller
from gridcore.microgrid.runner import advance, play, start

MAX_EPISODES = 100_000
TIE_TOLERANCE = 1e-9


class EpisodeOutcome(NamedTuple):
    """The part of an episode that an evaluation retains.

    Attributes:
        score: The episode's score, or None if it failed.
        error: The cause of the failure, or None.
        tokens: The LLM tokens used.
        gave_up: Whether an LLM exhausted its turns or tokens in any step.
    """

    score: float | None
    error: str | None
    tokens: int
    gave_up: bool


@dataclass(frozen=True)
class ControllerSummary:
    """The statistics of one controller on one task.

    Attributes:
        task: The task's name.
        controller: The controller's name.
        mean_score: The mean score over all seeds.
        low: The lower bound of the mean's 95% confidence interval. NaN with fewer than 2 episodes.
        high: The upper bound of that interval.
        success_rate: The fraction of episodes with a score of at least 0.5.
        episodes: The number of completed episodes.
        failed: The number of failed episodes.
        gave_up: The number of episodes in which an LLM exhausted its turns or tokens in any step.
        tokens: The LLM tokens used by all episodes.
        unranked: Whether any episode failed. If so, `mean_score`, `low`, `high` and `success_rate` are NaN.
    """

    task: str
    controller: str
    mean_score: float
    low: float
    high: float
    success_rate: float
    episodes: int
    failed: int
    gave_up: int
    tokens: int
    unranked: bool


@dataclass(frozen=True)
class ControllerComparison:
    """A comparison of two controllers on one task, paired by seed, over the seeds that both completed.

    Attributes:
        task: The task's name.
        first: The controller with the higher mean score on those seeds.
        second: The other controller.
        difference: The mean score of `first` minus that of `second`.
        low: The lower bound of the difference's 95% confidence interval.
        high: The upper bound of that interval.
        wins: The number of seeds on which `first` scored higher.
        ties: The number of seeds on which the scores differ by at most 1e-9.
        losses: The number of seeds on which `second` scored higher.
        significant: Whether the interval excludes 0, `p_value` is below 0.05 and at least 6 seeds are not tied.
        p_value: The two-sided p-value of a sign-flip permutation test.
        unranked: Those of the two controllers that have a failed episode on this task.
    """

    task: str
    first: str
    second: str
    difference: float
    low: float
    high: float
    wins: int
    ties: int
    losses: int
    significant: bool
    p_value: float
    unranked: tuple[str, ...]


@dataclass(frozen=True)
class EpisodeFailure:
    """A failed episode of an evaluation.

    Attributes:
        task: The task's name.
        controller: The controller's name.
        seed: The episode's seed.
        error: The cause of the failure.
    """

    task: str
    controller: str
    seed: int
    error: str


@dataclass(frozen=True, repr=False)
class Evaluation:
    """The result of `evaluate`.

    Attributes:
        outcomes: The episode outcomes, indexed as `outcomes[task][controller][seed]`.
        seconds: The wall-clock duration of the evaluation, in seconds.
    """

    outcomes: dict[str, dict[str, list[EpisodeOutcome]]]
    seconds: float

    @cached_property
    def summary(self) -> list[ControllerSummary]:
        """One row per task and controller. Within a task, the best controller is first and unranked ones are last."""
        return [
            _summarize_controller(task, name, scores, by_controller[name])
            for task, by_controller in self.outcomes.items()
            for name, scores in self._get_all_scores(task).items()
        ]

    @cached_property
    def comparisons(self) -> list[ControllerComparison]:
        """One comparison per task and pair of controllers."""
        return [
            _compare_controllers(task, dict(pair))
            for task in self.outcomes
            for pair in combinations(self._get_all_scores(task).items(), 2)
        ]

    @property
    def failures(self) -> list[EpisodeFailure]:
        """All failed episodes."""
        return [
            EpisodeFailure(task, name, seed, outcome.error)
            for task, by_controller in self.outcomes.items()
            for name, outcomes in by_controller.items()
            for seed, outcome in enumerate(outcomes)
            if outcome.error is not None
        ]

    def get_ranked_scores(self, task: str) -> dict[str, NDArray[np.float64]]:
        """Return the scores of the controllers that have no failed episode on a task.

        Args:
            task: The name of an evaluated task.

        Returns:
            An array of scores indexed by seed for each controller name, in descending order of mean score.
        """
        return {name: row for name, row in self._get_all_scores(task).items() if not np.isnan(row).any()}

    def comparison(self, task: str, one: str, other: str) -> ControllerComparison:
        """Return the paired comparison of two controllers, which may be named in either order.

        Args:
            task: The name of an evaluated task.
            one: The name of a controller.
            other: The name of another controller.

        Raises:
            InputError: The evaluation does not include the task or both controllers.
        """
        for comparison in self.comparisons:
            if comparison.task == task and {comparison.first, comparison.second} == {one, other}:
                return comparison
        raise InputError(f"This evaluation does not compare {one!r} with {other!r} on {task!r}.")

    def _get_all_scores(self, task: str) -> dict[str, NDArray[np.float64]]:
        """Return the scores by controller and seed, with NaN for a failed episode: best first, unranked last."""
        rows = {name: np.array([outcome.score for outcome in row], float) for name, row in self.outcomes[task].items()}
        return dict(sorted(rows.items(), key=lambda row: np.nan_to_num(-row[1].sum(), nan=np.inf)))


def evaluate(
    episodes: int,
    controllers: Sequence[ControllerLike] = tuple(OFFLINE_CONTROLLERS),
    tasks: Sequence[str] = tuple(rules.TASKS),
    *,
    progress: Callable[[int, int], None] | None = None,
    on_episode: Callable[[str, Episode], None] | None = None,
) -> Evaluation:
    """Run every controller on seeds 0 to `episodes - 1` of every task.

    A controller with a failed episode is unranked on that task, and no other score changes. After 3
    decision timeouts on a task, the remaining seeds of a sequential controller fail without running.

    Args:
        episodes: The number of seeds per task, from 1 to 100,000.
        controllers: Built-in controller names, decision functions or `Controller` objects, with unique
            names. Defaults to all built-in controllers except `llm`.
        tasks: Keys of `TASKS`. Defaults to all tasks.
        progress: Called after each episode with the completed and the total episode count.
        on_episode: Called after each episode with the controller's name and the `Episode`.

    Returns:
        The outcomes, with their summary statistics and paired comparisons.

    Raises:
        InputError: `episodes` is out of range, a list is empty, or a name is unknown or duplicated.
        FatalRunError: An error, such as an invalid API key, would fail every episode.
    """
    resolved_controllers = validate_evaluation_request(episodes, controllers, tasks)
    outcomes: dict[str, dict[str, list[EpisodeOutcome]]] = {task: {} for task in tasks}
    start_time, completed_count = perf_counter(), 0
    for task, by_controller in outcomes.items():
        for controller in resolved_controllers:
            controller_outcomes = by_controller[controller.name] = []
            run_episodes = _run_sequentially if controller.concurrency == 1 else _run_concurrently
            for episode in run_episodes(task, controller, episodes):
                gave_up = any(step.gave_up for step in episode.steps)
                controller_outcomes.append(EpisodeOutcome(episode.score, episode.error, episode.tokens, gave_up))
                completed_count += 1
                if on_episode:
                    on_episode(controller.name, episode)
                if progress:
                    progress(completed_count, episodes * len(resolved_controllers) * len(outcomes))
    return Evaluation(outcomes, perf_counter() - start_time)


def validate_evaluation_request(
    episodes: int, controllers: Sequence[ControllerLike], tasks: Sequence[str]
) -> list[Controller]:
    """Validate the arguments of `evaluate` before any episode runs, and return the resolved controllers."""
    if not 1 <= episodes <= MAX_EPISODES:
        raise InputError(f"episodes must be from 1 to {MAX_EPISODES:,} (got {episodes:,}).")
    for parameter, values in (("controllers", controllers), ("tasks", tasks)):
        if isinstance(values, str) or not values:
            raise InputError(f"{parameter} must be a non-empty list (got {values!r:.40}).")
    for task in tasks:
        rules.get_task(task)
    resolved_controllers = [resolve_controller(controller) for controller in controllers]
    names = [controller.name for controller in resolved_controllers]
    if duplicates := [name for name in names if names.count(name) > 1]:
        raise InputError(f"Two controllers are named {duplicates[0]!r}. Controller names must be unique.")
    return resolved_controllers


def _run_sequentially(task: str, controller: Controller, episode_count: int) -> Iterator[Episode]:
    """Yield each seed's episode. After `MAX_TIMEOUTS` timeouts, the remaining ones fail without running."""
    timeout_count = 0
    for seed in range(episode_count):
        if timeout_count < MAX_TIMEOUTS:
            episode = play(task, controller, seed)
            timeout_count += TIMEOUT_MESSAGE in (episode.error or "")
        else:
            error = f"It was skipped, after {MAX_TIMEOUTS} timeouts on other seeds."
            episode = start(task, seed).model_copy(update={"error": error})
        yield episode


def _run_concurrently(task: str, controller: Controller, episode_count: int) -> Iterator[Episode]:
    """Yield each seed's episode in order, running `controller.concurrency` episodes at once."""
    stop_event = Event()

    def run_until_stopped(seed: int) -> Episode:
        """Advance one step at a time, so that a fatal error or an interrupt stops all requests promptly."""
        episode = start(task, seed)
        while episode.status == "unfinished" and not stop_event.is_set():
            try:
                episode = advance(episode, controller, steps=1)
            except FatalRunError:
                stop_event.set()
                raise
        return episode

    pool = ThreadPoolExecutor(controller.concurrency)
    try:
        yield from pool.map(run_until_stopped, range(episode_count))
    finally:
        stop_event.set()
        pool.shutdown(cancel_futures=True)


def _summarize_controller(
    task: str, name: str, scores: NDArray[np.float64], outcomes: list[EpisodeOutcome]
) -> ControllerSummary:
    failed_count = sum(outcome.error is not None for outcome in outcomes)
    return ControllerSummary(
        task,
        name,
        *compute_mean_interval([] if failed_count else scores),
        success_rate=np.nan if failed_count else float((scores >= rules.SUCCESS_SCORE).mean()),
        episodes=len(scores) - failed_count,
        failed=failed_count,
        gave_up=sum(outcome.gave_up for outcome in outcomes),
        tokens=sum(outcome.tokens for outcome in outcomes),
        unranked=failed_count > 0,
    )


def _compare_controllers(task: str, scores: dict[str, NDArray[np.float64]]) -> ControllerComparison:
    first, second = scores
    differences = scores[first] - scores[second]
    differences = differences[~np.isnan(differences)]
    differences[np.abs(differences) <= TIE_TOLERANCE] = 0
    if differences.sum() < 0:
        first, second, differences = second, first, -differences
    test = run_paired_test(differences, TIE_TOLERANCE)
    return ControllerComparison(
        task,
        first,
        second,
        *test.interval,
        wins=test.wins,
        ties=test.ties,
        losses=test.losses,
        significant=test.is_significant,
        p_value=test.p_value,
        unranked=tuple(name for name, row in scores.items() if np.isnan(row).any()),
    )
