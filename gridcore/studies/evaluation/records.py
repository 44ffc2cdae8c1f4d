"""The stored data models of an evaluation. Later releases must remain able to read every field."""

from typing import Literal, Self

from pydantic import ConfigDict, Field, JsonValue, model_validator

from gridcore._utils.serialization import BoundedFloat, FrozenModel
from gridcore._utils.token_usage import TokenUsage
from gridcore.simulation.rules import Rules

FORMAT = "gridcore-evaluation"
MAX_POLICIES = 100
MAX_REPEATS = 100
MAX_RUNS = 5_000_000
MISSING_ERROR_MESSAGE = "No cause was recorded."


class PolicyInfo(FrozenModel):
    """The identity of an evaluated policy."""

    name: str
    fingerprint: str
    """A hash of the policy's code, data and model."""
    summary: str = ""
    uses_model: bool = False
    model: str | None = None


class EvaluationSetup(FrozenModel):
    """Every input that determines an evaluation's results."""

    model_config = ConfigDict(title="evaluation")

    format: Literal["gridcore-evaluation"] = "gridcore-evaluation"
    format_version: Literal[1] = 1
    product_version: str
    suite: str
    suite_fingerprint: str
    grid: str
    grid_fingerprint: str
    rules: Rules
    repeats: int = Field(ge=1, le=MAX_REPEATS)
    policies: tuple[PolicyInfo, ...] = Field(min_length=1, max_length=MAX_POLICIES)

    @model_validator(mode="after")
    def _check_unique_names(self) -> Self:
        if len(set(self.policy_names)) < len(self.policies):
            raise ValueError("two policies have the same name")
        return self

    @property
    def policy_names(self) -> list[str]:
        return [policy.name for policy in self.policies]


class RunRecord(FrozenModel):
    """The result of one incident under one policy, without frames.

    Attributes:
        incident: The incident's id.
        policy: The policy's name.
        repeat: The index of the repeat, from 0.
        status: `"ok"` or `"failed"`.
        error: The cause, if the run failed.
        lost_mw: The load lost in MW, or None if the run failed.
        protected_lost_mw: The protected part of `lost_mw`, in MW.
        floor_mw: The lower bound on the load lost under any policy, in MW.
        do_nothing_mw: The load lost with no action, in MW.
        actions: The committed actions, each with its tick.
        reasons: The reason that the policy gave for its plan, by tick.
        trips: The relay trips.
        refusals: The number of plans that the rules or the guardrail refused.
        seconds: The duration of the run.
        decision_seconds: The duration of each decision that returned.
        usage: The token usage, for an LLM policy.
        trace: For an LLM policy, the path of the trace file relative to the evaluation directory.
    """

    model_config = ConfigDict(title="run")

    incident: str
    policy: str
    repeat: int = Field(0, ge=0)
    status: Literal["ok", "failed"]
    error: str | None = None
    lost_mw: BoundedFloat | None = None
    protected_lost_mw: BoundedFloat | None = None
    floor_mw: BoundedFloat | None = None
    do_nothing_mw: BoundedFloat | None = None
    actions: list[dict[str, JsonValue]] = Field(default_factory=list)
    reasons: dict[int, str] = Field(default_factory=dict)
    trips: list[dict[str, int]] = Field(default_factory=list)
    refusals: int = Field(0, ge=0, le=10**9)
    seconds: BoundedFloat = 0.0
    decision_seconds: list[BoundedFloat] = Field(default_factory=list)
    usage: TokenUsage | None = None
    trace: str | None = None

    @model_validator(mode="after")
    def _check_score_matches_status(self) -> Self:
        if (self.status == "ok") != (self.lost_mw is not None):
            raise ValueError(f"status is {self.status!r}, but lost_mw is {self.lost_mw}")
        if self.status == "ok" and None in (self.floor_mw, self.protected_lost_mw):
            raise ValueError("status is 'ok', but floor_mw or protected_lost_mw is missing")
        return self

    def to_bytes(self) -> bytes:
        """Serialize the record as JSON on one line, omitting the optional fields that are empty."""
        empty_fields = {name for name in ("error", "usage", "trace", "reasons") if not getattr(self, name)}
        return self.model_dump_json(exclude=empty_fields).encode()


class RobustnessVariant(FrozenModel):
    """The scores of an evaluation with one assumption changed.

    Attributes:
        key: The variant's identifier, such as `"delay-1"`.
        label: The changed assumption, for display.
        damaging: The number of incidents that are damaging under this variant.
        failed: The number of failed runs.
        mean_lost_mw: The mean loss in MW by policy name, or None for a policy with no score.
        damage_avoided: The fraction of the no-action loss avoided, by policy name.
        reversals: The pairs whose first policy loses less than the second here, and more in the base evaluation.
        real_reversals: The reversals whose new difference is statistically significant.
        failure_rule: How failed runs were scored. Files from release 0.1 have no such field, and dropped a failed
            run's incident for every policy.
    """

    key: str
    label: str
    damaging: int
    failed: int
    mean_lost_mw: dict[str, BoundedFloat | None]
    damage_avoided: dict[str, BoundedFloat | None]
    reversals: tuple[tuple[str, str], ...] = ()
    real_reversals: tuple[tuple[str, str], ...] = ()
    failure_rule: Literal["drop_incident", "unrank_policy"] = "drop_incident"

    @property
    def is_partial(self) -> bool:
        """Whether failed runs removed incidents from every policy's figures."""
        return bool(self.failed) and self.failure_rule == "drop_incident"
