"""The action and observation types. Every interface uses their field names."""

from collections.abc import Mapping
from functools import cache
from typing import Annotated, Any

from pydantic import Field

from gridcore._utils.serialization import FrozenModel, NonBoolFloat, NonBoolInt, describe_in_schema, validate_model
from gridcore.microgrid.rules import CLOSE_BOTH, MAX_BATTERY_MW, SEGMENT_SHARES

MAX_SEED = 2**64 - 1
Seed = Annotated[NonBoolInt, Field(ge=0, le=MAX_SEED)]


class Action(FrozenModel):
    """A controller's decision for one step. Every field defaults to 0.

    Attributes:
        battery_dispatch: The requested battery power, from -10 to 10 MW. Positive values discharge, and
            negative values charge. The state of charge limits the delivered power.
        load_shed: The fraction of the connected load to curtail, from 0 to 1.
        switch_cmd: 0 for no change, 1 to open segment 1, 2 to open segment 2, or 3 to close both.
    """

    model_config = describe_in_schema("One step's decision. A field left out is 0.")

    battery_dispatch: NonBoolFloat = Field(
        default=0.0, ge=-MAX_BATTERY_MW, le=MAX_BATTERY_MW, description="MW: positive discharges, negative charges"
    )
    load_shed: NonBoolFloat = Field(default=0.0, ge=0, le=1, description="Share of the connected load to curtail")
    switch_cmd: NonBoolInt = Field(
        default=0, ge=0, le=CLOSE_BOTH, description="0 no change, 1 open segment 1, 2 open segment 2, 3 close both"
    )


ActionLike = Action | Mapping[str, Any]
_ACTION_FIELDS = tuple(Action.model_fields)


def parse_action(value: object) -> Action:
    """Validate `value` as an action. An `Action` is revalidated, because `model_copy` skips validation."""
    if isinstance(value, Action):
        value = {name: getattr(value, name) for name in _ACTION_FIELDS}
    return validate_model(Action, value, "This")


class Observation(FrozenModel):
    """The state of the microgrid after a step, or at the start of an episode.

    Attributes:
        voltage_pu: The voltage, from 0.8 to 1.2 per unit.
        frequency_hz: The frequency, from 48 to 52 Hz.
        load_mw: The demand in MW, served or not.
        solar_mw: The solar generation in MW.
        battery_soc: The state of charge, from 0.05 to 0.98 of the capacity.
        battery_mw: The battery power delivered in the last step, in MW. Negative values are charging.
        net_balance_mw: Solar plus battery power minus the served load, in MW.
        fault_active: Whether a faulted segment is closed.
        fault_segment: The faulted segment (1 or 2) until it is repaired, or 0.
        seg1_energized: Whether segment 1, which carries 35% of the load, is closed.
        seg2_energized: Whether segment 2, which carries 25% of the load, is closed.
        step: The number of completed steps.
        max_steps: The number of steps in the task.
        task: The task's name.
        episode_reward: The sum of the rewards of the completed steps.
    """

    model_config = describe_in_schema("The microgrid after a step, or at the start.")

    voltage_pu: float
    frequency_hz: float
    load_mw: float = Field(description="Demand, whether served or not")
    solar_mw: float
    battery_soc: float = Field(description="State of charge, as a share of the capacity")
    battery_mw: float = Field(description="What the battery really delivered")
    net_balance_mw: float = Field(description="Solar plus battery, less the load served")
    fault_active: bool = Field(description="Whether a faulted segment is closed")
    fault_segment: int = Field(description="The segment that is not yet repaired, or 0")
    seg1_energized: bool
    seg2_energized: bool
    step: int = Field(description="Steps taken")
    max_steps: int
    task: str
    episode_reward: float = Field(description="The sum of the rewards so far")

    @property
    def done(self) -> bool:
        """Whether all steps of the task are complete."""
        return self.step >= self.max_steps

    @property
    def served_mw(self) -> float:
        """The load served after switching and curtailment, in MW."""
        return max(0.0, self.solar_mw + self.battery_mw - self.net_balance_mw)

    @property
    def open_segments(self) -> frozenset[int]:
        """The numbers (1 or 2) of the open segments."""
        return frozenset((1,) * (not self.seg1_energized) + (2,) * (not self.seg2_energized))


def apply_switch_command(open_segments: frozenset[int], switch_cmd: int) -> frozenset[int]:
    """Return the segments that are open after `switch_cmd`."""
    if switch_cmd in SEGMENT_SHARES:
        return open_segments | {switch_cmd}
    return frozenset() if switch_cmd == CLOSE_BOTH else open_segments


@cache
def compute_connected_share(open_segments: frozenset[int]) -> float:
    """Return the fraction of the load that remains connected when `open_segments` are open."""
    return 1.0 - sum(map(SEGMENT_SHARES.__getitem__, open_segments))
