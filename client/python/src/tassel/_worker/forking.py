"""Separates a task's forked children from the worker.

A child inherits the signal handlers and the event loop's wakeup descriptor. Without this, `terminate()` on a
`multiprocessing` child would stop the worker and leave the child running.
"""

import contextlib
import os
import signal
import sys
import threading
import traceback
from collections.abc import Iterator
from concurrent.futures import thread as executor_threads
from typing import NoReturn

# Held during a heartbeat and during a fork. gRPC resumes a call that is in flight in the child, which can crash it.
fork_lock = threading.Lock()

_SMALL_STACK_BYTES = 512 << 10

_stack_size_lock = threading.Lock()
_workers: list[object] = []
_forking_thread = threading.local()


@contextlib.contextmanager
def isolate_children() -> Iterator[None]:
    """While the block runs, forked children start with the default handlers of SIGINT and SIGTERM."""
    _workers.append(worker := object())
    try:
        yield
    finally:
        with contextlib.suppress(ValueError):
            _workers.remove(worker)


@contextlib.contextmanager
def use_small_stacks() -> Iterator[None]:
    """Threads that start in the block get a stack that is too small for a forked child to reuse.

    gRPC keeps a pointer into the stack of the thread that waits for the stream, and follows it in the child. If one
    of the child's new threads has taken over that stack, the child crashes.
    """
    with _stack_size_lock:
        previous_size = threading.stack_size(_SMALL_STACK_BYTES)
        try:
            yield
        finally:
            threading.stack_size(previous_size)


def exit_child(error: BaseException) -> NoReturn:
    """Ends a forked child whose exception reached the worker's code, as Python would at the top level."""
    if isinstance(error, SystemExit) and isinstance(error.code, int | None):
        status = error.code or 0
    else:
        traceback.print_exception(error)
        status = 1
    with contextlib.suppress(OSError, ValueError):
        sys.stdout.flush()
    os._exit(status)


def _prepare_fork() -> None:
    fork_lock.acquire()
    # A signal that reached the child before `_reset_child` would still go to the inherited handler.
    if _workers:
        _forking_thread.mask = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())


def _finish_fork() -> None:
    fork_lock.release()
    if (mask := vars(_forking_thread).pop("mask", None)) is not None:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def _reset_child() -> None:
    if _workers:
        _workers.clear()
        signal.set_wakeup_fd(-1)
        if callable(signal.getsignal(signal.SIGINT)):
            signal.signal(signal.SIGINT, signal.default_int_handler)
        if callable(signal.getsignal(signal.SIGTERM)):
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
        # At exit, Python 3.11 joins the executor thread that forked, which raises and makes the exit status 1.
        executor_threads._threads_queues.clear()  # type: ignore[attr-defined]
    _finish_fork()


if sys.platform != "win32":
    os.register_at_fork(before=_prepare_fork, after_in_parent=_finish_fork, after_in_child=_reset_child)
