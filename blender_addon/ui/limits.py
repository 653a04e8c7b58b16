"""Reads the bounds of recipe and shot fields, so that the panel enforces the same ones."""

import typing
from typing import Any

from lightdata.schema import Between


def get_field_type(record_type: type, field_name: str) -> Any:
    return typing.get_type_hints(record_type, include_extras=True)[field_name]


def get_field_bounds(record_type: type, field_name: str) -> Between:
    """Return the bounds of a numeric field, or of each element of a pair."""
    field_type = get_field_type(record_type, field_name)
    number_type = (
        typing.get_args(field_type)[0] if typing.get_origin(field_type) is tuple else field_type
    )
    bounds: Between = typing.get_args(number_type)[1]
    return bounds
