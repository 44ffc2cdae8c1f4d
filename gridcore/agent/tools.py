"""The operator tools, shared by the agent and MCP clients."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from pydantic import Field, JsonValue, ValidationError

from gridcore._utils.serialization import FrozenModel, NonBoolInt, format_validation_error, sanitize_json
from gridcore.agent import observations
from gridcore.agent.prompts import build_system_prompt
from gridcore.errors import GuardrailError, InputError, PlanRefusedError, make_unknown_name_error
from gridcore.llm.messages import Json, ToolDefinition, ToolResult
from gridcore.policies.guardrail import check_guardrail
from gridcore.policies.protocol import Situation
from gridcore.simulation.actions import ACTION_TEMPLATES, Plan
from gridcore.simulation.events import MessageEvent, ToolCallEvent
from gridcore.simulation.plans import apply_plan
from gridcore.simulation.rules import Rules

MAX_ARGUMENT_CHARACTERS = 20_000
MAX_ARGUMENT_BRACKETS = 150
# A successful call of one of these tools ends the decision. The other tools are read-only.
FINAL_TOOLS = ("apply_actions", "done")


@dataclass(frozen=True)
class AgentFeatures:
    """The agent's optional features, which its ablation variants disable.

    Attributes:
        guardrail: Whether `apply_actions` rejects a plan that is worse than no action.
        sensitivity: Whether the `relief_options` tool is available.
    """

    guardrail: bool = True
    sensitivity: bool = True

    @property
    def tools(self) -> list[ToolDefinition]:
        return [ToolDefinition.from_model(name, spec.description, spec.model) for name, spec in self.tool_specs.items()]

    @property
    def tool_specs(self) -> dict[str, _ToolSpec]:
        return {name: spec for name, spec in _TOOL_SPECS.items() if self.sensitivity or name != "relief_options"}

    def build_prompt(self, rules: Rules) -> str:
        return build_system_prompt(rules, guardrail=self.guardrail, sensitivity=self.sensitivity)


@dataclass
class ToolErrorCounts:
    """The failed tool calls of a run. The field names match those of `TokenUsage`."""

    invalid_calls: int = 0
    guardrail_refusals: int = 0


class _GridStateArguments(FrozenModel):
    bus: NonBoolInt | None = Field(None, description="Show this bus's surroundings instead.")


class _LineArguments(FrozenModel):
    line: NonBoolInt = Field(description="The line's id.")


class _DoneArguments(FrozenModel):
    reason: str = Field("", description="One sentence on why, for the replay.")


class DecisionPoint:
    """The tool dispatcher of one decision point. Every call is recorded in the trace, and none changes the grid."""

    def __init__(self, situation: Situation, features: AgentFeatures, error_counts: ToolErrorCounts) -> None:
        self.situation, self.features, self.error_counts = situation, features, error_counts
        self.plan: Plan | None = None
        """The accepted plan, for the caller to commit."""

    def format_grid_state(self) -> str:
        return _format_compact_json(observations.describe_grid_state(self.situation))

    def call_tool(self, name: str, raw_arguments: object) -> ToolResult:
        """Validate, run and record a tool call. Invalid input or a refused plan returns an error result."""
        name, arguments = name[:100], _sanitize_arguments(raw_arguments)
        request = refusal = None
        try:
            request = self._validate_arguments(name, arguments)
            text = _format_compact_json(_TOOL_SPECS[name].handler(self, request))
            result = ToolResult(text, is_final=name in FINAL_TOOLS)
        except (InputError, PlanRefusedError) as error:
            is_guardrail_refusal = isinstance(error, GuardrailError)
            self.error_counts.guardrail_refusals += is_guardrail_refusal
            self.error_counts.invalid_calls += not is_guardrail_refusal
            prefix = "The guardrail refuses it. " if is_guardrail_refusal else ""
            result = ToolResult(f"{prefix}{error}", is_error=True, is_malformed=request is None)
            if name == "apply_actions" and isinstance(error, PlanRefusedError):
                refusal = error
        self._record_call(name, arguments, request, result)
        if refusal and isinstance(request, Plan):
            self.situation.record_refusal(request, refusal)
        if isinstance(request, _DoneArguments) and request.reason.strip():
            self.situation.record(MessageEvent(tick=self.situation.tick, text=request.reason))
        return result

    def _validate_arguments(self, name: str, arguments: JsonValue) -> FrozenModel:
        if name not in self.features.tool_specs:
            raise make_unknown_name_error("tool", name, self.features.tool_specs)
        spec = _TOOL_SPECS[name]
        try:
            return spec.model.model_validate({} if arguments is None else arguments)
        except ValidationError as error:
            problems = format_validation_error(error)
            raise InputError(f"The call is malformed: {problems}. Call {name} with {spec.usage_example}.") from None

    def _record_call(self, name: str, arguments: JsonValue, request: FrozenModel | None, result: ToolResult) -> None:
        grid = self.situation.grid
        parts = request.actions if isinstance(request, Plan) else (request,)

        def collect_ids(field: str, known_ids: Any) -> tuple[int, ...]:
            ids = dict.fromkeys(getattr(part, field, None) for part in parts)
            return tuple(value for value in ids if value is not None and value in known_ids.tolist())

        event = ToolCallEvent(
            tick=self.situation.tick,
            tool=name,
            arguments=arguments,
            result=result.text,
            is_error=result.is_error,
            lines=collect_ids("line", grid.branches.id[grid.is_line]),
            buses=collect_ids("bus", grid.buses.id),
            gens=collect_ids("gen", grid.units.id[grid.is_gen]),
        )
        self.situation.record(event)

    def _get_grid_state(self, request: _GridStateArguments) -> Json:
        if request.bus is None:
            return observations.describe_grid_state(self.situation)
        return observations.describe_bus_neighborhood(self.situation.state, request.bus)

    def _get_relief_options(self, request: _LineArguments) -> Json:
        return observations.describe_relief_options(self.situation.state, request.line)

    def _run_what_if(self, plan: Plan) -> Json:
        return observations.describe_what_if(self.situation.state, plan)

    def _apply_actions(self, plan: Plan) -> Json:
        if self.features.guardrail:
            check_guardrail(self.situation, plan)
        else:
            apply_plan(self.situation.state, plan)
        self.plan = plan
        return {"accepted": True}

    def _end_decision(self, _: _DoneArguments) -> Json:
        return {"accepted": True}


class _ToolSpec(NamedTuple):
    """A tool's definition and handler. `usage_example` is sent to the model after a malformed call."""

    description: str
    model: type[FrozenModel]
    """The pydantic model that validates the arguments."""
    usage_example: str
    handler: Callable[[DecisionPoint, Any], Json]


