"""The public Python API. Every name here is also `gridcore.<name>`."""

from gridcore.errors import GridcoreError, InputError, PlanRefusedError
from gridcore.grid.catalog import load_grid
from gridcore.grid.model import Grid
from gridcore.llm.settings import ModelSettings
from gridcore.policies.guardrail import guarded
from gridcore.policies.protocol import Situation
from gridcore.scenarios.generators import seeded_incident
from gridcore.scenarios.incident import Fault, Incident, load_incident
from gridcore.scenarios.suites import suite
from gridcore.simulation.actions import CloseLine, OpenLine, Plan, Redispatch, ShedLoad
from gridcore.simulation.rules import Rules
from gridcore.studies.contingency import Screening, screen
from gridcore.studies.evaluation import Evaluation, evaluate, load_evaluation
from gridcore.studies.single_run import fork, run, start
from gridcore.studies.suite_generation import screened_suite, seeded_suite
from gridcore.traces.model import Trace, load_trace
from gridcore.traces.replay import verify

__all__ = [
    "CloseLine",
    "Evaluation",
    "Fault",
    "Grid",
    "GridcoreError",
    "Incident",
    "InputError",
    "ModelSettings",
    "OpenLine",
    "Plan",
    "PlanRefusedError",
    "Redispatch",
    "Rules",
    "Screening",
    "ShedLoad",
    "Situation",
    "Trace",
    "evaluate",
    "fork",
    "guarded",
    "load_evaluation",
    "load_grid",
    "load_incident",
    "load_trace",
    "run",
    "screen",
    "screened_suite",
    "seeded_incident",
    "seeded_suite",
    "start",
    "suite",
    "verify",
]
