"""Starting, running and forking a single simulation."""

from contextlib import suppress

from gridcore._utils.files import StrPath
from gridcore.agent.policy import apply_model_settings
from gridcore.errors import FatalRunError, InputError
from gridcore.grid.catalog import DEFAULT_GRID, load_bundled_grid, load_grid
from gridcore.grid.model import Grid
from gridcore.llm.settings import ModelSettings
from gridcore.policies.runner import run_policy
from gridcore.scenarios.incident import Incident
from gridcore.scenarios.suites import IncidentLike, resolve_incident
from gridcore.simulation.operator import HUMAN_OPERATOR
from gridcore.simulation.rules import RulesLike, load_rules
from gridcore.studies.registry import PolicyLike, resolve_policy
from gridcore.traces.model import Trace, resolve_trace
from gridcore.traces.recorder import RecordingSimulator
from gridcore.traces.replay import replay_trace


def resolve_grid(incident: Incident, grid: StrPath | Grid | None = None) -> Grid:
    """Load `grid`, or if it is None, the bundled grid that `incident` names."""
    if grid is not None:
        return load_grid(grid)
    try:
        return load_bundled_grid(incident.grid or DEFAULT_GRID)
    except InputError as error:
        raise InputError(
            f"{error} If incident {incident.id!r} is for a grid file, give that file as the grid."
        ) from None


def start(incident: IncidentLike, *, grid: StrPath | Grid | None = None, rules: RulesLike = None) -> RecordingSimulator:
    """Start a simulation that the caller steps and operates.

    Args:
        incident: An `Incident`, its fields as a dict, an incident id such as `"storm-0"`, or an incident file's path.
        grid: A `Grid`, a bundled grid's name or a grid file's path. Defaults to the grid that the incident names.
        rules: A `Rules` object, or a dict or JSON file of the fields to change. Defaults to `Rules()`.

    Returns:
        The simulator at tick 0. Step it with `commit` and `advance`, and call `trace` for the result.

    Raises:
        InputError: An argument is invalid, or the incident does not match the grid.
    """
    incident = resolve_incident(incident)
    return RecordingSimulator(incident, resolve_grid(incident, grid), load_rules(rules), HUMAN_OPERATOR)


def run(
    incident: IncidentLike,
    policy: PolicyLike = "no_action",
    *,
    grid: StrPath | Grid | None = None,
    rules: RulesLike = None,
    settings: ModelSettings | None = None,
    decision_timeout: float | None = None,
) -> Trace:
    """Simulate an incident to its end under a policy.

    Args:
        incident: An `Incident`, its fields as a dict, an incident id such as `"storm-0"`, or an incident file's path.
        policy: A built-in policy's name, `file.py:name`, `module:name`, a function or a class.
        grid: A `Grid`, a bundled grid's name or a grid file's path. Defaults to the grid that the incident names.
        rules: A `Rules` object, or a dict or JSON file of the fields to change. Defaults to `Rules()`.
        settings: The model, API key and budgets, if the policy is an agent.
        decision_timeout: The time limit in seconds for each decision of a user-defined policy. Defaults to 60.

    Returns:
        The run's trace. If the policy fails, nothing is raised: `status` is `"failed"` and `error` has the cause.

    Raises:
        InputError: An argument is invalid, or the incident does not match the grid.
    """
    return _run_to_end(start(incident, grid=grid, rules=rules), policy, settings, decision_timeout)


def fork(
    trace: Trace | StrPath,
    tick: int,
    policy: PolicyLike,
    *,
    settings: ModelSettings | None = None,
    decision_timeout: float | None = None,
) -> Trace:
    """Replay a trace up to a tick, and continue it under another policy.

    Args:
        trace: A `Trace` or a trace file's path.
        tick: The first tick on which `policy` decides. The decisions on earlier ticks are replayed.
        policy: A built-in policy's name, `file.py:name`, `module:name`, a function or a class.
        settings: The model, API key and budgets, if the policy is an agent.
        decision_timeout: The time limit in seconds for each decision of a user-defined policy. Defaults to 60.

    Returns:
        The new run's trace. If the policy fails, `status` is `"failed"` and `error` has the cause.

    Raises:
        InputError: `tick` is outside the trace, or another argument is invalid.
    """
    return _run_to_end(replay_trace(resolve_trace(trace), tick), policy, settings, decision_timeout)


def _run_to_end(
    simulator: RecordingSimulator, policy: PolicyLike, settings: ModelSettings | None, decision_timeout: float | None
) -> Trace:
    spec = resolve_policy(policy).replace_timeout(decision_timeout)
    if settings:
        spec = apply_model_settings(spec, settings)
    with suppress(FatalRunError):  # The trace records it.
        run_policy(simulator, spec)
    return simulator.trace()
