from xml.etree import ElementTree

import pytest
from hypothesis import given, settings

from gridcore._utils.spreadsheet import serialize_csv
from gridcore.microgrid import Action, Controller, evaluate, play, start
from gridcore.microgrid.controllers import ControllerDecision
from gridcore.report.figures import chart_image
from gridcore.report.microgrid import charts, controller_comparison, event_log, tables
from gridcore.report.microgrid.board import build_board_data
from gridcore.report.microgrid.diagram import list_feeders, render_diagram
from tests.microgrid.strategies import action_sequences, make_replaying_controller, seeds, tasks


@settings(max_examples=20)
@given(tasks, seeds, action_sequences)
def test_diagram_feeders_match_the_power_balance(task, seed, script):
    for observation in play(task, make_replaying_controller(script), seed).observations:
        feeders = list_feeders(observation)
        supply_mw = observation.solar_mw + observation.battery_mw
        served_mw = sum(feeder.served_mw for feeder in feeders)
        assert supply_mw - served_mw == pytest.approx(observation.net_balance_mw)
        assert sum(feeder.demand_mw for feeder in feeders) == pytest.approx(observation.load_mw)
        assert all(0 <= feeder.served_mw <= feeder.demand_mw + 1e-9 for feeder in feeders)
        text = " ".join(ElementTree.fromstring(render_diagram(observation, "dark")).itertext())
        assert text.count("switch open") == len(observation.open_segments)
        assert ("fault: open it" in text) == observation.fault_active


def test_key_events_cover_a_fault_through_its_repair():
    events = event_log.find_key_events(play("fault_recovery", "rule", 7))
    assert [(event.step, event.text) for event in events] == [
        (6, "A fault strikes segment 1."),
        (7, "Segment 1 is switched off, which isolates the fault."),
        (11, "Segment 1 is repaired."),
        (12, "Segment 1 is switched back on."),
    ]


def test_descriptions_report_an_empty_battery():
    max_discharge = Action(battery_dispatch=10)
    episode = play("load_balance", lambda _: max_discharge, 0)
    assert event_log.describe_step(episode, 20) == "The battery is empty, and nothing is curtailed."
    assert "can give only 0.0 MW" in event_log.describe_action_effect(episode.latest_observation, max_discharge)
    observation = start(seed=0).latest_observation
    balancing_action = Action(battery_dispatch=observation.load_mw - observation.solar_mw)
    assert event_log.describe_action_effect(observation, balancing_action) == "In balance with these settings."


def test_controller_name_and_note_are_not_interpreted_as_markup_or_formulas():
    decision = ControllerDecision(Action(), "=1+1 <img>")
    episode = play("load_balance", Controller("@<img>", lambda _: lambda _: decision), 0)
    assert "<img" not in "".join(build_board_data(episode)["lines"])
    header, _, first, *rest = serialize_csv(tables.build_step_table(episode)).decode().splitlines()
    assert header.startswith("step,") and len(rest) == 19
    assert "'@<img>" in first and "'=1+1" in first


def test_charts_render_their_data():
    episode = play("fault_recovery", "rule", 7)
    for name in charts.PANELS:
        svg = chart_image(charts.build_episode_chart(episode, name), "svg").decode()
        assert charts.PANELS[name].title in svg and "step: 30" in svg
    evaluation = evaluate(10, ["rule", "random"], ["load_balance"])
    svg = chart_image(controller_comparison.build_score_chart(evaluation, "load_balance"), "svg").decode()
    assert f">{evaluation.summary[0].mean_score:.3f}<" in svg
    svg = chart_image(controller_comparison.build_time_series_chart({"custom": episode}, "battery_soc"), "svg").decode()
    assert ">custom<" in svg
