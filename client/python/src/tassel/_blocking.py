"""The blocking client: the async one's methods, signatures and docstrings, run without an event loop."""

from collections.abc import AsyncIterator, Callable, Coroutine, Iterator, Sequence
from functools import wraps
from typing import Any, Concatenate, ParamSpec, Self, TypeVar, Unpack

from ._client import AsyncClient
from ._instance import AsyncInstance
from ._settings import Options
from ._waiting import Blocking, finish

P = ParamSpec("P")
R = TypeVar("R")


def _blocking(method: Callable[Concatenate[Any, P], Coroutine[Any, Any, R]]) -> Callable[Concatenate[Any, P], R]:
    @wraps(method)
    def call(self: Any, /, *arguments: P.args, **keywords: P.kwargs) -> R:
        return finish(method(self._inner, *arguments, **keywords))

    return call


def _iterating(method: Callable[Concatenate[Any, P], AsyncIterator[R]]) -> Callable[Concatenate[Any, P], Iterator[R]]:
    @wraps(method)
    def call(self: Any, /, *arguments: P.args, **keywords: P.kwargs) -> Iterator[R]:
        items: Any = method(self._inner, *arguments, **keywords)
        try:
            while True:
                yield finish(anext(items))
        except StopAsyncIteration:
            return

    return call


class Instance:
    """A handle on one workflow instance: `AsyncInstance`, with calls that block."""

    def __init__(self, inner: AsyncInstance) -> None:
        self._inner = inner
        self.id = inner.id

    send = _blocking(AsyncInstance.send)
    ask = _blocking(AsyncInstance.ask)
    resume = _blocking(AsyncInstance.resume)
    result = _blocking(AsyncInstance.result)
    outcome = _blocking(AsyncInstance.outcome)
    get = _blocking(AsyncInstance.get)
    history = _iterating(AsyncInstance.history)
    cancel = _blocking(AsyncInstance.cancel)
    terminate = _blocking(AsyncInstance.terminate)
    pause = _blocking(AsyncInstance.pause)
    unpause = _blocking(AsyncInstance.unpause)
    retry = _blocking(AsyncInstance.retry)
    skip = _blocking(AsyncInstance.skip)
    set = _blocking(AsyncInstance.set)
    delete = _blocking(AsyncInstance.delete)


class _NeverSuspended(AsyncClient):
    _waiting = Blocking()


class Client:
    """A connection to one or several nodes of a cluster: `AsyncClient`, with calls that block. Threads can share it."""

    def __init__(self, address: str | Sequence[str] | None = None, **options: Unpack[Options]) -> None:
        self._inner = _NeverSuspended(address, **options)
        self._nodes = self._inner._nodes

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._inner.close()

    def start(self, workflow: str, input: object = None, *, id: str | None = None, version: int = 0) -> Instance:
        """Starts an instance. Starting an `id` again with the same workflow and input starts nothing."""
        return Instance(finish(self._inner.start(workflow, input, id=id, version=version)))

    def instance(self, id: str) -> Instance:
        """A handle on the instance with this id. It makes no call."""
        return Instance(self._inner.instance(id))

    deploy = _blocking(AsyncClient.deploy)
    run = _blocking(AsyncClient.run)
    publish = _blocking(AsyncClient.publish)
    list = _iterating(AsyncClient.list)
    count = _blocking(AsyncClient.count)
    workflow = _blocking(AsyncClient.workflow)
    workflows = _iterating(AsyncClient.workflows)
    task_queues = _iterating(AsyncClient.task_queues)
    cluster = _blocking(AsyncClient.cluster)
