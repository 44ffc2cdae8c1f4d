"""Agent runs that publish their trace while in progress."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from gridcore.agent.policy import apply_model_settings
from gridcore.errors import FatalRunError
from gridcore.llm.settings import ModelSettings
from gridcore.policies.protocol import Policy, PolicySpec, Situation
from gridcore.policies.runner import run_policy
from gridcore.simulation.events import TranscriptEvent
from gridcore.simulation.operator import OperatorInfo
from gridcore.traces.model import Trace
from gridcore.traces.recorder import RecordingSimulator


def run_with_progress(
    simulator: RecordingSimulator, spec: PolicySpec, settings: ModelSettings, publish: Callable[[Trace], None]
) -> None:
    """Run the agent `spec` on `simulator`, and `publish` the trace at each decision and event, and at the end.

    A `FatalRunError` is not raised: the last trace records it.
    """
    spec = apply_model_settings(spec, settings)

    def publish_progress(operator: OperatorInfo) -> None:
        simulator.operator = operator.model_copy(update={"name": spec.name})
        publish(simulator.trace())

    with suppress(FatalRunError):
        run_policy(simulator, replace(spec, factory=lambda: _ReportingPolicy(spec.factory(), publish_progress)))
    publish(simulator.trace())


class _ReportingPolicy:
    """A wrapper that calls `on_progress` before each decision of `agent` and after each transcript event."""

    def __init__(self, agent: Policy, on_progress: Callable[[OperatorInfo], None]) -> None:
        self._agent, self._on_progress = agent, on_progress

    @property
    def operator(self) -> OperatorInfo:
        return self._agent.operator  # type: ignore[attr-defined]

    def validate_run(self) -> None:
        self._agent.validate_run()  # type: ignore[attr-defined]

    def __call__(self, situation: Situation) -> object:
        def record_event(event: TranscriptEvent) -> None:
            situation.record(event)
            self._on_progress(self.operator)

        self._on_progress(self.operator)
        return self._agent(replace(situation, record=record_event))
