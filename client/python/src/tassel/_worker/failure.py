"""Why an attempt failed, and how nested exceptions become one failure."""

from collections.abc import Iterator
from itertools import islice

_MAX_VISITED_ERRORS = 1000
_MAX_DESCRIBED_ERRORS = 16
_MAX_DESCRIPTION_LENGTH = 4096


class Failure(Exception):
    """Raise it for a fault of the workflow's own, which `catch` matches by `type`.

    It keeps its type and data as the cause of another exception (`raise … from`), and in an exception group. Any
    other exception is `tassel.task` in the workflow, which is retried by default.
    """

    def __init__(self, type: str, message: str = "", data: object = None) -> None:
        super().__init__(type, message, data)
        self.type = type
        self.message = message
        self.data = data

    def __str__(self) -> str:
        return f"{self.type}: {self.message}" if self.message else self.type


def flatten_error(error: BaseException) -> Failure:
    """Returns a failure whose message describes `error` and the exceptions inside it."""
    # An exception raised while handling a `Failure` is a new one, so only deliberate wrapping keeps the type.
    typed = next((one for one in _list_errors(error, follows_context=False) if isinstance(one, Failure)), Failure(""))
    descriptions = [_describe_error(one) for one in _list_errors(error, follows_context=True)]
    if error is typed:
        # Workflows show and compare this message, so it changes only on request.
        descriptions = [str(typed.message), *(descriptions[1:] if error.__cause__ is not None else [])]
    if (omitted_count := len(descriptions) - _MAX_DESCRIBED_ERRORS) > 0:
        # The last is the root cause.
        descriptions[_MAX_DESCRIBED_ERRORS - 1 : -1] = [f"({omitted_count} more)"]
    return Failure(typed.type, "; caused by ".join(filter(None, descriptions)), typed.data)


def _list_errors(error: BaseException, *, follows_context: bool) -> list[BaseException]:
    """Lists `error` and those inside it, depth first, each once."""

    def walk() -> Iterator[BaseException]:
        stack, visited_ids = [error], set()
        while stack:
            current = stack.pop()
            if id(current) in visited_ids:
                continue
            visited_ids.add(id(current))
            yield current
            if current.__cause__ is not None:
                stack.append(current.__cause__)
            elif follows_context and current.__context__ is not None and not current.__suppress_context__:
                stack.append(current.__context__)
            if isinstance(current, BaseExceptionGroup):
                stack.extend(reversed(current.exceptions))

    return list(islice(walk(), _MAX_VISITED_ERRORS))


def _describe_error(error: BaseException) -> str:
    try:
        text = str(error)
    except BaseException:
        text = "(its __str__ raised an exception)"
    return (f"{type(error).__name__}: {text}" if text else type(error).__name__)[:_MAX_DESCRIPTION_LENGTH]
