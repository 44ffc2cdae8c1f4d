"""The guardrail, which refuses a plan whose what-if is worse than no action."""

import inspect
from typing import Any

from gridcore._utils.formatting import format_mw
from gridcore.errors import GuardrailError, InputError, PlanRefusedError
from gridcore.policies.protocol import Policy, Situation
from gridcore.simulation.actions import Plan, parse_plan


def check_guardrail(situation: Situation, plan: Plan) -> None:
    """Raise `PlanRefusedError` if `plan` is illegal, or its subclass `GuardrailError` if it is worse than no action."""
    result = situation.what_if(plan)
    if result.is_harmful:
        with_plan, no_action = result
        raise GuardrailError(
            f"The plan would lose {format_mw(with_plan.lost_mw, 1)} ({with_plan.protected_lost_mw:.1f} protected), "
            f"and no_action loses {format_mw(no_action.lost_mw, 1)} ({no_action.protected_lost_mw:.1f} protected)."
        )


def guarded(policy: Policy | type) -> Policy:
    """Wrap a policy in the guardrail.

    The guardrail refuses a plan whose what-if loses more load, or more protected load, than no
    action. The trace records the refusal, and no action is taken on that tick. A what-if has no later
    faults or plans, so the guardrail can refuse the first step of a good multi-tick strategy.

    Args:
        policy: A function or callable object that takes a `Situation`, or a class of such objects.

    Returns:
        A policy with the same name.

    Raises:
        InputError: `policy` is not callable.
    """
    if not callable(policy):
        raise InputError(f"The guardrail takes a function or a class, not {policy!r:.60}.")
    return _GuardedPolicy(policy)


class _GuardedPolicy:
    """A class instead of a closure, so that the deep copy for each run also copies the wrapped policy."""

    def __init__(self, policy: Any) -> None:
        self._policy = policy
        self.__name__ = getattr(policy, "__name__", type(policy).__name__)
        self.__doc__ = policy.__doc__

    def __call__(self, situation: Situation) -> Plan | None:
        if inspect.isclass(self._policy):
            self._policy = self._policy()
        plan = parse_plan(self._policy(situation))
        if not plan.actions:
            return None
        try:
            check_guardrail(situation, plan)
        except PlanRefusedError as error:
            situation.record_refusal(plan, error)
            return None
        return plan
