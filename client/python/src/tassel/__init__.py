"""The Python client and worker for Tassel.

A `Client` or an `AsyncClient` starts and steers workflow instances, and a `Worker` runs their tasks. The
API's messages are in `tassel.v1`.
"""

from ._blocking import Client, Instance
from ._client import AsyncClient
from ._errors import NotCompleted, Refused, TasselError, Unavailable
from ._instance import AsyncInstance, Start
from ._status import Status
from ._worker.failure import Failure
from ._worker.task import Context
from ._worker.worker import Worker

__all__ = [
    "AsyncClient",
    "AsyncInstance",
    "Client",
    "Context",
    "Failure",
    "Instance",
    "NotCompleted",
    "Refused",
    "Start",
    "Status",
    "TasselError",
    "Unavailable",
    "Worker",
]
