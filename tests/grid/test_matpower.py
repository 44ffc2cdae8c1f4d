import json

import pytest

from gridcore.errors import InputError
from gridcore.grid.catalog import load_grid
from tests.grids import (
    PLAIN_CASE_TEXT,
    PLAIN_FLOWS_MW,
    SAMPLES_DIRECTORY,
    compute_flows_mw,
    edit_case_text,
    parse_grid,
    read_matpower_text,
)

EXPECTED_RESULTS = json.loads((SAMPLES_DIRECTORY / "expected.json").read_text())
del EXPECTED_RESULTS["about"]
EXPECTED_FLOWS_MW = {name: result["flows_mw"] for name, result in EXPECTED_RESULTS.items() if "flows_mw" in result}
BUS_2_ROW, LINE_1_ROW = " 2 1 50 0 0 ", " 1 2 0 0.1 0 100 0 0 0 0 1 "
GEN_ROW = " 1 150 0 99 -99 1 100 1 300 0;\n"


def make_gen_edit(bus, mw, status=1, pmax=300):
    return GEN_ROW, f"{GEN_ROW} {bus} {mw} 0 99 -99 1 100 {status} {pmax} 0;\n"


@pytest.mark.parametrize("name", EXPECTED_FLOWS_MW)
def test_sample_flows_match_expected(name):
    assert compute_flows_mw(load_grid(SAMPLES_DIRECTORY / name)) == pytest.approx(EXPECTED_FLOWS_MW[name], abs=1e-3)


def test_invalid_samples_are_rejected_with_cause():
    rejected_names = {path.name for path in SAMPLES_DIRECTORY.glob("*.m")} - EXPECTED_FLOWS_MW.keys()
    assert rejected_names == {"converted_by_code.m", "zero_reactance.m"}
    with pytest.raises(InputError, match=r"line 17 .*mpc.bus\(:, \[3 4\]\) = .* / 1e3;"):
        load_grid(SAMPLES_DIRECTORY / "converted_by_code.m")
    with pytest.raises(InputError, match=r"branch from bus 1 to bus 2 .* zero reactance"):
        load_grid(SAMPLES_DIRECTORY / "zero_reactance.m")


def test_bus_ids_are_preserved_and_row_ids_start_at_1():
    grid = load_grid(SAMPLES_DIRECTORY / "sparse_bus_numbers.m")
    assert grid.buses.id.max() > 3
    assert grid.buses.name == tuple(map(str, grid.buses.id))
    assert grid.branches.id.tolist() == [1, 2, 3]
    grid = read_matpower_text(edit_case_text(make_gen_edit(2, 10, status=0), make_gen_edit(3, 20)))
    assert grid.units.bus[grid.gen_position(2)] == grid.bus_position(3)
    with pytest.raises(InputError, match="no generator 3"):
        grid.gen_position(3)


@pytest.mark.parametrize("name", ["off_nominal_tap.m", "phase_shifter.m"])
def test_branch_with_tap_ratio_or_shift_is_transformer(name):
    assert load_grid(SAMPLES_DIRECTORY / name).branches.kind.count("transformer") == 1


EQUIVALENT_CASES = {
    "old Mac line ends": PLAIN_CASE_TEXT.replace("\n", "\r"),
    "no semicolons": PLAIN_CASE_TEXT.replace(";", ""),
    "commas": PLAIN_CASE_TEXT.replace("\n\t", "\n").replace("\t", ", "),
    "bare commas": PLAIN_CASE_TEXT.replace("\n\t", "\n").replace("\t", ","),
    "no-break spaces": PLAIN_CASE_TEXT.replace("\t", "\N{NO-BREAK SPACE}"),
    "no function line": PLAIN_CASE_TEXT.split("\n", 1)[1],
    "another variable": PLAIN_CASE_TEXT.replace("mpc", "grid"),
    "an end": PLAIN_CASE_TEXT + "end\n",
    "a continued row": edit_case_text((BUS_2_ROW, " 2 1 ... the load\n 50 0 0 ")),
    "quotes in comments": edit_case_text(("mpc.bus = [", "mpc.bus = [ % it's [kV]; \"")),
    "a row commented out": edit_case_text((BUS_2_ROW, "% 9 1 500 0 0 0 1 1 0 230 1 1.1 0.9;\n" + BUS_2_ROW)),
    "a block comment": PLAIN_CASE_TEXT + "%{\nmpc.bus(:, 3) = 0;\n%}\n",
    "Octave comments": "# a case\n" + PLAIN_CASE_TEXT,
    "costs computed by code": PLAIN_CASE_TEXT + "mpc.gencost = [2 0 0 2 1/3 0];\nmpc.gencost(:, 5) = 1;\n",
    "a table given again": "mpc.bus = [1 2 3];\n" + PLAIN_CASE_TEXT.split("\n", 1)[1],
    "infinite limits": edit_case_text(("99 -99", "Inf -Inf")),
    "signs and exponents": edit_case_text((BUS_2_ROW, " 2. +1 .5E+2 0 0 ")),
    "version 1": "function [baseMVA, bus, gen, branch] = old\n" + PLAIN_CASE_TEXT.split("\n", 2)[2].replace("mpc.", ""),
}


@pytest.mark.parametrize("form", EQUIVALENT_CASES)
def test_syntax_variants_have_same_fingerprint(form):
    assert read_matpower_text(EQUIVALENT_CASES[form]).fingerprint == read_matpower_text(PLAIN_CASE_TEXT).fingerprint


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "latin-1", "cp1252"])
def test_non_ascii_comments_are_ignored(encoding):
    text = f"% Réseau de Besançon, 20 °C\n{PLAIN_CASE_TEXT}".replace("\n", "\r\n")
    grid = parse_grid(text.encode(encoding), "CASE.M")
    assert compute_flows_mw(grid) == pytest.approx(PLAIN_FLOWS_MW, abs=1e-3)


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-be", "utf-32"])
def test_utf16_and_utf32_are_rejected_with_hint(encoding):
    with pytest.raises(InputError, match="as UTF-8"):
        parse_grid(PLAIN_CASE_TEXT.encode(encoding), "case.m")


