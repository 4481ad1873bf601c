"""Decimals as JSON numbers with all their digits, which Pydantic would write as text and read as doubles."""

import json
import re
from decimal import Decimal
from typing import Any
from uuid import uuid4

_MAX_DIGITS = 38
_MAX_EXPONENT = 307
# Pydantic cannot write a raw number, so one travels through it as a string between two of these.
_MARKER = uuid4().hex
_MARKED_NUMBER = re.compile(f'"{_MARKER}(.*?){_MARKER}"')
# A double holds any 15 digits.
_LONG_FRACTION = re.compile(r"\d[\d.]{16}|\d{16}[eE]")


def convert_decimal(value: Decimal, path: str) -> int | float | str:
    """As text, `a + b` would concatenate in a workflow, and `"9.00" > "10.00"` would hold.

    A string in the result is for `unmark_numbers`.
    """
    if not value.is_finite() or (value and abs(value.adjusted()) > _MAX_EXPONENT):
        raise ValueError(f"{path}: Decimal('{value}') is outside the range of a workflow's numbers")
    is_int64 = -(2**63) <= value < 2**63 and value == int(value)
    is_double = _is_double(value)
    if is_int64 and (value.as_tuple().exponent == 0 or not is_double):
        return int(value)
    if is_double:
        return float(value)
    if len("".join(map(str, value.as_tuple().digits)).rstrip("0")) > _MAX_DIGITS:
        raise ValueError(f"{path}: Decimal('{value}') would be rounded. Round it to {_MAX_DIGITS} digits")
    # Without a point, it would be refused as an integer past 64 bits.
    return f"{_MARKER}{value}{'.0' if value.as_tuple().exponent == 0 else ''}{_MARKER}"


def unmark_numbers(text: str) -> str:
    return _MARKED_NUMBER.sub(r"\1", text) if _MARKER in text else text


def parse_if_decimals(text: str) -> tuple[Any] | None:
    """Parses JSON if it has a number that a double would change, which becomes a `Decimal`."""
    has_decimals = False

    def parse_fraction(token: str) -> float | Decimal:
        nonlocal has_decimals
        value = Decimal(token)
        if _is_double(value):
            return float(token)
        has_decimals = True
        return value

    value = json.loads(text, parse_float=parse_fraction) if _LONG_FRACTION.search(text) else None
    return (value,) if has_decimals else None


def _is_double(value: Decimal) -> bool:
    return Decimal(repr(float(value))) == value
