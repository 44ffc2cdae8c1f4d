"""The description of a run's operator that a trace stores."""

from typing import Literal

from gridcore._utils.serialization import RevalidatedModel
from gridcore._utils.token_usage import TokenUsage


class OperatorInfo(RevalidatedModel):
    """The policy, person or agent that operates a run.

    Attributes:
        name: The name in labels and tables.
        kind: `"policy"`, `"person"`, `"agent"` or `"mcp"`. Only a person may act outside decision points.
        note: The source of the decisions, if `name` does not identify it. It is displayed with `name`.
        model: An agent's model id.
        prompt_hash: The hash of an agent's prompt.
        usage: An agent's token and turn counts.
    """

    name: str
    kind: Literal["policy", "person", "agent", "mcp"] = "policy"
    note: str | None = None
    model: str | None = None
    prompt_hash: str | None = None
    usage: TokenUsage | None = None


HUMAN_OPERATOR = OperatorInfo(name="by hand", kind="person")