def test_bus_names_are_read():
    grid = read_matpower_text(PLAIN_CASE_TEXT + "mpc.bus_name = {\n'King''s Lynn';\n'50% [b';\n\"Zoë\";\n};\n")
    assert grid.buses.name == ("King's Lynn", "50% [b", "Zoë")


INVALID_CASES = {
    r"line 6: this row of bus has 12 values": edit_case_text((BUS_2_ROW, " 2 1 50 0 ")),
    r"line 6: bus has '5O' where": edit_case_text((BUS_2_ROW, " 2 1 5O 0 0 ")),
    r"line 6: bus has '100/2' where": edit_case_text((BUS_2_ROW, " 2 1 100/2 0 0 ")),
    r"line 6: bus has '-' where": edit_case_text((BUS_2_ROW, " 2 1 60 - 10 ")),
    r"line 5: bus seems to have decimal commas": edit_case_text(("1.1 0.9", "1,1 0,9")),
    r"line 6: PD of a row of bus cannot be nan": edit_case_text((BUS_2_ROW, " 2 1 NaN 0 0 ")),
    r"BUS_I of a row of bus cannot be 2.5": edit_case_text((BUS_2_ROW, " 2.5 1 50 0 0 ")),
    r"bus 3 is listed twice": edit_case_text((BUS_2_ROW, " 3 1 50 0 0 ")),
    r"ends at bus 9, which does not exist": edit_case_text((LINE_1_ROW, LINE_1_ROW.replace(" 2 ", " 9 "))),
    r"generator 2 is on bus 9": edit_case_text(make_gen_edit(9, 10)),
    r"has a rating of -100 MW": edit_case_text((LINE_1_ROW, LINE_1_ROW.replace("100", "-100"))),
    r"no slack in service": edit_case_text((GEN_ROW, GEN_ROW.replace("100 1", "100 0"))),
    r"baseMVA should be one number above 0": edit_case_text(("= 100", "= 0")),
    r"does not set mpc.branch": PLAIN_CASE_TEXT[: PLAIN_CASE_TEXT.index("mpc.branch")],
    r"bracket opened on line 12 is never closed": PLAIN_CASE_TEXT[:-10],
    r"line 17 is code .*scale_load": PLAIN_CASE_TEXT + "mpc = scale_load(2, mpc);\n",
    r"line 17 is code .*if true": PLAIN_CASE_TEXT + "if true\nmpc.baseMVA = 10;\nend\n",
    r"line 17 is code .*mpc.\('bus'\)": PLAIN_CASE_TEXT + "mpc.('bus') = [];\n",
    r"line 3 is code .*50 \* 2": edit_case_text(("= 100", "= 50 * 2")),
    r"line 9 is code": edit_case_text((GEN_ROW + "]", GEN_ROW + "] * 2")),
    r"DC networks are not supported": PLAIN_CASE_TEXT + "mpc.busdc = [1 1 0 1 345 1.1 0.9 0];\n",
    r"cancel|singular": edit_case_text((LINE_1_ROW, LINE_1_ROW.replace("0.1", "-0.2"))),
}


@pytest.mark.parametrize("message", INVALID_CASES)
def test_invalid_case_is_rejected_with_location_and_cause(message):
    with pytest.raises(InputError, match=message):
        read_matpower_text(INVALID_CASES[message])


def test_negative_load_becomes_fixed_unit():
    grid = read_matpower_text(edit_case_text((BUS_2_ROW, " 2 1 -50 0 0 ")))
    assert grid.units.kind == ("fixed", "slack")
    assert grid.compute_max_output_mw(1.0).tolist() == [50, 62.5]
    assert compute_flows_mw(grid) == pytest.approx([0, 50, 50])


def test_negative_output_and_shunt_become_firm_load():
    grid = read_matpower_text(edit_case_text(make_gen_edit(3, -20), (BUS_2_ROW, " 2 1 50 0 5 ")))
    assert grid.buses.load_mw.tolist() == [0, 50, 100]
    assert grid.buses.firm_mw.tolist() == [0, 5, 20]
    assert grid.units.output_mw.tolist() == [175]


def test_max_output_is_at_least_initial_output():
    grid = read_matpower_text(edit_case_text(make_gen_edit(2, 40, pmax=30)))
    assert grid.compute_max_output_mw(1.05)[grid.gen_position(2)] == pytest.approx(42)


def test_dc_line_transfers_power_minus_losses():
    grid = read_matpower_text(PLAIN_CASE_TEXT + "mpc.dcline = [1 3 1 60 0 0 0 1 1 0 100 0 0 0 0 3 0.05];\n")
    assert compute_flows_mw(grid) == pytest.approx([48.667, -1.333, 47.333], abs=1e-3)
    assert any("DC line" in note for note in grid.notes)


def test_isolated_bus_is_excluded_and_listed_in_notes():
    grid = read_matpower_text(edit_case_text((BUS_2_ROW, " 2 4 50 0 0 ")))
    assert compute_flows_mw(grid) == pytest.approx([0, 0, 100])
    assert any("Out of service" in note and "bus 2" in note for note in grid.notes)


def test_unused_fields_are_listed_in_notes():
    assert "Not used: mpc.reserves." in read_matpower_text(PLAIN_CASE_TEXT + "mpc.reserves.req = 5;\n").notes
