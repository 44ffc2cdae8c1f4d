"""Baseline controllers, each a function from an observation to an action."""

from random import Random

from gridcore.microgrid import rules
from gridcore.microgrid.model import Action, Observation, apply_switch_command, compute_connected_share

_NO_ACTION = Action()


def do_nothing(observation: Observation) -> Action:
    """Return the default action: no battery dispatch, curtailment or switching."""
    return _NO_ACTION


def act_randomly(observation: Observation) -> Action:
    """Return a uniformly random action that depends only on `observation`."""
    # Seeded from the observation, so that an episode is reproducible and can be resumed at any step.
    generator = Random(hash((observation.load_mw, observation.solar_mw, observation.step)))
    return Action(
        battery_dispatch=generator.uniform(-rules.MAX_BATTERY_MW, rules.MAX_BATTERY_MW),
        load_shed=generator.random(),
        switch_cmd=generator.randint(rules.NO_CHANGE, rules.CLOSE_BOTH),
    )


def follow_imbalance(observation: Observation) -> Action:
    """Dispatch the battery to cancel the power imbalance, and isolate and restore a faulted segment."""
    switch_cmd, load_mw = choose_switch_command(observation)
    return Action(battery_dispatch=_compute_battery_power_mw(observation, load_mw), switch_cmd=switch_cmd)


def follow_imbalance_and_curtail(observation: Observation) -> Action:
    """Act as `follow_imbalance` does, and curtail the load that solar and the battery cannot supply."""
    switch_cmd, load_mw = choose_switch_command(observation)
    battery_mw = _compute_battery_power_mw(observation, load_mw)
    shed = max(0.0, 1 - (observation.solar_mw + battery_mw) / load_mw)
    return Action(battery_dispatch=battery_mw, load_shed=shed, switch_cmd=switch_cmd)


def choose_switch_command(observation: Observation) -> tuple[int, float]:
    """Return the command that isolates a fault or restores supply, and the connected load after it, in MW."""
    open_segments = observation.open_segments
    if observation.fault_active:
        command = observation.fault_segment
    elif open_segments and not observation.fault_segment:
        command = rules.CLOSE_BOTH
    else:
        command = rules.NO_CHANGE
    return command, observation.load_mw * compute_connected_share(apply_switch_command(open_segments, command))


def _compute_battery_power_mw(observation: Observation, load_mw: float) -> float:
    limits_mw = rules.compute_battery_range_mw(observation.battery_soc)
    return rules.clamp_value(load_mw - observation.solar_mw, limits_mw)
