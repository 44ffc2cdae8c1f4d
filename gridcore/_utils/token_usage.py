"""LLM usage counters, stored in traces and evaluations."""

from typing import Self

from gridcore._utils.serialization import RevalidatedModel


class TokenUsage(RevalidatedModel):
    """The LLM usage of one run.

    Attributes:
        turns: The number of model replies.
        input_tokens: Input tokens that were neither read from nor written to the prompt cache.
        output_tokens: Tokens that the model generated.
        cache_read_tokens: Input tokens read from the prompt cache.
        cache_write_tokens: Input tokens written to the prompt cache.
        invalid_calls: The number of invalid tool calls.
        guardrail_refusals: The number of plans that the guardrail refused.
        out_of_turns: The number of decision points at which the model reached its turn limit.
        out_of_tokens: Whether the run exhausted its token budget.
    """

    turns: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    invalid_calls: int = 0
    guardrail_refusals: int = 0
    out_of_turns: int = 0
    out_of_tokens: bool = False

    @property
    def tokens(self) -> int:
        """The total of input and output tokens, including cache reads and writes."""
        return self.input_tokens + self.output_tokens + self.cache_read_tokens + self.cache_write_tokens

    def add_counts(self, **counts: int) -> Self:
        """Return a copy with each of `counts` added to the field of the same name."""
        return self.model_copy(update={name: getattr(self, name) + count for name, count in counts.items()})
