"""Payloads. Pydantic reads and writes them, so dataclasses and models work, and integers stay exact."""

from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any

from pydantic import TypeAdapter
from pydantic_core import from_json, to_json
from typing_extensions import TypeVar

from ._aliases import build_validator
from ._decimals import parse_if_decimals, unmark_numbers
from ._lossless import correct_value

T = TypeVar("T", default=Any)


def encode(value: object) -> str:
    """Raises `ValueError` for a value whose meaning JSON would change."""
    if value is None or type(value) in (str, int, bool):
        return to_json(value).decode()
    if isinstance(value, Iterator):
        value = list(value)
    text = to_json(value, inf_nan_mode="null")
    written = from_json(text)
    # Plain JSON values need no walk in Python.
    if written == value:
        return text.decode()
    return unmark_numbers(to_json(correct_value(value, written)).decode())


@lru_cache(maxsize=1024)
def reader(annotation: Any) -> Callable[[str], Any]:
    """Reads payloads of this type, where empty text means null."""
    validator = build_validator(TypeAdapter(annotation))

    def read(text: str) -> Any:
        if parsed := parse_if_decimals(text):
            # A strict model takes text for a datetime only from JSON.
            return validator.validate_python(parsed[0], strict=False)
        return validator.validate_json(text or "null")

    return read


def decode(text: str, as_type: type[T] | None = None) -> T:
    annotation: Any = as_type or Any
    value: T = reader(annotation)(text)
    return value
