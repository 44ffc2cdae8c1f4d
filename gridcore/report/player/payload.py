"""The payload of each run, and the payload that the runs share."""

from collections.abc import Sequence
from itertools import combinations

from gridcore._utils.formatting import capitalize_first, format_mw
from gridcore.report import timeline
from gridcore.report.charts import build_loading_datasets, build_loss_datasets
from gridcore.report.event_log import build_captions, build_event_log
from gridcore.report.explanations import RunExplanation, explain_divergence, explain_load_loss, explain_trips
from gridcore.report.formatting import format_operator_notes
from gridcore.report.geometry import find_affected_buses
from gridcore.report.outcome import describe_operator, get_run_color_indices, make_run_names
from gridcore.report.player.frames import STATUS_LABELS, JsonObject, build_run_legend, pack_frames
from gridcore.simulation.events import TripEvent
from gridcore.traces.model import Trace


def build_run_payload(trace: Trace) -> JsonObject:
    """Return the data that depends only on `trace`.

    An event log entry whose `explanation` is `"loss"` refers to `lossExplanation`, which is sent once.
    """
    trip_indices = [index for index, event in enumerate(trace.events) if isinstance(event, TripEvent)]
    trip_explanations: dict[int | None, JsonObject] = {
        index: _serialize_trip_explanation(trace, explanation)
        for index, explanation in zip(trip_indices, explain_trips(trace), strict=True)
    }
    event_log = [
        entry._asdict() | {"explanation": "loss" if entry.kind == "shedding" else trip_explanations.get(entry.event)}
        for entry in build_event_log(trace)
    ]
    return {
        "status": trace.status,
        "statusLabel": STATUS_LABELS[trace.status],
        "description": describe_operator(trace),
        "note": format_operator_notes(trace.operators),
        "lastMoment": timeline.get_last_moment(trace),
        "frames": pack_frames(trace),
        "eventLog": event_log,
        "captions": [{"moment": moment, "text": text} for moment, text in build_captions(trace).items()],
        "loadingDatasets": build_loading_datasets(trace),
        "lossExplanation": _serialize_explanation(explain_load_loss(trace), "Where the load was lost"),
    }


def build_shared_payload(traces: Sequence[Trace]) -> JsonObject:
    """Return the data that depends on all of `traces`, such as the timeline and the legend."""
    divergence = _build_divergence_payload(traces)
    key_moments = timeline.find_key_moments(traces, divergence["moment"] if divergence else None)
    moments = timeline.list_moments(traces, (key_moment.moment for key_moment in key_moments))
    return {
        "names": make_run_names(traces),
        "colorIndices": get_run_color_indices(traces),
        "moments": list(map(_serialize_moment, moments)),
        "keyMoments": [key_moment._asdict() for key_moment in key_moments],
        "divergence": divergence,
        "lossDatasets": build_loss_datasets(traces),
        "legend": build_run_legend(traces),
        "affectedBuses": find_affected_buses(traces).tolist(),
    }


def find_opening_moment(traces: Sequence[Trace], tick: int) -> int:
    """Return the first moment of `tick`, or the last earlier moment if `tick` has none."""
    moments = timeline.list_moments(traces)
    tick_moments = (moment for moment in moments[1:] if timeline.decode_moment(moment)[0] == tick)
    return next(tick_moments, max(moment for moment in moments if moment <= timeline.encode_moment(tick, "relay")))


def _build_divergence_payload(traces: Sequence[Trace]) -> JsonObject | None:
    """Return an explanation for each pair of runs that diverge, earliest first, or None if no pair does."""
    names, pairs = make_run_names(traces), []
    for first, second in combinations(range(len(traces)), 2):
        explanation = explain_divergence(traces[first], traces[second], (names[first], names[second]))
        if explanation.moment >= 0:
            pairs.append(_serialize_explanation(explanation, explanation.title) | {"runIndices": (first, second)})
    pairs.sort(key=lambda pair: pair["moment"])
    return {"moment": pairs[0]["moment"], "title": "Where the runs part", "pairs": pairs} if pairs else None


def _serialize_moment(moment: int) -> JsonObject:
    tick, phase = timeline.decode_moment(moment)
    label, time = timeline.PHASE_NAMES[phase], timeline.convert_to_axis_time(moment)
    return {"moment": moment, "tick": tick, "phase": phase, "label": label, "time": time}


def _serialize_trip_explanation(trace: Trace, explanation: RunExplanation) -> JsonObject:
    """Serialize `explanation` with signed flow contributions, a total row and the tripped line's loading curve."""
    payload = _serialize_explanation(explanation, f"Why line {explanation.elements[0].id} tripped")
    for payload_row, row in zip(payload["rows"][1:], explanation.rows[1:], strict=True):
        payload_row["value"] = f"{'+' if row.mw > 0 else '−'}{format_mw(abs(row.mw))}"
    total_row = {"text": "Flow when it tripped", "value": format_mw(explanation.total_mw)}
    payload["rows"].append(total_row | {"moment": explanation.moment, "elements": explanation.elements})
    branches = [trace.grid.line_position(line.id) for line in explanation.elements]
    return payload | {"loadingDatasets": build_loading_datasets(trace, branches)}


def _serialize_explanation(explanation: RunExplanation, title: str) -> JsonObject:
    rows = [
        {"text": capitalize_first(row.text), "value": format_mw(row.mw), "moment": row.moment, "elements": row.elements}
        for row in explanation.rows
    ]
    return explanation._asdict() | {"title": title, "rows": rows}
