"""An offline estimate of the agent's token usage."""

import json

from gridcore.agent.policy import format_opening_message
from gridcore.agent.tools import AgentFeatures, DecisionPoint, ToolErrorCounts
from gridcore.grid.model import Grid
from gridcore.llm.settings import ModelSettings
from gridcore.policies.protocol import Situation
from gridcore.scenarios.incident import Incident
from gridcore.simulation.operator import OperatorInfo
from gridcore.simulation.rules import Rules
from gridcore.simulation.simulator import CascadeSimulator

# These values are assumed, not measured. JSON has few characters per token, and an overload takes
# one turn for relief options, two for what-ifs and one for the plan.
CHARACTERS_PER_TOKEN = 3
TURNS_PER_OVERLOAD = 4
TOKENS_ADDED_PER_TURN = 700


def estimate_tokens(incident: Incident, grid: Grid, rules: Rules, settings: ModelSettings | None = None) -> int:
    """Estimate a run's input and output tokens, cached or not, from the decision points of the no-action run."""
    settings, features = settings or ModelSettings(), AgentFeatures()
    prompt_length = len(features.build_prompt(rules)) + len(json.dumps(features.tools))
    simulator = CascadeSimulator(incident, grid, rules, OperatorInfo(name="agent", kind="agent"))
    tokens = 0
    while simulator.advance_to_decision():
        situation = Situation.from_simulator(simulator)
        opening_message = format_opening_message(DecisionPoint(situation, features, ToolErrorCounts()), settings)
        request_tokens = (prompt_length + len(opening_message)) // CHARACTERS_PER_TOKEN
        turn_count = min(TURNS_PER_OVERLOAD if situation.overloads else 1, settings.max_turns)
        tokens += sum(request_tokens + turn * TOKENS_ADDED_PER_TURN for turn in range(turn_count))
        simulator.advance()
    return min(tokens, settings.token_budget)
