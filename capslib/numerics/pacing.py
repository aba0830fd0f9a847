"""Let a study stop its threads. Compiled code hears nothing, so it works in short strides."""

import threading
from collections.abc import Callable
from concurrent.futures import CancelledError
from contextlib import AbstractContextManager, nullcontext
from time import perf_counter
from typing import Any, TypeVar

T = TypeVar("T")


class _Thread(threading.local):
    """What the threads of one study share. Any other thread has these defaults."""

    stopped = threading.Event()
    turn: AbstractContextManager[Any] = nullcontext()


_thread = _Thread()


def enlist(stopped: threading.Event, turn: AbstractContextManager[Any]) -> None:
    """Make this thread one of a study's."""
    _thread.stopped, _thread.turn = stopped, turn


def heed() -> None:
    """Raise if this thread's study has stopped. Long work calls this often."""
    if _thread.stopped.is_set():
        raise CancelledError


def turn(needed: bool) -> AbstractContextManager[Any]:
    """Threads that both run Python swap its lock at each small call, and are slower than one."""
    return _thread.turn if needed else nullcontext()


class Pace:
    """Finds how many steps of so many runs take some milliseconds. It changes no result."""

    def __init__(self, runs: int) -> None:
        self.steps = max(1, 8192 // runs)

    def stride(self, work: Callable[[Any], T], ahead: Any) -> T:
        """Call ``work`` with the first ``steps`` of the steps ahead."""
        heed()
        start = perf_counter()
        result = work(ahead[: self.steps])
        if len(ahead) >= self.steps and perf_counter() - start < 0.004:
            self.steps *= 16
        return result
