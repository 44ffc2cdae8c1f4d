"""The loop that runs a policy on a simulator."""

import logging
import math
from contextlib import AbstractContextManager, chdir, nullcontext
from pathlib import Path
from time import perf_counter
from traceback import extract_tb

from pydantic import ValidationError

from gridcore._utils.files import PACKAGE_DIRECTORY
from gridcore._utils.timeouts import DECISION_TIMEOUT_SECONDS, CallTimeoutError, call_with_timeout
from gridcore.errors import FatalRunError, GridcoreError, PlanRefusedError
from gridcore.policies.protocol import Policy, PolicySpec, Situation
from gridcore.simulation.actions import Plan, parse_plan
from gridcore.simulation.operator import OperatorInfo
from gridcore.traces.model import Trace
from gridcore.traces.recorder import RecordingSimulator

logger = logging.getLogger(__name__)


def run_policy(run: RecordingSimulator, spec: PolicySpec) -> Trace:
    """Run the policy of `spec` from the current tick of `run` to its end, and return the trace.

    Any exception from the policy marks the run failed. A `FatalRunError` is then re-raised, so that
    the caller can cancel its other runs.
    """
    if run.ended:
        return run.trace()
    start_time, policy = perf_counter(), None
    run.hand_over(OperatorInfo(name=spec.name, kind="agent" if spec.uses_llm else "policy"))
    try:
        with _restore_working_directory(spec):
            policy = _make_policy(spec)
            while run.advance_to_decision():
                _run_decision(run, spec, policy)
                run.advance()
        if spec.uses_llm and not run.error and hasattr(policy, "validate_run"):
            policy.validate_run()
    except CallTimeoutError as error:
        run.mark_failed(f"{error}{_format_error_location(error.__cause__) if error.__cause__ else ''}.")
    except GridcoreError as error:
        run.mark_failed(str(error) or type(error).__name__)
        if isinstance(error, FatalRunError):
            raise
    except KeyboardInterrupt:
        raise
    except BaseException as error:
        logger.debug("Policy %r raised %s on tick %d", spec.name, type(error).__name__, run.tick)
        run.mark_failed(f"The policy raised {type(error).__name__}: {error}{_format_error_location(error)}")
    finally:
        if isinstance(operator := getattr(policy, "operator", None), OperatorInfo):
            try:
                run.operator = OperatorInfo(**dict(operator) | {"name": spec.name})
            except ValidationError:  # Storing it would make the trace unloadable.
                logger.debug("Ignored the invalid `operator` attribute of policy %r", spec.name)
        run.seconds += perf_counter() - start_time
    return run.trace()


def suggest_plan(run: RecordingSimulator, spec: PolicySpec) -> Plan:
    """Return the plan of a new instance of the policy for the current tick. `run` is not modified."""
    with _restore_working_directory(spec):
        return _request_plan(spec, _make_policy(spec), Situation.from_simulator(run, record=lambda _: None))


def _restore_working_directory(spec: PolicySpec) -> AbstractContextManager[None]:
    """Return a context that undoes a policy's `os.chdir`, which would break the caller's relative paths."""
    return nullcontext() if spec.is_builtin else chdir(".")


def _make_policy(spec: PolicySpec) -> Policy:
    """Call the factory. It may import libraries or load weights, so it gets at least the default timeout."""
    seconds = math.inf if spec.is_builtin else max(spec.decision_timeout_seconds, DECISION_TIMEOUT_SECONDS)
    return call_with_timeout(spec.factory, seconds)


def _request_plan(spec: PolicySpec, policy: Policy, situation: Situation) -> Plan:
    seconds = math.inf if spec.is_builtin else spec.decision_timeout_seconds
    # `parse_plan` is inside the timeout, because it runs the body of a generator.
    return call_with_timeout(lambda: parse_plan(policy(situation)), seconds)


def _run_decision(run: RecordingSimulator, spec: PolicySpec, policy: Policy) -> None:
    situation, start_time = Situation.from_simulator(run), perf_counter()
    plan = _request_plan(spec, policy, situation)
    run.decision_seconds.append(perf_counter() - start_time)
    try:
        run.commit(plan)
    except PlanRefusedError as error:
        situation.record_refusal(plan, error)


def _format_error_location(error: BaseException) -> str:
    """Return the file and line of the innermost frame in the policy's file, because no traceback is displayed."""
    stack = extract_tb(error.__traceback__)
    frames = [frame for frame in stack if PACKAGE_DIRECTORY not in Path(frame.filename).parents]
    policy_frames = [frame for frame in frames if frame.filename == frames[0].filename]
    return f" ({Path(policy_frames[-1].filename).name}, line {policy_frames[-1].lineno})" if policy_frames else ""
