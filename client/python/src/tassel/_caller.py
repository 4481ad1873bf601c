from dataclasses import dataclass
from uuid import uuid4

from google.protobuf.message import Message

from ._errors import Unavailable
from ._nodes import M, Nodes
from ._waiting import Waiting

# The largest page that a node gives.
PAGE_SIZE = 1000


def or_new(id: str | None) -> str:
    """An id is chosen before the first attempt, so that a repeated call takes effect once."""
    return id or str(uuid4())


@dataclass(frozen=True)
class Caller:
    """The nodes, and a way to wait for them."""

    nodes: Nodes
    waiting: Waiting

    async def call(self, request: Message, response: type[M]) -> M:
        """Makes a call that a node answers at once."""
        return await self.nodes.call(self.waiting, request, response, self.nodes.timeout)

    async def wait(self, request: Message, response: type[M], timeout: float | None) -> M:
        """Makes a call whose answer may rightly take for ever."""
        await self.nodes.reach(self.waiting)
        try:
            return await self.nodes.call(self.waiting, request, response, timeout)
        except Unavailable as error:
            raise TimeoutError(f"no answer within {timeout} s") from error
