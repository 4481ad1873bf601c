from collections.abc import AsyncIterator, Sequence
from datetime import timedelta
from pathlib import Path
from typing import Any, Self, TypedDict, Unpack

from ._caller import PAGE_SIZE, Caller, or_new
from ._instance import AsyncInstance, output
from ._json import T, encode
from ._nodes import Nodes
from ._settings import Options
from ._status import Status
from ._waiting import Suspending, Waiting
from .v1 import cluster_pb2, workflow_pb2
from .v1 import instance_pb2 as api


class Filter(TypedDict, total=False):
    """Selects instances. What is left out selects all."""

    workflow: str
    statuses: Sequence[Status]
    id_prefix: str
    cause: str
    """The fault type of a failure or incident."""


def _filter(given: Filter) -> api.InstanceFilter:
    statuses = [f"STATUS_{status.upper()}" for status in given.get("statuses", ())]
    fields: dict[str, Any] = {**given, "statuses": statuses}
    return api.InstanceFilter(**fields)


def _start(workflow: str, input: object, id: str | None, version: int, wait: bool) -> api.StartRequest:
    text = encode(input)
    return api.StartRequest(workflow=workflow, instance_id=or_new(id), input_json=text, version=version, wait=wait)


class AsyncClient:
    """A connection to one or several nodes of a cluster, for any event loop. It connects at the first call.

    `address` lists `HOST:PORT` or URLs; the default is TASSEL_ADDRESS, or 127.0.0.1:7700. A call that meets a
    broken connection is repeated on the next node with the same ids, so it takes effect once.
    """

    _waiting: Waiting = Suspending()

    def __init__(self, address: str | Sequence[str] | None = None, **options: Unpack[Options]) -> None:
        self._nodes = Nodes(address, options)
        self._caller = Caller(self._nodes, self._waiting)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._nodes.close()

    async def deploy(self, definition: str | Path) -> workflow_pb2.DeployResponse:
        """Stores a definition, given as text or as a `Path`, as its workflow's newest version."""
        if isinstance(definition, str):
            request = workflow_pb2.DeployRequest(definition=definition)
        else:
            request = workflow_pb2.DeployRequest(definition=definition.read_bytes().decode(), file_name=str(definition))
        return await self._caller.call(request, workflow_pb2.DeployResponse)

    async def start(
        self, workflow: str, input: object = None, *, id: str | None = None, version: int = 0
    ) -> AsyncInstance:
        """Starts an instance. Starting an `id` again with the same workflow and input starts nothing."""
        response = await self._caller.call(_start(workflow, input, id, version, wait=False), api.StartResponse)
        return self.instance(response.instance_id)

    async def run(
        self,
        workflow: str,
        input: object = None,
        *,
        id: str | None = None,
        version: int = 0,
        as_type: type[T] | None = None,
        timeout: float | None = None,
    ) -> T:
        """Starts an instance and waits for its output, in one round trip."""
        response = await self._caller.wait(_start(workflow, input, id, version, wait=True), api.StartResponse, timeout)
        return output(response.instance_id, response.outcome, as_type)

    def instance(self, id: str) -> AsyncInstance:
        """A handle on the instance with this id. It makes no call."""
        return AsyncInstance(self._caller, id)

    async def publish(
        self, queue: str, key: str, data: object = None, *, ttl: timedelta | None = None, request_id: str | None = None
    ) -> None:
        """Publishes a message for the one `receive` with this queue and key. It waits `ttl`, by default a day."""
        request = api.PublishRequest(
            queue=queue, key=key, data_json=encode(data), ttl=ttl, request_id=or_new(request_id)
        )
        await self._caller.call(request, api.PublishResponse)

    def list(self, **filter: Unpack[Filter]) -> AsyncIterator[api.InstanceSummary]:
        """The instances that match, newest first, or by id if there is an `id_prefix`."""
        return self._pages(api.ListInstancesRequest(filter=_filter(filter)), api.ListInstancesResponse, "instances")

    async def count(self, **filter: Unpack[Filter]) -> Sequence[api.CountInstancesResponse.Group]:
        """How many instances match, by workflow, status and cause."""
        request = api.CountInstancesRequest(filter=_filter(filter))
        return (await self._caller.call(request, api.CountInstancesResponse)).groups

    async def workflow(self, name: str, version: int = 0) -> workflow_pb2.GetWorkflowResponse:
        """One version of a workflow, by default the newest, with its text and its steps."""
        request = workflow_pb2.GetWorkflowRequest(name=name, version=version)
        return await self._caller.call(request, workflow_pb2.GetWorkflowResponse)

    def workflows(self) -> AsyncIterator[workflow_pb2.Workflow]:
        """The newest version of each workflow, by name."""
        return self._pages(workflow_pb2.ListWorkflowsRequest(), workflow_pb2.ListWorkflowsResponse, "workflows")

    def task_queues(self) -> AsyncIterator[cluster_pb2.TaskQueue]:
        """Each task name that has work or workers."""
        return self._pages(cluster_pb2.ListTaskQueuesRequest(), cluster_pb2.ListTaskQueuesResponse, "queues")

    async def cluster(self) -> cluster_pb2.GetClusterResponse:
        """The nodes, and how many partitions each owns."""
        return await self._caller.call(cluster_pb2.GetClusterRequest(), cluster_pb2.GetClusterResponse)

    async def _pages(self, request: Any, response: type[Any], field: str) -> AsyncIterator[Any]:
        request.page_size = PAGE_SIZE
        while True:
            page = await self._caller.call(request, response)
            for item in getattr(page, field):
                yield item
            if not page.next_page_token:
                return
            request.page_token = page.next_page_token
