"""What a task's function is given, and what it gives back."""

import inspect
import threading
from collections.abc import Callable
from typing import Any

from .._json import encode, reader
from .._nodes import log
from ..v1.worker_pb2 import Task, TaskResult
from .failure import Failure, flatten_error

# A node's limit for one value. A result far past it would break the stream each time it was sent.
_PAYLOAD_BYTES = 16 << 20

# An output's JSON, or a failure.
Outcome = str | TaskResult.Failure

# Cancellations are rare, so all tasks share one condition instead of each paying for an event.
_cancellations = threading.Condition()


class Context:
    """The attempt that a task's function is running."""

    __slots__ = ("_task", "cancelled")

    def __init__(self, task: Task) -> None:
        self._task = task
        self.cancelled = False
        """Whether the result is no longer wanted. An async function also gets `asyncio.CancelledError`."""

    @property
    def name(self) -> str:
        """The task's name."""
        return self._task.name

    @property
    def idempotency_key(self) -> str:
        """The same for every attempt of this run of the step, and for no other.

        A task can run more than once: pass this key to the systems that it changes.
        """
        return self._task.idempotency_key

    @property
    def attempt(self) -> int:
        """Counts from 1."""
        return self._task.attempt

    @property
    def instance_id(self) -> str:
        return self._task.instance_id

    @property
    def traceparent(self) -> str:
        """The W3C trace context to continue, or empty if the instance is not traced."""
        return self._task.traceparent

    def wait_for_cancel(self, timeout: float | None = None) -> bool:
        """Blocks a plain function until it is cancelled, or for so many seconds. Returns `cancelled`."""
        with _cancellations:
            return _cancellations.wait_for(lambda: self.cancelled, timeout)

    def _cancel(self) -> None:
        with _cancellations:
            self.cancelled = True
            _cancellations.notify_all()


class Handler:
    """A task's function, from its input's JSON to its outcome."""

    def __init__(self, function: Callable[..., Any]) -> None:
        parameters = list(inspect.signature(function).parameters.values())
        positional = [one for one in parameters if one.kind in (one.POSITIONAL_ONLY, one.POSITIONAL_OR_KEYWORD)]
        needed = [one for one in parameters if one.default is one.empty and not one.kind.name.startswith("VAR_")]
        if any(one not in positional[:2] for one in needed):
            raise TypeError(f"{function!r} must take (), (input) or (input, context)")
        # A second parameter with a default is the function's own business.
        self._arity = max(len(needed), min(len(positional), 1))
        self._function = function
        self._read = reader(_annotation(function, positional[0]) if positional else Any)
        self.is_async = inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(type(function).__call__)

    def call(self, context: Context) -> Any:
        if not self._arity:
            return self._function()
        try:
            input = self._read(context._task.input_json)
        except ValueError as error:
            raise Failure("", f"cannot read the input: {error}") from None
        return self._function(input, context) if self._arity == 2 else self._function(input)


def _annotation(function: Callable[..., Any], parameter: inspect.Parameter) -> Any:
    annotation = parameter.annotation
    if isinstance(annotation, str):
        annotation = inspect.signature(function, eval_str=True).parameters[parameter.name].annotation
    return Any if annotation is parameter.empty else annotation


def succeeded(output: object) -> Outcome:
    try:
        text = encode(output)
    except ValueError as error:
        return untyped(f"cannot write the output: {error}")
    return _within_limit(text, len(text) if text.isascii() else len(text.encode()))


def failed(error: BaseException, context: Context) -> Outcome:
    """Never raises, whatever the exception's own methods do."""
    try:
        failure = flatten_error(error)
        if not (isinstance(error, Failure) or failure.type or context.cancelled):
            log.warning("attempt %d of task %r failed", context.attempt, context.name, exc_info=error)
        return _encode_failure(failure)
    except BaseException as cause:
        return untyped(f"{type(error).__name__} (reporting it raised {type(cause).__name__})")


def _encode_failure(error: Failure) -> Outcome:
    try:
        data_json = "" if error.data is None else encode(error.data)
    except ValueError as cause:
        return untyped(f"cannot write the failure's data: {cause}")
    failure = TaskResult.Failure(type=_text(error.type), message=_text(error.message), data_json=data_json)
    return _within_limit(failure, failure.ByteSize())


def untyped(message: str) -> Outcome:
    return TaskResult.Failure(message=_text(message))


def _text(value: object) -> str:
    """Protobuf refuses the lone surrogates that file names can bring into a message."""
    return str(value).encode(errors="backslashreplace").decode()


def _within_limit(outcome: Outcome, size: int) -> Outcome:
    return outcome if size <= _PAYLOAD_BYTES else untyped(f"the result has {size} bytes; the limit is 16 MiB")
