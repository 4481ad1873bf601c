"""Compares a value with the JSON that Pydantic wrote for it, and corrects or refuses what lost its meaning.

The written form is the starting point, so that a type's own serializers keep their effect.
"""

import dataclasses
import math
import re
from collections import deque
from collections.abc import Iterator, Mapping
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from functools import lru_cache
from typing import Any, NamedTuple
from uuid import UUID

from pydantic import AliasChoices, AliasPath, BaseModel, RootModel, Secret, SecretBytes, SecretStr
from pydantic.fields import FieldInfo
from pydantic_core import to_json, to_jsonable_python

from ._decimals import convert_decimal

# The text of these keys converts back to the same key, given the receiver's annotation.
_KEY_TYPES = (str, int, float, Decimal, UUID, Enum, date, time, timedelta)
_YEARS_AND_DAYS = re.compile(r"(?<=P)(\d+)Y(?:(\d+)D)?")


class _Field(NamedTuple):
    name: str
    key: str
    """Its key in JSON."""
    info: FieldInfo | None
    """None for a computed field."""


def correct_value(value: Any, written: Any, path: str = "$") -> Any:
    """Returns the JSON value to send for `value`, or raises a `ValueError` that names the `path`."""
    if value is None or isinstance(value, str | int):
        return written
    if isinstance(value, list | tuple | deque | set | frozenset):
        return _correct_items(value, written, path)
    if isinstance(value, Mapping):
        return _correct_mapping(value, written, path)
    if isinstance(value, RootModel):
        return correct_value(value.root, written, path)
    if isinstance(value, BaseModel) or dataclasses.is_dataclass(value):
        return _correct_fields(value, written, path)
    return _correct_scalar(value, written, path)


def _correct_scalar(value: object, written: Any, path: str) -> Any:
    if isinstance(value, float) and not math.isfinite(value) and not isinstance(written, str):
        raise ValueError(f"{path}: JSON cannot hold {value}")
    if isinstance(value, Decimal) and written == str(value):
        return convert_decimal(value, path)
    if isinstance(value, timedelta) and isinstance(written, str):
        # Pydantic's year is 365 days. Workflows refuse years, whose length varies.
        return _YEARS_AND_DAYS.sub(lambda match: f"{365 * int(match[1]) + int(match[2] or 0)}D", written)
    if isinstance(value, Secret | SecretStr | SecretBytes) and written == to_jsonable_python(value):
        raise ValueError(
            f"{path}: a {type(value).__name__} would be sent masked. "
            "Send `get_secret_value()` if the workflow's history may hold it"
        )
    if isinstance(value, Fraction | complex) and written == to_jsonable_python(value):
        raise ValueError(f"{path}: a {type(value).__name__} would be sent as text. Convert it to a float or a str")
    if isinstance(value, Iterator):
        raise ValueError(f"{path}: an iterator inside a payload cannot be checked. Convert it to a list")
    return written


def _correct_items(items: Any, written: Any, path: str) -> Any:
    if not isinstance(written, list) or len(written) != len(items):
        return written
    pairs = enumerate(zip(items, written, strict=True))
    corrected = [correct_value(item, written_item, f"{path}[{index}]") for index, (item, written_item) in pairs]
    # A set's order differs between processes, and a repeated `start` must have the same input.
    if isinstance(items, set | frozenset):
        corrected.sort(key=lambda item: (0, item) if isinstance(item, int | float) else (1, to_json(item)))
    return corrected


def _correct_mapping(mapping: Mapping[Any, Any], written: Any, path: str) -> Any:
    if not isinstance(written, dict):
        return written
    other_keys = [key for key in mapping if not isinstance(key, str)]
    for key in other_keys:
        if not isinstance(key, _KEY_TYPES) and to_jsonable_python({key: None}).keys() <= written.keys():
            raise ValueError(f"{path}: the key {key!r} has no JSON form. Convert it to a str")
    if len(written) == len(mapping):
        pairs = list(zip(written, mapping.values(), strict=True))
    elif other_keys and len(to_jsonable_python(dict.fromkeys(mapping))) < len(mapping):
        raise ValueError(f"{path}: two keys have the same text in JSON")
    else:
        pairs = [(key, item) for key, item in mapping.items() if key in written]
    return written | {key: correct_value(item, written[key], f"{path}.{key}") for key, item in pairs}


def _correct_fields(model: Any, written: Any, path: str) -> Any:
    if not isinstance(written, dict):
        return written
    model_type: Any = type(model)
    fields = _list_fields(model_type)
    # An enclosing model's configuration can give aliases to a standard dataclass.
    if not hasattr(model, "__pydantic_fields__") and len(written) == len(fields):
        fields = [field._replace(key=key) for field, key in zip(fields, written, strict=True)]
    decorators = getattr(model, "__pydantic_decorators__", None)
    has_own_serializer = decorators is not None and decorators.model_serializers
    for name, key, info in fields:
        if key in written:
            written[key] = correct_value(getattr(model, name), written[key], f"{path}.{name}")
        elif info and not has_own_serializer and not _has_default_value(model, name, info):
            raise ValueError(
                f"{path}.{name}: the field is excluded from JSON, so its value would be lost. "
                'Send `model_dump(mode="json")` to omit it'
            )
    for key, item in (getattr(model, "__pydantic_extra__", None) or {}).items():
        if key in written:
            written[key] = correct_value(item, written[key], f"{path}.{key}")
    return written


def _has_default_value(model: object, name: str, info: FieldInfo) -> bool:
    values = getattr(model, "__dict__", {})
    return bool(getattr(model, name) == info.get_default(call_default_factory=True, validated_data=values))


@lru_cache(maxsize=1024)
def _list_fields(model_type: Any) -> list[_Field]:
    infos: dict[str, FieldInfo] | None = getattr(model_type, "__pydantic_fields__", None)
    if infos is None:
        infos = {field.name: FieldInfo.from_annotated_attribute(Any, field) for field in dataclasses.fields(model_type)}
    fields = [_Field(name, info.serialization_alias or name, info) for name, info in infos.items() if not info.init_var]
    readers = {key: name for name, info in infos.items() for key in _list_read_keys(name, info)}
    for name, key, info in fields:
        if readers.get(key, name) != name and info and key not in _list_read_keys(name, info):
            raise ValueError(f"{model_type.__name__} writes `{name}` as `{key}`, which it reads as `{readers[key]}`")
    computed_fields = getattr(model_type, "__pydantic_computed_fields__", {})
    return fields + [_Field(name, info.alias or name, None) for name, info in computed_fields.items()]


def _list_read_keys(name: str, info: FieldInfo) -> list[str]:
    alias = info.validation_alias or name
    choices = alias.choices if isinstance(alias, AliasChoices) else [alias]
    return [choice for choice in choices if not isinstance(choice, AliasPath)]
