"""The schemas of the four actions and of a plan. The `plans` module validates them against a state."""

from typing import Annotated, Literal

from pydantic import Field, ValidationError

from gridcore._utils.serialization import (
    FailFastTuple,
    FrozenModel,
    NonBoolFloat,
    NonBoolInt,
    RevalidatedModel,
    describe_in_schema,
    format_validation_error,
)
from gridcore.errors import MalformedPlanError

ACTION_TEMPLATES = {
    "redispatch": '{"type": "redispatch", "gen": <id>, "mw": <new output>}',
    "shed_load": '{"type": "shed_load", "bus": <id>, "mw": <load to drop>}',
    "open_line": '{"type": "open_line", "line": <id>}',
    "close_line": '{"type": "close_line", "line": <id>}',
}


class Redispatch(RevalidatedModel):
    """An action that sets a generator's output.

    The balancing after the plan compensates with the slack unit first, and then with all generators
    of the island, including this one.

    Attributes:
        type: The discriminator in JSON, `"redispatch"`.
        gen: The generator's id.
        mw: The new output in MW (not a change), from 0 to the generator's ceiling.
    """

    model_config = describe_in_schema("Set a generator's output.")

    type: Literal["redispatch"] = "redispatch"
    gen: NonBoolInt = Field(description="The generator's id.")
    mw: NonBoolFloat = Field(description="Its new output (not a change), from 0 to its ceiling.")


class ShedLoad(RevalidatedModel):
    """An action that disconnects load at a bus. The load counts as lost, and is never restored.

    Attributes:
        type: The discriminator in JSON, `"shed_load"`.
        bus: The id of a bus that is not protected.
        mw: The load to shed in MW: above 0, and at most both `Rules.max_shed_mw` and the bus's sheddable load.
    """

    model_config = describe_in_schema("Drop load at a bus, for good.")

    type: Literal["shed_load"] = "shed_load"
    bus: NonBoolInt = Field(description="The id of a bus that is not protected.")
    mw: NonBoolFloat = Field(description="How much to drop.")


class OpenLine(RevalidatedModel):
    """An action that opens a closed line. Transformers cannot be switched.

    Attributes:
        type: The discriminator in JSON, `"open_line"`.
        line: The line's id.
    """

    model_config = describe_in_schema("Open a closed line.")

    type: Literal["open_line"] = "open_line"
    line: NonBoolInt = Field(description="The line's id.")


class CloseLine(RevalidatedModel):
    """An action that recloses a line that a relay tripped or the operator opened.

    A line that is faulted or out of service cannot be closed.

    Attributes:
        type: The discriminator in JSON, `"close_line"`.
        line: The line's id.
    """

    model_config = describe_in_schema("Close a line that a relay or the operator opened.")

    type: Literal["close_line"] = "close_line"
    line: NonBoolInt = Field(description="The line's id.")


Action = Annotated[Redispatch | ShedLoad | OpenLine | CloseLine, Field(discriminator="type")]


class Plan(RevalidatedModel):
    """The remedial actions of one tick, which are applied atomically.

    A plan is refused as a whole if it has more than `Rules.max_actions` actions, if any action is
    illegal, or if the balancing after it would shed protected load.

    Attributes:
        actions: `Redispatch`, `ShedLoad`, `OpenLine` and `CloseLine` actions, as models or dicts.
            They are applied in order, and then each island is balanced once.
        reason: An explanation in one sentence, which the trace stores and the replay shows.
    """

    actions: FailFastTuple[Action] = Field(description="Applied in order, then one balance follows.")
    reason: str = Field("", description="One sentence on why, for the replay.")


def parse_plan(value: object) -> Plan:
    """Convert a `Plan`, a list of actions, one action or None to a validated `Plan`. Dicts may replace models.

    Raises:
        MalformedPlanError: `value` has none of these forms.
    """
    if value is None:
        return Plan(actions=())
    if not (isinstance(value, Plan) or (isinstance(value, dict) and "actions" in value)):
        value = {"actions": [value] if isinstance(value, FrozenModel | dict) else value}
    try:
        return Plan.model_validate(value)
    except ValidationError as error:
        raise MalformedPlanError(
            f"That is not a plan: {format_validation_error(error)}. A plan is a list of actions, each one of "
            f"{', '.join(ACTION_TEMPLATES.values())}."
        ) from None
