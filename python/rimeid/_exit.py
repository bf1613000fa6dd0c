"""Releases a process's nodes when it ends without shutting the interpreter down."""

from __future__ import annotations

import functools
import os
import sys

from . import _core
from ._imports import when_imported

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, NoReturn


def prepare() -> None:
    """It is called before each lease, so a process that makes no IDs is left alone."""
    _wrap_exit()
    when_imported("signal")(_wrap_raise_signal)
    _watch_sigterm(os.getpid())


@functools.cache
def _wrap_exit() -> None:
    """The workers of multiprocessing, Celery and RQ end with `os._exit`."""
    original = os._exit

    @functools.wraps(original)
    def release_and_exit(status: int) -> NoReturn:
        try:
            _core.release_all()
        finally:
            original(status)

    os._exit = release_and_exit


@functools.cache
def _wrap_raise_signal(signal: Any) -> None:
    """uvicorn shuts down on SIGTERM, and then ends by raising that signal again."""
    original = signal.raise_signal

    @functools.wraps(original)
    def release_and_raise(number: int, /) -> None:
        if number == signal.SIGTERM and signal.getsignal(number) == signal.SIG_DFL:
            _core.release_all()
        original(number)

    signal.raise_signal = release_and_raise


@functools.cache
def _watch_sigterm(_pid: int) -> None:
    """Leaving `with multiprocessing.Pool()` ends its workers with SIGTERM."""
    module = sys.modules.get("multiprocessing.process")
    # A worker that is spawned knows no parent while it imports the main module.
    is_worker = module is not None and (
        module.parent_process() or hasattr(module.current_process(), "_inheriting")
    )
    if is_worker:
        import signal

        if signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
            _core.release_on_sigterm()
