"""The `gridcore run` command."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gridcore._utils.files import validate_output_path
from gridcore.cli import agent_options as agent
from gridcore.cli import options
from gridcore.cli.output import print_json, print_message, print_notice, print_table, redirect_policy_output
from gridcore.errors import GridcoreError

if TYPE_CHECKING:
    from gridcore.traces.model import Trace


def run_incident(
    incident: Annotated[
        str, typer.Argument(metavar="INCIDENT", help="Incident id from `gridcore suite`, or a JSON file.")
    ],
    policy: Annotated[
        str, typer.Option(metavar="NAME", help="Policy name, file.py:name or module:name.")
    ] = "no_action",
    out: Annotated[Path | None, typer.Option(metavar="TRACE", help="Output trace file; gzipped if named *.gz.")] = None,
    overwrite: options.OverwriteFlag = False,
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
    as_json: options.JsonFlag = False,
) -> None:
    """Run one incident under one policy."""
    from gridcore.scenarios.suites import resolve_incident
    from gridcore.studies import single_run
    from gridcore.studies.registry import resolve_policy

    if out:
        validate_output_path(out, overwrite)
    settings = agent.build_model_settings(
        model, max_turns, token_budget, max_reply_tokens, model_timeout, claude_program
    )
    with redirect_policy_output():
        spec = resolve_policy(policy).replace_timeout(decision_timeout)
        if spec.uses_llm:
            settings.check_credentials()
        resolved_incident = resolve_incident(incident)
        loaded_grid = options.load_grid_from_options(grid, ratings, protect, resolved_incident.grid)
        trace = single_run.run(resolved_incident, spec, grid=loaded_grid, rules=rules, settings=settings)
    try:
        if out:
            trace.save(out, overwrite=overwrite)
    finally:  # Save first, in case standard output is closed, and print the result even if saving fails.
        if as_json:
            print_json(trace.to_summary())
        else:
            _print_trace(trace)
    if out:
        print_notice(f"Saved the trace to {out}.")
    if trace.error:
        raise GridcoreError(f"The run failed: {trace.error}")


def _print_trace(trace: Trace) -> None:
    from gridcore.report.event_log import build_event_log
    from gridcore.report.outcome import list_run_findings
    from gridcore.report.timeline import decode_moment

    rows = [
        (str(decode_moment(entry.moment)[0]), entry.text)
        for entry in build_event_log(trace)
        if entry.kind not in ("start", "end", "failed")
    ]
    print_table(("Tick", "Event"), rows, f"{trace.incident.id} under {trace.label}")
    if not trace.error:
        print_message(" ".join(list_run_findings([trace])))
