import json
import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")

for name in [name for name in os.environ if name.startswith(("ANTHROPIC_", "GRIDCORE_"))]:
    del os.environ[name]


@pytest.fixture(scope="session", autouse=True)
def _isolate_home_directory(tmp_path_factory):
    """Set `GRIDCORE_HOME` to a temporary directory, so that no test touches the user's saves or cache."""
    os.environ["GRIDCORE_HOME"] = str(tmp_path_factory.mktemp("home"))


@pytest.fixture(scope="session")
def reference():
    """Return the reference incidents on case118, with their expected outcomes."""
    return json.loads((Path(__file__).parent / "data/reference_case118.json").read_text())
