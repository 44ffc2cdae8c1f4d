"""The typed model of a page's query parameters."""

from collections.abc import Mapping
from typing import Annotated, ClassVar, Self, get_origin

from pydantic import Field, ValidationError

from gridcore._utils.serialization import FrozenModel, format_validation_error
from gridcore.ui.state.pages import PageName

Params = dict[str, str | list[str]]
Tick = Annotated[int, Field(ge=0, lt=10**6)]

SCENARIO_FIELDS = ("incident", "kind", "demand", "faults")


class UrlState(FrozenModel):
    """The state of a page. Each field is one query parameter; a tuple is a repeated parameter."""

    page: ClassVar[PageName]
    grid_dependent_fields: ClassVar[tuple[str, ...]] = ()
    """The fields that are reset when another grid is selected."""

    grid: str | None = None
    """Present even on pages that show no grid, so that the selection survives a reload there."""

    @classmethod
    def parse_params(cls, params: Mapping[str, str | list[str]]) -> tuple[Self, str | None]:
        """Return the state, and an error that names each parameter replaced by its default."""
        values: dict[str, object] = {}
        for name in cls.model_fields.keys() & params.keys():
            texts = [param] if isinstance(param := params[name], str) else param
            if get_origin(cls.model_fields[name].annotation) is tuple:
                values[name] = texts
            elif texts and texts[-1]:
                values[name] = texts[-1]
        try:
            return cls.model_validate(values), None
        except ValidationError as error:
            invalid_names = {detail["loc"][0] for detail in error.errors()}
            valid_values = {name: value for name, value in values.items() if name not in invalid_names}
            message = f"Part of the link is not valid, and is ignored: {format_validation_error(error)}."
            return cls.model_validate(valid_values), message

    @classmethod
    def from_params(cls, params: Mapping[str, str | list[str]]) -> Self:
        """Parse parameters that the application built, and that are therefore valid."""
        return cls.parse_params(params)[0]

    def to_params(self) -> Params:
        """Serialize the fields that differ from their defaults."""
        return {
            name: list(value) if isinstance(value, tuple) else _format_value(value)
            for name, value in self.model_dump(exclude_defaults=True).items()
        }

    def replace(self, **changes: object) -> Self:
        """Return a validated copy with `changes` applied."""
        return self.model_validate(dict(self) | changes)

    def switch_grid(self, grid: str | None) -> Self:
        """Return a copy for `grid`, with `grid_dependent_fields` reset to their defaults."""
        return self.model_validate(self.model_dump(exclude=set(self.grid_dependent_fields)) | {"grid": grid})


class ScenarioUrlState(UrlState):
    """A state that can describe a scenario. `parse_scenario_params` validates these fields together."""

    incident: str | None = None
    kind: str | None = None
    demand: str | None = None
    faults: str | None = None
    rules: str | None = None

    def get_scalar_params(self) -> dict[str, str]:
        return select_scalar_params(self.to_params())


def select_scalar_params(params: Mapping[str, str | list[str]]) -> dict[str, str]:
    """Return the parameters that are not lists."""
    return {name: value for name, value in params.items() if isinstance(value, str)}


def _format_value(value: object) -> str:
    return str(int(value) if isinstance(value, bool) else value)
