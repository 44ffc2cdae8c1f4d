"""The `gridcore microgrid` commands."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gridcore.cli import agent_options as agent
from gridcore.cli import options
from gridcore.cli.output import print_json, print_message, print_notice, print_table, show_progress
from gridcore.errors import GridcoreError, InputError

if TYPE_CHECKING:
    from collections.abc import Callable

    from gridcore.microgrid import Episode, Evaluation


def serve_microgrid(
    port: Annotated[int, typer.Option(min=0, max=65535, help="Port to listen on, or 0 for any free port.")] = 7860,
    host: Annotated[str, typer.Option(help="Address to listen on.")] = "127.0.0.1",
) -> None:
    """Serve the microgrid environment over HTTP and OpenEnv's WebSocket protocol."""
    from gridcore.microgrid.service import app

    app.run_server(host, port, lambda url: print_message(f"Serving the microgrid at {url} (Ctrl+C stops it)"))


def evaluate_controllers(
    episodes: Annotated[int, typer.Option(metavar="N", help="Episodes per task, with seeds 0 to N - 1.")] = 200,
    controllers: Annotated[
        str | None,
        typer.Option(
            metavar="A,B",
            help="Controllers to run: do_nothing, random, battery_only, rule, optimal, llm.",
            show_default="all but llm",
        ),
    ] = None,
    tasks: Annotated[
        str | None,
        typer.Option(metavar="A,B", help="Tasks: load_balance, fault_recovery, optimal_dispatch.", show_default="all"),
    ] = None,
    save: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Save each finished episode in this new directory.")
    ] = None,
    as_json: options.JsonFlag = False,
    model: agent.ModelOption = None,
    max_turns: agent.TurnsOption = None,
    token_budget: agent.TokenBudgetOption = None,
    max_reply_tokens: agent.ReplyTokensOption = None,
    model_timeout: agent.TimeoutOption = None,
    claude_program: agent.ProgramOption = None,
) -> None:
    """Score controllers on common seeds, with confidence intervals and paired comparisons."""
    from gridcore.microgrid import TASKS, evaluation
    from gridcore.microgrid.controllers import LLM_CONTROLLER_NAME
    from gridcore.microgrid.llm import make_llm_controller
    from gridcore.microgrid.registry import OFFLINE_CONTROLLERS

    settings = agent.build_model_settings(
        model, max_turns, token_budget, max_reply_tokens, model_timeout, claude_program
    )
    names = list(OFFLINE_CONTROLLERS) if controllers is None else options.split_list(controllers)
    task_names = list(TASKS if tasks is None else dict.fromkeys(options.split_list(tasks)))
    requested = [make_llm_controller(settings) if name == LLM_CONTROLLER_NAME else name for name in names]
    resolved = evaluation.validate_evaluation_request(episodes, requested, task_names)
    save_episode = _make_episode_saver(save) if save else None
    if LLM_CONTROLLER_NAME in names:
        call_count = episodes * sum(TASKS[name].step_count for name in task_names)
        print_notice(f"This makes at least {call_count:,} calls to {settings.model}. Ctrl+C stops it.")
    with show_progress("Running episodes") as report_progress:
        result = evaluation.evaluate(episodes, resolved, task_names, progress=report_progress, on_episode=save_episode)
    if as_json:
        fields = ("summary", "comparisons", "failures", "seconds")
        print_json({"episodes": episodes} | {field: getattr(result, field) for field in fields})
    else:
        _print_tables(result)
    if failures := result.failures:
        first = failures[0]
        raise GridcoreError(
            f"Failed episodes: {len(failures):,}. A controller with one is unranked on that task. "
            f"The first was {first.task}, seed {first.seed}: {first.error}"
        )


def _make_episode_saver(directory: Path) -> Callable[[str, Episode], None]:
    if directory.expanduser().exists():
        raise InputError(f"--save must be a new directory, but {directory} already exists.")

    def save_episode(controller: str, episode: Episode) -> None:
        episode.save(directory / f"{episode.task}-{episode.seed}-{controller.split()[0]}.json")

    return save_episode


def _print_tables(evaluation: Evaluation) -> None:
    from gridcore.report.microgrid.tables import build_score_rows, describe_comparison

    for task in evaluation.outcomes:
        rows, scores = build_score_rows(evaluation, task), evaluation.get_ranked_scores(task)
        title = f"{task}, on {len(next(iter(evaluation.outcomes[task].values()))):,} common seeds"
        print_table(list(rows[0]), [list(row.values()) for row in rows], title)
        if len(scores) > 1:
            print_message(describe_comparison(evaluation.comparison(task, *list(scores)[:2])) + "\n")
