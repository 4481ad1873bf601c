"""Each value keeps its meaning in JSON and in the next task, or is refused."""

import random
import re
from collections import deque
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from typing import Annotated, Any, Literal
from uuid import UUID

import pydantic
import pytest
from pydantic import BaseModel, ConfigDict, Field, PlainSerializer, RootModel, SecretBytes, SecretStr
from pydantic.alias_generators import to_camel

from conftest import definition
from tassel._json import decode, encode


class Aliased(BaseModel):
    model_config = ConfigDict(extra="forbid")
    written: int = Field(0, serialization_alias="Written")
    read: int = Field(0, validation_alias="Read")
    both: int = Field(0, alias="Both")
    nested: int = Field(0, validation_alias=pydantic.AliasPath("outer", "inner"))
    default: "Aliased | None" = Field(None, serialization_alias="Default")


@pydantic.dataclasses.dataclass
class AliasedDataclass:
    type: int = Field(0, serialization_alias="Type")


@dataclass
class Line:
    unit_price: Decimal
    tags: set[str] = field(default_factory=set)


class Invoice(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, extra="allow")
    order_lines: list[Line]


class Cat(BaseModel):
    kind: Literal["cat"] = "cat"
    lives: int = Field(9, serialization_alias="Lives")


class Dog(BaseModel):
    kind: Literal["dog"] = "dog"


class Swapped(BaseModel):
    first: int = Field(0, serialization_alias="second")
    second: int = Field(0, serialization_alias="first")


class Excluding(BaseModel):
    note: str = Field("", exclude=True)


class Holder(BaseModel):
    value: Any = None
    dog: Dog | None = None


class Puppy(Dog):
    age: int


class Customized(BaseModel):
    password: Annotated[SecretStr, PlainSerializer(SecretStr.get_secret_value, when_used="json")]
    price: Annotated[Decimal, PlainSerializer(lambda price: f"{price:.2f}")]

    @pydantic.computed_field
    def total(self) -> Decimal:
        return self.price * 2


class Color(Enum):
    RED = "red"


ALIASED = Aliased(written=1, Read=2, Both=3, outer={"inner": 4}, default=Aliased(written=5))


@pytest.mark.parametrize(
    ("annotation", "value"),
    [
        (Aliased, ALIASED),
        (dict[str, list[Aliased]], {"a": [ALIASED]}),
        (AliasedDataclass, AliasedDataclass(1)),
        (Annotated[Cat | Dog, Field(discriminator="kind")], Cat(lives=1)),
        (Invoice, Invoice(orderLines=[Line(Decimal("19.99"), {"a"})])),
        (Excluding, Excluding()),
        (bytes, "é".encode()),
        (frozenset[tuple[int, str]], frozenset({(1, "a"), (2, "b")})),
        (deque[Decimal], deque([Decimal("0.1")])),
        (dict[int, Decimal], {1: Decimal("-2.5")}),
        (dict[UUID, dict[date, dict[Color, int]]], {UUID(int=1): {date(2030, 1, 1): {Color.RED: 1}}}),
        (list[timedelta], [timedelta(days=730), timedelta(days=-400, microseconds=1), timedelta()]),
        (list[datetime], [datetime(2030, 1, 1, 1, 2, 3, 4), datetime(2030, 1, 1, tzinfo=UTC)]),
    ],
)
def test_the_next_task_reads_an_equal_value(annotation, value):
    assert decode(encode(value), annotation) == value


@pytest.mark.parametrize(
    ("value", "expected_json"),
    [
        ([Decimal("10.00"), Decimal(10), Decimal("9007199254740993.0")], "[10.0,10,9007199254740993]"),
        ([Decimal("12345678901234567.89"), Decimal(10**20 + 1)], "[12345678901234567.89,100000000000000000001.0]"),
        (RootModel[list[Decimal]]([Decimal("0.5")]), "[0.5]"),
        (Invoice(orderLines=[], tip=Decimal(1)), '{"orderLines":[],"tip":1}'),
        ([{"b", "c", "a"}, {10, 9}], '[["a","b","c"],[9,10]]'),
        (map(Decimal, [1, 2]), "[1,2]"),
        (Cat(), '{"kind":"cat","Lives":9}'),
        (Customized(password="p", price=1), '{"password":"p","price":"1.00","total":2}'),
    ],
)
def test_the_workflow_sees_this_json(value, expected_json):
    assert encode(value) == expected_json


@pytest.mark.parametrize(
    ("value", "expected_message"),
    [
        (SecretStr("hunter2"), "SecretStr would be sent masked"),
        (SecretBytes(b"hunter2"), "SecretBytes would be sent masked"),
        (pydantic.Secret[str]("hunter2"), "Secret would be sent masked"),
        (float("nan"), "JSON cannot hold nan"),
        (float("-inf"), "JSON cannot hold -inf"),
        (Decimal("1." + "1" * 38), "Round it to 38 digits"),
        (Decimal("NaN"), "Decimal('NaN')"),
        (Decimal("1e999"), "Decimal('1E+999')"),
        (Fraction(1, 3), "Fraction would be sent as text"),
        (1j, "complex would be sent as text"),
        (b"\xff", "utf-8"),
        ({1: 1, "1": 2}, "two keys have the same text"),
        ({(1, 2): 1}, "the key (1, 2)"),
        ({None: 1}, "the key None"),
        ([iter([1])], "iterator"),
        (Excluding(note="x"), ".note: the field is excluded"),
        (Holder(dog=Puppy(age=1)), ".dog.age: the field is excluded"),
        (Swapped(first=1), "writes `first` as `second`"),
    ],
)
def test_a_value_that_would_lose_its_meaning_is_refused_at_any_depth(value, expected_message):
    for payload in (value, {"a": (value,)}, Holder(value=[value]), Line(value)):
        with pytest.raises(ValueError, match=re.escape(expected_message)) as raised:
            encode(payload)
        assert "hunter2" not in str(raised.value)


def test_a_decimal_of_up_to_38_digits_is_exact():
    generator = random.Random(1)
    for _ in range(2000):
        bound = 10 ** generator.randrange(1, 39)
        value = Decimal(f"{generator.randrange(-bound, bound)}e{generator.randrange(-30, 30)}")
        assert decode(encode(value), Decimal) == value


def test_a_workflow_computes_with_decimals_and_durations(control):
    output = {
        "sum": "${input.a + input.b}",
        "less": "${input.a < input.b}",
        "time": "${duration(input.time) == duration('400d')}",
    }
    control.deploy(definition({"sleep": "1ms"}, output=output))
    input = {"a": Decimal("9.50"), "b": Decimal("10.00"), "time": timedelta(days=400)}
    assert control.run("w", input) == {"sum": 19.5, "less": True, "time": True}


def test_decimals_stay_exact_through_a_workflow(control):
    control.deploy(definition({"sleep": "1ms"}, output="${[input.a + input.b, decimal(input.c) + input.d]}"))
    input = {"a": Decimal("12345678901234567.89"), "b": Decimal("0.02"), "c": Decimal("1.10"), "d": Decimal("2.20")}
    assert control.run("w", input) == [Decimal("12345678901234567.91"), 3.3]
    assert control.run("w", input, as_type=list[Decimal]) == [Decimal("12345678901234567.91"), Decimal("3.3")]
