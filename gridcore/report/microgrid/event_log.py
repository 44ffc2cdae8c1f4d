"""Text descriptions of an episode's steps and events."""

from itertools import pairwise
from typing import NamedTuple

from gridcore._utils.formatting import format_mw
from gridcore.microgrid import rules
from gridcore.microgrid.episode import Episode
from gridcore.microgrid.model import Action, Observation, apply_switch_command, compute_connected_share

NEGLIGIBLE_MW = 0.05
"""A power below this is displayed as 0.0 MW."""


class EpisodeEvent(NamedTuple):
    """A fault, a switching operation or a repair."""

    step: int
    kind: str
    """`trip`, `plan` or `calm`, which the player colours like the same kinds of cascade event."""
    text: str


def describe_balance(net_mw: float) -> str:
    """Describe the power balance, where `net_mw` is supply minus served load."""
    if abs(net_mw) < NEGLIGIBLE_MW:
        return "In balance"
    return f"{format_mw(abs(net_mw), 1)} {'short' if net_mw < 0 else 'too much'}"


def describe_segment(observation: Observation, segment: int) -> str:
    """Return the status label of `segment`. Segment 0 is the unswitched load."""
    is_open = segment in observation.open_segments
    if segment and segment == observation.fault_segment:
        return "under repair" if is_open else "fault: open it"
    if is_open:
        return "healthy, but off"
    connected_mw = observation.load_mw * compute_connected_share(observation.open_segments)
    curtailed = 1 - observation.served_mw / connected_mw
    return f"{curtailed:.0%} curtailed" if curtailed >= 0.005 else "not curtailed"


def find_key_events(episode: Episode) -> list[EpisodeEvent]:
    """Return the first event of each step that has one."""
    return [event for pair in pairwise(episode.observations) for event in _detect_events(*pair)[:1]]


def describe_step(episode: Episode, step: int) -> str:
    """Describe the events and the dispatch of `step`. Step 0 is the initial observation."""
    current = episode.observations[step]
    if step == 0:
        return (
            f"Demand is {format_mw(current.load_mw, 1)}, and solar gives only {format_mw(current.solar_mw, 1)}. The "
            "battery can cover the gap until it is empty. Or you can curtail (cut) demand."
        )
    changes = [event.text for event in _detect_events(episode.observations[step - 1], current)]
    if current.fault_active and not changes:
        changes.append(f"Segment {current.fault_segment} has a fault, and its switch is still closed.")
    is_blocked = episode.fault_blocks_battery and step == rules.get_task(episode.task).fault_step
    return " ".join([*changes, _describe_supply(episode.steps[step - 1].action, current, is_blocked)])


def describe_action_effect(observation: Observation, action: Action) -> str:
    """Describe the balance after `action` at the observed load and solar output. It reads no future random sample."""
    battery_mw = rules.clamp_value(action.battery_dispatch, rules.compute_battery_range_mw(observation.battery_soc))
    connected_share = compute_connected_share(apply_switch_command(observation.open_segments, action.switch_cmd))
    served_mw = observation.load_mw * connected_share * (1 - action.load_shed)
    balance = describe_balance(observation.solar_mw + battery_mw - served_mw)
    is_limited = abs(battery_mw - action.battery_dispatch) >= NEGLIGIBLE_MW
    verb = "give" if action.battery_dispatch > 0 else "take"
    limit = f" The battery can {verb} only {format_mw(abs(battery_mw), 1)}." if is_limited else ""
    return f"{balance} with these settings.{limit}"


def _detect_events(previous: Observation, current: Observation) -> list[EpisodeEvent]:
    events = []
    if current.fault_segment and not previous.fault_segment:
        events.append(("trip", f"A fault strikes segment {current.fault_segment}."))
    for segment in sorted(current.open_segments - previous.open_segments):
        suffix = ", which isolates the fault" if segment == previous.fault_segment else ""
        events.append(("plan", f"Segment {segment} is switched off{suffix}."))
    for segment in sorted(previous.open_segments - current.open_segments):
        suffix = ", before its repair is done" if segment == previous.fault_segment else ""
        events.append(("plan", f"Segment {segment} is switched back on{suffix}."))
    if previous.fault_segment and not current.fault_segment:
        events.append(("calm", f"Segment {previous.fault_segment} is repaired."))
    return [EpisodeEvent(current.step, kind, text) for kind, text in events]


def _describe_supply(action: Action, current: Observation, is_blocked: bool) -> str:
    is_negligible, power = abs(current.battery_mw) < NEGLIGIBLE_MW, format_mw(abs(current.battery_mw), 1)
    if is_blocked:
        battery = "The fault blocks the battery for this step"
    elif abs(current.battery_mw - action.battery_dispatch) >= NEGLIGIBLE_MW:
        limit = "empty" if action.battery_dispatch > 0 else "full"
        battery = f"The battery is {limit}" + ("" if is_negligible else f" after {power}")
    elif is_negligible:
        battery = "The battery rests"
    else:
        battery = f"The battery {'gives' if current.battery_mw > 0 else 'charges at'} {power}"
    curtailed = f"{action.load_shed:.0%} of the load" if action.load_shed >= 0.005 else "nothing"
    return f"{battery}, and {curtailed} is curtailed."
