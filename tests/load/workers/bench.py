"""Serves the task of `tassel bench steps --no-worker`: on the event loop, or with `--plain` in threads."""

import sys

from tassel import Worker


def plain_step(number: int) -> int:
    return number + 1


async def step(number: int) -> int:
    return number + 1


if "--plain" in sys.argv:
    worker = Worker()
    worker.task("bench-step")(plain_step)
else:
    worker = Worker(slots=8192)
    worker.task("bench-step")(step)
worker.run()
