"""The figures' `MapCanvas` and the player's `GridMap` must compute the same geometry for the same pane."""

import numpy as np
import pytest

import gridcore
from gridcore.grid.catalog import load_bundled_grid
from gridcore.report.briefing import briefing
from gridcore.report.figures.canvas import MapCanvas
from gridcore.report.geometry import find_affected_buses
from gridcore.report.player.frames import build_display_frames, build_run_legend
from gridcore.report.player.parts import build_replay_payload
from gridcore.report.symbols import MAP_STYLE
from gridcore.scenarios.generators import seeded_incident
from tests.builders import make_incident, make_tiny_grid

# `MapCanvas` rounds to 0.1 pixels.
TOLERANCE_PX = 0.06
# The player measures a label's text in the installed font, while `MapCanvas` assumes Liberation Sans.
LABEL_TOLERANCE_PX = 5

MEASURE_PLAYER_MAP = """async ({ parts, frameIndex, width, height, closeUp }) => {
  const modules = await Promise.all(["camera", "map", "mount", "theme", "utils"].map((name) => import(`${name}.js`)));
  const { GridMap, MapCamera, palettes, parsePart, waitForPaint } = Object.assign({}, ...modules);
  const [network, shared, run] = parts.map(parsePart);
  const map = new GridMap(network, new MapCamera());
  map.element.style = map.surface.style = `max-width: none; width: ${width}px; height: ${height}px`;
  document.body.replaceChildren(map.element);
  await waitForPaint();
  if (closeUp) map.zoomToBuses(shared.affectedBuses);
  await waitForPaint();

  const labels = [];
  map.surface.querySelector("canvas").getContext("2d").fillText = (text, x, y) => labels.push({ text, x, y });
  map.showFrame({ frame: run.frames[frameIndex], bands: shared.legend.bands, colors: palettes.light, highlights: [] });
  const { layout } = map;
  const isVisible = ({ x, y }) => layout.isPointVisible(x, y);
  const buses = layout.nodes.map((_, i) => ({ x: layout.x[i], y: layout.y[i], radius: layout.getBusRadius(i) }));
  map.destroy();
  return {
    symbol_size: layout.symbolSize,
    buses: buses.filter(isVisible),
    units: layout.units.map((_, index) => layout.getUnitSquare(index)).filter(isVisible),
    branches: layout.edges.filter((edge) => layout.isEdgeVisible(edge)).map((edge) => layout.getEdgePoint(edge)),
    overload_labels: labels.filter(({ text }) => text.endsWith("%")),
    bus_ids: labels.filter(({ text }) => !text.endsWith("%")),
  };
}"""


@pytest.fixture(scope="module")
def traces():
    large_grid = load_bundled_grid("case2869pegase")
    return {
        "two_buses": gridcore.run(make_incident((0, 0)), grid=make_tiny_grid([0, 10], [(0, 1, 20)])),
        "case118": gridcore.run("storm-0", "redispatch_relief"),
        "case2869pegase": gridcore.run(seeded_incident("storm", 6, large_grid), "no_action", grid=large_grid),
    }


@pytest.fixture(scope="module")
def briefing_page(chromium, traces, tmp_path_factory):
    """A page whose import map has the player's modules."""
    path = tmp_path_factory.mktemp("parity") / "briefing.html"
    path.write_bytes(briefing([traces["two_buses"]]))
    with chromium.new_context(offline=True) as context:
        page = context.new_page()
        page.goto(path.as_uri())
        page.wait_for_selector(".gc-player[data-ready]")
        yield page


def measure_both_maps(page, trace, frame_index, width, height, close_up):
    """Return the geometry of one frame as the figures compute it, and as the player does."""
    canvas = MapCanvas(trace.grid, width, height, find_affected_buses([trace]) if close_up else None)
    columns = list(build_display_frames(trace))[frame_index].columns
    figure = canvas.build_shapes(columns, build_run_legend([trace])["bands"]) | {"symbol_size": canvas.symbol_size}
    figure["branches"].sort(key=lambda branch: branch["index"])
    network, shared, [run] = build_replay_payload([trace])
    arguments = {"frameIndex": frame_index, "width": width, "height": height, "closeUp": close_up}
    return figure, page.evaluate(MEASURE_PLAYER_MAP, arguments | {"parts": [network.text, shared.text, run.text]})


def assert_shapes_match(actual, expected, keys=("x", "y"), tolerance_px=TOLERANCE_PX):
    assert expected
    actual, expected = ([[shape[key] for key in keys] for shape in shapes] for shapes in (actual, expected))
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance_px)


@pytest.mark.parametrize("close_up", [False, True])
@pytest.mark.parametrize(("width", "height"), [(1128, 540), (559, 290)])
@pytest.mark.parametrize("grid_name", ["two_buses", "case118", "case2869pegase"])
def test_renderers_agree_on_geometry(briefing_page, traces, grid_name, width, height, close_up):
    figure, player = measure_both_maps(briefing_page, traces[grid_name], 0, width, height, close_up)
    assert figure["symbol_size"] == pytest.approx(player["symbol_size"])
    assert_shapes_match(figure["buses"], player["buses"], ("x", "y", "radius"))
    assert_shapes_match(figure["units"], player["units"])
    assert_shapes_match(figure["branches"], player["branches"])


def test_renderers_agree_on_bus_ids_except_truncated_ones(briefing_page, traces):
    width = 590
    figure, player = measure_both_maps(briefing_page, traces["case118"], 0, width, 390, close_up=False)
    expected = [
        label
        for label in player["bus_ids"]
        if min(label["x"], width - label["x"]) >= MAP_STYLE.digit_box[0] * len(label["text"]) / 2
    ]
    assert len(expected) < len(player["bus_ids"])
    assert [label["text"] for label in figure["bus_ids"]] == [label["text"] for label in expected]
    assert_shapes_match(figure["bus_ids"], expected)


def test_renderers_agree_on_overload_labels(briefing_page, traces):
    trace = traces["case118"]
    frame_index = int((trace.loading_pct > 101).sum(axis=1).argmax())
    figure, player = measure_both_maps(briefing_page, trace, frame_index, 1128, 540, close_up=True)
    actual, expected = figure["overload_labels"], player["overload_labels"]
    assert [label["text"] for label in actual] == [label["text"] for label in expected]
    assert_shapes_match(actual, expected, tolerance_px=LABEL_TOLERANCE_PX)
