"""The reader for pandapower's test cases. It matches the `pandapower.networks` functions of the same names."""

from importlib.metadata import distribution

from gridcore._utils.files import read_file
from gridcore._utils.serialization import parse_json
from gridcore.grid.model import Grid
from gridcore.grid.readers.sources import read_grid_tables
from gridcore.grid.readers.tables import PandapowerTables

CASE_DIRECTORY = "pandapower/networks/power_system_test_case_jsons"
# pandapower modifies these cases after loading them. It only sorts the others, so they are parsed directly from its
# JSON files, which avoids the seconds that importing pandapower takes.
POSTPROCESSED_CASES = {"case57", "case6495rte"}


def read_bundled_case(name: str) -> Grid:
    """Read the test case `name`, with its own ratings."""
    if name in POSTPROCESSED_CASES:
        import pandapower.networks

        return read_grid_tables(PandapowerTables(getattr(pandapower.networks, name)()), name)
    data = read_file(str(distribution("pandapower").locate_file(f"{CASE_DIRECTORY}/{name}.json")))
    return read_grid_tables(PandapowerTables.from_json(parse_json(data, name), sort=True), name)
