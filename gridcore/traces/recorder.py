"""The simulator that records a trace."""

import numpy as np

from gridcore._utils.arrays import IntArray
from gridcore.grid.model import Grid
from gridcore.scenarios.incident import Incident
from gridcore.simulation.events import Phase
from gridcore.simulation.load_loss_bound import compute_load_loss_lower_bound
from gridcore.simulation.operator import HUMAN_OPERATOR, OperatorInfo
from gridcore.simulation.rules import Rules
from gridcore.simulation.simulator import CascadeSimulator
from gridcore.simulation.state import GridState
from gridcore.traces.frame import TraceFrame
from gridcore.traces.model import Trace
from gridcore.version import __version__


class RecordingSimulator(CascadeSimulator):
    """A `CascadeSimulator` that records frames for a `Trace`. `gridcore.start` returns one.

    Args:
        incident: The faults and the demand.
        grid: The grid to run on.
        rules: The parameters of the simulation.
        operator: The initial operator. The default is a person.
        record_frames: If false, `trace()` has only a frame of the current state. That is faster and
            gives the same scores and events, but the trace fails `verify` and cannot be loaded once saved.

    Attributes:
        frames: The recorded frames. It is empty if `record_frames` is false.
        seconds: The wall-clock duration of the run under policies.
        decision_seconds: The wall-clock duration of each policy call that returned.

    Raises:
        InputError: `incident` is not valid on `grid`.
    """

    def __init__(
        self,
        incident: Incident,
        grid: Grid,
        rules: Rules,
        operator: OperatorInfo = HUMAN_OPERATOR,
        *,
        record_frames: bool = True,
    ) -> None:
        frames: list[TraceFrame] = []
        self.frames = frames
        self.seconds = 0.0
        self.decision_seconds: list[float] = []

        def record_frame(tick: int, phase: Phase, state: GridState) -> None:
            frames.append(_build_frame(tick, phase, state))

        super().__init__(incident, grid, rules, operator, record_frame if record_frames else None)

    def trace(self) -> Trace:
        """Build a trace of the run so far. The run can continue afterwards.

        Returns:
            The trace. Until the run ends, its `status` is `"unfinished"` and its `lost_mw` is None.
        """
        is_scored = self.ended and not self.error
        return Trace.model_construct(
            product_version=__version__,
            status="ok" if is_scored else "failed" if self.error else "unfinished",
            error=self.error,
            lost_mw=self.state.lost_mw if is_scored else None,
            floor_mw=compute_load_loss_lower_bound(self.incident, self.grid, self.rules),
            last_tick=self.tick,
            seconds=self.seconds,
            decision_seconds=tuple(self.decision_seconds),
            policy=self.operator,
            incident=self.incident,
            rules=self.rules,
            grid=self.grid,
            events=tuple(self.events),
            frames=tuple(self.frames or [_build_frame(self.tick, "relay", self.state)]),
        )


def _build_frame(tick: int, phase: Phase, state: GridState) -> TraceFrame:
    return TraceFrame(
        tick=tick,
        phase=phase,
        lost_mw=state.lost_mw,
        protected_lost_mw=state.protected_lost_mw,
        flow_mw=state.point.flow_mw.round(3) + 0.0,
        status=state.point.status,
        timer=state.point.timer,
        output_mw=state.point.output_mw.round(3),
        served_mw=state.served_mw.round(3),
        island=_number_islands_by_size(state.island),
    )


def _number_islands_by_size(island: IntArray) -> IntArray:
    """Renumber the islands by descending size and then by first bus, independently of the solver's labels."""
    labels, first_buses, sizes = np.unique(island, return_index=True, return_counts=True)
    rank = np.empty_like(island)
    rank[labels[np.lexsort((first_buses, -sizes))]] = np.arange(len(labels))
    return rank[island]
