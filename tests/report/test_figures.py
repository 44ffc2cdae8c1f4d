import io
from xml.etree import ElementTree

import pytest
from PIL import Image

import gridcore
from gridcore.report import charts, theme, timeline
from gridcore.report.figures import chart_image, map_image, replay_gif
from gridcore.report.symbols import SYMBOLS
from tests.builders import make_incident, make_tiny_grid
from tests.transcripts import HOSTILE_TEXT, make_hostile_trace

SVG_NAMESPACE = "{http://www.w3.org/2000/svg}"


def render_map(*arguments, **options):
    return ElementTree.fromstring(map_image(*arguments, fmt="svg", **options))


def get_texts(root):
    return ["".join(element.itertext()) for element in root.iter(f"{SVG_NAMESPACE}text")]


def get_branch_paths(root):
    paths = (path.get("d") for path in root.iter(f"{SVG_NAMESPACE}path"))
    return {path for path in paths if path.count("Q") == 1}


def count_symbols(root, name):
    """Count the symbols `name` on the map, excluding the one in the legend."""
    symbol_path = SYMBOLS[name].shapes[-1].path
    return sum(path.get("d") == symbol_path for path in root.iter(f"{SVG_NAMESPACE}path")) - 1


def test_map_draws_a_distinct_path_for_every_branch(storm):
    assert len(get_branch_paths(render_map([storm["no_action"]], 0))) == 186


def test_map_shows_the_requested_moment(storm):
    trace = storm["no_action"]
    start, early, end = (render_map([trace], moment) for moment in (0, timeline.encode_moment(2, "relay"), None))
    assert [count_symbols(root, "tripped") for root in (start, early, end)] == [0, 2, len(trace.trips)]
    assert count_symbols(end, "faulted") == len(trace.incident.faults)
    assert "0 MW lost" in get_texts(start)
    assert {"8.2 MW lost", "317%", "Lines 167 and 169 tripped. 8.2 MW went dark."} <= {*get_texts(early)}
    assert f"{trace.lost_mw:.0f} MW lost" in get_texts(end)


def test_close_up_includes_every_trip_and_omits_distant_branches(storm):
    trace = storm["redispatch_relief"]
    root = render_map([trace], close_up=True)
    assert count_symbols(root, "tripped") == len(trace.trips)
    assert len(get_branch_paths(root)) < 150


def test_map_of_a_two_bus_grid_has_finite_coordinates():
    trace = gridcore.run(make_incident((0, 0)), grid=make_tiny_grid([0, 10], [(0, 1, 20)]))
    assert "10 MW lost" in get_texts(render_map([trace], close_up=True))
    assert b"nan" not in map_image([trace], fmt="svg")


def test_names_are_escaped():
    root = render_map([gridcore.run(make_incident((0, 33), incident_id='<script>&"\x00'))])
    assert '<script>&"\N{REPLACEMENT CHARACTER} on case118' in get_texts(root)
    chart = ElementTree.fromstring(chart_image(charts.build_loss_chart([make_hostile_trace()]), "svg"))
    assert any(text.startswith(HOSTILE_TEXT[:20]) for text in get_texts(chart))
    assert not [*root.iter(f"{SVG_NAMESPACE}script"), *chart.iter(f"{SVG_NAMESPACE}img")]


@pytest.mark.parametrize("mode", theme.PALETTES)
def test_gif_has_one_frame_per_moment_and_the_theme_background(mode):
    traces = [gridcore.run(make_incident((0, 33), (1, 17)), "no_action")]
    gif = Image.open(io.BytesIO(replay_gif(traces, mode)))
    assert gif.n_frames == len(timeline.list_moments(traces)) > 2
    assert bytes(gif.convert("RGB").getpixel((0, 0))).hex() == theme.PALETTES[mode].background[1:]


def test_loss_chart_ends_at_each_score_and_shows_the_floor(storm):
    datasets = charts.build_loss_datasets(list(storm.values()))
    final_values = {row["series"]: row["value"] for row in datasets["rows"]}
    assert final_values == pytest.approx({name: trace.lost_mw for name, trace in storm.items()}, abs=0.05)
    assert [level["value"] for level in datasets["levels"]] == [round(storm["no_action"].floor_mw, 2)]


def test_loss_chart_hides_the_floor_of_an_unfinished_run():
    live_trace = gridcore.start("storm-0").trace()
    assert live_trace.floor_mw > 0
    assert [level["value"] for level in charts.build_loss_datasets([live_trace])["levels"]] == [0]


def test_loading_curve_ends_at_the_trip_loading(storm):
    trace = storm["no_action"]
    for trip in (event for event in trace.events if event.type == "trip"):
        rows = charts.build_loading_datasets(trace, [trace.grid.line_position(trip.line)])["rows"]
        [trip_row] = [row for row in rows if row.get("opens")]
        assert trip_row["value"] == pytest.approx(trip.loading_pct, abs=0.06)
        assert rows[-1]["value"] is None


def test_built_in_policy_color_does_not_depend_on_run_order(storm):
    blue, grey = theme.LIGHT.series[2], theme.LIGHT.series[0]
    traces = [storm[name] for name in ("redispatch_relief", "no_action", "redispatch_relief")]
    circles = render_map(traces).iter(f"{SVG_NAMESPACE}circle")
    run_colors = [circle.get("fill") for circle in circles if circle.get("r") == "5.5" and circle.get("cx") == "20"]
    assert run_colors[:2] == [blue, grey]
    assert len(set(run_colors)) == 3
    chart = ElementTree.fromstring(chart_image(charts.build_loss_chart(traces), "svg"))
    curves = [path for path in chart.iter(f"{SVG_NAMESPACE}path") if path.get("stroke-width") == "2.2"]
    assert [curve.get("stroke") for curve in curves] == run_colors


def test_exported_charts_name_the_incident_the_grid_and_the_policy():
    trace = gridcore.run("storm-2", "greedy_shed")
    for chart in (charts.build_loading_chart(trace), charts.build_loss_chart([trace])):
        image = ElementTree.fromstring(chart_image(chart, "svg"))
        assert "Incident storm-2 on case118 · Operator: greedy_shed" in get_texts(image)


def test_peak_above_the_loading_axis_is_clipped_and_labelled():
    trace = gridcore.run("storm-2")
    datasets, peak_pct = charts.build_loading_datasets(trace), trace.loading_pct.max()
    assert max(row["value"] or 0 for row in datasets["rows"]) == pytest.approx(peak_pct, abs=0.06)
    assert max(row["plotted"] or 0 for row in datasets["rows"]) == 182
    assert f"▲ peak {peak_pct:.0f}%" in [level["label"] for level in datasets["levels"]]
