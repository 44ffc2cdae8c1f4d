"""What-if analysis: the cascade after a plan, simulated on a copy with no later faults or plans."""

from typing import NamedTuple

import numpy as np

from gridcore.simulation.actions import parse_plan
from gridcore.simulation.plans import TOLERANCE_MW, apply_plan
from gridcore.simulation.protection import simulate_cascade
from gridcore.simulation.state import GridState, LineOverload


class CascadeOutcome(NamedTuple):
    """The result of a cascade with no further faults or actions.

    Attributes:
        lost_mw: The final load loss in MW, counted from the start of the incident.
        protected_lost_mw: The part of `lost_mw` at protected buses.
        overloads: The overloads before the first relay step, by descending loading.
        trips: `(ticks from now, line id)` for each trip, in order. 0 is the current tick.
    """

    lost_mw: float
    protected_lost_mw: float
    overloads: list[LineOverload]
    trips: list[tuple[int, int]]


class WhatIfResult(NamedTuple):
    """A comparison of a plan with no action.

    Attributes:
        plan: The outcome with the plan.
        nothing: The outcome with no action.
    """

    plan: CascadeOutcome
    nothing: CascadeOutcome

    @property
    def saved_mw(self) -> float:
        """The reduction in load loss due to the plan, in MW. It is negative if the plan loses more."""
        return self.nothing.lost_mw - self.plan.lost_mw

    @property
    def is_harmful(self) -> bool:
        """Whether the plan loses more load, or more protected load, than no action, by over 1e-6 MW."""
        protected_mw = self.plan.protected_lost_mw - self.nothing.protected_lost_mw
        return max(-self.saved_mw, protected_mw) > TOLERANCE_MW


def simulate_outcome(state: GridState) -> CascadeOutcome:
    """Simulate the cascade from `state` with no action. `state` is not modified."""
    final_state = state.copy()
    trip_tick = np.full(len(state.grid.branches), -1)
    simulate_cascade(final_state.net, final_state.point, final_state.workspace, final_state.relays, trip_tick)
    is_tripped = trip_tick >= 0
    lines = state.grid.branches.id[is_tripped].tolist()
    trips = sorted(zip(trip_tick[is_tripped].tolist(), lines, strict=True))
    return CascadeOutcome(final_state.lost_mw, final_state.protected_lost_mw, state.overloads, trips)


def run_what_if(state: GridState, plan: object) -> WhatIfResult:
    """Compare `plan` with no action. Raise `PlanRefusedError` if it is malformed or illegal."""
    return WhatIfResult(simulate_outcome(apply_plan(state, parse_plan(plan))), simulate_outcome(state))
