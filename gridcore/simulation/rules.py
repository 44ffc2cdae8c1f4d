"""The parameters of the simulation."""

from typing import Any

from pydantic import ConfigDict, Field

from gridcore._utils.documents import DocumentFormat
from gridcore._utils.files import StrPath
from gridcore._utils.serialization import NonBoolFloat, NonBoolInt, RevalidatedModel, validate_model
from gridcore.grid.model import DEFAULT_RESERVE_FRACTION, DEFAULT_SLACK_RESERVE_FRACTION


class Rules(RevalidatedModel):
    """The parameters of the relays, the reserves and the operator's limits. Every trace stores its rules.

    Rules are immutable. An unknown field or a value out of range raises pydantic's `ValidationError`.

    Attributes:
        relay_delay_ticks: A line trips on this many consecutive overloaded ticks, from 1 to 100.
        instant_trip_pct: A line trips without delay above this percentage of its rating, at least 100.
        reserve_pct: A generator's ceiling is this percentage above its initial output, or its
            nameplate capacity if that is less. From 0 to 1,000.
        slack_reserve_pct: The slack unit's ceiling is this percentage above its initial output, from 0 to 1,000.
        max_actions: The maximum number of actions in a plan, from 1 to 100.
        max_shed_mw: The maximum load that one `ShedLoad` action sheds, in MW, above 0.
        max_decisions: The number of decision points that a policy gets after it takes control, from 0 to 1,000.
        max_person_ticks: A person may act on any tick before this one, from 0 to 1,000.
    """

    model_config = ConfigDict(title="rules file")

    relay_delay_ticks: NonBoolInt = Field(2, ge=1, le=100)
    instant_trip_pct: NonBoolFloat = Field(140.0, ge=100)
    reserve_pct: NonBoolFloat = Field(100 * DEFAULT_RESERVE_FRACTION, ge=0, le=1000)
    slack_reserve_pct: NonBoolFloat = Field(100 * DEFAULT_SLACK_RESERVE_FRACTION, ge=0, le=1000)
    max_actions: NonBoolInt = Field(4, ge=1, le=100)
    max_shed_mw: NonBoolFloat = Field(120.0, gt=0)
    max_decisions: NonBoolInt = Field(24, ge=0, le=1000)
    max_person_ticks: NonBoolInt = Field(200, ge=0, le=1000)


RulesLike = StrPath | Rules | dict[str, Any] | None


def load_rules(source: RulesLike = None) -> Rules:
    """Return the default rules, overridden by the fields of `source`: a JSON file, a dict or a `Rules`."""
    if source is None:
        return Rules()
    if isinstance(source, dict | Rules):
        return validate_model(Rules, source, "The dict" if isinstance(source, dict) else "The object")
    return DocumentFormat(Rules).load(source)
