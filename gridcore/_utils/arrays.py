"""Read-only NumPy arrays as pydantic fields, serialized as JSON lists."""

from collections.abc import Callable, Mapping
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import GetPydanticSchema, model_validator
from pydantic_core import CoreSchema
from pydantic_core import core_schema as schema

from gridcore._utils.serialization import FrozenModel

FloatArray = NDArray[np.float64]
IntArray = NDArray[np.int64]
BoolArray = NDArray[np.bool_]


def _make_column_schema(dtype: type, item_schema: CoreSchema, null_value: float | None = None) -> GetPydanticSchema:
    def validate_column(value: Any, validate_list: Callable[[Any], list[Any]]) -> NDArray[Any]:
        if not isinstance(value, np.ndarray):
            value = validate_list(value)
            if null_value is not None:
                value = [null_value if cell is None else cell for cell in value]
        array: NDArray[Any] = np.array(value, dtype=dtype)
        array.flags.writeable = False
        return array

    def serialize_column(array: NDArray[Any]) -> list[Any]:
        cells = array.tolist()
        return cells if null_value is None else [None if cell == null_value else cell for cell in cells]

    column = schema.no_info_wrap_validator_function(
        validate_column,
        schema.list_schema(item_schema, fail_fast=True),
        serialization=schema.plain_serializer_function_ser_schema(serialize_column),
    )
    return GetPydanticSchema(lambda *_: column)


FloatColumn = Annotated[FloatArray, _make_column_schema(np.float64, schema.float_schema(allow_inf_nan=False))]
IntColumn = Annotated[IntArray, _make_column_schema(np.int64, schema.int_schema(ge=0, le=2**53))]
BoolColumn = Annotated[BoolArray, _make_column_schema(np.bool_, schema.bool_schema())]
# JSON cannot represent infinity, so it is serialized as null.
LimitColumn = Annotated[
    FloatArray, _make_column_schema(np.float64, schema.nullable_schema(schema.float_schema(gt=0)), np.inf)
]


class ArrayModel(FrozenModel):
    """A model with array fields that compares by value."""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, type(self)) and self.model_dump() == other.model_dump()

    def replace(self, **changes: object) -> Self:
        """Return a validated copy with the fields in `changes` replaced."""
        fields = {name: getattr(self, name) for name in type(self).model_fields}
        return type(self)(**(fields | changes))


class ValidatedCopyModel(ArrayModel):
    """A model whose copies are validated, and inherit no cached properties from the original."""

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        """Return a validated copy with the fields in `update` replaced.

        Args:
            update: New values by field name.
            deep: Ignored, because all fields are immutable.

        Raises:
            pydantic.ValidationError: A field name or value is invalid. This is a `ValueError`.
        """
        return self.replace(**update or {})

    __replace__ = ArrayModel.replace


class ElementTable(ValidatedCopyModel):
    """A table of equal-length columns, with one row per grid element."""

    id: IntColumn

    def __len__(self) -> int:
        return len(self.id)

    @model_validator(mode="after")
    def _check_lengths(self) -> Self:
        for name in type(self).model_fields:
            if (count := len(getattr(self, name))) != len(self):
                raise ValueError(f"{name} should have {len(self)} values, one for each id (got {count})")
        return self
