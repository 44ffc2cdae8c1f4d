"""The exception hierarchy. Every message is suitable for display to a user."""

import re
from collections.abc import Iterable
from difflib import get_close_matches

_SCHEMA_HINT = re.compile(
    r" (Its shape is|Give a shorter list, of actions like|A plan is a list of actions, each one of)"
    r'( \{"type": [^{}]*\}[,.])+'
)


class GridcoreError(Exception):
    """Base class of the errors that Gridcore raises. The message is suitable for display to a user."""


class InputError(GridcoreError, ValueError):
    """A file, name or argument is invalid, or exceeds a documented limit. It is also a `ValueError`."""


class PlanRefusedError(GridcoreError):
    """A plan violates a rule. None of its actions was applied."""


class MalformedPlanError(PlanRefusedError):
    """The value passed as a plan does not match the plan schema."""


class GuardrailError(PlanRefusedError):
    """A valid plan would lose more load than no action."""


class SolverError(GridcoreError):
    """A power flow or linear program has no solution."""


class FatalRunError(GridcoreError):
    """A run failed for a reason that would fail every other run too, such as an invalid API key."""


def make_unknown_name_error(noun: str, name: str, known_names: Iterable[str]) -> InputError:
    """Return an error for `name` that lists `known_names`, or the closest matches if there are over 12."""
    names = list(known_names)
    if len(names) <= 12:
        return InputError(f"Unknown {noun} {name!r}. Choose from: {', '.join(names)}.")
    suggestions = get_close_matches(name, names) or names[:3]
    return InputError(f"Unknown {noun} {name!r}. There are {len(names)}; try {', '.join(suggestions)}.")


def remove_schema_hints(message: str) -> str:
    """Remove from a plan refusal the JSON examples, which are intended only for an LLM."""
    return _SCHEMA_HINT.sub("", message)
