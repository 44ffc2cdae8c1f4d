"""The replay traces that are bundled with the package."""

from pathlib import Path

from gridcore._utils.files import get_app_directory
from gridcore.studies.single_run import resolve_grid, run
from gridcore.traces.model import load_trace
from gridcore.traces.replay import replay_trace

REPLAY_SUFFIX = ".json.gz"
# In storm-0, greedy load shedding increases the loss. In corridor-1, redispatch alone stops the cascade.
BUNDLED_RUNS = {
    "storm-0": ("no_action", "greedy_shed", "redispatch_relief", "planner"),
    "corridor-1": ("no_action", "redispatch_relief", "planner"),
}


def list_bundled_replays() -> dict[str, Path]:
    """Return the path of each bundled replay, keyed by `<incident id>.<operator>`."""
    paths = sorted((get_app_directory() / "replays").glob(f"*{REPLAY_SUFFIX}"))
    return {path.name.removesuffix(REPLAY_SUFFIX): path for path in paths}


def rebuild_replays() -> None:
    """Regenerate the bundled replays in place.

    Each policy in `BUNDLED_RUNS` is run again. A language model's run is not reproducible, so its recorded actions
    are replayed on the current grid instead.
    """
    for path in list_bundled_replays().values():
        if (trace := load_trace(path)).policy.kind != "policy":
            with_current_grid = trace.model_copy(update={"grid": resolve_grid(trace.incident)})
            replay_trace(with_current_grid).trace().save(path, overwrite=True)
    for incident, policies in BUNDLED_RUNS.items():
        for policy in policies:
            path = get_app_directory() / "replays" / f"{incident}.{policy}{REPLAY_SUFFIX}"
            run(incident, policy).save(path, overwrite=True)
