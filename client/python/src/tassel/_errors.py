"""Why a call gave no result. Each error keeps its arguments, so that it survives pickling."""

from typing import Any

import grpc

from ._json import decode
from ._status import Status


class TasselError(Exception):
    """The base of the errors that calls raise."""


class Unavailable(TasselError):
    """No node answered in time.

    A call that changes something may have taken effect all the same: repeat it with the same instance id
    and request id.
    """


class Refused(TasselError):
    """A node refused the call."""

    def __init__(self, code: grpc.StatusCode, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return self.message or self.code.name


class NotCompleted(TasselError):
    """The awaited instance failed, or was cancelled or terminated. A failed one has a fault's `type`."""

    def __init__(self, id: str, status: Status, type: str, message: str, data_json: str) -> None:
        super().__init__(id, status, type, message, data_json)
        self.id = id
        self.status = status
        self.type = type
        self.message = message
        self.data: Any = decode(data_json)

    def __str__(self) -> str:
        ending = "failed" if self.status == "failed" else f"was {self.status}"
        return ": ".join(filter(None, [f"instance {self.id} {ending}", self.type, self.message]))
