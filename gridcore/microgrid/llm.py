"""The LLM controller, which runs one short conversation per step."""

import json
import math

from gridcore.errors import InputError
from gridcore.llm.client import ModelClient
from gridcore.llm.messages import ToolDefinition, ToolResult
from gridcore.llm.settings import ModelSettings
from gridcore.microgrid import rules
from gridcore.microgrid.controllers import LLM_CONTROLLER_NAME, Controller, ControllerDecision, DecisionFunction
from gridcore.microgrid.model import Action, Observation, parse_action

SUMMARY = "A language model reads the rules and each observation, and decides."
DEFAULT_CONCURRENCY = 4

ACT_TOOL = ToolDefinition.from_model("act", "Play the next step. A field left out is 0.", Action)
ACT_USAGE_HINT = 'Call act like this: {"battery_dispatch": 2.5, "load_shed": 0.1, "switch_cmd": 0}.'
SYSTEM_PROMPT = f"""\
You operate a microgrid with solar, a battery, a load and two switchable segments. Your score is \
the mean reward over the episode. Each message gives the task and the present observation. Give \
your reason in one sentence, and call `act` once.

In a step:
1. Your switch command and battery power P apply. The state of charge falls by \
{rules.SOC_PER_MW}·P and stays from {rules.SOC_RANGE[0]} to {rules.SOC_RANGE[1]}; P is cut to \
what the battery can really give or take.
2. Load and solar then move at random. You act before seeing that.
3. Segment 1 carries {rules.SEGMENT_SHARES[1]:.0%} of the load, and segment 2 \
{rules.SEGMENT_SHARES[2]:.0%}. Served = load × (share connected) × (1 − load_shed).
4. Net balance n = solar + P − served. V = 1 + {rules.PU_PER_MW}·n. \
f = {rules.NOMINAL_HZ:g} + {rules.HZ_PER_MW}·n.
5. u is the share of the load that is curtailed, or on an open segment that has no fault.

`fault_segment` names a faulted segment until it is repaired, which takes \
{rules.REPAIR_STEPS[0]} to {rules.REPAIR_STEPS[1]} steps with that segment open. `fault_active` is \
true while it is closed."""


def make_llm_controller(settings: ModelSettings | None = None, concurrency: int = DEFAULT_CONCURRENCY) -> Controller:
    """Create a controller that calls a model. Raise `ModelSetupError` if the API key or the program is missing."""
    settings = settings or ModelSettings()
    settings.check_credentials()

    def create_decision_function(used_tokens: int) -> DecisionFunction:
        client = ModelClient(settings, SYSTEM_PROMPT, [ACT_TOOL])
        # The token budget covers the whole episode, including the steps before a pause.
        client.usage = client.usage.add_counts(input_tokens=used_tokens)
        return lambda observation: _request_decision(client, observation)

    return Controller(
        f"{LLM_CONTROLLER_NAME} ({settings.model:.100})", create_decision_function, SUMMARY, concurrency, math.inf
    )


def _request_decision(client: ModelClient, observation: Observation) -> ControllerDecision:
    action = Action()
    notes: list[str] = []

    def call_tool(name: str, arguments: object) -> ToolResult:
        nonlocal action
        try:
            if name != ACT_TOOL.name:
                raise InputError("There is no such tool.")
            action = parse_action(arguments)
        except InputError as error:
            notes.append(f"[Refused: {error}]")
            return ToolResult(f"{error} {ACT_USAGE_HINT}", is_error=True)
        return ToolResult("Done.", is_final=True)

    def append_note(role: str, text: str) -> None:
        notes.append(text if role == "model" else f"[{text}]")

    initial_tokens = client.usage.tokens
    has_decided = client.run_decision(_format_observation(observation), call_tool, append_note)
    return ControllerDecision(action, " ".join(notes), client.usage.tokens - initial_tokens, gave_up=not has_decided)


def _format_observation(observation: Observation) -> str:
    task = rules.get_task(observation.task)
    fields = {name: round(value, 3) if isinstance(value, float) else value for name, value in observation}
    return (
        f"{task.description} In a step, load moves by up to {task.load_drift_mw} MW and solar by up to "
        f"{task.solar_drift_mw} MW. A step's reward is {task.reward_text}.\n{json.dumps(fields)}"
    )
