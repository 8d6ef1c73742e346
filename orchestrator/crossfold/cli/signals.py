"""SIGINT and SIGTERM as exceptions, so that a run stores what it has and says where it stands."""

import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_STOPPING = (signal.SIGINT, signal.SIGTERM)


class Signalled(KeyboardInterrupt):
    """Raised in the main thread on SIGINT or SIGTERM."""

    def __init__(self, number: int) -> None:
        super().__init__(f"Stopped by {signal.Signals(number).name}. The same command resumes.")
        self.exit_code = 128 + number


@contextmanager
def stopping_gently() -> Iterator[None]:
    received: list[int] = []

    def stop(number: int, frame: object) -> None:
        # Schedulers repeat SIGTERM, which must not cut the wrapping up short. A second Ctrl-C may.
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        received.append(number)
        raise Signalled(number)

    def send_again(unraisable: Any) -> None:
        """Python drops an exception that lands in a finaliser."""
        if isinstance(unraisable.exc_value, Signalled):
            signal.signal(received[0], stop)
            threading.Timer(0.05, os.kill, [os.getpid(), received[0]]).start()
        else:
            hook(unraisable)

    before = {number: signal.signal(number, stop) for number in _STOPPING}
    hook, sys.unraisablehook = sys.unraisablehook, send_again
    try:
        yield
    except Exception as error:
        if received:  # Compiled code turns an interruption into an error of its own.
            raise Signalled(received[0]) from error
        raise
    finally:
        sys.unraisablehook = hook
        for number, handler in before.items():
            signal.signal(number, handler)


def exit_code_of(error: BaseException) -> int:
    return int(getattr(error, "exit_code", 128 + signal.SIGINT))
