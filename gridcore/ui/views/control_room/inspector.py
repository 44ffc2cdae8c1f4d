"""Details of the selected grid element, and the actions that can be drafted on it."""

import math
from collections.abc import Callable
from typing import Literal

import streamlit as st

from gridcore._utils.formatting import format_mw
from gridcore.powerflow.operating_point import BranchStatus
from gridcore.report.formatting import format_loading
from gridcore.simulation.actions import Action, CloseLine, OpenLine, Redispatch, ShedLoad
from gridcore.simulation.state import GridState
from gridcore.ui.components import widgets
from gridcore.ui.components.player import MapElement
from gridcore.ui.components.text import escape_markdown
from gridcore.ui.state.run_snapshot import RunSnapshot
from gridcore.ui.views.control_room.page_state import ControlRoomState
from gridcore.ui.views.control_room.remedial_actions import list_remedial_actions

ELEMENT_LABELS = {"line": "Line", "bus": "Bus", "gen": "Generator"}
STATUS_TEXT = {
    BranchStatus.FAULTED: "Faulted, and open for good",
    BranchStatus.TRIPPED: "Tripped by its relay",
    BranchStatus.OPENED: "Opened by the operator",
}


def show_inspector(page_state: ControlRoomState, element: MapElement, state: GridState) -> None:
    """Show `element` and its available actions. `state` is the grid state after the draft plan."""
    with st.container(horizontal=True, vertical_alignment="center"):
        suffix = " :gray[· after the plan]" if page_state.snapshot.draft.actions else ""
        st.markdown(f"**{ELEMENT_LABELS[element.kind]} {element.id}**{suffix}", width="stretch")
        widgets.show_button("Deselect", page_state.select_element, None, type="tertiary", size="small")
    show_details = {"line": _show_line, "bus": _show_bus, "gen": _show_generator}[element.kind]
    show_details(page_state, element.id, state)


def show_element_search(page_state: ControlRoomState) -> None:
    """Show a form that selects an element by id, for keyboard users and dense maps."""

    def find_element() -> None:
        page_state.select_element(MapElement(st.session_state.find_kind, st.session_state.find_id))
        widgets.close_menus()

    if not (menu := widgets.show_menu("Or find one by its id", icon=":material/search:", type="tertiary")):
        return
    form = menu.form("find", border=False, width=300)
    with form.container(horizontal=True, vertical_alignment="bottom"):
        st.selectbox("Find a", list(ELEMENT_LABELS), format_func=ELEMENT_LABELS.__getitem__, key="find_kind")
        st.number_input("with the id", min_value=0, key="find_id", width=90)
        widgets.show_button("Find", find_element, submit=True)


def _show_line(page_state: ControlRoomState, line: int, state: GridState) -> None:
    grid, index = state.grid, state.grid.line_position(line)
    status, rating_mw = BranchStatus(state.point.status[index]), grid.branches.rating_mw[index]
    bus_ids = grid.buses.id[[grid.branches.from_bus[index], grid.branches.to_bus[index]]]
    description = f"Carries {format_mw(abs(state.point.flow_mw[index]))}"
    if math.isfinite(rating_mw):
        description += f", {format_loading(state.loading_pct[index])} of its {format_mw(rating_mw)} rating"
    if status != BranchStatus.CLOSED:
        description = STATUS_TEXT.get(status, "Out of service")
    st.caption(f"Bus {bus_ids[0]} to bus {bus_ids[1]}. {description}.")
    if any(overload.line == line for overload in state.overloads):
        _show_remedial_actions(page_state, line, state)
    with st.container(horizontal=True, gap="xsmall"):
        if status == BranchStatus.CLOSED:
            _show_draft_button(page_state, "Open this line", OpenLine(line=line))
            widgets.show_button(
                "Make it fault",
                page_state.trip_line,
                line,
                name=f"fault {line}",
                icon=":material/bolt:",
                size="small",
                help="Commits the plan, if there is one, and faults this line on the next tick.",
            )
        elif status in (BranchStatus.TRIPPED, BranchStatus.OPENED):
            _show_draft_button(page_state, "Close this line", CloseLine(line=line))


def _show_remedial_actions(page_state: ControlRoomState, line: int, state: GridState) -> None:
    remedial_actions = list_remedial_actions(state, line)
    st.caption(
        "**Relief options**, and the loading each leaves:"
        if remedial_actions
        else "No one generator or bus can relieve it. Try switching, or **Suggest**."
    )
    for text, action, loading_pct in remedial_actions:
        colour = "green" if loading_pct <= 100 else "red"
        _show_draft_button(page_state, f"{text} → :{colour}[**{format_loading(loading_pct)}**]", action, "stretch")


def _show_bus(page_state: ControlRoomState, bus: int, state: GridState) -> None:
    grid, index = state.grid, state.grid.bus_position(bus)
    name = escape_markdown(grid.buses.name[index])
    st.caption(f"Serves {format_mw(state.served_mw[index])}. The case names it {name}.")
    limit_mw = min(state.sheddable_mw[index], state.rules.max_shed_mw)
    if grid.buses.protected[index]:
        st.caption("It is protected, so no load may be shed here.")
    elif limit_mw > 0:
        _show_amount_form(page_state, "Load to shed", limit_mw, limit_mw, lambda mw: ShedLoad(bus=bus, mw=mw))
    for gen in grid.units.id[grid.is_gen & (grid.units.bus == index)].tolist():
        widgets.show_button(f"Generator {gen} is here", page_state.select_element, MapElement("gen", gen), size="small")


def _show_generator(page_state: ControlRoomState, gen: int, state: GridState) -> None:
    grid, index = state.grid, state.grid.gen_position(gen)
    output_mw, ceiling_mw = state.point.output_mw[index], state.point.ceiling_mw[index]
    st.caption(f"At bus {grid.buses.id[grid.units.bus[index]]}. Produces {format_mw(output_mw)}.")
    if ceiling_mw > 0:
        _show_amount_form(page_state, "New output", ceiling_mw, output_mw, lambda mw: Redispatch(gen=gen, mw=mw))
    else:
        st.caption("It was idle when the incident began, so it has no reserve.")


def _show_amount_form(
    page_state: ControlRoomState, label: str, limit_mw: float, initial_mw: float, make_action: Callable[[float], Action]
) -> None:
    # Round down, so that the displayed maximum does not exceed `limit_mw`.
    max_mw = math.floor(limit_mw * 100 + 1e-6) / 100
    key = f"amount {page_state.selected} {initial_mw:.2f}"

    def add_action() -> None:
        page_state.apply_move(RunSnapshot.add_actions, make_action(st.session_state[key]))

    with st.form("amount", border=False), st.container(horizontal=True, vertical_alignment="bottom"):
        value = min(round(float(initial_mw), 2), max_mw)
        st.number_input(f"{label}, 0 to {max_mw:g} MW", 0.0, max_mw, value, 5.0, key=key)
        name = f"add {key} {len(page_state.snapshot.draft.actions)}"
        widgets.show_button("Add to plan", add_action, name=name, submit=True, disabled=page_state.is_draft_full)


def _show_draft_button(
    page_state: ControlRoomState, label: str, action: Action, width: Literal["content", "stretch"] = "content"
) -> None:
    widgets.show_button(
        label,
        page_state.apply_move,
        RunSnapshot.add_actions,
        action,
        name=f"draft {action} {len(page_state.snapshot.draft.actions)}",
        icon=":material/add:",
        size="small",
        width=width,
        disabled=page_state.is_draft_full,
    )
