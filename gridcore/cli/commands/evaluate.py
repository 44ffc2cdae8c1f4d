"""The `gridcore evaluate` command."""

import shlex
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gridcore._utils.files import validate_output_path
from gridcore.cli import agent_options as agent
from gridcore.cli import options
from gridcore.cli.output import (
    print_message,
    print_notice,
    print_table,
    redirect_policy_output,
    request_confirmation,
    show_progress,
)
from gridcore.errors import GridcoreError, InputError

if TYPE_CHECKING:
    from gridcore.studies.evaluation import Evaluation

CONFIRMATION_THRESHOLD_TOKENS = 10_000_000

_make_results_option = partial(typer.Option, rich_help_panel="Results")


def evaluate_policies(
    suite: Annotated[
        str | None, typer.Option(metavar="NAME|FILE", help="Suite of incidents to run.", show_default="standard")
    ] = None,
    policies: Annotated[
        list[str] | None,
        typer.Option(
            "--policies",
            "--policy",
            metavar="A,B",
            help="Policies, each as a name, file.py:name or module:name.",
            show_default="all that use no language model",
        ),
    ] = None,
    repeats: Annotated[
        int | None, typer.Option(metavar="N", help="Runs per incident and policy.", show_default="1")
    ] = None,
    robustness: Annotated[
        bool, typer.Option("--robustness", help="Also vary the relay delay, instant trip, reserve and demand.")
    ] = False,
    out: Annotated[
        Path | None,
        _make_results_option(metavar="DIR", help="New directory for the runs.", show_default="in the data directory"),
    ] = None,
    resume: Annotated[
        Path | None, _make_results_option(metavar="DIR", help="Resume the evaluation saved in this directory.")
    ] = None,
    export: Annotated[
        list[Path] | None,
        _make_results_option(metavar="FILE", help="Also write a .csv, .json, .json.gz or .md file. May be repeated."),
    ] = None,
    markdown: Annotated[bool, typer.Option("--markdown", help="Print only the scores, as Markdown.")] = False,
    yes: Annotated[bool, typer.Option("--yes", help="Skip the confirmation of a large token estimate.")] = False,
    overwrite: options.OverwriteFlag = False,
    as_json: options.JsonFlag = False,
    workers: options.WorkersOption = None,
    scheduler: options.SchedulerOption = None,
    decision_timeout: options.DecisionTimeoutOption = None,
    grid: options.GridOption = None,
    ratings: options.RatingsOption = "auto",
    protect: options.ProtectOption = None,
    rules: options.RulesOption = None,
    model: agent.ModelOption = None,
    max_turns: agent.TurnsOption = None,
    token_budget: agent.TokenBudgetOption = None,
    max_reply_tokens: agent.ReplyTokensOption = None,
    model_timeout: agent.TimeoutOption = None,
    claude_program: agent.ProgramOption = None,
) -> None:
    """Run every incident of a suite under every policy, and compare the policies."""
    from gridcore.scenarios.suites import STANDARD_SUITE
    from gridcore.scenarios.suites import suite as load_suite
    from gridcore.studies import evaluation
    from gridcore.studies.evaluation.journal import SUITE_FILE, VARIANTS_DIRECTORY, make_evaluation_path, read_setup

    _validate_outputs(export or [], overwrite, as_json, markdown)
    out, resume = (path and path.expanduser() for path in (out, resume))
    # Without --suite or --policies, --resume reuses the saved setup. Its policy names are looked up, never imported.
    setup = read_setup(resume) if resume and not (suite or policies) else None
    source = resume / SUITE_FILE if resume and setup else suite or STANDARD_SUITE
    directory = resume or out or make_evaluation_path()
    if setup and model is None:
        model = next((policy.model for policy in setup.policies if policy.model), None)
    with redirect_policy_output(), _print_resume_hint(directory), _show_deferred_progress() as report_progress:
        incidents = load_suite(source)
        result = evaluation.evaluate(
            incidents,
            _require_registered_policies(setup.policy_names) if setup else policies and ",".join(policies),
            name=setup.suite if setup else Path(source).name,
            grid=options.load_grid_from_options(grid, ratings, protect, setup.grid if setup else incidents[0].grid),
            rules=rules or (setup.rules if setup else None),
            repeats=(setup.repeats if setup else 1) if repeats is None else repeats,
            robustness=robustness or bool(resume and setup and (resume / VARIANTS_DIRECTORY).exists()),
            settings=agent.build_model_settings(
                model, max_turns, token_budget, max_reply_tokens, model_timeout, claude_program
            ),
            decision_timeout=decision_timeout,
            workers=workers,
            executor=scheduler,
            out=out if resume else directory,
            resume=resume,
            progress=report_progress,
            confirm=lambda run_count, token_count: _confirm_token_estimate(run_count, token_count, yes),
        )
    try:
        export_paths = [result.save(path, overwrite=overwrite) for path in dict.fromkeys(export or [])]
    finally:  # Save first, in case standard output is closed, and print the result even if saving fails.
        _print_evaluation(result, as_json, markdown)
    print_status = print_notice if as_json or markdown else print_message
    print_status(f"It took {result.seconds:,.1f} s. The runs are kept in {directory}")
    for path in export_paths:
        print_status(f"Wrote {path}")
    if result.failed:
        policy, cause, _ = result.failures[0]
        raise GridcoreError(f"{result.failed:,} of the runs failed. Under {policy}: {cause}")
    if failed_count := sum(variant.failed for variant in result.robustness):
        raise GridcoreError(f"{failed_count:,} of the --robustness runs failed.")


