"""The replay player and the static map, as Streamlit components.

The server imports this module at start-up for `build_routes`, so imports of the engine are deferred.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import streamlit as st
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from gridcore.report.elements import MapElement, MapHighlights
from gridcore.report.player import assets
from gridcore.ui.state.events import bind_event, toast_errors

if TYPE_CHECKING:
    from gridcore.grid.model import Grid
    from gridcore.report.player.parts import PlayerPayload
    from gridcore.simulation.events import Phase
    from gridcore.traces.model import Trace

__all__ = [
    "MapElement",
    "MapHighlights",
    "PlaybackPosition",
    "build_preload_links",
    "build_routes",
    "get_modules_url",
    "get_playback_position",
    "show_grid_map",
    "show_player",
]

# `render` is cached, because even a dynamic import of a loaded module is queued behind Streamlit's rendering.
_LOADER_SCRIPT = """
let render;
export default async function (component) {
  render ??= (await import(new URL(component.data.moduleUrl, location.href))).default;
  return render(component);
}
"""


class PlaybackPosition(NamedTuple):
    """The position of a player's clock."""

    tick: int
    phase: Phase
    frame_indices: tuple[int, ...]
    """The index of the displayed frame of each trace."""
    is_at_end: bool
    moment: int
    """`tick` and `phase`, as encoded by `report.timeline.encode_moment`."""

    def get_fork_tick(self, trace: Trace) -> int:
        """Return the displayed tick, or 0 at the end of a scored run, where no decision remains."""
        return 0 if self.is_at_end and trace.status == "ok" else min(self.tick, trace.last_tick)


def build_routes() -> list[Route]:
    return [Route(f"{_get_base_path()}/{{asset_hash}}/{{name}}", _serve_module)]


def get_modules_url() -> str:
    """Return the URL prefix of the player's modules, which changes whenever their content does."""
    return f"{_get_base_path()}/{assets.compute_asset_hash()}/"


def build_preload_links() -> str:
    """Return `<link>` tags for the page's head, so that the modules load while Streamlit starts."""
    urls = (f"{get_modules_url()}{name}" for name in assets.list_preloaded_modules())
    return "".join(f'<link rel="modulepreload" href="{url}" fetchpriority="low">' for url in urls)


def show_player(
    traces: Sequence[Trace],
    *,
    key: str,
    tick: int | None = None,
    autoplay: bool = False,
    playback_id: str = "",
    highlights: MapHighlights | None = None,
    on_click: Callable[[MapElement], None] | None = None,
    on_advance: Callable[[], None] | None = None,
    track_position: bool = False,
    height: int = 560,
    viewport_offset: int | None = None,
    presenting: bool = False,
) -> PlaybackPosition:
    """Show one to four runs on one clock, and return the position that the browser last reported.

    The browser also writes the position to the URL whenever the clock pauses.

    Args:
        traces: The runs, which must be comparable.
        key: The Streamlit key of the component.
        tick: The tick at which a new playback starts. Defaults to the start, or to the end of a paused live run.
        autoplay: Whether a new playback starts playing.
        playback_id: A new playback starts whenever this changes. Otherwise the clock plays any moments that
            `traces` have gained. Defaults to the content hashes of `traces`.
        highlights: The elements to highlight, with their labels.
        on_click: Called with the clicked element.
        on_advance: Called when the clock needs more moments of an unfinished run.
        track_position: Whether the script reruns when the clock pauses at a new position.
        height: The minimum height, in pixels.
        viewport_offset: If set, the player grows to the height of the viewport minus this many pixels.
        presenting: Whether to use the presentation layout.
    """
    from gridcore.report import timeline
    from gridcore.report.player.parts import build_replay_payload
    from gridcore.report.player.payload import find_opening_moment

    payload = build_replay_payload(traces)
    playback_id = playback_id or " ".join(run.content_hash for run in payload.runs)
    is_live = on_advance is not None and traces[0].status == "unfinished"
    if (start_moment := _get_reported_moment(key, playback_id)) is not None:
        # If the browser remounts the player, it resumes paused at the reported moment.
        autoplay = False
    elif tick is not None:
        start_moment = find_opening_moment(traces, tick)
    else:
        start_moment = max(map(timeline.get_last_moment, traces)) if is_live and not autoplay else 0
    settings = {"hasClock": True, "playbackId": playback_id, "startMoment": start_moment, "autoplay": autoplay}
    settings |= {"isLive": is_live, "trackPosition": track_position, "presenting": presenting}
    _mount_component(
        payload, settings, key, highlights, on_click, on_advance if is_live else None, height, viewport_offset
    )
    st.session_state[f"{key}:playback"] = traces, playback_id, start_moment
    position = get_playback_position(key)
    assert position
    return position


