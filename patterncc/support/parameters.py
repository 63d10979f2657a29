"""Names an API parameter in a message, in the notation of the interface that is running.

Code below the interfaces never spells a command-line flag. It calls `format_parameter`, and each
interface installs its own formatter, as a program installs a translation for `gettext`.
"""

from collections.abc import Callable
from contextvars import ContextVar

# Takes the name of a parameter, and a value for it or None.
type ParameterFormatter = Callable[[str, object], str]


def _format_keyword_argument(name: str, value: object) -> str:
    return f"`{name}`" if value is None else f"{name}={value!r}"


PARAMETER_FORMATTER: ContextVar[ParameterFormatter] = ContextVar(
    "PARAMETER_FORMATTER", default=_format_keyword_argument
)


def format_parameter(name: str, value: object = None) -> str:
    """Return how the user sets the parameter `name`, to `value` if that is not None.

    `format_parameter("method", "hedex")` is `method='hedex'` in Python, and `--method hedex` in a
    command.
    """
    return PARAMETER_FORMATTER.get()(name, value)
