from collections.abc import Iterator
from queue import SimpleQueue

from ..v1.worker_pb2 import WorkRequest
from .task import Outcome

# A batch of results ends once it passes this.
_BATCH_BYTES = 1 << 20


class Outbox:
    """What one stream has yet to send.

    gRPC takes a request, on a thread of its own, when it has written the one before. Whatever gathered
    meanwhile is the next batch, so there is no linger.
    """

    def __init__(self) -> None:
        self._queue: SimpleQueue[tuple[str, Outcome] | WorkRequest | None] = SimpleQueue()

    def put(self, item: tuple[str, Outcome] | WorkRequest) -> None:
        """Queues a token's result, or fields to merge into the next request."""
        self._queue.put(item)

    def close(self) -> None:
        self._queue.put(None)

    def __iter__(self) -> Iterator[WorkRequest]:
        request, size = WorkRequest(), 0
        while (item := self._queue.get()) is not None:
            if not isinstance(item, tuple):
                request.MergeFrom(item)
            elif isinstance(item[1], str):
                request.results.add(token=item[0], output_json=item[1])
                size += len(item[0]) + len(item[1])
            else:
                size += request.results.add(token=item[0], failure=item[1]).ByteSize()
            if size >= _BATCH_BYTES or self._queue.empty():
                yield request
                request, size = WorkRequest(), 0
