import gzip
from urllib.parse import parse_qsl, urlsplit

import pytest
from hypothesis import given
from hypothesis import strategies as st

import gridcore
from gridcore.errors import InputError
from gridcore.grid.catalog import load_bundled_grid
from gridcore.policies.protocol import PolicySpec
from gridcore.simulation.scenario import Scenario
from gridcore.studies import registry
from gridcore.ui.state import links, scenario_params
from gridcore.ui.storage import incident_repository, rate_limits, trace_repository


def parse_link_params(link):
    return dict(parse_qsl(urlsplit(link.url).query, keep_blank_values=True))


@given(
    st.text(min_size=1, max_size=30),
    st.floats(0.01, 5),
    st.lists(st.tuples(st.integers(0, 50), st.integers(0, 172)), max_size=6),
    st.integers(1, 5),
)
def test_link_restores_any_incident(name, demand, faults, delay):
    grid = load_bundled_grid()
    faults = [gridcore.Fault(tick=tick, line=line) for tick, line in faults]
    incident = gridcore.Incident(id=name, demand=demand, faults=faults).bind_to_grid(grid)
    scenario = Scenario(incident, grid, gridcore.Rules(relay_delay_ticks=delay))
    assert scenario_params.parse_scenario_params(parse_link_params(links.make_control_room_link(scenario))) == scenario


def test_standard_incident_has_short_link():
    for incident in gridcore.suite():
        link = links.make_control_room_link(Scenario(incident, load_bundled_grid()), "greedy_shed", 3)
        assert link.url == f"./control_room?incident={incident.id}&policy=greedy_shed&tick=3"
        assert scenario_params.parse_scenario_params(parse_link_params(link)).incident == incident


def test_link_restores_custom_grid():
    fields = load_bundled_grid().model_dump()
    fields["buses"]["protected"] = [False] * 118
    grid = gridcore.Grid.model_validate(fields | {"name": "custom"})
    scenario = Scenario(gridcore.seeded_incident("storm", 3, grid), grid)
    link = links.make_compare_link(scenario, ["no_action"])
    restored = scenario_params.parse_scenario_params(parse_link_params(link))
    assert restored.grid.fingerprint == grid.fingerprint != load_bundled_grid().fingerprint
    assert restored.incident == scenario.incident


def test_reference_never_opens_file_or_imports_code(tmp_path):
    incident = gridcore.suite()[0]
    scenario = Scenario(incident, load_bundled_grid())
    trace = gridcore.run(incident).save(tmp_path / "trace.json.gz")
    (tmp_path / "grid.json").write_text(load_bundled_grid().model_dump_json())
    (tmp_path / "custom.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')\ndef act(s): pass")
    for reference in (str(trace), f"saved:{trace}", f"replay:{tmp_path}/trace", f"{tmp_path}/custom.py:act"):
        with pytest.raises(InputError):
            trace_repository.get_policy_trace(scenario, reference)
    with pytest.raises(InputError, match="Unknown incident"):
        scenario_params.parse_scenario_params({"incident": str(incident.save(tmp_path / "incident.json"))})
    with pytest.raises(InputError, match="Unknown grid"):
        scenario_params.parse_scenario_params({"incident": "storm-0", "grid": str(tmp_path / "grid.json")})
    assert not (tmp_path / "ran").exists()


def test_link_cannot_start_llm_policy(monkeypatch):
    factory_calls = []
    spec = PolicySpec("llm_policy", lambda: factory_calls.append(True), uses_llm=True)
    monkeypatch.setitem(registry._registered_specs, "llm_policy", spec)
    with pytest.raises(InputError, match="cannot start"):
        trace_repository.get_policy_trace(Scenario(gridcore.suite()[0], load_bundled_grid()), "llm_policy")
    assert not factory_calls


def test_shared_server_rejects_long_incidents_and_large_uploads(shared_server):
    with pytest.raises(InputError, match="allows 250 ticks"):
        trace_repository.get_policy_trace(scenario_params.parse_scenario_params({"faults": "3@900"}), "no_action")
    with pytest.raises(InputError, match="once unpacked, is over the size limit of 16 MB"):
        rate_limits.check_upload(gzip.compress(b" " * 17_000_000, 1), "big.json.gz")


def test_saved_traces_incidents_and_suites_round_trip():
    incident, trace = gridcore.suite()[1], gridcore.run(gridcore.suite()[1], "greedy_shed")
    assert trace_repository.get_trace(trace_repository.save_trace(trace)).to_bytes() == trace.to_bytes()
    reference = incident_repository.save_incident(incident, load_bundled_grid())
    assert incident_repository.get_incident(reference) == incident
    assert incident_repository.get_suite(incident_repository.save_suite([incident], "one")) == (incident,)
    trace_repository.store_recent_trace(gridcore.run(incident))
    saved_titles = [item.title for item in trace_repository.list_traces() if not item.reference.startswith("replay:")]
    assert saved_titles == [f"{incident.id} · greedy_shed"]


def test_uploaded_suite_gets_unique_title():
    first, second = gridcore.suite()[:2]
    keys = [incident_repository.save_uploaded_suite([item], "class.json") for item in (first, second, first)]
    assert keys[0] == keys[2]
    assert {item.title for item in incident_repository.list_suites()} == {"standard", "class", "class (2)"}
