"""The planner: a heuristic search for the multi-tick remedial actions that minimise load loss.

1. `dispatch` solves a DC optimal power flow (an LP) for a fixed topology.
2. `targets` runs a beam search over topologies, which yields target states without overloads.
3. `search` runs a beam search over ticks for an action sequence that reaches a target.
4. `fitting` adds candidate plans to it, with a diving heuristic for the limit on actions.
5. `security` breaks ties by N-1 contingency analysis.

`rollout` evaluates candidates on the engine's own kernels, and `decision` runs the stages.
"""

from typing import TYPE_CHECKING

from gridcore.policies.protocol import Situation
from gridcore.simulation.actions import Plan

if TYPE_CHECKING:
    from gridcore.policies.planner.decision import CachedPlan


class PlannerPolicy:
    """A receding-horizon policy that plans switching, redispatch and shedding several ticks ahead."""

    def __init__(self) -> None:
        self._cached_plan: CachedPlan | None = None

    def __call__(self, situation: Situation) -> Plan | None:
        # Deferred, so that listing the policies does not import the search.
        from gridcore.policies.planner.decision import choose_plan

        plan, self._cached_plan = choose_plan(situation, self._cached_plan)
        return plan
