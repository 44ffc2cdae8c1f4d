import pytest

import gridcore
from tests.builders import make_incident, make_tiny_grid
from tests.model_server import ModelServer


@pytest.fixture
def grid():
    """A grid on which a fault of line 0 puts 100 MW on line 1, rated 80 MW. Shedding 20 MW prevents the trip."""
    lines = [(0, 1, 80), (0, 1, 80), (1, 2, 50), (0, 3, 50)]
    return make_tiny_grid([0, 90, 10, 30], lines, protected=[2])


@pytest.fixture
def server():
    with ModelServer() as model_server:
        yield model_server


@pytest.fixture
def run_agent(grid, server):
    """A function that runs the agent on `grid` against scripted responses, through the real SDK."""

    def run_incident(*responses, policy="agent", **settings):
        server.set_responses(*responses)
        return gridcore.run(make_incident((0, 0)), policy, grid=grid, settings=server.make_settings(**settings))

    return run_incident
