"""A microgrid control problem: solar generation, a battery, a varying load and two switchable segments."""

from gridcore.microgrid.controllers import Controller
from gridcore.microgrid.environment import Microgrid
from gridcore.microgrid.episode import Episode, load_episode
from gridcore.microgrid.evaluation import Evaluation, evaluate
from gridcore.microgrid.model import Action, Observation
from gridcore.microgrid.rules import TASKS
from gridcore.microgrid.runner import advance, play, start

__all__ = [
    "TASKS",
    "Action",
    "Controller",
    "Episode",
    "Evaluation",
    "Microgrid",
    "Observation",
    "advance",
    "evaluate",
    "load_episode",
    "play",
    "start",
]
