"""Options shared by the commands that can call a language model."""

from functools import partial
from typing import Annotated

import typer

from gridcore.llm.settings import (
    DEFAULT_MAX_REPLY_TOKENS,
    DEFAULT_MAX_TURNS,
    DEFAULT_TIMEOUT_SECONDS,
    DEFAULT_TOKEN_BUDGET,
    ModelSettings,
)

_make_option = partial(typer.Option, rich_help_panel="Language model")
_make_limit_option = partial(_make_option, min=1, metavar="N")

ModelOption = Annotated[
    str | None, _make_option("--model", metavar="NAME", help="Model to call.", show_default="the newest Claude Haiku")
]
TurnsOption = Annotated[
    int | None,
    _make_limit_option("--max-turns", help="Maximum model replies per decision.", show_default=str(DEFAULT_MAX_TURNS)),
]
TokenBudgetOption = Annotated[
    int | None,
    _make_limit_option(
        "--token-budget", help="Maximum tokens per run, cached ones included.", show_default=f"{DEFAULT_TOKEN_BUDGET:,}"
    ),
]
ReplyTokensOption = Annotated[
    int | None,
    _make_limit_option(
        "--max-reply-tokens",
        help="Maximum tokens per reply, thinking included. Not passed to --claude-program.",
        show_default=f"{DEFAULT_MAX_REPLY_TOKENS:,}",
    ),
]
TimeoutOption = Annotated[
    float | None,
    _make_option(
        "--model-timeout", metavar="SECONDS", help="Timeout per reply.", show_default=f"{DEFAULT_TIMEOUT_SECONDS:g}"
    ),
]
ProgramOption = Annotated[
    str | None,
    _make_option(
        "--claude-program",
        metavar="PROGRAM",
        help="Name or path of a claude program to call instead of the API. Its built-in tools are disabled.",
    ),
]


def build_model_settings(
    model: str | None,
    max_turns: int | None,
    token_budget: int | None,
    max_reply_tokens: int | None,
    timeout_seconds: float | None,
    program: str | None,
) -> ModelSettings:
    """Build `ModelSettings` from the option values, using the default for each that is None."""
    return ModelSettings(
        model=model,
        max_turns=max_turns or DEFAULT_MAX_TURNS,
        token_budget=token_budget or DEFAULT_TOKEN_BUDGET,
        timeout_seconds=DEFAULT_TIMEOUT_SECONDS if timeout_seconds is None else timeout_seconds,
        max_reply_tokens=max_reply_tokens or DEFAULT_MAX_REPLY_TOKENS,
        program=program,
    )
