"""Builders for incidents and small grids, and Hypothesis strategies for random runs."""

import contextlib

import numpy as np
from hypothesis import strategies as st

import gridcore
from gridcore.grid.model import BranchTable, BusTable, Grid, UnitTable

seeds = st.integers(0, 2**32 - 1)
incidents = st.builds(
    lambda faults, demand: make_incident(*faults, demand=demand),
    st.lists(st.tuples(st.integers(0, 5), st.integers(0, 172)), min_size=1, max_size=8),
    st.floats(0.8, 1.15),
)


def make_incident(*faults, demand=1.0, incident_id="test"):
    """Return an incident from `faults`, each of which is `(tick, line)`."""
    faults = [{"tick": tick, "line": line} for tick, line in faults]
    return gridcore.Incident(id=incident_id, demand=demand, faults=faults)


def make_tiny_grid(loads, lines, gens=(), protected=()):
    """Return a grid from `loads` by bus, `lines` as `(from, to, rating)` and `gens` as `(bus, MW)`.

    The slack unit is on bus 0.
    """
    bus_count, line_table = len(loads), np.array(lines, dtype=float)
    outputs = [mw for _, mw in gens]
    return Grid(
        name="tiny",
        ratings="file",
        buses=BusTable(
            id=np.arange(bus_count),
            name=tuple(map(str, range(bus_count))),
            load_mw=loads,
            firm_mw=np.zeros(bus_count),
            protected=np.isin(np.arange(bus_count), protected),
            x=np.linspace(0, 1, bus_count),
            y=np.arange(bus_count) % 2 * 0.5,
        ),
        branches=BranchTable(
            id=np.arange(len(lines)),
            kind=("line",) * len(lines),
            from_bus=line_table[:, 0],
            to_bus=line_table[:, 1],
            susceptance_mw=np.full(len(lines), 1000.0),
            shift_rad=np.zeros(len(lines)),
            rating_mw=line_table[:, 2],
            in_service=np.ones(len(lines), dtype=bool),
        ),
        units=UnitTable(
            id=[*range(len(gens)), 0],
            kind=("gen",) * len(gens) + ("slack",),
            bus=[*(bus for bus, _ in gens), 0],
            output_mw=[*outputs, sum(loads) - sum(outputs)],
            nameplate_mw=np.full(len(gens) + 1, np.inf),
        ),
    )


def make_scripted_policy(actions):
    """Return a policy that commits each of `actions` on the tick in its `tick` key."""

    def run_script(situation):
        tick_actions = [action for action in actions if action["tick"] == situation.tick]
        return [{key: value for key, value in action.items() if key != "tick"} for action in tick_actions]

    return run_script


def make_random_plan(state, rng):
    """Return up to four random actions on case118, most of them legal."""
    point, actions = state.point, []
    for kind in rng.integers(4, size=rng.integers(1, 5)):
        if kind == 0:
            gen = rng.choice(np.flatnonzero(point.ceiling_mw[:-1]))
            actions.append(gridcore.Redispatch(gen=gen, mw=rng.random() * point.ceiling_mw[gen]))
        elif kind == 1:
            bus = rng.integers(118)
            mw = min(120, rng.random() * state.served_mw[bus])
            actions.append(gridcore.ShedLoad(bus=bus, mw=mw))
        elif kind == 2:
            actions.append(gridcore.OpenLine(line=rng.integers(173)))
        elif len(lines := np.flatnonzero(point.status > 1)):
            actions.append(gridcore.CloseLine(line=rng.choice(lines)))
    return actions


def simulate_random_run(incident, seed):
    """Return a finished run on case118, in which a person attempted random plans."""
    run, rng = gridcore.start(incident), np.random.default_rng(seed)
    while not run.ended:
        if run.tick < 12 and rng.random() < 0.7:
            with contextlib.suppress(gridcore.PlanRefusedError):
                run.commit(make_random_plan(run.state, rng))
        run.advance()
    return run