_PLAN_USAGE_EXAMPLE = (
    f'{{"actions": [<action>, ...], "reason": "<why>"}}, where each action is one of '
    f"{', '.join(ACTION_TEMPLATES.values())}"
)
_TOOL_SPECS = {
    "get_grid_state": _ToolSpec(
        "The grid now: overloads with their relay timers, open lines, islands and their headroom, "
        "generators, loads near the trouble, and your earlier plans. With `bus`: the branches, "
        "generators and loads around that bus.",
        _GridStateArguments,
        '{} or {"bus": <id>}',
        DecisionPoint._get_grid_state,
    ),
    "relief_options": _ToolSpec(
        "The generator moves and the load shedding that unload one line most. `effect` is the "
        "change in its flow for each MW moved, the balance included: negative relieves it.",
        _LineArguments,
        '{"line": <id>}',
        DecisionPoint._get_relief_options,
    ),
    "what_if": _ToolSpec(
        "Try a plan on a copy of the grid, to the end of the cascade, beside doing nothing. "
        "It changes nothing. Losses count from the start of the incident.",
        Plan,
        _PLAN_USAGE_EXAMPLE,
        DecisionPoint._run_what_if,
    ),
    "apply_actions": _ToolSpec(
        "Commit a plan. If it is accepted, this decision ends. If it is refused, nothing changes.",
        Plan,
        _PLAN_USAGE_EXAMPLE,
        DecisionPoint._apply_actions,
    ),
    "done": _ToolSpec(
        "End this decision without acting.", _DoneArguments, '{} or {"reason": "<why>"}', DecisionPoint._end_decision
    ),
}


def _format_compact_json(value: Json) -> str:
    return json.dumps(value, separators=(",", ":"))


def _sanitize_arguments(arguments: object) -> JsonValue:
    """Return `arguments` in a form that a trace can store: their first 200 characters if too large or too deep."""
    text = json.dumps(arguments)
    bracket_count = text.count("[") + text.count("{")
    if len(text) > MAX_ARGUMENT_CHARACTERS or bracket_count > MAX_ARGUMENT_BRACKETS:
        return text[:200]
    return sanitize_json(arguments)
