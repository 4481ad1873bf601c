"""The Python driver. `driver.py blocking` uses `Client` and plain functions; `driver.py async`, their async kin."""

import asyncio
import ctypes
import inspect
import json
import sys
from collections.abc import AsyncIterator, Callable, Iterator
from datetime import timedelta
from pathlib import Path
from typing import Any

from tassel import AsyncClient, Client, Context, Failure, NotCompleted, Refused, Start, Unavailable, Worker


def say(line: object) -> None:
    sys.stdout.write(json.dumps(line) + "\n")
    sys.stdout.flush()


async def obey(client: Client | AsyncClient, order: dict[str, Any]) -> Any:
    id, name, data, request_id = order.get("id", ""), order.get("name", ""), order.get("data"), order.get("request_id")
    instance = client.instance(id)
    start = Start(order["start"]) if "start" in order else None
    calls: dict[str, Callable[[], Any]] = {
        "deploy": lambda: client.deploy(order["data"]),
        "start": lambda: client.start(name, data, id=id, version=order.get("version", 0)),
        "run": lambda: client.run(name, data, id=id),
        "send": lambda: instance.send(name, data, start=start, request_id=request_id),
        "ask": lambda: instance.ask(name, data, start=start),
        "resume": lambda: instance.resume(name, data),
        "publish": lambda: client.publish(name, order["key"], data, ttl=timedelta(minutes=1)),
        "skip": lambda: instance.skip(data),
        "set": lambda: instance.set(name, data),
        "follow": lambda: instance.history(follow=True),
        "list": lambda: client.list(workflow=name, statuses=["completed"]),
        "count": lambda: client.count(workflow=name),
        "workflow": lambda: client.workflow(name),
        "workflows": client.workflows,
        "task_queues": client.task_queues,
        "cluster": client.cluster,
    }
    answer = (calls.get(order["op"]) or getattr(instance, order["op"]))()
    if isinstance(answer, AsyncIterator):
        return [item async for item in answer]
    if isinstance(answer, Iterator):
        return list(answer)
    return await answer if inspect.isawaitable(answer) else answer


SUMMARIES: dict[str, Callable[[Any], object]] = {
    "deploy": lambda answer: answer.workflow.version,
    "start": lambda instance: instance.id,
    "outcome": lambda outcome: outcome.error.type,
    "get": lambda answer: {variable.name: variable.value_json for variable in answer.variables},
    "history": lambda entries: [entry.number for entry in entries],
    "follow": lambda entries: [entry.number for entry in entries],
    "list": lambda instances: [instance.id for instance in instances],
    "count": lambda groups: sum(group.count for group in groups),
    "workflow": lambda answer: answer.definition,
    "workflows": lambda workflows: [workflow.name for workflow in workflows],
    "task_queues": lambda queues: [queue.task for queue in queues],
    "cluster": lambda answer: answer.partitions,
}


async def call(client: Client | AsyncClient) -> None:
    for order in map(json.loads, sys.stdin):
        try:
            answer = await obey(client, order)
            say({"ok": SUMMARIES[order["op"]](answer) if order["op"] in SUMMARIES else answer})
        except Refused as error:
            say({"error": "Refused", "code": error.code.name, "message": str(error)})
        except NotCompleted as error:
            say({"error": "NotCompleted", "message": str(error), "type": error.type, "data": error.data})
        except Unavailable as error:
            say({"error": "Unavailable", "message": str(error)})


def work(is_async: bool, slots: int) -> None:
    worker = Worker(slots=slots, name="driver")

    @worker.task
    def echo(input: Any) -> Any:
        return input

    @worker.task("next")
    async def following(number: int) -> int:
        return number + 1

    @worker.task
    def text(length: int) -> str:
        return "x" * length

    @worker.task
    def trace(_: Any, context: Context) -> str:
        return context.traceparent

    @worker.task
    def decline(data: Any) -> None:
        raise Failure("declined", "no funds", data)

    @worker.task
    def flaky(_: Any, context: Context) -> None:
        say({name: getattr(context, name) for name in ("name", "idempotency_key", "attempt", "instance_id")})
        if context.attempt == 1:
            raise OSError("out of order")

    @worker.task
    def wrap(input: dict[str, int]) -> None:
        error: Exception = Failure("declined", "root cause", 7) if input["is_typed"] else OSError("root cause")
        for index in range(input["depth"]):
            cause, error = error, RuntimeError(f"layer {index}")
            error.__cause__ = cause
        raise error

    @worker.task
    def number(text: str) -> object:
        return [json.loads(text)]

    def block_plain(seconds: int) -> None:
        say("began")
        # Unlike `time.sleep`, this holds the global interpreter lock.
        ctypes.PyDLL(None).sleep(seconds)

    async def block_async(seconds: int) -> None:
        block_plain(seconds)

    def hold_plain(file: Path, context: Context) -> None:
        say("began")
        while not file.exists() and not context.wait_for_cancel(0.01):
            pass
        say("cancelled" if context.cancelled else "ended")

    async def hold_async(file: Path) -> None:
        say("began")
        try:
            while not file.exists():
                await asyncio.sleep(0.01)
        except asyncio.CancelledError:
            say("cancelled")
            raise
        say("ended")

    worker.task("hold")(hold_async if is_async else hold_plain)
    worker.task("block")(block_async if is_async else block_plain)
    worker.run()


match sys.argv[1:]:
    case [style, "work", slots]:
        work(style == "async", int(slots))
    case [style]:
        asyncio.run(call(AsyncClient() if style == "async" else Client()))
