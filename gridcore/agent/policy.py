"""The policy that lets an LLM operate the grid through the operator tools."""

from dataclasses import asdict, dataclass, field, replace

from gridcore._utils.token_usage import TokenUsage
from gridcore.agent.tools import AgentFeatures, DecisionPoint, ToolErrorCounts
from gridcore.llm.client import ModelClient, hash_prompt
from gridcore.llm.settings import ModelSettings
from gridcore.policies.protocol import PolicySpec, Situation
from gridcore.simulation.actions import Plan
from gridcore.simulation.events import MessageEvent
from gridcore.simulation.operator import OperatorInfo
from gridcore.simulation.rules import Rules

AGENT_VARIANTS = {
    "agent": (AgentFeatures(), "A language model with tools, behind the guardrail."),
    "agent_no_guardrail": (AgentFeatures(guardrail=False), "The agent without the guardrail."),
    "agent_no_sensitivity": (AgentFeatures(sensitivity=False), "The agent without relief options."),
}


class AgentPolicy:
    """The agent of one run. Each decision is a new conversation whose first message is the grid state."""

    def __init__(self, features: AgentFeatures, settings: ModelSettings) -> None:
        settings.check_credentials()
        self._features, self._settings = features, settings
        self._client: ModelClient | None = None
        self._error_counts = ToolErrorCounts()

    def __call__(self, situation: Situation) -> Plan | None:
        if self._client is None:
            prompt = self._features.build_prompt(situation.rules)
            self._client = ModelClient(self._settings, prompt, self._features.tools)
        decision = DecisionPoint(situation, self._features, self._error_counts)
        self._client.run_decision(
            format_opening_message(decision, self._settings),
            decision.call_tool,
            lambda role, text: situation.record(MessageEvent(tick=situation.tick, role=role, text=text)),
        )
        return decision.plan

    def validate_run(self) -> None:
        """Raise `NoUsableReplyError` if the model made no well-formed tool call: such a run must not be scored."""
        if self._client:
            self._client.require_usable_reply()

    @property
    def operator(self) -> OperatorInfo:
        client = self._client
        return OperatorInfo(
            name="agent",
            kind="agent",
            model=self._settings.model,
            prompt_hash=client and hash_prompt(client.system_prompt, client.tools),
            usage=(client.usage if client else TokenUsage()).add_counts(**asdict(self._error_counts)),
        )


def format_opening_message(decision: DecisionPoint, settings: ModelSettings) -> str:
    return f"You have {settings.max_turns} replies for this decision. The grid now:\n{decision.format_grid_state()}"


@dataclass(frozen=True)
class _AgentFactory:
    """A policy factory whose fields `apply_model_settings` and `get_agent_identity` can access."""

    features: AgentFeatures
    settings: ModelSettings = field(default_factory=ModelSettings)

    def __call__(self) -> AgentPolicy:
        return AgentPolicy(self.features, self.settings)


def list_agent_specs() -> list[PolicySpec]:
    return [
        PolicySpec(name, _AgentFactory(features), summary, uses_llm=True)
        for name, (features, summary) in AGENT_VARIANTS.items()
    ]


def apply_model_settings(spec: PolicySpec, settings: ModelSettings) -> PolicySpec:
    """Return a copy of an agent's `spec` that uses `settings`. Any other spec is returned unchanged."""
    if not isinstance(spec.factory, _AgentFactory):
        return spec
    return replace(spec, factory=replace(spec.factory, settings=settings))


def get_agent_identity(spec: PolicySpec) -> dict[str, str | int] | None:
    """Return the settings and the prompt hash that can affect an agent's score, or None for any other policy.

    The result contains no secret.
    """
    if not isinstance(spec.factory, _AgentFactory):
        return None
    features = spec.factory.features
    prompt_hash = hash_prompt(features.build_prompt(Rules()), features.tools)
    return spec.factory.settings.get_identity() | {"prompt": prompt_hash}
