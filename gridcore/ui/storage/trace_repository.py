"""The traces that a visitor can open, and cached runs of offline policies.

A reference is `saved:KEY`, `recent:KEY` or `replay:NAME`. It may come from a URL, so it is never used as a path.
"""

from functools import lru_cache
from pathlib import Path

from gridcore.errors import InputError, make_unknown_name_error
from gridcore.grid.model import Grid
from gridcore.policies.protocol import PolicySpec
from gridcore.report.bundled import list_bundled_replays
from gridcore.scenarios.incident import Incident
from gridcore.simulation.rules import Rules
from gridcore.simulation.scenario import Scenario
from gridcore.studies import single_run
from gridcore.studies.registry import get_policy
from gridcore.traces.model import TRACE_FORMAT, Trace, load_trace
from gridcore.traces.replay import get_verification_warning
from gridcore.ui.storage import rate_limits, usage_counts
from gridcore.ui.storage.file_store import FileStore, ListedItem

TRACE_STORE = FileStore("traces", "trace", ".json.gz")
RECENT_TRACE_STORE = FileStore("recent", "trace", ".json.gz", max_entries=30)
DEFAULT_COMPARISON_POLICIES = ("no_action", "redispatch_relief", "planner")


def list_traces() -> list[ListedItem]:
    """Return the visitor's saved traces, newest first, and then the bundled replays."""
    saved_items = [ListedItem(f"saved:{entry.key}", entry.title) for entry in TRACE_STORE.list_entries()]
    names = list_bundled_replays()
    return saved_items + [ListedItem(f"replay:{name}", name.replace(".", " · ", 1)) for name in names]


def get_trace(reference: str) -> Trace:
    source, _, key = reference.partition(":")
    if source == "replay":
        if key not in (replays := list_bundled_replays()):
            raise make_unknown_name_error("replay", key, replays)
        return _load_trace_file(replays[key])
    return _load_trace_file((RECENT_TRACE_STORE if source == "recent" else TRACE_STORE).get_path(key))


def get_saved_trace_warning(reference: str) -> str | None:
    """Return a warning if `reference` is a saved or uploaded trace that fails verification."""
    source, _, key = reference.partition(":")
    return _verify_trace_file(TRACE_STORE.get_path(key)) if source == "saved" else None


def save_trace(trace: Trace, title: str | None = None) -> str:
    """Add `trace` to the visitor's saves, and return its reference."""
    return f"saved:{_store_trace(TRACE_STORE, trace, title)}"


def store_recent_trace(trace: Trace) -> str:
    """Store `trace` temporarily, outside the visitor's saves, and return its reference."""
    return f"recent:{_store_trace(RECENT_TRACE_STORE, trace)}"


def upload_trace(data: bytes, name: str) -> str:
    """Parse the uploaded file `name`, check the server's limits, save the trace and return its reference."""
    trace = TRACE_FORMAT.load(data, name)
    rate_limits.check_scenario_limits(trace.incident, trace.grid, trace.rules)
    rate_limits.check_quota(trace.last_tick, 2 * rate_limits.MAX_SHARED_TICKS, "ticks in a trace")
    return save_trace(trace)


def get_policy_trace(scenario: Scenario, policy: str) -> Trace:
    """Return the cached run of `scenario` under the registered policy `policy`, which must not use an LLM."""
    incident, grid, rules = scenario
    get_offline_policy(policy)
    rate_limits.check_scenario_limits(incident, grid, rules)
    return _run_policy_cached(incident.bind_to_grid(grid), grid, policy, rules)


def get_offline_policy(name: str) -> PolicySpec:
    """Return the registered policy `name`. Raise `InputError` if it uses an LLM."""
    if (spec := get_policy(name)).uses_llm:
        raise InputError(f"A link cannot start {name!r}. Start it in the Control room.")
    return spec


def _store_trace(store: FileStore, trace: Trace, title: str | None = None) -> str:
    title = title or f"{trace.incident.id} · {trace.label}"
    return store.save_file(trace.to_bytes(compressed=True), title)


# All visitors share these caches. That is safe because a cache key is either the whole input, or the path of an
# immutable file that was looked up in the visitor's own directory.
@lru_cache(maxsize=64)
def _run_policy_cached(incident: Incident, grid: Grid, policy: str, rules: Rules) -> Trace:
    with rate_limits.acquire_job_slot():
        usage_counts.increment_count("runs")
        return single_run.run(incident, get_policy(policy), grid=grid, rules=rules)


@lru_cache(maxsize=64)
def _verify_trace_file(path: Path) -> str | None:
    with rate_limits.acquire_job_slot():
        return get_verification_warning(_load_trace_file(path))


_load_trace_file = lru_cache(maxsize=24)(load_trace)
