"""Descriptions of a language model's tool calls, for the event log."""

import json
from contextlib import suppress

from gridcore._utils.formatting import format_mw, join_with_and
from gridcore.errors import MalformedPlanError, remove_schema_hints
from gridcore.report.formatting import format_action
from gridcore.simulation.actions import Action, parse_plan
from gridcore.simulation.events import ToolCallEvent


def describe_tool_call(call: ToolCallEvent) -> str:
    """Describe `call` in one sentence. For malformed arguments or an unknown tool, state only the tool's name."""
    match call.tool, call.arguments, _parse_actions(call):
        case "get_grid_state", {"bus": int(bus)}, _:
            return f"Looked around bus {bus}."
        case "get_grid_state", _, _:
            return "Looked at the grid."
        case "relief_options", {"line": int(line)}, _:
            return f"Asked what would relieve line {line}."
        case "what_if", _, [*actions]:
            return f"What if we {_format_actions(actions)}?"
        case "apply_actions", _, [*actions]:
            return f"Asked to {_format_actions(actions)}."
        case "done", _, _:
            return "Chose not to act."
    return f"Called “{call.tool}”."


def describe_tool_result(call: ToolCallEvent) -> str:
    """Return the error message or a summary of a `what_if` result. Other results are too long and give `""`."""
    if call.is_error:
        return remove_schema_hints(call.result)
    with suppress(ValueError, RecursionError):
        match json.loads(call.result):
            case {"with_plan": {"lost_mw": float(plan_mw)}, "doing_nothing": {"lost_mw": float(no_action_mw)}}:
                return f"It would lose {format_mw(plan_mw)}, against {format_mw(no_action_mw)} with no action."
    return ""


def format_raw_tool_call(call: ToolCallEvent) -> str:
    """Return the verbatim tool name, arguments and result."""
    return f"{call.tool}({json.dumps(call.arguments, ensure_ascii=False)})\n\n{call.result}"


def _parse_actions(call: ToolCallEvent) -> tuple[Action, ...] | None:
    with suppress(MalformedPlanError):
        return parse_plan(call.arguments).actions
    return None


def _format_actions(actions: list[Action]) -> str:
    return join_with_and(map(format_action, actions)) if actions else "take no action"
