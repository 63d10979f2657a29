"""Progress reports from long operations, and their cancellation."""

from collections.abc import Callable

# Called with the task's name, the completed amount, and the total (0 if unknown).
type Progress = Callable[[str, int, int], None]


class CancelledError(BaseException):
    """Raised by a `progress` function to stop the operation that called it.

    The operation cleans up as it does after Ctrl-C. Like KeyboardInterrupt, this class is not an
    Exception, so that no error handler between the two can discard it.
    """


def ignore_progress(task: str, completed: int, total: int) -> None:
    """Discard a progress report. This is the default `progress` function."""
