from collections.abc import AsyncIterator
from typing import Any, NamedTuple

from ._caller import PAGE_SIZE, Caller, or_new
from ._errors import NotCompleted
from ._json import T, decode, encode
from ._status import status_name
from .v1 import instance_pb2 as api

_LIVE = {api.STATUS_RUNNING, api.STATUS_INCIDENT, api.STATUS_PAUSED}


class Start(NamedTuple):
    """What to start if a message's instance is missing. It starts in the same commit as the message."""

    workflow: str
    input: Any = None


def output(id: str, outcome: api.Outcome, as_type: type[T] | None) -> T:
    if outcome.status != api.STATUS_COMPLETED:
        fault = outcome.error
        raise NotCompleted(id, status_name(outcome.status), fault.type, fault.message, fault.data_json)
    return decode(outcome.output_json, as_type)


class AsyncInstance:
    """A handle on one workflow instance.

    Give a `request_id` to make a call take effect once even if your program restarts and makes it again, within
    24 hours. A call that waits raises `TimeoutError` after `timeout` seconds, and the instance goes on.
    """

    def __init__(self, caller: Caller, id: str) -> None:
        self._caller = caller
        self.id = id

    def _ids(self, request_id: str | None) -> dict[str, Any]:
        return {"instance_id": self.id, "request_id": or_new(request_id)}

    def _message(self, queue: str, data: object, start: Start | None, request_id: str | None) -> api.SendRequest:
        starting = api.SendRequest.Start(workflow=start.workflow, input_json=encode(start.input)) if start else None
        return api.SendRequest(queue=queue, data_json=encode(data), start=starting, **self._ids(request_id))

    async def send(
        self, queue: str, data: object = None, *, start: Start | None = None, request_id: str | None = None
    ) -> None:
        """Adds a message to one of its queues."""
        await self._caller.call(self._message(queue, data, start, request_id), api.SendResponse)

    async def ask(
        self,
        queue: str,
        data: object = None,
        *,
        start: Start | None = None,
        request_id: str | None = None,
        as_type: type[T] | None = None,
        timeout: float | None = None,
    ) -> T:
        """Sends a message and waits for the workflow's `reply`."""
        request = self._message(queue, data, start, request_id)
        request.wait = True
        return decode((await self._caller.wait(request, api.SendResponse, timeout)).reply_json, as_type)

    async def resume(self, bookmark: str, data: object = None, *, request_id: str | None = None) -> None:
        """Resumes a bookmark that it waits on now."""
        request = api.ResumeRequest(bookmark=bookmark, data_json=encode(data), **self._ids(request_id))
        await self._caller.call(request, api.ResumeResponse)

    async def result(self, *, as_type: type[T] | None = None, timeout: float | None = None) -> T:
        """Waits for its output, through any incident. Raises `NotCompleted` if it ends without one."""
        response = await self._caller.wait(api.GetResultRequest(instance_id=self.id), api.GetResultResponse, timeout)
        return output(self.id, response.outcome, as_type)

    async def outcome(self, *, timeout: float | None = None) -> api.Outcome:
        """Waits until it has ended or has an incident."""
        request = api.GetResultRequest(instance_id=self.id, stop_at_incident=True)
        return (await self._caller.wait(request, api.GetResultResponse, timeout)).outcome

    async def get(self) -> api.GetInstanceResponse:
        """Its committed state: its variables and what it waits for."""
        return await self._caller.call(api.GetInstanceRequest(instance_id=self.id), api.GetInstanceResponse)

    async def history(self, *, follow: bool = False) -> AsyncIterator[api.HistoryEntry]:
        """Its history, oldest first. With `follow`, also each new entry until it has ended."""
        request = api.GetHistoryRequest(instance_id=self.id, page_size=PAGE_SIZE, wait=follow)
        while True:
            if follow:
                page = await self._caller.wait(request, api.GetHistoryResponse, None)
            else:
                page = await self._caller.call(request, api.GetHistoryResponse)
            for entry in page.entries:
                request.after = entry.number
                yield entry
            if request.after >= page.last_number and not (follow and page.status in _LIVE):
                return

    async def cancel(self, *, request_id: str | None = None) -> None:
        """Makes it unwind, undo its completed work and end as cancelled."""
        await self._caller.call(api.CancelRequest(**self._ids(request_id)), api.CancelResponse)

    async def terminate(self, *, request_id: str | None = None) -> None:
        """Ends it at once, running nothing."""
        await self._caller.call(api.TerminateRequest(**self._ids(request_id)), api.TerminateResponse)

    async def pause(self, *, request_id: str | None = None) -> None:
        """Holds it still. Messages, task results and due timers wait, in order."""
        await self._caller.call(api.PauseRequest(**self._ids(request_id)), api.PauseResponse)

    async def unpause(self, *, request_id: str | None = None) -> None:
        """Lets it go on after a pause."""
        await self._caller.call(api.UnpauseRequest(**self._ids(request_id)), api.UnpauseResponse)

    async def retry(self, *, incident: int | None = None, request_id: str | None = None) -> None:
        """Repeats what failed in one incident, by default in all."""
        await self._caller.call(api.RetryRequest(incident_id=incident, **self._ids(request_id)), api.RetryResponse)

    async def skip(self, value: object = None, *, incident: int | None = None, request_id: str | None = None) -> None:
        """Goes on after the step that failed in one incident, by default in all, giving its `into` this value."""
        request = api.SkipRequest(value_json=encode(value), incident_id=incident, **self._ids(request_id))
        await self._caller.call(request, api.SkipResponse)

    async def set(self, name: str, value: object, *, scope: int | None = None, request_id: str | None = None) -> None:
        """Assigns to one of its variables. `scope` chooses among several live ones of that name."""
        request = api.SetVariableRequest(name=name, value_json=encode(value), scope=scope, **self._ids(request_id))
        await self._caller.call(request, api.SetVariableResponse)

    async def delete(self, *, request_id: str | None = None) -> None:
        """Removes it and its history, once it has ended."""
        await self._caller.call(api.DeleteRequest(**self._ids(request_id)), api.DeleteResponse)
