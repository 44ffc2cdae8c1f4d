import pytest

import gridcore


@pytest.fixture(scope="session")
def storm():
    """Return traces of the incident storm-0, keyed by policy name."""
    policies = ("no_action", "greedy_shed", "greedy_checked", "redispatch_relief")
    return {policy: gridcore.run("storm-0", policy) for policy in policies}
