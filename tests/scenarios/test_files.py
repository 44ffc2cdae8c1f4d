import gzip
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import gridcore
from gridcore import InputError
from gridcore.scenarios.incident import INCIDENT_FORMAT
from gridcore.scenarios.suites import parse_suite, serialize_suite
from tests.builders import make_incident

INCIDENT_JSON = '{"id": "Süd", "grid": "case118", "demand": 1.01,\n "faults": [{"tick": 0, "line": 33}]}'


@pytest.mark.parametrize(
    "content",
    [
        INCIDENT_JSON.encode("utf-8-sig"),
        INCIDENT_JSON.encode("utf-16"),
        INCIDENT_JSON.replace("\n", "\r\n").encode(),
        INCIDENT_JSON.replace("33", '"33"').replace('"tick": 0', '"tick": 0.0').encode(),
        gzip.compress(INCIDENT_JSON.encode()),
    ],
)
def test_an_incident_loads_from_common_encodings_and_number_formats(content):
    incident = INCIDENT_FORMAT.load(content, "a.json")
    assert (incident.id, incident.demand, incident.faults) == ("Süd", 1.01, (gridcore.Fault(tick=0, line=33),))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b" ", "is empty"),
        (INCIDENT_JSON.encode("cp1252"), "not UTF-8"),
        (INCIDENT_JSON.encode()[:-2], "not valid JSON.* line 2"),
        (INCIDENT_JSON.replace("demand", "demnad").encode(), "demnad: Unknown field"),
        (INCIDENT_JSON.replace("1.01", "NaN").encode(), "demand: .*finite"),
        (INCIDENT_JSON.replace("1.01", "105").encode(), "demand: .*less than or equal to 5"),
        (INCIDENT_JSON.replace('"tick": 0', '"tick": 99999').encode(), r"faults\[0\].tick: .* 1000"),
        (INCIDENT_JSON.replace('"line": 33', '"line": 33, "line": 4').encode(), "'line' is given twice"),
        (b'{"format_version": 2, "faults": []}', "format version 2"),
        (b'{"incidents": []}', "is a suite"),
        (b"[" * 100_000, "nested too deeply"),
        (gzip.compress(INCIDENT_JSON.encode())[:-9], "damaged gzip"),
    ],
)
def test_an_invalid_incident_raises_a_specific_error(content, message):
    with pytest.raises(InputError, match=message):
        INCIDENT_FORMAT.load(content, "a.json")


@given(st.integers(0, 400), st.integers(0, 5), st.binary(max_size=5))
def test_a_corrupt_suite_loads_or_raises_input_error(offset, deleted_count, inserted_bytes):
    content = serialize_suite(gridcore.suite()[:2])
    try:
        assert len(parse_suite(content[:offset] + inserted_bytes + content[offset + deleted_count :], "s.json")) == 2
    except InputError as error:
        assert str(error).startswith("s.json")


def test_a_suite_round_trips_and_rejects_duplicate_ids(tmp_path):
    path = tmp_path / "suite.json"
    path.write_bytes(serialize_suite(gridcore.suite()))
    assert gridcore.suite(path) == gridcore.suite()
    path.write_text(json.dumps({"incidents": [json.loads(INCIDENT_JSON)] * 2}))
    with pytest.raises(InputError, match="2 incidents have the id 'Süd'"):
        gridcore.suite(path)


def test_an_incident_runs_only_on_its_own_grid(tmp_path):
    grid = gridcore.load_grid()
    other_grid = grid.replace(buses=grid.buses.replace(protected=~grid.buses.protected))
    with pytest.raises(InputError, match="protected buses differ"):
        gridcore.run("storm-0", grid=other_grid)
    with pytest.raises(InputError, match=r"no line 173 in case118 \(ids run from 0 to 172\)"):
        gridcore.run(make_incident((0, 173)))
    (tmp_path / "grid.json").write_text("{}")
    with pytest.raises(InputError, match="Unknown grid"):
        gridcore.run(gridcore.Incident(grid=str(tmp_path / "grid.json"), faults=()))
