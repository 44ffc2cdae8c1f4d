"""A run that an external client controls through tool calls."""

import json
from collections.abc import Callable

from gridcore._utils.token_usage import TokenUsage
from gridcore.agent import observations
from gridcore.agent.prompts import describe_rules
from gridcore.agent.tools import AgentFeatures, DecisionPoint, ToolErrorCounts
from gridcore.errors import GridcoreError
from gridcore.llm.client import hash_prompt
from gridcore.llm.messages import ToolResult
from gridcore.policies.protocol import Situation
from gridcore.simulation.operator import OperatorInfo
from gridcore.traces.model import Trace
from gridcore.traces.recorder import RecordingSimulator

# Some MCP clients truncate server instructions at 2 KB. This text comes first, and the rules fit in the remainder.
USAGE_INSTRUCTIONS = (
    "Start with `get_grid_state`, and test plans with `what_if`. End each decision with "
    "`apply_actions` or `done`, which returns the next state. Go on until the incident has ended. "
    "`floor_mw` is then the least that anyone could have lost.\n\n"
)


class OperatorSession:
    """Dispatch a client's tool calls, and advance `simulator` after each decision.

    `save_trace` is called after each decision, so that a disconnect loses none.
    """

    def __init__(
        self,
        simulator: RecordingSimulator,
        operator: OperatorInfo,
        features: AgentFeatures,
        save_trace: Callable[[Trace], object],
    ) -> None:
        self.simulator, self.features, self._save_trace = simulator, features, save_trace
        self.instructions = USAGE_INSTRUCTIONS + describe_rules(simulator.rules, guardrail=features.guardrail)
        self._error_counts = ToolErrorCounts()
        prompt_hash = hash_prompt(self.instructions, features.tools)
        simulator.hand_over(operator.model_copy(update={"prompt_hash": prompt_hash}))
        self._decision = self._advance_to_decision()

    def call_tool(self, name: str, arguments: object) -> ToolResult:
        """Run a tool. If it ends the decision, commit the plan and return the next grid state or the final result."""
        if self.simulator.ended:
            return ToolResult(self._format_final_result(), is_error=name != "get_grid_state")
        result = self._decision.call_tool(name, arguments)
        if not result.is_final:
            return result
        self.simulator.commit(self._decision.plan)
        self.simulator.advance()
        self._decision = self._advance_to_decision()
        text = self._format_final_result() if self.simulator.ended else self._decision.format_grid_state()
        try:
            self._save_trace(self.get_trace())
        except GridcoreError as error:
            return ToolResult(f"{text}\nThe decision stands, but is not saved. {error}", is_error=True)
        return ToolResult(text)

    def get_trace(self) -> Trace:
        """Return the current trace, with the tool error counts in the operator's usage."""
        usage = TokenUsage(**vars(self._error_counts))
        self.simulator.operator = self.simulator.operator.model_copy(update={"usage": usage})
        return self.simulator.trace()

    def _advance_to_decision(self) -> DecisionPoint:
        self.simulator.advance_to_decision()
        return DecisionPoint(Situation.from_simulator(self.simulator), self.features, self._error_counts)

    def _format_final_result(self) -> str:
        trace = self.simulator.trace()
        if trace.lost_mw is None:
            return json.dumps({"incident_ended": True, "error": trace.error})
        scores = observations.describe_losses(self.simulator.state) | {"floor_mw": round(trace.floor_mw, 2)}
        return json.dumps({"incident_ended": True, **scores})