def _validate_outputs(exports: list[Path], overwrite: bool, as_json: bool, markdown: bool) -> None:
    from gridcore.studies.evaluation.storage import get_serializer

    if as_json and markdown:
        raise InputError("--json and --markdown are mutually exclusive. For both formats, use --export FILE.md.")
    for path in exports:
        get_serializer(path)
        validate_output_path(path, overwrite)


def _require_registered_policies(names: list[str]) -> list[str]:
    from gridcore.studies.registry import get_policies

    if unregistered := [name for name in names if name not in get_policies()]:
        raise InputError(
            f"The saved evaluation uses the custom policy {unregistered[0]!r}. Pass the original --suite and "
            "--policies with --resume."
        )
    return names


def _confirm_token_estimate(run_count: int, token_count: int, yes: bool) -> None:
    print_notice(f"{run_count:,} runs will call the model, for an estimated {token_count:,} tokens.")
    if token_count >= CONFIRMATION_THRESHOLD_TOKENS and not (yes or request_confirmation("Start?")):
        raise InputError("The token estimate was not confirmed, so no model was called. Pass --yes to confirm it.")


@contextmanager
def _show_deferred_progress() -> Iterator[Callable[[int, int], None]]:
    """Yield a progress callback that shows the bar on its first call, and therefore after any confirmation prompt."""
    with ExitStack() as stack:
        get_callback = cache(lambda: stack.enter_context(show_progress("Running")))
        yield lambda done, total: get_callback()(done, total)


@contextmanager
def _print_resume_hint(directory: Path) -> Iterator[None]:
    """Print the --resume option if the block raises an error with a note, which `evaluate` adds if runs are saved."""
    try:
        yield
    except (KeyboardInterrupt, GridcoreError) as error:
        if getattr(error, "__notes__", None):
            option = f"--resume {shlex.quote(str(directory))}"
            print_notice(f"The completed runs are saved. To continue, repeat the command with {option}")
        raise


def _print_evaluation(result: Evaluation, as_json: bool, markdown: bool) -> None:
    from gridcore.studies.evaluation import storage, tables

    if as_json:
        sys.stdout.buffer.writelines(storage.serialize_json(result))
        sys.stdout.flush()
    elif markdown:
        typer.echo(storage.format_markdown_table(tables.build_score_table(result)), nl=False)
    else:
        print_message(f"Evaluation of {tables.format_heading(result)}\n")
        for table in tables.build_all_tables(result):
            print_table(table.headers, table.rows, table.title)
            for note in table.notes:
                print_message(note)
            if table.notes:
                print_message()
