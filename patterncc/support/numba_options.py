"""The Numba options for hot loops, and a progress report while they are compiled."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, cast

from numba import njit
from numba.core import event

from patterncc.support.progress import Progress

COMPILATION_TASK = "Compiling the search (first run only)"

# `_nrt=False` disables reference counting of arrays. It is a private option, but the subgroup
# search takes about 25% longer without it, even with `forceinline`. The two wrapper options are
# undocumented. They omit entry points that nothing calls, which shortens compilation.
_KERNEL_OPTIONS: Mapping[str, Any] = frozendict(
    error_model="numpy", no_cfunc_wrapper=True, _nrt=False
)
_STEP_OPTIONS: Mapping[str, Any] = frozendict(_KERNEL_OPTIONS, no_cpython_wrapper=True)


def compile_kernel[Function: Callable[..., object]](function: Function) -> Function:
    """Compile `function` for calls from Python, and cache it on disk. It cannot allocate arrays.

    The cache detects edits only to the file of `function`, so its steps must be in that file too.
    """
    return cast(Function, njit(cache=True, **_KERNEL_OPTIONS)(function))


def compile_kernel_step[Function: Callable[..., object]](function: Function) -> Function:
    """Compile `function` for calls from a kernel. It has no wrapper, so Python cannot call it."""
    return cast(Function, njit(**_STEP_OPTIONS)(function))


class _CompilationListener(event.Listener):
    def __init__(self, progress: Progress) -> None:
        self.progress = progress

    def on_start(self, event: object) -> None:
        self.progress(COMPILATION_TASK, 0, 0)

    def on_end(self, event: object) -> None:
        """Do nothing, since the caller's next progress report replaces this one."""


@contextmanager
def report_compilation(progress: Progress) -> Iterator[None]:
    """Call `progress` whenever Numba compiles a function instead of loading it from its cache."""
    with event.install_listener("numba:compile", _CompilationListener(progress)):
        yield