def get_playback_position(key: str) -> PlaybackPosition | None:
    """Return the last reported position of the player `key`, or None if it has not been shown."""
    from gridcore.report import timeline

    if f"{key}:playback" not in st.session_state:
        return None
    traces, playback_id, start_moment = st.session_state[f"{key}:playback"]
    reported_moment = _get_reported_moment(key, playback_id)
    last_moment = max(map(timeline.get_last_moment, traces))
    moment = min(start_moment if reported_moment is None else reported_moment, last_moment)
    frame_indices = tuple(timeline.find_frame_index(trace, moment) for trace in traces)
    return PlaybackPosition(*timeline.decode_moment(moment), frame_indices, moment == last_moment, moment)


def show_grid_map(
    grid: Grid,
    *,
    key: str,
    highlights: MapHighlights | None = None,
    faulted: Collection[int] = (),
    values: Mapping[int, float] | None = None,
    legend_title: str = "",
    unit: str = "",
    on_click: Callable[[MapElement], None] | None = None,
    height: int = 420,
    viewport_offset: int | None = None,
) -> None:
    """Show `grid` without a run, with the line ids in `faulted` marked as faulted.

    `values`, keyed by line id and measured in `unit`, colour the lines, and `legend_title` names them. The other
    parameters are those of `show_player`.
    """
    from gridcore.report.player.parts import build_map_payload

    payload = build_map_payload(grid, faulted, values or {}, legend_title, unit)
    _mount_component(payload, {"hasClock": False}, key, highlights, on_click, None, height, viewport_offset)


def _mount_component(
    payload: PlayerPayload,
    settings: dict[str, Any],
    key: str,
    highlights: MapHighlights | None,
    on_click: Callable[[MapElement], None] | None,
    on_advance: Callable[[], None] | None,
    height: int,
    viewport_offset: int | None,
) -> None:
    cached_hashes = _get_browser_report(key).get("cachedParts", ())
    parts = payload.network, payload.shared, *payload.runs
    data = settings | {
        "moduleUrl": f"{get_modules_url()}component.js",
        "network": payload.network.content_hash,
        "shared": payload.shared.content_hash,
        "runs": [run.content_hash for run in payload.runs],
        "parts": {content_hash: text for content_hash, text in parts if content_hash not in cached_hashes},
        "highlights": [[kind, int(element_id), label] for (kind, element_id), label in (highlights or {}).items()],
        "acceptsClicks": on_click is not None,
        "lastRequestId": st.session_state.get(f"{key}:last_request_id", 0),
        "height": f"{height}px" if viewport_offset is None else f"max({height}px, 100vh - {viewport_offset}px)",
    }
    # Registered on each script run, because the registry belongs to the runtime, not to this module.
    component = st.components.v2.component("gridcore_player", js=_LOADER_SCRIPT)
    callback = bind_event(lambda: _handle_requests(key, on_click, on_advance))
    component(key=key, data=data, on_report_change=callback)


def _handle_requests(
    key: str, on_click: Callable[[MapElement], None] | None, on_advance: Callable[[], None] | None
) -> None:
    """Handle each request once. The browser repeats a request until `lastRequestId` acknowledges it."""
    for request in _get_browser_report(key).get("requests", ()):
        if request["id"] <= st.session_state.get(f"{key}:last_request_id", 0):
            continue
        st.session_state[f"{key}:last_request_id"] = request["id"]
        with toast_errors():
            if request["element"] and on_click:
                on_click(MapElement(*request["element"]))
            elif not request["element"] and on_advance:
                on_advance()


def _get_reported_moment(key: str, playback_id: str) -> int | None:
    report = _get_browser_report(key)
    moment = report.get("moment")
    return max(moment, 0) if report.get("playbackId") == playback_id and isinstance(moment, int) else None


def _get_browser_report(key: str) -> Mapping[str, Any]:
    return st.session_state.get(key, {}).get("report") or {}


def _get_base_path() -> str:
    base = str(st.get_option("server.baseUrlPath") or "").strip("/")
    return f"/{base}/player" if base else "/player"


def _serve_module(request: Request) -> Response:
    name = request.path_params["name"]
    if name not in assets.list_module_names():
        return Response(status_code=404)
    headers = {"cache-control": "public, max-age=31536000, immutable"}
    return Response(assets.get_module_source(name), media_type="text/javascript", headers=headers)
