"""Makes a model read the keys that it writes.

Pydantic writes a field under its `serialization_alias` and reads it from its `validation_alias`. Where they differ,
the next task would silently get the field's default.
"""

from typing import Any, cast

from pydantic import TypeAdapter
from pydantic_core import SchemaValidator

_FIELD_SCHEMA_TYPES = ("model-field", "dataclass-field", "typed-dict-field")
# These hold the user's values instead of schemas.
_OPAQUE_KEYS = ("default", "metadata", "expected", "members")


def build_validator(adapter: TypeAdapter[Any]) -> SchemaValidator:
    schema = _add_written_keys(adapter.core_schema)
    if schema == adapter.core_schema:
        return cast(SchemaValidator, adapter.validator)
    # A model's prebuilt validator would ignore the changed schema.
    return SchemaValidator(schema, _use_prebuilt=False)


def _add_written_keys(schema: Any, name: str | None = None) -> Any:
    """Returns a copy of a core schema in which each field also accepts its written key, as the last choice."""
    if type(schema) is list:
        return [_add_written_keys(item) for item in schema]
    if type(schema) is not dict:
        return schema
    is_schema = isinstance(schema.get("type"), str)
    copy = {
        key: value if is_schema and key in _OPAQUE_KEYS else _add_written_keys(value, key)
        for key, value in schema.items()
    }
    if is_schema and schema["type"] in _FIELD_SCHEMA_TYPES:
        name = schema.get("name", name)
        written_path, paths = (
            [schema.get("serialization_alias", name)],
            _list_paths(schema.get("validation_alias", name)),
        )
        if written_path not in paths:
            copy["validation_alias"] = [*paths, written_path]
    return copy


def _list_paths(alias: Any) -> list[list[str | int]]:
    """An alias is a key, a path of keys, or a list of paths."""
    if isinstance(alias, str):
        return [[alias]]
    return list(alias) if isinstance(alias[0], list) else [alias]
