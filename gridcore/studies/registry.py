"""The registry of policies by name: the built-in ones, and those that the user registers at start-up."""

import inspect
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from gridcore._utils.formatting import make_unique_name
from gridcore.agent.policy import list_agent_specs
from gridcore.errors import InputError, make_unknown_name_error
from gridcore.policies import baselines
from gridcore.policies.loading import import_policy, instantiate_policy
from gridcore.policies.planner import PlannerPolicy
from gridcore.policies.protocol import Policy, PolicySpec

PolicyLike = str | PolicySpec | Policy | Callable[[], Policy]

_registered_specs: dict[str, PolicySpec] = {}


def get_policies() -> dict[str, PolicySpec]:
    """Return every policy that a page or a URL may name, by name."""
    return _BUILTIN_SPECS | _registered_specs


def list_offline_policies() -> list[str]:
    """Return the names of the policies that call no LLM."""
    return [name for name, spec in get_policies().items() if not spec.uses_llm]


def get_policy(name: str) -> PolicySpec:
    """Look up a policy. This imports no code, so `name` may come from a URL or a file."""
    if name not in (policies := get_policies()):
        raise make_unknown_name_error("policy", name, policies)
    return policies[name]


def resolve_policy(policy: PolicyLike) -> PolicySpec:
    """Return the spec for a policy name, `file.py:name`, `module:name`, function or class.

    This can import code, so `policy` must never be text from a page, a URL or a data file.
    """
    if isinstance(policy, PolicySpec):
        return policy
    if isinstance(policy, str) and policy.endswith(".py"):
        raise InputError(f"Name the function or class too, as in {policy}:my_policy.")
    if isinstance(policy, str) and ":" not in policy:
        return get_policy(policy)
    for name, (builtin_policy, _) in _OFFLINE_POLICIES.items():
        if policy is builtin_policy:
            return _BUILTIN_SPECS[name]
    spec = import_policy(policy) if isinstance(policy, str) else _make_policy_spec(policy)
    if spec.name not in _BUILTIN_SPECS:
        return spec
    # Scores under a built-in name must be the built-in policy's.
    return replace(spec, name=f"{spec.name} (own)")


def register_policy(policy: PolicyLike, decision_timeout: float | None = None) -> PolicySpec:
    """Register a user's policy for this process's pages, under a unique name, and return its spec."""
    spec = resolve_policy(policy).replace_timeout(decision_timeout)
    for existing_spec in get_policies().values():
        if existing_spec.factory == spec.factory:
            return existing_spec
    spec = replace(spec, name=make_unique_name(spec.name, get_policies()))
    _registered_specs[spec.name] = spec
    return spec


def _make_policy_spec(policy: Policy | Callable[[], Policy]) -> PolicySpec:
    if not callable(policy):
        raise InputError(f"policy must be a name, a function or a class, not {policy!r:.60}.")
    name = getattr(policy, "__name__", type(policy).__name__)
    summary = (inspect.getdoc(policy) or "").partition("\n")[0]
    return PolicySpec(name, partial(instantiate_policy, policy), summary)


# Names and summaries are stored in traces and evaluations, so they are not derived from the code.
_OFFLINE_POLICIES: dict[str, tuple[Any, str]] = {
    "no_action": (baselines.take_no_action, "Does nothing, and lets the relays act."),
    "greedy_shed": (baselines.shed_nearby_load, "Sheds the worst line's excess among the three largest loads near it."),
    "greedy_checked": (
        baselines.shed_with_guardrail,
        "Sheds like greedy_shed, unless a what-if shows that doing nothing loses less.",
    ),
    "redispatch_relief": (
        baselines.redispatch_or_shed,
        "Moves the generators that best relieve the worst line, and sheds only if that fails.",
    ),
    "planner": (PlannerPolicy, "Plans switching, redispatch and shedding, several ticks ahead."),
}
_BUILTIN_SPECS = {
    name: PolicySpec(name, partial(instantiate_policy, policy), summary, is_builtin=True)
    for name, (policy, summary) in _OFFLINE_POLICIES.items()
} | {spec.name: replace(spec, is_builtin=True) for spec in list_agent_specs()}
