from typing import Literal, cast

from .v1 import instance_pb2 as api

Status = Literal["running", "incident", "paused", "completed", "failed", "cancelled", "terminated"]


def status_name(status: api.Status) -> Status:
    return cast(Status, api.Status.Name(status).removeprefix("STATUS_").lower())
