"""One recorded state of the grid."""

from pydantic import ConfigDict, Field

from gridcore._utils.arrays import ArrayModel, FloatColumn, IntColumn
from gridcore._utils.serialization import BoundedFloat
from gridcore.simulation.events import Phase


class TraceFrame(ArrayModel):
    """The state of the grid after one phase of a tick.

    Arrays are in the order of the grid's tables, and those in MW are rounded to 0.001 MW.

    Attributes:
        tick: The tick.
        phase: `"start"`, `"fault"`, `"operator"` or `"relay"`.
        lost_mw: The load lost since the start of the incident, in MW.
        protected_lost_mw: The part of `lost_mw` at protected buses.
        flow_mw: By branch, the flow from its from-bus to its to-bus.
        status: By branch: 0 closed, 1 faulted, 2 tripped, 3 opened by the operator, 4 out of service.
        timer: By branch, the number of consecutive relay steps at which it has been overloaded.
        output_mw: By unit, the output.
        served_mw: By bus, the load that is served.
        island: By bus, the island's number. Islands are numbered from 0, by descending bus count.
    """

    model_config = ConfigDict(title="frame")

    tick: int = Field(ge=0)
    phase: Phase
    lost_mw: BoundedFloat
    protected_lost_mw: BoundedFloat
    flow_mw: FloatColumn
    status: IntColumn
    timer: IntColumn
    output_mw: FloatColumn
    served_mw: FloatColumn
    island: IntColumn
